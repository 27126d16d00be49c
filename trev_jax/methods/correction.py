"""Plain cross-entropy, and the other baselines that correct the loss with a fixed T̂."""

import numpy as np

from trev_jax import losses
from trev_jax.methods.base import Recipe, Result
from trev_jax.methods.t_revision import from_anchors, noisy_classifier
from trev_jax.noise import estimators
from trev_jax.training.stage import Stage
from trev_jax.training.trainer import Trainer

# Below this singular value, T̂⁻¹ scales some losses a hundredfold and training cannot follow.
_NEARLY_SINGULAR = 0.01


def ce(trainer: Trainer, recipe: Recipe) -> Result:
    """Cross-entropy on the noisy labels, as if they were right."""
    stage = Stage("train", losses.cross_entropy, recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model()))


def backward(trainer: Trainer, recipe: Recipe) -> Result:
    """The backward loss with T̂ from anchors (Patrini et al., 2017). T̂ must be invertible.

    To keep it stable, the learning rate is scaled by T̂'s smallest singular value. If that is below
    0.01, T̂ is refused.
    """
    model = noisy_classifier(trainer, recipe)
    estimate = from_anchors(trainer, recipe, trainer.posterior(model, trainer.data.train))
    smallest = np.linalg.svd(estimate, compute_uv=False)[-1]
    if smallest < _NEARLY_SINGULAR:
        raise ValueError(
            f"The estimated T is singular or nearly so (smallest singular value {smallest:.1g}): "
            "the labels barely tell some classes apart. The backward loss needs its inverse; "
            "forward and reweight do not."
        )
    # The loss is about 1/smallest times steeper than cross-entropy along its worst direction.
    schedule = recipe.initialise
    schedule = schedule.replace(learning_rate=schedule.learning_rate * float(min(smallest, 1)))
    stage = Stage("initialise", losses.backward, schedule)
    return Result.of(trainer, trainer.run(stage, model.with_transition(estimate)))


def dual_t(trainer: Trainer, recipe: Recipe) -> Result:
    """The forward loss with T̂ as a product of two easier estimates (Yao et al., 2020)."""
    model, train = noisy_classifier(trainer, recipe), trainer.data.train
    posterior = trainer.posterior(model, train)
    # True classes to predicted ones by anchors, and those to given labels by counting.
    counted = estimators.from_counts(posterior, trainer.data.labels[train])
    estimate = from_anchors(trainer, recipe, posterior) @ counted
    stage = Stage("initialise", losses.forward, recipe.initialise)
    return Result.of(trainer, trainer.run(stage, model.with_transition(estimate)))
