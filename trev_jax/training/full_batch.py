"""Linear classifiers by full-batch L-BFGS, for all folds in one matrix product.

Arrays over examples are (classes, examples), and logits (folds, classes, examples).
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

_MOST_STEPS = 40
# A step that gains less than this, in nats an example, is the last.
_TOLERANCE = 1e-4


class Features(NamedTuple):
    """Centred features with their principal axes, along which the solver is preconditioned.

    Attributes:
      inputs: (examples, features), centred.
      mean: (features,), what was subtracted.
      axes: (axes, features), orthonormal.
      scatter: (axes,), the sum of squares along each axis.
    """

    inputs: Any
    mean: Any
    axes: Any
    scatter: Any

    @classmethod
    def of(cls, inputs: np.ndarray) -> "Features":
        mean = inputs.mean(0, dtype=float).astype(np.float32)
        inputs = inputs - mean
        if inputs.shape[1] <= len(inputs):
            scatter, vectors = np.linalg.eigh((inputs.T @ inputs).astype(float))
            axes = vectors.T
        else:
            _, singular, axes = np.linalg.svd(inputs, full_matrices=False)
            scatter = singular**2
        if not np.isfinite(scatter).all():
            raise ValueError("The features hold missing or extreme values. Standardise them.")
        parts = (inputs, mean, axes, np.maximum(scatter, 0))
        return cls(*(jax.device_put(np.asarray(part, np.float32)) for part in parts))

    def dense(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """One fold's weights as the parameters of a dense layer on the features as given."""
        kernel = (weights[:, :-1] @ np.asarray(self.axes)).T
        return {"kernel": kernel, "bias": weights[:, -1] - np.asarray(self.mean) @ kernel}


def loss_and_slope(logits: jax.Array, targets: jax.Array, soft: Any) -> tuple[jax.Array, jax.Array]:
    """Each example's loss, (folds, examples), and its gradient in the logits.

    With `soft` it is the cross-entropy against `targets`. Without, it is the forward loss, and an
    example's targets are its label's column of T.
    """
    shifted = logits - logits.max(1, keepdims=True)
    odds = jnp.exp(jnp.maximum(shifted, -60))
    total, joint = odds.sum(1), (odds * targets).sum(1)
    loss = jnp.log(total) - jnp.where(soft, (targets * shifted).sum(1), jnp.log(joint))
    wanted = targets * jnp.where(soft, 1, odds / joint[:, None])
    return loss, odds / total[:, None] - wanted


@jax.jit
def solve(
    features: Features, weights: Any, masks: Any, targets: Any, soft: Any, penalty: Any
) -> tuple[jax.Array, jax.Array, Any]:
    """Minimises each fold's summed loss plus `penalty / 2` times its squared weights.

    Args:
      features: The examples.
      weights: (folds, classes, axes + 1), where to start. The last of each is the bias.
      masks: (folds, examples), 1 where a fold trains on an example.
      targets: (classes, examples); see `loss_and_slope`.
      soft: Which loss; see `loss_and_slope`.
      penalty: The strength of the L2 penalty.

    Returns:
      The weights, their logits, and the number of steps taken.
    """
    folds, classes, _ = weights.shape
    penalties = jnp.append(jnp.full_like(features.scatter, penalty), 0.01)
    # Roughly the root of the inverse Hessian, which is diagonal along the principal axes.
    scale = jax.lax.rsqrt(0.1 / classes * jnp.append(features.scatter, masks.shape[1]) + penalties)

    def logits(weights: jax.Array) -> jax.Array:
        kernel = weights[..., :-1].reshape(folds * classes, -1) @ features.axes
        return (kernel @ features.inputs.T).reshape(folds, classes, -1) + weights[..., -1:]

    def evaluate(point: jax.Array) -> tuple[jax.Array, jax.Array]:
        weights = point * scale
        loss, slope = loss_and_slope(logits(weights), targets, soft)
        slope = (slope * masks[:, None]).reshape(folds * classes, -1)
        by_kernel = slope @ features.inputs @ features.axes.T
        gradient = jnp.c_[by_kernel, slope.sum(1)].reshape(weights.shape) + penalties * weights
        return (loss * masks).sum() + (penalties * weights**2).sum() / 2, gradient * scale

    # Halving a step that fails takes a fraction of the compile time of optax's line searches,
    # and one pass over the examples a step.
    lbfgs = optax.lbfgs(1.0, linesearch=None)

    def advance(carry: tuple) -> tuple:
        steps, _, value, point, move, state = carry
        new_value, gradient = evaluate(point + move)
        new_move, new_state = lbfgs.update(gradient, state, point + move)
        # The forward loss is not convex, so the proposed move may point uphill.
        new_move *= jnp.where(jnp.vdot(new_move, gradient) > 0, -1, 1)
        gain = value - new_value
        done = (steps > 3) & (jnp.abs(gain) < _TOLERANCE * masks.sum())
        taken, halved = (
            (new_value, point + move, new_move, new_state),
            (value, point, move / 2, state),
        )
        return steps + 1, done, *jax.tree.map(lambda a, b: jnp.where(gain > 0, a, b), taken, halved)

    start = weights / scale
    carry = (0, False, jnp.float32(jnp.inf), start, jnp.zeros_like(start), lbfgs.init(start))
    steps, _, _, point, _, _ = jax.lax.while_loop(
        lambda carry: (carry[0] < _MOST_STEPS) & ~carry[1], advance, carry
    )
    return point * scale, logits(point * scale), steps
