"""Judging labels by another model's probabilities, for `estimate_noise` and `trev check`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trev_jax.data import labels as label_codes
from trev_jax.transition import issues, priors, probabilities, readings


@dataclass(frozen=True)
class NoiseEstimate:
    """What `estimate_noise` found.

    Attributes:
      classes: The labels, in the order of the columns of the probabilities.
      transition: (classes, classes); row i holds the chance of each label for true class i.
      transition_interval: (2, classes, classes), the low and high ends of 90% intervals.
      label_issues: A row for each example, in input order: `index`, `given_label`,
        `predicted_label`, `label_quality` and `is_label_issue`.
      notes: Sentences to read before trusting the result. Each was also given as a warning.
    """

    classes: np.ndarray
    transition: np.ndarray
    transition_interval: np.ndarray
    label_issues: pd.DataFrame
    notes: tuple[str, ...]


def judge(
    encoded: label_codes.Labels,
    pred_probs: ArrayLike,
    *,
    reading: str,
    zeros: ArrayLike | None,
    prior: str,
) -> NoiseEstimate:
    """`estimate_noise` for class numbers, with a column of probabilities for each in turn."""
    if reading not in readings.READINGS:
        raise ValueError(
            f"Unknown reading {reading!r}. Choose from {', '.join(readings.READINGS)}."
        )
    codes, names = encoded.codes, encoded.classes
    known = priors.prior(len(names), prior, zeros)
    probs = _checked(pred_probs, len(codes), names)
    rows = np.flatnonzero(codes >= 0)
    found, candidates, weights = probabilities.judge(probs, rows, codes[rows], known, reading)

    quality, rivals = np.full(len(codes), np.nan), np.empty(len(codes), int)
    quality[rows] = weights[:, 0]
    rivals[rows] = candidates.classes[np.arange(len(rows)), 1 + weights[:, 1:].argmax(1)]
    rivals[codes < 0] = probs[codes < 0].argmax(1)
    judged = issues.frame(codes, quality, rivals, names)
    present = np.isin(np.arange(len(names)), codes)
    modelled = np.r_[candidates.predicted, np.flatnonzero(~present)]
    notes = (*encoded.notes, *label_codes.never_predicted(names, modelled), *found.notes)
    return NoiseEstimate(names, found.transition, found.interval, judged, notes)


def _checked(pred_probs: ArrayLike, size: int, classes: np.ndarray) -> np.ndarray:
    """The probabilities as a float array, which is not copied if it already is one."""
    try:
        probs = np.asarray(pred_probs)
        probs = probs if probs.dtype in (np.float32, np.float64) else probs.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The probabilities must be a table of numbers: {error}") from None
    if probs.ndim != 2 or len(probs) != size:
        raise ValueError(
            f"The probabilities need a row for each of the {size:,} labels and a column for each "
            f"class; their shape is {probs.shape}."
        )
    if probs.shape[1] != len(classes):
        raise ValueError(
            f"The probabilities have {probs.shape[1]} columns, for {len(classes)} classes: "
            f"{label_codes.listed(classes)}. If some class has no example, name the class of each "
            "column with classes=."
        )
    # Rounding each entry to two decimals moves a sum by about this much at worst.
    tolerance = min(0.005 * len(classes), 0.1) + 1e-6
    for chunk in probabilities.chunks(size, len(classes)):
        with np.errstate(invalid="ignore", over="ignore"):
            sums, least = probs[chunk].sum(1), probs[chunk].min(1)
        if (bad := np.flatnonzero(~((np.abs(sums - 1) <= tolerance) & (least >= 0)))).size:
            total, lowest = sums[bad[0]], least[bad[0]]
            fault = f"has the negative entry {lowest:.4g}" if lowest < 0 else f"sums to {total:.4g}"
            raise ValueError(
                f"Row {chunk.start + bad[0]} of the probabilities (counting from 0) "
                f"{'holds NaN' if np.isnan(lowest) else fault}. Each row must be probabilities "
                "that sum to 1; logits need a softmax first."
            )
    return probs
