"""Convolution as matrix products, for the CPU.

XLA's CPU convolution is slow, above all inside a loop, and its matrix product is fast. Arrays
here are (rows, columns, batch, channels), so that mixing pixels is a product on a leading axis.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np

_TILE = 4
# Where polynomials are evaluated. These lose fewer digits in float32 than 0, ±1, ±2.
_POINTS = (0.0, 1.0, -1.0, 0.5, -2.0)


def convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    size, _, channels, _ = kernel.shape
    if size == 3 and channels >= 16:
        return _winograd(x, kernel, stride)
    return _patch_product(x, kernel, stride)


def _patch_product(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    size, (rows, columns) = len(kernel), x.shape[:2]
    x = jnp.pad(x, [(size // 2, size // 2)] * 2 + [(0, 0)] * 2)
    shifts = [
        jax.lax.slice(x, (i, j, 0, 0), (i + rows, j + columns, *x.shape[2:]), (stride, stride, 1, 1))
        for i, j in np.ndindex(size, size)
    ]
    patches = jnp.concatenate(shifts, axis=-1)
    product = patches.reshape(-1, patches.shape[-1]) @ kernel.reshape(patches.shape[-1], -1)
    return product.reshape(*patches.shape[:3], -1)


def _winograd(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    rows, columns, batch, channels = x.shape
    rows_in, taps, rows_out = _transforms(rows, stride)
    columns_in, _, columns_out = _transforms(columns, stride)
    row_taps = np.repeat(taps, len(rows_in) // len(taps), axis=0)
    weights = np.kron(row_taps, taps) @ kernel.reshape(9, -1)
    weights = weights.reshape(len(weights), channels, -1)

    x = rows_in @ x.reshape(rows, -1)
    x = _each(columns_in, x.reshape(len(rows_in), columns, -1))
    x = x.reshape(len(weights), -1, channels) @ weights
    x = _each(columns_out, x.reshape(len(rows_in), len(columns_in), -1))
    x = rows_out @ x.reshape(len(rows_in), -1)
    return x.reshape(len(rows_out), len(columns_out), batch, -1)


def _each(matrix: np.ndarray, stack: jax.Array) -> jax.Array:
    return jnp.broadcast_to(matrix, (len(stack), *matrix.shape)) @ stack


@functools.cache
def _transforms(length: int, stride: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    outputs = -(-length // stride)
    tiles = -(-outputs // _TILE)
    reads, taps, writes = [], [], []
    for phase in range(min(stride, 3)):
        own = np.eye(3)[phase::stride]
        b, g, a = _toom_cook(len(own))
        first = _TILE * np.arange(tiles)[:, None]
        pixels = stride * (first + np.arange(len(b))) + phase - 1
        reads.append(np.einsum("pi,til->ptl", b, pixels[..., None] == np.arange(length)))
        taps.append(g @ own)
        pixels = first + np.arange(_TILE)
        writes.append(np.einsum("pi,til->ptl", a, pixels[..., None] == np.arange(outputs)))
    read, tap, write = (np.concatenate(m).astype(np.float32) for m in (reads, taps, writes))
    return read.reshape(-1, length), tap, write.reshape(-1, outputs).T


def _toom_cook(taps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    products = _TILE + taps - 1

    def evaluation(terms: int) -> np.ndarray:
        finite = np.vander(_POINTS[: products - 1], terms, increasing=True)
        return np.vstack([finite, np.eye(terms)[-1]])

    return np.linalg.inv(evaluation(products)).T, evaluation(taps), evaluation(_TILE)
