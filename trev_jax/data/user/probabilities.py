"""Another model's probabilities, from a file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trev_jax.data import labels
from trev_jax.data.user import arrays, cells, tables


def read(
    path: Path, classes: Sequence[str], rows: int, encoding: str
) -> tuple[np.ndarray, list[str]]:
    """The probabilities with their columns in the order of `classes`, and notes.

    A table's columns are matched to the classes by name. Those of an `.npy`, or of a table whose
    header names no class, are taken to be in that order already. The values are not checked.
    """
    if not path.is_file():
        raise ValueError(f"There is no file of probabilities {path}.")
    notes = [
        f"The columns of {path.name} were taken to be {labels.listed(classes)}, in this order."
    ]
    if path.suffix.lower() == ".npy":
        found = arrays.read_npy(path)
    elif path.suffix.lower() in tables.SUFFIXES:
        frame = tables.read(path, classes, encoding).frame
        places = labels.locate(classes, frame.columns.to_numpy(object))
        if (places >= 0).all():
            frame, notes = frame.iloc[:, places], []
        elif (places >= 0).any():
            raise ValueError(
                f"{path} has no column for {labels.listed(np.array(classes)[places < 0])}. It has "
                f"{labels.listed(frame.columns)}."
            )
        # A probability has no thousands, so a comma can only mark decimals.
        found = np.column_stack([cells.any_numbers(column, ",") for _, column in frame.items()])
    else:
        raise ValueError(f"{path} is not a .csv, .tsv, .parquet or .npy file.")
    if found.ndim != 2 or len(found) != rows:
        raise ValueError(
            f"{path} has shape {found.shape}, and the data has {rows:,} rows. It needs a row for "
            "each, below a header if it is a table."
        )
    return found, notes
