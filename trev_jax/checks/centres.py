"""How far a row lies from the nearest class's centre. See docs/how-it-works.md."""

from typing import Any, NamedTuple, Self

import numpy as np
import scipy.sparse
from scipy.special import expit
from sklearn.utils.extmath import randomized_svd

from trev_jax.core import labels as label_codes
from trev_jax.core import lazy, tuned

# The axes come from at most so many rows, and there is at most one axis for so many.
_AXIS_ROWS, _ROWS_AN_AXIS = 2000, 20
# A distance is counted from the first of these quantiles, in steps from there to the second.
_QUANTILES = 0.5, 0.85


class Centres(NamedTuple):
    """A normal distribution for each class, all of one covariance. The field names are stored.

    Attributes:
      origin: (features,), the mean of the centres.
      axes: (axes, features), along which the rows of one class vary most.
      shrinks: (axes,), the share of a difference along each that whitening takes away.
      span: (directions, features), whitened and orthonormal: those in which the centres differ.
      places: (classes, directions), the centres within that span.
    """

    origin: np.ndarray
    axes: np.ndarray
    shrinks: np.ndarray
    span: np.ndarray
    places: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray, least: int = 1) -> Self:
        """From rows in random order, whose labels count from 0 without a gap.

        A centre is the mean of the rows that lie nearest to their own label, so wrong labels
        hardly move it. One of fewer than `least` rows is left out.
        """
        means = _means(values, labels)
        typical = ((means**2).sum(1) - 2 * values @ means.T).argmin(1) == labels
        typical |= (np.bincount(labels, typical) < label_codes.RARE)[labels]
        values, labels = values[typical], labels[typical]
        means, kept = _means(values, labels), np.bincount(labels) >= least
        rest = values[:_AXIS_ROWS] - means[labels[:_AXIS_ROWS]]
        means = means[kept] if kept.any() else values.mean(0, keepdims=True)
        count = max(min(tuned.OUTLIER_AXES, len(rest) // _ROWS_AN_AXIS, rest.shape[1]), 1)
        _, sizes, axes = randomized_svd(rest, count, n_iter=1, random_state=0)
        floor = tuned.OUTLIER_RIDGE * np.mean(rest**2) + 1e-12
        shrinks = (1 - np.sqrt(floor / (floor + sizes**2 / len(rest)))).astype(np.float32)
        centred = means - means.mean(0)
        whitened = centred - centred @ axes.T * shrinks @ axes
        span = np.linalg.qr(whitened.T)[0].T[: len(means) - 1]
        return cls(means.mean(0), axes, shrinks, span, whitened @ span.T)

    def measure(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The squared distance to each centre within the span; and two distances to the nearest.

        The first of those is within the span, and the second over all features.
        """
        centred = values - self.origin
        along = centred @ self.axes.T
        inside = centred @ self.span.T - along * self.shrinks @ (self.axes @ self.span.T)
        whole = np.einsum("ij,ij->i", centred, centred) - along**2 @ (1 - (1 - self.shrinks) ** 2)
        beyond = (self.places**2).sum(1) - 2 * inside @ self.places.T
        each = beyond + np.einsum("ij,ij->i", inside, inside)[:, None]
        return each, np.sqrt(np.c_[each.min(1), whole + beyond.min(1)].clip(0))

    def whitened(self, values: np.ndarray) -> np.ndarray:
        centred = values - self.origin
        return centred - centred @ self.axes.T * self.shrinks @ self.axes


class Novelty(NamedTuple):
    """Tells new rows that lie farther out than nearly all those of training. It holds no row.

    Attributes:
      centres: Those of the classes that are not rare.
      weights: What each of the two distances adds to the log-odds, and then a constant.
    """

    centres: Centres
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, labels: np.ndarray) -> Self:
        """Most of the rows give the centres, and the others show how far unseen rows lie."""
        most = 2 * len(labels) // 3
        numbers = np.unique(labels[:most], return_inverse=True)[1]
        centres = Centres.of(values[:most], numbers, label_codes.RARE)
        distances = centres.measure(values[most:])[1]
        weights = tuned.NOVELTY_WEIGHTS / scales(distances)[1]
        far, share = distances @ weights, max(tuned.NOVEL_SHARE, 1 / len(distances))
        # Too few rows do not reach so far into the tail, which is taken to fall exponentially.
        tail = far[far >= (start := np.quantile(far, _QUANTILES[1]))] - start
        beyond = tail.mean() * np.log(share / tuned.NOVEL_SHARE)
        limit = np.quantile(far, 1 - share, method="higher") + beyond
        return cls(centres, np.r_[weights, -1.001 * limit - 1e-3])

    def scores(self, features: Any) -> np.ndarray:
        """From 0 to 1 for each row. One above a half is an outlier."""
        flat = features.reshape(len(features), -1)
        parts = [self.centres.measure(np.asarray(flat[run]))[1] for run in lazy.runs(*flat.shape)]
        return expit(np.concatenate(parts) @ self.weights[:-1] + self.weights[-1])

    def arrays(self) -> dict[str, np.ndarray]:
        return {**self.centres._asdict(), "weights": self.weights}

    @classmethod
    def restored(cls, arrays: dict[str, np.ndarray]) -> Self:
        return cls(Centres(*(arrays[name] for name in Centres._fields)), arrays["weights"])


def scales(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The usual value of each kind of distance, and its spread above that."""
    usual, high = np.quantile(distances, _QUANTILES, axis=0)
    # Most rows of a few categories are equally far.
    return usual, np.maximum(high - usual, distances.std(0) / 4) + 0.02 * high + 1e-6


def _means(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    shares = (1 / np.bincount(labels)[labels]).astype(np.float32)
    return scipy.sparse.csr_array((shares, (labels, np.arange(len(labels))))) @ values
