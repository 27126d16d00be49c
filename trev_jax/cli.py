"""Finds the wrong labels in your own data, and learns a classifier in spite of them.

examples:
  trev check reviews.csv --label stars --workdir round1
  trev audit round1 --size 200
  (fill in corrected_label in round1/audit.csv)
  trev fit reviews.csv --label stars --audit round1/audit.csv --workdir round2
  trev predict round2 new_reviews.csv --out predictions.csv

--audit, --corrections and the flags that take a list may be given more than once, and their values
are combined. Any other flag but --encoder is refused if it is given two different values.
To try it on made-up data, start with: trev example demo
"""

import argparse
import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trev_jax.runs.config.arguments import Parser
from trev_jax.util import storage, terminal

# The commands import what they need themselves, so that the help and Ctrl-C answer at once.
if TYPE_CHECKING:
    from ml_collections import ConfigDict


class _Flag(NamedTuple):
    """A flag that sets a key of the config."""

    name: str
    takes: str
    help: str

    @property
    def key(self) -> str:
        if self.name in ("method", "reading", "seed"):
            return self.name
        return "model.name" if self.name == "model" else f"data.{self.name.replace('-', '_')}"


_SEPARATOR_HELP = "the mark between a table's cells, or tab, if it is not found by itself"
_DATA_FLAGS = (
    _Flag("label", "COLUMN", "the label column; by default the one called label, labels or y"),
    _Flag("tags", "A,B", "for several tags a row: a column such as red;round, or one for each tag"),
    _Flag("id", "COLUMN", "a column that names each row, to copy into the results"),
    _Flag("classes", "A,B", "every class, in order; other labels are matched to these or are none"),
    _Flag("unlabelled", "A,B", "values that mean no label, as in --unlabelled=-1,NA"),
    _Flag("encoding", "NAME", "the table's encoding, if it is not UTF-8"),
    _Flag("separator", "MARK", _SEPARATOR_HELP),
    _Flag("annotator", "COLUMN", "who gave each label; a careless one counts less"),
    _Flag("item", "COLUMN", "in a file of votes, the example that each vote is about"),
    _Flag("votes", "FILE", "several annotators' labels, in place of those in DATA"),
    _Flag("vote-columns", "A,B", "columns that each hold one annotator's votes"),
    _Flag("confidence", "COLUMN", "the labeller's confidence in each label; it is no feature"),
)
_AUDIT = _Flag("audit", "FILE", "your answers to the sample that trev audit drew")
_EARLIER = _Flag("audit", "FILE", "an earlier sample, or answers to it, to keep in the larger one")
_KEEP_IN_EXPORT = _Flag(
    "keep", "A,B", "with --votes, columns that only look like the data's old labels"
)
_CORRECTIONS = _Flag(
    "corrections",
    "FILE",
    "what review.html saves, or label_issues.csv with corrected_label filled in",
)
_RUN_FLAGS = (
    _AUDIT,
    _Flag("by", "COLUMN", "also give the class shares for each value of this column"),
    _Flag(
        "target-wrong", "SHARE", "list the rows to check, so that at most this share stays wrong"
    ),
    _Flag("ignore", "A,B", "columns not to learn from, such as any that was made from the label"),
    _Flag("text", "A,B", "columns to read as free text, whatever they look like"),
    _Flag("categorical", "A,B", "columns whose numbers are codes of categories"),
    _Flag("keep", "A,B", "columns to learn from, even if they seem to hide mistakes"),
    _Flag("group", "COLUMN", "rows that share this value are related: one patient, say"),
    _Flag("decimal", "MARK", "the decimal mark, if the numbers do not tell"),
    _CORRECTIONS,
    _Flag(
        "encoder",
        "NAME",
        "what reads pictures or text: a folder or Hugging Face id, or none for the pixels. Give it "
        "twice for one of each",
    ),
    _Flag("image-size", "PIXELS", "the side to which pictures are resized"),
    _Flag("model", "NAME", "what to train: auto (default), linear, mlp, lenet, resnet18, ..."),
    _Flag("method", "NAME", "how to allow for wrong labels: auto (default), reweight_r, ..."),
    _Flag(
        "reading",
        "WORD",
        "what a surprising label means: noise (it is wrong), overlap (the classes look alike), "
        "or auto (default) to let the data decide",
    ),
    _Flag("seed", "N", "fixes the random choices"),
)
_PROBABILITIES = _Flag(
    "probabilities",
    "FILE",
    "judge the labels by another model's probabilities for rows that it did not train on: a table "
    "with a column named for each class, or an .npy with the classes in sorted order",
)
_DATA_HELP = "a .csv, .tsv, .jsonl, .xlsx, .parquet or .npz, or a folder of pictures by class"
_MODEL_HELP = f"a fit's workdir, or its {storage.MODEL}"
_MAX_WRONG_HELP = (
    "end with status 3 if more than this share of the labels may be wrong, such as 0.05"
)
_STATUS_TOO_WRONG = 3


