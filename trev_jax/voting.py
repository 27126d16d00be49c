"""One label for each item, and a T for each annotator, from votes."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from trev_jax.auto import given
from trev_jax.auto.diagnose import diagnose
from trev_jax.core import labels as label_codes
from trev_jax.core import raw_votes
from trev_jax.core.annotations import Annotations
from trev_jax.noise.consensus import Consensus
from trev_jax.report.findings import Findings
from trev_jax.report.notebook import Displayed, Shown, attribute_names


@dataclass(frozen=True)
class ShownConsensus(Displayed, Consensus):
    """A `Consensus` that a notebook shows as the report, and that plots itself."""

    _findings: Findings = field(repr=False, kw_only=True)

    def _shown(self) -> Shown:
        return Shown.of(self._findings, attribute_names() | {"label_issues.csv": "labels"})


def consensus(
    votes: pd.DataFrame | ArrayLike,
    pred_probs: ArrayLike | None = None,
    *,
    audit: ArrayLike | Mapping[Any, Any] | None = None,
    corrections: ArrayLike | Mapping[Any, Any] | None = None,
    classes: ArrayLike | None = None,
) -> ShownConsensus:
    """Finds the likeliest label of each item, and how good each annotator is.

    Args:
      votes: A data frame with the columns `item`, `annotator` and `label`, or a table with a row
        an item and a column an annotator. None and NaN are no vote.
      pred_probs: (items, classes), a model's out-of-fold probabilities. An item is then its row
        number, from 0.
      audit: The true label of each item of a random sample: a Series or a dict by item, or an
        array in the order of the result's items, with None for the others.
      corrections: The same for items that were picked in any way.
      classes: Every class, in the order of the probabilities' columns. By default, sorted.

    Raises:
      ValueError: If the votes cannot be read, or the other arguments do not fit them.
    """
    if pred_probs is None:
        cast = raw_votes.of_frame(votes).sorted()
    else:
        size = len(np.atleast_1d(pred_probs))
        cast = raw_votes.of_frame(votes, size).by_row_number(size, "pred_probs")
    encoded = cast.encode(classes)
    annotations = Annotations.read(
        encoded,
        _by_position(audit, cast.items, "audit"),
        _by_position(corrections, cast.items, "corrections"),
    )
    diagnosis = diagnose(*given.of(annotations, pred_probs))
    voted = replace(diagnosis.consensus, notes=(*encoded.notes, *diagnosis.consensus.notes))
    for note in voted.notes:
        warnings.warn(note, stacklevel=2)
    findings = replace(Findings.of(diagnosis, "consensus", "consensus"), notes=voted.notes)
    return ShownConsensus(*(getattr(voted, f.name) for f in fields(voted)), _findings=findings)


def _by_position(gold: Any, items: pd.Index, name: str) -> Any:
    if not isinstance(gold, Mapping | pd.Series):
        return gold
    gold = pd.Series(gold, dtype=object).dropna()
    if (strange := gold.index.difference(items)).size:
        raise ValueError(f"{name} names items that the votes lack: {label_codes.listed(strange)}.")
    if gold.index.has_duplicates:
        raise ValueError(f"{name} names an item twice.")
    return gold.reindex(items)
