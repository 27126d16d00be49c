"""A classifier that knows only how often each of a few categories gets each label.

If those frequencies are all that there is to learn, any other classifier only adds chance to them.
Assuming noise flattens that chance away, so noise would beat "no noise" without being there.
"""

import numpy as np

from trev_jax.methods.auto.learner import Task
from trev_jax.transition import likelihood, tuned

_CHUNK_CELLS = 1_000_000


def plain(task: Task, labels: np.ndarray, surprise: float) -> list[np.ndarray]:
    """Its logits, if they predict the trial's labels about as well as the learners do.

    Args:
      task: The examples.
      labels: Their given labels.
      surprise: The learners' negative log-likelihood of the labels in `task.trial`.
    """
    inputs, given, classes = task.tried, labels[task.trial], task.num_classes
    steps = np.diff(np.sort(inputs[:500], axis=0), axis=0) != 0
    columns = np.flatnonzero(steps.sum(0) < tuned.CATEGORIES)
    if not columns.size:
        return []
    from sklearn.tree import DecisionTreeClassifier

    # A split must gain more nats than the best of so many columns gains by chance.
    needed = (classes + np.log(columns.size)) / len(given) / np.log(2)
    tree = DecisionTreeClassifier(
        criterion="log_loss",
        max_leaf_nodes=tuned.CATEGORIES,
        min_impurity_decrease=needed,
        random_state=0,
    ).fit(inputs[:, columns], given)

    def logits(leaves: np.ndarray, labels: np.ndarray) -> np.ndarray:
        counts = np.full((tree.tree_.node_count, classes), 0.5, np.float32)
        np.add.at(counts, (leaves, labels), 1)
        return np.log(counts / counts.sum(1, keepdims=True))[leaves]

    own = logits(tree.apply(inputs[:, columns]), given)[np.arange(len(given)), given]
    if -own.sum(dtype=float) > surprise + likelihood.DROP:
        return []
    parts = np.array_split(
        np.arange(len(labels)), 1 + len(labels) * inputs.shape[1] // _CHUNK_CELLS
    )
    leaves = [tree.apply(np.asarray(task.inputs[part])[:, columns]) for part in parts]
    return [logits(np.concatenate(leaves), labels)]
