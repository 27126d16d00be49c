"""A transition matrix for each annotator, and the consensus of their votes. See docs/annotators.md.

The model is Dawid and Skene's (1979): each vote is drawn through its annotator's T. Each T has a
Dirichlet prior around the crowd's pattern of confusions, at that annotator's own rate of error.
Only the columns of T that an annotator has used are ever held, so memory follows the votes.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from trev_jax.transition import calibration, evidence, likelihood, tuned
from trev_jax.transition.priors import Prior
from trev_jax.transition.votes import Votes

# The strength of the prior is chosen anew after this many steps, from about this many counts.
_STEPS_A_SEARCH, _SEARCHED_COUNTS = 10, 40_000


@dataclass(frozen=True)
class Annotators:
    """What a posterior of the true classes says about those who voted.

    Attributes:
      votes: Their votes.
      counts: (pairs, classes), how often each pair of annotator and label met each true class.
      totals: (annotators, classes), how often each annotator did.
    """

    votes: Votes
    counts: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, votes: Votes, posterior: np.ndarray) -> Self:
        counts = (votes.pairs.matrix.T @ posterior.astype(np.float32, copy=False)).astype(float)
        return cls(votes, counts, votes.pairs.of_annotator @ counts)

    @functools.cached_property
    def right(self) -> np.ndarray:
        """Each annotator's expected number of right votes."""
        pairs = self.votes.pairs
        return pairs.of_annotator @ self.counts[np.arange(len(pairs.label)), pairs.label]

    @functools.cached_property
    def lucky(self) -> np.ndarray:
        """The same if they dealt out their labels at random."""
        pairs, sizes = self.votes.pairs, np.maximum(self.totals.sum(1), 1e-9)
        met = self.counts.sum(1) * self.totals[pairs.annotator, pairs.label]
        return pairs.of_annotator @ met / sizes

    @functools.cached_property
    def skill(self) -> np.ndarray:
        """Each annotator's Cohen's kappa with the true class, shrunk toward the crowd's."""
        gain, room = self.right - self.lucky, self.totals.sum(1) - self.lucky
        pull = tuned.CROWD_RATE_VOTES / 2
        return ((gain + pull * gain.sum() / max(room.sum(), 1e-9)) / (room + pull)).clip(0.01, 1)

    @functools.cached_property
    def _pattern(self) -> tuple[np.ndarray, np.ndarray]:
        """The prior's rates of error, (annotators, classes), and the targets of skilled errors."""
        pairs, eye, pull = self.votes.pairs, np.eye(self.votes.num_classes), tuned.CROWD_RATE_VOTES
        weighted = self.counts * (self.skill / self.skill.max())[pairs.annotator, None]
        shared = evidence.tally(weighted, pairs.label) + eye + 0.5 / len(eye)
        errors, sizes = (shared * (1 - eye)).sum(1), self.totals.sum(1)
        usual = (sizes.sum() - self.right.sum() + 0.5) / (sizes.sum() + 1)
        own = (sizes - self.right + pull * usual) / (sizes + pull)
        by_class = errors / shared.diagonal() * shared.trace() / errors.sum()
        odds = np.outer(own / (1 - own), by_class)
        return odds / (1 + odds), shared * (1 - eye) / errors[:, None]

    def strength(self) -> float:
        """The prior's weight in votes a true class, from the weight that is likeliest."""
        step = 1 + self.counts.size // _SEARCHED_COUNTS
        pairs, totals = self.votes.pairs, self.totals[::step]
        chosen = pairs.annotator % step == 0
        counts, means = (
            self.counts[chosen],
            self._means(pairs.annotator[chosen], pairs.label[chosen]),
        )

        def surprise(log_strength: float) -> float:
            own = np.exp(log_strength)
            by_row = gammaln(own + totals) - gammaln(own)
            return by_row.sum() - (gammaln(counts + own * means) - gammaln(own * means)).sum()

        ends = 0, np.log(tuned.CROWD_STRONGEST * self.votes.num_classes)
        best = minimize_scalar(surprise, bounds=ends, method="bounded", options={"xatol": 0.05})
        return tuned.CROWD_STRENGTH * float(np.exp(best.x))

    def columns(self, strength: float) -> np.ndarray:
        """(pairs, classes): the column of each pair's label in its annotator's T."""
        pairs = self.votes.pairs
        means = self._means(pairs.annotator, pairs.label)
        return (self.counts + strength * means) / (self.totals[pairs.annotator] + strength)

    def transitions(self) -> np.ndarray:
        """Every annotator's whole T, (annotators, classes, classes)."""
        pairs, strength, (people, classes) = self.votes.pairs, self.strength(), self.totals.shape
        every = np.divmod(np.arange(people * classes), classes)
        whole = strength * self._means(*every).reshape(people, classes, classes).swapaxes(1, 2)
        whole[pairs.annotator, :, pairs.label] += self.counts
        return whole / whole.sum(2, keepdims=True)

    def _means(self, annotator: np.ndarray, label: np.ndarray) -> np.ndarray:
        """These columns of the priors. Skill errs toward look-alikes, and its lack at random."""
        (rates, targets), skill = self._pattern, self.skill[annotator, None]
        means = rates[annotator] * (skill * targets.T[label] + (1 - skill) / (len(targets) - 1))
        means[np.arange(len(means)), label] = 1 - rates[annotator, label]
        return means


