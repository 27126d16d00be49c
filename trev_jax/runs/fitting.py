"""Running a method on examples of which some may have no label, and some a trusted one."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax

from trev_jax.data import labels, split
from trev_jax.data.dataset import Inputs, NoisyData, Trusted
from trev_jax.methods import Recipe, Result, Trainer
from trev_jax.methods.base import Method
from trev_jax.training.feed import predict_logits
from trev_jax.transition.intervals import beats_chance


def noisy_data(
    inputs: Inputs,
    codes: np.ndarray,
    num_classes: int,
    rng: np.random.Generator,
    *,
    groups: ArrayLike | None = None,
    checked: np.ndarray | None = None,
    validation_share: float = 0.1,
) -> NoisyData:
    """The labelled examples, split for training.

    Args:
      inputs: Every example.
      codes: Their class numbers, -1 for no label.
      num_classes: The number of classes.
      rng: Draws the split.
      groups: Examples that share one stay together.
      checked: The class that the user vouches for, or -1. These examples are the trusted set.
      validation_share: How many to hold out.
    """
    rows = slice(None) if (codes >= 0).all() else codes >= 0
    inputs, codes = inputs[rows], codes[rows]
    trusted = None
    if checked is not None and (known := np.flatnonzero(checked[rows] >= 0)).size:
        truth = checked[rows][known]
        trusted = Trusted(inputs[known], truth, codes[known], random_sample=False, rows=known)
    numbers = None if groups is None else _group_numbers(np.asarray(groups, object)[rows])
    parts = split.hold_out(len(codes), validation_share, rng, numbers)
    return NoisyData(inputs, codes, num_classes, *parts, groups=numbers, trusted=trusted)


def fit(
    method: Method, recipe: Recipe, trainer: Trainer, inputs: Inputs, codes: np.ndarray
) -> Result:
    """Runs `method`, and extends its posterior to the examples that had no label."""
    result = method(trainer, recipe)
    if (unlabelled := codes < 0).any():
        posterior = np.empty((len(codes), trainer.data.num_classes), result.posterior.dtype)
        posterior[~unlabelled] = result.posterior
        logits = predict_logits(trainer.network, result.model.variables, inputs[unlabelled])
        posterior[unlabelled] = softmax(logits, axis=1)
        result = dataclasses.replace(result, posterior=posterior)
    return result


def notes(result: Result, data: NoisyData, codes: np.ndarray, classes: Iterable[Any]) -> list[str]:
    """The method's notes, and what any result should own up to."""
    predicted = result.posterior.argmax(axis=1)
    found = [*result.notes, *labels.never_predicted(classes, predicted)]
    # A method that gives intervals says by itself how little it knows.
    held_out = predicted[codes >= 0][data.validation]
    if result.interval is None and not beats_chance(held_out, data.labels[data.validation]):
        found.append(
            "The features barely predict the labels of the held-out examples, or those are too "
            "few to tell. T and the flags may mean little."
        )
    return found


def vouch(issues: pd.DataFrame, checked: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """The list of issues with the `checked` classes in place, and marked as right."""
    if not (trusted := checked >= 0).any():
        return issues
    issues = issues.copy()
    issues.loc[trusted, "given_label"] = classes[checked[trusted]]
    issues.loc[trusted, "predicted_label"] = classes[checked[trusted]]
    issues.loc[trusted, ["label_quality", "is_label_issue"]] = 1.0, False
    return issues


def _group_numbers(groups: np.ndarray) -> np.ndarray:
    """A number for each example's group. One without a group is a group of its own."""
    names = pd.Series(groups).astype("string").str.strip()
    codes = pd.factorize(names.where(names != ""))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes
