"""Rows that belong to no class: far from every class, with labels that nothing predicts.

A row is of no class with a chance that rises with its distance from the nearest class. Its label is
then drawn at random. Any other row's label follows the centres and its neighbours, but for some
noise. So the labels themselves say how far is too far. See docs/how-it-works.md.
"""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from trev_jax.checks import centres
from trev_jax.checks.centres import Centres, Novelty
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.core import lazy, tuned
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.labels import RARE
from trev_jax.noise import likelihood
from trev_jax.util import threads

COLUMNS = SCORE, FLAG = "outlier_score", "is_outlier"
# The model is fitted on a sample: this many rows, more for many classes, up to this many values.
_LEAST_ROWS, _SAMPLE, _SAMPLE_A_CLASS, _MOST_VALUES = 50, 5000, 20, 20_000_000
# A row's neighbours are sought among so many rows, unless its log-odds stay below this in any case.
_REFERENCES, _HOPELESS = 2000, -1.0
_FOLDS = 4


def check(inspection: Inspection) -> Finding:
    """Each row's chance of being of no class, and what tells such rows among new ones."""
    points, annotations = inspection.points, inspection.dataset.annotations
    scores, novelty = np.full(len(annotations.labels), np.nan), None
    eligible = np.flatnonzero(inspection.dataset.usable & annotations.labelled)
    eligible = eligible[~inspection.copies.repeated[eligible]]
    if points is not None and len(eligible) >= _LEAST_ROWS:
        size = max(_SAMPLE, _SAMPLE_A_CLASS * len(annotations.outputs))
        size = min(size, max(_MOST_VALUES // points.shape[1], _LEAST_ROWS))
        rows = np.random.default_rng(0).permutation(eligible)[:size]
        values = np.asarray(points[rows], np.float32)
        with threads.one_blas_thread:
            if annotations.tags:  # A row that fits no tag simply has none.
                novelty = Novelty.of(values, np.zeros(len(rows), int))
            else:
                scores = _scores(points, annotations, rows, values)
            if not novelty and inspection.featuriser.plan["kind"] != "given":
                usual = scores[rows] <= 0.5
                novelty = Novelty.of(values[usual], annotations.labels[rows[usual]])
    return Finding(columns={SCORE: scores, FLAG: scores > 0.5}, novelty=novelty)


def left_out(dataset: Dataset, finding: Finding) -> Dataset:
    """The data in which the outliers that `check` found count as rows of no class."""
    if not (odd := finding.columns[FLAG]).any():
        return dataset
    outlying = np.where(odd, finding.columns[SCORE], 0)
    return replace(dataset, annotations=replace(dataset.annotations, outlying=outlying))


def settled(finding: Finding, annotations: Annotations) -> Finding:
    """With a person's word in place of the check's, and a note."""
    gold, scores = annotations.certain, finding.columns[SCORE]
    scores = np.select([gold.classless, gold.known], [1, 0 * scores], scores)  # NaN stays.
    notes = [*finding.notes]
    if count := ((scores > 0.5) & ~gold.classless).sum():
        fate = "" if annotations.outlying is None else " They are flagged, and not learned from."
        notes.append(
            f"{count:,} of the rows seem to belong to no class, and are marked in {FLAG}.{fate}"
        )
    columns = {**finding.columns, SCORE: scores, FLAG: scores > 0.5}
    return replace(finding, notes=notes, columns=columns)


class _Classes(NamedTuple):
    """What some rows show of the classes. It judges only other rows, since its own would lie near.

    Attributes:
      centres: Those of the classes that the rows have.
      numbers: For each class, and last for "no label", the number of its centre or -1.
      shares: Each centre's share of the labels.
      confusions: (centres, centres), the labels' shares among the rows that are nearest to each.
      margin: The usual gap between the squared distances to the nearest centre and the next.
      references: The whitened features of the rows that may be neighbours.
      labels: The numbers of their centres.
    """

    centres: Centres
    numbers: np.ndarray
    shares: np.ndarray
    confusions: np.ndarray
    margin: float
    references: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray, num_classes: int) -> Self:
        present, own = np.unique(labels, return_inverse=True)
        numbers, model = np.full(num_classes + 1, -1), Centres.of(values, own)
        numbers[present], (squares, distances) = np.arange(len(present)), model.measure(values)
        margin = np.median(np.ptp(np.sort(squares)[:, :2], axis=1)) + 1e-4 * distances.mean() ** 2
        shares = np.bincount(own) / len(own)
        counts = np.tile(shares, (len(shares), 1))
        np.add.at(counts, (squares.argmin(1), own), 1)
        references = model.whitened(values[:_REFERENCES]), own[:_REFERENCES]
        confusions = counts / counts.sum(1, keepdims=True)
        return cls(model, numbers, shares, confusions, margin + 1e-9, *references)

    def judge(self, values: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows' distances; and each label's chance at random, and in some other ways."""
        (squares, distances), own = self.centres.measure(values), self.numbers[labels]
        gaps = np.asfortranarray(squares - squares.min(1, keepdims=True)) / np.float32(self.margin)
        priors, at = np.log(self.shares, dtype=np.float32), (np.arange(len(own)), own)
        each = [likelihood.softmax(priors - np.float32(s) * gaps)[at] for s in tuned.CENTRE_SLOPES]
        each.append(self.confusions[squares.argmin(1), own])
        return distances, np.where(own[:, None] < 0, 1, np.column_stack([self.shares[own], *each]))

    def agreeing(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The share of each row's neighbours that have its label. 1 for a label that is unknown."""
        squares = -2 * self.centres.whitened(values) @ self.references.T
        squares += np.einsum("ij,ij->i", self.references, self.references)
        own, count = self.numbers[labels], tuned.OUTLIER_NEIGHBOURS
        near = self.labels[squares.argpartition(count)[:, :count]]
        return np.where(own < 0, 1, (near == own[:, None]).mean(1))


def _scores(
    points: Any, annotations: Annotations, sample: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Each row's chance of being of no class. `values` are the `points` of the `sample`."""
    labels, folds = annotations.labels, np.array_split(np.arange(len(sample)), _FOLDS)

    def of_fold(held: np.ndarray) -> tuple:
        rest, own = np.delete(np.arange(len(sample)), held), (values[held], labels[sample[held]])
        classes = _Classes.of(values[rest], labels[sample[rest]], len(annotations.classes))
        distances, chances = classes.judge(*own)
        return classes, distances, np.c_[chances, classes.agreeing(*own)]

    (classes, *_), *judged = zip(*threads.each(of_fold, folds), strict=True)
    distances, chances = map(np.concatenate, judged)
    usual, spread = centres.scales(distances)
    far = (distances - usual) / spread
    # Centres miss the shape of a class, and neighbours fail at its edge. So both must find it odd.
    by_centres, with_neighbours = _Mixture.fit(far, chances[:, :-1]), _Mixture.fit(far, chances)

    def of_run(run: slice) -> np.ndarray:
        part = np.asarray(points[run], np.float32)
        distances, chances = classes.judge(part, labels[run])
        odds = by_centres.log_odds(far := (distances - usual) / spread, chances)
        rows = odds > _HOPELESS
        chances = np.c_[chances[rows], classes.agreeing(part[rows], labels[run][rows])]
        odds[rows] = np.minimum(odds[rows], with_neighbours.log_odds(far[rows], chances))
        return odds

    odds = np.empty(len(labels))
    if len(sample) < len(labels):
        runs = list(lazy.runs(len(labels), max(values.shape[1], 256), 1 << 19))
        odds = np.concatenate(list(threads.each(of_run, runs)))
    first = by_centres.log_odds(far, chances[:, :-1])
    odds[sample] = np.minimum(first, with_neighbours.log_odds(far, chances))
    vouched = _has_class(annotations, odds > 0, labels[sample])
    return np.where(vouched, np.minimum(expit(odds), 0.5), expit(odds))


class _Mixture(NamedTuple):
    """The prior log-odds of being of no class, and how the labels of the other rows come about.

    Attributes:
      weights: A constant, and the slope for each distance.
      shares: Of the ways to predict a label. The first way is at random.
    """

    weights: np.ndarray
    shares: np.ndarray

    @classmethod
    def fit(cls, far: np.ndarray, chances: np.ndarray) -> Self:
        """The likeliest one, from each row's distances and its label's chance in each way."""
        means, deviations = np.array(tuned.OUTLIER_PRIOR).repeat([1, 2], axis=0).T
        terms, ways, chances = np.c_[np.ones(len(far)), far], chances.shape[1], _floored(chances)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            shares, prior = softmax(point[3:]), expit(terms @ point[:3])
            chance = (1 - prior) * (chances @ shares) + prior * chances[:, 0]
            off = (point[:3] - means) / deviations
            by_weights = (prior * chances[:, 0] / chance - prior) @ terms - off / deviations
            by_shares = ((1 - prior) / chance) @ chances
            gradient = np.r_[by_weights, shares * (by_shares - by_shares @ shares)]
            return off @ off / 2 - np.log(chance).sum(), -gradient

        bounds = [(None, tuned.MOST_OUTLIER_ODDS), (0, None), (0, None), *[(-9, 9)] * ways]
        start = np.r_[tuned.MOST_OUTLIER_ODDS, 1, 1, np.zeros(ways)]
        best = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
        weights, shares = best[:3], softmax(best[3:])
        # Where all labels are nearly random, those of far rows say nothing by being so.
        if (
            np.log(chances @ shares).sum()
            < (1 - tuned.LEAST_EXPLAINED) * np.log(chances[:, 0]).sum()
        ):
            weights = np.minimum(weights, means)
        return cls(weights, shares)

    def log_odds(self, far: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Of being of no class, given the label too."""
        surprise = np.log(chances[:, 0] / (_floored(chances) @ self.shares))
        return self.weights[0] + far @ self.weights[1:] + surprise


def _floored(chances: np.ndarray) -> np.ndarray:
    """Any label may be a slip. So a surprising one makes no outlier of a row that is not far."""
    return chances + tuned.OUTLIER_SLIPS * (chances[:, :1] - chances)


def _has_class(annotations: Annotations, odd: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """The mask of the rows that are vouched for: by a second vote, or by their class.

    A class such as "other" may hold nothing but rows that are unlike each other. And one with few
    `sampled` labels has no centre to speak of.
    """
    labels, labelled, count = annotations.labels, annotations.labelled, len(annotations.classes)
    sizes, odd_ones = (
        np.bincount(labels[rows], minlength=count) for rows in (labelled, labelled & odd)
    )
    exempt = (odd_ones > tuned.BROAD_CLASS * sizes) | (
        np.bincount(sampled, minlength=count) <= RARE
    )
    agreed = (annotations.counts >= 2).sum(1) > 0 if annotations.votes else False
    return labelled & (exempt[labels] | agreed)
