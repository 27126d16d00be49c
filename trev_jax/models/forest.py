"""A forest of extremely randomised trees (Geurts et al., 2006), held as plain arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
import sklearn
from sklearn.tree import ExtraTreeClassifier, ExtraTreeRegressor

_PATHS_AT_ONCE = 200_000


def grown(tree: Any, inputs: np.ndarray, targets: np.ndarray) -> Any:
    """Fits scikit-learn's `tree` to float32 inputs, without checks that hold the interpreter."""
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True):
        return tree.fit(inputs, targets, check_input=False)


def classifying(inputs: np.ndarray, labels: np.ndarray, **settings: Any) -> Any:
    """An extremely randomised tree of class numbers, whose votes `shares_of` reads.

    On two classes a regression makes the same splits, and hinders other threads far less.
    """
    kind = ExtraTreeClassifier if labels.max() > 1 else ExtraTreeRegressor
    return grown(kind(**settings), inputs, labels)


def shares_of(fitted: Any) -> tuple[np.ndarray, np.ndarray]:
    """The classes that such a tree knows, and each one's share at each node, (nodes, classes)."""
    values = fitted.tree_.value[:, 0]
    if isinstance(fitted, ExtraTreeRegressor):
        return np.arange(2), np.hstack([1 - values, values])
    return fitted.classes_, values


class Forest(NamedTuple):
    """The nodes of all trees, end to end. `training/stack.py` has the arrays' stored names.

    Attributes:
      roots: The first node of each tree.
      feature: The feature that each node splits on; -1 for a leaf.
      threshold: An example above it goes to the second child.
      children: (nodes, 2).
      starts: Where each node's entries start in the next two, as in a CSR matrix.
      classes: The classes that a leaf votes for.
      votes: Its share for each of those.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray
    starts: np.ndarray
    classes: np.ndarray
    votes: np.ndarray

    @classmethod
    def of_tree(cls, fitted: Any) -> Self:
        """From a tree of `classifying`."""
        classes, shares = shares_of(fitted)
        leaves = np.flatnonzero(fitted.tree_.children_left < 0)
        shares = shares[leaves]
        leaf, column = np.nonzero(shares)
        starts = leaves[leaf].searchsorted(np.arange(fitted.tree_.node_count + 1))
        return cls.with_votes(fitted, starts, classes[column], shares[leaf, column])

    @classmethod
    def with_votes(
        cls, fitted: Any, starts: np.ndarray, classes: np.ndarray, votes: np.ndarray
    ) -> Self:
        """From any of its trees, with the three arrays of the leaves' votes."""
        tree = fitted.tree_
        leaf = tree.children_left < 0
        # Rounded down, so that float32 features fall on the same side as they did.
        nearest = tree.threshold.astype(np.float32)
        threshold = np.where(nearest > tree.threshold, np.nextafter(nearest, -np.inf), nearest)
        return cls(
            np.zeros(1, np.int32),
            np.where(leaf, -1, tree.feature).astype(np.int32),
            threshold.astype(np.float32),
            np.stack([tree.children_left, tree.children_right], 1, dtype=np.int32),
            starts.astype(np.int32),
            classes.astype(np.int16),
            votes.astype(np.float32),
        )

    @classmethod
    def joined(cls, trees: Sequence[Self]) -> Self:
        roots = np.cumsum([0, *(len(tree.feature) for tree in trees[:-1])], dtype=np.int32)
        entries = np.concatenate([[0], *(np.diff(tree.starts) for tree in trees)])
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate([tree.children + root for tree, root in zip(trees, roots, strict=True)]),
            entries.cumsum(dtype=np.int32),
            np.concatenate([tree.classes for tree in trees]),
            np.concatenate([tree.votes for tree in trees]),
        )

    def by_leaf(self, num_classes: int) -> scipy.sparse.csr_array:
        """The votes as (nodes, classes)."""
        shape = (len(self.feature), num_classes)
        votes = scipy.sparse.csr_array((self.votes, self.classes, self.starts), shape)
        votes.check_format()  # The arrays may come from a file.
        return votes

    def probabilities(self, inputs: Any, num_classes: int) -> np.ndarray:
        """The trees' mean vote, (examples, classes), on an array or on `LazyRows`."""
        votes, trees = self.by_leaf(num_classes), len(self.roots)
        parts, step, nodes = [], _PATHS_AT_ONCE // trees, votes.shape[0]
        for start in range(0, max(len(inputs), 1), step):
            part = np.asarray(inputs[start : start + step])
            leaves = self._leaves(part)
            csr = (np.full(len(leaves), 1 / trees), leaves, np.arange(len(part) + 1) * trees)
            parts.append((scipy.sparse.csr_array(csr, (len(part), nodes)) @ votes).toarray())
        return np.concatenate(parts, dtype=np.float32)

    def _leaves(self, inputs: np.ndarray) -> np.ndarray:
        """The leaf of each example in each tree, flattened."""
        nodes = np.tile(self.roots, len(inputs))
        paths = np.arange(len(nodes))
        while (paths := paths[self.feature[nodes[paths]] >= 0]).size:
            node = nodes[paths]
            above = inputs[paths // len(self.roots), self.feature[node]] > self.threshold[node]
            nodes[paths] = child = self.children[node, above.view(np.int8)]
            if (child <= node).any():
                raise ValueError("The forest is damaged: a node leads back up its tree.")
        return nodes
