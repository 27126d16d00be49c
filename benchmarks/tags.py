"""Several tags a row, beside cleanlab on the same features.

    python -m benchmarks.tags --real DIR [--parts tables audit speed]

cleanlab gets out-of-fold probabilities from a logistic regression for each tag, and plain training
is that regression on the given tags. `estimate_noise` gets the same probabilities as cleanlab.
"""

import argparse
import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.multilabel_classification import filter, rank
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier

from benchmarks import cases, measure
from trev_jax import TRevisionClassifier, estimate_noise
from trev_jax.features import featurisers

FORGOTTEN, ADDED, AUDITED = 0.25, 0.02, 200


def noisy(truth: np.ndarray, rng: cases.Rng) -> np.ndarray:
    chance = rng.random(truth.shape)
    return np.where(truth, chance > FORGOTTEN, chance < ADDED)


def plain(strength: float = 1.0) -> OneVsRestClassifier:
    return OneVsRestClassifier(LogisticRegression(C=strength, max_iter=300))


def peer(X: np.ndarray, given: np.ndarray, strength: float = 1.0) -> tuple[np.ndarray, ...]:
    """The probabilities, and cleanlab's quality and flags."""
    folds = KFold(5, shuffle=True, random_state=0)
    probs = cross_val_predict(plain(strength), X, given, cv=folds, method="predict_proba")
    lists = [np.flatnonzero(row).tolist() for row in given]
    flags = filter.find_label_issues(lists, probs, n_jobs=1)
    return probs, rank.get_label_quality_scores(lists, probs), flags


def tables(folder: Path, seeds: range) -> None:
    """Each seed fits 70% of the rows, and tests on the true tags of the others."""
    print(
        "| Table | Wrong rows | Flagged | cleanlab's | AP | `estimate_noise`'s | cleanlab's ",
        end="",
    )
    print("| Macro F1 | Plain training's | Forgotten | Added |\n" + "|---" * 11 + "|")
    for name in ("yeast", "emotions"):
        frame = pd.read_csv(folder / "tags" / f"{name}.csv.gz", keep_default_na=False)
        truth = frame.pop("tags").str.get_dummies(";").to_numpy(bool)
        X = featurisers.fit(frame)[1]
        for noise in (True, False):
            each = [_on_table(X, truth, noise, seed) for seed in seeds]
            cells = " | ".join(f"{value:.3f}" for value in np.mean(each, 0)).replace("nan", "–")
            print(f"| `{name}`{'' if noise else ', clean'} | {cells} |", flush=True)


def _on_table(X: np.ndarray, truth: np.ndarray, noise: bool, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    train, test = np.split(rng.permutation(len(X)), [int(0.7 * len(X))])
    given = noisy(truth[train], rng) if noise else truth[train]
    wrong, model = (given != truth[train]).any(1), TRevisionClassifier(random_state=seed)
    issues, (probs, quality, flags) = (
        model.fit(X[train], given).label_issues_,
        peer(X[train], given),
    )
    rankings = issues["label_quality"], estimate_noise(given, probs).label_quality, quality
    classifiers = model, plain().fit(X[train], given)
    return [
        *(mask.mean() for mask in (wrong, issues["is_label_issue"], flags)),
        *(average_precision_score(wrong, -each) if noise else np.nan for each in rankings),
        *(f1_score(truth[test], each.predict(X[test]), average="macro") for each in classifiers),
        *model.transition_[:, [1, 0], [0, 1]].mean(0),
    ]


def audit(folder: Path, seeds: range, draws: int) -> None:
    """One person's tags, against the majority of several others."""
    frame = pd.read_csv(folder / "tags" / "romanian.csv.gz", keep_default_na=False)
    given, truth = (frame[name].str.get_dummies(";").to_numpy(bool) for name in ("tags", "gold"))
    X, wrong = featurisers.fit(frame[["text"]])[1], (given != truth).any(1)
    rates = [(~given & truth).sum(0) / truth.sum(0), (given & ~truth).sum(0) / (~truth).sum(0)]

    def drawn(seed: int) -> tuple[np.ndarray, np.ndarray]:
        rows = np.random.default_rng(seed).permutation(len(X)) < AUDITED
        return rows, np.where(rows[:, None], truth, np.nan)

    peers = {strength: peer(X, given, strength) for strength in (1.0, 0.01)}
    rankings = {f"cleanlab, C = {strength}": [found[1]] for strength, found in peers.items()}
    rankings["No audit"] = [TRevisionClassifier().fit(X, given).label_issues_["label_quality"]]
    for name, inputs in {"Audited": X, "Audited, from the texts": frame[["text"]]}.items():
        fits = (TRevisionClassifier().fit(inputs, given, audit=drawn(seed)[1]) for seed in seeds)
        rankings[name] = [model.label_issues_["label_quality"] for model in fits]
    for name, qualities in rankings.items():
        rests = [~drawn(seed)[0] for seed in seeds]
        pairs = zip(rests, qualities * len(seeds), strict=False)
        score = np.mean([average_precision_score(wrong[rest], -each[rest]) for rest, each in pairs])
        print(f"{name}: AP {score:.3f} on the rows outside the audit", flush=True)

    covered, widths, shares = [], [], []
    for seed in range(draws):
        found = estimate_noise(given, peers[0.01][0], audit=drawn(seed)[1])
        low, high = found.transition_interval[:, :, [1, 0], [0, 1]].transpose(0, 2, 1)
        covered.append((low <= rates) & (rates <= high))
        widths.append((high - low).mean(1))
        shares.append(
            found.wrong_share_interval[0] <= wrong.mean() <= found.wrong_share_interval[1]
        )
    print(f"{wrong.mean():.1%} of the rows are wrong. Its interval holds in {np.mean(shares):.0%}.")
    for name, held, width in zip(
        ("Forgotten", "Added"), np.mean(covered, 0), np.mean(widths, 0), strict=True
    ):
        print(f"{name}: holds in {held.mean():.1%}, by tag {held.round(2)}; width {width:.3f}")


def speed(rows: int, width: int) -> None:
    """Gaussian rows around the means of their one class, or the sum of about two tags' means."""
    rng = np.random.default_rng(0)
    means, noise = rng.normal(size=(50, width)) * 4 / width**0.5, rng.normal(size=(rows, width))
    classes, tags = rng.integers(50, size=rows), rng.random((rows, 50)) < 0.04
    labels = cases.corrupt(classes, cases.noise_matrix("symmetric", 0.2, 50, rng), rng)
    data = {"classes": (means[classes], labels), "tags": (tags @ means, noisy(tags, rng))}
    runs = {
        name: functools.partial(TRevisionClassifier().fit, np.float32(signal + noise), y)
        for name, (signal, y) in data.items()
    }
    of_classes, of_tags = measure.side_by_side(runs, 1).values()
    print(f"{rows:,} × {width}: 50 tags {of_tags:.1f} s, 50 classes {of_classes:.1f} s", end="")
    print(f", {of_tags / of_classes:.2f}×", flush=True)


def main() -> None:
    parts = ("tables", "audit", "speed")
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--real", type=Path, required=True, help="as for the leaderboard")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--draws", type=int, default=200, help="audits, for the intervals")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if "tables" in args.parts:
        tables(args.real, range(args.seeds))
    if "audit" in args.parts:
        audit(args.real, range(args.seeds), args.draws)
    for rows, width in ((5000, 100), (20_000, 384)) if "speed" in args.parts else ():
        speed(rows, width)


if __name__ == "__main__":
    main()
