"""The likelihood of the given labels under `softmax(logits) @ T`, and what is concluded from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.special

from trev_jax.core import evidence

# A profile likelihood falls by this many nats at the ends of a 95% interval.
DROP = 1.92
_RUN, _LEAST_ROWS = 1 << 17, 2500


@dataclass(frozen=True)
class Verdict:
    """What a classifier's logits say about the labels.

    Attributes:
      logits: (examples, classes), of the true class given the example.
      posterior: (examples, classes), the chance of each true class given its label too.
      transition: T, shrunk by the prior.
      allowed: Other Ts that the labels do not rule out. None if the logits say nothing about them.
      share_range: The least and the most wrong labels that they allow, if that was looked for.
    """

    logits: np.ndarray
    posterior: np.ndarray
    transition: np.ndarray
    allowed: Sequence[np.ndarray] | None = None
    share_range: tuple[float, float] | None = None


def runs(logits: np.ndarray) -> list[slice]:
    """Runs of rows, so that what is computed of them takes little memory."""
    step = max(_RUN // logits.shape[1], _LEAST_ROWS)
    return [slice(start, start + step) for start in range(0, len(logits), step)]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Softmax over the classes. No entry is zero or subnormal, so every label stays possible."""
    odds = logits - logits.max(1, keepdims=True)
    np.exp(odds.clip(-40, 0, out=odds), out=odds)  # Far quicker than `maximum`.
    odds /= odds.sum(1, keepdims=True)
    return odds


def predictions(logits: np.ndarray, less: np.ndarray | int = 0) -> np.ndarray:
    """The class of the highest logit, `less` a number for each class."""
    return np.concatenate([(logits[run] - less).argmax(1) for run in runs(logits)], dtype=np.int32)


def posterior(probs: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """The probability of each true class given both the features and the label."""
    return evidence.posterior(probs, evidence.of_labels(labels, transition, probs.dtype))


def bayes(logits: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The posterior from any classifier's logits and the evidence `known`, in float64."""
    # The floor decides the case that the classifier and the evidence both call impossible.
    return evidence.posterior(np.maximum(scipy.special.softmax(logits, 1), 1e-30), known)


def negative_log_likelihood(logits: np.ndarray, known: np.ndarray) -> float:
    """The negative log-likelihood of the evidence `known`, which is the summed forward loss."""
    each = (evidence.forward_loss(softmax(logits[run]), known[run]) for run in runs(logits))
    return float(sum(losses.sum(dtype=float) for losses in each))
