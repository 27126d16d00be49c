"""Any model's accuracy against the true classes, from noisy test labels."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from trev_jax.data import labels as label_codes
from trev_jax.runs import scores
from trev_jax.runs.scores import Score
from trev_jax.transition import noise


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
      classes: The class of each row of `transition`. By default all that occur, sorted.
    """
    columns = [labels, predicted] if audit is None else [labels, predicted, audit]
    cells = [np.asarray(column, object) for column in columns]
    if len({column.shape for column in cells}) > 1 or cells[0].ndim != 1:
        shapes = ", ".join(str(column.shape) for column in cells)
        raise ValueError(
            "The labels, the predictions and any audit each need one entry an example; their "
            f"shapes are {shapes}."
        )
    encoded = label_codes.encode(np.concatenate(cells), classes)
    codes, guesses, *checked = np.split(encoded.codes, len(cells))
    matrix = None if transition is None else noise.checked(transition, len(encoded.classes))
    score = scores.score(codes, guesses, checked[0] if checked else None, matrix)
    for note in score.notes:
        warnings.warn(note, stacklevel=2)
    return score