def check(arguments: argparse.Namespace) -> None:
    """Lists the labels that are likely wrong, and writes a report.

    examples:
      trev check photos/
      trev check loans.csv --label status --id loan --annotator clerk
      trev check loans.csv --label status --probabilities out_of_fold.csv
      trev check posts.csv --confidence sure --audit audit.csv --target-wrong 0.05
      trev check songs.csv --tags moods
      trev check votes.csv --item task --annotator worker --label answer
    """
    _apply_max_wrong(_run(arguments), arguments.max_wrong)


def fit(arguments: argparse.Namespace) -> None:
    """Trains a classifier that allows for wrong labels, and saves it beside a report.

    examples:
      trev fit reviews.csv --label stars --workdir model
      trev fit photos/ --votes votes.csv
      trev fit photos/ --corrections round1/label_issues.csv --workdir round2
    """
    results = _run(arguments)
    saved = Path(results["workdir"], storage.MODEL)
    if not saved.exists() and results.get("method") == "estimate_noise":
        raise ValueError("The report was written, but no model: no column is left to learn from.")
    if not saved.exists() and results.get("method") == "consensus":
        raise ValueError(
            "Votes alone give a consensus, which was written, but no model. To train one, name a "
            "table or a folder of the items, and give the votes with --votes."
        )
    print(f"Saved the model as {saved}")
    _apply_max_wrong(results, arguments.max_wrong)


def audit(arguments: argparse.Namespace) -> None:
    """Draws random rows for you to label, to reveal mistakes that no model can see.

    examples:
      trev audit round1 --size 200
      trev audit round1 --size 400      adds 200 rows, and keeps your answers
      trev audit test.csv --label stars --out test_audit.csv
    """
    from trev_jax.runs import reviews

    lines = reviews.draw_audit(_config(arguments), arguments.size, arguments.seed, arguments.out)
    print("\n".join(lines))


def evaluate(arguments: argparse.Namespace) -> None:
    """Estimates a saved model's true accuracy on test data with some wrong labels.

    examples:
      trev evaluate model test.csv
      trev evaluate model test.csv --audit test_audit.csv
    """
    from trev_jax.report import claims
    from trev_jax.runs import predictions, reviews

    files = reviews.files_of(_config(arguments))
    score = predictions.evaluate(arguments.saved, files, arguments.model, terminal.shows_bars())
    figure = claims.share(score.accuracy, score.accuracy_interval)
    lines = [
        f"Accuracy against the true classes: {figure}",
        f"Agreement with the given labels: {score.agreement:.1%}",
    ]
    if score.assumption:
        lines.append(f"The accuracy has no interval. {score.assumption} Use --audit to know.")
    _print_outcome(score.notes, "\n".join(lines))


def predict(arguments: argparse.Namespace) -> None:
    """Labels new data with a saved model.

    example:
      trev predict model new_reviews.csv --out predictions.csv
    """
    from trev_jax.runs import predictions

    count, notes = predictions.write(
        arguments.saved,
        arguments.data,
        arguments.out,
        all_classes=arguments.all_classes,
        id_column=arguments.id,
        encoding=arguments.encoding,
        separator=arguments.separator,
        network=arguments.model,
        progress=terminal.shows_bars(),
    )
    _print_outcome(notes, f"Wrote {count:,} predictions to {arguments.out}")


def export(arguments: argparse.Namespace) -> None:
    """Writes a copy of the data with your corrected labels. The input is never changed.

    example:
      trev export loans.csv --label status --corrections round1/label_issues.csv --out fixed.csv
    """
    from trev_jax.runs import reviews

    done, notes = reviews.write_corrected(
        _config(arguments), arguments.out, accept=arguments.accept, progress=terminal.shows_bars()
    )
    _print_outcome(notes, done)


def tasks(arguments: argparse.Namespace) -> None:
    """Writes the rows to review, or an audit's sample, as tasks for Label Studio.

    examples:
      trev tasks round1
      trev tasks round1 --audit round1/audit.csv
    """
    from trev_jax.runs import reviews

    print("\n".join(reviews.write_tasks(arguments.workdir, arguments.audit, arguments.out)))


def example(arguments: argparse.Namespace) -> None:
    """Writes a small made-up table with wrong labels, to try the other commands on.

    examples:
      trev example demo
      trev example demo --data tickets
    """
    from trev_jax.datasets import examples

    print("\n".join(examples.write(arguments.data, arguments.folder)))


def _print_outcome(notes: Sequence[str], outcome: str) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    print(outcome)


