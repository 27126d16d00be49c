"""90% intervals for the entries of T, from the labels alone."""

import numpy as np

from trev_jax.core.noise_model import NoiseFit, NoiseModel
from trev_jax.core.priors import Prior
from trev_jax.noise.likelihood import Verdict, posterior, runs, softmax

# The normal quantile of a 90% interval.
Z = 1.645


def of_transition(
    verdict: Verdict, labels: np.ndarray, counts: np.ndarray, prior: Prior
) -> np.ndarray:
    """The interval around the T of these `counts`: every T that is allowed, and sampling error."""
    matrices = [prior.report(counts), *(verdict.allowed or ())]
    return span(matrices, _variance(verdict, labels), counts.sum(1), prior)


def beats_chance(predicted: np.ndarray, labels: np.ndarray) -> bool:
    """Whether predictions agree with the labels three standard errors more than shuffled ones."""
    size, classes = len(labels), int(max(predicted.max(), labels.max())) + 1
    first, second = (np.bincount(part, minlength=classes) / size for part in (predicted, labels))
    chance = first @ second
    # The variance of the agreement under shuffling, as for Cohen's kappa.
    variance = np.maximum(chance + chance**2 - (first * second) @ (first + second), 0) / size
    return bool((predicted == labels).mean() > chance + 3 * np.sqrt(variance) + 1e-9)


def unknown(prior: Prior) -> np.ndarray:
    """The interval that rules out nothing but the known zeros."""
    return np.stack([np.zeros_like(prior.zeros), ~prior.zeros], dtype=float)


def uninformed(model: NoiseModel, logits: np.ndarray, chances: np.ndarray) -> NoiseFit:
    """The fit when the features speak neither for any label nor against it."""
    identity = np.eye(len(model.transition))
    note = (
        "The features barely predict the labels, no better than chance could. Nothing can be "
        "learned about T: it is left as the identity, and no label is flagged."
    )
    interval, shares = unknown(model.prior), (0.0, 1 - 1 / len(identity))
    return NoiseFit(
        model.with_transition(identity), logits, chances, identity, interval, shares, [note]
    )


def span(
    matrices: list[np.ndarray], variance: np.ndarray, sizes: np.ndarray, prior: Prior
) -> np.ndarray:
    """The range of `matrices`, widened as Wilson's interval is for classes of these sizes."""
    pull = Z**2 / (sizes[:, None] + 1e-3)
    half = np.sqrt(Z**2 * variance + pull**2 / 4)
    low, high = np.min(matrices, axis=0), np.max(matrices, axis=0)
    low = np.minimum(low, (low + pull / 2 - half) / (1 + pull))
    high = np.maximum(high, (high + pull / 2 + half) / (1 + pull))
    return np.stack([low, high]).clip(0, 1) * (prior.allowed + np.eye(len(sizes)))


def _variance(verdict: Verdict, labels: np.ndarray) -> np.ndarray:
    """The sampling variance of each entry, with what the unknown temperature and biases add."""
    transition = verdict.transition.astype(np.float32)
    classes = len(transition)
    eye = np.eye(classes, dtype=np.float32)
    errors = transition * (1 - eye)
    direction = errors / (errors.sum(1, keepdims=True) + 1e-30) - eye
    spread, weight = np.zeros((classes, classes)), np.full((classes, 1), 1e-3)
    information = np.eye(2 * classes + 1)
    for run in runs(verdict.logits):
        probs, given = softmax(verdict.logits[run]), labels[run]
        noisy = (transition.T @ probs.T).T
        squares = np.maximum(probs, 1e-9) ** 2  # Floored, since subnormal products are very slow.
        spread += squares.T @ (noisy * (1 - noisy))
        weight += squares.sum(0)[:, None]

        # The Fisher information of the rates of error, the log-temperature and the biases.
        by_rate = probs * direction[:, given].T / np.take_along_axis(noisy, given[:, None], 1)
        by_bias = posterior(probs, given, transition) - probs
        by_temperature = (by_bias * verdict.logits[run]).sum(1, keepdims=True)
        scores = np.concatenate([by_rate, by_temperature, by_bias], axis=1, dtype=np.float32)
        scores[np.abs(scores) < 1e-9] = 0
        information += scores.T @ scores
    regression = spread / weight**2  # That of regressing the labels on the clean posterior.
    added = np.diag(np.linalg.inv(information))[:classes] - 1 / np.diag(information)[:classes]
    return np.maximum(regression, 0) + direction**2 * np.maximum(added, 0)[:, None]
