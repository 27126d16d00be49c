"""A 5×5 convolution with ReLU and 2×2 max pooling as matrix products, for the CPU.

XLA's CPU gradients of convolution and pooling are slow, and its matrix product is fast. Both forms
here take the parameters of `nn.Conv` and pad nothing. Activations are (rows, columns, channels,
batch): with the batch last, data moves in whole vectors, and pooling is an element-wise maximum of
four slabs.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from trev_jax.models.products import by_constant, by_kernel


def batch_last(images: jax.Array, padding: int) -> jax.Array:
    """Pads (batch, rows, columns, channels) with zeros and moves the batch to the end."""
    x = jnp.pad(images.transpose(1, 2, 3, 0), ((0, 0), (padding, padding), (0, 0), (0, 0)))
    # Rows are padded by a product because XLA must then store the result. It would otherwise fuse
    # all of this into the gather of the patches, which makes that ten times slower.
    rows = len(x)
    return jnp.tensordot(np.eye(rows + 2 * padding, rows, -padding, dtype=x.dtype), x, 1)


def by_patches(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """`max_pool(relu(conv(x)))` for few input channels.

    The four outputs of a pooling window come from one 6×6 patch, so one product gives all four,
    for 36/25 of the needed arithmetic.
    """
    height, width, channels, batch = x.shape
    rows, columns, features = (height - 4) // 2, (width - 4) // 2, kernel.shape[-1]
    i, j, channel, row, column = np.ix_(*map(np.arange, (6, 6, channels, rows, columns)))
    source = ((2 * row + i) * width + 2 * column + j) * channels + channel
    patches = x.reshape(-1, batch).at[source.ravel()].get(mode="promise_in_bounds")
    shifted = jnp.stack(
        [jnp.pad(kernel, ((i, 1 - i), (j, 1 - j), (0, 0), (0, 0))) for i in (0, 1) for j in (0, 1)]
    )
    weights = shifted.transpose(0, 4, 1, 2, 3).reshape(4 * features, -1)
    window = (weights @ patches.reshape(36 * channels, -1)).reshape(2, 1, 2, 1, features, -1)
    pooled = _pool(window, bias)
    return pooled.reshape(features, rows, columns, batch).transpose(1, 2, 0, 3)


def spectrum(kernel: jax.Array, height: int, width: int) -> jax.Array:
    """The kernel for `by_frequencies` on inputs of this size: a matrix for each frequency."""
    down, across = _waves(height // 2 * 2)[: height // 2, :5], _waves(width // 2 * 2)[:, :5]
    turns = _real(np.einsum("fs,gt->fgst", down, across).conj()).astype(kernel.dtype)
    mixing = jnp.einsum("abfgst,stco->fgbcao", turns, kernel)
    return mixing.reshape(-1, 2 * kernel.shape[2], 2 * kernel.shape[3])


def by_frequencies(x: jax.Array, mixing: jax.Array, bias: jax.Array) -> jax.Array:
    """`max_pool(relu(conv(x)))` for more channels, at half the arithmetic of `by_patches`.

    In a Fourier basis, convolving only mixes the channels of each frequency: one small complex
    product for each. Every transform is a product on a leading axis, so nothing is transposed.
    """
    rows, columns = ((side - 4) // 2 for side in x.shape[:2])
    x = x[: 2 * rows + 4, : 2 * columns + 4]
    (height, width, channels, batch), features = x.shape, len(bias)
    # Odd multiples of π / height come in conjugate pairs, so half of them describe real rows.
    down, across = _waves(height)[: height // 2], _waves(width)
    along_rows = _real(down)[:, 0].swapaxes(0, 1).reshape(height, height)
    along_columns = _real(across).transpose(2, 0, 1, 3).reshape(2 * width, 2, width)
    # The way back is the transpose, at the outputs that do not wrap around, even ones first.
    back_rows = along_rows[:, _evens_first(2 * rows)].T * (2 / height)
    back_columns = along_columns[..., _evens_first(2 * columns)].reshape(2 * width, -1).T / width

    x = by_constant(along_rows, x.reshape(height, -1))
    x = by_constant(along_columns.reshape(2 * width, -1), x.reshape(rows + 2, 2 * width, -1))
    x = by_kernel(mixing, x.reshape(-1, 2 * channels, batch))
    x = by_constant(back_columns, x.reshape(rows + 2, 2 * width, -1))
    x = by_constant(back_rows, x.reshape(height, -1))
    return _pool(x.reshape(2, rows, 2, columns, features, batch), bias)


def _waves(size: int) -> np.ndarray:
    """(frequencies, positions): a Fourier basis at the odd multiples of π / size."""
    return np.exp(-1j * np.pi / size * np.outer(np.arange(1, 2 * size, 2), np.arange(size)))


def _real(factors: np.ndarray) -> np.ndarray:
    """Complex factors as (2, 2, …) matrices that act on real and imaginary parts."""
    return np.array([[factors.real, -factors.imag], [factors.imag, factors.real]])


def _evens_first(size: int) -> np.ndarray:
    return np.r_[0:size:2, 1:size:2]


@jax.custom_gradient
def _pool(window: jax.Array, bias: jax.Array) -> tuple[jax.Array, Any]:
    """ReLU of the bias plus the maximum of (2, rows, 2, columns, features, batch) over its 2s.

    The gradient goes to the first slab that attains the maximum, as in pooling.
    """
    slabs = [window[i, :, j] for i in (0, 1) for j in (0, 1)]
    top = jnp.maximum(jnp.maximum(*slabs[:2]), jnp.maximum(*slabs[2:]))
    pooled = jnp.maximum(top + bias[:, None], 0)

    def backward(gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
        winner = jnp.full_like(top, 3)
        for place in (2, 1, 0):
            winner = jnp.where(slabs[place] == top, place, winner)
        gradient = jnp.where(pooled > 0, gradient, 0)
        i, j = (jax.lax.broadcasted_iota(top.dtype, window.shape, axis) for axis in (0, 2))
        won = winner[None, :, None] == 2 * i + j
        return jnp.where(won, gradient[None, :, None], 0), gradient.sum((0, 1, 3))

    return pooled, backward
