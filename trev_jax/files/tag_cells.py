"""A table's tags: in one column, as `red;round` or as lists, or in a column for each tag."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.core import labels, tags
from trev_jax.core.labels import Labels
from trev_jax.core.tag_sets import NO_TAGS
from trev_jax.files import cells, values

_YES_OR_NO = {"0", "1", "true", "false", "yes", "no"}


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
        which, texts = pd.factorize(_texts(column))
        if (words := {*map(labels.key, texts)} - {""}) and words <= _YES_OR_NO:
            raise ValueError("It holds only yes and no. Name the column of each tag, or --label.")
        none = labels.locate(texts, np.array(unlabelled, object)) >= 0
        mark = _separator(texts[~none])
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


def _separator(texts: Iterable[str]) -> str | None:
    """The first of the usual separators that any cell has. None if every cell is a list."""
    plain = "".join(text for text in texts if not tags.is_list(text) and text != NO_TAGS)
    return next((mark for mark in tags.SEPARATORS if mark in plain), ";") if plain else None


def writer(column: pd.Series, unlabelled: Sequence[str]) -> Callable[[list[Any], Any], Any]:
    """What makes a cell of some tags, in the form of this column and the order of the old cell."""
    if _holds_lists(column):
        first = next((tag for cell in column for tag in _as_list(cell) or ()), "")
        kind = str if isinstance(first, str) else _number
        return lambda row, old: tuple(map(kind, _ordered(row, _as_list(old) or ())))
    texts = _texts(column).unique()
    texts = texts[labels.locate(texts, np.array(unlabelled, object)) < 0].tolist()
    mark, joined = _separator(texts), "".join(texts)
    joint = f"{mark} " if f"{mark} " in joined else str(mark)
    kind = str if "'" in joined or '"' in joined else _number

    def cell(row: list[Any], old: Any) -> str:
        names = list(map(str, _ordered(row, tags.split(str(old), mark))))
        if mark is None or any(mark in name for name in names):
            return values.to_json(list(map(kind, names)))
        return joint.join(names)

    return cell


def _ordered(row: list[Any], old: Iterable[Any]) -> list[Any]:
    places = {labels.key(str(tag)): place for place, tag in enumerate(old)}
    return sorted(row, key=lambda tag: places.get(labels.key(str(tag)), len(places)))


def _number(tag: Any) -> Any:
    """A tag among numbers. It may have been read as text."""
    return int(tag) if re.fullmatch(r"0|[1-9][0-9]*", str(tag)) else tag


def _texts(column: pd.Series) -> pd.Series:
    """The cells as they are spelled, since an export writes their tags back."""
    return column.astype("string").fillna("").str.strip()


def _holds_lists(column: pd.Series) -> bool:
    return column.dtype == object and any(isinstance(cell, tags.LISTS) for cell in column)


def _as_list(cell: Any) -> list[Any] | None:
    if isinstance(cell, tags.LISTS):
        return [tag for tag in cell if tag is not None and labels.key(tag) != ""]
    return None if pd.isna(cell) is True else tags.split(str(cell))
