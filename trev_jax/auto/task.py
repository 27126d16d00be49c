"""The examples as the members of a stack take them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from trev_jax.auto import folds
from trev_jax.core import tuned
from trev_jax.core.dataset import Dataset
from trev_jax.core.inputs import rows_of
from trev_jax.training import seeds


@dataclass(frozen=True)
class Task:
    """Features and folds. What to learn comes in a `NoiseModel`.

    Attributes:
      inputs: (examples, features), as an array or as `LazyRows`.
      texts: Each example's free text, if there is any.
      num_classes: The number of classes.
      groups: A number from 0 for each example; those that share one are held out together.
      fold: Each example's fold.
      weights: Their weights in the last fit, or None.
      rng: Gives a generator for a purpose.
      folder: Where long solves are kept, or None.
      labels: The given labels, which only speed the solver up.
      tags: Whether the classes are tags, of which an example has any number.
    """

    inputs: Any
    texts: np.ndarray | None
    num_classes: int
    groups: np.ndarray
    fold: np.ndarray
    weights: np.ndarray | None
    rng: Callable[..., np.random.Generator]
    folder: Path | None = None
    labels: np.ndarray | None = None
    tags: bool = False

    @classmethod
    def of(cls, dataset: Dataset, labels: np.ndarray, seed: int, folder: Path | None) -> Self:
        rng = functools.partial(seeds.generator, seed)
        groups = np.arange(len(labels)) if dataset.groups is None else dataset.groups
        return cls(
            dataset.inputs.reshape(len(labels), -1),
            dataset.raw,
            dataset.num_classes,
            np.unique(groups, return_inverse=True)[1],
            folds.stratified(labels, dataset.groups, rng("folds"), tuned.FOLDS),
            dataset.weights,
            rng,
            folder,
            None if dataset.annotations.tags else labels,
        )

    @functools.cached_property
    def trial(self) -> np.ndarray:
        """The rows on which richer learners are tried: all, or else a random few thousand."""
        return np.sort(self.rng("trial").permutation(len(self.fold))[: tuned.TRIAL_ROWS])

    @functools.cached_property
    def tried(self) -> np.ndarray:
        """The inputs of the trial's rows."""
        return np.asarray(self.inputs[self.trial])

    def sample(self) -> Self:
        """The task of the trial's rows."""
        if len(rows := self.trial) == len(self.fold):
            return replace(self, inputs=self.tried)
        return replace(
            self,
            inputs=self.tried,
            texts=None if self.texts is None else self.texts[rows],
            groups=np.unique(self.groups[rows], return_inverse=True)[1],
            fold=self.fold[rows],
            weights=None,
            labels=rows_of(self.labels, rows),
        )
