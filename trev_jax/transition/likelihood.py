"""The likelihood of the given labels under `softmax(logits) @ T`, and raising it by EM."""

from dataclasses import dataclass

import numpy as np

from trev_jax.transition import evidence, tuned
from trev_jax.transition.evidence import tally
from trev_jax.transition.priors import Prior


@dataclass(frozen=True)
class Reading:
    """Clean logits and a T that together explain the given labels.

    Attributes:
      logits: (examples, classes).
      transition: T, shrunk by the prior.
      posterior: (examples, classes), the true class given the features and the label.
      counts: The expected counts of (true class, given label).
      evidence: What led to the posterior, if that is more than the labels through T.
    """

    logits: np.ndarray
    transition: np.ndarray
    posterior: np.ndarray
    counts: np.ndarray
    evidence: np.ndarray | None = None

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
    """Softmax over the classes. No entry is zero or subnormal, so every label stays possible."""
    odds = np.exp(np.maximum(logits - logits.max(1, keepdims=True), -40))
    odds /= odds.sum(1, keepdims=True)
    return odds


def posterior(probs: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """The probability of each true class given both the features and the label."""
    return evidence.posterior(probs, evidence.of_labels(labels, transition, probs.dtype))


def surprise(logits: np.ndarray, known: np.ndarray) -> float:
    """The negative log-likelihood of the evidence `known`, which is the summed forward loss."""
    return float(evidence.forward_loss(softmax(logits), known).sum())


def settle(
    logits: np.ndarray, labels: np.ndarray, transition: np.ndarray, prior: Prior
) -> np.ndarray:
    """Revises T by expectation-maximisation, with the logits fixed."""
    probs = softmax(logits)
    for _ in range(tuned.SETTLE_STEPS):
        transition = prior.estimate(tally(posterior(probs, labels, transition), labels))
    return transition
