"""A 5×5 convolution with 2×2 max pooling as matrix products, for the CPU.

XLA's CPU gradients of convolution and pooling are slow, and its matrix product is fast. Both forms
here take the parameters of `nn.Conv` and pad nothing. Activations are (rows, columns, channels,
batch): with the batch last, data moves in whole vectors, and pooling is an element-wise maximum of
four slabs.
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


def by_patches(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """`max_pool(conv(x))` for few input channels.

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
    window = (weights @ patches.reshape(36 * channels, -1)).reshape(4, features, -1)
    pooled = _largest(window) + bias[:, None]
    return pooled.reshape(features, rows, columns, batch).transpose(1, 2, 0, 3)


def by_frequencies(x: jax.Array, kernel: jax.Array, bias: jax.Array) -> jax.Array:
    """`max_pool(conv(x))` for more channels, at a third of the arithmetic of `by_patches`.

    In a Fourier basis a shift only rotates each frequency's cosine and sine. So convolving mixes
    the channels and the 2×2 phases of each pair of frequencies: one small product for each pair.
    """
    rows, columns = ((side - 4) // 2 for side in x.shape[:2])
    x = x[: 2 * rows + 4, : 2 * columns + 4]
    (height, width, channels, batch), features = x.shape, kernel.shape[-1]
    down, down_shift, down_back = (m.astype(x.dtype) for m in _fourier(height))
    across, across_shift, across_back = (m.astype(x.dtype) for m in _fourier(width))
    mixing = jnp.einsum("aift,bjgs,tsco->fgaboijc", down_shift, across_shift, kernel)

    def along_both(first: np.ndarray, second: np.ndarray, grid: jax.Array) -> jax.Array:
        """Transforms the two leading axes, and swaps them."""
        return jnp.tensordot(second, jnp.tensordot(first, grid, 1).swapaxes(0, 1), 1)

    spectrum = along_both(down, across, x.reshape(height, width, -1))
    spectrum = spectrum.reshape(width // 2, 2, height // 2, 2, -1).transpose(2, 0, 3, 1, 4)
    mixed = mixing.reshape(-1, 4 * features, 4 * channels) @ spectrum.reshape(
        -1, 4 * channels, batch
    )
    mixed = mixed.reshape(height // 2, width // 2, 2, 2, -1).transpose(1, 3, 0, 2, 4)
    outputs = along_both(across_back, down_back, mixed.reshape(width, height, -1))
    window = outputs.reshape(2, rows, 2, columns, -1).swapaxes(1, 2).reshape(4, -1, features, batch)
    return (_largest(window) + bias[:, None]).reshape(rows, columns, features, batch)


def _fourier(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An orthonormal real Fourier basis of an even size, and what is needed to convolve in it.

    Frequencies are odd multiples of π / size, so that every one has both a cosine and a sine.

    Returns:
      The basis, (size, size); the rotation by each of 5 shifts, (2, 2, size / 2, 5); and the way
      back to the outputs that do not wrap around, even ones first, (size - 4, size).
    """
    angle = np.pi / size * np.outer(np.arange(1, size, 2), np.arange(size))
    cos, sin = np.cos(angle), np.sin(angle)
    basis = np.stack([cos, sin], axis=1).reshape(size, size) * np.sqrt(2 / size)
    shifts = np.array([[cos, sin], [-sin, cos]])[..., :5]
    return basis, shifts, basis.T[np.r_[0 : size - 4 : 2, 1 : size - 4 : 2]]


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
