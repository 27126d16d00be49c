"""A linear model's logits, loss and gradient on one block of examples.

They are written once for NumPy and for JAX. Inside a block the examples are the last axis,
along which both work in whole vectors. Weights are (models, classes, coordinates), and their
biases (models, classes, 1). The first axis may be left out, for one model.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from trev_jax.util import threads

# Each worker holds a whole gradient, and all share one interpreter.
_MOST_WORKERS = 8
# With fewer products in a pass, they would mostly wait for it.
_LEAST_SHARED = 50_000_000
# On a device, a block of more than a tile of examples is whole tiles. With more than a few classes,
# a CPU takes one tile at a time.
TILE, FEW_CLASSES = 128, 256


def logits(weights: Any, biases: Any, inputs: Any) -> Any:
    """(models, classes, examples), from (coordinates, examples)."""
    product = weights.reshape(-1, weights.shape[-1]) @ inputs
    return product.reshape(*weights.shape[:-1], -1) + biases


def gradient(
    xp: Any, weights: Any, biases: Any, inputs: Any, targets: Any, counts: Any, soft: bool
) -> tuple[Any, Any, Any]:
    """The loss of the examples, weighted by `counts`, and its gradients for weights and biases.

    `targets` is (classes, examples). If they are `soft` labels the loss is their cross-entropy, and
    otherwise they are evidence and it is the forward loss. Its gradient with respect to the logits
    is `softmax(logits)` minus the soft label, or minus the posterior.
    """
    scores = logits(weights, biases, inputs)
    scores -= scores.max(-2, keepdims=True)
    # Floored, since subnormal numbers are very slow.
    odds = xp.exp(scores.clip(-40, 0))
    total = odds.sum(-2, keepdims=True)
    # One formula for both losses, which is then compiled once.
    either = functools.partial(_either if xp is np else xp.where, soft)
    on_target = (either(scores, odds) * targets).sum(-2, keepdims=True)
    likelihood = either(1, on_target + 1e-30)
    losses = xp.log(total / likelihood) - on_target * soft
    by_logits = odds * (counts / total) - either(1, odds) * targets * (counts / likelihood)
    return _summed(losses * counts, by_logits, weights, inputs)


def _either(first: bool, one: Any, other: Any) -> Any:
    return one if first else other


def tag_gradient(
    xp: Any, weights: Any, biases: Any, inputs: Any, targets: Any, counts: Any, soft: bool
) -> tuple[Any, Any, Any]:
    """The same for tags: the cross-entropy of each tag by itself. The targets are always soft."""
    scores = logits(weights, biases, inputs)
    odds = xp.exp(-xp.abs(scores).clip(0, 40))
    losses = xp.log(1 + odds) + xp.maximum(scores, 0) - scores * targets
    by_logits = (xp.where(scores > 0, 1, odds) / (1 + odds) - targets) * counts
    return _summed(losses * counts, by_logits, weights, inputs)


def _summed(losses: Any, by_logits: Any, weights: Any, inputs: Any) -> tuple[Any, Any, Any]:
    by_weights = (inputs @ by_logits.reshape(-1, by_logits.shape[-1]).T).T
    return losses.sum(), by_weights.reshape(weights.shape), by_logits.sum(-1, keepdims=True)


class Backend(NamedTuple):
    """NumPy or JAX. The blocks are divided among its workers, each of which is a thread.

    Attributes:
      workers: For each, a function that puts arrays on its device. None if it is another process's.
      logits: The function above.
      gradient: One of the two above, without `xp`.
      total: Sums a float64 array over the processes.
      memory: The bytes of examples that this process may hold.
    """

    workers: Sequence[Callable[[Any], Any] | None]
    logits: Callable[..., Any]
    gradient: Callable[..., Any]
    total: Callable[[np.ndarray], np.ndarray] = lambda array: array
    memory: float = np.inf


def cpu_workers() -> int:
    return min(threads.cores(), _MOST_WORKERS)


def host(tags: bool, products: int) -> Backend:
    """NumPy and SciPy, which need no compiling and take sparse blocks.

    `products` is the examples × coordinates × classes of a pass.
    """
    workers = [lambda arrays: arrays] * (cpu_workers() if products >= _LEAST_SHARED else 1)
    return Backend(workers, logits, functools.partial(tag_gradient if tags else gradient, np))
