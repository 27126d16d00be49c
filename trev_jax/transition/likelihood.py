"""The likelihood of the given labels under `softmax(logits) @ T`, and two ways to raise it.

Arrays over examples are (classes, examples) here: NumPy sums along that layout several times
faster when the classes are few.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from trev_jax.transition.priors import Prior


@dataclass(frozen=True)
class Reading:
    """Clean logits and a T that together explain the given labels.

    Attributes:
      logits: (classes, examples).
      transition: T, shrunk by the prior.
      posterior: (classes, examples), the true class given the features and the label.
      counts: The expected counts of (true class, given label).
    """

    logits: np.ndarray
    transition: np.ndarray
    posterior: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> "Reading":
        weights = posterior(softmax(logits), labels, transition)
        return cls(logits, transition, weights, tally(weights, labels))

    @property
    def noise(self) -> float:
        """The expected share of wrong labels."""
        return float(1 - self.counts.trace() / self.counts.sum())


@dataclass(frozen=True)
class Verdict:
    """The reading that was chosen, and those that the labels cannot rule out, least noise first.

    None is plausible when the logits say nothing about the labels.
    """

    chosen: Reading
    plausible: tuple[Reading, ...]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Softmax over axis 0. No entry is zero or subnormal, so every label stays possible."""
    odds = np.exp(np.maximum(logits - logits.max(0), -40))
    odds /= odds.sum(0)
    return odds


def posterior(probs: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """The probability of each true class given both the features and the label."""
    joint = np.take(transition.astype(probs.dtype), labels, axis=1)
    joint *= probs
    joint /= joint.sum(0)
    return joint


def tally(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Sums a posterior into counts of (true class, given label)."""
    labels = labels.astype(np.intp, copy=False)  # Once, and not for each row.
    return np.stack([np.bincount(labels, row, len(weights)) for row in weights])


def surprise(logits: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> float:
    """The negative log-likelihood of the labels, which is the summed forward loss."""
    chance = (softmax(logits) * np.take(transition, labels, axis=1)).sum(0)
    return float(-np.log(chance).sum())


def settle(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, prior: Prior, steps: int = 8
) -> np.ndarray:
    """Revises T by expectation-maximisation, with the logits fixed."""
    probs = softmax(logits)
    for _ in range(steps):
        transition = prior.estimate(tally(posterior(probs, labels, transition), labels))
    return transition


def calibrate(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, prior: Prior
) -> tuple[np.ndarray, np.ndarray]:
    """Finds the likeliest T together with a temperature and a bias for the logits.

    Flatter logits and more noise explain nearly the same labels. EM crawls along that ridge, so
    this uses L-BFGS. Rows of T are normalised squares, which reach zero and are well conditioned.

    Returns:
      The calibrated logits, and T.
    """
    classes, size = logits.shape
    logits = logits - logits.max(0)
    allowed, eye = prior.allowed, np.eye(classes)
    counts = tally(posterior(softmax(logits), labels, transition), labels)
    even = prior.target_strength(counts) * allowed
    # One right label a class decides for overlap where the labels are indifferent.
    pseudo = eye + 0.1 * allowed / classes
    unit = np.sqrt(np.r_[size, np.full(classes, size / classes)] / 10)

    def unpack(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        affine, roots = point[: classes + 1] / unit, point[classes + 1 :].reshape(eye.shape)
        scaled = np.float32(np.exp(affine[0].clip(-5, 5))) * logits
        squares = roots**2 + 1e-12
        return affine, scaled, roots, squares / squares.sum(1, keepdims=True)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        affine, scaled, roots, matrix = unpack(point)
        probs = softmax(scaled + np.float32(affine[1:, None]))
        joint = probs * np.take(np.float32(matrix), labels, axis=1)
        chance = joint.sum(0)
        joint /= chance
        rates = (matrix * allowed).sum(1, keepdims=True) + 1e-12
        loss = affine @ affine / 2 - np.log(chance).sum(dtype=float)
        loss -= (pseudo * np.log(matrix) + even * np.log(matrix / rates)).sum()
        pull = (tally(joint, labels) + pseudo + even) / matrix
        pull -= even.sum(1, keepdims=True) * allowed / rates
        pull -= (pull * matrix).sum(1, keepdims=True)
        by_roots = -2 * roots * pull / (roots**2).sum(1, keepdims=True)
        probs -= joint
        by_affine = (np.r_[np.vdot(probs, scaled), probs.sum(1)] + affine) / unit
        return loss, np.r_[by_affine, by_roots.ravel()]

    roots = 2 * np.sqrt((transition + 1e-4 * allowed) * (counts + even + eye).sum(1, keepdims=True))
    start = np.r_[np.zeros(classes + 1), roots.ravel()]
    options = {"maxiter": 60, "ftol": 1e-6}
    best = minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    affine, scaled, _, matrix = unpack(best)
    return scaled + np.float32(affine[1:, None]), matrix
