"""What checked rows buy: docs/measurements/accuracy.md has the results.

    python -m benchmarks.audit gains --cifar DIR --real DIR
    python -m benchmarks.audit curve --real DIR --picture docs/measurements/audit.png
    python -m benchmarks.audit review --real DIR --size 40

Each draw has its own sample and its own seed of the fit. F1 is on the rows that nobody checked.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import leaderboard
from benchmarks.cases import Case
from trev_jax import TRevisionClassifier, estimate_noise

WAYS = ("none", "audit", "worst", "alone", "cleanlab", "probabilities")
SIZES = (0, 50, 100, 200, 400, 800)
COLUMNS = ("accuracy", "error of T", "F1", "calibration")


def sample(case: Case, size: int, seed: int) -> np.ndarray:
    """The mask of a random sample."""
    return np.random.default_rng([seed, size]).permutation(len(case.labels)) < size


def run(way: str, name: str, case: Case, size: int, seed: int) -> tuple[list[float], pd.DataFrame]:
    """Accuracy, error of T and F1; and each unchecked label's quality and whether it is right.

    `worst` corrects the rows of lowest quality. `alone` trains on the sample alone. `cleanlab` gets
    the labels with the sample corrected, and `probabilities` is `estimate_noise` on its model's.
    """
    inputs, truth, labels = case.split.inputs, case.split.truth, case.labels
    checked, model = (
        sample(case, size * (way != "none"), seed),
        TRevisionClassifier(random_state=seed, classes=np.arange(truth.max() + 1)),
    )
    if way == "worst":
        checked = (
            model.fit(inputs, labels).label_issues_["label_quality"].rank(method="first") <= size
        )
        checked = checked.to_numpy()
    known, issues = np.where(checked, truth, np.nan), pd.DataFrame()
    if way == "cleanlab":
        mended = Case(case.split, np.where(checked, truth, labels))
        outcome = leaderboard.on_features(way, name, mended, seed)
    elif way == "probabilities":
        found = estimate_noise(labels, leaderboard.out_of_fold(name, case, seed), audit=known)
        issues = found.label_issues
        outcome = leaderboard.Outcome(found.transition, issues["is_label_issue"])
    elif way == "alone":
        counts = pd.crosstab(truth[checked], labels[checked], normalize="index")
        every = range(truth.max() + 1)
        transition = counts.reindex(index=every, columns=every, fill_value=0).to_numpy()
        outcome = leaderboard.Outcome(transition, checked, model.fit(inputs, known).predict)
    else:
        issues = model.fit(
            inputs, labels, **{"corrections" if way == "worst" else "audit": known}
        ).label_issues_
        outcome = leaderboard.Outcome(model.transition_, issues["is_label_issue"], model.predict)
    accuracy, error, *_ = leaderboard.figures(case, outcome)
    f1 = leaderboard.f1(np.asarray(outcome.flagged)[~checked], (labels != truth)[~checked])
    quality = issues.get("label_quality", np.nan)
    judged = pd.DataFrame({"quality": quality, "right": labels == truth})[~checked]
    return [accuracy, error, np.nan if way == "alone" else f1], judged


def mean(way: str, name: str, size: int, args: argparse.Namespace) -> dict[str, float]:
    """The mean figures of the draws. `calibration` is the largest gap between `label_quality` and
    the share of right labels, over the tenths of its range that hold 200 rows a draw."""
    seeds = range(args.seed, args.seed + args.draws)
    with warnings.catch_warnings(action="ignore"):
        draws = [run(way, name, leaderboard.load(name, seed, args), size, seed) for seed in seeds]
    judged = pd.concat([own for _, own in draws])
    tenths = judged.groupby((10 * judged["quality"]).clip(upper=9.5) // 1)
    gaps = (tenths["quality"].mean() - tenths["right"].mean()).abs()
    gap = gaps[tenths.size() >= 200 * args.draws].max()
    return dict(zip(COLUMNS, [*np.mean([own for own, _ in draws], 0), gap], strict=True))


def review(case: Case, size: int, seed: int) -> list[float]:
    """Corrects the worst labels of 500 rows, and fits again.

    Returns:
      The wrong labels among those; among as many next worst; and the sum of the latter's chances.
    """
    rows = np.sort(np.random.default_rng(seed).permutation(len(case.labels))[:500])
    inputs, truth, labels = case.split.inputs.iloc[rows], case.split.truth[rows], case.labels[rows]
    model, wrong = TRevisionClassifier(random_state=seed), labels != truth
    ranks = model.fit(inputs, labels).label_issues_["label_quality"].rank(method="first")
    checked = ranks.to_numpy() <= size
    model.fit(inputs, labels, corrections=np.where(checked, truth, np.nan))
    chances = 1 - model.label_issues_["label_quality"].to_numpy()[~checked]
    worst = np.argsort(-chances)[:size]
    return [wrong[checked].sum(), wrong[~checked][worst].sum(), float(chances[worst].sum())]


def _row(*cells: Any) -> None:
    texts = [
        f"{cell:.3f}".replace("nan", "") if isinstance(cell, float) else cell for cell in cells
    ]
    print("|", " | ".join(map(str, texts)), "|", flush=True)


def draw_curve(points: pd.DataFrame, path: Path) -> None:
    names = points["case"].unique()
    figure = Figure(figsize=(8, 2.7 * len(names)), layout="constrained")
    titles = {"F1": "F1 of the flags, on unchecked rows", "accuracy": "test accuracy, %"}
    for name, row in zip(names, figure.subplots(len(names), 2, squeeze=False), strict=True):
        for (column, title), axes in zip(titles.items(), row, strict=True):
            for way, label in (("audit", "trev_jax"), ("cleanlab", "cleanlab")):
                own = points[(points["case"] == name) & (points["way"] == way)]
                axes.plot(own["size"], own[column], "o-", label=label)
            axes.set(title=f"{name}: {title}", xlabel="rows checked at random")
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
    figure.axes[0].legend(frameon=False)
    figure.savefig(path, dpi=110)


def main(argv: list[str] | None = None) -> None:
    flags = leaderboard.parser(__doc__)
    flags.add_argument("part", choices=("gains", "curve", "review"))
    flags.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS[:2])
    flags.add_argument("--size", type=int, default=200, help="the rows checked, except for curve")
    flags.add_argument("--draws", type=int, default=10)
    flags.add_argument("--picture", type=Path, help="where to draw the curve")
    args = flags.parse_args(argv)
    if args.part == "review":
        _row("Case", "Seed", "Wrong among the corrected", "Among the next", "Their chances")
        for name in args.cases or ("news",):
            for seed in range(args.seed, args.seed + args.draws):
                with warnings.catch_warnings(action="ignore"):
                    _row(name, seed, *review(leaderboard.load(name, seed, args), args.size, seed))
        return
    ways, sizes = (
        (args.ways, [args.size]) if args.part == "gains" else (("audit", "cleanlab"), SIZES)
    )

    _row("Case", "Way", "Rows checked", *COLUMNS)
    points = []
    for name in args.cases or ("news", "hausa"):
        for way in ways:
            for size in sizes:
                points.append(
                    {"case": name, "way": way, "size": size, **mean(way, name, size, args)}
                )
                _row(*points[-1].values())
    if args.picture:
        draw_curve(pd.DataFrame(points), args.picture)


if __name__ == "__main__":
    main()
