"""The learner of a forest. Each tree leaves some rows out, and judges only those."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from trev_jax.methods.auto.learner import Channel, Task
from trev_jax.models.forest import Forest
from trev_jax.training.blend import ForestPart
from trev_jax.transition import tuned

# A tree sees at most this many rows, and rows × classes. They bound its memory and its file.
_MOST_ROWS, _MOST_CELLS = 20_000, 2_000_000


class Trees:
    """A forest on the given labels, whose votes are turned into clean logits by undoing T.

    It is never fitted to a posterior to judge again: a label would come straight back to its own
    row through its neighbours.
    """

    def __init__(self, task: Task, trees: int = 0) -> None:
        self._task, self._trees = task, trees or tuned.JUDGING_TREES
        self._inputs = np.ascontiguousarray(task.inputs, np.float32)
        self._most = min(_MOST_ROWS, _MOST_CELLS // task.num_classes)

    def fit_labels(self, channel: Channel) -> np.ndarray:
        task, inputs, labels = self._task, self._inputs, channel.labels
        share = min(tuned.JUDGING_SHARE, self._most / len(labels))

        def vote(rng: np.random.Generator) -> tuple[Any, np.ndarray] | None:
            seen = (rng.random(task.groups.max() + 1) < share)[task.groups]
            if seen.all() or not seen.any():
                return None
            tree = self._grow(inputs[seen], labels[seen], tuned.JUDGING_LEAF, rng)
            return np.ix_(~seen, tree.classes_), tree.predict_proba(inputs[~seen], False)

        votes = np.full((len(labels), task.num_classes), 1e-6, np.float32)
        for cells, found in filter(None, self._each(vote, self._trees, "judge")):
            votes[cells] += found
        self._votes = np.asfortranarray(votes / votes.sum(1, keepdims=True))
        return np.log(self._votes)

    def fit_evidence(self, channel: Channel) -> tuple[np.ndarray, Channel]:
        return channel.cleaned(self._votes)

    def fit_posterior(self, posterior: np.ndarray, channel: Channel) -> np.ndarray:
        return self.fit_evidence(channel)[0]

    def join(self, posterior: np.ndarray) -> None:
        """A forest has nothing to choose."""

    def held_out(self, posterior: np.ndarray, rows: np.ndarray) -> np.ndarray:
        part = self._part(posterior, np.flatnonzero(~rows), None, tuned.REHEARSING_TREES)
        return part.logits(self._inputs[rows], None)

    def part(self, posterior: np.ndarray) -> ForestPart:
        rows = np.arange(len(posterior))
        return self._part(posterior, rows, self._task.weights, tuned.PREDICTING_TREES)

    def _part(
        self, posterior: np.ndarray, pool: np.ndarray, weights: np.ndarray | None, trees: int
    ) -> ForestPart:
        limits = posterior.cumsum(1)[:, :-1]

        def tree(rng: np.random.Generator) -> Forest:
            # Each tree draws its own labels, so the forest as a whole learns the soft ones.
            rows = rng.permutation(pool)[: self._most]
            if weights is not None:
                rows = rng.choice(pool, len(rows), p=weights / weights.sum())
            drawn = (rng.random((len(rows), 1)) > limits[rows]).sum(1)
            return Forest.of_tree(self._grow(self._inputs[rows], drawn, 1, rng))

        classes = posterior.shape[1]
        forest = Forest.joined(list(self._each(tree, trees, "predict")))
        return ForestPart(forest, np.full(classes, tuned.UNMIX_FLOOR / classes, np.float32))

    def _each(self, job: Callable[[np.random.Generator], Any], count: int, name: str) -> Iterator:
        """Runs `job` in threads, a few at a time so that their results do not pile up."""
        rngs, cores = self._task.rng("forest", name).spawn(count), os.cpu_count() or 1
        with ThreadPoolExecutor(cores) as pool:
            for start in range(0, count, 4 * cores):
                yield from pool.map(job, rngs[start : start + 4 * cores])

    @staticmethod
    def _grow(
        inputs: np.ndarray, labels: np.ndarray, leaf: int, rng: np.random.Generator
    ) -> ExtraTreeClassifier:
        looked_at = int(np.clip(tuned.SPLIT_SHARE * inputs.shape[1], 1, tuned.SPLIT_FEATURES))
        tree = ExtraTreeClassifier(
            min_samples_leaf=leaf, max_features=looked_at, random_state=rng.integers(2**31)
        )
        return tree.fit(inputs, labels, check_input=False)
