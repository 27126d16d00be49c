"""`auto`'s learner for a plain linear model: the full-batch solver."""

import time
from typing import Any

import numpy as np

from trev_jax.methods.auto.learner import FOLDS, Channel, folds
from trev_jax.methods.base import Recipe
from trev_jax.models.dense import MLP
from trev_jax.models.network import Network
from trev_jax.training import full_batch
from trev_jax.training.state import Model
from trev_jax.training.trainer import Trainer
from trev_jax.transition import likelihood


def solves(network: Network) -> bool:
    """Whether the solver can stand in for training `network`. It holds all examples in memory."""
    module = network.module
    plain = isinstance(module, MLP) and not module.hidden and module.use_bias
    return plain and not network.pipeline.augments


class Linear:
    """A linear model, whose L2 penalty is chosen by the out-of-fold likelihood of the labels."""

    def __init__(self, trainer: Trainer, recipe: Recipe) -> None:
        data, self._trainer = trainer.data, trainer
        self.revisions = recipe.revisions or 2
        fold = folds(data, trainer.rng("folds"))
        self._features = full_batch.Features.of(self._prepared(data.inputs), fold)
        self._learners = [[k for k in range(FOLDS) if k != fold] for fold in range(FOLDS)]
        scatter = self._features.scatter
        self._weights = np.zeros((FOLDS, data.num_classes, len(scatter) + 1))
        self._penalty = 2 * float(scatter.sum()) / len(data.labels) or 1.0
        # Below this the penalty holds back no direction that the features really span.
        self._least = scatter[scatter >= 1e-6 * scatter.max()].min() / data.num_classes / 100

    def fit_labels(self, channel: Channel) -> np.ndarray:
        return self._fit("estimate", channel.evidence, True, self._penalty)

    def fit_evidence(self, channel: Channel) -> tuple[np.ndarray, Channel]:
        tried = []
        for rung, penalty in enumerate(self._penalty / 4.0 ** np.arange(8)):
            logits = self._fit("initialise", channel.evidence, False, penalty)
            logits, channel = channel.calibrated(logits)
            surprise = likelihood.surprise(logits, channel.evidence)
            # A weaker penalty has to earn a nat.
            tried.append((surprise + rung, penalty, self._weights, logits, channel))
            best = min(tried, key=lambda attempt: attempt[0])
            if tried[-1][0] > best[0] + 10 or (rung and penalty < self._least):
                break
        _, self._penalty, self._weights, logits, channel = best
        # Soft labels are far less noisy than given ones, and need less of a penalty.
        self._penalty /= 8
        return logits, channel

    def fit_posterior(self, posterior: np.ndarray, channel: Channel) -> np.ndarray:
        return self._fit("revise", posterior, True, self._penalty)

    def classifier(self, posterior: np.ndarray, transition: np.ndarray) -> Model:
        # Twins on every row, so that the compiled code serves again.
        self._learners = [self._learners[-1]] * FOLDS
        self._weights = np.repeat(self._weights.mean(0, keepdims=True), FOLDS - 1, axis=0)
        self._solve("revise", posterior, True, self._penalty)
        network = {"Dense_0": self._features.dense(self._weights[0])}
        return Model({"network": network}, {"network": {}}, None).with_transition(transition)

    def _prepared(self, inputs: Any) -> np.ndarray:
        pipeline = self._trainer.network.pipeline
        if inputs.dtype != np.float32 or pipeline.mean or pipeline.std:
            inputs = np.asarray(pipeline(inputs))
        return inputs.reshape(len(inputs), -1)

    def _fit(self, name: str, targets: np.ndarray, soft: bool, penalty: float) -> np.ndarray:
        self._solve(name, targets, soft, penalty)
        return self._features.held_out_logits(self._weights)

    def _solve(self, name: str, targets: np.ndarray, soft: bool, penalty: float) -> None:
        began, stages = time.perf_counter(), self._trainer.stages
        self._weights, passes = full_batch.solve(
            self._features, self._weights, self._learners, targets, soft, penalty
        )
        if not stages or stages[-1]["name"] != name:
            stages.append({"name": name, "epochs": 0, "best_epoch": 0, "seconds": 0.0})
        stages[-1]["best_epoch"] = stages[-1]["epochs"] = stages[-1]["epochs"] + passes
        stages[-1]["seconds"] += time.perf_counter() - began
