"""Scoring against the truth, once a method has ended."""

from dataclasses import dataclass

import numpy as np

from trev_jax.data.dataset import Labelled
from trev_jax.methods import Result
from trev_jax.models.network import Network
from trev_jax.training.feed import predict_logits
from trev_jax.transition import noise


@dataclass(frozen=True)
class Truth:
    """What a method must not see. Each part is None where it is unknown."""

    labels: np.ndarray | None
    transition: np.ndarray | None
    test: Labelled | None

    def score(
        self, result: Result, network: Network, given: np.ndarray, flagged: np.ndarray
    ) -> dict[str, float]:
        """The entries of `results.json` that can be known."""
        scores = {}
        if self.test:
            logits = predict_logits(network, result.model.variables, self.test.inputs)
            scores["test_accuracy"] = float((logits.argmax(axis=1) == self.test.labels).mean())
        if self.transition is not None:
            initial = result.transition_initial
            scores["transition_error"] = noise.error(self.transition, result.transition)
            scores["transition_error_initial"] = noise.error(self.transition, initial)
        if self.labels is not None and (wrong := self.labels != given).any():
            found = (wrong & flagged).sum()
            scores["label_issue_f1"] = float(2 * found / (wrong.sum() + flagged.sum()))
        return scores
