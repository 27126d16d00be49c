"""The parts of a transformer, over weights named and laid out as PyTorch has them."""

import jax
import jax.numpy as jnp

from trev_jax.features.encoders.pretrained import Weights


def dense(weights: Weights, name: str, x: jax.Array) -> jax.Array:
    """(..., inputs) to (..., outputs)."""
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def layer_norm(weights: Weights, name: str, x: jax.Array, epsilon: float) -> jax.Array:
    """Normalises the last axis."""
    x = jax.nn.standardize(x, epsilon=epsilon)
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def feed_forward(weights: Weights, first: str, second: str, x: jax.Array) -> jax.Array:
    """Two dense layers around an exact GELU."""
    return dense(weights, second, jax.nn.gelu(dense(weights, first, x), approximate=False))


def attention(
    weights: Weights, name: str, x: jax.Array, heads: int, mask: jax.Array | None = None
) -> jax.Array:
    """Self-attention over (batch, tokens, width). `mask`, (batch, tokens), is False on padding."""
    query, key, value = (
        dense(weights, f"{name}.{part}", x).reshape(*x.shape[:2], heads, -1)
        for part in ("query", "key", "value")
    )
    keys = None if mask is None else jnp.expand_dims(mask, (1, 2))
    return jax.nn.dot_product_attention(query, key, value, mask=keys).reshape(x.shape)
