"""Annotators who are near copies of each other. See docs/how-it-works.md."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from trev_jax.core.votes import UNKNOWN, Votes

# A vote is compared with this many later ones on its item, which keeps the cost linear.
_WINDOW = 8
# The chance that the bound of any pair's kappa is too high, by Bonferroni's correction.
_FALSE_ALARMS = 0.05
# On fewer items than this, no agreement could pass those bounds.
_FEWEST_ITEMS = 5


class Kappa(NamedTuple):
    """Cohen's kappa of each pair of annotators, and its lower confidence bound."""

    value: np.ndarray
    low: np.ndarray


@dataclass(frozen=True)
class Comparisons:
    """Two annotators' votes on the same item, side by side.

    Attributes:
      votes: All votes.
      annotators: (2, pairs), the pairs of annotators that are compared.
      pair: (comparisons,), which of them gave the two votes.
      item: (comparisons,).
      labels: (2, comparisons).
    """

    votes: Votes
    annotators: np.ndarray
    pair: np.ndarray
    item: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, votes: Votes) -> Self:
        count = len(votes.names)
        # Copies side with the majority equally often, so this order makes them neighbours.
        with_majority = votes.label == votes.majority[votes.item]
        sizes = np.bincount(votes.annotator, minlength=count).clip(1)
        order = np.argsort(np.bincount(votes.annotator, with_majority, count) / sizes, stable=True)
        rank = order.argsort()[votes.annotator]
        kept = np.unique(votes.item.astype(np.int64) * count + rank, return_index=True)[1]
        kept = kept[(votes.names != UNKNOWN)[votes.annotator[kept]]].astype(np.int32)
        item = votes.item[kept]
        spans = [(gap, np.flatnonzero(item[gap:] == item[:-gap])) for gap in range(1, _WINDOW + 1)]
        both = np.hstack([(kept[first], kept[first + gap]) for gap, first in spans])
        keys = votes.annotator[both[0]].astype(np.int64) * count + votes.annotator[both[1]]
        # Most pairs of a large crowd are rare, and sorting weeds them out faster than hashing.
        sorted_keys, span = np.sort(keys), _FEWEST_ITEMS - 1
        common = pd.unique(sorted_keys[span:][sorted_keys[span:] == sorted_keys[:-span]])
        pair = pd.Index(common).get_indexer(keys)
        both, pair = both[:, pair >= 0], pair[pair >= 0]
        annotators = np.stack(np.divmod(common, count))
        return cls(votes, annotators, pair, votes.item[both[0]], votes.label[both])

    def kappa(self, classes: np.ndarray | None = None) -> Kappa:
        """Each pair's kappa. Given each item's class, chance agreement is that within classes."""
        if classes is None:
            classes = np.zeros(len(self.votes.items), int)
        if not len(self.pair):
            return Kappa(np.zeros(0), np.zeros(0))
        observed, expected = self._disagreements(classes)
        rules, *of_rules = self._disagreements_of_rules(classes)
        observed[rules], expected[rules] = of_rules
        # The root of a Poisson count has a deviation of a half.
        upper = (np.sqrt(observed + 1) - ndtri(_FALSE_ALARMS / len(observed)) / 2) ** 2
        expected = np.maximum(expected, 1e-9)
        return Kappa(1 - observed / expected, 1 - upper / expected)

    def coincidence(self, camp: np.ndarray) -> float:
        """The size of the bloc of the pairs in the mask `camp`, which grows with their agreement.

        Each comparison counts -log of the rate of disagreement that its pair's kappa would give on
        two equally common classes.
        """
        sizes = np.bincount(self.pair)[camp]
        return float(-sizes @ np.log((1 - self.kappa().value[camp]) / 2 + 1 / sizes))

    def groups(self, linked: np.ndarray) -> np.ndarray:
        """Each annotator's connected component under the `linked` pairs, as its first member."""
        shape = (len(self.votes.names),) * 2
        graph = csr_array((np.ones(linked.sum()), tuple(self.annotators[:, linked])), shape)
        group = connected_components(graph, directed=False)[1]
        return np.unique(group, return_index=True)[1][group]

    def _disagreements(self, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's disagreements: observed, and expected if shuffled within each class."""
        width = self.votes.num_classes
        stratum, keys = pd.factorize(self.pair * width + classes[self.item])
        sizes = np.bincount(stratum)
        observed = np.bincount(stratum, self.labels[0] != self.labels[1])
        ones, shape = np.ones(len(stratum)), (len(sizes), width)
        first, second = (csr_array((ones, (stratum, labels)), shape) for labels in self.labels)
        # No label stays on its own item, or small strata would explain any agreement.
        expected = (sizes**2 - (first * second).sum(1) - observed) / np.maximum(sizes - 1, 1)
        pair = keys // width
        return np.bincount(pair, observed * (sizes > 1)), np.bincount(pair, expected)

    def _disagreements_of_rules(self, classes: np.ndarray) -> tuple[np.ndarray, ...]:
        """The mask of the pairs of rules for one label, and the same two numbers for those pairs.

        Two such rules disagree where only one of them fires.
        """
        votes, pairs = self.votes, self.votes.pairs
        target = np.full(len(votes.names), -1)
        target[pairs.annotator[pairs.rule]] = pairs.label[pairs.rule]
        first, second = target[self.annotators]
        rules = (first >= 0) & (first == second)
        voted = np.flatnonzero(votes.sizes)
        shape = votes.num_classes, len(votes.items)
        members = csr_array((np.ones(len(voted)), (classes[voted], voted)), shape)
        fires = pairs.of_annotator @ (members @ pairs.matrix).T
        first, second = (fires[annotators].toarray() for annotators in self.annotators[:, rules])
        either, by_chance = (first + second).sum(1), first * second @ (1 / members.sum(1).clip(1))
        together = np.bincount(self.pair)[rules]
        return rules, np.maximum(either - 2 * together, 0), either - 2 * by_chance


def merged(votes: Votes, groups: np.ndarray) -> Votes:
    """The votes if each group cast only its commonest label, under the name of its first member.

    Tied labels all stay, and share one vote as an annotator's repeats do.
    """
    alone = (np.bincount(groups) == 1)[groups]
    if alone.all():
        return votes
    annotator = groups[votes.annotator]
    group_item = pd.factorize(votes.item.astype(np.int64) * len(groups) + annotator)[0]
    group_item_label = pd.factorize(group_item * votes.num_classes + votes.label)[0]
    support = pd.Series(np.bincount(group_item_label)[group_item_label])
    commonest = (support == support.groupby(group_item).transform("max")).to_numpy()
    return replace(votes, annotator=annotator).among(commonest | alone[votes.annotator])
