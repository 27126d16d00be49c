"""A scorer for scikit-learn's model selection that needs no clean labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from trev_jax.core import evidence, tags
from trev_jax.core import labels as label_codes

# Bounds what one label can cost a model that calls it impossible.
_FLOOR = 1e-4


def noisy_scorer(estimator: Any, X: Any, y: ArrayLike) -> float:
    """The mean log-likelihood of noisy labels under `predict_proba(X) @ transition_`.

    Pass it as `scoring=`; higher is better. Each model predicts the same labels through its own
    T, so scores are comparable between models that estimate different Ts, and with ordinary
    classifiers, whose T is the identity. An accuracy corrected by each model's T would not be: it
    rewards claiming more noise.

    Models that explain the labels equally well tie, so it cannot choose between the readings
    `overlap` and `noise`.

    Args:
      estimator: A fitted classifier with `predict_proba`, or a pipeline that ends in one.
      X: Held-out examples.
      y: Their noisy labels. Rows without one are left out.
    """
    if tags.are_tags(y):
        raise tags.refuse("noisy_scorer")
    final = estimator
    while isinstance(final, Pipeline) or hasattr(final, "best_estimator_"):
        final = final[-1] if isinstance(final, Pipeline) else final.best_estimator_
    probs = estimator.predict_proba(X)
    classes = probs.shape[1]
    codes, values = pd.factorize(np.asarray(y, object))
    rows = np.flatnonzero(codes >= 0)
    columns = label_codes.locate(values, np.asarray(estimator.classes_))[codes[rows]]
    transition = np.asarray(getattr(final, "transition_", np.eye(classes)), float)
    known = evidence.of_labels(columns, transition)
    known[columns < 0] = 0  # A class that the training folds lacked was given no chance.
    return -float(
        evidence.forward_loss(probs[rows], (1 - _FLOOR) * known + _FLOOR / classes).mean()
    )
