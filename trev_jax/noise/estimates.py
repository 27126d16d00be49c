"""The figures that come with an interval. To report another, add it to `ESTIMATES`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trev_jax.core import evidence, tuned
from trev_jax.core.diagnosis import Diagnosis, Estimate
from trev_jax.noise import accuracy, class_shares, sampling


def transition(diagnosis: Diagnosis) -> Estimate:
    """T, with the intervals of the audit, or else those of the noise model."""
    fit, annotations = diagnosis.fit, diagnosis.annotations
    interval = fit.interval
    if annotations.gold.drawn.any():
        interval = sampling.transition(blind(diagnosis), annotations.counts, annotations.gold)
        interval = interval * ~fit.model.prior.zeros
    if interval is None:
        return Estimate(fit.transition)
    return Estimate(fit.transition, sampling.including(interval, fit.transition))


def wrong_share(diagnosis: Diagnosis) -> Estimate:
    """The share of the given labels that is wrong. Only an audit gives it an interval."""
    labels, gold = diagnosis.annotations.labels, diagnosis.annotations.gold
    rows = np.flatnonzero(labels >= 0)
    if not gold.drawn.any():
        return Estimate(float(1 - diagnosis.label_quality[rows].mean()))
    chances = 1 - blind(diagnosis)[rows, labels[rows]]
    if (outlying := diagnosis.annotations.outlying) is not None:
        chances = np.maximum(chances, outlying[rows])
    gold, labels = gold.on(rows), labels[rows]
    return sampling.share(chances, gold.sample, gold.seen((gold.classes != labels)[gold.sample]))


def shares(diagnosis: Diagnosis, among: Any = True) -> Estimate:
    """Each class's true share, `among` the rows of a mask. Only an audit gives an interval."""
    annotations, fit = diagnosis.annotations, diagnosis.fit
    if annotations.gold.drawn.any():
        return class_shares.audited(blind(diagnosis), annotations, among)
    return class_shares.assumed(fit.posterior, fit.columns, annotations, among)


def group_shares(diagnosis: Diagnosis) -> Estimate | None:
    """The same for each group, (groups, classes)."""
    if (by := diagnosis.annotations.by) is None:
        return None
    values, ends = zip(*(shares(diagnosis, by == name) for name in by.categories), strict=True)
    return Estimate(np.stack(values), None if ends[0] is None else np.stack(ends, 1))


def held_out_accuracy(diagnosis: Diagnosis) -> Estimate | None:
    """The classifier's accuracy against the true classes, on rows that it did not learn from.

    It is never right on a row of no class.
    """
    if (predicted := diagnosis.trained.held_out) is None:
        return None
    model, rows, said = diagnosis.fit.model, predicted >= 0, diagnosis.annotations
    if (given := rows & ~model.annotations.imputed).any():
        rows = given
    gold = said.gold.on(diagnosis.learned).on(rows)
    if gold.drawn.any() and not diagnosis.saw_gold:
        right = accuracy.audited(predicted[rows], model.labels[rows], gold)
        return accuracy.with_classless(right, said.gold.on(said.labelled))
    # This T has not learned from the corrections, which may be the classifier's own suggestions.
    assumed = accuracy.assumed(predicted[rows], model.labels[rows], model.transition)
    return Estimate(assumed.value * float(1 - said.classless[said.labelled].mean()))


# Each name becomes an entry of `results.json` and an attribute of the estimator, with another for
# its interval. An estimate that cannot be made is None.
ESTIMATES: dict[str, Callable[[Diagnosis], Estimate | None]] = {
    "transition": transition,
    "wrong_share": wrong_share,
    "class_shares": shares,
    "group_shares": group_shares,
    "held_out_accuracy": held_out_accuracy,
}


def wrong_share_range(diagnosis: Diagnosis) -> tuple[float, float] | None:
    """The audit's interval, or else the noise model's range within what the gold labels allow."""
    if diagnosis.wrong_share_interval or not diagnosis.fit.share_range:
        return diagnosis.wrong_share_interval
    annotations, share = diagnosis.annotations, diagnosis.wrong_share
    gold, rows, (low, high) = annotations.certain, annotations.labelled, diagnosis.fit.share_range
    classless = float(annotations.classless[rows].mean())  # The noise model did not see those.
    surely = max(classless - tuned.FALSE_OUTLIERS, 0)
    low, high = surely + (1 - classless) * low, classless + (1 - classless) * high
    least = float(gold.wrong(annotations.labels)[rows].mean())
    most = least + float((~gold.known & ~gold.classless)[rows].mean())
    return min(max(low, least), share), max(min(high, most), share)


def blind(diagnosis: Diagnosis) -> np.ndarray:
    """A posterior that has not seen the audit. At worst it takes every label to be right."""
    if diagnosis.saw_gold:
        return evidence.one_hot(diagnosis.annotations.labels, len(diagnosis.classes))
    return diagnosis.fit.posterior
