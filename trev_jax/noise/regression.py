"""A ridge-penalised softmax regression on a few rows, solved for all folds at once."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from trev_jax.core import tuned
from trev_jax.noise import descent, likelihood

_MOST_EVALUATIONS, _TOLERANCE = 110, 1e-5


class Folds(NamedTuple):
    """A model for each fold. Fold k leaves out the rows at k modulo the number of folds.

    Attributes:
      tied: (folds, terms), the coefficient of each term.
      weights: (folds, classes, features).
    """

    tied: np.ndarray
    weights: np.ndarray

    def held_out(self, terms: np.ndarray, features: np.ndarray) -> np.ndarray:
        """The cross-validated addition to each row's logits.

        `terms` may lack the last of those that were fitted.
        """
        each = np.arange(len(features))
        fold = each % len(self.tied)
        tied = np.einsum("nt,tnc->nc", self.tied[fold, : len(terms)], terms)
        return tied + np.tensordot(self.weights, features, (2, 1))[fold, :, each]

    def probabilities(
        self, start: np.ndarray, terms: np.ndarray, features: np.ndarray
    ) -> np.ndarray:
        """Each fold's predictions on new rows, (folds, classes, rows).

        The prediction of the folds' mean would be cheaper, but could differ on average from the
        held-out ones, and an audit's intervals rest on the two being alike.
        """
        logits = np.tensordot(self.weights, features, (2, 1))
        logits += start.T + np.tensordot(self.tied, terms.swapaxes(1, 2), 1)
        return likelihood.softmax(logits)


@dataclass(frozen=True)
class Objective:
    """The negative log-posterior of every fold's model, and its gradient.

    The logits are `start + Σ tied · terms + weights @ features`, and all parameters have a standard
    normal prior. The gradient is written out for the reason given in `calibration.Objective`.

    Attributes:
      start: (classes, rows).
      terms: (terms, classes, rows). All classes share a term's coefficient.
      features: (rows, features). Each class has its own weights.
      truth: (classes, rows), one-hot.
      units: For each term and then each feature, the step that gives it a curvature of about 1.
    """

    start: np.ndarray
    terms: np.ndarray
    features: np.ndarray
    truth: np.ndarray
    units: np.ndarray

    @classmethod
    def of(
        cls, start: np.ndarray, terms: np.ndarray, features: np.ndarray, truth: np.ndarray
    ) -> Self:
        """From arrays that end in (rows, classes). They are transposed, to sum faster."""

        def swapped(array: ArrayLike) -> np.ndarray:
            return np.ascontiguousarray(np.swapaxes(array, -1, -2), np.float32)

        squares = np.r_[(terms**2).sum((1, 2)), (features**2).sum(0)]
        units = 1 / np.sqrt(1 + 0.3 * squares / truth.shape[1])
        units = units.astype(np.float32)
        return cls(swapped(start), swapped(terms), features, swapped(truth), units)

    def solve(self) -> Folds:
        size = tuned.REPAIR_FOLDS * (len(self.terms) + self.features.shape[1] * len(self.truth))
        is_flat = descent.gains_under(_TOLERANCE)
        return self.unpack(descent.minimise(self, np.zeros(size), _MOST_EVALUATIONS, is_flat).point)

    def unpack(self, point: np.ndarray) -> Folds:
        folds, count = tuned.REPAIR_FOLDS, len(self.terms)
        tied, weights = np.split(np.asarray(point, np.float32), [folds * count])
        weights = weights.reshape(folds, len(self.truth), self.features.shape[1])
        return Folds(tied.reshape(folds, count) * self.units[:count], weights * self.units[count:])

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        tied, weights = self.unpack(point)
        folds, count = tied.shape
        logits = np.tensordot(weights, self.features, (2, 1))
        logits += self.start + np.tensordot(tied, self.terms, 1)
        logits -= logits.max(1, keepdims=True)
        odds = np.exp(logits.clip(-40, 0))
        total = odds.sum(1, keepdims=True)
        in_training = (np.arange(len(self.features)) % folds != np.arange(folds)[:, None])[:, None]
        losses = np.log(total) - (logits * self.truth).sum(1, keepdims=True)
        penalty = ((tied**2).sum(dtype=float) + (weights**2).sum(dtype=float)) / 2

        errors = in_training * (odds / total - self.truth)
        by_tied = (np.tensordot(errors, self.terms, ((1, 2), (1, 2))) + tied) * self.units[:count]
        by_weights = (np.tensordot(errors, self.features, 1) + weights) * self.units[count:]
        gradient = np.concatenate([by_tied.ravel(), by_weights.ravel()])
        return (in_training * losses).sum(dtype=float) + penalty, gradient
