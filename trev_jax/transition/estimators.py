"""Closed-form estimates of T from a classifier's posteriors, (examples, classes)."""

import numpy as np

from trev_jax.transition import noise


def from_anchors(posterior: np.ndarray, quantile: float = 1.0) -> np.ndarray:
    """Equation 1: row i is the noisy posterior of the example at `quantile` for class i.

    The very highest (1.0) is the paper's text. It is overconfident, so the published MNIST and
    CIFAR-10 figures use 0.97. The rank is among all examples, so the quantile must lie within
    the rarest class's share.
    """
    rank = int(quantile * (len(posterior) - 1))
    anchors = [np.argpartition(column, rank)[rank] for column in posterior.T]
    return noise.project(posterior[anchors])


def confusion(true: np.ndarray, given: np.ndarray, num_classes: int) -> np.ndarray:
    """The share of each given label within each class. An empty class keeps its label."""
    counts = np.bincount(true.astype(np.int64) * num_classes + given, minlength=num_classes**2)
    return noise.project(counts.reshape(num_classes, num_classes))


def from_counts(posterior: np.ndarray, labels: np.ndarray, share: float = 1.0) -> np.ndarray:
    """Counts the given labels of the `share` of each predicted class with the largest margin."""
    predicted = posterior.argmax(axis=1)
    second, first = np.partition(posterior, -2, axis=1)[:, -2:].T
    margin = first - second
    sure = np.zeros(len(labels), bool)
    for predicted_class in np.unique(predicted):
        members = predicted == predicted_class
        sure[members] = margin[members] >= np.quantile(margin[members], 1 - share)
    return confusion(predicted[sure], labels[sure], posterior.shape[1])


def dual(posterior: np.ndarray, labels: np.ndarray, quantile: float = 1.0) -> np.ndarray:
    """Dual T (Yao et al., 2020): true to predicted labels by anchors, then to given by counts."""
    return from_anchors(posterior, quantile) @ from_counts(posterior, labels)


def noise_rate(posterior: np.ndarray, labels: np.ndarray) -> float:
    """The share of wrong labels, counted where the classifier is sure enough to be believed."""
    transition = from_counts(posterior, labels, share=0.7)
    return float(1 - np.diag(transition)[posterior.argmax(axis=1)].mean())
