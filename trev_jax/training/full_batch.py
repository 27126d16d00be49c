"""Linear classifiers by full-batch L-BFGS, for all folds in one pass over the examples.

The examples lie on the device in blocks of one size, and only a block's gradient is compiled. So
the compiled code serves any number of examples, and its arrays stay in the processor's cache.
Arrays over examples are (classes, examples).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import ThreadpoolController

_BLOCK_SIZES = (256, 2048)
_MOST_PASSES = 40
# A step that gains less than this, in nats an example, is the last.
_TOLERANCE = 1e-4
_BLAS = ThreadpoolController().select(user_api="blas")


class Block(NamedTuple):
    """Examples of one fold. `inputs` are centred, and filled up with zeros after the `rows`."""

    fold: int
    rows: np.ndarray
    inputs: jax.Array


class Features(NamedTuple):
    """The examples with their principal axes, along which the solver is preconditioned.

    Weights are (models, classes, axes + 1): in the basis of the axes, and then a bias.

    Attributes:
      blocks: The examples.
      mean: (features,), what was subtracted.
      axes: (axes, features), orthonormal.
      scatter: (axes,), the sum of squares along each axis.
    """

    blocks: list[Block]
    mean: np.ndarray
    axes: np.ndarray
    scatter: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray, fold: np.ndarray) -> "Features":
        """From (examples, features), and the fold of each example."""
        (count, width), blocks = inputs.shape, []
        mean = inputs.mean(0, dtype=float).astype(np.float32)
        size = _BLOCK_SIZES[count > 2 * _BLOCK_SIZES[1]]
        for number in np.unique(fold).tolist():
            members = np.flatnonzero(fold == number)
            for rows in np.split(members, range(size, len(members), size)):
                centred = np.zeros((size, width), np.float32)
                np.subtract(inputs[rows], mean, out=centred[: len(rows)])
                blocks.append(Block(number, rows, jax.device_put(centred)))
        if width <= count:
            parts = (np.asarray(block.inputs) for block in blocks)
            scatter, vectors = np.linalg.eigh(sum((x.T @ x).astype(float) for x in parts))
            axes = vectors.T
        else:
            _, singular, axes = np.linalg.svd(inputs - mean, full_matrices=False)
            scatter = singular**2
        if not np.isfinite(scatter).all():
            raise ValueError("The features hold missing or extreme values. Standardise them.")
        return cls(blocks, mean, axes.astype(np.float32), scatter.clip(0).astype(np.float32))

    def affine(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernels, (models, classes, features), and the biases, on the centred features."""
        weights = weights.astype(np.float32)
        return np.tensordot(weights[..., :-1], self.axes, 1), weights[..., -1]

    def dense(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """One model's weights as the parameters of a dense layer on the features as given."""
        kernel, bias = self.affine(weights)
        return {"kernel": kernel.T, "bias": bias - kernel @ self.mean}

    def held_out_logits(self, weights: np.ndarray) -> np.ndarray:
        """Each example's logits from the model that has its fold's number."""
        kernels, biases = self.affine(weights)
        logits = np.empty((weights.shape[1], sum(len(b.rows) for b in self.blocks)), np.float32)
        for fold, rows, inputs in self.blocks:
            logits[:, rows] = np.asarray(_logits(kernels[fold], biases[fold], inputs))[
                :, : len(rows)
            ]
        return logits


def loss_and_slope(logits: jax.Array, targets: jax.Array, soft: Any) -> tuple[jax.Array, jax.Array]:
    """Each example's loss, (models, examples), and its gradient in the logits.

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
def _logits(kernel: Any, bias: Any, inputs: jax.Array) -> jax.Array:
    product = kernel.reshape(bias.size, -1) @ inputs.T
    return product.reshape(*bias.shape, -1) + bias[..., None]


@jax.jit
def _add_block(
    sums: tuple, affine: tuple, inputs: jax.Array, targets: jax.Array, count: int, soft: bool
) -> tuple:
    """Adds the loss of a block's first `count` examples, and its gradient in `affine`."""
    loss, slope = loss_and_slope(_logits(*affine, inputs), targets, soft)
    real = jnp.arange(len(inputs)) < count
    loss, slope = jnp.where(real, loss, 0), jnp.where(real, slope, 0)
    by_kernel = (slope.reshape(-1, len(inputs)) @ inputs).reshape(affine[0].shape)
    return sums[0] + loss.sum(), sums[1] + by_kernel, sums[2] + slope.sum(2)


def solve(
    features: Features,
    weights: np.ndarray,
    learners: Sequence[list[int]],
    targets: np.ndarray,
    soft: bool,
    penalty: float,
) -> tuple[np.ndarray, int]:
    """Minimises each model's summed loss plus `penalty / 2` times its squared weights.

    Args:
      features: The examples.
      weights: Where to start.
      learners: For each fold, the models that train on it.
      targets: (classes, examples); see `loss_and_slope`.
      soft: Which loss; see `loss_and_slope`.
      penalty: The strength of the L2 penalty.

    Returns:
      The weights, and the number of passes over the examples.
    """
    classes, count = targets.shape
    penalties = np.append(np.full(len(features.scatter), penalty), 0.01)
    # Roughly the root of the inverse Hessian, which is diagonal along the principal axes.
    scale = (0.1 / classes * np.append(features.scatter, count) + penalties) ** -0.5
    # SciPy's first step has length 1, and that is to be about a useful one.
    scale *= count**0.5 / 5
    folds: list[list[tuple]] = [[] for _ in learners]
    for fold, rows, inputs in features.blocks:
        own = targets[:, np.resize(rows, len(inputs))].astype(np.float32)
        folds[fold].append((inputs, jax.device_put(own), len(rows)))

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        now = point.reshape(weights.shape) * scale
        (kernels, biases), pending = features.affine(now), []
        for models, blocks in zip(learners, folds, strict=True):
            affine = (kernels[models], biases[models])
            affine, sums = jax.device_put((affine, (np.float32(0), 0 * affine[0], 0 * affine[1])))
            for block in blocks:
                sums = _add_block(sums, affine, *block, soft)
            pending.append(sums)
        value = (penalties * now**2).sum() / 2
        by_kernels, by_biases = np.zeros_like(kernels), np.zeros_like(biases)
        for models, (loss, by_kernel, by_bias) in zip(
            learners, jax.device_get(pending), strict=True
        ):
            value += loss
            by_kernels[models] += by_kernel
            by_biases[models] += by_bias
        gradient = np.dstack([np.tensordot(by_kernels, features.axes.T, 1), by_biases])
        return value, ((gradient + penalties * now) * scale).ravel()

    values: list[float] = []
    least_gain = _TOLERANCE * sum(len(learners[b.fold]) * len(b.rows) for b in features.blocks)

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        values.append(intermediate_result.fun)
        if len(values) > 3 and values[-2] - values[-1] < least_gain:
            raise StopIteration

    start, options = (weights / scale).ravel(), {"maxfun": _MOST_PASSES}
    # Idle BLAS threads spin, and would take half of XLA's cores.
    with _BLAS.limit(limits=1):
        found = minimize(
            evaluate, start, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options
        )
    return found.x.reshape(weights.shape) * scale, found.nfev
