"""Runs `auto`, the paper's methods and cleanlab on the same cases.

    python -m benchmarks.leaderboard --cifar DIR

DIR holds `dinov2_features.npz` and `labels.npz` (see docs/auto.md); without it the CIFAR cases are
left out. `estimate_noise` and `cleanlab_probs` are given the same out-of-fold probabilities.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from benchmarks import cases
from trev_jax import TRevisionClassifier
from trev_jax.noise_estimate import estimate_noise
from trev_jax.transition import noise

ON_PROBABILITIES = ("estimate_noise", "cleanlab_probs")
METHODS = ("auto", "cleanlab", "reweight_r", "forward_r", "reweight", "forward", *ON_PROBABILITIES)


class Outcome(NamedTuple):
    """What a method found. Those that take probabilities have no classifier."""

    transition: np.ndarray
    flagged: Any
    predict: Callable[[np.ndarray], np.ndarray] | None = None


def regression(name: str) -> LogisticRegression:
    """The peer's classifier, with a penalty set by hand for the CIFAR features."""
    return LogisticRegression(C=0.001 if name.startswith("cifar") else 1.0)


def run(method: str, name: str, case: cases.Case, probs: Any, seed: int) -> Outcome:
    """Gives a method the features, or the probabilities, and the noisy labels."""
    inputs, labels = case.split.inputs, case.labels
    if method == "estimate_noise":
        found = estimate_noise(labels, probs)
        return Outcome(found.transition, found.label_issues["is_label_issue"])
    if method == "cleanlab_probs":
        from cleanlab import count, filter

        _, matrix, _, joint = count.estimate_py_and_noise_matrices_from_probabilities(labels, probs)
        flagged = filter.find_label_issues(labels, probs, confident_joint=joint, n_jobs=1)
        return Outcome(matrix.T, flagged)
    if method == "cleanlab":
        from cleanlab.classification import CleanLearning

        scaler = StandardScaler().fit(inputs)
        peer = CleanLearning(regression(name), seed=seed, find_label_issues_kwargs={"n_jobs": 1})
        peer.fit(scaler.transform(inputs), labels)
        return Outcome(
            peer.noise_matrix.T, peer.label_issues_mask, lambda x: peer.predict(scaler.transform(x))
        )
    model = TRevisionClassifier("linear", method, seed).fit(inputs, labels)
    return Outcome(model.transition_, model.label_issues_["is_label_issue"], model.predict)


def scores(case: cases.Case, outcome: Outcome) -> list[str]:
    """Accuracy, error of T, and F1 of the flags, or the share flagged where no label is wrong."""
    split, flagged = case.split, np.asarray(outcome.flagged)
    wrong, accuracy = case.labels != split.truth, ""
    if outcome.predict:
        accuracy = f"{100 * (outcome.predict(split.test_inputs) == split.test_truth).mean():.2f}"
    flags = f"{flagged.mean():.2%} flagged"
    if wrong.any():
        flags = f"{2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()):.3f}"
    return [accuracy, f"{noise.error(case.confusion, outcome.transition):.3f}", flags]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cifar", type=Path, help="the folder of CIFAR-10 features and labels")
    parser.add_argument("--cases", nargs="+", choices=cases.NAMES, metavar="CASE")
    parser.add_argument("--methods", nargs="+", default=METHODS, help="any method's name")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    names = args.cases or [name for name in cases.NAMES if args.cifar or "cifar" not in name]
    if not args.cifar and any("cifar" in name for name in names):
        parser.error("the CIFAR cases need --cifar")

    print("| Case | Method | Accuracy | Error of T | F1 | Seconds | CPU seconds |")
    print("|---|---|---|---|---|---|---|")
    for name in names:
        case, probs = cases.load(name, args.seed, args.cifar), None
        with warnings.catch_warnings(action="ignore"):
            if set(args.methods) & set(ON_PROBABILITIES):
                inputs = StandardScaler().fit_transform(case.split.inputs)
                probs = cross_val_predict(
                    regression(name), inputs, case.labels, cv=3, method="predict_proba"
                )
            for method in args.methods:
                wall, cpu = time.perf_counter(), time.process_time()
                outcome = run(method, name, case, probs, args.seed)
                times = [f"{time.perf_counter() - wall:.1f}", f"{time.process_time() - cpu:.1f}"]
                print(
                    "|", " | ".join([name, method, *scores(case, outcome), *times]), "|", flush=True
                )


if __name__ == "__main__":
    main()
