"""Linear classifiers by full-batch L-BFGS, for all folds in one pass over the examples.

The examples lie in blocks that fit a processor's cache. Small or sparse data stays on the host.
Large data is divided among JAX's devices, or is kept on disk if they have no room. The blocks are
the same on any number of devices and their gradients are summed in float64, so the result is too.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from trev_jax.noise import descent
from trev_jax.training import blocks, coordinates
from trev_jax.util import threads
from trev_jax.util.scratch import Scratch

# Up to this many examples × features or classes, loading JAX and compiling would take the longest.
MOST_ON_HOST = 5_000_000
# The most rows, values and logits of one model in a block.
_ROWS, _VALUES, _LOGITS = 2048, 1 << 22, 1 << 17
_MOST_PASSES = 40
# A step that gains less than this, in nats an example, is the last.
_TOLERANCE = 1e-4
# L-BFGS learns this many steep directions by itself.
_STEEP = 10


class Block(NamedTuple):
    """Examples of one fold. `inputs` gives (coordinates, `size`), with zeros after the `rows`."""

    fold: int
    rows: np.ndarray
    size: int
    inputs: Callable[[], Any]


class Worker(NamedTuple):
    """The blocks of one thread, and the function that puts arrays on its device."""

    put: Callable[[Any], Any]
    blocks: list[Block]


class Features:
    """The examples, ready for the solver. Weights are (models, classes, coordinates + 1).

    Args:
      inputs: (examples, features), as an array, `LazyRows` or a sparse matrix.
      fold: The fold of each example.
      classes: The number of classes.
      tags: Whether they are tags, each with a logistic loss of its own.
      labels: With these, on large data each of many classes is solved for around its label's mean.
        That changes no optimum, and spares it a steep direction: towards its own examples.

    Attributes:
      coordinates: The coordinates that the weights refer to. Each class's last weight is its bias.
      digest: Their checksum.
      large: Whether a solve takes long.
    """

    def __init__(
        self,
        inputs: Any,
        fold: np.ndarray,
        classes: int,
        tags: bool = False,
        labels: np.ndarray | None = None,
    ) -> None:
        self.coordinates, self._fold, self._tags = coordinates.of(inputs), fold, tags
        width, sparse = len(self.coordinates.scatter), self.coordinates.sparse
        self.large = len(fold) * max(width, classes) > MOST_ON_HOST
        self._padded = self.large and not sparse
        tiled = self._padded and classes > blocks.FEW_CLASSES
        # With fewer rows than coordinates, a block's gradient would be larger than its logits.
        most = _ROWS // 2 if tiled else min(_ROWS, max(_LOGITS // classes, width))
        most = most if sparse else min(most, 1 + _VALUES // width)
        fullest = np.bincount(fold).max()
        size = -(-fullest // -(-fullest // most))
        if self._padded:
            from trev_jax.training import sharded

            self._backend = sharded.backend(tags)
            size += -size % blocks.TILE if most > blocks.TILE else 0
        else:
            self._backend = blocks.host(tags, len(fold) * width * classes)
        self.digest = self.coordinates.digest()
        summed, processes = self._backend.total(np.array([self.digest, 1.0]))
        if summed != self.digest * processes:
            raise ValueError(
                "The processes of this run have different features, or round them differently. "
                "Give them the same data, kind of processor, libraries and number of cores."
            )
        # On small data it would gain little time, and ends where more right labels are flagged.
        labels = labels if self._padded and classes > _STEEP else None
        sums = np.zeros((classes, width if labels is not None else 0))
        self._workers, self._centres = self._deal(inputs, int(size), labels, sums), None
        if labels is not None:
            sizes = np.bincount(labels, minlength=classes)[:, None] + 1
            self._centres = (self._backend.total(sums) / sizes).astype(np.float32)

    def _deal(
        self, inputs: Any, size: int, labels: np.ndarray | None, sums: np.ndarray
    ) -> list[Worker]:
        """Cuts each fold into blocks of `size` rows, and gives them to the workers in turn.

        It also adds up the coordinates of each of the `labels` in `sums`.
        """
        workers = [Worker(put, []) if put else None for put in self._backend.workers]
        turns, local_blocks = itertools.cycle(workers), []
        for fold in np.unique(self._fold).tolist():
            members = np.flatnonzero(self._fold == fold)
            for rows in np.split(members, range(size, len(members), size)):
                if worker := next(turns):
                    local_blocks.append((worker, fold, rows))
        needed = 4 * len(local_blocks) * size * len(self.coordinates.scatter)
        scratch = Scratch.of(needed) if needed > self._backend.memory else None

        def build(worker: Worker, fold: int, rows: np.ndarray) -> tuple[Worker, Block, Any]:
            values, by_label = self.coordinates(inputs[rows]), 0
            if labels is not None:
                members = np.ones(len(rows), np.float32), (labels[rows], np.arange(len(rows)))
                by_label = scipy.sparse.csr_array(members, (len(sums), len(rows))) @ values.T
            if self._padded and len(rows) < size:
                values = np.pad(values, [(0, 0), (0, size - len(rows))])
            if scratch:
                read = scratch.keep(values)
                return worker, Block(fold, rows, size, lambda: worker.put(read())), by_label
            placed = worker.put(values)
            return worker, Block(fold, rows, values.shape[1], lambda: placed), by_label

        for worker, block, by_label in threads.each(lambda job: build(*job), local_blocks):
            sums += by_label
            worker.blocks.append(block)
        return [worker for worker in workers if worker and worker.blocks]

    def held_out_logits(self, weights: np.ndarray) -> np.ndarray:
        """Each example's logits from the model that has its fold's number."""
        logits = np.zeros((weights.shape[1], len(self._fold)), np.float32)
        models = [_split_biases(model[None]) for model in weights]

        def fill(worker: Worker) -> None:
            placed = worker.put(models)
            results = (self._backend.logits(*placed[b.fold], b.inputs()) for b in worker.blocks)
            for block, result in zip(worker.blocks, _prefetched(results), strict=True):
                logits[:, block.rows] = np.asarray(result)[0, :, : len(block.rows)]

        with self._on_workers() as each:
            list(each(fill, self._workers))
        return self._backend.total(logits).T

    def solve(
        self,
        weights: np.ndarray,
        models_by_fold: Sequence[list[int]],
        targets: np.ndarray,
        soft: bool,
        penalty: float,
        row_weights: np.ndarray | None = None,
    ) -> tuple[np.ndarray, int]:
        """Minimises each model's summed loss plus `penalty / 2` times its squared weights.

        Args:
          weights: Where to start.
          models_by_fold: For each fold, the models that train on it.
          targets: (examples, classes): soft labels, or evidence.
          soft: Whether the loss is the cross-entropy of soft labels, or the forward loss.
          penalty: The strength of the L2 penalty.
          row_weights: What each example's loss is multiplied by.

        Returns:
          The weights, and the number of passes over the examples.
        """
        scatter, count = self.coordinates.scatter, len(targets)
        penalties = np.r_[np.full(len(scatter), penalty), 0.01].astype(np.float32)
        # The preconditioner: roughly the root of the inverse Hessian, which is diagonal here.
        curvature: Any = (0.1 if self._centres is None else 0.3) / weights.shape[1]
        if self._tags:
            shares = targets.mean(0)[:, None]
            curvature = 0.4 * shares * (1 - shares) + 1 / count
        scale = (curvature * np.r_[scatter.astype(float), count] + penalties) ** -0.5
        # L-BFGS's first step has length 1, which this makes a sensible one.
        scale = (scale * count**0.5 / 5).astype(np.float32)
        terms = np.array([len(models) for models in models_by_fold])[self._fold].sum()
        tolerance = _TOLERANCE * descent.leeway(weights.shape[1])

        def place_targets(worker: Worker) -> list[tuple]:
            return worker.put(
                [_block_targets(block, targets, row_weights) for block in worker.blocks]
            )

        def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
            unscaled = self._uncentred(point * scale)
            loss, gradient = self._pass(each, unscaled, models_by_fold, placed, soft)
            decay = penalties * unscaled
            gradient += decay
            if self._centres is not None:
                gradient[..., :-1] -= gradient[..., -1:] * self._centres
            return loss + (decay * unscaled).sum(dtype=float) / 2, gradient * scale

        def is_flat(values: list[float]) -> bool:
            return len(values) > 4 and values[-2] - values[-1] < tolerance * terms

        with self._on_workers() as each:
            placed = list(each(place_targets, self._workers))
            start = self._centred(weights) / scale
            minimum = descent.minimise(objective, start, _MOST_PASSES, is_flat)
        if not np.isfinite(minimum.value):
            raise ValueError(coordinates.EXTREME)
        return self._uncentred(minimum.point * scale), minimum.evaluations

    def _centred(self, weights: np.ndarray) -> np.ndarray:
        """With the logit at each class's centre in place of its bias."""
        if self._centres is not None:
            weights = weights.copy()
            weights[..., -1] += (weights[..., :-1] * self._centres).sum(-1)
        return weights

    def _uncentred(self, weights: np.ndarray) -> np.ndarray:
        """The inverse, in place. What all classes share changes no loss, and would fade slowly."""
        if self._centres is not None:
            weights[..., -1] -= (weights[..., :-1] * self._centres).sum(-1)
            weights -= weights.mean(1, keepdims=True)
        return weights

    def _pass(
        self,
        each: Callable[..., Iterator[np.ndarray]],
        weights: np.ndarray,
        models_by_fold: Sequence[list[int]],
        targets: list[list[tuple]],
        soft: bool,
    ) -> tuple[float, np.ndarray]:
        """The summed loss of all examples, and its gradient."""
        models = [_split_biases(weights[numbers]) for numbers in models_by_fold]

        def summed(worker: Worker, targets: list[tuple]) -> np.ndarray:
            placed, is_soft = worker.put((models, np.bool_(soft)))
            sums = np.zeros(1 + weights.size)  # The loss, then the gradient.
            gradient = sums[1:].reshape(weights.shape)
            results = (
                self._backend.gradient(*placed[block.fold], block.inputs(), *block_targets, is_soft)
                for block, block_targets in zip(worker.blocks, targets, strict=True)
            )
            for block, result in zip(worker.blocks, _prefetched(results), strict=True):
                loss, by_weights, by_biases = map(np.asarray, result)
                sums[0] += loss
                for index, model in enumerate(models_by_fold[block.fold]):
                    gradient[model, :, :-1] += by_weights[index]
                    gradient[model, :, -1:] += by_biases[index]
            return sums

        sums = sum(each(summed, self._workers, targets), np.zeros(1 + weights.size))
        sums = self._backend.total(sums)
        return float(sums[0]), sums[1:].astype(np.float32).reshape(weights.shape)

    @contextlib.contextmanager
    def _on_workers(self) -> Iterator[Callable[..., Iterator[Any]]]:
        """A `map` with a thread for each worker. A single one works in the caller's."""
        with threads.pool(len(self._workers) or 1) as pool:
            yield pool.map if len(self._workers) > 1 else map


def _split_biases(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return weights[..., :-1].astype(np.float32), weights[..., -1:].astype(np.float32)


def _block_targets(block: Block, targets: np.ndarray, row_weights: np.ndarray | None) -> tuple:
    """A block's targets, (classes, size), and the weight of each example."""
    counts = np.zeros(block.size, np.float32)
    counts[: len(block.rows)] = 1 if row_weights is None else row_weights[block.rows]
    columns = targets.T[:, np.resize(block.rows, block.size)]
    return np.ascontiguousarray(columns, np.float32), counts


def _prefetched(results: Iterator[Any]) -> Iterator[Any]:
    """Starts computing the next result before it yields one, so that a device never waits."""
    waiting = list(itertools.islice(results, 1))
    for result in results:
        waiting.append(result)
        yield waiting.pop(0)
    yield from waiting
