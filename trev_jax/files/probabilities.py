"""Another model's probabilities, from a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.core import labels
from trev_jax.files import arrays, cells, tables

# `trev predict` puts this before the name of a class.
PREFIX = "p_"


def read(
    path: Path,
    classes: Sequence[str],
    rows: int,
    encoding: str = "utf-8",
    order: Sequence[str] = (),
    tags: bool = False,
) -> tuple[np.ndarray, list[str], list[str]]:
    """Reads the probabilities, without checking their values.

    A table's columns are matched to the classes by name. Those of an `.npy`, or of a table whose
    header names no class, are taken to be in this `order`, by default that of `classes`. If the
    classes are `tags`, a table's other columns are passed over.

    Returns:
      The probabilities; the class of each column, which is `classes` and then any that only the
      table knows; and notes.
    """
    if not path.is_file():
        raise ValueError(f"There is no file of probabilities {path}.")
    names = list(classes)
    unnamed = list(order or names)
    notes = [
        f"The columns of {path.name} were taken to be {labels.listed(unnamed)}, in this order."
    ]
    if path.suffix.lower() == ".npy":
        table = arrays.read_npy(path)
    elif tables.kind(path):
        frame = tables.read(path, [*names, *(PREFIX + name for name in names)], encoding).frame
        frame = _of_predictions(frame, names)
        # A probability has no thousands, so a comma can only mark decimals.
        table = np.column_stack([cells.any_numbers(column, ",") for _, column in frame.items()])
        places = labels.locate(names, frame.columns.to_numpy(object))
        if (places >= 0).all():
            more = places[:0] if tags else _extra_classes(table, places)
            table, names, notes = table[:, [*places, *more]], [*names, *frame.columns[more]], []
            unnamed = names
        elif (places >= 0).any():
            raise ValueError(
                f"{path} has no column for {labels.listed(np.array(names)[places < 0])}. It has "
                f"{labels.listed(frame.columns)}."
            )
    else:
        raise ValueError(f"{path} is not an .npy, {tables.KINDS} file.")
    if table.ndim != 2 or len(table) != rows:
        raise ValueError(
            f"{path} has shape {table.shape}, and the data has {rows:,} rows. It needs a row for "
            "each, below a header if it is a table."
        )
    if unnamed != names and table.shape[1] == len(names):
        table = table[:, [unnamed.index(name) for name in names]]
    return table, names, notes


def usual_order(names: Sequence[str], numbered: Sequence[str]) -> list[str]:
    """Declared classes in the order that they would have had without the declaration.

    That is the order of `numbered`, the names that the data's file has for its class numbers. Or
    else they are sorted: as numbers if all are, and otherwise as text.
    """
    texts = np.array(sorted(names), object)
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbered and not labels.are_numbers_of(names, numbered):
        places = labels.locate(texts, np.array(numbered, object))
        numbers = np.where(places < 0, len(numbered), places)
    return list(texts if np.isnan(numbers).any() else texts[np.argsort(numbers, kind="stable")])


def _of_predictions(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The probabilities alone and in the data's order, if `trev predict` wrote the table."""
    header = frame.columns.to_numpy(object)
    if (labels.locate([PREFIX + name for name in names], header) < 0).all():
        return frame
    if "index" in frame:
        frame = frame.sort_values("index", key=lambda index: pd.to_numeric(index, errors="coerce"))
    columns = frame.loc[:, frame.columns.str.lower().str.startswith(PREFIX)]
    return columns.rename(columns=lambda name: name[len(PREFIX) :])


def _extra_classes(table: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The other columns that look like probabilities, if the rows need them to sum to 1."""
    shares = np.flatnonzero(((table >= 0) & (table <= 1)).all(axis=0))
    more = np.setdiff1d(shares, known)
    short = 1 - np.nansum(table[:, known], axis=1)
    closer = np.abs(short - table[:, more].sum(axis=1)).sum() <= np.abs(short).sum()
    return more if closer else more[:0]
