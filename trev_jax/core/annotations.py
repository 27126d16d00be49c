"""All that was said about the rows: labels, votes and gold labels."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from trev_jax.core import evidence, tags
from trev_jax.core.gold import GoldLabels
from trev_jax.core.inputs import rows_of
from trev_jax.core.labels import Labels, beside, key, listed
from trev_jax.core.tag_sets import TagSets
from trev_jax.core.votes import Votes

_MOST_GROUPS = 30
_NO_GROUP = "(none)"


@dataclass(frozen=True)
class Annotations:
    """What people or models said about each row. Classes are numbers from 0, and -1 is none.

    Attributes:
      labels: (rows,), the given labels. Of several votes on a row, it is the majority.
      classes: What to call each class number.
      votes: Who gave which label, if that is known.
      gold: The audit and the corrections. They also teach what the other rows' mistakes look like.
      trusted: Further gold labels, which say nothing about other rows.
      dropped: The mask of the rows that show the noise, and do not train the classifier.
      imputed: The mask of the rows whose label is a gold label in place of a missing one. They
        train the classifier, and say nothing about the noise.
      unmatched: The mask of the rows whose labeller answered, and named no class.
      confidence: The rank of the labeller's confidence in each label, with mean 0 and deviation 1.
        It is 0 where none was stated.
      by: Each row's group, for class shares by group.
      outlying: Where a check takes a row for one of no class, its chance of that. Otherwise 0.
      tags: With several tags a row, the tags of each of `classes`, which are then sets of tags.
    """

    labels: np.ndarray
    classes: np.ndarray
    votes: Votes | None
    gold: GoldLabels
    trusted: GoldLabels
    dropped: np.ndarray
    imputed: np.ndarray
    unmatched: np.ndarray | None = None
    confidence: np.ndarray | None = None
    by: pd.Categorical | None = None
    outlying: np.ndarray | None = None
    tags: TagSets | None = None

    @classmethod
    def of(
        cls,
        labels: np.ndarray,
        classes: np.ndarray,
        votes: Votes | None = None,
        gold: GoldLabels | None = None,
        trusted: np.ndarray | None = None,
        dropped: np.ndarray | None = None,
    ) -> Self:
        """Fills in what is not given. `trusted` has a class number or -1 for each row."""
        gold = GoldLabels.of(labels) if gold is None else gold
        others = GoldLabels.of(labels, None, trusted).without(gold.known | gold.classless)
        dropped = np.zeros(len(labels), bool) if dropped is None else dropped
        return cls(labels, classes, votes, gold, others, dropped, np.zeros(len(labels), bool))

    @classmethod
    def read(
        cls, given: Labels, audit: Any = None, corrections: Any = None, trusted: Any = None
    ) -> Self:
        """From the arguments of the Python interface: two columns of labels, and a mask."""
        if given.tags:
            given, audit = tags.beside(audit, given, "audit")
            given, corrections = tags.beside(corrections, given, "corrections")
        else:
            audit = beside(audit, given, "audit")
            corrections = beside(corrections, given, "corrections")
        gold = GoldLabels.of(given.codes, audit, corrections)
        mask = np.zeros(len(given.codes), bool) if trusted is None else np.asarray(trusted)
        if mask.dtype != bool or (given.codes[mask] < 0).any():
            raise ValueError("trusted must be a boolean mask of rows that have a label.")
        trusted = np.where(mask, given.codes, -1)
        read = cls.of(given.codes, given.classes, given.votes, gold, trusted)
        return replace(read, unmatched=given.unmatched, tags=given.tags)

    def with_columns(self, confidence: Any = None, by: Any = None) -> Self:
        """With the labeller's confidence and the groups, each as the user has them, or None."""
        for name, values in {"confidence": confidence, "by": by}.items():
            if values is not None and self.tags:
                raise tags.refuse(f"The option {name}")
            if values is not None and np.shape(values) != self.labels.shape:
                raise ValueError(
                    f"{name} needs an entry for each of the {len(self.labels):,} examples. Its "
                    f"shape is {np.shape(values)}."
                )
        if confidence is not None and self.votes and self.votes.several:
            raise ValueError("A confidence is about one label a row, and these have several votes.")
        ranks = None if confidence is None else _ranks(confidence, self.labelled)
        return replace(self, confidence=ranks, by=None if by is None else _groups(by))

    @property
    def labelled(self) -> np.ndarray:
        return self.labels >= 0

    @property
    def outputs(self) -> np.ndarray:
        """What a classifier gives a probability for: the classes, or else the tags."""
        return self.tags.tags if self.tags else self.classes

    @property
    def tag_matrix(self) -> np.ndarray:
        """(rows, tags), whether each tag was given."""
        assert self.tags
        return self.tags.matrix(self.labels)

    @property
    def label_shares(self) -> np.ndarray:
        """The share of the labelled rows that have each of `outputs`."""
        sizes = np.bincount(self.labels[self.labelled], minlength=len(self.classes))
        return (sizes @ self.tags.members if self.tags else sizes) / sizes.sum()

    @property
    def certain(self) -> GoldLabels:
        """`gold` and `trusted` together."""
        return replace(self.gold, classes=np.maximum(self.gold.classes, self.trusted.classes))

    @property
    def classless(self) -> np.ndarray:
        """The mask of the rows of no class: by a person's word, or else by the check's."""
        if self.outlying is None:
            return self.gold.classless
        return self.gold.classless | ((self.outlying > 0) & ~self.certain.known)

    @property
    def counts(self) -> csr_array:
        """(rows, classes), how often each row got each label."""
        if self.votes:
            return self.votes.counts
        rows = np.flatnonzero(self.labelled)
        shape = len(self.labels), len(self.classes)
        return csr_array((np.ones(len(rows)), (rows, self.labels[rows])), shape)

    def confusions(self, posterior: np.ndarray) -> np.ndarray:
        """The expected counts of (true class, given label). Every row must have a label."""
        if self.votes:
            return (self.votes.counts.T @ posterior).T.astype(float)
        given = ~self.imputed if self.imputed.any() else slice(None)
        return evidence.tally(posterior[given], self.labels[given])

    def on(self, rows: np.ndarray | slice) -> Self:
        """The annotations of these rows."""
        return replace(
            self,
            labels=self.labels[rows],
            votes=self.votes and self.votes.on(rows),
            gold=self.gold.on(rows),
            trusted=self.trusted.on(rows),
            dropped=self.dropped[rows],
            imputed=self.imputed[rows],
            unmatched=rows_of(self.unmatched, rows),
            confidence=rows_of(self.confidence, rows),
            by=rows_of(self.by, rows),
            outlying=rows_of(self.outlying, rows),
        )

    def filled(self) -> Self:
        """With a gold label in place of each missing label."""
        missing, certain = ~self.labelled, self.certain.classes
        labels, gold = np.where(missing, certain, self.labels), self.gold.without(missing)
        filled = self.of(labels, self.classes, self.votes, gold, certain, self.dropped)
        return replace(filled, imputed=missing, confidence=self.confidence, tags=self.tags)


