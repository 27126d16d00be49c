"""Which columns of a row speak against its label.

A column does if its value is clearly commoner in the suggested class than in the given one. Each is
looked at alone, so this explains the data, and not the model.
"""

import numpy as np
import pandas as pd

from trev_jax.data.user import cells

_MOST_COLUMNS, _SAMPLE, _MOST_VALUES, _BINS = 200, 5000, 60, 16
_NAMED, _LEAST_RATIO, _LEAST_ROWS = 3, 2.0, 3


def against(
    frame: pd.DataFrame,
    classes: np.ndarray,
    rows: np.ndarray,
    rivals: np.ndarray,
    given: np.ndarray,
) -> list[list[str]]:
    """For each of `rows`, up to three columns, the most telling first.

    Args:
      frame: The table.
      classes: The class of each row whose label is believed, and -1 for the others.
      rows: The rows to explain.
      rivals: The class that is suggested for each of them.
      given: Their labels.
    """
    believed = np.random.default_rng(0).permutation(np.flatnonzero(classes >= 0))[:_SAMPLE]
    part, known = frame.iloc[np.r_[rows, believed], :_MOST_COLUMNS], classes[believed]
    ratios = np.zeros((len(rows), part.shape[1]))
    size = max(classes.max(), rivals.max(initial=0), given.max(initial=0)) + 1
    for place, (_, column) in enumerate(part.items()):
        if (values := _binned(column)) is None:
            continue
        counts = np.zeros((size, values.max() + 1))
        np.add.at(counts, (known, values[len(rows) :]), 1)
        shares = (counts + 0.5) / (counts + 0.5).sum(1, keepdims=True)
        own = values[: len(rows)]
        ratios[:, place] = (
            shares[rivals, own] / shares[given, own] * (counts[rivals, own] >= _LEAST_ROWS)
        )
    best = np.argsort(-ratios, axis=1, kind="stable")[:, :_NAMED]
    names = part.columns.tolist()
    return [
        [names[at] for at in top if own[at] >= _LEAST_RATIO]
        for top, own in zip(best, ratios, strict=True)
    ]


def _binned(column: pd.Series) -> np.ndarray | None:
    """A small number for each cell: its category, or its range if it is a number. Else None."""
    if column.dtype == object and not isinstance(column.iloc[0], str | int | float | type(None)):
        return None
    numbers = cells.plain_numbers(column, ".")
    if numbers is None:
        codes, distinct = pd.factorize(column.astype(str), use_na_sentinel=False)
        if len(distinct) <= _MOST_VALUES:
            return codes
        if distinct.str.len().to_numpy(float).mean() > 30:
            return None
        numbers = cells.any_numbers(column, ",")
    if np.isnan(numbers).mean() > 0.9:
        return None
    codes, distinct = pd.factorize(numbers, use_na_sentinel=False)
    if len(distinct) <= _BINS:
        return codes
    edges = np.nanquantile(numbers, np.linspace(0, 1, _BINS + 1)[1:-1], method="nearest")
    return np.where(np.isnan(numbers), _BINS, np.searchsorted(edges, numbers))
