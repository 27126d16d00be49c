"""The learners that fit nothing: another model's probabilities, and no features at all."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trev_jax.checks import probability_checks
from trev_jax.core import labels, lazy, tags
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.learner import Learner, Targets, Trained
from trev_jax.core.noise_model import NoiseModel, Predictions
from trev_jax.noise import calibration

# Below this many items with several votes, the votes alone say little about who is right.
_FEW_ITEMS = 30
# What is added to both sides of a tag's odds.
_LEAST_CHANCE = 1e-4


def of(annotations: Annotations, pred_probs: ArrayLike | None) -> tuple[Dataset, Learner]:
    """What `diagnose` needs to judge annotations by out-of-fold probabilities, or by themselves."""
    size, classes = len(annotations.labels), annotations.classes
    if annotations.tags:
        return _of_tags(annotations, pred_probs)
    if pred_probs is None:
        return Dataset(np.empty((size, 0)), annotations), NoFeatures()
    probs = _validated(_in_class_order(pred_probs, classes), size, classes)
    # Picking rows of these copies nothing.
    rows = lazy.LazyRows(
        lambda at, out: np.copyto(out, probs[at]), np.arange(size), probs.shape[1:]
    )
    notes = probability_checks.notes(probs, annotations.labels, classes)
    return Dataset(rows, annotations), GivenProbabilities(notes)


class GivenProbabilities:
    """The features are out-of-fold probabilities already. `notes` are doubts about them."""

    def __init__(self, notes: list[str]) -> None:
        self._notes = notes

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        self._probs = dataset.inputs
        return Predictions(probabilities=dataset.inputs, notes=self._notes)

    def fit(self, targets: Targets) -> Trained:
        if not targets.fit.model.annotations.votes:
            return Trained(_Logarithm())
        logits = calibration.log(np.asarray(self._probs))
        return Trained(_Logarithm(), calibration=calibration.matching(logits, targets.fit.logits))


class _Logarithm:
    def logits(self, inputs: np.ndarray, raw: Any = None) -> np.ndarray:
        return calibration.log(inputs)


class NoFeatures:
    """Knows only how common each class is."""

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        votes = dataset.annotations.votes
        if not votes or dataset.annotations.gold.drawn.any():
            return Predictions()
        shared = int((votes.opinions > 1).sum())
        if shared >= min(_FEW_ITEMS, len(dataset.inputs)):
            return Predictions()
        note = (
            f"Few items ({shared:,}) have votes from several annotators, so who is right cannot be "
            "known yet, and the probabilities are guesses. Add votes, features or an audit."
        )
        return Predictions(notes=[note])

    def fit(self, targets: Targets) -> Trained:
        return Trained(_Constant(np.log(targets.posterior.sum(0) + 1)))


class _Constant(NamedTuple):
    bias: np.ndarray

    def logits(self, inputs: np.ndarray, raw: Any = None) -> np.ndarray:
        return np.tile(self.bias, (len(inputs), 1))


class GivenTagLogits:
    """The features are the out-of-fold logits of each tag already."""

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        return Predictions(label_logits=[dataset.inputs])

    def fit(self, targets: Targets) -> Trained:
        return Trained(self)

    def logits(self, inputs: np.ndarray, raw: Any = None) -> np.ndarray:
        return inputs


def _of_tags(annotations: Annotations, pred_probs: Any) -> tuple[Dataset, Learner]:
    shape = len(annotations.labels), len(annotations.outputs)
    if pred_probs is None:
        pred_probs = np.broadcast_to(annotations.label_shares, shape)
    probs = tags.in_order(pred_probs, _floats(pred_probs), annotations.outputs)
    if probs.shape == (*shape[::-1], 2):  # A forest's list of an array for each tag.
        probs = probs[..., 1].T
    if probs.shape != shape:
        raise ValueError(
            f"The probabilities need a row for each of the {shape[0]:,} examples and a column for "
            f"each of {labels.listed(annotations.outputs)}; their shape is {probs.shape}."
        )
    if (odd := ~((probs >= 0) & (probs <= 1))).any():
        raise ValueError(f"The probabilities hold {probs[odd][0]:g}, and must lie from 0 to 1.")
    logits = np.log((probs + _LEAST_CHANCE) / (1 - probs + _LEAST_CHANCE), dtype=np.float32)
    return Dataset(logits, annotations), GivenTagLogits()


def _floats(pred_probs: ArrayLike) -> np.ndarray:
    """The probabilities as a float array, which is not copied if it already is one."""
    try:
        probs = np.asarray(pred_probs)
        return probs if probs.dtype in (np.float32, np.float64) else probs.astype(np.float32)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The probabilities must be a table of numbers: {error}") from None


def _in_class_order(pred_probs: Any, classes: np.ndarray) -> Any:
    """A data frame's columns in the order of the classes, if they name them all."""
    if isinstance(pred_probs, pd.DataFrame) and pred_probs.shape[1] == len(classes):
        # A default index of 0, 1, … names no class.
        places = labels.locate(classes.tolist(), pred_probs.columns.to_numpy(object))
        if not isinstance(pred_probs.columns, pd.RangeIndex) and (places >= 0).all():
            return pred_probs.iloc[:, places]
    return pred_probs


def _validated(pred_probs: ArrayLike, size: int, classes: np.ndarray) -> np.ndarray:
    probs = _floats(pred_probs)
    if probs.ndim != 2 or len(probs) != size:
        raise ValueError(
            f"The probabilities need a row for each of the {size:,} labels and a column for each "
            f"class; their shape is {probs.shape}."
        )
    if probs.shape[1] != len(classes):
        raise ValueError(
            f"The probabilities have {probs.shape[1]} columns, for {len(classes)} classes: "
            f"{labels.listed(classes)}. If some class has no example, name the class of each "
            "column with classes=."
        )
    # Rounding each entry to two decimals moves a sum by about this much at worst.
    tolerance = min(0.005 * len(classes), 0.1) + 1e-6
    for chunk in lazy.runs(size, len(classes)):
        with np.errstate(invalid="ignore", over="ignore"):
            sums, least = probs[chunk].sum(1), probs[chunk].min(1)
        if (bad := np.flatnonzero(~((np.abs(sums - 1) <= tolerance) & (least >= 0)))).size:
            total, lowest = sums[bad[0]], least[bad[0]]
            fault = f"has the negative entry {lowest:.4g}" if lowest < 0 else f"sums to {total:.4g}"
            raise ValueError(
                f"Row {chunk.start + bad[0]} of the probabilities (counting from 0) "
                f"{'holds NaN' if np.isnan(lowest) else fault}. Each row must be probabilities "
                "that sum to 1; logits need a softmax first."
            )
    return probs
