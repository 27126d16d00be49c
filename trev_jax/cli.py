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

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from trev_jax import command
from trev_jax.config import keys
from trev_jax.data.user import corrections, source, tables
from trev_jax.report.summary import summary
from trev_jax.runs import classifier, own_data
from trev_jax.runs.experiment import train_and_evaluate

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
    ("model", "model.name", "NAME", "linear (default), mlp, or on pixels lenet or resnet18"),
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
        f"To correct labels, fill in {corrections.COLUMN} in label_issues.csv, then run trev fit "
        f"or trev export with --corrections {folder / 'label_issues.csv'}"
    )


def fit(arguments: argparse.Namespace) -> None:
    """Trains a classifier that allows for wrong labels, and saves it beside a report.

    examples:
      trev fit reviews.csv --label stars --workdir model
      trev fit photos/ --corrections round1/label_issues.csv --workdir round2
    """
    print(f"Saved the model as {_run(arguments) / classifier.FILE}")


def predict(arguments: argparse.Namespace) -> None:
    """Labels new data with a saved model.

    example:
      trev predict model new_reviews.csv --out predictions.csv
    """
    if arguments.out.exists():
        raise ValueError(f"{arguments.out} exists, and is never overwritten. Choose a new name.")
    model = classifier.load(arguments.saved, arguments.model)
    layout = source.Layout(
        id=arguments.id or model.about.get("id", ""), encoding=arguments.encoding
    )
    found = source.read_new(arguments.data, layout, model.featuriser.columns, progress=True)
    if arguments.id and "id" not in found.roles:
        raise ValueError(f"{arguments.data} has no column {arguments.id!r}.")
    posterior, notes = model.posterior(found.inputs, progress=True)
    frame = pd.DataFrame({"index": np.arange(len(found))})
    if "id" in found.roles:
        frame[corrections.carried_name(found.roles["id"])] = found.roles["id"]
    frame["predicted_label"] = model.classes[posterior.argmax(axis=1)]
    frame["confidence"] = posterior.max(axis=1)
    if arguments.all_classes:
        each = pd.DataFrame(posterior, columns=[f"p_{name}" for name in model.classes])
        frame = pd.concat([frame, each], axis=1)
    tables.write(arguments.out, tables.Table(frame))
    for note in (*found.notes, *notes):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Wrote {len(frame):,} predictions to {arguments.out}")


def export(arguments: argparse.Namespace) -> None:
    """Writes a copy of the data with your corrected labels. The input is never changed.

    example:
      trev export loans.csv --label status --corrections round1/label_issues.csv --out fixed.csv
    """
    config = _config(arguments)
    found = source.read(Path(config.data.path), own_data.layout(config), progress=True)
    given = found.labels(config.data.classes)
    corrected = corrections.read(arguments.corrections, found, given, accept=arguments.accept)
    changed = corrections.export(found, given, corrected, arguments.out)
    for note in (*found.notes, *given.notes):
        print(f"Note: {note}", file=sys.stderr)
    print(f"Wrote {arguments.out}, with {changed:,} of {len(found):,} labels changed")


def _run(arguments: argparse.Namespace) -> Path:
    results = train_and_evaluate(_config(arguments), arguments.workdir)
    print(summary(results, results["workdir"]))
    return Path(results["workdir"])


def _config(arguments: argparse.Namespace) -> ConfigDict:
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
    add("saved", metavar="MODEL", type=Path, help=f"a fit's workdir, or its {classifier.FILE}")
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
    arguments = _parser().parse_args(argv)
    with command.short_errors():
        command.cache_compilations()
        arguments.action(arguments)


if __name__ == "__main__":
    main()
