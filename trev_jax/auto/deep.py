"""`auto`'s learner for any network: one run, in which `online` supplies the targets."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from trev_jax import online
from trev_jax.auto import folds
from trev_jax.core import tuned
from trev_jax.core.dataset import Dataset
from trev_jax.core.learner import Targets, Trained
from trev_jax.core.noise_model import NoiseModel, Predictions
from trev_jax.methods import trusted
from trev_jax.methods.base import Recipe
from trev_jax.noise import likelihood
from trev_jax.noise.models import OverlappingVotes
from trev_jax.training import distortions
from trev_jax.training.batch import Batch
from trev_jax.training.plan import TrainingPlan
from trev_jax.training.stage import Objective, Stage
from trev_jax.training.state import Model
from trev_jax.training.trainer import Trainer


class Memory(NamedTuple):
    """`online`'s state, and every row's logits when the warm-up on the given labels ended."""

    state: online.State
    label_logits: Any


@dataclass(frozen=True)
class OnlineObjective(Objective):
    """The cross-entropy of `online`'s targets. A second view is distorted, and mixed by MixUp."""

    second_view: bool

    def __call__(self, batch: Batch, memory: Memory) -> tuple[jax.Array, Memory]:
        logits = batch.logits()
        targets, state = online.update(memory.state, batch.rows, logits)
        return _loss(batch, logits, targets, self.second_view), memory._replace(state=state)

    def before_epoch(self, trainer: Trainer, model: Model, epoch: int) -> Memory:
        if epoch != model.memory.state.warmup:
            return model.memory
        return model.memory._replace(label_logits=trainer.logits(model))

    def transition(self, memory: Memory) -> jax.Array:
        return memory.state.transition


@dataclass(frozen=True)
class FixedTargets(Objective):
    """The same for the soft labels that the stage is given."""

    second_view: bool

    def __call__(self, batch: Batch, memory: None) -> tuple[jax.Array, None]:
        return _loss(batch, batch.logits(), batch.labels, self.second_view), memory


def _loss(batch: Batch, logits: jax.Array, targets: jax.Array, second_view: bool) -> jax.Array:
    loss = optax.softmax_cross_entropy(logits, targets)
    if not second_view:
        return loss
    share = jax.random.beta(batch.key, tuned.MIXUP, tuned.MIXUP)
    # The batch is shuffled already, so its reverse pairs the examples at random.
    views = batch.view(1, strong=True), targets
    inputs, mixed = (share * each + (1 - share) * each[::-1] for each in views)
    return (loss + optax.softmax_cross_entropy(batch.logits(inputs), mixed)) / 2


def _gain(logits: np.ndarray, noise_model: NoiseModel, label_logits: np.ndarray) -> float:
    """The nats a row by which `logits` with T predict the labels better than `label_logits`."""
    as_given = likelihood.negative_log_likelihood(label_logits, noise_model.soft_labels)
    through_t = likelihood.negative_log_likelihood(logits, noise_model.evidence)
    return (as_given - through_t) / len(logits)


