"""Stacking: a linear model, and the richer ones that predict the labels better."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from trev_jax.auto import categories, folds, pooling, revision
from trev_jax.auto.linear import Linear
from trev_jax.auto.revision import Steps
from trev_jax.auto.task import Task
from trev_jax.auto.trees import Trees
from trev_jax.core import evidence, limits, tuned
from trev_jax.core.dataset import Dataset
from trev_jax.core.learner import Targets, Trained
from trev_jax.core.noise_model import NoiseModel, Predictions
from trev_jax.features import bases
from trev_jax.noise import calibration, intervals, likelihood
from trev_jax.training import full_batch
from trev_jax.training.plan import TrainingPlan
from trev_jax.training.predictor import NetworkPredictor
from trev_jax.training.stack import StackPredictor
from trev_jax.util import progress, threads
from trev_jax.util.saved_model import Stored

T = TypeVar("T")

# The weights of the model on runs of characters, which the solver holds some 25 times a fold.
_MOST_NGRAM_WEIGHTS = 400_000


# A learner whose classifier is one part of the stack.
Member = Linear | Trees


def ngrams(task: Task) -> bases.Ngrams | None:
    """The runs of characters of the task's texts, if it has any and they fit the memory."""
    affordable = limits.or_more(limits.NGRAM_CHARACTERS, 200)
    if task.texts is None or bases.Ngrams.characters(task.texts) > affordable:
        return None
    most = _MOST_NGRAM_WEIGHTS // task.num_classes
    basis = bases.Ngrams.of(task.texts, tuned.NGRAM_LENGTHS, most)
    return basis if basis.hashes.size else None


def kernel(task: Task) -> bases.Kernel:
    seed = int(task.rng("kernel").integers(2**31))
    return bases.Kernel.of(task.tried, _within_limit(task, tuned.LANDMARKS), seed)


def _ngrams(task: Task) -> Member | None:
    return Linear(task, basis) if (basis := ngrams(task)) else None


