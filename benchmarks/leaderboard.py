"""Runs `auto`, the paper's methods and cleanlab on the same cases.

    python -m benchmarks.leaderboard --cifar DIR --real DIR

docs/measurements/accuracy.md says what the folders hold; without one, its cases are left out.
`estimate_noise` and `cleanlab_probs` are given the same out-of-fold probabilities.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks import cases, real_cases
from trev_jax import TRevisionClassifier
from trev_jax.noise import matrices
from trev_jax.noise_estimate import estimate_noise

ON_PROBABILITIES = ("estimate_noise", "cleanlab_probs")
PAPER = ("reweight_r", "forward_r", "reweight", "forward")
METHODS = ("auto", "linear", "cleanlab", *PAPER, *ON_PROBABILITIES)


class Outcome(NamedTuple):
    """What a method found. Those that take probabilities have no classifier.

    `quality` ranks the labels, worst first, and `share_range` is that of the wrong ones.
    """

    transition: np.ndarray
    flagged: Any
    predict: Callable[[Any], np.ndarray] | None = None
    quality: Any = None
    share_range: tuple[float, float] | None = None

    @classmethod
    def of(cls, model: TRevisionClassifier, predict: Callable[[Any], np.ndarray]) -> "Outcome":
        flagged, quality = (model.label_issues_[key] for key in ("is_label_issue", "label_quality"))
        return cls(model.transition_, flagged, predict, quality, model.wrong_share_range_)


def peer(name: str, case: cases.Case, seed: int) -> tuple[Any, Any]:
    """cleanlab's preprocessing, fitted, and its classifier."""
    inputs = case.split.inputs
    if name in real_cases.ALL_TEXTS:
        runs = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
        return make_column_transformer((runs, "text")).fit(inputs), LogisticRegression(C=10)
    if isinstance(inputs, pd.DataFrame):
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        words = make_column_selector(dtype_exclude="number")
        forest = ExtraTreesClassifier(100, min_samples_leaf=3, max_features=0.5, random_state=seed)
        return make_column_transformer((one_hot, words), remainder="passthrough").fit(
            inputs
        ), forest
    # The penalty was set by hand for all 384 features of CIFAR-10.
    strength = 0.001 if name.startswith("cifar") and name != real_cases.FINE else 1.0
    return StandardScaler().fit(inputs), LogisticRegression(C=strength)


def out_of_fold(name: str, case: cases.Case, seed: int) -> np.ndarray:
    """The probabilities of cleanlab's classifier."""
    prepare, classifier = peer(name, case, seed)
    inputs = prepare.transform(case.split.inputs)
    return cross_val_predict(classifier, inputs, case.labels, cv=3, method="predict_proba")


def on_probabilities(method: str, labels: np.ndarray, probs: np.ndarray) -> Outcome:
    if method == "estimate_noise":
        found = estimate_noise(labels, probs)
        flagged, quality = (found.label_issues[key] for key in ("is_label_issue", "label_quality"))
        return Outcome(found.transition, flagged, None, quality, found.wrong_share_range)
    from cleanlab import count, filter

    _, matrix, _, joint = count.estimate_py_and_noise_matrices_from_probabilities(labels, probs)
    flagged = filter.find_label_issues(labels, probs, confident_joint=joint, n_jobs=1)
    return Outcome(matrix.T, flagged, None, probs[np.arange(len(labels)), labels])


def on_features(method: str, name: str, case: cases.Case, seed: int) -> Outcome:
    """`linear` is `auto` with that model, and `own` is `auto` with cleanlab's classifier."""
    inputs, labels = case.split.inputs, case.labels
    if method not in ("cleanlab", "own"):
        chosen = ("linear", "auto") if method == "linear" else ("auto", method)
        model = TRevisionClassifier(*chosen, seed).fit(inputs, labels)
        return Outcome.of(model, model.predict)
    prepare, classifier = peer(name, case, seed)

    def predict(new: Any) -> np.ndarray:
        return model.predict(prepare.transform(new))

    if method == "own":
        model = TRevisionClassifier(classifier, random_state=seed)
        return Outcome.of(model.fit(prepare.transform(inputs), labels), predict)
    from cleanlab.classification import CleanLearning

    model = CleanLearning(classifier, seed=seed, find_label_issues_kwargs={"n_jobs": 1})
    model.fit(prepare.transform(inputs), labels)
    quality = model.label_issues_df["label_quality"]
    return Outcome(model.noise_matrix.T, model.label_issues_mask, predict, quality)


def figures(case: cases.Case, outcome: Outcome) -> np.ndarray:
    """Accuracy in per cent, error of T, F1 of the flags, and the share flagged; NaN for none."""
    split, flagged = case.split, np.asarray(outcome.flagged)
    wrong, accuracy = case.labels != split.truth, np.nan
    if outcome.predict and len(split.test_truth):
        accuracy = 100 * (outcome.predict(split.test_inputs) == split.test_truth).mean()
    error = matrices.error(case.confusion, outcome.transition)
    return np.array([accuracy, error, f1(flagged, wrong), flagged.mean()])


