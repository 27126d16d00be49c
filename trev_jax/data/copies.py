"""Rows that are copies of each other. In different folds they would confirm each other."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
from scipy.sparse.csgraph import connected_components

COLUMNS = ("copy_of", "copies_conflict")
# Equal rows are a kind of example, and no copies, if there are more than this many and this share.
_MOST_COPIES, _MOST_SHARE = 20, 0.01
# Nor are they if the columns are so coarse that a row has a twin by chance this often.
_CHANCE = 0.2
_SAMPLE = 1000


class Copies(NamedTuple):
    """For each row: the first row of its set of copies or -1, and if the set's labels differ."""

    first: np.ndarray
    conflict: np.ndarray

    def merged(self, groups: np.ndarray | None) -> np.ndarray:
        """Numbers that keep the copies together, and the rows of each of `groups` too."""
        rows = np.arange(len(self.first))
        own = np.where(self.first < 0, rows, self.first)
        if groups is None:
            return own
        links = (np.ones(len(rows)), (own, len(rows) + groups))
        size = len(rows) + groups.max() + 1
        return connected_components(scipy.sparse.coo_array(links, (size, size)), False)[1][own]

    def notes(self) -> list[str]:
        sets = np.unique(self.first[self.first >= 0])
        note = (
            f"{(self.first >= 0).sum():,} rows are copies of each other, in {len(sets):,} sets. "
            "Each set was held out as one."
        )
        if (clashes := np.unique(self.first[self.conflict])).size:
            rows = (np.flatnonzero(self.first == first)[:5].tolist() for first in clashes[:5])
            shown = "; ".join(", ".join(map(str, own)) for own in rows)
            note += (
                f" The labels conflict in {len(clashes):,} of them, such as index {shown}. The "
                "list of issues marks them all in copies_conflict."
            )
        return [note]

    def columns(self) -> dict[str, Any]:
        """What the list of issues gains."""
        first = pd.arrays.IntegerArray(self.first.astype(np.int64), self.first < 0)
        return dict(zip(COLUMNS, (first, self.conflict), strict=True))


def find(values: np.ndarray, codes: np.ndarray) -> Copies | None:
    """The copies among rows of numbers with these labels, of which -1 is none. None if none are."""
    values = values.reshape(len(values), -1)
    # Adding zero turns -0.0 into 0.0.
    hashes = np.fromiter((hash((row + 0).tobytes()) for row in values), np.int64)
    _, first, which, sizes = np.unique_all(hashes)
    copied = (sizes > 1) & (sizes <= max(_MOST_COPIES, _MOST_SHARE * len(values)))
    if not copied.any() or len(first) < 10 or _twins_by_chance(values) > _CHANCE:
        return None
    pairs = np.unique(np.c_[which, codes][codes >= 0], axis=0)
    conflict = copied & (np.bincount(pairs[:, 0], minlength=len(first)) > 1)
    return Copies(np.where(copied, first, -1)[which], conflict[which])


def stand_in(given: Any) -> np.ndarray:
    """Rows of numbers that are equal where these examples are, whatever those are made of."""
    if scipy.sparse.issparse(given):
        return given @ np.random.default_rng(0).normal(size=(given.shape[1], 8))
    if isinstance(given, np.ndarray) and given.dtype.kind in "biuf":
        return given
    columns = []
    for _, column in pd.DataFrame(given).astype(str).items():
        hashes = pd.util.hash_pandas_object(column, index=False).to_numpy()[:, None]
        # Two sentences are never equal by chance, so a text counts as eight columns.
        columns.append(hashes.view(np.uint8) if column.str.count(" ").mean() >= 1 else hashes >> 12)
    return np.concatenate(columns, axis=1, dtype=float)


def _twins_by_chance(values: np.ndarray) -> float:
    """The equal rows that a row would have, if each column were shuffled by itself."""
    sample, twins = values[:: 1 + len(values) // _SAMPLE], float(len(values))
    for column in sample.T:
        counts = np.unique(column, return_counts=True)[1]
        twins *= (counts * (counts - 1)).sum() / (len(sample) * (len(sample) - 1))
        if twins <= _CHANCE:
            break
    return twins
