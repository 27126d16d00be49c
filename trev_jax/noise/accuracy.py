"""A model's accuracy against the true classes, when the test labels are noisy."""

from dataclasses import dataclass

import numpy as np

from trev_jax.core.diagnosis import Estimate
from trev_jax.core.gold import GoldLabels
from trev_jax.noise import sampling

# The steps of EM: as many as this work allows, within these bounds.
_WORK, _STEPS, _TOLERANCE = 2e8, (30, 1000), 1e-6
_RIGHT = "It assumes that the labels are right."
_THROUGH_T = (
    "It assumes that T is right for these labels, and that the model does not share their "
    "mistakes. If the labels hold consistent mistakes that the model has learned, it is too high."
)


@dataclass(frozen=True)
class Score:
    """What `evaluate` found.

    Attributes:
      accuracy: The share of predictions that are the true class.
      accuracy_interval: (low, high) at 90%, for these rows. None without an audit.
      agreement: The share of predictions that are the given label.
      assumption: What `accuracy` rests on. Empty with an audit.
      notes: Sentences to read before trusting the result. Each was also given as a warning.
    """

    accuracy: float
    accuracy_interval: tuple[float, float] | None
    agreement: float
    assumption: str
    notes: tuple[str, ...] = ()


def score(
    codes: np.ndarray,
    predicted: np.ndarray,
    audit: GoldLabels | None,
    transition: np.ndarray | None,
) -> Score:
    """`evaluate` for class numbers, with -1 for none."""
    rows = codes >= 0
    codes, predicted = codes[rows], predicted[rows]
    if not np.intersect1d(codes, predicted).size:
        raise ValueError("No predicted class is among the labels. Are they written alike?")
    agrees, notes = predicted == codes, []
    agreement = float(agrees.mean())
    if audit is not None:
        gold = audit.on(rows)
        doubt = sampling.doubt(gold, codes, agrees)
        if gold.drawn.any() and not doubt:
            return Score(*audited(predicted, codes, gold), agreement, "")
        notes.append(
            f"The audit was not used, since {doubt or 'it holds no label'}. Draw its rows at "
            "random, and fill in the true label of every one, also where the given label is right."
        )
    if transition is None:
        return Score(agreement, None, agreement, _RIGHT, tuple(notes))
    return Score(*assumed(predicted, codes, transition), agreement, _THROUGH_T, tuple(notes))


def audited(predicted: np.ndarray, labels: np.ndarray, gold: GoldLabels) -> Estimate:
    """From a random sample of gold labels, with an interval that needs no assumption.

    The sample says how often the prediction is right where it agrees with the label, and how often
    where it does not. Each count starts from one row on which the label is right.
    """
    agrees = (predicted == labels).astype(int)
    right, side = (predicted == gold.classes)[gold.drawn], agrees[gold.drawn]
    hits, sizes = np.bincount(side, right, 2) + np.arange(2), np.bincount(side, minlength=2) + 1
    chances = (hits / sizes)[agrees]
    chances[gold.drawn] = (hits[side] - right) / (sizes[side] - 1)
    return sampling.share(chances, gold.sample, gold.seen((predicted == gold.classes)[gold.sample]))


def with_classless(right: Estimate, gold: GoldLabels) -> Estimate:
    """The accuracy on all rows, from that on the rows that have a class, and the whole audit."""
    if not (classless := gold.classless[gold.sample]).any():
        return right
    share = 1 - float(classless.mean())
    ends = sampling.wilson(share, sampling.endless(len(classless), 1 - gold.sample.mean()))
    margins = np.hypot(
        share * np.subtract(right.interval, right.value), right.value * (ends - share)
    )
    low, high = (right.value * share + margins * [-1, 1]).clip(0, 1).tolist()
    return Estimate(right.value * share, (low, high))


def assumed(predicted: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> Estimate:
    """Assuming that each label is drawn through `transition`, whatever was predicted.

    It finds the likeliest joint distribution of prediction and true class, by EM. A prediction
    of -1 is none of the classes.
    """
    classes, known = len(transition), predicted >= 0
    pairs = np.bincount(predicted[known] * classes + labels[known], minlength=classes**2)
    seen = pairs.reshape(classes, classes) / len(labels)
    joint = seen + 1e-3 * seen.sum(1, keepdims=True) / classes
    for _ in range(int(np.clip(_WORK / classes**3, *_STEPS))):
        before, joint = joint, joint * (seen / np.maximum(joint @ transition, 1e-30) @ transition.T)
        if np.abs(joint - before).sum() < _TOLERANCE:
            break
    return Estimate(float(joint.trace()))
