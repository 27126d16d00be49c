"""Which learner `auto` runs its loop on, for each kind of model."""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np

from trev_jax.methods.auto import blend, deep, linear, own
from trev_jax.methods.auto.learner import Task, folds
from trev_jax.methods.auto.loop import revise
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.trainer import Trainer
from trev_jax.transition import tuned

_RIVALS = {"ngrams": "a model on runs of characters", "forest": "a forest"}


def auto(trainer: Trainer, recipe: Recipe) -> Result:
    """Learns T from out-of-fold predictions of the trainer's network. It needs no anchor points."""
    if not (linear.solves(trainer.network) and isinstance(trainer.data.inputs, np.ndarray)):
        return revise(deep.Deep(trainer, recipe), trainer.data, recipe)
    learner = blend.LinearAlone(_task(trainer), recipe.revisions)
    result = revise(learner, trainer.data, recipe)
    trainer.stages += learner.linear.stages
    if not learner.beaten_by:
        return result
    advice = "the model auto" if _standardised(trainer) else "an encoder, or a model such as lenet"
    note = (
        f"The labels are predicted clearly better with {_RIVALS[learner.beaten_by[0]]} than by the "
        f"linear model alone, which may take its own mistakes for wrong labels. Use {advice}."
    )
    return dataclasses.replace(result, notes=(*result.notes, note))


def with_chosen_learners(trainer: Trainer, recipe: Recipe) -> Result:
    """`auto` with `model="auto"`."""
    # A blend takes standardised features. Pixels go to the linear network, which prepares them.
    if not (linear.solves(trainer.network) and _standardised(trainer)):
        return auto(trainer, recipe)
    learner = blend.Blend(_task(trainer), recipe.revisions)
    result = revise(learner, trainer.data, recipe)
    trainer.stages += learner.linear.stages
    return dataclasses.replace(result, facts={"learners": learner.shares})


def with_own(model: Any, classes: np.ndarray, trainer: Trainer, recipe: Recipe) -> Result:
    """`auto` with a scikit-learn classifier."""
    learner = own.Own(model, classes, trainer.data, trainer.rng("folds"))
    result = revise(learner, trainer.data, recipe)
    return dataclasses.replace(result, notes=(*result.notes, *learner.notes))


def _standardised(trainer: Trainer) -> bool:
    """Whether the inputs are features already, and not pixels for the network to prepare."""
    pipeline = trainer.network.pipeline
    return trainer.data.inputs.dtype == np.float32 and not (pipeline.mean or pipeline.std)


def _task(trainer: Trainer) -> Task:
    data, inputs = trainer.data, np.asarray(trainer.data.inputs)
    if not _standardised(trainer):
        inputs = np.asarray(trainer.network.pipeline(jnp.asarray(inputs)))
    groups = np.arange(len(inputs)) if data.groups is None else data.groups
    return Task(
        inputs.reshape(len(inputs), -1),
        data.raw,
        data.num_classes,
        np.unique(groups, return_inverse=True)[1],
        folds(data, trainer.rng("folds"), tuned.FOLDS),
        data.weights,
        trainer.rng,
    )
