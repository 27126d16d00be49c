"""From tags as people have them, a 0/1 matrix, lists or text, to numbered sets of tags."""

import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from trev_jax.core import labels, limits
from trev_jax.core.labels import NO_CLASS, UNCLEAR, Labels, listed
from trev_jax.core.tag_sets import NO_TAGS, TagSets

LISTS = list | tuple | set | frozenset | np.ndarray
SEPARATORS = ";|,"
_LIST = re.compile(r"set\(\)|\[[^][]*\]|\{[^{}]*\}|\((['\"].*)?\)")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def are_tags(y: Any) -> bool:
    """Whether `y` has several tags a row. A single column is one of classes."""
    if getattr(y, "ndim", 1) > 1 or not isinstance(y, list | tuple | pd.Series | np.ndarray):
        return getattr(y, "ndim", 1) == 2 and y.shape[1] > 1
    if getattr(y, "dtype", np.dtype(object)).kind != "O":
        return False
    lists = [row for row in y if _is_list(row)]
    is_column = not isinstance(y, pd.Series) and len(lists) == len(y)
    return any(not is_column or isinstance(row, set | frozenset) or len(row) != 1 for row in lists)


def refuse(what: str) -> ValueError:
    """The error for something that does not go with tags."""
    return ValueError(f"{what} does not go with several tags a row. See docs/votes-and-tags.md.")


def encode(y: Any, declared: Any = None) -> Labels:
    """Numbers the sets of a 0/1 matrix, or of a list of tags for each row.

    A row that is None or NaN has no label, and an empty list has no tags. `declared` names every
    tag: for a matrix, in the order of its columns.
    """
    if (matrix := _as_matrix(y)) is None:
        return of_lists([_as_list(row, "The tags") for row in y], declared)
    names = np.arange(matrix.shape[1])
    if declared is not None or isinstance(y, pd.DataFrame):
        names = labels.declared(y.columns if declared is None else declared)
    if len(names) != matrix.shape[1]:
        raise ValueError(f"The tags have {matrix.shape[1]} columns, for {listed(names)}.")
    return of_matrix(*_checked(in_order(y, matrix, names), "The matrix of tags"), names)


def of_lists(rows: Sequence[Sequence[Any] | None], declared: Any = None) -> Labels:
    """`encode` for lists. Spellings that differ only in case or spaces are one tag."""
    flat = list(itertools.chain.from_iterable(row or () for row in rows))
    names = labels.distinct(flat) if declared is None else labels.declared(declared)
    _check_size(len(rows), names)
    labelled = np.array([row is not None for row in rows])
    return of_matrix(_matrix_of(rows, names, "The tags hold"), labelled, names)


def of_matrix(matrix: np.ndarray, labelled: np.ndarray, names: np.ndarray) -> Labels:
    """`encode` for a boolean matrix, and the mask of the rows that have a label."""
    _check_size(len(matrix), names)
    sets, numbers = TagSets.of(names).numbered(matrix[labelled])
    if len(sets.names) < 2:
        raise ValueError("No two rows differ in their tags, so there is nothing to learn.")
    codes, notes = np.full(len(matrix), -1, np.int32), []
    codes[labelled] = numbers
    if (matrix[labelled].sum(1) == 1).all():
        notes.append("Every row has exactly one tag. As classes, they would be judged better.")
    if len(rare := names[matrix[labelled].sum(0) < labels.RARE]):
        notes.append(f"Fewer than {labels.RARE} rows have {listed(rare)}: too few to learn from.")
    return Labels(codes, sets.names, tuple(notes), tags=sets)


def numbered(given: Labels, matrix: np.ndarray) -> tuple[Labels, np.ndarray]:
    """The labels with the sets of `matrix` among their classes, and the number of each."""
    assert given.tags
    sets, numbers = given.tags.numbered(matrix)
    return replace(given, classes=sets.names, tags=sets), numbers


