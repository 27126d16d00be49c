"""Any model's accuracy against the true classes, from noisy test labels."""

import dataclasses
import warnings

import numpy as np
from numpy.typing import ArrayLike

from trev_jax.core import labels as label_codes
from trev_jax.core import tags
from trev_jax.core.gold import GoldLabels
from trev_jax.noise import accuracy, matrices
from trev_jax.noise.accuracy import Score


def evaluate(
    labels: ArrayLike,
    predicted: ArrayLike,
    *,
    audit: ArrayLike | None = None,
    transition: ArrayLike | None = None,
    classes: ArrayLike | None = None,
) -> Score:
    """Scores predictions against the true classes. See docs/audit.md.

    With an audit, the accuracy has a 90% interval that needs no assumption. Without one it has
    none, and `assumption` says what it rests on.

    Args:
      labels: (examples,), the noisy test labels. Rows with None or NaN are left out.
      predicted: (examples,), the predictions of a model that was not trained on these rows.
      audit: Like `labels`: the true label of each row of a random sample, and None elsewhere.
      transition: For want of an audit, the T of these labels, such as a model's `transition_`.
        With neither, the labels are taken to be right.
      classes: Every class, in the order of `transition`. By default those of the labels and the
        predictions, sorted.
    """
    if tags.are_tags(labels):
        raise tags.refuse("evaluate")
    given, guessed = np.asarray(labels, object), np.asarray(predicted, object)
    if given.shape != guessed.shape or given.ndim != 1:
        raise ValueError(
            "The labels and the predictions each need one entry an example; their shapes are "
            f"{given.shape} and {guessed.shape}."
        )
    encoded = label_codes.encode(np.r_[given, guessed], classes, strict=True)
    codes, guesses = np.split(encoded.codes, 2)
    sampled = label_codes.beside(audit, dataclasses.replace(encoded, codes=codes), "audit")
    gold = None if sampled is None else GoldLabels.of(codes, sampled)
    matrix = None if transition is None else matrices.checked(transition, len(encoded.classes))
    score = accuracy.score(codes, guesses, gold, matrix)
    for note in score.notes:
        warnings.warn(note, stacklevel=2)
    return score
