"""What `auto` trains: a classifier for each fold, and one for all rows.

Arrays over examples are (classes, examples).
"""

import dataclasses
import time
from dataclasses import dataclass
from typing import Any, Protocol

import jax
import numpy as np
import optax

from trev_jax import losses
from trev_jax.data.dataset import NoisyData
from trev_jax.methods import trusted
from trev_jax.methods.base import Recipe
from trev_jax.models.dense import MLP
from trev_jax.training import full_batch
from trev_jax.training.stage import Loss, Schedule, Stage
from trev_jax.training.state import Model
from trev_jax.training.trainer import Trainer
from trev_jax.transition import likelihood
from trev_jax.transition.priors import Prior

FOLDS = 3
# Folds make a network three times as dear. They are used up to this many rows × parameters.
_AFFORDABLE = 1e9


class Learner(Protocol):
    """Each fit goes on from the last, and returns logits that are out of fold if it can."""

    revisions: int

    def fit_labels(self) -> np.ndarray:
        """Minimises the cross-entropy of the given labels."""

    def fit_forward(self, transition: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
        """Minimises the forward loss from this T. Also returns the T that it ends with."""

    def fit_posterior(self, posterior: np.ndarray, transition: np.ndarray) -> np.ndarray:
        """Minimises the cross-entropy of soft labels, which `transition` led to."""

    def classifier(self, posterior: np.ndarray) -> Model:
        """The classifier of all rows."""


def learner(trainer: Trainer, recipe: Recipe) -> Learner:
    """The full-batch solver for a plain linear model, and otherwise the trainer's stages."""
    module, pipeline = trainer.network.module, trainer.network.pipeline
    linear = isinstance(module, MLP) and not module.hidden and module.use_bias
    fixed = isinstance(trainer.data.inputs, np.ndarray) and not pipeline.augments
    return Linear(trainer, recipe) if linear and fixed else Deep(trainer, recipe)


def folds(data: NoisyData, rng: np.random.Generator) -> np.ndarray:
    """A fold for each row. Groups stay whole, and each label is spread evenly."""
    groups = np.arange(len(data.labels)) if data.groups is None else data.groups
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort((rng.random(len(first)), data.labels[first]))
    return (order.argsort() % FOLDS)[group]


class Linear:
    """A linear model, whose L2 penalty is chosen by the out-of-fold likelihood of the labels."""

    def __init__(self, trainer: Trainer, recipe: Recipe) -> None:
        data, self._trainer = trainer.data, trainer
        self.revisions = recipe.revisions or 2
        self._labels, fold = data.labels, folds(data, trainer.rng("folds"))
        self._features = full_batch.Features.of(self._prepared(data.inputs), fold)
        self._learners = [[k for k in range(FOLDS) if k != fold] for fold in range(FOLDS)]
        scatter = self._features.scatter
        self._weights = np.zeros((FOLDS, data.num_classes, len(scatter) + 1))
        self._penalty = 2 * float(scatter.sum()) / len(data.labels) or 1.0
        # Below this the penalty holds back no direction that the features really span.
        self._least = scatter[scatter >= 1e-6 * scatter.max()].min() / data.num_classes / 100

    def fit_labels(self) -> np.ndarray:
        identity = np.eye(self._trainer.data.num_classes)
        return self._fit("estimate", identity[:, self._labels], True, self._penalty)

    def fit_forward(self, transition: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
        tried = []
        for rung, penalty in enumerate(self._penalty / 4.0 ** np.arange(8)):
            logits = self._fit("initialise", transition[:, self._labels], False, penalty)
            logits, transition = likelihood.calibrate(logits, self._labels, transition, prior)
            surprise = likelihood.surprise(logits, self._labels, transition)
            # A weaker penalty has to earn a nat.
            tried.append((surprise + rung, penalty, self._weights, logits, transition))
            best = min(tried, key=lambda attempt: attempt[0])
            if tried[-1][0] > best[0] + 10 or (rung and penalty < self._least):
                break
        _, self._penalty, self._weights, logits, transition = best
        # Soft labels are far less noisy than given ones, and need less of a penalty.
        self._penalty /= 8
        return logits, transition

    def fit_posterior(self, posterior: np.ndarray, transition: np.ndarray) -> np.ndarray:
        return self._fit("revise", posterior, True, self._penalty)

    def classifier(self, posterior: np.ndarray) -> Model:
        # Twins on every row, so that the compiled code serves again.
        self._learners = [self._learners[-1]] * FOLDS
        self._weights = np.repeat(self._weights.mean(0, keepdims=True), FOLDS - 1, axis=0)
        self._solve("revise", posterior, True, self._penalty)
        network = {"Dense_0": self._features.dense(self._weights[0])}
        return Model({"network": network}, {"network": {}}, None)

    def _prepared(self, inputs: Any) -> np.ndarray:
        pipeline = self._trainer.network.pipeline
        if inputs.dtype != np.float32 or pipeline.mean or pipeline.std:
            inputs = np.asarray(pipeline(inputs))
        return inputs.reshape(len(inputs), -1)

    def _fit(self, name: str, targets: np.ndarray, soft: bool, penalty: float) -> np.ndarray:
        self._solve(name, targets, soft, penalty)
        return self._features.held_out_logits(self._weights)

    def _solve(self, name: str, targets: np.ndarray, soft: bool, penalty: float) -> None:
        began, stages = time.perf_counter(), self._trainer.stages
        self._weights, passes = full_batch.solve(
            self._features, self._weights, self._learners, targets, soft, penalty
        )
        if not stages or stages[-1]["name"] != name:
            stages.append({"name": name, "epochs": 0, "best_epoch": 0, "seconds": 0.0})
        stages[-1]["best_epoch"] = stages[-1]["epochs"] = stages[-1]["epochs"] + passes
        stages[-1]["seconds"] += time.perf_counter() - began


@dataclass(frozen=True)
class _Stretch(Schedule):
    """Some epochs of a longer schedule, from epoch `first`."""

    whole: Schedule = Schedule(1, 1.0)
    first: int = 0

    def rates(self, epoch: int, steps: int) -> np.ndarray:
        return self.whole.rates(self.first + epoch, steps)


def _soft_cross_entropy(logits: jax.Array, targets: jax.Array, transition: jax.Array) -> Any:
    return optax.softmax_cross_entropy(logits, targets)


class Deep:
    """Any network. The forward loss and the revisions share the epochs of `recipe.initialise`."""

    def __init__(self, trainer: Trainer, recipe: Recipe) -> None:
        data, self._recipe, self._trainer = trainer.data, recipe, trainer
        self._models, self._trainers = [trainer.initial_model()], {"": trainer}
        size = sum(leaf.size for leaf in jax.tree.leaves(self._models[0].params["network"]))
        fold = folds(data, trainer.rng("folds"))
        if size * len(fold) <= _AFFORDABLE and fold.max() == FOLDS - 1:
            for number in range(FOLDS):
                train, held_out = np.flatnonzero(fold != number), np.flatnonzero(fold == number)
                part = dataclasses.replace(data, train=train, validation=held_out)
                self._trainers[f"_fold{number + 1}"] = trainer.on(part)
                self._models.append(trainer.initial_model(draw=number + 1))
        epochs = recipe.initialise.epochs
        self.revisions = recipe.revisions or min(4, max(epochs - 1, 1))
        self._ends = np.linspace(0, epochs, self.revisions + 2).astype(int).tolist()
        self._done = 0

    def fit_labels(self) -> np.ndarray:
        identity = np.eye(self._trainer.data.num_classes)
        return self._fit("estimate", losses.cross_entropy, self._recipe.estimate, identity)

    def fit_forward(self, transition: np.ndarray, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
        return self._fit("initialise", losses.forward, self._stretch(), transition), transition

    def fit_posterior(self, posterior: np.ndarray, transition: np.ndarray) -> np.ndarray:
        name, targets = f"revise{self._done}", np.ascontiguousarray(posterior.T)
        return self._fit(name, _soft_cross_entropy, self._stretch(), transition, targets)

    def classifier(self, posterior: np.ndarray) -> Model:
        vouched = self._trainer.data.trusted
        # Corrections are the hardest examples, and tuning on them alone would skew the network.
        if vouched and vouched.random_sample:
            return trusted.fine_tune(self._trainer, self._recipe, self._models[0])
        return self._models[0]

    def _stretch(self) -> Schedule:
        whole, (first, end) = self._recipe.initialise, self._ends[self._done : self._done + 2]
        self._done += 1
        return _Stretch(**{**vars(whole), "epochs": max(end - first, 1)}, whole=whole, first=first)

    def _fit(
        self,
        name: str,
        loss: Loss,
        schedule: Schedule,
        transition: np.ndarray,
        targets: np.ndarray | None = None,
    ) -> np.ndarray:
        data = self._trainer.data
        logits = np.empty((data.num_classes, len(data.labels)), np.float32)
        for number, (suffix, trainer) in enumerate(self._trainers.items()):
            stage = Stage(name + suffix, loss, schedule, keep="loss" if targets is None else "last")
            model = self._models[number].with_transition(transition)
            self._models[number] = model = trainer.run(stage, model, targets=targets)
            if number:
                logits[:, trainer.data.validation] = trainer.logits(
                    model, trainer.data.validation
                ).T
            elif len(self._models) == 1:
                logits[:] = trainer.logits(model).T
        return logits
