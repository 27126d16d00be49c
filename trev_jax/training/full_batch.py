"""Linear classifiers by full-batch L-BFGS, for all folds in one pass over the examples.

The examples lie on the device in blocks, and only a block's gradient is compiled. So there is one
compiled function for few examples and one for many, and its arrays stay in the processor's cache.
Inside a block the examples are the last axis, along which XLA works in whole vectors.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.optimize import OptimizeResult, minimize
from threadpoolctl import ThreadpoolController

from trev_jax import losses

_BLOCK, _SMALL_BLOCK = 2048, 256
_MOST_PASSES = 40
# A step that gains less than this, in nats an example, is the last.
_TOLERANCE = 1e-4
# BLAS's limit is the whole process's, so threads that set and restore it must take turns.
_one_solve_at_a_time = threading.Lock()
_EXTREME = "The features hold missing or extreme values. Standardise them."


class Block(NamedTuple):
    """Examples of one fold. `inputs` are along the axes, and zero after the `rows`."""

    fold: int
    rows: np.ndarray
    inputs: jax.Array


class Features(NamedTuple):
    """The examples in the basis of their principal axes, where the solver is preconditioned.

    Weights are (models, classes, coordinates + 1). The last of each is the bias.

    Attributes:
      blocks: The examples.
      mean: (features,), what was subtracted.
      axes: (axes, features), orthonormal.
      scatter: (coordinates,), the sum of squares along each axis. Wide data has an axis an example,
        and its coordinates are filled up with zeros to a round number.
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
        axes, scatter = _principal_axes(inputs, mean)
        scatter = np.pad(scatter, (0, min(-len(axes) % _SMALL_BLOCK, width - len(axes))))
        size = _BLOCK if count > 8 * _BLOCK else _SMALL_BLOCK
        for number in np.unique(fold).tolist():
            members = np.flatnonzero(fold == number)
            for rows in np.split(members, range(size, len(members), size)):
                block = np.zeros((size, len(scatter)), np.float32)
                block[: len(rows), : len(axes)] = (inputs[rows] - mean) @ axes.T
                blocks.append(Block(number, rows, jax.device_put(block)))
        return cls(blocks, mean, axes, scatter)

    def dense(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        """One model's weights as the parameters of a dense layer on the features as given."""
        weights = weights.astype(np.float32)
        kernel = weights[:, : len(self.axes)] @ self.axes
        return {"kernel": kernel.T, "bias": weights[:, -1] - kernel @ self.mean}

    def held_out_logits(self, weights: np.ndarray) -> np.ndarray:
        """Each example's logits from the model that has its fold's number."""
        models = jax.device_put(list(weights.astype(np.float32)))
        logits = np.empty(
            (sum(len(b.rows) for b in self.blocks), weights.shape[1]), np.float32, "F"
        )
        for fold, rows, inputs in self.blocks:
            logits[rows] = np.asarray(_logits(models[fold], inputs)).T[: len(rows)]
        return logits

    def solve(
        self,
        weights: np.ndarray,
        learners: Sequence[list[int]],
        targets: np.ndarray,
        soft: bool,
        penalty: float,
        row_weights: np.ndarray | None = None,
    ) -> tuple[np.ndarray, int]:
        """Minimises each model's summed loss plus `penalty / 2` times its squared weights.

        Args:
          weights: Where to start.
          learners: For each fold, the models that train on it.
          targets: (examples, classes): soft labels, or evidence.
          soft: Whether the loss is the cross-entropy of soft labels, or the forward loss.
          penalty: The strength of the L2 penalty.
          row_weights: What each example's loss is multiplied by.

        Returns:
          The weights, and the number of passes over the examples.
        """
        folds: list[list[tuple]] = [[] for _ in learners]
        for fold, rows, inputs in self.blocks:
            counts = np.zeros(len(inputs), np.float32)
            counts[: len(rows)] = 1 if row_weights is None else row_weights[rows]
            own = targets.T[:, np.resize(rows, len(inputs))].astype(np.float32)
            folds[fold].append((inputs, *jax.device_put((own, counts))))

        def loss_and_gradient(now: np.ndarray) -> tuple[float, np.ndarray]:
            total, gradient, pending = 0.0, np.zeros_like(now), []
            for models, blocks in zip(learners, folds, strict=True):
                own = now[models].astype(np.float32)
                own, sums = jax.device_put((own, (np.float32(0), np.zeros_like(own))))
                for block in blocks:
                    sums = _add_block(sums, own, *block, soft)
                pending.append(sums)
            for models, (loss, slope) in zip(learners, jax.device_get(pending), strict=True):
                total += float(loss)
                gradient[models] += slope
            return total, gradient

        terms = sum(len(learners[block.fold]) * len(block.rows) for block in self.blocks)
        return descend(loss_and_gradient, weights, self.scatter, penalty, len(targets), terms)


def _principal_axes(inputs: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if inputs.shape[1] <= len(inputs):
        parts = (inputs[start : start + _BLOCK] - mean for start in range(0, len(inputs), _BLOCK))
        scatter, vectors = np.linalg.eigh(sum((x.T @ x).astype(float) for x in parts))
        axes = vectors.T
    else:
        _, singular, axes = np.linalg.svd(inputs - mean, full_matrices=False)
        scatter = singular**2
    if not np.isfinite(scatter).all():
        raise ValueError(_EXTREME)
    return axes.astype(np.float32, copy=False), scatter.clip(0).astype(np.float32)


# A GPU's default products are too coarse for a line search.
_dot = functools.partial(jnp.dot, precision="highest")


@jax.jit
def _logits(weights: jax.Array, inputs: jax.Array) -> jax.Array:
    product = _dot(weights[..., :-1].reshape(-1, inputs.shape[1]), inputs.T)
    return product.reshape(*weights.shape[:-1], -1) + weights[..., -1:]


@jax.jit
def _add_block(
    sums: tuple,
    weights: jax.Array,
    inputs: jax.Array,
    targets: jax.Array,
    counts: jax.Array,
    soft: bool,
) -> tuple:
    """Adds the loss of a block's examples, each `counts` times, and its gradient to their sums."""

    def total(weights: jax.Array) -> jax.Array:
        logits = _logits(weights, inputs)
        # Both losses are computed, which costs less than compiling the block twice.
        cross_entropy = optax.softmax_cross_entropy(logits, targets[None], axis=1)
        each = jnp.where(soft, cross_entropy, losses.of_evidence(logits, targets, axis=1))
        return (counts * each).sum()

    loss, gradient = jax.value_and_grad(total)(weights)
    return sums[0] + loss, sums[1] + gradient


@functools.cache
def _blas() -> ThreadpoolController:
    """Finding the BLAS libraries scans all that are loaded, so it waits for the first solve."""
    return ThreadpoolController().select(user_api="blas")


def descend(
    loss_and_gradient: Callable[[np.ndarray], tuple[float, np.ndarray]],
    weights: np.ndarray,
    scatter: np.ndarray,
    penalty: float,
    count: int,
    terms: int,
) -> tuple[np.ndarray, int]:
    """Minimises a sum of `terms` losses on `count` examples, plus the penalty, from `weights`."""
    penalties = np.append(np.full(len(scatter), penalty), 0.01)
    # Roughly the root of the inverse Hessian, which is diagonal along the principal axes.
    scale = (0.1 / weights.shape[1] * np.append(scatter, count) + penalties) ** -0.5
    # SciPy's first step has length 1, and that is to be about a useful one.
    scale *= count**0.5 / 5

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        now = point.reshape(weights.shape) * scale
        loss, slope = loss_and_gradient(now)
        return loss + (penalties * now**2).sum() / 2, ((slope + penalties * now) * scale).ravel()

    values: list[float] = []

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        values.append(intermediate_result.fun)
        if len(values) > 3 and values[-2] - values[-1] < _TOLERANCE * terms:
            raise StopIteration

    start, options = (weights / scale).ravel(), {"maxfun": _MOST_PASSES}
    # Idle BLAS threads spin, and would take half of XLA's cores.
    with _one_solve_at_a_time, _blas().limit(limits=1):
        found = minimize(
            evaluate, start, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options
        )
    if not np.isfinite(found.fun):
        raise ValueError(_EXTREME)
    return found.x.reshape(weights.shape) * scale, found.nfev
