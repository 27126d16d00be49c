"""Finds the wrong labels in your own data, and learns a classifier in spite of them.

examples:
  trev check reviews.csv --label stars --workdir round1
  trev fit reviews.csv --label stars --corrections round1/label_issues.csv --workdir round2
  trev predict round2 new_reviews.csv --out predictions.csv
"""

import argparse
import inspect
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trev_jax.io import storage, terminal

# The commands import what they need themselves, so that the help and Ctrl-C answer at once.
if TYPE_CHECKING:
    from ml_collections import ConfigDict

# Flag, the config key that it sets, what it takes, and its help.
_DATA_FLAGS = (
    ("label", "data.label", "COLUMN", "the label column; not for a folder of pictures"),
    ("id", "data.id", "COLUMN", "an id to carry into the output"),
    ("classes", "data.classes", "A,B", "every class, if some are absent or differ only in case"),
    ("encoding", "data.encoding", "NAME", "the table's encoding, if it is not UTF-8"),
)
_RUN_FLAGS = (
    ("ignore", "data.ignore", "A,B", "columns not to learn from"),
    ("text", "data.text", "A,B", "columns to read as free text, whatever they look like"),
    ("categorical", "data.categorical", "A,B", "columns whose numbers are codes of categories"),
    ("group", "data.group", "COLUMN", "rows that share this value are related: one patient, say"),
    ("annotator", "data.annotator", "COLUMN", "who gave each label, for error rates by annotator"),
    ("decimal", "data.decimal", "MARK", "the decimal mark, if the numbers do not tell"),
    (
        "corrections",
        "data.corrections",
        "FILE",
        "a label_issues.csv with corrected_label filled in",
    ),
    ("encoder", "data.encoder", "NAME", "another encoder: a folder, or a name on huggingface.co"),
    ("image-size", "data.image_size", "PIXELS", "the side to which pictures are resized"),
    ("model", "model.name", "NAME", "auto (default), linear, mlp, or on pixels lenet or resnet18"),
    ("method", "method", "NAME", "auto (default), reweight_r, ce or any other method"),
    (
        "reading",
        "reading",
        "WORD",
        "if you know: surprising labels are `noise`, or class `overlap`",
    ),
    ("seed", "seed", "N", "fixes the split and the weights"),
)
_PROBABILITIES = (
    "probabilities",
    "data.probabilities",
    "FILE",
    "another model's out-of-fold probabilities, in place of training: a table with a column named "
    "for each class, or an .npy with the classes in sorted order",
)
_DATA = "a .csv, .tsv, .parquet or .npz file, or a folder with a subfolder of pictures a class"


def check(arguments: argparse.Namespace) -> None:
    """Lists the labels that are likely wrong, and writes a report.

    examples:
      trev check photos/
      trev check loans.csv --label status --id loan --annotator clerk
      trev check loans.csv --label status --probabilities out_of_fold.csv
    """
    folder = _run(arguments)
    print(
        f"To correct labels, fill in corrected_label in label_issues.csv, then run trev fit "
        f"or trev export with --corrections {folder / 'label_issues.csv'}"
    )


def fit(arguments: argparse.Namespace) -> None:
    """Trains a classifier that allows for wrong labels, and saves it beside a report.

    examples:
      trev fit reviews.csv --label stars --workdir model
      trev fit photos/ --corrections round1/label_issues.csv --workdir round2
    """
    print(f"Saved the model as {_run(arguments) / storage.MODEL}")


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
        own_model=arguments.model,
    )
    _tell(notes, f"Wrote {count:,} predictions to {arguments.out}")


def export(arguments: argparse.Namespace) -> None:
    """Writes a copy of the data with your corrected labels. The input is never changed.

    example:
      trev export loans.csv --label status --corrections round1/label_issues.csv --out fixed.csv
    """
    from trev_jax.runs import own_data

    changed, count, notes = own_data.export(
        _config(arguments), arguments.corrections, arguments.out, accept=arguments.accept
    )
    _tell(notes, f"Wrote {arguments.out}, with {changed:,} of {count:,} labels changed")


def _tell(notes: Sequence[str], outcome: str) -> None:
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)
    print(outcome)


def _run(arguments: argparse.Namespace) -> Path:
    from trev_jax.report.summary import summary
    from trev_jax.runs.configured import train_and_evaluate

    results = train_and_evaluate(_config(arguments), arguments.workdir)
    print(summary(results, results["workdir"]))
    return Path(results["workdir"])


def _config(arguments: argparse.Namespace) -> "ConfigDict":
    from trev_jax.config import keys

    config = keys.own_data_config()
    for key, value in vars(arguments).items():
        if key.startswith("config.") and value is not None:
            keys.override(config, key.removeprefix("config."), value)
    return config


def _parser() -> argparse.ArgumentParser:
    style = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser("trev", description=__doc__, formatter_class=style)
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for action, flags in {
        check: (*_DATA_FLAGS, _PROBABILITIES, *_RUN_FLAGS),
        fit: (*_DATA_FLAGS, *_RUN_FLAGS),
        predict: (),
        export: _DATA_FLAGS,
    }.items():
        about, examples = inspect.cleandoc(action.__doc__ or "\n\n").partition("\n\n")[::2]
        parsers[action] = sub = choices.add_parser(
            action.__name__, help=about, description=about, epilog=examples, formatter_class=style
        )
        sub.set_defaults(action=action)
        if flags:
            sub.add_argument("config.data.path", metavar="DATA", help=_DATA)
        for flag, key, takes, text in flags:
            sub.add_argument(f"--{flag}", dest=f"config.{key}", metavar=takes, help=text)
    for action in (check, fit):
        add = parsers[action].add_argument
        add("--workdir", metavar="FOLDER", help="where the results go; by default under runs/")

    add = parsers[predict].add_argument
    add("saved", metavar="MODEL", type=Path, help=f"a fit's workdir, or its {storage.MODEL}")
    add("data", metavar="DATA", type=Path, help="a file or folder like the one it was fitted on")
    add(
        "--out", metavar="FILE", type=Path, default="predictions.csv", help="(default: %(default)s)"
    )
    add("--all-classes", action="store_true", help="add each class's probability")
    add("--id", metavar="COLUMN", help="an id to carry into the output; by default the fit's")
    add("--encoding", metavar="NAME", default="utf-8", help="the table's, if it is not UTF-8")
    add("--model", metavar="FILE.py:NAME", help="your own network, if the fit trained one")

    add = parsers[export].add_argument
    add("--corrections", metavar="FILE", type=Path, required=True, help="a label_issues.csv")
    add("--out", metavar="PATH", type=Path, required=True, help="the new file or folder")
    add(
        "--accept", action="store_true", help="also take the prediction for flagged or blank labels"
    )
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    with terminal.short_errors():
        arguments = _parser().parse_args(argv)

        from trev_jax.training import process

        process.cache_compilations()
        arguments.action(arguments)


if __name__ == "__main__":
    main()
