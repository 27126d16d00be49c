"""The learner of several tags a row: the stack's members, each with a logit for every tag.

One linear solve and one forest serve all tags, so a rare tag shares their penalty and their splits.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.tree import ExtraTreeRegressor

from trev_jax.auto import stacking
from trev_jax.auto.linear import Linear
from trev_jax.auto.task import Task
from trev_jax.auto.trees import Trees
from trev_jax.core import tuned
from trev_jax.core.dataset import Dataset
from trev_jax.core.learner import Targets, Trained
from trev_jax.core.noise_model import NoiseModel, Predictions
from trev_jax.features import bases
from trev_jax.models.forest import Forest, grown
from trev_jax.training.stack import OddsForestPart, StackPredictor
from trev_jax.util import progress


class TagLinear(Linear):
    """A logistic regression for each tag."""

    def fit_tags(self, given: np.ndarray) -> np.ndarray:
        """Out-of-fold logits, at the penalty that predicts the tags best."""
        self._weights[..., -1] = _usual(given)
        best: tuple = (np.inf,)
        for rung, penalty in enumerate([*self._stronger[::-1], *self._weaker]):
            logits = self._fit("estimate", given, True, penalty)
            if (cost := _loss(logits, given)) > best[0]:
                break
            best = cost, penalty, self._weights, logits
            if rung and penalty < self._least:
                break
        _, self._penalty, self._weights, logits = best
        self._penalty /= tuned.TAG_RELIEF
        return logits


class TagTrees(Trees):
    """Each tree splits on a few random mixtures of the tags (Joly et al., 2014).

    A leaf holds the share of its rows that have each tag, and then a 1 that counts its vote.
    """

    def fit_tags(self, given: np.ndarray) -> np.ndarray:
        votes = self._out_of_bag(given > 0, given.shape[1] + 1)
        shares = votes[:, :-1] / votes[:, -1:]
        shares[votes[:, -1] < 1] = given.mean(0)  # Every tree saw these rows.
        return OddsForestPart.log_odds(shares, _floor(given))

    def part(self, posterior: np.ndarray) -> OddsForestPart:  # type: ignore[override]
        rows, trees = np.arange(len(posterior)), tuned.PREDICTING_TREES
        forest = self._forest(posterior, rows, self._task.weights, trees, tuned.TAG_LEAF)
        return OddsForestPart(forest, _floor(posterior))

    def _drawn(self, posterior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.random(posterior.shape) < posterior

    def _grow(
        self, rows: np.ndarray, labels: np.ndarray, leaf: int, rng: np.random.Generator
    ) -> tuple[ExtraTreeRegressor, Forest]:
        inputs, tags = np.ascontiguousarray(self._inputs[rows], np.float32), labels.shape[1]
        mixtures = labels @ rng.standard_normal((tags, min(tags, tuned.TAG_MIXTURES)))
        fitted = grown(ExtraTreeRegressor(**self._settings(leaf, rng)), inputs, mixtures)
        leaves = fitted.tree_.apply(inputs)
        entries = 1 / np.bincount(leaves)[leaves], (leaves, np.arange(len(rows)))
        means = scipy.sparse.csr_array(entries, (fitted.tree_.node_count, len(rows)))
        votes = means @ scipy.sparse.csr_array(np.c_[labels, np.ones(len(rows), bool)])
        return fitted, Forest.with_votes(fitted, votes.indptr, votes.indices, votes.data)


Member = TagLinear | TagTrees
CHALLENGERS: dict[str, Callable[[Task], Member | None]] = {
    "ngrams": lambda task: (basis := stacking.ngrams(task)) and TagLinear(task, basis),
    "forest": TagTrees,
    "kernel": lambda task: TagLinear(task, stacking.kernel(task)),
}


class TagStack:
    """Starts from a linear model, and adds the challengers if they gain clearly in a trial.

    Args:
      seed: Fixes the folds and all else that is random.
      linear: Whether to stay with the linear model.
      folder: Where long solves are kept.
    """

    def __init__(self, seed: int = 0, linear: bool = False, folder: Path | None = None) -> None:
        self._seed, self._folder = seed, folder
        self._challengers = {} if linear else CHALLENGERS

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        given = noise_model.soft_labels
        task = replace(Task.of(dataset, noise_model.labels, self._seed, self._folder), tags=True)
        self._linear = TagLinear(task, bases.Plain())
        self._members: dict[str, Member] = {"linear": self._linear}
        logits = {"linear": self._linear.fit_tags(given)}
        for name, (member, tried) in self._trial(task, logits["linear"], given).items():
            if len(task.trial) < len(given):
                member = self._challengers[name](task) or member
                tried = member.fit_tags(given)
            self._members[name], logits[name] = member, tried
        shares, _ = _shares([each[task.trial] for each in logits.values()], given[task.trial])
        self._shares = dict(zip(logits, shares.tolist(), strict=True))
        return Predictions(label_logits=[np.tensordot(np.float32(shares), [*logits.values()], 1)])

    def fit(self, targets: Targets) -> Trained:
        posterior = np.asfortranarray(targets.fit.posterior, np.float32)
        shares = {name: s for name, s in self._shares.items() if s >= tuned.LEAST_SHARE}
        shares = {name: share / sum(shares.values()) for name, share in shares.items()}
        parts = {name: self._members[name].part(posterior) for name in shares}
        facts = {"learners": shares}
        return Trained(StackPredictor(parts, shares), None, self._linear.stages, facts)

    def _trial(
        self, task: Task, first: np.ndarray, given: np.ndarray
    ) -> dict[str, tuple[Member, np.ndarray]]:
        """The challengers with a share in a stack that predicts the trial's tags clearly better."""
        first, given, fitted = first[task.trial], np.asfortranarray(given[task.trial]), {}
        for name, make in self._challengers.items():
            progress.begin(name)
            # With more rows than the trial's it is fitted again, so a rough forest will do.
            rough = make is TagTrees and len(given) < len(task.fold)
            sample = task.sample()
            if member := TagTrees(sample, tuned.ROUGH_TREES) if rough else make(sample):
                fitted[name] = member, member.fit_tags(given)
        before, guessing = _shares([first], given)[1], _loss(_usual(given) + 0 * given, given)
        shares, after = _shares([first, *(logits for _, logits in fitted.values())], given)
        if before - after < max(tuned.LEAST_GAIN, tuned.LEAST_GAIN_SHARE * (guessing - before)):
            return {}
        earned = dict(zip(fitted, shares[1:] >= tuned.LEAST_SHARE, strict=True))
        return {name: entry for name, entry in fitted.items() if earned[name]}


def _usual(given: np.ndarray) -> np.ndarray:
    """The log-odds of each tag's share of the rows."""
    return logit((given.sum(0) + 0.5) / (len(given) + 1)).astype(np.float32)


def _floor(given: np.ndarray) -> np.ndarray:
    return tuned.FLOOR * expit(-np.abs(_usual(given)))


def _loss(logits: np.ndarray, given: np.ndarray) -> float:
    each = np.log1p(np.exp(-np.abs(logits))) + logits.clip(0) - logits * given
    return float(each.sum(dtype=float))


def _shares(each: list[np.ndarray], given: np.ndarray) -> tuple[np.ndarray, float]:
    """Stacking: the likeliest weights of some logits, divided by their sum, and the loss."""
    usual = _usual(given)
    stacked = np.stack([logits - usual for logits in each]).astype(np.float32)

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = usual + np.tensordot(np.float32(weights), stacked, 1)
        return _loss(logits, given), np.tensordot(stacked, expit(logits) - given, 2).astype(float)

    start, bounds = np.full(len(each), 1 / len(each)), [(1e-6, None)] * len(each)
    best = minimize(objective, start, jac=True, bounds=bounds, options={"ftol": 1e-5})
    return best.x / best.x.sum(), float(best.fun)
