"""The true share of each class, in all and by group. See docs/how-it-works.md.

The shares sum to 1 with that of the rows of no class.
"""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.core.annotations import Annotations
from trev_jax.core.diagnosis import Estimate
from trev_jax.noise import sampling


def population(annotations: Annotations) -> list[np.ndarray]:
    """The masks of the kinds of row that the shares are about. An audit may favour one kind.

    Rows that were never given a label count only if the audit has some.
    """
    unmatched = annotations.unmatched
    unmatched = np.zeros_like(annotations.labelled) if unmatched is None else unmatched
    blank = ~annotations.labelled & ~unmatched
    return [annotations.labelled, unmatched, blank & annotations.gold.sample[blank].any()]


def audited(posterior: np.ndarray, annotations: Annotations, among: Any = True) -> Estimate:
    """The shares `among` the rows of a mask, by a `posterior` that has not seen the audit."""
    gold, classes = annotations.gold, np.arange(posterior.shape[1])
    kinds = [rows for kind in population(annotations) if (rows := kind & among).any()]
    size, nothing = np.sum(kinds), np.zeros(len(classes))
    parts, weights, guessed = [Estimate(nothing, np.stack([nothing] * 2))], [0.0], nothing
    classless = 0.0
    for rows in kinds:
        some, chances = (gold, posterior) if rows.all() else (gold.on(rows), posterior[rows])
        if some.sample.any():
            seen = some.seen(some.classes[some.sample, None] == classes)
            parts.append(sampling.shares(chances, some.sample, seen))
            weights.append(rows.sum() / size)
            classless += weights[-1] * some.classless[some.sample].mean()
        else:
            guessed = guessed + chances.sum(0, float) / size
    value, ends = sampling.weighted_sum(parts, np.array(weights))
    ends[1] += 1 - sum(weights)  # Rows of a kind that the sample lacks may be of any class.
    value = (1 - classless) * (value + guessed) / ((value + guessed).sum() or np.nan)
    return Estimate(value, sampling.including(ends.clip(0, 1), value))


def assumed(
    posterior: np.ndarray, columns: np.ndarray | None, annotations: Annotations, among: Any = True
) -> Estimate:
    """Without an audit: the mean posterior, which misses consistent mistakes. See `NoiseFit`."""
    rows, gold = np.any(population(annotations), axis=0) & among, annotations.certain
    unknown, classes = rows & ~gold.known & ~annotations.classless, len(annotations.classes)
    if columns is None:
        sums = posterior.sum(0, float, where=unknown[:, None])
    else:
        sums = np.bincount(columns[unknown].ravel(), posterior[unknown].ravel(), classes)
    sums = sums + np.bincount(gold.classes[rows & gold.known], minlength=classes)
    return Estimate(sums / (sums.sum() + (rows & annotations.classless).sum() or np.nan))


def tables(annotations: Annotations, by_group: Estimate) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Diagnosis.group_shares` and `group_differences`, from arrays of (groups, classes)."""
    assert annotations.by is not None
    groups, classes, values = annotations.by.categories, annotations.classes, by_group.value
    ends = np.full((2, *values.shape), np.nan) if by_group.interval is None else by_group.interval
    index = pd.MultiIndex.from_product([groups, classes], names=["group", "class"])
    shares = pd.DataFrame({"share": values.ravel()}, index)
    shares["low"], shares["high"] = ends.reshape(2, -1)
    counts, rows = np.zeros(values.shape), annotations.labelled
    np.add.at(counts, (annotations.by.codes[rows], annotations.labels[rows]), 1)
    shares["given"] = (counts / np.maximum(counts.sum(1, keepdims=True), 1)).ravel()

    first, second = np.array([*itertools.combinations(range(len(groups)), 2)]).T
    parts = [Estimate(values[each], ends[:, each]) for each in (first, second)]
    gaps, ends = sampling.weighted_sum(parts, np.array([1, -1]))
    levels = [*(groups[each].repeat(len(classes)) for each in (first, second))]
    levels.append(pd.Index(np.tile(classes, len(first))))
    index = pd.MultiIndex.from_arrays(levels, names=["first", "second", "class"])
    differences = pd.DataFrame({"difference": gaps.ravel()}, index)
    differences["low"], differences["high"] = ends.reshape(2, -1)
    return shares, differences
