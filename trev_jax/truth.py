"""Scoring against the truth, once a method has ended."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from trev_jax import storage
from trev_jax.data.dataset import Labelled
from trev_jax.methods import Result
from trev_jax.models.network import Network
from trev_jax.training.checkpoint import Epoch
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


class EpochLog:
    """Writes `metrics.jsonl`, a line an epoch.

    The checkpoints hold every epoch's measurements and replay them on resuming. So the log is
    written afresh each time, and a kill can neither lose a line nor repeat one.
    """

    def __init__(self, path: Path) -> None:
        self.lines: list[dict[str, Any]] = []
        self._path = path
        self._matrices: list[np.ndarray] = []
        self._write()

    def __call__(self, stage: str, number: int, epoch: Epoch) -> None:
        line: dict[str, Any] = {"stage": stage, "epoch": number, **epoch._asdict()}
        self._matrices.append(line.pop("matrix"))
        self.lines.append({"format_version": storage.FORMAT_VERSION, **line})
        self._write()

    def score(self, true_transition: np.ndarray | None) -> None:
        """Adds each epoch's error of T. It comes last, since a running method holds this log."""
        if true_transition is not None:
            for line, matrix in zip(self.lines, self._matrices, strict=True):
                line["transition_error"] = noise.error(true_transition, noise.project(matrix))
                line["transition_error_raw"] = noise.error(true_transition, matrix)
            self._write()

    def _write(self) -> None:
        if jax.process_index() == 0:
            storage.write_whole(self._path, "".join(json.dumps(row) + "\n" for row in self.lines))
