"""Rows that are copies of each other. In different folds they would confirm each other."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from trev_jax.checks import near_copies
from trev_jax.core import lazy
from trev_jax.core.lazy import LazyRows

COLUMNS = EXACT, CONFLICT, NEAR = "copy_of", "copies_conflict", "near_copy_of"
# Equal rows are a kind of example, and no copies, if there are more than this many and this share.
_MOST_COPIES, _MOST_SHARE = 20, 0.01
# Nor are they if the columns are so coarse that a row has a twin by chance this often.
_CHANCE = 0.2
_SAMPLE, _DEALT, _MOST_CATEGORIES = 1000, 16, 30


class Copies(NamedTuple):
    """What is known of each row.

    Attributes:
      first: The first row of its set of exact copies, or -1.
      conflict: Whether the labels of that set differ.
      near: The first row of its set of near copies, or -1.
    """

    first: np.ndarray
    conflict: np.ndarray
    near: np.ndarray

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.full(count, -1), np.zeros(count, bool), np.full(count, -1))

    def merged(self, groups: np.ndarray | None) -> np.ndarray | None:
        """Numbers that keep the copies together, and the rows of each of `groups` too.

        If copies chain so many groups that no even folds are left, it is `groups` themselves.
        """
        rows, firsts = np.arange(len(self.first)), self._firsts
        if (firsts < 0).all():
            return groups
        sets = np.where(firsts < 0, rows, firsts)
        if groups is None:
            return sets
        from scipy.sparse.csgraph import connected_components  # Slow to load.

        links = (np.ones(len(rows)), (sets, len(rows) + groups))
        size = len(rows) + groups.max() + 1
        both = connected_components(scipy.sparse.coo_array(links, (size, size)), False)[1][sets]
        room = max(int(np.bincount(groups).max()), len(rows) / 3)
        return both if np.bincount(both).max() <= room else groups

    @property
    def _firsts(self) -> np.ndarray:
        return np.where(self.near < 0, self.first, self.near)

    @property
    def repeated(self) -> np.ndarray:
        """The mask of the copies that are not the first of their set."""
        return (self._firsts >= 0) & (self._firsts != np.arange(len(self.first)))

    def notes(self, groups: np.ndarray | None) -> list[str]:
        if (held := self.merged(groups)) is None or not (copied := self._firsts >= 0).any():
            return []
        note = ""
        for kind, firsts in (("copies", self.first), ("near copies", self.near)):
            if sets := len(np.unique(firsts[firsts >= 0])):
                many = "one set" if sets == 1 else f"{sets:,} sets"
                note += f"{(firsts >= 0).sum():,} rows are {kind} of each other, in {many}. "
        if (held == held[self._firsts])[copied].all():
            note += "Each set was held out as one."
        else:
            note += "They link too many of your groups to be held out as one, so they may vouch "
            note += "for each other."
        if (clashes := np.unique(self.first[self.conflict])).size:
            rows = (np.flatnonzero(self.first == first)[:5].tolist() for first in clashes[:5])
            shown = "; ".join(", ".join(map(str, members)) for members in rows)
            note += (
                f" The labels of exact copies conflict in {len(clashes):,} of them, such as index "
                f"{shown}. The list of issues marks them all in copies_conflict."
            )
        return [note]

    def columns(self) -> dict[str, Any]:
        """What the list of issues gains."""
        first, near = (
            pd.arrays.IntegerArray(rows.astype(np.int64), rows < 0)
            for rows in (self.first, self.near)
        )
        columns = dict(zip(COLUMNS, (first, self.conflict, near), strict=True))
        return columns if (self.first >= 0).any() else {NEAR: near}


def find(
    values: np.ndarray | LazyRows,
    codes: np.ndarray,
    texts: np.ndarray | None = None,
    points: np.ndarray | None = None,
) -> Copies:
    """The copies among rows of numbers with these labels, of which -1 is none.

    Their `texts` must be equal too, since an encoder gives all words that it lacks one meaning.
    Near copies are sought among `points`, if the distances between `values` mean nothing.
    """
    values, count = values.reshape(len(values), -1), len(values)
    # A quick hash leaves few rows that may have a copy, and only those get a sound one.
    suspects = np.flatnonzero(pd.Index(_quick_hashes(values)).duplicated(keep=False))
    rows = (row for part in _parts(values, suspects) for row in part + 0)
    words = [""] * len(suspects) if texts is None else map(_words, texts[suspects])
    keys = zip((row.tobytes() for row in rows), words, strict=True)
    _, first, which, sizes = np.unique_all(np.fromiter(map(hash, keys), np.int64))
    equal = np.arange(count)
    equal[suspects] = suspects[first[which]]
    distinct = np.flatnonzero(equal == np.arange(count))
    near = near_copies.first(values if points is None else points, distinct, codes, texts)
    copies = Copies.none(count)._replace(near=near[equal])

    copied = (sizes > 1) & (sizes <= max(_MOST_COPIES, _MOST_SHARE * count))
    if not copied.any() or len(distinct) < 10 or _twins_by_chance(values) > _CHANCE:
        return copies
    classes, labels = int(codes.max()) + 1, codes[suspects]
    pairs = np.unique((which * classes + labels)[labels >= 0])
    conflict = copied & (np.bincount(pairs // classes, minlength=len(first)) > 1)
    copies.first[suspects] = np.where(copied, suspects[first], -1)[which]
    copies.conflict[suspects] = conflict[which]
    return copies


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.lower().split())


def _parts(values: np.ndarray | LazyRows, rows: np.ndarray) -> Iterator[np.ndarray]:
    return (np.asarray(values[rows[run]]) for run in lazy.runs(len(rows), values.shape[1]))


def _quick_hashes(values: np.ndarray | LazyRows) -> np.ndarray:
    """A weighted sum of each row's bits, which equal rows share."""
    weights = np.random.default_rng(0).integers(1 << 32, size=values.shape[1], dtype=np.uint32) | 1
    hashes = np.empty(len(values), np.uint32)
    for run in lazy.runs(*values.shape):
        with np.errstate(over="ignore"):
            # Adding zero turns -0.0 into 0.0.
            bits = np.add(np.asarray(values[run]), 0, dtype=np.float32).view(np.uint32)
        hashes[run] = np.einsum("ij,j->i", bits, weights)
    return hashes


