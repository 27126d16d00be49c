"""Sparse over-parameterisation (Liu et al., 2022): each example learns its own label's error."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np

from trev_jax.core.noisy_data import NoisyData
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.batch import Batch
from trev_jax.training.stage import Objective, Stage
from trev_jax.training.state import Model
from trev_jax.training.trainer import Trainer

_INITIAL_DEVIATION = 1e-8
_LEAST_PROBABILITY = 1e-4


def sop(trainer: Trainer, recipe: Recipe, *, u_rate: float = 10.0, v_rate: float = 10.0) -> Result:
    """Fits a label as `g + u² − v²`, with u on the given class and v on the others.

    As in the authors' code, cross-entropy trains the network and u, and a squared error trains u
    and v. SOP+'s terms for consistency and class balance are left out. u and v start near 1e-8, so
    they take longer to matter at a larger batch than the published 128. For CIFAR-100 the authors'
    rates are 1 and 10, or with asymmetric noise 0.1 and 100.

    Args:
      trainer: Holds the data.
      recipe: Holds the network's schedule, `initialise`.
      u_rate: The learning rate of u, by plain SGD on the batch's mean loss.
      v_rate: That of v.
    """
    if min(u_rate, v_rate) < 0:
        raise ValueError("sop needs a u_rate and a v_rate of 0 or more.")
    stage = Stage("train", SparseNoise(u_rate, v_rate), recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model()))


@dataclass(frozen=True)
class SparseNoise(Objective):
    """Its memory is `u`, (rows, 1), and `v`, (rows, classes)."""

    u_rate: float
    v_rate: float

    def init(self, data: NoisyData) -> dict[str, np.ndarray]:
        return {
            "u": np.zeros((len(data.labels), 1), np.float32),
            "v": np.zeros((len(data.labels), data.num_classes), np.float32),
        }

    def before_epoch(self, trainer: Trainer, model: Model, epoch: int) -> dict[str, np.ndarray]:
        if epoch > 0:
            return model.memory
        return {
            name: trainer.rng("sop", name).normal(0, _INITIAL_DEVIATION, zeros.shape)
            for name, zeros in model.memory.items()
        }

    def __call__(
        self, batch: Batch, memory: dict[str, jax.Array]
    ) -> tuple[jax.Array, dict[str, jax.Array]]:
        u, v, rows = memory["u"], memory["v"], batch.rows
        loss, (u_gradient, v_gradient) = jax.value_and_grad(_mean_loss, argnums=(0, 1))(
            u[rows], v[rows], batch.logits(), batch.labels
        )
        return loss, {
            "u": u.at[rows].add(-self.u_rate * u_gradient),
            "v": v.at[rows].add(-self.v_rate * v_gradient),
        }


def _mean_loss(u: jax.Array, v: jax.Array, logits: jax.Array, labels: jax.Array) -> jax.Array:
    """Cross-entropy, which trains the network and u, plus a squared error, which trains u and v."""
    given = jax.nn.one_hot(labels, logits.shape[1])
    added, removed = jnp.minimum(u**2, 1) * given, jnp.minimum(v**2, 1) * (1 - given)

    noisy = jax.nn.softmax(logits) + added - jax.lax.stop_gradient(removed)
    noisy = jnp.maximum(noisy, _LEAST_PROBABILITY)
    chance = jnp.sum(noisy * given, axis=1) / noisy.sum(axis=1)
    cross_entropy = -jnp.log(jnp.maximum(chance, _LEAST_PROBABILITY))

    predicted = jax.nn.one_hot(logits.argmax(axis=1), logits.shape[1])
    squared_error = jnp.sum((predicted + added - removed - given) ** 2, axis=1)
    return jnp.mean(cross_entropy + squared_error)
