"""Target leakage: columns off which a class's label can be read, such as the label's copy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

# A column leaks a class if rows of equal value differ in label at most this often, relative to
# chance, for this share of the class's rows. The others may be missing values.
_MOST_ERRORS, _LEAST_COVERED = 0.35, 0.7
# Up to this share of such errors, the column is as good as the label itself.
_EXACT = 0.02
# Such a column may be empty in all but this share of a class's rows.
_LEAST_FILLED = 0.2
# A value takes a side if it goes with one of two labels this many times as often.
_ONE_SIDED = 4
# Values that seldom repeat are put into bins of this many rows. A class needs as many.
_BIN = 8


class Column(NamedTuple):
    """A column that holds one value a row.

    Attributes:
      name: What the user calls it.
      values: A number for each row. Equal cells have equal numbers.
      features: The positions of its features.
      ordered: Whether the order of the numbers means something.
      bookkeeping: Whether it surely says when or by whom a row was made.
      sequential: Whether it may: it follows the file's order, or has a name such as `time`.
    """

    name: str
    values: np.ndarray
    features: np.ndarray
    ordered: bool
    bookkeeping: bool
    sequential: bool


class Leak(NamedTuple):
    """Columns that may have been made from the label.

    Attributes:
      names: One column, or the indicators of one category.
      bins: For each row, a number that rows of about the same value share.
      counts: (bins, classes), the labels in each bin.
      classes: The mask of the classes that it leaks.
      exact: Whether it hardly ever errs on them.
    """

    names: tuple[str, ...]
    bins: np.ndarray
    counts: scipy.sparse.csr_array
    classes: np.ndarray
    exact: bool

    def hidden(self, rows: np.ndarray, given: np.ndarray, suggested: np.ndarray) -> np.ndarray:
        """Whether the column repeats each of these wrong labels, of those where it takes a side."""
        involved = self.classes[given] | self.classes[suggested]
        if not involved.any():
            return np.zeros(0, bool)
        bins = self.bins[rows[involved]]
        pro, contra = self.counts[bins, given[involved]] - 1, self.counts[bins, suggested[involved]]
        return (pro > contra)[np.maximum(pro, contra) > _ONE_SIDED * np.minimum(pro, contra)]


def suspects(columns: Sequence[Column], codes: np.ndarray, num_classes: int) -> list[Leak]:
    """The columns that leak a class. Only the other columns can tell those from good features."""
    leaks: list[Leak] = []
    candidates: list[Leak] = []
    for name, values, _, ordered, bookkeeping, _ in columns:
        leak = _leak((name,), values, codes, num_classes)
        candidates += [leak] if leak else []
        if ordered and not bookkeeping:
            # One class often lies apart in an honest measurement. So for one class, only its
            # commonest value counts, which may stand for a missing one.
            distinct, sizes = np.unique_counts(values)
            commonest = 1.0 * (values == distinct[sizes.argmax()])
            leak = _leak((name,), commonest, codes, num_classes) if sizes.max() >= _BIN else None
        leaks += [leak] if leak and leak.exact else []
    # A column that errs at times is a suspect only if it, with others, leaks every class.
    if give_all_away(candidates, codes):
        named = {leak.names for leak in candidates}
        leaks = candidates + [leak for leak in leaks if leak.names not in named]
    indicators = dict(_indicators(columns, codes))
    if len(indicators.keys() - {leak.names[0] for leak in leaks}) < 2:
        return leaks
    category = np.argmax([np.zeros(len(codes), bool), *indicators.values()], axis=0)
    joint = _leak(tuple(indicators), category, codes, num_classes)
    return [*leaks, joint] if joint else leaks


def give_all_away(leaks: Sequence[Leak], codes: np.ndarray) -> bool:
    """Whether nearly every row has a class that one of them leaks."""
    return bool(leaks) and np.any([leak.classes for leak in leaks], axis=0)[codes].mean() > 0.9


def _indicators(columns: Sequence[Column], codes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The columns of two values whose rarer value goes with one label, as a sub-category's does."""
    for name, values, *_ in columns:
        high = values == values.max()
        if (high | (values == values.min())).all():
            rare = high if high.mean() < 0.5 else ~high
            if rare.sum() > 1 and np.bincount(codes[rare]).max() >= (1 - _EXACT) * rare.sum():
                yield name, rare


def _leak(names: tuple[str, ...], values: np.ndarray, codes: np.ndarray, count: int) -> Leak | None:
    """The leak of these values, if they predict any of the `count` classes, leaving one row out."""
    order = values.argsort()
    starts = np.r_[False, np.diff(values[order]) != 0]
    if starts.mean() > 0.5:
        if (np.diff(codes[order]) != 0).mean() > 0.6:
            return None  # The quick way out for a measurement.
        places = np.flatnonzero(starts)
        starts[places[np.diff(places // _BIN, prepend=0) == 0]] = False
    bins = np.empty(len(codes), int)
    bins[order] = starts.cumsum()
    cells, cell, alike = np.unique(bins * count + codes, return_inverse=True, return_counts=True)
    # How many of the other rows in its bin have a row's label.
    others = np.bincount(bins)[bins] - 1
    shared = (alike[cell] - 1) / np.maximum(others, 1)
    sizes = np.bincount(codes, minlength=count)
    errors = (1 - shared) / np.maximum(1 - sizes[codes] / len(codes), 1e-9)
    covered = errors < 0.5
    # For each class, the rows whose label can be read off their bin, and the errors in that.
    read, wrong = (np.bincount(codes, covered * each, count) for each in (1, errors))
    classes = (sizes >= _BIN) & (read >= _LEAST_COVERED * sizes) & (wrong <= _MOST_ERRORS * read)
    pure = np.bincount(cells // count) == 1
    # One value may stand for a missing one, while the others never err.
    if (~pure).sum() == 1 < pure.sum():
        classes |= (read >= _BIN) & (read >= _LEAST_FILLED * sizes)
    if not classes.any():
        return None
    counts = scipy.sparse.csr_array((alike, np.divmod(cells, count)), (len(pure), count))
    return Leak(names, bins, counts, classes, wrong[classes].sum() <= _EXACT * read[classes].sum())
