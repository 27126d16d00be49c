"""Calibrating and stacking classifiers' logits, by the likelihood of noisy labels."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from trev_jax.core import evidence, tuned
from trev_jax.core.priors import Prior
from trev_jax.noise import descent, likelihood
from trev_jax.noise.by_label import ByLabel

_MOST_EVALUATIONS, _TOLERANCE = 70, 1e-6


def calibrate(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray]:
    """Fits a temperature, a bias for each class and T together, from a rough `transition`.

    Flatter logits and more noise explain nearly the same labels. EM crawls along that ridge, so
    this uses L-BFGS.

    Returns:
      The calibrated logits, and T.
    """
    classes, eye = len(transition), np.eye(len(transition))
    grouped = ByLabel.of(logits, labels)
    counts = grouped.sums(1, np.zeros(classes), transition).counts
    even = prior.target_strength(counts) * prior.allowed
    sharing = float(prior.kind != "none")
    objective = Objective(grouped, prior.allowed, even.astype(np.float32), sharing)
    sizes = (counts + even + eye).sum(1, keepdims=True)
    roots = 2 * np.sqrt((transition + 1e-4 * prior.allowed) * sizes)
    start = np.r_[np.zeros(classes + 1), roots.ravel()]
    is_flat = descent.gains_under(_TOLERANCE * descent.leeway(classes))
    best = descent.minimise(objective, start, _MOST_EVALUATIONS, is_flat).point
    temperature, affine, _, matrix = objective.unpack(best.astype(float))
    scaled = logits - logits.max(1, keepdims=True)
    scaled *= np.float32(temperature)
    scaled += np.float32(affine[1:])
    return scaled, matrix


def against(logits: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    """The logits at the temperature and biases that best fit the annotations' `likelihoods`."""
    logits = logits - logits.mean(1, keepdims=True)
    logits -= logits.mean(0)
    logits /= logits.std() + np.float32(1e-6)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        probs = likelihood.softmax(np.float32(point[0]) * logits + np.float32(point[1:]))
        posterior, chance = evidence.update(probs, likelihoods)
        probs -= posterior
        shrinkage = point / np.r_[100, np.ones(len(point) - 1)]
        gradient = np.r_[np.vdot(probs.T, logits.T), probs.sum(0)] + shrinkage
        loss = point @ shrinkage / 2 - np.log(chance).sum(dtype=float)
        return loss / len(logits), gradient / len(logits)

    start = np.r_[1.0, np.zeros(logits.shape[1])]
    bounds = [(0, None), *[(None, None)] * logits.shape[1]]
    best = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x
    return np.float32(best[0]) * logits + np.float32(best[1:])


def matching(before: np.ndarray, after: np.ndarray) -> tuple[float, np.ndarray]:
    """The temperature and the biases that best turn the logits `before` into those `after`."""
    before, after = (logits - logits.mean(1, keepdims=True) for logits in (before, after))
    spread = before - before.mean(0)
    temperature = float((spread * after).sum() / ((spread**2).sum() + 1e-9))
    return temperature, (after - temperature * before).mean(0)


def unmix(noisy_probs: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """The logarithm of the g for which `g @ T` is about `noisy_probs`, by ridge regression."""
    ridged = transition.T @ transition + tuned.UNMIX_RIDGE * np.eye(len(transition))
    clean = (np.linalg.solve(ridged, transition.T).T.astype(np.float32) @ noisy_probs.T).T
    return log(np.maximum(clean, 0))


def log(probs: np.ndarray, classes: int | None = None) -> np.ndarray:
    """Logits from probabilities, above a floor: a share of votes may be 0 by chance."""
    return np.log(probs + np.float32(tuned.FLOOR / (classes or probs.shape[1])))


def shares(members: Sequence[np.ndarray], likelihoods: np.ndarray) -> tuple[np.ndarray, float]:
    """Stacking: the weighted sum of the members' logits that makes the annotations likeliest.

    Args:
      members: Each classifier's logits, (examples, classes).
      likelihoods: (examples, classes), of each example's annotations under each true class.

    Returns:
      The weights, divided by their sum, and the negative log-likelihood.
    """
    stacked = np.stack([(logits - logits.mean(1, keepdims=True)).T for logits in members])

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probs = likelihood.softmax(np.tensordot(np.float32(weights), stacked, 1).T)
        posterior, chance = evidence.update(probs, likelihoods)
        gradient = np.tensordot(stacked, (probs - posterior).T, 2)
        return -np.log(chance).sum(dtype=float), gradient.astype(float)

    # A member that is very sure of itself decides the mean, and the loss has no slope there.
    starts = [np.full(count := len(members), 1 / count), *np.eye(count)]
    start, bounds = min(starts, key=lambda point: objective(point)[0]), [(1e-6, None)] * count
    best = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-6})
    return best.x / best.x.sum(), float(best.fun)


@dataclass(frozen=True)
class Objective:
    """The negative log-posterior of a point, and its gradient.

    A point holds the log-temperature and the biases, scaled to a common curvature, and then the
    roots of T. Rows of T are normalised squares, which reach zero and are well conditioned.

    The gradient is written out because JAX would have to be loaded, and to compile for each size
    of data. `benchmarks/gradients.py` measures that.

    Attributes:
      logits: The logits, with their labels.
      allowed: The entries of T off the diagonal that may be above zero.
      even: The pseudo-counts that pull each row's errors toward even targets.
      sharing: How hard the classes' rates of error are pulled together.
    """

    logits: ByLabel
    allowed: np.ndarray
    even: np.ndarray
    sharing: float

    @functools.cached_property
    def unit(self) -> np.ndarray:
        size, classes = self.logits.size, len(self.allowed)
        return np.sqrt(np.r_[size, np.full(classes, size / classes)] / 10)

    def unpack(self, point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The temperature, its logarithm followed by the biases, T's roots, and T."""
        classes = len(self.allowed)
        affine, roots = point[: classes + 1] / self.unit, point[classes + 1 :].reshape(classes, -1)
        matrix = roots**2 + 1e-12
        matrix /= matrix.sum(1, keepdims=True)
        return float(np.exp(affine[0].clip(-5, 5))), affine, roots, matrix

    def __call__(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        allowed, even = self.allowed, self.even
        temperature, affine, roots, matrix = self.unpack(point)
        sums = self.logits.sums(temperature, affine[1:], matrix)
        rates = (matrix * allowed).sum(1, keepdims=True) + 1e-12
        loss = affine @ affine / 2 + sums.loss - (even * np.log(matrix / rates)).sum(dtype=float)
        free = allowed.any(1, keepdims=True)
        spread = rates.astype(float) - rates.sum(dtype=float, where=free) / max(free.sum(), 1)
        apart = free * spread / tuned.RATE_SPREAD
        loss += self.sharing * np.log1p(apart**2).sum()

        by_rates = 2 * self.sharing / tuned.RATE_SPREAD * apart / (1 + apart**2)
        by_rates -= by_rates.sum() / max(free.sum(), 1)
        by_roots = np.add(sums.counts, even, dtype=point.dtype, order="C")
        by_roots /= matrix
        by_roots -= (even.sum(1, keepdims=True) / rates + by_rates).astype(point.dtype) * allowed
        by_roots -= (by_roots * matrix).sum(1, keepdims=True)
        by_roots *= roots
        by_roots *= -2 / (roots**2).sum(1, keepdims=True)
        by_affine = (np.r_[sums.by_temperature, sums.by_biases] + affine) / self.unit
        return loss, np.concatenate([by_affine, by_roots.ravel()], dtype=point.dtype)