class Deep:
    """Any network, for the epochs of `recipe.initialise`.

    It is trained once, and a row is judged by the running mean of its predictions, each made before
    the step on that row. Where it costs little, there is such a run for each fold instead. The rows
    are then judged out of fold, and the classifier is trained on their posteriors.
    """

    def __init__(self, plan: TrainingPlan, recipe: Recipe) -> None:
        self._plan, self._recipe = plan, recipe

    def cross_validate(self, dataset: Dataset, noise_model: NoiseModel) -> Predictions:
        self._trainer = trainer = self._plan.trainer(dataset, noise_model.labels)
        self._model = trainer.initial_model()
        size = sum(leaf.size for leaf in jax.tree.leaves(self._model.params["network"]))
        stage = self._stage(size)
        fold = folds.stratified(
            noise_model.labels, dataset.groups, trainer.rng("folds"), tuned.FOLDS
        )
        self._in_folds = size * len(fold) <= tuned.AFFORDABLE and fold.max() == tuned.FOLDS - 1
        if self._in_folds:
            logits, (state, label_logits) = self._out_of_fold(stage, noise_model, fold)
        else:
            self._model = self._run(trainer, stage, self._model, noise_model)
            state, label_logits = self._model.memory
            logits = np.array(np.log(state.mean), order="F")
            if (unseen := np.flatnonzero(~state.sums.any(1))).size:
                logits[unseen] = trainer.logits(self._model, unseen)

        if isinstance(noise_model, OverlappingVotes):  # They show their noise by themselves.
            return Predictions(logits, transition_initial=noise_model.transition)
        model = noise_model.with_transition(np.asarray(state.transition, float))
        rivals = [np.asfortranarray(label_logits)]
        if not self._in_folds and _gain(logits, model, label_logits) > tuned.OUTGROWN:
            rivals = []
        first = np.asarray(state.transition_initial, float)
        return Predictions(logits, label_logits=rivals, noise_model=model, transition_initial=first)

    def fit(self, targets: Targets) -> Trained:
        model, recipe, data = self._model, self._recipe, self._trainer.data
        repaired = targets.moved is not None
        if self._in_folds or repaired:
            # It takes a whole schedule to unlearn consistent mistakes.
            whole = self._in_folds or (targets.moved or 0) >= tuned.OVERTURNING
            schedule = recipe.initialise if whole else recipe.fine_tune
            loss = FixedTargets(self.second_view)
            stage = Stage("finish", loss, schedule, keep="last", average=self._average)
            model = model.with_transition(targets.fit.transition)
            model = self._trainer.run(stage, model, targets=targets.posterior)
        # Hand-picked rows are the hardest, and tuning on them alone would skew the network.
        if not repaired and data.trusted and data.trusted.random_sample:
            model = trusted.fine_tune(self._trainer, recipe, model)
        held_out = targets.fit.predicted
        if not self._in_folds:
            held_out[data.train] = -1
        predictor = self._plan.predictor(model)
        return Trained(predictor, held_out if held_out.max() >= 0 else None, self._trainer.stages)

    def _out_of_fold(
        self, stage: Stage, noise_model: NoiseModel, fold: np.ndarray
    ) -> tuple[np.ndarray, Memory]:
        """Each row's logits, at the end and after the warm-up, and the last fold's state."""
        trainer, shape = self._trainer, (len(fold), self._trainer.data.num_classes)
        logits, label_logits = (np.empty(shape, np.float32, "F") for _ in range(2))
        for number in range(tuned.FOLDS):
            rows = np.flatnonzero(fold == number)
            part = replace(trainer.data, train=np.flatnonzero(fold != number), validation=rows)
            named = replace(stage, name=f"{stage.name}_fold{number + 1}")
            start = trainer.initial_model(draw=number + 1)
            model = self._run(trainer.on(part), named, start, noise_model)
            logits[rows] = trainer.logits(model, rows)
            label_logits[rows] = model.memory.label_logits[rows]
        return logits, model.memory._replace(label_logits=label_logits)

    def _stage(self, parameters: int) -> Stage:
        schedule, second_view = self._recipe.initialise, self._recipe.second_view
        if second_view is None:
            large = parameters >= tuned.LARGE_NETWORK and schedule.epochs >= tuned.LONG_RUN
            second_view = large and distortions.suit(self._trainer.data.inputs)
        self.second_view, self._average = second_view, tuned.AVERAGED_EPOCHS * second_view
        loss = OnlineObjective(second_view)
        return Stage("train", loss, schedule, keep="last", average=self._average)

    def _run(self, trainer: Trainer, stage: Stage, start: Model, noise_model: NoiseModel) -> Model:
        annotations = noise_model.annotations
        state = online.init(
            np.where(annotations.imputed, -1, noise_model.labels),
            trainer.data.num_classes,
            stage.schedule.epochs,
            gold=annotations.trusted.classes,
            evidence=noise_model.evidence if isinstance(noise_model, OverlappingVotes) else None,
            zeros=noise_model.prior.zeros,
            revisions=self._recipe.revisions,
            epoch_size=trainer.epoch_size,
        )
        return trainer.run(stage, start, memory=Memory(state, np.zeros_like(state.sums)))
