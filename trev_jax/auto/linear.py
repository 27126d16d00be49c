"""The learner of a linear model, on the features or on a richer basis: the full-batch solver."""

import functools
import math
import time
from typing import Any, NamedTuple

import numpy as np

from trev_jax.auto.revision import Steps
from trev_jax.auto.task import Task
from trev_jax.core import tuned
from trev_jax.core.noise_model import NoiseModel
from trev_jax.features import bases
from trev_jax.features.bases import Basis
from trev_jax.noise import likelihood
from trev_jax.training import full_batch, solves
from trev_jax.training.stack import LinearPart
from trev_jax.util import progress
from trev_jax.util.saved_model import Stored

_STORED_NAMES = {
    bases.Plain: "Plain",
    bases.Ngrams: "Ngrams",
    bases.Codes: "Codes",
    bases.Kernel: "Kernel",
}


class _Rung(NamedTuple):
    """A fit at one penalty."""

    cost: float
    penalty: float
    weights: np.ndarray
    logits: np.ndarray
    noise_model: NoiseModel


class Linear(Steps):
    """A linear model, whose L2 penalty is chosen by the out-of-fold likelihood of the labels.

    Attributes:
      stages: The passes and seconds of each kind of fit, as the trainer lists its stages.
    """

    def __init__(self, task: Task, basis: Basis) -> None:
        self._basis, self._row_weights = basis, task.weights
        self.stages: list[dict[str, Any]] = []
        self._folder, self._solves = task.folder, 0
        fold, inputs = task.fold, bases.applied(basis, task.inputs, task.texts)
        self._features = full_batch.Features(inputs, fold, task.num_classes, task.tags, task.labels)
        # Part of the name of each checkpoint.
        self._name = f"{_STORED_NAMES[type(basis)]} {inputs.shape} {self._features.digest}"
        self._learners = [
            np.delete(range(tuned.FOLDS), held).tolist() for held in range(tuned.FOLDS)
        ]
        scatter = self._features.coordinates.scatter
        self._weights = np.zeros((tuned.FOLDS, task.num_classes, len(scatter) + 1), np.float32)
        strongest = tuned.FIRST_PENALTY * float(scatter.sum()) / len(fold) or 1.0
        ladder = (strongest / tuned.RUNG_FACTOR ** np.arange(tuned.RUNGS)).tolist()
        # With many classes a strong penalty merges look-alikes, and T would keep that as noise.
        first = round(math.log(max(task.num_classes / tuned.FEW_CLASSES, 1), tuned.RUNG_FACTOR))
        self._weaker, self._stronger = ladder[first:], ladder[:first][::-1]
        self._penalty = ladder[first]
        # Below this the penalty holds back no direction that the features really span.
        self._least = scatter[scatter >= 1e-6 * scatter.max()].min() / task.num_classes / 100

    def fit_labels(self, noise_model: NoiseModel) -> np.ndarray:
        self._first = self._fit("estimate", noise_model.soft_labels, True, self._penalty)
        return self._first

    def fit_evidence(self, noise_model: NoiseModel) -> tuple[np.ndarray, NoiseModel]:
        def attempt(penalty: float, start: NoiseModel) -> _Rung:
            logits = self._fit("initialise", start.evidence, False, penalty)
            logits, model = start.calibrated(logits)
            cost = likelihood.negative_log_likelihood(logits, model.evidence)
            return _Rung(cost, penalty, self._weights, logits, model)

        best = attempt(first := self._weaker[0], noise_model)
        # A stronger penalty takes fewer passes, so that is the cheaper way to try in vain.
        for rungs in (self._stronger, self._weaker[1:]):
            last = best
            for penalty in rungs:
                last = attempt(penalty, last.noise_model)
                best = best if best.cost <= last.cost else last
                if last.cost > best.cost + tuned.RUNG_PATIENCE or penalty < min(self._least, first):
                    break
            _, self._penalty, self._weights, logits, noise_model = best
            if self._penalty != first:
                break
        self._penalty /= tuned.SOFT_RELIEF
        return logits, noise_model

    def label_logits(self, noise_model: NoiseModel) -> list[np.ndarray]:
        kept = self._weights
        logits = self._fit(
            "initialise", noise_model.soft_labels, True, self._penalty * tuned.SOFT_RELIEF
        )
        self._weights = kept
        return [vars(self).pop("_first"), logits]

    def fit_posterior(self, posterior: np.ndarray, noise_model: NoiseModel) -> np.ndarray:
        return self._fit("revise", posterior, True, self._penalty)

    def join(self, posterior: np.ndarray) -> None:
        """Chooses the penalty whose out-of-fold logits come closest to `posterior`."""
        tried = []
        for penalty in self._weaker[tuned.JOINING_RUNG :] or self._weaker[-1:]:
            probs = likelihood.softmax(self._fit("revise", posterior, True, penalty))
            tried.append((-np.vdot(posterior.T, np.log(probs).T), penalty, self._weights))
            if tried[-1][0] > tried[0][0] or penalty < self._least:
                break
            tried = tried[-1:]
        _, self._penalty, self._weights = min(tried, key=lambda attempt: attempt[0])

    def held_out(self, posterior: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self._fit("revise", posterior, True, self._penalty)[rows]

    def part(self, posterior: np.ndarray) -> LinearPart:
        self._learners, self._weights = [[0]] * tuned.FOLDS, self._weights.mean(0, keepdims=True)
        self._solve("revise", posterior, True, self._penalty, self._row_weights)
        return LinearPart(self._basis, **self._features.coordinates.dense(self._weights[0]))

    def stored(self) -> Stored:
        """What the fits so far have found."""
        header = {"name": self._name, "penalty": float(self._penalty), "solves": self._solves}
        return Stored(header, {"weights": self._weights})

    def resume(self, stored: Stored) -> bool:
        """False if its weights refer to other coordinates, as other rounding may give."""
        self._penalty, self._solves = stored.header["penalty"], stored.header["solves"]
        self._weights = stored.arrays["weights"]
        return stored.header["name"] == self._name

    def _fit(self, name: str, targets: np.ndarray, soft: bool, penalty: float) -> np.ndarray:
        self._solve(name, targets, soft, penalty, None)
        return self._features.held_out_logits(self._weights)

    def _solve(
        self, name: str, targets: np.ndarray, soft: bool, penalty: float, row_weights: Any
    ) -> None:
        began, stages = time.perf_counter(), self.stages
        progress.begin(name)
        solve = functools.partial(
            self._features.solve, self._weights, self._learners, targets, soft, penalty, row_weights
        )
        if self._folder and self._features.large:
            key = f"{self._name} {self._solves} {name} {soft} {penalty:.2g}"
            self._solves += 1
            self._weights, passes = solves.kept(self._folder, key, self._weights, solve)
        else:
            self._weights, passes = solve()
        if not stages or stages[-1]["name"] != name:
            stages.append({"name": name, "epochs": 0, "best_epoch": 0, "seconds": 0.0})
        stages[-1]["best_epoch"] = stages[-1]["epochs"] = stages[-1]["epochs"] + passes
        stages[-1]["seconds"] += time.perf_counter() - began
