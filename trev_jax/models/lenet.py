"""LeNet-5, as the paper uses it on MNIST."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from trev_jax.models.pooled_conv import batch_last, pooled_conv

# A CPU takes the batch in pieces of this size: they fit its cache, and can run side by side.
_PIECE = 64


class LeNet(nn.Module):
    """6 and 16 filters of 5×5, each with ReLU and 2×2 max pooling, then dense 120 and 84.

    Attributes:
      num_classes: The number of logits.
      dtype: The type of the activations. Parameters and logits are float32.
      products: Whether convolutions are matrix products, by default on a CPU only. Both forms
        have the same parameters.
    """

    num_classes: int
    dtype: DTypeLike = jnp.float32
    products: bool | None = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if x.ndim != 4 or min(x.shape[1:3]) < 12:
            raise ValueError(f"LeNet needs pictures of 12×12 or more; got shape {x.shape[1:]}.")
        convolutions = [
            nn.Conv(6, (5, 5), padding=2, dtype=self.dtype),
            nn.Conv(16, (5, 5), padding=0, dtype=self.dtype),
        ]
        products = jax.default_backend() == "cpu" if self.products is None else self.products
        if products and not self.is_initializing():
            pieces = jnp.split(x.astype(self.dtype), list(range(_PIECE, len(x), _PIECE)))
            x = jnp.concatenate([_by_products(piece, convolutions) for piece in pieces], axis=1).T
        else:
            for convolution in convolutions:
                x = nn.max_pool(nn.relu(convolution(x)), (2, 2), (2, 2))
            x = x.reshape(len(x), -1)
        for width in (120, 84):
            x = nn.relu(nn.Dense(width, dtype=self.dtype)(x))
        return nn.Dense(self.num_classes, dtype=self.dtype)(x).astype(jnp.float32)


def _by_products(images: jax.Array, convolutions: list[nn.Conv]) -> jax.Array:
    x = batch_last(images, padding=2)
    for convolution in convolutions:
        params = jax.tree.map(lambda leaf: leaf.astype(images.dtype), convolution.variables)
        x = nn.relu(pooled_conv(x, **params["params"]))
    return x.reshape(-1, len(images))
