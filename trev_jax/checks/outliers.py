"""Rows that belong to no class: far from every class, with labels that nothing predicts.

A row is of no class with a chance that rises with its distance from the nearest class. Its label is
then drawn at random. Any other row's label follows the centres and its neighbours, but for some
noise. So the labels themselves say how far is too far. See docs/outliers.md.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from trev_jax.checks import centres
from trev_jax.checks.centres import Centres, Novelty
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.core import lazy, tuned
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.noise import likelihood
from trev_jax.util import threads

COLUMNS = SCORE, FLAG = "outlier_score", "is_outlier"
# The model is fitted on a sample: this many rows, more for many classes, up to this many values.
_LEAST_ROWS, _SAMPLE, _SAMPLE_A_CLASS, _MOST_VALUES = 50, 5000, 20, 20_000_000
# A row's neighbours are sought among so many rows, unless its log-odds stay below this in any case.
_REFERENCES, _HOPELESS = 2000, -1.0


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
    gold = annotations.certain
    scores = np.select([gold.classless, gold.known], [1, 0], finding.columns[SCORE])
    notes = [*finding.notes]
    if count := ((scores > 0.5) & ~gold.classless).sum():
        fate = "" if annotations.outlying is None else " They are flagged, and not learned from."
        notes.append(
            f"{count:,} of the rows seem to belong to no class, and are marked in {FLAG}.{fate}"
        )
    columns = {**finding.columns, SCORE: scores, FLAG: scores > 0.5}
    return replace(finding, notes=notes, columns=columns)


class _Labeller(NamedTuple):
    """Ways to predict the label of a row that has a class.

    Attributes:
      shares: Each label's share of the rows.
      margin: The usual gap between the squared distances to the nearest centre and the next.
      rows: The rows that may be neighbours.
      references: Their whitened features.
      labels: Their labels.
    """

    shares: np.ndarray
    margin: float
    rows: np.ndarray
    references: np.ndarray
    labels: np.ndarray

    def by_centres(self, squares: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each label's chance at random, and then by the centres at some temperatures."""
        gaps = np.asfortranarray(squares - squares.min(1, keepdims=True)) / np.float32(self.margin)
        priors, at = np.log(self.shares, dtype=np.float32), (np.arange(len(labels)), labels)
        each = [likelihood.softmax(priors - np.float32(s) * gaps)[at] for s in tuned.CENTRE_SLOPES]
        return np.column_stack([self.shares[labels], *each])

    def by_neighbours(self, points: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The share of each row's neighbours that have its label."""
        squares = points @ (-2 * self.references.T) + (self.references**2).sum(1)
        squares[rows[:, None] == self.rows] = np.inf
        count = tuned.OUTLIER_NEIGHBOURS
        return (self.labels[squares.argpartition(count)[:, :count]] == labels[:, None]).mean(1)


def _scores(
    points: Any, annotations: Annotations, sample: np.ndarray, values: np.ndarray
) -> np.ndarray:
    present, numbers = np.unique(annotations.labels[sample], return_inverse=True)
    # A label that the sample lacks has no centre, and says nothing.
    labels = np.full(len(annotations.classes) + 1, -1)
    labels[present] = np.arange(len(present))
    labels = labels[annotations.labels]
    model = Centres.of(values, numbers)
    squares, distances = model.measure(values)
    usual, spread = centres.scales(distances)
    margin = np.median(np.ptp(np.sort(squares)[:, :2], axis=1)) + 1e-3 * spread[1] ** 2
    whitened, first = model.whitened(values), slice(_REFERENCES)
    shares = np.bincount(numbers) / len(numbers)
    labeller = _Labeller(shares, margin, sample[first], whitened[first], numbers[first])

    def near(run: slice) -> np.ndarray:
        return labeller.by_neighbours(whitened[run], sample[run], numbers[run])

    agreeing = np.concatenate(list(threads.each(near, list(lazy.runs(len(sample), _REFERENCES)))))
    chances = np.c_[labeller.by_centres(squares, numbers), agreeing]
    constant, slopes, mixture = _fit((distances - usual) / spread, _floored(chances))

    def log_odds(far: np.ndarray, chances: np.ndarray) -> np.ndarray:
        surprise = np.log(chances[:, 0] / (_floored(chances) @ mixture))
        return constant + (far - usual) / spread @ slopes + surprise

    def of_run(run: slice) -> np.ndarray:
        rows, given = np.arange(run.start, run.stop), labels[run]
        part = np.asarray(points[run], np.float32)
        squares, far = model.measure(part)
        chances = np.c_[labeller.by_centres(squares, given), np.zeros(len(rows))]
        chances[given < 0] = 1
        doubtful = (log_odds(far, chances) > _HOPELESS) & (given >= 0)
        chances[:, -1] = chances[:, -2]
        near = model.whitened(part[doubtful]), rows[doubtful], given[doubtful]
        chances[doubtful, -1] = labeller.by_neighbours(*near)
        return log_odds(far, chances)

    odds = np.empty(len(labels))
    if len(sample) < len(labels):
        runs = list(lazy.runs(len(labels), max(values.shape[1], 256), 1 << 19))
        odds = np.concatenate(list(threads.each(of_run, runs)))
    odds[sample] = log_odds(distances, chances)
    return np.where(_has_class(annotations, odds > 0), np.minimum(expit(odds), 0.5), expit(odds))


def _floored(chances: np.ndarray) -> np.ndarray:
    """Any label may be a slip. So a surprising one makes no outlier of a row that is not far."""
    return chances + tuned.OUTLIER_SLIPS * (chances[:, :1] - chances)


def _fit(far: np.ndarray, chances: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """The likeliest constant and slopes of the log-odds, and mixture of the labels' `chances`."""
    means, deviations = np.array(tuned.OUTLIER_PRIOR).repeat([1, 2], axis=0).T
    terms = np.c_[np.ones(len(far)), far]

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        mixture, prior = softmax(point[3:]), expit(terms @ point[:3])
        chance = (1 - prior) * (chances @ mixture) + prior * chances[:, 0]
        off = (point[:3] - means) / deviations
        by_weights = (prior * chances[:, 0] / chance - prior) @ terms - off / deviations
        by_mixture = ((1 - prior) / chance) @ chances
        gradient = np.r_[by_weights, mixture * (by_mixture - by_mixture @ mixture)]
        return off @ off / 2 - np.log(chance).sum(), -gradient

    ways = chances.shape[1]
    bounds = [(None, tuned.MOST_OUTLIER_ODDS), (0, None), (0, None), *[(-9, 9)] * ways]
    start = np.r_[tuned.MOST_OUTLIER_ODDS, 1, 1, np.zeros(ways)]
    best = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-6}).x
    return best[0], best[1:3], softmax(best[3:])


def _has_class(annotations: Annotations, odd: np.ndarray) -> np.ndarray:
    """The mask of the rows that are vouched for: by a second vote, or by a class of such rows.

    A class such as "other" may hold nothing but rows that are unlike each other.
    """
    labels, labelled = annotations.labels, annotations.labelled
    sizes = np.bincount(labels[labelled], minlength=len(annotations.classes))
    broad = np.bincount(labels[labelled], odd[labelled], len(sizes)) > tuned.BROAD_CLASS * sizes
    agreed = (annotations.counts >= 2).sum(1) > 0 if annotations.votes else False
    return labelled & (broad[labels] | agreed)
