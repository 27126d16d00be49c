"""Rows of no class, beside cleanlab's outlier score on the same features; and the checks' time.

    python -m benchmarks.outliers --real DIR --cifar DIR [--parts found clean speed]

In `cifar_A_B`, the pictures of the classes A and B get the other eight labels at random, and are 5%
of 20,000 rows.
"""

import argparse
import functools
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from cleanlab.outlier import OutOfDistribution
from sklearn.metrics import average_precision_score, f1_score

from benchmarks import cases, measure, real_cases
from trev_jax import TRevisionClassifier
from trev_jax.checks import table
from trev_jax.features import featurisers

Problem = tuple[str, np.ndarray, np.ndarray, np.ndarray]


def problems(real: Path, cifar: Path, seed: int) -> Iterator[Problem]:
    """Each one's name, features, labels, and the mask of the rows of no class."""
    rng = np.random.default_rng(seed)
    frame = pd.read_csv(real / "texts" / "intents.csv.gz", keep_default_na=False)
    featuriser, X, _ = featurisers.fit(frame[["text"]])
    X = X * featuriser.arrays["scale"] + featuriser.arrays["mean"]  # As the encoder gives them.
    labels, none = pd.factorize(frame["label"])[0], (frame["gold"] == "none").to_numpy()
    yield "intents", X, labels, none
    noise = cases.noise_matrix("symmetric", 0.2, 30, rng)
    yield "intents_symmetric20", X, cases.corrupt(labels, noise, rng), none
    whole = cases.cifar(cifar)
    for pair in ((0, 1), (2, 9), (4, 8), (3, 5)):
        out = np.isin(whole.truth, pair)
        rows = np.r_[
            rng.permutation(np.flatnonzero(~out))[:19_000],
            rng.permutation(np.flatnonzero(out))[:1000],
        ]
        labels = np.where(out[rows], rng.choice(whole.truth[~out], len(rows)), whole.truth[rows])
        yield "cifar_{}_{}".format(*pair), whole.inputs[rows], labels, out[rows]


def found(real: Path, cifar: Path, seed: int) -> None:
    """New rows are those of no class, given to a model of the others."""
    print("| Case | AP | cleanlab's | F1 of `is_outlier` | Others marked | Marked as new rows |")
    print("|---" * 6 + "|")
    for name, X, labels, none in problems(real, cifar, seed):
        issues = TRevisionClassifier("linear", random_state=seed).fit(X, labels).label_issues_
        theirs = OutOfDistribution().fit_score(features=X, verbose=False)
        ours, peer = (average_precision_score(none, s) for s in (issues["outlier_score"], -theirs))
        new = TRevisionClassifier("linear").fit(X[~none], labels[~none]).outlier_score(X[none])
        marks = issues["is_outlier"]
        print(f"| `{name}` | {ours:.3f} | {peer:.3f} | {f1_score(none, marks):.2f} ", end="")
        print(f"| {marks[~none].mean():.2%} | {np.mean(new > 0.5):.0%} |", flush=True)


def clean(real: Path, cifar: Path, seed: int) -> None:
    """Data that has no row of no class."""
    print("| Case | Called outliers | Test rows marked |\n|---|---|---|")
    names = [f"{name}_{noise}" for name in real_cases.TABLES for noise in ("clean", "symmetric20")]
    loaded = {name: real_cases.table(name, seed, real) for name in names}
    loaded["news"] = real_cases.text("news", real)
    loaded["cifar_worst"] = cases.load("cifar_worst", seed, cifar)
    for name, (split, labels) in loaded.items():
        model = TRevisionClassifier("linear", random_state=seed).fit(split.inputs, labels)
        new = np.mean(model.outlier_score(split.test_inputs) > 0.5)
        print(
            f"| `{name}` | {model.label_issues_['is_outlier'].mean():.2%} | {new:.2%} |", flush=True
        )


def speed(rows: int, width: int) -> None:
    """Each check's seconds, as a share of the rest of a default fit on ten Gaussian classes."""
    rng, seconds = np.random.default_rng(0), {}
    truth = rng.integers(10, size=rows)
    X = rng.standard_normal((rows, width), np.float32)
    X += np.float32(rng.normal(size=(10, width)) * 3 / width**0.5)[truth]
    labels = cases.corrupt(truth, cases.noise_matrix("symmetric", 0.2, 10, rng), rng)

    def timed(name, check, inspection):
        began, finding = time.perf_counter(), check(inspection)
        seconds[name] = time.perf_counter() - began
        return finding

    checks = {name: functools.partial(timed, name, check) for name, check in table.CHECKS.items()}
    with mock.patch.dict(table.CHECKS, checks):
        TRevisionClassifier().fit(X[:500], labels[:500])  # Loads the libraries.
        rest = measure.timed(lambda: TRevisionClassifier().fit(X, labels)) - sum(seconds.values())
    shares = ", ".join(f"{name} {each / rest:.0%}" for name, each in seconds.items())
    print(f"{rows:,} × {width}: {rest:.1f} s without the checks; {shares}", flush=True)


def main() -> None:
    parts = ("found", "clean", "speed")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--real", type=Path, required=True, help="as for the leaderboard")
    parser.add_argument("--cifar", type=Path, required=True, help="the same")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in (found, clean):
        if part.__name__ in args.parts:
            part(args.real, args.cifar, args.seed)
    for shape in ((5000, 100), (50_000, 384), (500_000, 384)) if "speed" in args.parts else ():
        speed(*shape)


if __name__ == "__main__":
    main()
