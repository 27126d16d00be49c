"""The noise model of several tags a row: each is forgotten, or added wrongly, at rates of its own.

A tag's true log-odds follow a learner's logit and the row's other tags. For each pair of rates on a
grid, that link is fitted to the given tags. The tags then lend each other evidence through a shared
prior on the rates. Arrays are (rows, tags), and terms (tags, terms, rows).
"""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from trev_jax.core import lazy, priors, tuned
from trev_jax.core.annotations import Annotations
from trev_jax.core.gold import GoldLabels
from trev_jax.core.noise_model import NoiseFit, NoiseModel, Predictions
from trev_jax.noise import logistic
from trev_jax.util import threads

# The rates are compared on this many cells, and at least this many rows.
_SAMPLE_CELLS, _SAMPLE_ROWS = 150_000, 2000
# Rates whose likelihood lies so many nats below a tag's best need no exact fit.
_HOPELESS = 15.0
_FOLDS = 5


@dataclass(frozen=True)
class TagNoise(NoiseModel):
    """`transition` is (tags, 2, 2): from whether a tag is true to whether it is given."""

    @classmethod
    def of(cls, annotations: Annotations) -> Self:
        assert annotations.tags
        return cls(
            annotations, np.tile(np.eye(2), (len(annotations.tags.tags), 1, 1)), priors.prior(2)
        )

    @property
    def soft_labels(self) -> np.ndarray:
        return np.asfortranarray(self.annotations.tag_matrix, np.float32)

    def fit(self, predictions: Predictions) -> NoiseFit:
        """From the logits of the given tags, `label_logits`, or else from the tags alone."""
        given = self.soft_labels
        scores = predictions.label_logits[0] if predictions.label_logits else 0 * given
        scores = (scores - scores.mean(0)).astype(np.float32)
        usual = (given.sum(0) + 0.5) / (len(given) + 1)
        least = np.c_[np.full(len(usual), tuned.FORGETTING[0]), tuned.FORGETTING[0] * usual]
        others = _by_other_tags(given - expit(_linked(scores, 0 * scores, given, usual, least)))

        size = min(max(_SAMPLE_CELLS // len(usual), _SAMPLE_ROWS), tuned.TRUSTED_ROWS)
        rows = np.random.default_rng(0).permutation(len(given))[:size]
        rates = _rates(scores[rows], others[rows], given[rows], usual, least)
        logits = _linked(scores, others, given, usual, rates)
        forgotten, added = rates.T
        model = self.with_transition(
            np.c_[1 - added, added, forgotten, 1 - forgotten].reshape(-1, 2, 2)
        )
        posterior = expit(logits + model.log_ratios(given))
        return NoiseFit(model, logits, posterior, model.transition)

    def log_ratios(self, given: np.ndarray) -> np.ndarray:
        """What each given tag, or its absence, adds to the log-odds that it is true."""
        absent, present = np.log(self.transition[:, 1] / self.transition[:, 0]).T
        return np.where(given, present, absent)


def counted(posterior: np.ndarray, given: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """T from the chances of the true tags. Each of its rows starts from one example of `prior`."""
    true, both, present = posterior.sum(0), posterior.sum(0, where=given), given.sum(0)
    counts = np.c_[len(given) - true - present + both, present - both, true - both, both]
    counts = counts.reshape(-1, 2, 2).clip(0) + prior
    return counts / counts.sum(2, keepdims=True)


def repaired(fit: NoiseFit, gold: GoldLabels) -> np.ndarray:
    """The posterior after an audit has shown how it errs. No row's own answer enters its own.

    The log-odds get a shift for tags that are given, one for those that are not, and a slope. These
    are fitted to all tags together, and then to each.
    """
    assert isinstance(fit.model, TagNoise) and fit.model.annotations.tags
    given, truth = fit.model.soft_labels, fit.model.annotations.tags.matrix(gold.classes)
    base, centred = fit.logits + fit.model.log_ratios(given), fit.logits - fit.logits.mean(0)
    shared, own = (np.array(each) ** -2.0 for each in tuned.TAG_REPAIR_DEVIATIONS)

    def terms(rows: Any) -> np.ndarray:
        return np.stack([given[rows].T, 1 - given[rows].T, centred[rows].T], 1)

    def learned(rows: np.ndarray) -> np.ndarray:
        each, start, seen = terms(rows), base[rows].T, truth[rows].T
        together = np.concatenate(list(each), 1)[None], seen.reshape(1, -1), np.zeros((1, 3))
        mean = logistic.fit(*together, shared, offsets=start.reshape(1, -1))[0].repeat(len(each), 0)
        return logistic.fit(each, seen, mean, own, offsets=start)[0]

    audited, log_odds = np.flatnonzero(gold.drawn), np.empty_like(base)
    weights = learned(audited)
    for run in lazy.runs(*base.shape):
        log_odds[run] = base[run] + np.einsum("kt,ktn->nk", weights, terms(run))
    for fold in range(min(_FOLDS, len(audited))):
        rows, weights = audited[fold::_FOLDS], learned(np.delete(audited, np.s_[fold::_FOLDS]))
        log_odds[rows] = base[rows] + np.einsum("kt,ktn->nk", weights, terms(rows))
    return expit(log_odds)


def _by_other_tags(residuals: np.ndarray) -> np.ndarray:
    """What the other tags' residuals say of each one's: cross-validated ridge regressions.

    One inverse of the covariance holds the regressions of all tags.
    """
    parts = [residuals[fold::_FOLDS] for fold in range(_FOLDS)]
    products = [(part.T @ part).astype(float) for part in parts]
    total, identity = np.sum(products, 0), np.eye(residuals.shape[1])

    def weights(held: np.ndarray, ridge: float) -> np.ndarray:
        inverse = np.linalg.inv(total - held + ridge * identity)
        return identity - inverse / np.diag(inverse)

    def squared_error(ridge: float) -> float:
        misses = (identity - weights(held, ridge) for held in products)
        return sum(np.vdot(miss, held @ miss) for miss, held in zip(misses, products, strict=True))

    ridge, predicted = min(tuned.TAG_RIDGES, key=squared_error), np.empty_like(residuals)
    for fold, held in enumerate(products):
        predicted[fold::_FOLDS] = parts[fold] @ np.float32(weights(held, ridge))
    return predicted


def _terms(scores: np.ndarray, others: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Those of the log-odds: a constant, the score, the other tags, and a bend.

    Without the bend, forgetting would be read into a learner's mere miscalibration.
    """
    bend = (scores / (scores.std(0) + 1e-3)).clip(-3, 3) ** 2 - 1
    # To the first order, a change of probability is this change of the log-odds.
    others = others / np.maximum(usual * (1 - usual), others.std(0))
    terms = np.empty((len(usual), 4, len(scores)), np.float32)
    terms[:, 0], terms[:, 1], terms[:, 2], terms[:, 3] = 1, scores.T, others.T, bend.T
    return terms


def _prior(usual: np.ndarray, rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and precisions of the terms' weights.

    Noise flattens the log-odds, and the prior steepens them as much. So it speaks neither for noise
    nor against it.
    """
    forgotten, added = rates.T
    true = ((usual - added) / (1 - forgotten - added)).clip(usual / 10, 1 - (1 - usual) / 10)
    steeper = (usual * (1 - usual) / ((1 - forgotten - added) * true * (1 - true))).clip(max=4)
    deviations = np.c_[np.ones(len(usual)), steeper, steeper, steeper] * tuned.LINK_DEVIATIONS
    return np.c_[logit(true), steeper, steeper, 0 * usual], deviations**-2.0


def _linked(
    scores: np.ndarray, others: np.ndarray, given: np.ndarray, usual: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    """The log-odds that each tag is true, before its own label is seen."""

    def of_tags(tags: slice) -> np.ndarray:
        terms, prior = (
            _terms(scores[:, tags], others[:, tags], usual[tags]),
            _prior(usual[tags], rates[tags]),
        )
        weights, _ = logistic.fit(terms, given[:, tags].T, *prior, rates[tags])
        return np.einsum("kt,ktn->kn", np.float32(weights), terms)

    return np.concatenate(list(threads.each(of_tags, _runs_of_tags(given)))).T


def _rates(
    scores: np.ndarray, others: np.ndarray, given: np.ndarray, usual: np.ndarray, least: np.ndarray
) -> np.ndarray:
    """(tags, 2), the posterior means of the rates of forgetting and of adding."""
    grid = np.array([*itertools.product(tuned.FORGETTING, tuned.ADDING)])
    rates = np.maximum(grid, least[:, None])

    def of_tags(tags: slice) -> np.ndarray:
        terms = _terms(scores[:, tags], others[:, tags], usual[tags])
        seen, best = np.ascontiguousarray(given[:, tags].T), np.full(len(terms), -np.inf)
        fits: list[logistic.Fit] = []
        for at in range(len(grid)):
            near = at - 1 if at % len(tuned.ADDING) else at - len(tuned.ADDING)
            start, pair = fits[near].weights if at else None, rates[tags, at]
            prior = _prior(usual[tags], pair)
            fits.append(logistic.fit(terms, seen, *prior, pair, start, best - _HOPELESS))
            best = np.maximum(best, fits[-1].value)
        return np.column_stack([fit.value for fit in fits])

    values = np.concatenate(list(threads.each(of_tags, _runs_of_tags(given))))
    steps = np.indices((len(tuned.FORGETTING), len(tuned.ADDING))).reshape(2, -1).T
    # Where the rates cannot be told, any would do. So each kind of noise must earn its place.
    options = []
    for kinds in map(np.array, itertools.product((False, True), repeat=2)):
        pairs = ~steps[:, ~kinds].any(1)
        score, chances = _shared(values[:, pairs], steps[pairs])
        cost = kinds.any() * np.polyval(tuned.TAG_NOISE_COST, len(usual)) + kinds.sum()
        options.append((score - cost, np.einsum("kg,kgr->kr", chances, rates[:, pairs])))
    # A trace of the noise that the data lean toward still ranks the rows.
    return np.maximum(max(options, key=lambda option: option[0])[1], tuned.TRACE * options[-1][1])


def _shared(values: np.ndarray, steps: np.ndarray) -> tuple[float, np.ndarray]:
    """The tags' joint log-likelihood under a shared prior, and each one's chance of each pair.

    Each hypothesis is a usual pair of rates, and how far a tag's own may lie from it.

    Args:
      values: (tags, pairs), the log-likelihoods.
      steps: (pairs, 2), each pair's place on the grid.
    """
    apart = np.abs(steps[:, None] - steps).sum(2)
    log_priors = np.concatenate([-apart / spread for spread in tuned.RATE_SPREADS])
    joint = (log_priors - logsumexp(log_priors, 1, keepdims=True))[:, None] + values
    totals = logsumexp(joint, 2).sum(1)
    return logsumexp(totals, b=1 / len(totals)), np.tensordot(softmax(totals), softmax(joint, 2), 1)


def _runs_of_tags(given: np.ndarray) -> list[slice]:
    step = max(60_000 // len(given), 1)
    return [slice(start, start + step) for start in range(0, given.shape[1], step)]
