"""The linear solver's blocks on JAX's devices: those of this process, and of all that it joined."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from trev_jax.training import blocks

# The bytes of blocks that a CPU holds in memory, where they are a second copy of the user's data.
_CPU_ROOM = 1 << 28


# A GPU's default products are too coarse for a line search.
@jax.jit
def _logits(*arrays: jax.Array) -> jax.Array:
    with jax.default_matmul_precision("highest"):
        return blocks.logits(*arrays)


@jax.jit
def _gradient(weights: jax.Array, biases: jax.Array, *block: Any) -> tuple:
    with jax.default_matmul_precision("highest"):
        if weights.shape[1] <= blocks.FEW_CLASSES or jax.default_backend() != "cpu":
            return blocks.gradient(jnp, weights, biases, *block)
        losses, *gradients = jax.lax.map(lambda model: _by_tiles(*model, *block), (weights, biases))
        return losses.sum(), *gradients


@jax.jit
def _tag_gradient(*arrays: Any) -> tuple:
    with jax.default_matmul_precision("highest"):
        return blocks.tag_gradient(jnp, *arrays)


def _by_tiles(weights: jax.Array, biases: jax.Array, *block: Any) -> tuple:
    """One model's gradient, from so few examples at a time that their logits stay in the cache."""
    *arrays, soft = block
    size = arrays[0].shape[-1]
    step = min(size, blocks.TILE)

    def add(tile: jax.Array, sums: tuple) -> tuple:
        inputs, targets, counts = (
            jax.lax.dynamic_slice_in_dim(array, tile * step, step, -1) for array in arrays
        )
        loss, by_weights, by_biases = blocks.gradient(
            jnp, weights, biases, inputs, targets, counts, soft
        )
        # Summed as the product gives it, which saves a transposition.
        return sums[0] + loss, sums[1] + by_weights.T, sums[2] + by_biases

    start = 0.0, jnp.zeros_like(weights.T), jnp.zeros_like(biases)
    loss, by_weights, by_biases = jax.lax.fori_loop(0, size // step, add, start)
    return loss, by_weights.T, by_biases


def backend(tags: bool = False) -> blocks.Backend:
    """One worker a device. A CPU gets one a core, since XLA splits a block badly between cores."""
    local, cpu = jax.local_devices(), jax.default_backend() == "cpu"
    # Every process must count the same workers, whatever its cores.
    per_device = -(-blocks.cpu_workers() // len(local)) if cpu and jax.process_count() == 1 else 1
    workers = [
        functools.partial(jax.device_put, device=device) if device in local else None
        for device in jax.devices() * per_device
    ]
    memory = (local[0].memory_stats() or {}).get("bytes_limit", 0)
    room = len(local) * memory / 2 or _CPU_ROOM
    return blocks.Backend(workers, _logits, _tag_gradient if tags else _gradient, _total, room)


def _total(array: np.ndarray) -> np.ndarray:
    if jax.process_count() == 1:
        return array
    # As integers, since JAX would round float64 to float32.
    parts = multihost_utils.process_allgather(array.ravel().view(np.uint32))
    return np.ascontiguousarray(parts).view(array.dtype).sum(0).reshape(array.shape)