def stand_in(given: Any) -> np.ndarray:
    """Rows of numbers that are equal where these examples are, whatever those are made of."""
    if scipy.sparse.issparse(given):
        # Each row's entries are dealt to a few columns, which turns indicators back into codes.
        given = scipy.sparse.csr_array(given).sorted_indices()
        rows = np.repeat(np.arange(given.shape[0]), np.diff(given.indptr))
        dealt = (np.arange(given.nnz) - given.indptr[rows]) % _DEALT
        marks = given.data * np.random.default_rng(0).normal(size=given.shape[1])[given.indices]
        return scipy.sparse.coo_array((marks, (rows, dealt)), (given.shape[0], _DEALT)).toarray()
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return given
    columns = []
    for _, column in pd.DataFrame(given).astype(str).items():
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()[:, None]
        # Two sentences are never equal by chance, so a text counts as eight columns.
        is_text = column.str.count(" ").mean() >= 1 and column.nunique() > _MOST_CATEGORIES
        columns.append(hashes.view(np.uint8) if is_text else hashes >> 12)
    return np.concatenate(columns, axis=1, dtype=float)


def _twins_by_chance(values: np.ndarray | LazyRows) -> float:
    """The equal rows that a row would have, if each column were shuffled by itself."""
    sample, twins = np.asarray(values[:: 1 + len(values) // _SAMPLE]), float(len(values))
    for column in sample.T:
        counts = np.unique(column, return_counts=True)[1]
        twins *= (counts * (counts - 1)).sum() / (len(sample) * (len(sample) - 1))
        if twins <= _CHANCE:
            break
    return twins
