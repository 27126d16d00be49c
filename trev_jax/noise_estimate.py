"""T and the wrong labels from any model's out-of-fold probabilities."""

import warnings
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


def estimate_noise(
    labels: ArrayLike,
    pred_probs: ArrayLike,
    *,
    classes: ArrayLike | None = None,
    reading: str = "auto",
    zeros: ArrayLike | None = None,
    prior: str = "auto",
) -> NoiseEstimate:
    """Finds T and the wrong labels without training a model.

    Args:
      labels: (examples,) numbers or text. None and NaN are no label.
      pred_probs: (examples, classes), from a model trained on these labels. Each row must come
        from a model that did not see that example, as `cross_val_predict` gives them.
      classes: The class of each column. By default, the labels in sorted order; a data frame's
        columns are matched by name if they name every class.
      reading: What a label that disagrees with the probabilities is: `noise`, `overlap` between
        classes, or `auto` to let the data decide.
      zeros: A boolean (classes, classes) mask of entries of T known to be zero.
      prior: The prior on the rows of T: `auto`, `none`, `shared` or `sparse`.

    Raises:
      ValueError: If the labels are no classes, or the probabilities do not fit them.
    """
    if reading not in readings.READINGS:
        raise ValueError(
            f"Unknown reading {reading!r}. Choose from {', '.join(readings.READINGS)}."
        )
    encoded = label_codes.encode(labels, classes)
    codes, names = encoded.codes, encoded.classes
    known = priors.prior(len(names), prior, zeros)
    if isinstance(pred_probs, pd.DataFrame) and pred_probs.shape[1] == len(names):
        # A default index of 0, 1, … names no class.
        places = label_codes.locate(names.tolist(), pred_probs.columns.to_numpy(object))
        if not isinstance(pred_probs.columns, pd.RangeIndex) and (places >= 0).all():
            pred_probs = pred_probs.iloc[:, places]
    probs = _checked(pred_probs, len(codes), names)
    rows = np.flatnonzero(codes >= 0)
    found, candidates, weights = probabilities.judge(probs, rows, codes[rows], known, reading)

    quality, rivals = np.full(len(codes), np.nan), np.empty(len(codes), int)
    quality[rows] = weights[0]
    rivals[rows] = np.take_along_axis(candidates.classes[1:], weights[1:].argmax(0)[None], 0)[0]
    rivals[codes < 0] = probs[codes < 0].argmax(1)
    judged = issues.frame(codes, quality, rivals, names)
    present = np.isin(np.arange(len(names)), codes)
    modelled = np.r_[candidates.predicted, np.flatnonzero(~present)]
    notes = (*encoded.notes, *label_codes.never_predicted(names, modelled), *found.notes)
    for note in notes:
        warnings.warn(note, stacklevel=2)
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
