"""One hypothesis of how the labels came about, and its maximum likelihood fit.

A "term" is one classifier's logits, and the terms are stacked: an example's true class i is drawn
from `g = softmax(Σ weights · terms)`. Its label j is then drawn in proportion to
`(I + odds · pattern)[i, j] · pull[j]`, where `pull = (g / max g) ** lean + slips`.

With a lean the noise is instance-dependent: it favours the classes that the example resembles.
Without one, all pulls are equal and the noise is class-conditional, given by T alone.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize

from trev_jax.core import evidence, tuned
from trev_jax.core.priors import Prior
from trev_jax.noise import descent, likelihood
from trev_jax.util import progress

# A class's likeliest wrong label is at most this many times as likely as its own.
_DOMINANCE = 0.95


@dataclass(frozen=True)
class Hypothesis:
    """One way in which the labels may have come about.

    Attributes:
      pattern: (classes, classes), where mistakes go. Its diagonal is 0, and its rows sum to 1 on
        average.
      rate: Sets the odds of a mistake, `rate / (1 - rate)`. Without lean it is about their share.
      weights: The weight of each term, and last that of the offsets.
      offsets: (classes,), a term that all examples share.
      lean: How strongly mistakes lean toward the classes that an example resembles.
      slips: With a lean, the pull of a class that it does not resemble at all.
      log_likelihood: That of the sample's labels, with the log-prior of the weights.
    """

    pattern: np.ndarray
    rate: float
    weights: np.ndarray
    offsets: np.ndarray
    lean: float = 0.0
    slips: float = 0.0
    log_likelihood: float = -np.inf

    @property
    def odds(self) -> np.ndarray:
        return np.eye(len(self.pattern)) + self.rate / (1 - self.rate) * self.pattern

    @property
    def transition(self) -> np.ndarray:
        """T, for an example that resembles all classes alike."""
        return (odds := self.odds) / odds.sum(1, keepdims=True)

    @property
    def highest_rate(self) -> float:
        """Beyond it, the classes would get a wrong label as often as their own."""
        return _DOMINANCE / (_DOMINANCE + max(self.pattern.max(1).mean(), 1e-3))

    def with_odds(self, odds: np.ndarray, prior: Prior) -> Self:
        """With the pattern and rate of a matrix whose rows are in proportion to T's."""
        wrong = (np.minimum(odds / (np.diag(odds)[:, None] + 1e-12), 1) + 1e-9) * prior.allowed
        mean = wrong.sum(1).mean() or 1e-9
        return replace(self, pattern=wrong / mean, rate=mean / (1 + mean))

    def logits(self, terms: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, classes), with 0 as each row's highest."""
        *weights, last = self.weights.astype(np.float32)
        logits = np.multiply(weights[0], terms[0], dtype=np.float32, order="F")
        logits += last * self.offsets
        for weight, term in zip(weights[1:], terms[1:], strict=True):
            logits += weight * term
        logits -= logits.max(1, keepdims=True)
        return logits

    def e_step(self, terms: Sequence[np.ndarray], labels: np.ndarray) -> "EStep":
        """Bayes' rule for these rows."""
        logits, odds = self.logits(terms), np.float32(self.rate / (1 - self.rate))
        probs, rows = likelihood.softmax(logits), np.arange(len(labels))
        pattern = np.asarray(self.pattern, np.float32)
        pulls = np.ones(1, np.float32)
        if self.lean:
            pulls = np.exp((self.lean * logits).clip(-20, 0)) + np.float32(self.slips)
        wrong_pulls = (pattern @ pulls.T).T if self.lean else pattern.sum(1)
        totals = pulls + odds * wrong_pulls
        joint = np.take(odds * pattern, labels, axis=1).T
        joint[rows, labels] = 1
        joint *= probs / totals
        chance = np.maximum(joint.sum(1), 1e-36)
        joint /= chance[:, None]
        log_likelihoods = np.log(chance) + (np.log(pulls[rows, labels]) if self.lean else 0)
        return EStep(probs, joint, log_likelihoods, pulls, wrong_pulls, totals)


