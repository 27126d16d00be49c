"""Baselines that have no T, and use a loss between cross-entropy and the mean absolute error."""

import math
from dataclasses import dataclass

import jax
import jax.numpy as jnp

from trev_jax import losses
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.batch import Batch
from trev_jax.training.stage import Objective, Stage
from trev_jax.training.trainer import Trainer

# A, which stands for the logarithm of a one-hot label's zeros, as in the authors' code.
_LOG_ZERO = math.log(1e-4)


def gce(trainer: Trainer, recipe: Recipe, *, q: float = 0.7) -> Result:
    """Generalised cross-entropy, `(1 − g[y]^q) / q` (Zhang and Sabuncu, 2018).

    Near a `q` of 0 it is cross-entropy, and at 1 the mean absolute error. It is not truncated.
    """
    if not 0 < q <= 1:
        raise ValueError("gce needs a q above 0 and at most 1.")
    stage = Stage("train", GeneralisedCrossEntropy(q), recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model()))


def sce(trainer: Trainer, recipe: Recipe, *, alpha: float = 0.1, beta: float = 1.0) -> Result:
    """Symmetric cross-entropy, `−α · log g[y] − β · A · (1 − g[y])` (Wang et al., 2019).

    A stands for log 0, and is log 1e-4 as in the authors' code; another A only rescales β. Their
    `alpha` and `beta` are 0.01 and 1 for MNIST, and 6 and 0.1 for CIFAR-100.
    """
    if min(alpha, beta) < 0 or alpha == beta == 0:
        raise ValueError("sce needs an alpha and a beta of 0 or more, and not both 0.")
    stage = Stage("train", SymmetricCrossEntropy(alpha, beta), recipe.initialise)
    return Result.counted(trainer, trainer.run(stage, trainer.initial_model()))


@dataclass(frozen=True)
class GeneralisedCrossEntropy(Objective):
    q: float

    def __call__(self, batch: Batch, memory: None) -> tuple[jax.Array, None]:
        cross_entropy = losses.cross_entropy(batch.logits(), batch.labels)
        return -jnp.expm1(-self.q * cross_entropy) / self.q, None


@dataclass(frozen=True)
class SymmetricCrossEntropy(Objective):
    alpha: float
    beta: float

    def __call__(self, batch: Batch, memory: None) -> tuple[jax.Array, None]:
        cross_entropy = losses.cross_entropy(batch.logits(), batch.labels)
        reverse = -_LOG_ZERO * (1 - jnp.exp(-cross_entropy))
        return self.alpha * cross_entropy + self.beta * reverse, None
