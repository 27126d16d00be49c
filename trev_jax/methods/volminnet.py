"""VolMinNet (Li et al., 2021): the T of least volume that explains the noisy posterior."""

import jax
import jax.numpy as jnp
import numpy as np

from trev_jax import losses
from trev_jax.methods.base import Recipe, Result
from trev_jax.training.stage import Stage
from trev_jax.training.trainer import Trainer

_VOLUME_WEIGHT = 1e-4


def volminnet(trainer: Trainer, recipe: Recipe) -> Result:
    """Learns the classifier and T together from the start. It needs no anchor points.

    The loss is the forward loss plus `1e-4 · log |det T|`. T is learned by Adam at 0.01, and the
    epoch of the lowest noisy validation loss is kept.
    """
    classes = trainer.data.num_classes
    # The published starts, -2 for 10 classes and -4.5 for 100, joined on a logarithmic scale.
    logit = -2 - 2.5 * max(np.log10(classes / 10), 0)
    start = trainer.initial_model().with_transition(np.full((classes, classes), logit), matrix)
    adam = recipe.volminnet.replace(optimiser="adam", learning_rate=0.01, weight_decay=0.0)
    model = trainer.run(Stage("train", loss, recipe.volminnet, slack=adam, keep="loss"), start)
    initial, learned = np.asarray(start.matrix, float), np.asarray(model.matrix, float)
    return Result(model, initial, learned - initial, trainer.posterior(model))


def matrix(start: jax.Array, change: jax.Array) -> jax.Array:
    """1 on the diagonal and `sigmoid(start + change)` elsewhere, with the rows normalised."""
    weights = jnp.where(jnp.eye(len(start), dtype=bool), 1, jax.nn.sigmoid(start + change))
    return weights / weights.sum(axis=1, keepdims=True)


def loss(logits: jax.Array, labels: jax.Array, transition: jax.Array) -> jax.Array:
    """The forward loss plus `1e-4 · log |det T|`."""
    volume = jnp.linalg.slogdet(transition)[1]
    return losses.forward(logits, labels, transition) + _VOLUME_WEIGHT * volume