class EStep(NamedTuple):
    """The posterior of some rows, and its parts. Arrays are (rows, classes), or broadcast to that.

    Attributes:
      probs: The chance of each true class, given the example.
      posterior: The same, given its label too.
      log_likelihoods: (rows,), the log-likelihood of each label.
      pulls: How much each label is favoured by the lean.
      wrong_pulls: For each true class, the sum of those pulls, weighted by its row of the pattern.
      totals: For each true class, the normalising constant of its labels' odds.
    """

    probs: np.ndarray
    posterior: np.ndarray
    log_likelihoods: np.ndarray
    pulls: np.ndarray
    wrong_pulls: np.ndarray
    totals: np.ndarray


@dataclass(frozen=True)
class Sample:
    """The rows that hypotheses are fitted to. Each term is (rows, classes), and centred by row."""

    terms: list[np.ndarray]
    labels: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[np.ndarray], labels: np.ndarray, rows: np.ndarray) -> Self:
        taken = [np.asfortranarray(term[rows], np.float32) for term in terms]
        return cls([term - term.mean(1, keepdims=True) for term in taken], labels[rows])

    @functools.cached_property
    def gram(self) -> np.ndarray:
        """The mean product of each two terms."""
        flat = np.stack([term.ravel("F") for term in self.terms])
        return (flat @ flat.T).astype(float) / flat.shape[1]

    @property
    def is_categorical(self) -> bool:
        """Whether a term has only a few values, as that of a small tree or of hard predictions."""
        return any(len(np.unique(term[:, 0])) <= tuned.CATEGORIES for term in self.terms)

    def slopes(self, start: Hypothesis) -> Callable[[Hypothesis], tuple[float, np.ndarray]]:
        """A function that gives the log-likelihood, and its gradient by the weights and the rate.

        It takes hypotheses that differ from `start` only in those. The gradient is written out for
        the reason given in `calibration.Objective`.
        """
        if start.lean:
            return self._gradient_with_lean
        to_label = np.take(np.asarray(start.pattern, np.float32), self.labels, axis=1).T
        return functools.partial(self._gradient_without_lean, to_label, start.pattern.sum(1))

    def _gradient_without_lean(
        self, to_label: np.ndarray, wrong_pulls: np.ndarray, hypothesis: Hypothesis
    ) -> tuple[float, np.ndarray]:
        """Without a lean, most sums over the classes are products with a vector, which is quick."""
        rate, offsets = hypothesis.rate, hypothesis.offsets
        odds, given = rate / (1 - rate), (np.arange(len(self.labels)), self.labels)
        kept = (1 / (1 + odds * wrong_pulls)).astype(np.float32)
        # Unnormalised: the chance of each true class, and of its mistake to the given label.
        clean = hypothesis.logits(self.terms)
        np.exp(clean.clip(-40, 0, out=clean), out=clean)
        mistaken, totals = clean * to_label, clean.sum(1)
        right, wrong = clean[given] * kept[self.labels], mistaken @ kept
        chance = np.maximum(right + odds * wrong.astype(float), 1e-36)

        def posterior_sum(at_label: np.ndarray, elsewhere: np.ndarray) -> float:
            return float(((right * at_label + odds * elsewhere) / chance).sum())

        def by_weight(term: np.ndarray) -> float:
            expected = (np.einsum("ij,ij->i", clean, term) / totals).sum(dtype=float)
            return posterior_sum(term[given], (mistaken * term) @ kept) - expected

        by_offsets = posterior_sum(offsets[self.labels], mistaken @ (kept * offsets))
        by_offsets -= (clean @ offsets / totals).sum(dtype=float)
        lost = (kept * wrong_pulls).astype(np.float32)
        by_odds = (wrong / chance).sum()
        by_odds -= posterior_sum(lost[self.labels], mistaken @ (kept * lost))
        gradient = np.r_[[*map(by_weight, self.terms)], by_offsets, by_odds / (1 - rate) ** 2]
        return float(np.log(chance / totals).sum()), gradient

    def _gradient_with_lean(self, hypothesis: Hypothesis) -> tuple[float, np.ndarray]:
        step, rate = hypothesis.e_step(self.terms, self.labels), hypothesis.rate
        rows, odds = np.arange(len(self.labels)), rate / (1 - rate)
        by_logits, shares = step.posterior - step.probs, step.posterior / step.totals
        expected = step.pulls * (np.float32(hypothesis.odds.T) @ shares.T).T
        expected[rows, self.labels] -= 1
        expected *= 1 - np.float32(hypothesis.slips) / step.pulls
        expected[rows, step.probs.argmax(1)] -= expected.sum(1)
        by_logits -= hypothesis.lean * expected
        by_weights = [np.vdot(by_logits.T, term.T) for term in self.terms]
        step.posterior[rows, self.labels] = 0  # Subtracting from 1 would round small chances away.
        by_odds = step.posterior.sum(dtype=float) / odds
        by_odds -= (shares * step.wrong_pulls).sum(dtype=float)
        by_offsets = by_logits.sum(0) @ hypothesis.offsets
        gradient = np.r_[by_weights, by_offsets, by_odds / (1 - rate) ** 2]
        return float(step.log_likelihoods.sum(dtype=float)), gradient

    def joint(self, hypothesis: Hypothesis) -> np.ndarray:
        """The share of the rows with each true class and label, for a hypothesis without lean."""
        sizes = likelihood.softmax(hypothesis.logits(self.terms)).mean(0, dtype=float)
        return sizes[:, None] * hypothesis.transition

    def with_lean(self, hypothesis: Hypothesis, lean: float, slips: float) -> Hypothesis:
        """The hypothesis with this lean, at the rate that leaves about as many labels wrong."""
        leaning = replace(hypothesis, lean=lean, slips=slips)
        step = leaning.e_step(self.terms, self.labels)
        pull = float((step.probs * step.wrong_pulls / step.pulls).sum(1).mean())
        odds = hypothesis.rate / (1 - hypothesis.rate) / max(pull, slips)
        return replace(leaning, rate=odds / (1 + odds))

    def em_step(self, hypothesis: Hypothesis, prior: Prior) -> Hypothesis:
        """One step of expectation-maximisation on the pattern and the rate."""
        step = hypothesis.e_step(self.terms, self.labels)
        counted = prior.estimate(evidence.tally(step.posterior, self.labels))
        if hypothesis.lean:  # The part of a confusion that the lean explains is not the pattern's.
            counted /= (step.posterior / step.totals).T @ step.pulls + 1e-6
        return hypothesis.with_odds(counted, prior)

    def fit(self, start: Hypothesis, rate: float | None = None) -> Hypothesis:
        """The likeliest weights at this `rate`; or without one, the likeliest weights and rate."""
        size, value_and_gradient = len(self.labels), self.slopes(start)
        # Preconditioning: a step of one unit changes the likelihood about alike in any direction.
        # The rate is represented by its square root.
        spreads = np.r_[np.sqrt(np.diag(self.gram)), 1, 10] + 1e-3
        units = spreads * np.sqrt(size / 100)

        # A normal prior on the logits. Without it, those of a few rows would overfit to a step.
        precision = self.gram / tuned.LOGIT_DEVIATION**2

        def at(point: np.ndarray) -> Hypothesis:
            *weights, root = point / units
            return replace(start, weights=np.array(weights), rate=root**2)

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            progress.tick()
            value, gradient = value_and_gradient(at(point))
            shrinkage = precision @ (weights := point[:-2] / units[:-2])
            value -= shrinkage @ weights / 2
            gradient[:-2] -= shrinkage
            gradient[-1] *= 2 * point[-1] / units[-1]
            return -value, -gradient / units

        rates = (tuned.LEAST_RATE, start.highest_rate) if rate is None else (rate, rate)
        roots = np.sqrt(rates) * units[-1]
        bounds = [*[(0, None)] * len(self.terms), (None, None), tuple(roots)]
        begin = np.r_[start.weights, np.sqrt(np.clip(start.rate, *rates))] * units
        leeway = descent.leeway(len(start.pattern))
        options = {"ftol": 3e-4 * leeway**2 / size, "gtol": 0.01 * leeway, "maxfun": 100}
        best = minimize(objective, begin, jac=True, bounds=bounds, options=options)
        return replace(at(best.x), log_likelihood=-float(best.fun))