def _within_limit(task: Task, features: int) -> int:
    """So many new features, or fewer if those of all rows would pass the limit on any features."""
    return min(features, max(limits.FEATURE_VALUES // len(task.fold), 1))


def _codes(task: Task) -> Member | None:
    basis = bases.Codes.of(task.tried, tuned.ROWS_A_CODE, _within_limit(task, tuned.MOST_CODES))
    return Linear(task, basis) if basis.columns.size else None


def _kernel(task: Task) -> Member:
    return Linear(task, kernel(task))


# One that has nothing to work on gives None.
Challengers = dict[str, Callable[[Task], Member | None]]
CHALLENGERS: Challengers = {"ngrams": _ngrams, "codes": _codes, "forest": Trees, "kernel": _kernel}
# Enough to tell, and quickly, that a linear model is too simple.
PROBES: Challengers = {"ngrams": _ngrams, "forest": lambda task: Trees(task, tuned.ROUGH_TREES)}
_RIVALS = {"ngrams": "a model on runs of characters", "forest": "a forest"}


class Fitted(NamedTuple):
    """A member, its out-of-fold logits, and the noise model that goes with them."""

    member: Member
    logits: np.ndarray
    noise_model: NoiseModel

    @property
    def loss(self) -> float:
        return likelihood.negative_log_likelihood(self.logits, self.noise_model.evidence)


class Stack(Steps):
    """Starts from a linear model, and adds the challengers if they gain clearly in a trial.

    Args:
      seed: Fixes the folds and all else that is random.
      revisions: How often T is revised.
      folder: Where long solves are kept.
    """

    def __init__(self, seed: int = 0, revisions: int = 0, folder: Path | None = None) -> None:
        self._seed, self._revisions, self._folder = seed, revisions, folder
        self._members: dict[str, Member] = {}

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        self._begin(dataset, noise_model)
        return revision.cross_validate(self, noise_model, self._revisions)

    def stored(self) -> Stored:
        """What `cross_validate` has chosen and fitted. A forest keeps nothing of that."""
        each = {n: m.stored() for n, m in self._members.items() if isinstance(m, Linear)}
        header: dict[str, Any] = {name: stored.header for name, stored in each.items()}
        arrays = {name: stored.arrays for name, stored in each.items()}
        header |= {"shares": self._shares, "stages": self._linear.stages}
        return Stored(header, arrays)

    def resume(self, dataset: Dataset, noise_model: NoiseModel, stored: Stored) -> bool:
        """Goes on from what `cross_validate` had `stored`. If it cannot, that must be called."""
        self._begin(dataset, noise_model)
        self._shares = stored.header["shares"]
        self._linear.stages = [stage | {"seconds": 0.0} for stage in stored.header["stages"]]
        makers = CHALLENGERS | {"linear": lambda _: self._linear}
        self._members = {name: cast(Member, makers[name](self._task)) for name in self._shares}
        return all(
            member.resume(Stored(stored.header[name], stored.arrays[name]))
            for name, member in self._members.items()
            if isinstance(member, Linear)
        )

    def _begin(self, dataset: Dataset, noise_model: NoiseModel) -> None:
        self._task = Task.of(dataset, noise_model.labels, self._seed, self._folder)
        self._linear = Linear(self._task, bases.Plain())
        self._members = {"linear": self._linear}
        self._shares = {"linear": 1.0}  # Each member's weight in the sum of logits.

    def fit(self, targets: Targets) -> Trained:
        if (targets.moved or 0) >= tuned.OVERTURNING:
            self._admit_all(targets.posterior)
        held_out = folds.held_out(self._task.fold, targets, self._held_out_logits)
        parts = {name: member.part(targets.posterior) for name, member in self._members.items()}
        predictor = StackPredictor(parts, self._shares)
        return Trained(predictor, held_out, self._linear.stages, {"learners": self._shares})

    def fit_labels(self, noise_model: NoiseModel) -> np.ndarray:
        return self._linear.fit_labels(noise_model)

    def fit_evidence(self, noise_model: NoiseModel) -> tuple[np.ndarray, NoiseModel]:
        first = Fitted(self._linear, *self._linear.fit_evidence(noise_model))
        fitted = {"linear": first} | self._joiners(first)
        self._tried = [entry.member for entry in fitted.values()]
        logits, noise_model = first[1:] if len(fitted) == 1 else self._kept(fitted)
        self._predicted = logits[self._task.trial].argmax(1)
        return logits, noise_model

    def label_logits(self, noise_model: NoiseModel) -> list[np.ndarray]:
        """Also of members without a share, which may be the best ones if there is no noise."""
        tried, self._tried = self._tried, []
        each = [logits for member in tried for logits in member.label_logits(noise_model)]
        return [*each, *categories.label_logits(self._task, noise_model.labels, self._predicted)]

    def fit_posterior(self, posterior: np.ndarray, noise_model: NoiseModel) -> np.ndarray:
        each = [
            self._shares[name] * member.fit_posterior(posterior, noise_model)
            for name, member in self._members.items()
        ]
        return sum(each[1:], each[0])

    def _joiners(self, first: Fitted) -> dict[str, Fitted]:
        won = _trial(self._task, first, CHALLENGERS)
        if len(self._task.trial) == len(first.logits):
            return won
        return _fit_all({name: CHALLENGERS[name] for name in won}, self._task, first.noise_model)

    def _kept(self, fitted: dict[str, Fitted]) -> tuple[np.ndarray, NoiseModel]:
        """Keeps the members that earn a share, and pools them."""
        shares = dict(zip(fitted, _pooled(list(fitted.values()))[0], strict=True))
        kept = {name: entry for name, entry in fitted.items() if shares[name] >= tuned.LEAST_SHARE}
        weights, logits, noise_model = _pooled(list(kept.values()))
        self._members = {name: entry.member for name, entry in kept.items()}
        self._shares = dict(zip(kept, weights.tolist(), strict=True))
        return logits, noise_model

    def _admit_all(self, posterior: np.ndarray) -> None:
        """Gold labels have overturned those that the trial was judged on. So all join, evenly.

        A new trial would favour whichever learner made the posterior, and the gold labels are too
        few to judge one.
        """
        for name, make in CHALLENGERS.items():
            if name not in self._members and (member := make(self._task)):
                member.join(posterior)
                self._members[name] = member
        self._shares = dict.fromkeys(self._members, 1 / len(self._members))

    def _held_out_logits(self, posterior: np.ndarray, rows: np.ndarray) -> np.ndarray:
        each = [member.held_out(posterior, rows) for member in self._members.values()]
        return np.tensordot([self._shares[name] for name in self._members], each, 1)


class LinearAlone(Stack):
    """A linear network, fitted by the solver. A quick trial says if that is too simple."""

    def __init__(self, plan: TrainingPlan, revisions: int = 0, folder: Path | None = None) -> None:
        super().__init__(plan.seed, revisions, folder)
        self._plan = plan

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        predictions = super().cross_validate(dataset, noise_model)
        pixels = self._has_pixels(dataset)
        advice = "an encoder, or a model such as lenet" if pixels else "the model auto"
        notes = [
            f"The labels are predicted clearly better with {_RIVALS[name]} than by the linear "
            f"model alone, which may take its own mistakes for wrong labels. Use {advice}."
            for name in self._beaten_by[:1]
        ]
        return replace(predictions, notes=notes)

    def _has_pixels(self, dataset: Dataset) -> bool:
        prepare = self._plan.network.pipeline
        return dataset.inputs.dtype != np.float32 or bool(prepare.mean or prepare.std)

    def _begin(self, dataset: Dataset, noise_model: NoiseModel) -> None:
        if self._has_pixels(dataset):
            prepared = self._plan.network.pipeline(np.asarray(dataset.inputs))
            dataset = replace(dataset, inputs=np.asarray(prepared))
        super()._begin(dataset, noise_model)

    def fit(self, targets: Targets) -> Trained:
        held_out = folds.held_out(self._task.fold, targets, self._held_out_logits)
        part = self._linear.part(targets.posterior)
        variables = {"params": {"Dense_0": {"kernel": part.kernel, "bias": part.bias}}}
        predictor = NetworkPredictor(self._plan.architecture, self._plan.network, variables)
        return Trained(predictor, held_out, self._linear.stages)

    def _joiners(self, first: Fitted) -> dict[str, Fitted]:
        self._beaten_by = list(_trial(self._task, first, PROBES))
        return {}


def _trial(task: Task, first: Fitted, challengers: Challengers) -> dict[str, Fitted]:
    """The challengers with a share in a stack that predicts the trial's labels clearly better."""
    rows, sample = task.trial, task.sample()
    alone = Fitted(first.member, first.logits[rows], first.noise_model.on(rows))
    # Against a linear model of more rows than theirs, challengers are often plainly useless.
    if challengers is CHALLENGERS and len(rows) < len(task.fold) and not _promising(sample, alone):
        return {}
    alone = Fitted(first.member, *alone.noise_model.calibrated(alone.logits))
    # A stack is calibrated once more, which with many classes gains by itself.
    before = Fitted(first.member, *alone.noise_model.calibrated(alone.logits)).loss
    fitted = _fit_all(challengers, sample, alone.noise_model)
    shares, logits, noise_model = _pooled([alone, *fitted.values()])
    after = likelihood.negative_log_likelihood(logits, noise_model.evidence)
    needed = _needed(before, noise_model.labels)
    if before - after < needed:
        # With few rows a class, a poor learner's T holds its own confusions, and hides them. So it
        # is charged for its pattern, and set against a stack whose T has none.
        pattern = _pattern_cost(alone)
        if pattern < needed:
            return {}
        shares, after = _under_even_noise([alone, *fitted.values()])
        if min(before + pattern, _under_even_noise([alone])[1]) - after < needed:
            return {}
    ranked = sorted(zip(shares[1:], fitted, strict=True), reverse=True)
    return {name: fitted[name] for share, name in ranked if share >= tuned.LEAST_SHARE}


def _pattern_cost(fitted: Fitted) -> float:
    model = fitted.noise_model
    posterior = evidence.posterior(likelihood.softmax(fitted.logits), model.evidence)
    return model.prior.pattern_cost(evidence.tally(posterior, model.labels))


def _under_even_noise(pool: list[Fitted]) -> tuple[np.ndarray, float]:
    """The members' shares and their loss, if mistakes go to all other classes alike."""
    model = max((entry.noise_model for entry in pool), key=lambda each: each.transition.trace())
    prior = replace(model.prior, kind="shared")
    model = replace(model, prior=prior, transition=prior.estimate(model.transition))
    shares, logits, model = pooling.pooled([entry.logits for entry in pool], model)
    return shares, likelihood.negative_log_likelihood(logits, model.evidence)


def _needed(before: float, labels: np.ndarray) -> float:
    """The nats that a stack must gain over a linear model whose loss is `before`."""
    guessing = -np.log(np.bincount(labels)[labels] / len(labels)).sum()
    return max(tuned.LEAST_GAIN, tuned.LEAST_GAIN_SHARE * (guessing - before))


def _promising(task: Task, alone: Fitted) -> bool:
    """Screening: whether challengers that only fit the labels, and undo T, gain a part of that.

    T stays the linear model's. Fitted again to so few rows, it would gain or lose by chance.
    """

    def unmixed(_: Member, noisy: np.ndarray) -> np.ndarray:
        return calibration.unmix(noisy, alone.noise_model.transition)

    each = _started(CHALLENGERS | PROBES, task, alone.noise_model, unmixed).values()
    known = alone.noise_model.evidence
    _, before = calibration.shares([alone.logits], known)
    _, after = calibration.shares([alone.logits, *each], known)
    return before - after >= tuned.SCREENING_SHARE * _needed(before, alone.noise_model.labels)


def _started(
    challengers: Challengers,
    task: Task,
    noise_model: NoiseModel,
    then: Callable[[Member, np.ndarray], T],
) -> dict[str, T]:
    """Step 1. `then` gets each challenger that beats chance, and its predictions."""

    def start(name: str) -> T | None:
        progress.begin(name)
        if not (member := challengers[name](task)):
            return None
        noisy = member.fit_labels(noise_model)
        # Holding a row out makes its label a little rarer. A learner that knows nothing else
        # is then wrong more often than chance, and its T̂ would turn that into being right.
        useful = intervals.beats_chance((noisy - noisy.mean(0)).argmax(1), noise_model.labels)
        return then(member, likelihood.softmax(noisy)) if useful else None

    # On a small table one of them leaves cores idle. On the devices they must take turns.
    widest = max(task.inputs.shape[1] + max(tuned.LANDMARKS, tuned.MOST_CODES), task.num_classes)
    small = task.texts is None and len(task.fold) * widest <= full_batch.MOST_ON_HOST
    results = (threads.each if small else map)(start, list(challengers))
    return {name: each for name, each in zip(challengers, results, strict=True) if each is not None}


def _fit_all(challengers: Challengers, task: Task, noise_model: NoiseModel) -> dict[str, Fitted]:
    """Steps 1 and 2, each with a T̂ of its own: a poorer learner's would mislead."""

    def corrected(member: Member, noisy: np.ndarray) -> Fitted:
        return Fitted(member, *member.fit_evidence(noise_model.counted(noisy)))

    return _started(challengers, task, noise_model, corrected)


def _pooled(pool: list[Fitted]) -> tuple[np.ndarray, np.ndarray, NoiseModel]:
    best = min(pool, key=lambda entry: entry.loss)
    return pooling.pooled([entry.logits for entry in pool], best.noise_model)
