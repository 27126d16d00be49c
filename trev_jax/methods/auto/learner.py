"""What `auto` asks of a learner, and what it hands one."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from trev_jax.data.dataset import NoisyData
from trev_jax.training.predictor import Predictor
from trev_jax.training.state import Model
from trev_jax.transition import calibration, evidence
from trev_jax.transition.priors import Prior

FOLDS = 3


@dataclass(frozen=True)
class Channel:
    """The given labels with a T that explains them. A learner sees them only as evidence."""

    labels: np.ndarray
    transition: np.ndarray
    prior: Prior

    @property
    def evidence(self) -> np.ndarray:
        """(examples, classes); see `transition/evidence.py`."""
        return evidence.of_labels(self.labels, self.transition, np.float32)

    def through(self, transition: np.ndarray) -> Self:
        return replace(self, transition=transition)

    def calibrated(self, logits: np.ndarray) -> tuple[np.ndarray, Self]:
        """The logits at their best temperature and bias, and the T that is likeliest with them."""
        logits, transition = calibration.calibrate(logits, self.labels, self.transition, self.prior)
        return logits, self.through(transition)


class Learner(Protocol):
    """A classifier for each fold, and one for all rows. Each fit goes on from the last.

    The fits return logits, (examples, classes), that are out of fold if the learner can afford it.

    Attributes:
      revisions: How often `fit_posterior` is to be called.
    """

    revisions: int

    def fit_labels(self, channel: Channel) -> np.ndarray:
        """Fits evidence that takes every label as right."""

    def fit_evidence(self, channel: Channel) -> tuple[np.ndarray, Channel]:
        """Minimises the forward loss of the evidence. It may improve the channel on the way."""

    def fit_posterior(self, posterior: np.ndarray, channel: Channel) -> np.ndarray:
        """Minimises the cross-entropy of the soft labels that `channel` led to."""

    def classifier(self, posterior: np.ndarray, transition: np.ndarray) -> Model | Predictor:
        """The classifier of all rows: the trainer's network, or any other predictor."""


def folds(data: NoisyData, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row. Groups stay whole, and each label is spread evenly.

    scikit-learn's `StratifiedGroupKFold` loops over the groups in Python, and on many small ones
    takes longer than the whole fit.
    """
    groups = np.arange(len(data.labels)) if data.groups is None else data.groups
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), data.labels[first]))
    return (order.argsort() % FOLDS)[group]
