"""Two ways to steer XLA to its fast kernels on a CPU."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np


def constant_matmul(matrix: np.ndarray, x: jax.Array) -> jax.Array:
    """`matrix @ x`. Broadcasting the matrix first spares XLA a transposition of `x`.

    The gradient is the same kind of product. JAX's own has transposed operands, which take twice
    as long.
    """

    def product(x: jax.Array) -> jax.Array:
        return jnp.broadcast_to(matrix.astype(x.dtype), (*x.shape[:-2], *matrix.shape)) @ x

    with_gradient = jax.custom_vjp(product)
    with_gradient.defvjp(
        lambda x: (product(x), None), lambda _, gradient: (constant_matmul(matrix.T, gradient),)
    )
    return with_gradient(x)


def unfused(function: Callable[..., jax.Array], *arrays: jax.Array) -> jax.Array:
    """`function(*arrays)`, which XLA cannot fuse with what comes before or after.

    A loop that is fused with the reshape for a product is not vectorised. On a CPU, fusion passes
    an `optimization_barrier`, but not a branch whose condition is behind one.
    """

    def never(*arrays: jax.Array) -> jax.Array:
        return jnp.zeros_like(jax.eval_shape(function, *arrays))

    return jax.lax.cond(jax.lax.optimization_barrier(True), function, never, *arrays)
