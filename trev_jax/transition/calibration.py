"""The likeliest T together with a temperature and a bias for a classifier's logits."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from trev_jax.transition import evidence, likelihood
from trev_jax.transition.priors import Prior


def calibrate(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the calibrated logits and T, from a rough `transition`.

    Flatter logits and more noise explain nearly the same labels. EM crawls along that ridge, so
    this uses L-BFGS.
    """
    classes, eye = len(transition), np.eye(len(transition))
    logits = logits - logits.max(1, keepdims=True)
    weights = likelihood.posterior(likelihood.softmax(logits), labels, transition)
    counts = evidence.tally(weights, labels)
    even = prior.target_strength(counts) * prior.allowed
    objective = Objective(logits, labels, prior.allowed, even)
    sizes = (counts + even + eye).sum(1, keepdims=True)
    roots = 2 * np.sqrt((transition + 1e-4 * prior.allowed) * sizes)
    start = np.r_[np.zeros(classes + 1), roots.ravel()]
    options = {"maxiter": 60, "ftol": 1e-6}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    affine, scaled, _, matrix = objective.unpack(best)
    return scaled + np.float32(affine[1:]), matrix


@dataclass(frozen=True)
class Objective:
    """The negative log-posterior of a point, and its gradient.

    A point holds the log-temperature and the biases, scaled to a common curvature, and then the
    roots of T. Rows of T are normalised squares, which reach zero and are well conditioned.

    The gradient is written out because JAX would have to be loaded, and to compile for each size
    of data. `benchmarks/gradients.py` measures that.

    Attributes:
      logits: (examples, classes).
      labels: The given labels.
      allowed: The entries of T off the diagonal that may be above zero.
      even: The pseudo-counts that pull each row's errors toward even targets.
    """

    logits: np.ndarray
    labels: np.ndarray
    allowed: np.ndarray
    even: np.ndarray

    @property
    def unit(self) -> np.ndarray:
        size, classes = self.logits.shape
        return np.sqrt(np.r_[size, np.full(classes, size / classes)] / 10)

    def unpack(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The log-temperature and biases, the logits at that temperature, T's roots, and T."""
        classes = len(self.allowed)
        affine, roots = point[: classes + 1] / self.unit, point[classes + 1 :].reshape(classes, -1)
        scaled = np.float32(np.exp(affine[0].clip(-5, 5))) * self.logits
        squares = roots**2 + 1e-12
        return affine, scaled, roots, squares / squares.sum(1, keepdims=True)

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        labels, allowed, even = self.labels, self.allowed, self.even
        # One right label a class decides for overlap where the labels are indifferent.
        pseudo = np.eye(len(allowed)) + 0.1 * allowed / len(allowed)
        affine, scaled, roots, matrix = self.unpack(point)
        probs = likelihood.softmax(scaled + np.float32(affine[1:]))
        weights, chance = evidence.update(probs, evidence.of_labels(labels, matrix, np.float32))
        rates = (matrix * allowed).sum(1, keepdims=True) + 1e-12
        loss = affine @ affine / 2 - np.log(chance).sum(dtype=float)
        loss -= (pseudo * np.log(matrix) + even * np.log(matrix / rates)).sum()

        pull = (evidence.tally(weights, labels) + pseudo + even) / matrix
        pull -= even.sum(1, keepdims=True) * allowed / rates
        pull -= (pull * matrix).sum(1, keepdims=True)
        by_roots = -2 * roots * pull / (roots**2).sum(1, keepdims=True)
        probs -= weights
        by_affine = (np.r_[np.vdot(probs.T, scaled.T), probs.sum(0)] + affine) / self.unit
        return loss, np.r_[by_affine, by_roots.ravel()]