def _run(arguments: argparse.Namespace) -> dict[str, Any]:
    if not 0 <= (arguments.max_wrong or 0) <= 1:
        raise ValueError(
            f"--max-wrong is a share from 0 to 1, such as 0.05; it is {arguments.max_wrong:g}."
        )

    from trev_jax.report.summary import summary
    from trev_jax.runs.configured import train_and_evaluate

    config = _config(arguments)
    if getattr(arguments, "config.data.target_wrong") and not 0 < config.data.target_wrong < 1:
        raise ValueError(
            "--target-wrong is a share between 0 and 1, such as 0.05; it is "
            f"{config.data.target_wrong:g}."
        )
    results = train_and_evaluate(config, arguments.workdir, progress=terminal.shows_bars())
    print(summary(results, results["workdir"], own_data=True))
    return results


def _apply_max_wrong(results: dict[str, Any], limit: float | None) -> None:
    from trev_jax.report import claims

    if limit is not None:
        passed, verdict = claims.gate(results, limit)
        print(verdict)
        if not passed:
            raise SystemExit(_STATUS_TOO_WRONG)


def _config(arguments: argparse.Namespace) -> "ConfigDict":
    from trev_jax.runs.config import keys

    config = keys.own_data_config()
    config.data.path = arguments.data
    for flag in (*_DATA_FLAGS, _PROBABILITIES, *_RUN_FLAGS):
        if values := getattr(arguments, f"config.{flag.key}", None):
            keys.override_with_all(config, flag.key, values, f"--{flag.name}")
    return config


def _parser() -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = Parser("trev", description=__doc__, formatter_class=style)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[..., None], *flags: _Flag) -> Callable[..., Any]:
        """Adds a command whose help is its docstring, and returns its `add_argument`."""
        about, _, examples = inspect.cleandoc(action.__doc__ or "").partition("\n\n")
        sub = commands.add_parser(
            action.__name__, help=about, description=about, epilog=examples, formatter_class=style
        )
        sub.set_defaults(action=action)
        add = sub.add_argument
        if action in (predict, evaluate):
            add("saved", metavar="MODEL", type=Path, help=_MODEL_HELP)
            add("--model", metavar="FILE.py:NAME", help="your own network, if the fit trained one")
        if flags:
            data = f"the --workdir of a check, or {_DATA_HELP}" if action is audit else _DATA_HELP
            add("data", metavar="DATA", help=data)
        for flag in flags:
            add(
                f"--{flag.name}",
                dest=f"config.{flag.key}",
                action="append",
                required=action is export and flag is _CORRECTIONS,
                metavar=flag.takes,
                help=flag.help,
            )
        return add

    for add in (
        command(check, *_DATA_FLAGS, _PROBABILITIES, *_RUN_FLAGS),
        command(fit, *_DATA_FLAGS, *_RUN_FLAGS),
    ):
        add("--workdir", metavar="FOLDER", help="where the results go; by default under runs/")
        add("--max-wrong", metavar="SHARE", type=float, help=_MAX_WRONG_HELP)

    add = command(audit, *_DATA_FLAGS, _EARLIER)
    add("--size", metavar="ROWS", type=int, default=200, help="of the whole sample (default: 200)")
    add("--out", metavar="FILE", type=Path, help="by default audit.csv, in the workdir or here")
    add("--seed", metavar="N", type=int, default=0, help="fixes the draw")

    add = command(predict)
    add("data", metavar="DATA", type=Path, help="a file or folder like the one it was fitted on")
    add(
        "--out", metavar="FILE", type=Path, default="predictions.csv", help="(default: %(default)s)"
    )
    add("--all-classes", action="store_true", help="add each class's probability")
    add("--id", metavar="COLUMN", help="an id to carry into the output; by default the fit's")
    add("--encoding", metavar="NAME", default="utf-8", help="the table's encoding, if not UTF-8")
    add("--separator", metavar="MARK", default="", help=_SEPARATOR_HELP)

    command(evaluate, *_DATA_FLAGS, _AUDIT)

    add = command(export, *_DATA_FLAGS, _KEEP_IN_EXPORT, _CORRECTIONS)
    add("--out", metavar="PATH", type=Path, required=True, help="the new file or folder")
    add(
        "--accept", action="store_true", help="also take the prediction for flagged or blank labels"
    )

    add = command(tasks)
    add("workdir", metavar="WORKDIR", type=Path, help="the results of a trev check or fit")
    sample = "write this sample from trev audit instead"
    add("--audit", metavar="FILE", type=Path, action="append", default=[], help=sample)
    add("--out", metavar="FILE", type=Path, help="by default a .json in the workdir")

    add = command(example)
    add("folder", metavar="FOLDER", type=Path, help="where the files go; none is overwritten")
    kinds = "fruit (default) as a person labels them, or tickets as a language model does"
    add("--data", choices=("fruit", "tickets"), default="fruit", help=kinds)
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    with terminal.short_errors():
        arguments = _parser().parse_args(argv)

        from trev_jax.training import process

        process.cache_compilations()
        arguments.action(arguments)


if __name__ == "__main__":
    main()
