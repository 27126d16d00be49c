"""Early-learning regularisation (Liu et al., 2020): a network is held to its past predictions."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from trev_jax import losses
from trev_jax.core.noisy_data import NoisyData
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.batch import Batch
from trev_jax.training.stage import Objective, Stage
from trev_jax.training.trainer import Trainer

# Probabilities stay this far from 0 and 1, which bounds the regulariser.
_MARGIN = 1e-4


def elr(
    trainer: Trainer, recipe: Recipe, *, strength: float = 3.0, momentum: float = 0.7
) -> Result:
    """Cross-entropy plus `λ · log(1 − g · t)`, where t is a moving average of the example's g.

    For asymmetric noise, the authors take a `strength` of 1 and a `momentum` of 0.9.

    Args:
      trainer: Holds the data.
      recipe: Holds the schedule, `initialise`.
      strength: λ.
      momentum: β, the share of t that is kept at each visit.
    """
    if strength < 0 or not 0 <= momentum < 1:
        raise ValueError("elr needs a strength of 0 or more, and a momentum from 0 to below 1.")
    stage = Stage("train", EarlyLearning(strength, momentum), recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model()))


@dataclass(frozen=True)
class EarlyLearning(Objective):
    """Its memory is the targets t, (rows, classes)."""

    strength: float
    momentum: float

    def init(self, data: NoisyData) -> np.ndarray:
        return np.zeros((len(data.labels), data.num_classes), np.float32)

    def __call__(self, batch: Batch, memory: jax.Array) -> tuple[jax.Array, jax.Array]:
        logits = batch.logits()
        posterior = jnp.clip(jax.nn.softmax(logits), _MARGIN, 1 - _MARGIN)
        latest = jax.lax.stop_gradient(posterior / posterior.sum(axis=1, keepdims=True))
        targets = self.momentum * memory[batch.rows] + (1 - self.momentum) * latest
        regulariser = jnp.log1p(-jnp.sum(targets * posterior, axis=1))
        loss = losses.cross_entropy(logits, batch.labels) + self.strength * regulariser
        return loss, memory.at[batch.rows].set(targets)
