"""A table's tags: in one column, as `red;round` or as lists, or in a column for each tag."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.core import labels, tags
from trev_jax.core.labels import Labels
from trev_jax.files import cells, values


def read(frame: pd.DataFrame, declared: Sequence[str], unlabelled: Sequence[str]) -> Labels:
    """The sets of tags in these columns. `declared` lists every tag of a single column."""
    if frame.shape[1] > 1:
        if declared and sorted(labels.locate(declared, frame.columns.to_numpy(object))) != [
            *range(frame.shape[1])
        ]:
            raise ValueError("With a column for each tag, the columns' names are the tags.")
        said = marks(frame, unlabelled)
        # Where a tag's absence is written out, a row of empty cells was never looked at.
        labelled = ~(said == -2).any(1) & ((said >= 0).any(1) | ~(said == 0).any())
        return tags.of_matrix(said == 1, labelled, frame.columns.to_numpy(object))
    column = frame.iloc[:, 0]
    if _holds_lists(column):
        rows = [_as_list(cell) for cell in column]
    else:
        which, texts = pd.factorize(cells.as_text(column))
        if set(map(labels.key, texts)) <= {"", "0", "1", "true", "false", "yes", "no"}:
            raise ValueError("It holds only yes and no. Name the column of each tag, or --label.")
        mark, none = separator(texts), labels.locate(texts, np.array(unlabelled, object)) >= 0
        lists = [None if skip else tags.split(t, mark) for t, skip in zip(texts, none, strict=True)]
        rows = [lists[at] for at in which]
    return tags.of_lists(rows, declared or None)


def marks(frame: pd.DataFrame, unlabelled: Sequence[str] = ()) -> np.ndarray:
    """1 for each cell that says yes, 0 for no, -1 for an empty one, and -2 for `unlabelled`."""
    meanings = dict.fromkeys(cells.YES_WORDS, 1) | dict.fromkeys(cells.NO_WORDS, 0) | {"": -1}
    meanings |= dict.fromkeys(map(labels.key, unlabelled), -2)
    said = np.empty(frame.shape, np.int8)
    for place, (name, column) in enumerate(frame.items()):
        which, texts = pd.factorize(cells.as_text(column))
        if odd := [text for text in texts if labels.key(text) not in meanings]:
            raise ValueError(
                f"A column for one tag holds 1 and 0, or yes and no. {name!r} holds "
                f"{labels.listed(odd, 5)}."
            )
        said[:, place] = np.array([meanings[labels.key(text)] for text in texts])[which]
    return said


def separator(texts: Sequence[str]) -> str:
    """The first of the usual separators that any cell has."""
    plain = "".join(text for text in texts if not text.startswith("["))
    return next((mark for mark in tags.SEPARATORS if mark in plain), ";")


def writer(column: pd.Series) -> Callable[[list[Any]], Any]:
    """What makes a cell of a list of tags, in the form of this column's others."""
    if _holds_lists(column):
        first = next((tag for cell in column for tag in _as_list(cell) or ()), "")
        return lambda row: tuple(map(str, row) if isinstance(first, str) else map(_number, row))
    texts = cells.as_text(column).unique().tolist()
    mark = separator(texts)
    as_lists = any(text.startswith("[") for text in texts)
    joint = f"{mark} " if any(f"{mark} " in text for text in texts) else mark

    def cell(row: list[Any]) -> str:
        splits = any(mark in str(tag) for tag in row)
        return values.to_json(row) if as_lists or splits else joint.join(map(str, row))

    return cell


def _number(tag: Any) -> Any:
    """A tag among numbers. One that was declared is text."""
    return int(tag) if isinstance(tag, str) and tag.isdecimal() else tag


def _holds_lists(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(cell, tags.LISTS) for cell in column)


def _as_list(cell: Any) -> list[Any] | None:
    if isinstance(cell, tags.LISTS):
        return [tag for tag in cell if tag is not None and labels.key(tag) != ""]
    return None if pd.isna(cell) is True else tags.split(str(cell))