def ranking_and_range(wrong: np.ndarray, outcome: Outcome) -> list[float]:
    """The ranking's average precision, the range's ends, and 1 if it holds the truth."""
    precision = average_precision_score(wrong, -outcome.quality) if wrong.any() else np.nan
    if outcome.share_range is None:
        return [precision, np.nan, np.nan, np.nan]
    low, high = outcome.share_range
    return [precision, low, high, low <= wrong.mean() <= high]


def cells(accuracy: float, error: float, score: float, flagged: float) -> list[str]:
    numbers = (f"{accuracy:.2f}", f"{error:.3f}", f"{score:.3f}", f"{flagged:.2%}")
    return ["" if number == "nan" else number for number in numbers]


def f1(flagged: np.ndarray, wrong: np.ndarray) -> float:
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum()) if wrong.any() else np.nan


def parser(description: str | None) -> argparse.ArgumentParser:
    """The flags that choose the cases."""
    flags = argparse.ArgumentParser(description=description)
    flags.add_argument("--cifar", type=Path, help="the folder of CIFAR-10 features and labels")
    flags.add_argument("--real", type=Path, help="the folder of tables, texts and probabilities")
    flags.add_argument("--cases", nargs="+", metavar="CASE", help="also TABLE_clean and the like")
    flags.add_argument("--seed", type=int, default=0)
    return flags


def names(args: argparse.Namespace) -> list[str]:
    made = (*cases.NAMES, real_cases.FINE, real_cases.FINER, real_cases.DOUBLE)
    found = [name for name in made if args.cifar or "cifar" not in name]
    real = [*real_cases.table_names(), *real_cases.TEXTS] if args.real else []
    return args.cases or [*found, *real]


def load(name: str, seed: int, args: argparse.Namespace) -> cases.Case:
    if name.startswith("cifar") and not args.cifar:
        raise SystemExit(f"{name} needs --cifar")
    if name in cases.NAMES:
        return cases.load(name, seed, args.cifar)
    if name in (real_cases.FINE, real_cases.FINER):
        return real_cases.fine(name, seed, args.cifar)
    if name == real_cases.DOUBLE:
        return real_cases.double(seed, args.cifar)
    if not args.real:
        raise SystemExit(f"{name} is no case, or needs --real")
    if name in real_cases.ALL_TEXTS:
        return real_cases.text(name, args.real)
    return real_cases.table(name, seed, args.real)


def _draw(name: str, seed: int, args: argparse.Namespace) -> list[list[float]]:
    """Each method's figures and seconds."""
    if name in real_cases.PROBABILITIES:
        labels, probs, wrong = real_cases.probabilities(name, args.real)
    else:
        case = load(name, seed, args)
        labels, wrong = case.labels, case.labels != case.split.truth
        if set(args.methods) & set(ON_PROBABILITIES):
            probs = out_of_fold(name, case, seed)
    rows = []
    for method in _methods(name, args):
        began = time.perf_counter()
        if method in ON_PROBABILITIES:
            outcome = on_probabilities(method, labels, probs)
        else:
            outcome = on_features(method, name, case, seed)
        seconds, flagged = time.perf_counter() - began, np.asarray(outcome.flagged)
        more = [*ranking_and_range(wrong, outcome), seconds]
        if name in real_cases.PROBABILITIES:
            rows.append([np.nan, np.nan, f1(flagged, wrong), flagged.mean(), *more])
        else:
            rows.append([*figures(case, outcome), *more])
    return rows


def _methods(name: str, args: argparse.Namespace) -> list[str]:
    only_probabilities = name in real_cases.PROBABILITIES
    return [each for each in args.methods if each in ON_PROBABILITIES or not only_probabilities]


def main(argv: list[str] | None = None) -> None:
    flags = parser(__doc__)
    flags.add_argument("--methods", nargs="+", default=METHODS, help="any method's name, or own")
    flags.add_argument("--draws", type=int, default=1, help="average so many seeds, from --seed")
    args = flags.parse_args(argv)
    checked = real_cases.PROBABILITIES if args.real and not args.cases else ()

    print("| Case | Method | Accuracy | Error of T | F1 | Flagged | AP | Range | Holds | Seconds |")
    print("|---" * 10 + "|")
    for name in (*names(args), *checked):
        with warnings.catch_warnings(action="ignore"):
            draws = [_draw(name, args.seed + draw, args) for draw in range(args.draws)]
        for method, means in zip(_methods(name, args), np.mean(draws, 0), strict=True):
            *first, precision, low, high, holds, seconds = means
            more = f"{precision:.3f}", f"{low:.3f} to {high:.3f}", f"{holds:.0%}", f"{seconds:.1f}"
            shown = ["" if "nan" in cell else cell for cell in more]
            print("|", " | ".join([name, method, *cells(*first), *shown]), "|", flush=True)


if __name__ == "__main__":
    main()
