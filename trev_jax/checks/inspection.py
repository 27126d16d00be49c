"""What a check of the data is given, and what it returns."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from trev_jax.checks import copies, near_copies
from trev_jax.checks.centres import Novelty
from trev_jax.core.dataset import Dataset
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.core.lazy import LazyRows
from trev_jax.features.featurisers import Featuriser
from trev_jax.util.saved_model import Stored


@dataclass(frozen=True)
class Inspection:
    """The data just before learning.

    Attributes:
      dataset: The features and the annotations.
      given: The examples as the user gave them.
      featuriser: What made the features of them.
      keep: The columns that the user wants to learn from in any case.
      trial: Diagnoses a sample with `auto`, and withholds none of its columns. It takes the
        featuriser too, if the sample's inputs are features already.
    """

    dataset: Dataset
    given: Any
    featuriser: Featuriser
    keep: Collection[str]
    trial: Callable[[Dataset, Featuriser | None], Diagnosis]

    @property
    def in_memory(self) -> bool:
        """False for pictures that stay on disk, which would all have to be read once more."""
        return isinstance(self.dataset.inputs, np.ndarray | LazyRows)

    @functools.cached_property
    def points(self) -> Any:
        """(rows, features), close where the examples are alike. None for pixels, which are not."""
        inputs = self.dataset.inputs
        if self.featuriser.plan["kind"] == "given":
            return near_copies.points_of(self.dataset.raw)
        has_features = self.in_memory and inputs.dtype == np.float32 and inputs.size
        return inputs.reshape(len(inputs), -1) if has_features else None

    @functools.cached_property
    def copies(self) -> copies.Copies:
        labels, raw = self.dataset.annotations.labels, self.dataset.raw
        if not self.in_memory:
            return copies.Copies.none(len(labels))
        if self.featuriser.plan["kind"] == "given":
            return copies.find(copies.stand_in(raw), labels, points=self.points)
        return copies.find(self.dataset.inputs, labels, raw)


@dataclass(frozen=True)
class Finding:
    """What a check has to say.

    Attributes:
      notes: Sentences for the user.
      columns: Further columns for the list of issues, by name.
      withheld: The columns of the data that the model must not learn from.
      novelty: What marks outliers among new rows.
      groups: Numbers that keep the copies and the user's groups together, once all checks are in.
    """

    notes: Sequence[str] = ()
    columns: Mapping[str, Any] = field(default_factory=dict)
    withheld: Sequence[str] = ()
    novelty: Novelty | None = None
    groups: np.ndarray | None = None

    def stored(self) -> Stored:
        """Row numbers with gaps are stored with -1 in those."""
        gapped = [n for n, c in self.columns.items() if isinstance(c, pd.arrays.IntegerArray)]
        columns = {
            name: column.to_numpy(int, na_value=-1) if name in gapped else column
            for name, column in self.columns.items()
        }
        header = {"notes": self.notes, "withheld": self.withheld, "gapped": gapped}
        arrays: dict[str, Any] = {"columns": columns}
        if self.novelty:
            arrays["novelty"] = self.novelty.arrays()
        if self.groups is not None:
            arrays["groups"] = self.groups
        return Stored(header | {"columns": list(columns)}, arrays)

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        header, arrays = stored
        columns = {name: arrays["columns"][name] for name in header["columns"]}
        for name in header["gapped"]:
            columns[name] = pd.arrays.IntegerArray(columns[name], columns[name] < 0)
        novelty = Novelty.restored(arrays["novelty"]) if "novelty" in arrays else None
        return cls(header["notes"], columns, header["withheld"], novelty, arrays.get("groups"))
