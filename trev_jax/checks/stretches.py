"""Stretches of a column in which the labels were given differently, such as one week's or batch's.

A model that has the column learns these mistakes as a rule. So a forest is grown in which some
trees lack the column, and a scan statistic looks for values at which their predictions miss often.

A stretch may also be a true rule, such as "this plan is always approved". So the more a column
looks like a feature, the more the pattern must look like a mistake. A date or a batch is left out
for any stretch. A measurement is only if the classes there have their usual mix, and two of them
are exchanged.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from trev_jax.checks.leakage import Column
from trev_jax.models.forest import classifying, shares_of
from trev_jax.util import threads

_TREES, _TREE_ROWS, _LEAF, _SPLIT_FEATURES = 80, 1000, 4, 20
# The columns that are scanned, and the confusions that are looked for in each.
_MOST_COLUMNS, _CONFUSIONS = 64, 6
# A column with this correlation to a date is a date too.
_ALIKE = 0.9
# Numbers with up to this many values may be codes, so a stretch is any set of their values.
_CODES = 30
# A stretch holds under this share of the rows and gains this many nats, and each run of it these.
_MOST_ROWS, _LEAST_NATS, _NATS_A_RUN = 0.45, 25, 7
# Its mistake affects this share of a class or of all rows, and this many times that outside it.
_LEAST_RATE, _LEAST_RATE_OF_ALL, _LEAST_RISE = 0.4, 0.25, 3
# Outside it, the other columns miss this share of the labels that guessing would.
_MOST_MISSED = 0.6
# Beyond chance, a mix of classes is unusual if this share of its rows is of other classes.
_UNUSUAL = 0.1
# Keeping the column may predict this share more of the labels than the stretches explain.
_SLACK = 0.02


class Stretch(NamedTuple):
    """Values of a column at which the labels often differ from what the other columns say.

    Attributes:
      column: The column.
      rows: The mask of the rows in the stretch.
      confusion: The class that the other columns show, and its label there. None for any mistake.
      inside: How often that happens in the stretch.
      outside: And how often elsewhere.
      may_be_rule: Whether an honest feature would often look the same.
    """

    column: Column
    rows: np.ndarray
    confusion: tuple[int, int] | None
    inside: float
    outside: float
    may_be_rule: bool


def find(
    columns: Sequence[Column], features: np.ndarray, codes: np.ndarray, groups: np.ndarray
) -> list[Stretch]:
    """The stretches of all columns. Rows that share a group never predict each other."""
    if len(columns) > _MOST_COLUMNS:
        dated = [column for column in columns if column.bookkeeping or column.sequential]
        coded = [c for c in columns if not (c.bookkeeping or c.sequential) and _is_categorical(c)]
        columns = [*dated, *coded][:_MOST_COLUMNS]
    if not columns:
        return []
    # One date would stand in for another, so a tree has all of these or none.
    dates = np.array([column.bookkeeping or column.sequential for column in columns])
    with np.errstate(invalid="ignore", divide="ignore"):
        alike = np.abs(np.atleast_2d(np.corrcoef([column.values for column in columns]))) > _ALIKE
    together = dates | alike[dates].any(0)
    while True:
        has_column, votes = _forest(columns, together, features, codes, groups)
        by_column = [
            _of_column(column, votes[~seen], votes[seen], codes)
            for column, seen in zip(columns, has_column.T, strict=True)
        ]
        hiding = np.array([any(not one.may_be_rule for one in each) for each in by_column])
        if not (hiding & ~together).any():
            return [stretch for each in by_column for stretch in each]
        together |= hiding


def _of_column(
    column: Column, without: np.ndarray, with_it: np.ndarray, codes: np.ndarray
) -> list[Stretch]:
    """Its stretches, given the votes of the trees without it and with it."""
    predicted = _majority(without, codes)
    confusions = _commonest(predicted, codes)
    scanned = [_of_confusion(column, predicted, codes, *pair) for pair in confusions]
    if column.bookkeeping and (rows := _scan(column, predicted >= 0, predicted != codes)).any():
        inside, outside = _rates(predicted != codes, predicted >= 0, rows)
        if inside >= max(_LEAST_RATE_OF_ALL, _LEAST_RISE * outside):
            scanned.append(Stretch(column, rows, None, inside, outside, False))
    distinct: list[Stretch] = []
    covered = np.zeros(len(codes), bool)
    for stretch in sorted(filter(None, scanned), key=lambda stretch: stretch.may_be_rule):
        if covered[stretch.rows].mean() < 0.5:
            distinct.append(stretch)
            covered |= stretch.rows
    if not distinct or not _explains(distinct, predicted, _majority(with_it, codes), codes):
        return []
    mistakes = [stretch for stretch in distinct if not stretch.may_be_rule]
    # That a measurement favours a class is no news.
    return mistakes or distinct[: _is_categorical(column) or column.sequential]


def _is_categorical(column: Column) -> bool:
    return not column.ordered or len(np.unique(column.values)) <= _CODES


def _forest(
    columns: Sequence[Column],
    together: np.ndarray,
    features: np.ndarray,
    codes: np.ndarray,
    groups: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Grows extremely randomised trees, each without some of the columns.

    Returns:
      (trees, columns), which columns each tree has; and (trees, 2, rows), the class that it
      predicts for each row and the weight of that vote, which is 0 unless the row is out of bag.
    """
    rng = np.random.default_rng(0)
    has_column = rng.permuted(np.tile(np.arange(_TREES)[:, None] % 4 > 0, len(columns)), axis=0)
    has_column[:, together] = np.arange(_TREES)[:, None] % 2 > 0
    in_bag = (rng.random((_TREES, groups.max() + 1)) < min(0.5, _TREE_ROWS / len(codes)))[:, groups]
    features = np.ascontiguousarray(features, np.float32)

    def vote(number: int) -> np.ndarray:
        inputs = features[in_bag[number]]
        for at in np.flatnonzero(~has_column[number]).tolist():
            inputs[:, columns[at].features] = 0
        if not len(inputs):
            return np.zeros((2, len(codes)))
        looked_at = min(features.shape[1], _SPLIT_FEATURES)
        settings = {"min_samples_leaf": _LEAF, "max_features": looked_at, "random_state": number}
        tree = classifying(inputs, codes[in_bag[number]], **settings)
        (classes, shares), leaves = shares_of(tree), tree.tree_.apply(features)
        # A leaf counts as far as it knows more than the root, and only for unseen rows.
        best = shares.argmax(1)
        weights = np.maximum(shares.max(1) - shares[0, best], 1e-3)
        return np.stack([classes[best][leaves], weights[leaves] * ~in_bag[number]])

    return has_column, np.stack(list(threads.each(vote, range(_TREES))))


