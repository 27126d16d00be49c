"""Who gave which label to which item, in memory that follows the number of votes."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from trev_jax.core import tuned

# The name under which votes without an annotator are pooled.
UNKNOWN = "(unknown)"
# An annotator with one label is a rule, if the crowd would give such a run less often than this.
_RULE_P_VALUE = 1e-6


class Pairs(NamedTuple):
    """The pairs of an annotator and a label that occur, sorted, and the votes as a matrix of them.

    Attributes:
      annotator: (pairs,).
      label: (pairs,).
      matrix: (items, pairs). One annotator's votes on one item share a weight of 1, since a
        second look is no second opinion.
      of_annotator: (annotators, pairs), which sums an array over each annotator's pairs.
      rule: (pairs,), the mask of those whose annotator has many votes and no other label.
    """

    annotator: np.ndarray
    label: np.ndarray
    matrix: csr_array
    of_annotator: csr_array
    rule: np.ndarray


@dataclass(frozen=True)
class Votes:
    """Each vote's item, annotator and label as numbers from 0. An item may have no vote.

    Attributes:
      items: The name of each item.
      names: That of each annotator.
    """

    item: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    items: pd.Index
    names: pd.Index
    num_classes: int

    def on(self, rows: np.ndarray | slice) -> Self:
        """The votes on these items, which are numbered anew."""
        items, place = self.items[rows], np.full(len(self.items), -1)
        place[rows] = np.arange(len(items))
        kept = place[self.item] >= 0
        cast = place[self.item[kept]], self.annotator[kept], self.label[kept]
        return type(self)(*cast, items, self.names, self.num_classes)

    def with_same_pairs(self, mask: np.ndarray) -> Self:
        """`on` the items of this mask. What is learned of their `pairs` then fits all items."""
        some = self.on(np.flatnonzero(mask))
        vars(some)["pairs"] = self.pairs._replace(matrix=self.pairs.matrix[mask])
        return some

    def among(self, kept: np.ndarray) -> Self:
        """The votes of this mask, on the same items."""
        item, annotator, label = self.item[kept], self.annotator[kept], self.label[kept]
        return replace(self, item=item, annotator=annotator, label=label)

    @functools.cached_property
    def counts(self) -> csr_array:
        """(items, classes), the number of votes for each label."""
        shape = len(self.items), self.num_classes
        return csr_array((np.ones(len(self.item), np.float32), (self.item, self.label)), shape)

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """Each item's number of votes."""
        return np.bincount(self.item, minlength=len(self.items))

    @property
    def several(self) -> bool:
        """Whether any item has more than one vote."""
        return bool(self.sizes.max() > 1)

    @functools.cached_property
    def opinions(self) -> np.ndarray:
        """Each item's number of votes, without an annotator's repeats."""
        return self.pairs.matrix.sum(1).round()

    @property
    def overlap(self) -> bool:
        """Whether so many items have several annotators that the votes show their own noise."""
        return bool((self.opinions > 1).sum() >= tuned.CROWD_OVERLAP * (self.opinions > 0).sum())

    def of_label(self, weights: np.ndarray) -> csr_array:
        """(classes, pairs), which sums an array over each label's pairs, with these weights."""
        entries = np.float32(weights), (self.pairs.label, np.arange(len(weights)))
        return csr_array(entries, (self.num_classes, len(weights)))

    def view(self, rows: np.ndarray) -> np.ndarray:
        """Features of these items for the repair: their votes' shares, and the commonest pairs."""
        shares = self.counts[rows].toarray() / np.maximum(self.sizes[rows, None], 1)
        cast = self.pairs.matrix[rows][:, self._commonest_pairs].toarray()
        return np.c_[2 * shares, cast / np.sqrt(np.maximum(self.opinions[rows, None], 1))]

    def of_busiest(self, rows: np.ndarray) -> list[np.ndarray]:
        """For each of the annotators with the most votes, their one-hot votes on these items."""
        pairs, cast, votes = self.pairs, self.pairs.matrix[rows].tocoo(), []
        for annotator in self._busiest:
            theirs = pairs.annotator[cast.col] == annotator
            votes.append(np.zeros((len(rows), self.num_classes), np.float32))
            votes[-1][cast.row[theirs], pairs.label[cast.col[theirs]]] = cast.data[theirs]
        return votes

    @functools.cached_property
    def _busiest(self) -> np.ndarray:
        return np.argsort(-np.bincount(self.annotator), kind="stable")[: tuned.WEIGHED_ANNOTATORS]

    @functools.cached_property
    def _commonest_pairs(self) -> np.ndarray:
        return np.argsort(-self.pairs.matrix.sum(0), kind="stable")[: tuned.VIEW_PAIRS]

    @functools.cached_property
    def majority(self) -> np.ndarray:
        """Each item's commonest label, or -1. A tie goes to the class that comes first."""
        return np.where(self.sizes > 0, self.counts.toarray().argmax(1), -1).astype(np.int32)

    @functools.cached_property
    def pairs(self) -> Pairs:
        annotator, people = self.annotator.astype(np.int64), len(self.names)
        pair, keys = pd.factorize(annotator * self.num_classes + self.label, sort=True)
        look = pd.factorize(annotator * len(self.items) + self.item)[0]
        weight = np.where((self.names == UNKNOWN)[annotator], 1, 1 / np.bincount(look)[look])
        shape = len(self.items), len(keys)
        matrix = csr_array((weight.astype(np.float32), (self.item, pair)), shape)
        whose, label = np.divmod(keys, self.num_classes)
        ones = np.ones(len(keys), np.float32), (whose, np.arange(len(keys)))
        shares = np.bincount(self.label)[label] / len(self.label)
        # The first vote only picks the label, and an annotator's repeats are no further evidence.
        run = np.bincount(pair, weight) - 1
        rule = (np.bincount(whose)[whose] == 1) & (shares**run < _RULE_P_VALUE)
        return Pairs(whose, label, matrix, csr_array(ones, (people, len(keys))), rule)
