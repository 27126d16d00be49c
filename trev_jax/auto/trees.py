"""The learner of a forest. Each tree leaves some rows out, and judges only those."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.tree import BaseDecisionTree

from trev_jax.auto import pooling
from trev_jax.auto.revision import Steps
from trev_jax.auto.task import Task
from trev_jax.core import lazy, tuned
from trev_jax.core.noise_model import NoiseModel
from trev_jax.models.forest import Forest, classifying
from trev_jax.noise import calibration
from trev_jax.training.stack import ForestPart
from trev_jax.util import threads

# A tree sees at most this many rows, rows × classes, and rows × features. They bound its memory,
# its file and its time.
_MOST_ROWS, _MOST_CELLS, _MOST_VALUES = 20_000, 2_000_000, 1 << 25
# So many trees vote in one pass over the examples, on runs of about so many values or votes.
_TREES_A_PASS, _RUN = 50, 1 << 20


class Voter(NamedTuple):
    """A tree as scikit-learn's and as ours, and the sorted rows that it saw."""

    fitted: BaseDecisionTree
    tree: Forest
    seen: np.ndarray


class Trees(Steps):
    """A forest on the given labels, whose votes are turned into clean logits by undoing T.

    It is never fitted to a posterior to judge again: a label would come straight back to its own
    row through its neighbours.
    """

    def __init__(self, task: Task, trees: int = 0) -> None:
        self._task, self._trees = task, trees or tuned.JUDGING_TREES
        self._inputs, width = task.inputs, task.inputs.shape[1]
        self._most = min(_MOST_ROWS, _MOST_CELLS // task.num_classes, _MOST_VALUES // width + 1)

    def fit_labels(self, noise_model: NoiseModel) -> np.ndarray:
        votes = self._out_of_bag(noise_model.labels, self._task.num_classes)
        votes /= votes.sum(1, keepdims=True)
        self._votes = votes
        return np.log(votes)

    def _out_of_bag(self, labels: np.ndarray, width: int) -> np.ndarray:
        """(examples, `width`), the summed votes of the trees that did not see each example."""
        task = self._task
        share = min(tuned.JUDGING_SHARE, self._most / len(labels))

        def grow(rng: np.random.Generator) -> Voter | None:
            seen = np.flatnonzero((rng.random(task.groups.max() + 1) < share)[task.groups])
            if len(seen) in (0, len(labels)):
                return None
            return Voter(*self._grow(seen, labels[seen], tuned.JUDGING_LEAF, rng), seen)

        votes = np.full((len(labels), width), 1e-6, np.float32, "F")
        rngs = task.rng("forest", "judge").spawn(self._trees)
        for start in range(0, len(rngs), _TREES_A_PASS):
            trees = threads.each(grow, rngs[start : start + _TREES_A_PASS])
            if voters := [tree for tree in trees if tree]:
                self._vote(voters, votes)
        return votes

    def _vote(self, voters: list[Voter], votes: np.ndarray) -> None:
        """Adds each tree's vote on the rows that it did not see."""
        forest = Forest.joined([voter.tree for voter in voters])
        by_leaf = forest.by_leaf(votes.shape[1])

        def vote(run: slice) -> None:
            inputs = np.ascontiguousarray(self._inputs[run], np.float32)
            leaves = np.column_stack([voter.fitted.tree_.apply(inputs) for voter in voters])
            unseen = np.ones(leaves.shape, np.float32)
            for number, voter in enumerate(voters):
                first, end = voter.seen.searchsorted((run.start, run.stop))
                unseen[voter.seen[first:end] - run.start, number] = 0
            starts = np.arange(len(inputs) + 1) * len(voters)
            reached = (unseen.ravel(), (leaves + forest.roots).ravel(), starts)
            shape = (len(inputs), by_leaf.shape[0])
            votes[run] += (scipy.sparse.csr_array(reached, shape) @ by_leaf).toarray()

        runs = lazy.runs(len(votes), max(self._inputs.shape[1], votes.shape[1], 512), _RUN)
        list(threads.each(vote, list(runs)))

    def fit_evidence(self, noise_model: NoiseModel) -> tuple[np.ndarray, NoiseModel]:
        return pooling.unmixed(self._votes, noise_model)

    def label_logits(self, noise_model: NoiseModel) -> list[np.ndarray]:
        return [calibration.log(self._votes)]

    def fit_posterior(self, posterior: np.ndarray, noise_model: NoiseModel) -> np.ndarray:
        return self.fit_evidence(noise_model)[0]

    def join(self, posterior: np.ndarray) -> None:
        """A forest has nothing to choose."""

    def held_out(self, posterior: np.ndarray, rows: np.ndarray) -> np.ndarray:
        part = self._part(posterior, np.flatnonzero(~rows), None, tuned.ROUGH_TREES)
        return part.logits(self._inputs[rows], None)

    def part(self, posterior: np.ndarray) -> ForestPart:
        rows = np.arange(len(posterior))
        return self._part(posterior, rows, self._task.weights, tuned.PREDICTING_TREES)

    def _part(
        self, posterior: np.ndarray, pool: np.ndarray, weights: np.ndarray | None, trees: int
    ) -> ForestPart:
        forest, classes = self._forest(posterior, pool, weights, trees, 1), posterior.shape[1]
        return ForestPart(forest, np.full(classes, tuned.FLOOR / classes, np.float32))

    def _forest(
        self, posterior: np.ndarray, pool: np.ndarray, weights: Any, trees: int, leaf: int
    ) -> Forest:
        def tree(rng: np.random.Generator) -> Forest:
            # Each tree draws its own labels, so the forest as a whole learns the soft ones.
            rows = rng.permutation(pool)[: self._most]
            if weights is not None:
                rows = rng.choice(pool, len(rows), p=weights / weights.sum())
            return self._grow(rows, self._drawn(posterior[rows], rng), leaf, rng)[1]

        rngs = self._task.rng("forest", "predict").spawn(trees)
        return Forest.joined(list(threads.each(tree, rngs)))

    def _drawn(self, posterior: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return (rng.random((len(posterior), 1)) > posterior[:, :-1].cumsum(1)).sum(1)

    def _grow(
        self, rows: np.ndarray, labels: np.ndarray, leaf: int, rng: np.random.Generator
    ) -> tuple[BaseDecisionTree, Forest]:
        inputs = np.ascontiguousarray(self._inputs[rows], np.float32)
        fitted = classifying(inputs, labels, **self._settings(leaf, rng))
        return fitted, Forest.of_tree(fitted)

    def _settings(self, leaf: int, rng: np.random.Generator) -> dict[str, Any]:
        looked_at = int(np.clip(tuned.SPLIT_SHARE * self._inputs.shape[1], 1, tuned.SPLIT_FEATURES))
        seed = np.random.RandomState(rng.bit_generator)  # Seeding a new one takes long.
        return {"min_samples_leaf": leaf, "max_features": looked_at, "random_state": seed}
