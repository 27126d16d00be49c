"""A 5×5 convolution with 2×2 max pooling as one matrix product, for the CPU.

XLA's CPU gradients of convolution and pooling are slow, and its matrix product is fast. The four
outputs of a pooling window all come from one 6×6 patch, so one product gives the four, for 36/25
of the needed arithmetic. Activations are (rows, columns, channels, batch): with the batch last,
patches are copies of whole vectors and pooling is an element-wise maximum of four slabs.
"""

import jax
import jax.numpy as jnp
import numpy as np


def batch_last(images: jax.Array, padding: int) -> jax.Array:
    """Pads (batch, rows, columns, channels) with zeros and moves the batch to the end."""
    x = jnp.pad(images.transpose(1, 2, 3, 0), ((0, 0), (padding, padding), (0, 0), (0, 0)))
    # Rows are padded by a product because XLA must then store the result. It would otherwise fuse
    # all of this into the gather of the patches, which makes that ten times slower.
    rows = len(x)
    return jnp.tensordot(np.eye(rows + 2 * padding, rows, -padding, dtype=x.dtype), x, 1)


def pooled_conv(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """`max_pool(conv(x))` without padding, on batch-last `x` and the parameters of `nn.Conv`."""
    height, width, channels, batch = x.shape
    rows, columns, features = (height - 4) // 2, (width - 4) // 2, kernel.shape[-1]
    i, j, channel, row, column = np.ix_(*map(np.arange, (6, 6, channels, rows, columns)))
    source = ((2 * row + i) * width + 2 * column + j) * channels + channel
    patches = x.reshape(-1, batch).at[source.ravel()].get(mode="promise_in_bounds")
    shifted = jnp.stack(
        [jnp.pad(kernel, ((i, 1 - i), (j, 1 - j), (0, 0), (0, 0))) for i in (0, 1) for j in (0, 1)]
    )
    weights = shifted.transpose(0, 4, 1, 2, 3).reshape(4 * features, -1)
    window = (weights @ patches.reshape(36 * channels, -1)).reshape(4, features, -1)
    pooled = _largest(window) + bias[:, None]
    return pooled.reshape(features, rows, columns, batch).transpose(1, 2, 0, 3)


@jax.custom_vjp
def _largest(window: jax.Array) -> jax.Array:
    """The maximum of four slabs. Its gradient goes to the first that attains it, as in pooling."""
    return jnp.maximum(jnp.maximum(window[0], window[1]), jnp.maximum(window[2], window[3]))


def _largest_forward(window: jax.Array) -> tuple[jax.Array, jax.Array]:
    top = _largest(window)
    winner = jnp.full_like(top, 3)
    for place in (2, 1, 0):
        winner = jnp.where(window[place] == top, place, winner)
    return top, winner


def _largest_backward(winner: jax.Array, gradient: jax.Array) -> tuple[jax.Array]:
    place = jax.lax.broadcasted_iota(winner.dtype, (4, *winner.shape), 0)
    return (jnp.where(winner[None] == place, gradient[None], 0),)


_largest.defvjp(_largest_forward, _largest_backward)
