"""Learning from gold labels what the mistakes look like. See docs/how-it-works.md.

The model is of the true class given the example and its label. It starts from Bayes' rule with the
classifier's logits and T, and adds a regression that is fitted to the gold labels. That is a
revision of T which depends on the example.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from trev_jax.core import evidence, priors, tuned
from trev_jax.core.gold import GoldLabels
from trev_jax.core.noise_model import NoiseFit
from trev_jax.core.priors import Prior
from trev_jax.core.votes import Votes
from trev_jax.noise import likelihood
from trev_jax.noise.regression import Folds, Objective
from trev_jax.util import threads

# Gives features of the rows with these numbers, (rows, features).
View = Callable[[np.ndarray], np.ndarray]

# Bounds on the time: the checked rows that are fitted, and the weights of one fold's model.
_MOST_ROWS, _MOST_WEIGHTS = 5000, 20_000
# Among more classes than this, views are used only if some class was missed so many times.
_MANY_CLASSES, _MISSED = 50, 8
_CHUNK_CELLS, _TYPICAL_ROWS = 100_000, 500


@dataclass(frozen=True)
class BasePosterior:
    """What was concluded without any gold label.

    Attributes:
      logits: (examples, classes), of the true class given the example; out of fold.
      evidence: What leads from those to the posterior by Bayes' rule.
      labels: The given labels.
      prior: It holds T's known zeros.
      confidence: The labeller's, as `Annotations` has it.
      votes: Who gave which label, if that is known.
    """

    logits: np.ndarray
    evidence: np.ndarray
    labels: np.ndarray
    prior: Prior
    confidence: np.ndarray | None = None
    votes: Votes | None = None

    @classmethod
    def of(cls, fit: NoiseFit) -> Self:
        """From a fit with a column for every class."""
        ratios, said = fit.posterior / likelihood.softmax(fit.logits), fit.model.annotations
        ratios /= ratios.sum(1, keepdims=True)
        return cls(fit.logits, ratios, said.labels, fit.model.prior, said.confidence, said.votes)

    @property
    def num_classes(self) -> int:
        return self.logits.shape[1]

    def one_hot(self, rows: np.ndarray) -> np.ndarray:
        return evidence.one_hot(self.labels[rows], self.num_classes)

    def posterior(self, rows: np.ndarray) -> np.ndarray:
        return evidence.posterior(likelihood.softmax(self.logits[rows]), self.evidence[rows])

    def led_by_best(self, gold: GoldLabels) -> Self:
        """Mostly one annotator's word, if the audit finds them right more often than this."""
        if not (self.votes and self.votes.overlap and gold.drawn.any()):
            return self
        rows, votes = np.flatnonzero(gold.drawn), self.votes
        right = self.posterior(rows).argmax(1) == gold.classes[rows]
        cast = votes.pairs.matrix[rows].tocoo()
        who, hits = votes.pairs.annotator[cast.col], votes.pairs.label[cast.col]
        hits = hits == gold.classes[rows[cast.row]]
        gains, people = cast.data * (1.0 * hits - right[cast.row]), len(votes.names)
        rivals = np.flatnonzero(2 * np.bincount(who, cast.data, people) >= len(rows))
        if not rivals.size:
            return self
        leads = np.bincount(who, gains, people)[rivals]
        best = rivals[leads.argmax()]
        theirs, labels = who == best, np.full(len(self.labels), -1)
        # Of several who are alike, one leads by chance. So the lead is shrunk toward their mean.
        chance, spread = (
            (gains[theirs] ** 2).sum(),
            leads.var() * len(leads) / max(len(leads) - 1, 1),
        )
        shrink = min(chance / (spread + 1e-9), 1)
        if leads.max() - shrink * (leads.max() - leads.mean()) < tuned.LEAD:
            return self
        labels[votes.item[votes.annotator == best]] = votes.label[votes.annotator == best]
        rate = (hits[theirs].sum() + 1) / (theirs.sum() + 2)
        said = evidence.one_hot(labels, self.num_classes)
        said = np.where(said, rate, (1 - rate) / (self.num_classes - 1)).astype(np.float32)
        left = np.where(labels < 0, 1, tuned.LEFT_TO_CROWD).astype(np.float32)[:, None]
        both = self.evidence**left * said ** (1 - left)
        return replace(self, logits=left * self.logits, evidence=both / both.sum(1, keepdims=True))

    def top_share(self, gold: GoldLabels) -> float:
        """With k corrections, the share of the k most doubted labels that has been checked."""
        rows, picked = np.flatnonzero(~gold.drawn), gold.corrected
        if not picked.any():
            return 0.0
        parts = np.array_split(rows, 1 + rows.size * self.num_classes // _CHUNK_CELLS)
        doubts = [(self.posterior(part) * (1 - self.one_hot(part))).sum(1) for part in parts]
        return float(picked[rows[np.argsort(-np.concatenate(doubts))[: picked.sum()]]].mean())

    def terms(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits of Bayes' rule, and (terms, rows, classes) that can mend them.

        Those are the classifier's logits, the logarithm of the evidence and the one-hot label; that
        label times the confidence and its square; and the votes of each of the busiest annotators.
        Each is centred, and scaled by the prior deviation of its coefficient.
        """
        labels, classes = self.labels[rows], self.num_classes
        logs = np.log(self.evidence[rows] + tuned.REPAIR_FLOOR / classes)
        logits = self.logits[rows]
        # A model that is sure beyond all reason must not swamp the other terms.
        logits = np.maximum(logits - logits.max(1, keepdims=True), -tuned.WIDEST_GAP)
        parts, deviations = [logits, logs, self.one_hot(rows)], [*tuned.TERM_DEVIATIONS]
        if self.confidence is not None:
            scores = self.confidence[rows, None]
            parts += [parts[2] * scores, parts[2] * (scores**2 - 1)]
            deviations += tuned.CONFIDENCE_DEVIATIONS
        if self.votes and self.votes.overlap:
            parts += (each := self.votes.of_busiest(rows))
            deviations += [tuned.VOTE_DEVIATION] * len(each)
        terms = np.stack(parts, dtype=np.float32)
        terms -= terms.mean(2, keepdims=True)
        start = terms[0] + terms[1] - np.float32(100) * self.prior.zeros.T[labels]
        return start, terms * np.array(deviations, np.float32)[:, None, None]


class Repair(NamedTuple):
    """What was learned from gold labels. No row's own gold label has entered its entries.

    Attributes:
      posterior: (examples, classes), of the true class.
      doubts: Each label's chance of being wrong, by one fold's model and not by the mean of all.
        So checked rows and the others are scored alike, and the first can stand for the second.
    """

    posterior: np.ndarray
    doubts: np.ndarray


def repair(base: BasePosterior, gold: GoldLabels, views: Sequence[View] = ()) -> Repair:
    """Learns from `gold`.

    Several models compete, among them `base` as it is, and each counts by how well it predicts
    checked rows that it did not see. A checked row's own posterior is that prediction.
    """
    rng, size = np.random.default_rng(0), len(base.labels)
    rows = rng.permutation(np.flatnonzero(gold.known))
    rows = rows[np.argsort(~gold.drawn[rows], kind="stable")][:_MOST_ROWS]
    if not rows.size:
        posterior = base.posterior(np.arange(size))
        return Repair(posterior, evidence.doubts(posterior, base.labels))
    base = base.led_by_best(gold)
    gold_rows = _CalibrationSet.of(base, rows, gold)
    designs = _designs(base, views, rng.permutation(size)[:_TYPICAL_ROWS])
    if not uses_views(base, gold):
        designs = [designs[0]._replace(scales=(0.0,))]
    fits = [fit for each in threads.each(gold_rows.fits, designs) for fit in each]

    unchanged = base.posterior(rows)
    losses = np.array([gold_rows.loss_unchanged(unchanged), *(fit.loss for fit in fits)])
    odds = np.r_[tuned.INERTIA, np.full(len(fits), 1 / len(fits))]
    shares = softmax(np.log(odds) - tuned.LOSS_WEIGHT * losses)
    shares[shares < tuned.LEAST_SHARE * shares.max()] = 0
    first, *others = (shares / shares.sum()).tolist()
    kept = [(share, fit) for share, fit in zip(others, fits, strict=True) if share]

    posterior, doubts = np.empty(base.logits.shape, np.float32, "F"), np.empty(size)
    fold = rng.integers(tuned.REPAIR_FOLDS, size=size)
    for part in np.array_split(
        np.arange(size), 1 + size * max(base.num_classes, 25) // _CHUNK_CELLS
    ):
        (start, terms), mean = base.terms(part), first * base.posterior(part)
        seen, single = {each: each(part) for each in {fit.design for _, fit in kept}}, mean.copy()
        for share, fit in kept:
            by_fold = fit.folds.probabilities(start, terms, seen[fit.design])
            mean += share * by_fold.mean(0).T
            single += share * by_fold[fold[part], :, np.arange(len(part))]
        posterior[part], doubts[part] = mean, evidence.doubts(single, base.labels[part])
    held_out = first * unchanged + sum(share * fit.held_out for share, fit in kept)
    posterior[rows], doubts[rows] = held_out, evidence.doubts(held_out, base.labels[rows])
    return Repair(posterior, doubts)


def uses_views(base: BasePosterior, gold: GoldLabels) -> bool:
    """Whether each class gets weights. Among many classes they are slow, and need many mistakes."""
    missed = np.bincount(gold.classes[gold.known & (gold.classes != base.labels)], minlength=1)
    return base.num_classes <= _MANY_CLASSES or missed.max() >= _MISSED


def without_features(base: BasePosterior, gold: GoldLabels) -> Repair:
    """`repair` where a row has only its label and a confidence. It is quick on many classes.

    The regression has two classes, right and wrong. Which class a wrong label stands for is counted
    on the other checked rows of that label, with one more row spread over all classes.
    """
    labels, every = base.labels, np.arange(len(base.labels))
    wrong = gold.known & (gold.classes != labels)
    doubts = evidence.doubts(base.posterior(every), labels)
    either = np.c_[1 - doubts, doubts]
    lumped = replace(base, logits=0 * either, evidence=either, labels=0 * labels)
    verdicts = replace(gold, classes=np.where(gold.known, wrong, -1))
    found = repair(replace(lumped, prior=priors.prior(2)), verdicts, [base.one_hot])

    allowed = base.prior.allowed.T
    counts = (allowed / np.maximum(allowed.sum(1, keepdims=True), 1)).astype(np.float32)
    np.add.at(counts, (labels[wrong], gold.classes[wrong]), 1)
    posterior = counts[labels]
    posterior[wrong, gold.classes[wrong]] -= 1
    posterior *= found.posterior[:, 1:] / np.maximum(posterior.sum(1, keepdims=True), 1e-9)
    posterior[every, labels] = 1 - posterior.sum(1)
    return Repair(posterior, found.doubts)


class _Design(NamedTuple):
    """Features with a weight for each class: the base posterior's, and then a view's."""

    basic: View
    view: View | None
    scales: tuple[float, ...]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.c_[self.basic(rows), self.view(rows)] if self.view else self.basic(rows)

    def scalings(self, width: int) -> list[np.ndarray]:
        """The prior deviations of the features' weights that are tried."""
        if not self.view:
            return [np.full(width, scale, np.float32) for scale in self.scales]
        basic = np.arange(width) < self.basic(np.arange(1)).shape[1]
        return [np.where(basic, 1, scale).astype(np.float32) for scale in self.scales]


def _designs(base: BasePosterior, views: Sequence[View], typical: np.ndarray) -> list[_Design]:
    plain = replace(base, confidence=None, votes=None)  # Only the first term is read.
    logits = _standardised(lambda rows: plain.terms(rows)[1][0], typical)

    def basic(rows: np.ndarray) -> np.ndarray:
        labels = base.one_hot(rows)
        blocks = np.ones((len(rows), 1), np.float32), labels, logits(rows)
        return np.hstack([a * b for a, b in zip(tuned.OWN_DEVIATIONS, blocks, strict=True)])

    seen = (_Design(basic, _standardised(view, typical), tuned.VIEW_SCALES) for view in views)
    return [_Design(basic, None, tuned.OWN_SCALES), *seen]


def _standardised(view: View, typical: np.ndarray) -> View:
    """`view`, centred, and with rows of about unit length."""
    sample = view(typical)
    mean, spread = sample.mean(0), np.sqrt(sample.var(0).sum()) or 1
    return lambda rows: np.asarray((view(rows) - mean) / spread, np.float32)


class _Fit(NamedTuple):
    """The folds' models, and how they did on the rows that they left out."""

    design: _Design
    folds: Folds
    held_out: np.ndarray
    loss: float


class _CalibrationSet(NamedTuple):
    """The rows with a gold label, to which the regression is fitted.

    Attributes:
      rows: Their numbers.
      truth: Their true classes, one-hot.
      start: Their logits by Bayes' rule.
      terms: The base posterior's, and a last one: the one-hot label, on corrections alone.
        People may write down mainly the wrong labels, and this term keeps that from other rows.
    """

    rows: np.ndarray
    truth: np.ndarray
    start: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, base: BasePosterior, rows: np.ndarray, gold: GoldLabels) -> Self:
        classes, picked = base.num_classes, ~gold.drawn[rows]
        picking = base.one_hot(rows) * picked[:, None]
        confirms = (gold.classes == base.labels)[rows[picked]]
        # Someone who both confirms labels and changes them is probably writing down all.
        balance = confirms.mean() if not confirms.all() else 0
        picking *= np.exp(np.interp(balance, tuned.CONFIRMED, np.log(tuned.PICKING)))
        # Rows that are simply the top of the list were not picked for their answers. But if none
        # is confirmed, they may be suggestions that were accepted unread.
        read = min(balance * len(confirms) / tuned.CONFIRMATIONS, 1)
        picking *= 1 - read * base.top_share(gold)
        start, terms = base.terms(rows)
        truth = evidence.one_hot(gold.classes[rows], classes)
        return cls(rows, truth, start, np.r_[terms, [picking]])

    def loss_unchanged(self, posterior: np.ndarray) -> float:
        start, picking, nothing = np.log(posterior + 1e-30), self.terms[-1:], self.start[:, :0]
        folds = Objective.of(start, picking, nothing, self.truth).solve()
        return self._loss(start + folds.held_out(picking, nothing))

    def fits(self, design: _Design) -> list[_Fit]:
        features, fits = design(self.rows), []
        for scales in design.scalings(features.shape[1]):
            # The best weights lie in the span of the rows, whose axes also suit the solver.
            _, lengths, axes = np.linalg.svd(features * scales, full_matrices=False)
            basis = scales[:, None] * axes[lengths > 0.03][: _MOST_WEIGHTS // self.truth.shape[1]].T
            reduced = features @ basis
            folds = Objective.of(self.start, self.terms, reduced, self.truth).solve()
            held_out = likelihood.softmax(self.start + folds.held_out(self.terms[:-1], reduced))
            loss = self._loss(self.start + folds.held_out(self.terms, reduced))
            whole = Folds(folds.tied[:, :-1], np.tensordot(folds.weights, basis, (2, 1)))
            fits.append(_Fit(design, whole, held_out, loss))
        return fits

    def _loss(self, logits: np.ndarray) -> float:
        # A checker errs too, so no single row may decide between the models.
        chance = (likelihood.softmax(logits) * self.truth).sum(1)
        return float(-np.log(chance + tuned.CHECKER_SLIPS / logits.shape[1]).sum())
