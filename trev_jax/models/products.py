"""Matrix products in the form that XLA runs fastest on a CPU."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def by_constant(matrix: np.ndarray, x: jax.Array) -> jax.Array:
    """`matrix @ x`, with a gradient that transposes the constant ahead of time.

    XLA's fastest product does not take a transposed left operand.
    """

    def product(left: np.ndarray, right: jax.Array) -> jax.Array:
        return jnp.broadcast_to(left.astype(right.dtype), (*right.shape[:-2], *left.shape)) @ right

    return jax.custom_gradient(lambda x: (product(matrix, x), lambda g: product(matrix.T, g)))(x)


@jax.custom_gradient
def by_kernel(kernel: jax.Array, x: jax.Array) -> tuple[jax.Array, Any]:
    """`kernel.mT @ x` for a small kernel, which is transposed by a copy and not by the product."""
    return jax.lax.optimization_barrier(kernel.mT) @ x, lambda g: (x @ g.mT, kernel @ g)
