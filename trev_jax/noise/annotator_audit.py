"""What an audit says about each annotator, and about who is better. See docs/how-it-works.md."""

import itertools

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from trev_jax.core.diagnosis import Estimate
from trev_jax.core.gold import GoldLabels
from trev_jax.core.votes import Votes
from trev_jax.noise import sampling

CONSENSUS = "(consensus)"
# From so many audited votes, an annotator's accuracy rests on the audit alone.
ENOUGH = 20
_MOST_COMPARED = 20


class Records:
    """How right each annotator is on each of their items: by a blind posterior, and in truth."""

    def __init__(self, votes: Votes, posterior: np.ndarray, gold: GoldLabels) -> None:
        cast, pairs = votes.pairs.matrix.tocoo(), votes.pairs
        item, label = cast.row, pairs.label[cast.col]
        places, shape = (item, pairs.annotator[cast.col]), (len(votes.items), len(votes.names))
        # The three share their entries, since zeros are kept.
        self._expected, self._right, self._label = (
            csc_array((cast.data * values, places), shape)
            for values in (posterior[item, label], gold.classes[item] == label, label)
        )
        self._names, self._gold, self._posterior = votes.names, gold, posterior

    def accuracies(self) -> pd.DataFrame:
        """By annotator's number: their `audited` items, and `accuracy`, `low` and `high`."""
        rows = {}
        for annotator in range(len(self._names)):
            items, _, expected, right = self._of(annotator)
            if (gold := self._gold.on(items)).drawn.any():
                seen = gold.seen(right[gold.sample])
                helped = sampling.share(expected, gold.sample, seen)
                plain = sampling.share(0 * expected, gold.sample, seen)
                value, ends = min(helped, plain, key=lambda each: np.ptp(each.interval))
                rows[annotator] = len(seen), value, *ends
        columns = ["audited", "accuracy", "low", "high"]
        return pd.DataFrame(list(rows.values()), pd.Index(rows, int), columns, float)

    def comparisons(self) -> pd.DataFrame:
        """`Consensus.comparisons`, among the consensus and the annotators with the most items."""
        busiest = np.argsort(-np.diff(self._label.indptr), kind="stable")[:_MOST_COMPARED]
        best, every = self._posterior.argmax(1), np.arange(len(self._posterior))
        agreed = every, best, self._posterior.max(1), best == self._gold.classes
        records: list[tuple[str, tuple[np.ndarray, ...]]] = [(CONSENSUS, agreed)]
        records += [(self._names[annotator], self._of(annotator)) for annotator in busiest]
        rows = []
        for (first, one), (second, other) in itertools.combinations(records, 2):
            items, *places = np.intersect1d(one[0], other[0], True, return_indices=True)
            if self._gold.drawn[items].any():
                gaps = (
                    a[places[0]].astype(float) - b[places[1]]
                    for a, b in zip(one[1:], other[1:], strict=True)
                )
                gap, (low, high) = self._difference(items, *gaps)
                ahead = first, second, len(items), gap, low, high
                rows.append(ahead if gap >= 0 else (second, first, len(items), -gap, -high, -low))
        return pd.DataFrame(rows, columns=["first", "second", "items", "difference", "low", "high"])

    def _difference(
        self, items: np.ndarray, labels: np.ndarray, expected: np.ndarray, right: np.ndarray
    ) -> Estimate:
        """From two annotators' differences on these items. Only disagreements can count."""
        if not (differ := (labels != 0) | (expected != 0)).any():
            return Estimate(0.0, (0.0, 0.0))
        gold = self._gold.on(items[differ])
        seen = gold.seen((1 + right[differ][gold.sample]) / 2)
        value, ends = sampling.share((1 + expected[differ]) / 2, gold.sample, seen)
        value, low, high = (2 * np.array([value, *ends]) - 1) * differ.mean()
        return Estimate(value, (low, high))

    def _of(self, annotator: int) -> tuple[np.ndarray, ...]:
        """Their items, their labels, and how right those are by the posterior and in truth."""
        run = slice(*self._label.indptr[annotator : annotator + 2])
        values = (matrix.data[run] for matrix in (self._label, self._expected, self._right))
        return self._label.indices[run], *values