class Fit(NamedTuple):
    """Arrays of (items, classes). The posterior is Bayes' rule of the other two."""

    logits: np.ndarray
    evidence: np.ndarray
    posterior: np.ndarray


def fit(
    votes: Votes, prior: Prior, logits: np.ndarray | None = None, start: np.ndarray | None = None
) -> Fit:
    """Finds every annotator's T and the true classes together, by expectation-maximisation.

    Args:
      votes: The votes.
      prior: It holds the confusions that nobody makes.
      logits: (items, classes), of the true class given the features. Without them every item has
        the same prior, the classes' shares.
      start: A first posterior. By default it is the shares of the votes.
    """
    pairs, voted = votes.pairs, np.float32(votes.sizes > 0)
    ruled_out = np.float32(40) * prior.zeros.T[pairs.label]
    posterior = _weighted_vote(votes, np.ones(len(votes.names)), 1e-9) if start is None else start
    steps = tuned.CROWD_STEPS
    if logits is None:
        # With few votes an item many Ts explain them alike, and EM drifts among those.
        beyond_one = votes.opinions.sum() / voted.sum() - 1
        steps = min(steps, round(tuned.CROWD_STEPS_A_VOTE * max(beyond_one, 1)))
    for step in range(steps):
        annotators = Annotators.of(votes, posterior)
        if step % _STEPS_A_SEARCH == 0 or step == 2:
            strength = annotators.strength()
        columns = np.log(annotators.columns(strength), dtype="f4") - ruled_out
        logs = np.asfortranarray(pairs.matrix @ columns)
        shares = np.log(voted @ posterior + 1, dtype="f4")
        posterior = likelihood.softmax(logs + (shares if logits is None else logits))

    # People err together, which the model denies. With features, the votes therefore count for
    # less. Without, the model is hedged with its plainest rival.
    skill = annotators.skill
    further = _effective_votes(votes, skill)[:, None] - 1
    if logits is not None:
        known = likelihood.softmax(logs / (1 + np.float32(tuned.CROWD_CORRELATION) * further))
        return Fit(logits, known, evidence.posterior(likelihood.softmax(logits), known))
    hedge = np.float32(tuned.CROWD_HEDGE) * further / (1 + further)
    posterior += hedge * (_weighted_vote(votes, skill, 0.1 * posterior) - posterior)
    known = likelihood.softmax(np.log(posterior) - shares)
    return Fit(np.broadcast_to(shares, known.shape), known, posterior)


def combine(votes: Votes, prior: Prior, logits: np.ndarray, start: np.ndarray) -> Fit:
    """`fit` with a model's logits, which are calibrated against the votes if those overlap.

    One vote an item cannot tell a flat model from noisy votes. The logits then stay as they are,
    and `start` is their posterior under one T for all. If it doubts no label, neither does this.
    """
    if not votes.overlap:
        if start[np.arange(len(start)), votes.majority][votes.sizes > 0].min() > 1 - 1e-6:
            return Fit(logits, np.where(votes.sizes[:, None] > 0, start, 1), start)
        return fit(votes, prior, logits, start)
    found = fit(votes, prior, np.zeros_like(logits) + np.log(start.mean(0) + 1e-6), start)
    for _ in range(tuned.CROWD_ROUNDS):
        found = fit(votes, prior, calibration.against(logits, found.evidence), found.posterior)
    return found


def _effective_votes(votes: Votes, skill: np.ndarray) -> np.ndarray:
    """Each item's number of votes, where a guesser's adds next to nothing: Kish's sample size."""
    matrix, weights = votes.pairs.matrix, skill.astype(np.float32)[votes.pairs.annotator]
    return np.maximum((matrix @ weights) ** 2 / (matrix @ weights**2 + np.float32(1e-9)), 1)


def _weighted_vote(votes: Votes, weights: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    pairs = votes.pairs
    ballots = evidence.of_checks(pairs.label, votes.num_classes) * weights[pairs.annotator, None]
    sums = np.asfortranarray(pairs.matrix @ ballots.astype(np.float32) + floor)
    return sums / sums.sum(1, keepdims=True)