def beside(values: Any, given: Labels, name: str) -> tuple[Labels, np.ndarray | None]:
    """As `labels.beside`, and the labels with any new sets among their classes."""
    if values is None:
        return given, None
    assert given.tags
    matrix, answers = read(values, given.tags.tags, name)
    if len(matrix) != len(given.codes):
        raise ValueError(
            f"{name} needs an entry for each of the {len(given.codes):,} examples: the true tags "
            f"of a checked one, and None or NaN elsewhere. It has {len(matrix):,}."
        )
    given, answers[answers == 0] = numbered(given, matrix[answers == 0])
    return given, answers


def read(values: Any, tags: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """A matrix or lists of known `tags` as a matrix; and for each row 0, -1 or `UNCLEAR`."""
    if not (getattr(values, "ndim", 0) or isinstance(values, list | tuple)):
        raise ValueError(f"{name} needs an entry for each example, and is {values!r:.60}.")
    answers = np.zeros(values.shape[0] if hasattr(values, "shape") else len(values), np.int32)
    if getattr(values, "ndim", 1) == 1:
        values = list(values)
        for at in [at for at, row in enumerate(values) if isinstance(row, str)]:
            answers[at] = UNCLEAR * (labels.locate_answers([values[at]], tags)[0] == UNCLEAR)
            values[at] = (
                None if answers[at] or not values[at].strip() else of_text(values[at], tags)
            )
    matrix = _as_matrix(values)
    if matrix is not None and (matrix.shape[1] == len(tags) or not isinstance(values, list)):
        if matrix.shape[1] != len(tags):
            raise ValueError(f"{name} has {matrix.shape[1]} columns, for {listed(tags)}.")
        matrix, filled = _checked(in_order(values, matrix, tags), name)
    else:
        rows = [_as_list(row, name) for row in values]
        matrix = _matrix_of(rows, tags, f"{name} holds")
        filled = np.array([row is not None for row in rows], bool)
    return matrix, np.where(filled | (answers < 0), answers, -1)


def in_order(table: Any, matrix: np.ndarray, tags: np.ndarray) -> np.ndarray:
    """The `matrix` of a data frame with its columns in the order of `tags`, if it names them."""
    if not isinstance(table, pd.DataFrame) or isinstance(table.columns, pd.RangeIndex):
        return matrix
    places = labels.locate(tags.tolist(), table.columns.to_numpy(object))
    if (places >= 0).any() and (places < 0).any():
        raise ValueError(
            f"No column is called {listed(tags[places < 0])}. There are {listed(table.columns)}."
        )
    return matrix[:, places] if places[0] >= 0 else matrix


def all_given(y: Any, tags: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the rows of `y` whose tags are all `predicted`, and of those with a label."""
    if _as_matrix(y) is None:  # Lists may have a tag that the model never met.
        met = labels.distinct(
            [tag for row in y if _is_list(row) for tag in _as_list(row, "y") or ()]
        )
        new = met[labels.locate(map(str, met), tags.astype(str)) < 0]
        tags = np.r_[tags.astype(object), new.astype(object)]
        predicted = np.pad(predicted, [(0, 0), (0, len(new))])
    given, answers = read(y, tags, "y")
    return (given == predicted).all(1), answers == 0


def is_list(text: str) -> bool:
    """Whether a cell looks like one list or set, as JSON, Python or NumPy write them."""
    return bool(_LIST.fullmatch(text.strip())) or bool(_json_list(text))


def split(text: str, separator: str | None = ";") -> list[str]:
    """The tags in a cell. Without a `separator`, it is one for which `is_list` holds.

    A JSON list is read as one in any case, since a tag may hold the separator.
    """
    text = text.strip()
    if labels.key(text) in (NO_TAGS, "set()"):
        return []
    if (parts := _json_list(text)) is None and separator:
        parts = text.split(separator)
    elif parts is None:
        plain = re.split(r"\s+" if re.fullmatch(r"[\d\s]*", text[1:-1]) else ",", text[1:-1])
        parts = ["".join(quoted) for quoted in _QUOTED.findall(text)] or plain
    return [tag for part in parts if part is not None and (tag := str(part).strip())]


def _json_list(text: str) -> list[Any] | None:
    try:
        return json.loads(text) if text.lstrip().startswith("[") else None
    except (ValueError, RecursionError):
        return None


def of_text(text: str, tags: np.ndarray) -> list[str]:
    """The tags in a person's answer, parted by whichever separator gives known ones."""
    names = np.array([str(tag) for tag in tags.tolist()], object)
    ways = [split(text, separator) for separator in SEPARATORS]
    for parts in [*ways, [text], *([split(text, None)] if is_list(text) else ())]:
        if (labels.locate(parts, names) >= 0).all():
            return parts
    empty = labels.key(text) in ("none", "no tags")
    return [] if empty or labels.locate_answers([text], names)[0] == NO_CLASS else ways[0]


def _is_list(row: Any) -> bool:
    return isinstance(row, LISTS) and getattr(row, "ndim", 1) == 1


def _as_list(row: Any, name: str) -> list[Any] | None:
    if _is_list(row):
        return [tag for tag in row if not (pd.isna(tag) is True or labels.key(tag) == "")]
    if pd.isna(row) is True:
        return None
    raise ValueError(f"{name} must have a list of tags for each row, or None; one has {row!r:.60}.")


def _as_matrix(y: Any) -> np.ndarray | None:
    """`y` as floats with NaN for gaps, if it is a table of numbers and not lists of tags."""
    if scipy.sparse.issparse(y):
        _check_size(y.shape[0], np.arange(y.shape[1]))
        return y.astype(np.float32).toarray()
    is_table = getattr(y, "ndim", 1) == 2
    if not is_table:
        widths = {len(row) if _is_list(row) else 0 for row in y if pd.isna(row) is not True}
        if len(widths) != 1 or (width := widths.pop()) < 2:
            return None
        y = [list(row) if _is_list(row) else [None] * width for row in y]
    frame = pd.DataFrame(y).infer_objects()
    if not isinstance(y, pd.DataFrame) and any(isinstance(cell, str) for cell in frame.max()):
        return None
    try:
        matrix = frame.to_numpy(np.float32, na_value=np.nan)
    except (TypeError, ValueError):
        raise ValueError("A table of tags holds 0 or 1, in a column for each tag.") from None
    # No list names a tag twice in most rows, so those are rows of a matrix with bad values.
    repeats = (np.diff(np.sort(matrix)) == 0).any(1).mean() > 0.5
    return (
        matrix if is_table or repeats or np.isin(matrix[~np.isnan(matrix)], (0, 1)).all() else None
    )


def _checked(matrix: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The matrix as booleans, and the mask of the rows that are filled in."""
    gaps = np.isnan(matrix)
    if (odd := ~gaps & (matrix != 0) & (matrix != 1)).any():
        raise ValueError(f"{name} may hold only 0 and 1, and holds {matrix[odd][0]:g}.")
    if (partial := gaps.any(1) & ~gaps.all(1)).any():
        raise ValueError(f"{name} has gaps in row {partial.argmax()}. Fill in all of it, or none.")
    return matrix == 1, ~gaps[:, 0]


def _matrix_of(rows: Sequence[Sequence[Any] | None], tags: np.ndarray, who: str) -> np.ndarray:
    flat = np.fromiter(itertools.chain.from_iterable(row or () for row in rows), object)
    which, spellings = pd.factorize(np.array([str(tag) for tag in flat], object))
    places = labels.locate(spellings, np.array([str(tag) for tag in tags.tolist()], object))
    if (places < 0).any():
        raise ValueError(
            f"{who} {listed(spellings[places < 0], 5)}, and the known tags are {listed(tags)}. "
            "Declare every tag with classes."
        )
    matrix = np.zeros((len(rows), len(tags)), bool)
    matrix[np.arange(len(rows)).repeat([len(row or ()) for row in rows]), places[which]] = True
    return matrix


def _check_size(rows: int, tags: np.ndarray) -> None:
    if not len(tags):
        raise ValueError("No row has a tag.")
    limits.check("There are", len(tags), "tags", labels.MAX_CLASSES, "Leave out the rare ones.")
    limits.check_solver(rows, 0, len(tags))
