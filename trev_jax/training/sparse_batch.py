"""`full_batch` for a sparse matrix, on the host: XLA's sparse products are slow on a CPU."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from trev_jax.training import full_batch
from trev_jax.transition import evidence, likelihood


class Features(NamedTuple):
    """The rows of each fold, their features, and each feature's sum of squares."""

    rows: list[np.ndarray]
    parts: list[scipy.sparse.csr_array]
    scatter: np.ndarray

    @classmethod
    def of(cls, inputs: scipy.sparse.csr_array, fold: np.ndarray, folds: int) -> Self:
        rows = [np.flatnonzero(fold == number) for number in range(folds)]
        return cls(rows, [inputs[own] for own in rows], inputs.power(2).sum(0))

    def dense(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        weights = weights.astype(np.float32)
        return {"kernel": np.ascontiguousarray(weights[:, :-1].T), "bias": weights[:, -1]}

    def held_out_logits(self, weights: np.ndarray) -> np.ndarray:
        logits = np.empty((sum(map(len, self.rows)), weights.shape[1]), np.float32, "F")
        for rows, part, own in zip(self.rows, self.parts, weights, strict=True):
            logits[rows] = part @ own[:, :-1].T + own[:, -1]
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
        """See `full_batch.Features.solve`."""
        classes = targets.shape[1]
        counts = np.ones(len(targets)) if row_weights is None else row_weights

        def loss_and_gradient(now: np.ndarray) -> tuple[float, np.ndarray]:
            total, gradient = 0.0, np.zeros_like(now)
            for rows, part, models in zip(self.rows, self.parts, learners, strict=True):
                own = now[models].reshape(-1, now.shape[2]).astype(np.float32)
                probs = likelihood.softmax((part @ own[:, :-1].T + own[:, -1]).reshape(-1, classes))
                wanted = targets[rows].repeat(len(models), axis=0)
                if soft:
                    each = -(wanted * np.log(probs)).sum(1)
                else:
                    each = evidence.forward_loss(probs, wanted)
                    wanted = evidence.posterior(probs, wanted)
                total += each @ counts[rows].repeat(len(models))
                slope = (probs - wanted).reshape(len(rows), len(own)) * counts[rows, None]
                by_model = np.r_[part.T @ slope.astype(np.float32), slope.sum(0, keepdims=True)]
                gradient[models] += by_model.T.reshape(len(models), classes, -1)
            return total, gradient

        terms = sum(len(rows) * len(own) for rows, own in zip(self.rows, learners, strict=True))
        return full_batch.descend(
            loss_and_gradient, weights, self.scatter, penalty, len(targets), terms
        )
