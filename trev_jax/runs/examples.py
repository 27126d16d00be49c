"""Labelled examples as the pipeline takes them, and the part of them that a method sees."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trev_jax.data import split
from trev_jax.data.dataset import Inputs, NoisyData, Trusted
from trev_jax.features.featurisers import Featuriser, Raw


@dataclass(frozen=True)
class Examples:
    """All that is known before learning. Clean labels, the true T and a test set have no field.

    Attributes:
      inputs: Every example, labelled or not.
      codes: Their class numbers, -1 for no label.
      classes: What to call each class number.
      title: The name of the data.
      groups: Examples that share one stay together in every split.
      checked: The class that the user vouches for, or -1. These rows may have been hand-picked.
      trusted: In place of `checked`, a trusted set that comes with the data.
      featuriser: What made `inputs`, if they are a network's inputs already.
    """

    inputs: Raw | Inputs
    codes: np.ndarray
    classes: np.ndarray
    title: str = ""
    groups: ArrayLike | None = None
    checked: np.ndarray | None = None
    trusted: Trusted | None = None
    featuriser: Featuriser | None = None

    def noisy_data(
        self, features: Inputs, validation_share: float, rng: np.random.Generator
    ) -> NoisyData:
        """The labelled examples as `features`, split for training."""
        rows = slice(None) if (self.codes >= 0).all() else self.codes >= 0
        features, codes, trusted = features[rows], self.codes[rows], self.trusted
        if self.checked is not None and (known := np.flatnonzero(self.checked[rows] >= 0)).size:
            truth = self.checked[rows][known]
            trusted = Trusted(features[known], truth, codes[known], random_sample=False, rows=known)
        groups = None if self.groups is None else _numbered(np.asarray(self.groups, object)[rows])
        parts = split.hold_out(len(codes), validation_share, rng, groups)
        return NoisyData(features, codes, len(self.classes), *parts, groups=groups, trusted=trusted)


def _numbered(groups: np.ndarray) -> np.ndarray:
    """A number for each example's group. One without a group is a group of its own."""
    names = pd.Series(groups).astype("string").str.strip()
    codes = pd.factorize(names.where(names != ""))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return codes
