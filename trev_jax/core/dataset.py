"""The examples with their annotations: all that is known before learning."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.types import is_integer_dtype

from trev_jax.core.annotations import Annotations
from trev_jax.core.inputs import rows_of


@dataclass(frozen=True)
class Dataset:
    """Clean labels, the true T and a test set have no field here, so nothing can learn from them.

    Attributes:
      inputs: The features of every row, labelled or not. `runs/pipeline.learn` also takes a table,
        texts or pictures here, and makes the features.
      annotations: What was said about the rows.
      groups: A number for each row. Rows that share one are held out together.
      weights: How much each row counts in training the classifier.
      raw: What the features leave out: each row's free text, or else the examples as the user gave
        them, for a classifier that prepares them itself.
    """

    inputs: Any
    annotations: Annotations
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    raw: Any = None

    @property
    def num_classes(self) -> int:
        """With several tags a row, the number of tags."""
        return len(self.annotations.outputs)

    @property
    def usable(self) -> np.ndarray:
        """The mask of the rows to learn from: those with a label or a gold label, and a weight.

        Rows of no class are not among them.
        """
        said = self.annotations
        annotated = (said.labelled | said.gold.known) & ~said.classless
        return annotated if self.weights is None else annotated & (self.weights > 0)

    def for_learning(self) -> Self:
        """The `usable` rows, each with a label. Their weights have a mean of 1, or are None.

        A wrong label stays beside its correction, since T is about the given labels.
        """
        rows = slice(None) if self.usable.all() else self.usable
        annotations = self.annotations.on(rows).filled()
        weights = ~annotations.dropped * (1.0 if self.weights is None else self.weights[rows])
        return type(self)(
            self.inputs[rows],
            annotations,
            None if self.groups is None else pd.factorize(self.groups[rows])[0],
            weights / weights.mean() if np.ptp(weights) else None,
            rows_of(self.raw, rows),
        )


def group_numbers(groups: ArrayLike | None) -> np.ndarray | None:
    """A number for the name of each row's group. A row without a name is alone in its group."""
    if groups is None:
        return None
    # Numbers and a column of text do without a Python object a row.
    dtype = getattr(groups, "dtype", None)
    compact = is_integer_dtype(dtype) or isinstance(dtype, pd.StringDtype)
    names = pd.Series(groups if compact else np.asarray(groups, object))
    if names.dtype.kind not in "iu":
        names = names.astype("string").str.strip()
        names = names.where(names != "")
    numbers = pd.factorize(names)[0]
    numbers[numbers < 0] = numbers.max() + 1 + np.arange((numbers < 0).sum())
    return numbers