def _majority(votes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    width = codes.max() + 1
    places = np.arange(len(codes)) * width + votes[:, 0].astype(int)
    sums = np.bincount(places.ravel(), votes[:, 1].ravel(), len(codes) * width)
    return sums.reshape(-1, width).argmax(1)


def _commonest(predicted: np.ndarray, codes: np.ndarray) -> list[tuple[int, int]]:
    """The commonest confusions, as (predicted, given)."""
    width = int(codes.max()) + 1
    pairs, counts = np.unique((predicted * width + codes)[predicted != codes], return_counts=True)
    return [divmod(int(pair), width) for pair in pairs[np.argsort(-counts)[:_CONFUSIONS]]]


def _of_confusion(
    column: Column, predicted: np.ndarray, codes: np.ndarray, shown: int, given: int
) -> Stretch | None:
    """The stretch in which the class `shown` gets the label `given`, if there is one."""
    among, confused, alike = predicted == shown, codes == given, predicted == given
    if not (rows := _scan(column, among, confused)).any():
        return None
    inside, outside = _rates(confused, among, rows)
    there, elsewhere = _rates(among, predicted >= 0, rows)
    left, left_elsewhere = _rates(~confused, alike, rows)
    if (
        inside < max(_LEAST_RATE, _LEAST_RISE * outside)
        # If the class only became rarer there, the other columns would show that too.
        or there < 0.6 * elsewhere
        # A label that they never recognise is a class that the column defines.
        or (alike & confused & ~rows).sum() < 0.1 * confused.sum()
    ):
        return None
    exchanged = left >= max(_LEAST_RATE, _LEAST_RISE * left_elsewhere)
    third = ~among & ~alike
    drawn, drawn_elsewhere = _rates(codes != predicted, third, rows)
    targeted = inside > 0.7 and (third & rows).sum() >= 10 and drawn < drawn_elsewhere + 0.15
    # The more a column looks like a measurement, the more the pattern must look like a mistake.
    repeats = len(np.unique(column.values)) < len(codes) / 10
    needed = 0 if column.bookkeeping else 1 if column.sequential or _is_categorical(column) else 2
    signs = (exchanged * (1 + repeats) + targeted) * _has_usual_classes(rows, predicted)
    return Stretch(column, rows, (shown, given), inside, outside, signs < needed)


def _has_usual_classes(rows: np.ndarray, predicted: np.ndarray) -> bool:
    """Whether the stretch has the usual mix of classes. That of a real feature would differ."""
    usual = np.bincount(predicted) / len(predicted)
    there = np.bincount(predicted[rows], minlength=len(usual)) / rows.sum()
    return bool(np.abs(there - usual).sum() / 2 < _UNUSUAL + np.sqrt(len(usual) / rows.sum()))


def _scan(column: Column, among: np.ndarray, event: np.ndarray) -> np.ndarray:
    """The mask of the rows at whose values the event is clearly commoner. It may be empty."""
    bins = np.unique(column.values, return_inverse=True)[1]
    # Each row's log-likelihood ratio, for a rate that is a third of the way from usual to certain.
    usual = np.clip(event[among].mean(), 1e-3, 1 - 1e-3)
    gains = np.bincount(bins, among * np.log(np.where(event, (1 + 2 * usual) / 3 / usual, 2 / 3)))
    picked = gains > 1 if (coded := _is_categorical(column)) else _runs(gains)
    rows = picked[bins]
    if (among & rows).any() and (among & ~rows).any() and rows.mean() <= _MOST_ROWS:
        apart = _log_likelihood(event[among & rows]) + _log_likelihood(event[among & ~rows])
        # Picking among many categories gains by chance.
        if apart - _log_likelihood(event[among]) >= _LEAST_NATS + coded * len(gains):
            return rows
    return np.zeros_like(rows)


def _runs(gains: np.ndarray) -> np.ndarray:
    """The mask of the maximum-sum subarrays, taken in turn for as long as their sums are high."""
    picked = np.zeros(len(gains), bool)
    while True:
        sums = np.r_[0, np.where(picked, -1e6, gains).cumsum()]
        end = (sums - np.minimum.accumulate(sums)).argmax()
        start = sums[: end + 1].argmin()
        if sums[end] - sums[start] < _NATS_A_RUN:
            return picked
        picked[start:end] = True


def _rates(event: np.ndarray, among: np.ndarray, rows: np.ndarray) -> tuple[float, float]:
    """The rate of the event `among` these examples, inside the stretch `rows` and outside."""
    sides = among & rows, among & ~rows
    inside, outside = (float(event[side].sum() / max(side.sum(), 1)) for side in sides)
    return inside, outside


def _log_likelihood(events: np.ndarray) -> float:
    """The Bernoulli log-likelihood of the events at their observed rate."""
    return float(xlogy(events.sum(), events.mean()) + xlogy((~events).sum(), 1 - events.mean()))


def _explains(
    stretches: list[Stretch], without: np.ndarray, with_it: np.ndarray, codes: np.ndarray
) -> bool:
    """Whether the other columns suffice outside the stretches, and with their mistakes inside."""
    masks = [stretch.rows for stretch in stretches]
    parts = np.argmax([np.zeros(len(codes), bool), *masks], axis=0)  # 0 is outside them all.
    missed, sizes = (without != codes)[parts == 0].sum(), np.bincount(codes[parts == 0])
    if not sizes.size or missed > _MOST_MISSED * (sizes.sum() - sizes @ sizes / sizes.sum()):
        return False
    column = stretches[0].column
    if column.bookkeeping or column.sequential:
        # Several dates may tell more than this one does, so only the outside counts. There, long
        # stretches mislead the trees that lack the column.
        slack = _SLACK * len(codes) + (parts > 0).sum() / 4
        return bool(missed <= (with_it != codes)[parts == 0].sum() + slack)
    cells = parts * len(codes) + without
    for cell in np.unique(cells[parts > 0]):
        missed += (cells == cell).sum() - np.bincount(codes[cells == cell]).max()
    return bool(missed <= (with_it != codes).sum() + _SLACK * len(codes))
