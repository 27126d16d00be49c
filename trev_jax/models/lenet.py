"""LeNet-5, as the paper uses it on MNIST."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from trev_jax.models import pooled_conv
from trev_jax.models.products import by_kernel

# A CPU takes the batch in pieces of this size: they fit its cache, and can run side by side.
_PIECE = 64


class LeNet(nn.Module):
    """6 and 16 filters of 5×5, each with ReLU and 2×2 max pooling, then dense 120 and 84.

    Attributes:
      num_classes: The number of logits.
      dtype: The type of the activations. Parameters and logits are float32.
      products: Whether convolutions are matrix products, by default on a CPU only. Both forms
        have the same parameters. Products are float32 whatever `dtype` is: a Fourier transform
        loses digits that bfloat16 cannot spare.
    """

    num_classes: int
    dtype: DTypeLike = jnp.float32
    products: bool | None = None

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if x.ndim != 4 or min(x.shape[1:3]) < 12:
            raise ValueError(f"LeNet needs pictures of 12×12 or more; got shape {x.shape[1:]}.")
        products = jax.default_backend() == "cpu" if self.products is None else self.products
        if products and not self.is_initializing():
            return _by_products(self.variables["params"], x.astype(jnp.float32))
        for features, padding in ((6, 2), (16, 0)):
            x = nn.Conv(features, (5, 5), padding=padding, dtype=self.dtype)(x)
            x = nn.max_pool(nn.relu(x), (2, 2), (2, 2))
        x = x.reshape(len(x), -1)
        for width in (120, 84):
            x = nn.relu(nn.Dense(width, dtype=self.dtype)(x))
        return nn.Dense(self.num_classes, dtype=self.dtype)(x).astype(jnp.float32)


def _by_products(params: Mapping[str, Any], images: jax.Array) -> jax.Array:
    """The same function, with the batch as the last axis throughout."""
    height, width = (side // 2 for side in images.shape[1:3])
    mixing = pooled_conv.spectrum(params["Conv_1"]["kernel"], height, width)

    def features(piece: jax.Array) -> jax.Array:
        x = pooled_conv.batch_last(piece, padding=2)
        x = pooled_conv.by_patches(x, **params["Conv_0"])
        return pooled_conv.by_frequencies(x, mixing, params["Conv_1"]["bias"]).reshape(
            -1, len(piece)
        )

    def dense(name: str, x: jax.Array) -> jax.Array:
        return by_kernel(params[name]["kernel"], x) + params[name]["bias"][:, None]

    pieces = jnp.split(images, list(range(_PIECE, len(images), _PIECE)))
    x = jnp.concatenate([features(piece) for piece in pieces], axis=1)
    return dense("Dense_2", nn.relu(dense("Dense_1", nn.relu(dense("Dense_0", x))))).T