def _ranks(confidence: Any, labelled: np.ndarray) -> np.ndarray | None:
    """Standardised ranks, so that the scale does not matter. None if all are the same."""
    cells = pd.Series(np.asarray(confidence, object)).where(labelled)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if len(words := [c for c in cells[numbers.isna() & cells.notna()].unique() if key(c) != ""]):
        raise ValueError(
            f"The confidence holds {listed(words, 5)}. It takes numbers, on any scale on which "
            "higher is surer, and nothing where there is none."
        )
    if numbers.nunique() < 2:
        return None
    ranks = numbers.rank()
    return ((ranks - ranks.mean()) / ranks.std(ddof=0)).fillna(0).to_numpy(np.float32)


def _groups(by: Any) -> pd.Categorical:
    """Names that differ only in case or spaces are one group, and the rows without one another."""
    codes, values = pd.factorize(pd.Series(np.asarray(by, object)))
    spellings: dict[Any, Any] = {"": _NO_GROUP}
    names = [spellings.setdefault(key(name), name) for name in map(_group_name, values)]
    names = np.array([*names, _NO_GROUP], object)[codes]
    textual = any(isinstance(name, str) for name in pd.unique(names))
    groups = pd.Categorical(names.astype(str) if textual else names.tolist())
    if not 2 <= len(groups.categories) <= _MOST_GROUPS:
        raise ValueError(
            f"Class shares by group take 2 to {_MOST_GROUPS} groups, since each needs its own part "
            f"of the audit. There are {len(groups.categories):,}: {listed(groups.categories, 5)}."
        )
    return groups


def _group_name(value: Any) -> int | str:
    """A whole number stays one, also where a gap has made it a float. All else is text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, int):
        return value
    return str(value).strip().removesuffix(" 00:00:00")
