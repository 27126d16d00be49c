"""A T for each annotator, and the labels that their votes aggregate to. See docs/how-it-works.md.

The model is Dawid and Skene's (1979): each vote is drawn from its annotator's T, and EM fits the Ts
and the true classes together. Three things are added. Cross-validation chooses how far the Ts may
differ; near copies cast one vote together; and on some items all votes are one shared opinion.

A "pair" is an annotator and a label that they have used. Only those columns of the Ts are held, so
memory grows with the number of votes.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp

from trev_jax.core import evidence, lazy, priors, tuned
from trev_jax.core.priors import Prior
from trev_jax.core.votes import Votes
from trev_jax.noise import annotator_copies, calibration, likelihood
from trev_jax.noise.annotator_copies import Comparisons

# Of two solutions that the votes allow, the favourite gets these odds. They are a convention:
# enough to choose the label, and too little to trust it.
_FAVOURITE_ODDS = 2

# Limits of cost: the refits that look for copies, and the folds that test who differs.
_MOST_MERGERS, _FOLDS = 6, 4
# EM ends early once a step moves an item's posterior by less than this, on average.
_TOLERANCE = 1e-4
# Above this many votes, one half of the items is enough to test the families on.
_MANY_VOTES = 200_000
# The entries of the Ts that are computed at once, which keeps them in the cache.
_RUN = 1 << 16


@dataclass(frozen=True)
class Annotators:
    """Each annotator's expected confusion counts under a posterior, and the Ts that they give.

    Attributes:
      votes: Their votes.
      counts: (pairs, classes), the expected number of each pair's votes on each true class.
      totals: (annotators, classes), their sum for each annotator.
    """

    votes: Votes
    counts: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, votes: Votes, posterior: np.ndarray) -> Self:
        counts = votes.pairs.matrix.T @ posterior.astype(np.float32, copy=False)
        return cls(votes, counts, (votes.pairs.of_annotator @ counts).astype(float))

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """Each annotator's number of votes, to divide by. Dropping items can leave one none."""
        return np.maximum(self.totals.sum(1), 1e-9)

    @functools.cached_property
    def right(self) -> np.ndarray:
        """Each annotator's expected number of right votes."""
        return self.votes.pairs.of_annotator @ self.hits

    @property
    def hits(self) -> np.ndarray:
        """Each pair's expected number of right votes."""
        return self.counts[np.arange(len(self.counts)), self.votes.pairs.label].astype(float)

    @functools.cached_property
    def beyond_chance(self) -> tuple[np.ndarray, np.ndarray]:
        """How many more votes are right than by chance: for each annotator, and for a perfect one.

        The ratio is Youden's informedness. Unlike kappa, it does not fall when a class is rare.
        """
        pairs = self.votes.pairs
        matches = self.counts.sum(1) * self.totals[pairs.annotator, pairs.label]
        by_chance = pairs.of_annotator @ matches / self.sizes
        perfect = self.sizes - (self.totals**2).sum(1) / self.sizes
        return self.right - by_chance, np.maximum(perfect, 1e-9)

    @functools.cached_property
    def skill(self) -> np.ndarray:
        """Each annotator's informedness, shrunk toward the crowd's."""
        (gain, perfect), strength = self.beyond_chance, tuned.CROWD_RATE_VOTES / 2
        return ((gain + strength * gain.sum() / perfect.sum()) / (perfect + strength)).clip(0.01, 1)

    @property
    def crowd_rate(self) -> float:
        """The rate of error of all votes together."""
        return (self.sizes.sum() - self.right.sum() + 0.5) / (self.sizes.sum() + 1)

    @functools.cached_property
    def rates(self) -> np.ndarray:
        """Each annotator's rate of error, shrunk toward the crowd's."""
        wrong = self.sizes - self.right + tuned.CROWD_RATE_VOTES * self.crowd_rate
        return wrong / (self.sizes + tuned.CROWD_RATE_VOTES)

    @functools.cached_property
    def _prior_pattern(self) -> tuple[np.ndarray, np.ndarray]:
        """The prior's error rates, (annotators, classes), and their targets, (label, class).

        Both come from the whole crowd's confusions, in which skilled annotators count for more.
        """
        pairs, eye = self.votes.pairs, np.eye(self.votes.num_classes)
        by_label = self.votes.of_label((self.skill / self.skill.max())[pairs.annotator])
        shared = (by_label @ self.counts).T + eye + 0.5 / len(eye)
        errors = (shared * (1 - eye)).sum(1)
        by_class = errors / shared.diagonal() * shared.trace() / errors.sum()
        odds = np.outer(self.rates / (1 - self.rates), by_class)
        targets = shared * (1 - eye) / errors[:, None]
        rates = np.minimum(odds / (1 + odds), 1 - 1e-6, dtype=np.float32)
        return rates, np.array(targets.T, np.float32, order="C")

    def one_rate_for_all(self) -> np.ndarray:
        """`columns` under symmetric noise of one rate for the whole crowd."""
        return self._even_columns(np.full(len(self.counts), self.crowd_rate))

    def one_rate_each(self) -> np.ndarray:
        """`columns` under symmetric noise of a rate for each annotator: the one-coin model."""
        return self._even_columns(self.rates[self.votes.pairs.annotator])

    def columns(
        self, annotator: np.ndarray | None = None, label: np.ndarray | None = None
    ) -> np.ndarray:
        """The columns of these labels in these annotators' Ts. By default those of the pairs.

        The prior weighs one vote an entry, as in Laplace's rule of succession.
        """
        pairs, counts, classes = self.votes.pairs, self.counts, self.votes.num_classes
        if annotator is None or label is None:
            annotator, label = pairs.annotator, pairs.label
        else:
            used = pd.Index(pairs.annotator * classes + pairs.label)
            positions = used.get_indexer(annotator * classes + label)
            counts = counts[positions] * (positions >= 0)[:, None]
        columns = np.empty(counts.shape, np.float32)
        sizes = (self.totals + classes).astype(np.float32)
        for run in lazy.runs(len(columns), classes, _RUN):
            means = self._prior_means(annotator[run], label[run])
            means *= classes
            means += counts[run]
            np.divide(means, sizes[annotator[run]], out=columns[run])
        return columns

    def transitions(self) -> np.ndarray:
        """Every annotator's whole T, (annotators, classes, classes)."""
        pairs, (annotators, classes) = self.votes.pairs, self.totals.shape
        means = self._prior_means(*np.divmod(np.arange(annotators * classes), classes))
        counts = classes * means.reshape(annotators, classes, classes).swapaxes(1, 2).astype(float)
        counts[pairs.annotator, :, pairs.label] += self.counts
        return counts / counts.sum(2, keepdims=True)

    def _even_columns(self, rates: np.ndarray) -> np.ndarray:
        label, classes = self.votes.pairs.label, self.votes.num_classes
        columns = (rates / (classes - 1)).astype(np.float32)[:, None].repeat(classes, 1)
        columns[np.arange(len(label)), label] = 1 - rates
        return columns

    def _prior_means(self, annotator: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The prior mean of these columns.

        A skilled annotator's errors follow the crowd's pattern, and an unskilled one's are uniform.
        """
        (rates, targets), skill = self._prior_pattern, np.float32(self.skill[annotator, None])
        means = targets[label]
        means *= skill
        means += (1 - skill) / (len(targets) - 1)
        means *= rates[annotator]
        means[np.arange(len(means)), label] = 1 - rates[annotator, label]
        return means


# A family of Ts is given by its M-step, which makes their columns from the counts.
_Family = Callable[[Annotators], np.ndarray]


class Fit(NamedTuple):
    """Arrays of (items, classes): prior logits, the votes' likelihood, and their posterior."""

    logits: np.ndarray
    evidence: np.ndarray
    posterior: np.ndarray


class _IndependentFit(NamedTuple):
    """What EM returns, which takes the votes to be independent given the true class.

    Attributes:
      annotators: The counts of the last step.
      columns: (pairs, classes), the chance of each vote under each true class.
      log_shares: (classes,), the logarithm of the classes' shares.
      log_likelihoods: (items, classes), of each item's votes under each true class.
      posterior: (items, classes).
    """

    annotators: Annotators
    columns: np.ndarray
    log_shares: np.ndarray
    log_likelihoods: np.ndarray
    posterior: np.ndarray


def fit(votes: Votes, prior: Prior) -> Fit:
    """Finds every annotator's T and the true classes together, from the votes alone."""
    return _mixture(_solutions(votes, prior), None)


def with_overlap(votes: Votes, prior: Prior, logits: np.ndarray, alone: Fit) -> Fit:
    """Combines a model's logits of the true class with votes, where many items have several.

    The logits should be cross-validated. They are calibrated against `alone`, the votes' own `fit`.
    """
    logits = calibration.against(logits, alone.evidence)
    starts = [(votes, alone.posterior)]
    if _may_hold_copies(Comparisons.of(votes), alone.posterior):
        starts = [(each.annotators.votes, each.posterior) for each in _solutions(votes, prior)]
    return _mixture([_em(merged, prior, logits, start) for merged, start in starts], logits)


def without_overlap(votes: Votes, prior: Prior, logits: np.ndarray, start: np.ndarray) -> Fit:
    """The same for mostly one vote an item, which cannot tell an unsure model from noisy votes.

    `start` is the posterior of the logits under one T for all annotators. It is kept for the single
    votes of annotators who do not clearly differ from the rest.
    """
    # The weight of the annotators' own Ts on each item, against one T for all.
    weights, voted = (votes.sizes > 1).astype(np.float32), votes.sizes > 0
    if start[np.arange(len(start)), votes.majority][voted].min() < 1 - 1e-6:
        differs = _chance_of_differing(votes, prior, logits, start)
        if differs.max() > 0.5 and (scale := _least_logit_scale(votes, prior, logits)) > 1:
            logits = scale * logits
            start = _with_one_transition(votes, prior, logits)
            differs = _chance_of_differing(votes, prior, logits, start)
        by_item = votes.pairs.matrix @ np.float32(differs[votes.pairs.annotator])
        weights = np.maximum(weights, by_item).clip(0, 1)
    posterior = start
    if weights.any():
        individual = _with_shared_opinions(_em(votes, prior, logits, start), logits)
        posterior = start + weights[:, None] * (individual.posterior - start)
    log_ratios = np.log(np.maximum(posterior, 1e-30)) - np.log(likelihood.softmax(logits))
    return Fit(logits, likelihood.softmax(log_ratios).astype(np.float32), posterior)


def near_copies(compared: Comparisons, posterior: np.ndarray) -> np.ndarray:
    """Each annotator's group, as the number of its first member. Most are alone in theirs."""
    close = compared.kappa().low > tuned.COPY_KAPPA
    return compared.groups(close & _dependent(compared, posterior) if close.any() else close)


def undecided(compared: Comparisons, posterior: np.ndarray) -> int:
    """The number of items on which two solutions differ, or 0 if `posterior` clearly backs one."""
    if not _may_hold_copies(compared, posterior):
        return 0
    solutions = _solutions(compared.votes, priors.prior(compared.votes.num_classes))
    first, last = (solution.posterior.argmax(1) for solution in (solutions[0], solutions[-1]))
    rows = np.flatnonzero(first != last)
    support = [posterior[rows, classes[rows]].sum() for classes in (first, last)]
    return len(rows) if max(support) < _FAVOURITE_ODDS**2 * min(support) else 0


def _may_hold_copies(compared: Comparisons, posterior: np.ndarray) -> bool:
    """Whether any pair agrees closely and any is dependent. If not, no search is needed."""
    close = compared.kappa().low > tuned.COPY_KAPPA
    return bool(close.any() and _dependent(compared, posterior).any())


def _dependent(compared: Comparisons, posterior: np.ndarray) -> np.ndarray:
    """The mask of the pairs of annotators who agree far more than the true classes explain."""
    kappa = compared.kappa(posterior.argmax(1))
    return (kappa.value > tuned.DEPENDENT_KAPPA) & (kappa.low > 0)


def _solutions(votes: Votes, prior: Prior) -> list[_IndependentFit]:
    """The fit in which near copies cast one vote, and any rival to it. The favourite comes first.

    The largest group of copies, the camp, might instead be independent experts beside others who
    share mistakes. That is a rival if, with the camp's labels as the truth, any of those others
    turn out to depend on each other.
    """
    compared, unmerged = Comparisons.of(votes), _cross_validated(votes, prior)
    as_copies, groups = _without_copies(compared, prior, unmerged)
    grouped = (np.bincount(groups) > 1)[groups]
    if not grouped.any():
        return [as_copies]
    camp = groups == np.bincount(groups[votes.annotator], grouped[votes.annotator]).argmax()
    within, outside = camp[compared.annotators].all(0), ~camp[compared.annotators].any(0)
    camp_counts = votes.among(camp[votes.annotator]).counts.toarray()
    start = likelihood.softmax(np.log(camp_counts + 1e-3 * unmerged.posterior))
    sharing = outside & _dependent(compared, start)
    if not (sharing & ~_dependent(compared, as_copies.posterior)).any():
        return [as_copies]
    regrouped = compared.groups(sharing)
    rival = _em(annotator_copies.merged(votes, regrouped), prior, None, start)
    others = np.equal(*regrouped[compared.annotators]) & np.not_equal(*groups[compared.annotators])
    # If the unmerged fit follows the camp, it is taken for copies only if it is the greater bloc.
    from_shares = _em(votes, prior, None, _vote_shares(votes))
    followed = any(
        not _dependent(compared, fitted.posterior)[within].any()
        for fitted in (unmerged, from_shares)
    )
    if followed and compared.coincidence(within) < compared.coincidence(others):
        return [rival, as_copies]
    return [as_copies, rival]


def _without_copies(
    compared: Comparisons, prior: Prior, current: _IndependentFit
) -> tuple[_IndependentFit, np.ndarray]:
    """Refits `current` so that each group of near copies casts one vote. Also returns the groups.

    Copies who outvote the others pass for the truth, and then it is the others who seem to depend
    on each other. So while any pair does, the closest pairs are merged on trial, dependent or not.
    """

    def refit(groups: np.ndarray) -> _IndependentFit:
        return _cross_validated(annotator_copies.merged(votes, groups), prior)

    votes, groups = compared.votes, np.arange(len(compared.votes.names))
    kappa = compared.kappa()
    close = kappa.low > tuned.COPY_KAPPA
    if not close.any():
        return current, groups
    dependent = _dependent(compared, current.posterior)
    for _ in range(_MOST_MERGERS):
        apart = np.not_equal(*groups[compared.annotators])
        level = kappa.low.max(where=apart & dependent, initial=-np.inf)
        closer = apart & close & (kappa.low > level)
        joining = closer if closer.any() else apart & close & dependent & (kappa.value >= level)
        if not ((apart & dependent).any() and joining.any()):
            break
        groups = compared.groups(~apart | joining)
        current = refit(groups)
        dependent = _dependent(compared, current.posterior)
    confirmed = compared.groups(close & dependent)
    return (current if np.array_equal(confirmed, groups) else refit(confirmed)), confirmed


def _cross_validated(votes: Votes, prior: Prior) -> _IndependentFit:
    """The fit of the family and start that predict held-out votes best, over two folds of items.

    Whole Ts, started from the vote shares, suit most crowds. But those shares make a rare class
    several times too large, and whole Ts can explain that as well as they can the truth.
    """
    shares = _vote_shares(votes)
    symmetric = _em(votes, prior, None, shares, Annotators.one_rate_for_all).posterior
    candidates: list[tuple[np.ndarray, _Family]] = [
        (shares, Annotators.columns),
        (symmetric, Annotators.columns),
        (symmetric, Annotators.one_rate_each),
        (symmetric, Annotators.one_rate_for_all),
    ]
    half, scores = np.random.default_rng(0).random(len(shares)) < 0.5, np.zeros(len(candidates))
    for in_training in (half, ~half)[: 1 if len(votes.item) > _MANY_VOTES else 2]:
        training, held_out = votes.with_same_pairs(in_training), votes.with_same_pairs(~in_training)
        for number, (start, family) in enumerate(candidates):
            fitted = _em(training, prior, None, np.asfortranarray(start[in_training]), family)
            log_joint = _log_likelihoods(held_out, fitted.columns) + fitted.log_shares
            del fitted  # Its counts and columns are the largest arrays here.
            scores[number] += logsumexp(log_joint, 1).sum(dtype=float)
    return _em(votes, prior, None, *candidates[scores.argmax()])


def _vote_shares(votes: Votes) -> np.ndarray:
    """Each label's share of each item's votes."""
    counts = votes.pairs.matrix @ votes.of_label(np.ones(len(votes.pairs.label))).T
    return likelihood.softmax(np.log(counts.toarray(order="F") + 1e-9))


def _em(
    votes: Votes,
    prior: Prior,
    logits: np.ndarray | None,
    posterior: np.ndarray,
    family: _Family = Annotators.columns,
) -> _IndependentFit:
    """Expectation-maximisation from this posterior. Without logits it learns the class sizes."""
    pairs, voted = votes.pairs, (votes.sizes > 0).astype(np.float32)
    ruled_out = prior.zeros.T[pairs.label] if prior.zeros.any() else slice(0)
    fixed_sizes = _fixed_class_sizes(votes) if logits is None else None
    for _ in range(tuned.CROWD_STEPS):
        # The M-step.
        annotators = columns = None  # Frees those of the last step first.
        annotators, sizes = Annotators.of(votes, posterior), voted @ posterior + 1
        columns = family(annotators)
        # A rule has one label, so what is learned is how often it fires on each class.
        columns[pairs.rule] = np.minimum((annotators.counts[pairs.rule] + 0.5) / sizes, 0.99)
        columns[ruled_out] *= 1e-18
        sizes = sizes if fixed_sizes is None else fixed_sizes
        log_shares = np.log(sizes / sizes.sum(), dtype=np.float32)
        # The E-step.
        previous, log_likelihoods = posterior, _log_likelihoods(votes, columns)
        posterior = likelihood.softmax(log_likelihoods + (log_shares if logits is None else logits))
        if np.abs(posterior - previous).sum() < _TOLERANCE * len(previous):
            break
    assert annotators and columns is not None
    return _IndependentFit(annotators, columns, log_shares, log_likelihoods, posterior)


def _fixed_class_sizes(votes: Votes) -> np.ndarray | None:
    """Each label's number of votes, where the classes' sizes cannot be learned; otherwise None.

    Learning them takes three votes an item, or the silence of rules. With two votes, a rare class
    and a bias against that class look alike.
    """
    pairs = votes.pairs
    counts = pairs.matrix.sum(0)
    many_have_three = (votes.opinions > 2).sum() >= tuned.CROWD_OVERLAP * (votes.sizes > 0).sum()
    mostly_rules = counts[pairs.rule].sum() > counts[~pairs.rule].sum()
    if not votes.overlap or many_have_three or mostly_rules:
        return None
    return np.bincount(pairs.label, counts * ~pairs.rule, votes.num_classes) + 1


def _log_likelihoods(votes: Votes, columns: np.ndarray) -> np.ndarray:
    """The log-likelihood of each item's votes under each class, with the silence of rules."""
    pairs = votes.pairs
    by_pair, silent = np.log(columns), np.log1p(-columns[pairs.rule])
    by_pair[pairs.rule] -= silent
    by_item = np.asfortranarray(pairs.matrix @ by_pair)
    if pairs.rule.any():
        by_item[votes.sizes > 0] += silent.sum(0)
    return by_item


def _mixture(solutions: list[_IndependentFit], logits: np.ndarray | None) -> Fit:
    """The fit of one solution, or the mixture of a favourite and its rival.

    Features do not shift the odds between the two, since they were learned from the same votes.
    """
    fits = [_with_shared_opinions(solution, logits) for solution in solutions]
    if len(fits) == 1:
        return fits[0]
    favourite, rival = fits
    posterior = (_FAVOURITE_ODDS * favourite.posterior + rival.posterior) / (_FAVOURITE_ODDS + 1)
    likelihoods = likelihood.softmax(np.log(np.maximum(posterior, 1e-30)) - favourite.logits)
    return Fit(favourite.logits, likelihoods, posterior)


def _with_shared_opinions(fitted: _IndependentFit, logits: np.ndarray | None) -> Fit:
    """Mixes in the case that an item's votes are one opinion, and say no more than any one."""
    pairs, log_shares = fitted.annotators.votes.pairs, fitted.log_shares
    odds = tuned.SHARED_ODDS * _correlation(fitted.annotators, fitted.posterior)
    of_one_vote = fitted.columns * np.exp(log_shares)
    weights = np.where(pairs.rule, 1, fitted.annotators.skill[pairs.annotator])
    of_one_vote *= (weights / of_one_vote.sum(1)).astype(np.float32)[:, None]
    independent = likelihood.softmax(fitted.log_likelihoods + log_shares)
    shared = np.asfortranarray(pairs.matrix @ of_one_vote + np.float32(1e-9) * independent)
    shared /= shared.sum(1, keepdims=True)
    mixed = independent + np.float32(odds / (1 + odds)) * (shared - independent)
    likelihoods = likelihood.softmax(np.log(mixed) - log_shares)
    if logits is None:
        return Fit(np.broadcast_to(log_shares, likelihoods.shape), likelihoods, mixed)
    return Fit(logits, likelihoods, evidence.posterior(likelihood.softmax(logits), likelihoods))


def _correlation(annotators: Annotators, posterior: np.ndarray) -> float:
    """The correlation between two votes on an item of being right, less one standard error."""
    votes, pairs = annotators.votes, annotators.votes.pairs
    recall = np.zeros(annotators.totals.shape, np.float32)
    recall[pairs.annotator, pairs.label] = annotators.hits
    recall /= annotators.totals + 1e-9
    residuals = (-recall)[pairs.annotator]
    residuals[np.arange(len(residuals)), pairs.label] += 1
    products = (posterior * (pairs.matrix @ residuals) ** 2).sum(1, dtype=float)
    squares = (posterior * (pairs.matrix @ np.square(residuals, out=residuals))).sum(1, dtype=float)
    products -= squares
    others = np.maximum(votes.opinions - 1, 0)
    products *= others > 0
    return max(float((products.sum() - np.linalg.norm(products)) / (squares @ others + 1)), 0)


def _chance_of_differing(
    votes: Votes, prior: Prior, logits: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """For each annotator, the probability that a T of their own beats one T for all.

    The Bayes factor is the likelihood ratio of their held-out votes. The prior share of annotators
    who differ is fitted by EM.
    """
    probs, gains = likelihood.softmax(logits), np.zeros(len(votes.names))
    fold = np.random.default_rng(0).integers(_FOLDS, size=len(votes.item))
    for held_out in (fold == number for number in range(_FOLDS)):
        if held_out.all():
            continue
        rest = votes.among(~held_out)
        annotators = _em(rest, prior, logits, start).annotators
        tested = votes.among(held_out)
        item, annotator, label = tested.item, tested.annotator, tested.label
        pooled = prior.estimate(evidence.tally(annotators.counts, rest.pairs.label))
        individual, common = annotators.columns(annotator, label), pooled.T[label]
        ratio = ((probs[item] * individual).sum(1) + 1e-3) / ((probs[item] * common).sum(1) + 1e-3)
        gains += np.bincount(annotator, np.log(ratio), len(gains))
    share = 0.5
    for _ in range(100):
        chances = expit(gains + logit(share))
        share = max(chances.sum() / (len(gains) + 1), 1e-9)
    return np.where(chances > 0.01, chances, 0)


def _least_logit_scale(votes: Votes, prior: Prior, logits: np.ndarray) -> float:
    """The least multiple of the logits whose profile likelihood is within the 95% interval.

    One T for all may have taken the annotators' mistakes for overlap between the classes. But the
    classes overlap no more than the best annotator disagrees with the model.
    """
    multiples, scores = 2 ** np.linspace(0, 2, 13), []
    for multiple in multiples.tolist():
        probs = likelihood.softmax(multiple * logits)
        fitted = _em(votes, prior, multiple * logits, probs, Annotators.one_rate_each)
        scores.append(logsumexp(fitted.log_likelihoods + np.log(probs), 1).sum(dtype=float))
    return float(multiples[np.argmax(np.array(scores) >= max(scores) - likelihood.DROP)])


def _with_one_transition(votes: Votes, prior: Prior, logits: np.ndarray) -> np.ndarray:
    """The posterior of these logits and the majority labels, under their likeliest T."""
    posterior, rows = likelihood.softmax(logits), np.flatnonzero(votes.majority >= 0)
    probs, labels = posterior[rows], votes.majority[rows]
    for _ in range(tuned.CROWD_STEPS):
        transition = prior.estimate(evidence.tally(posterior[rows], labels))
        posterior[rows] = likelihood.posterior(probs, labels, transition)
    return posterior
