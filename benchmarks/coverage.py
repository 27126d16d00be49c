"""How often `auto`'s 90% intervals hold the true T, and whether `label_quality` is calibrated.

    python -m benchmarks.coverage

Each simulated data set has its own distance between the classes and its own noise.
"""

import argparse
import warnings

import numpy as np

from benchmarks import cases
from trev_jax import TRevisionClassifier

_BINS = (0, 0.05, 0.25, 0.5, 0.75, 0.95, 1)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-sets", type=int, default=100)
    parser.add_argument("--size", type=int, default=2000)
    parser.add_argument("--classes", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)

    rng, records, quality, right = np.random.default_rng(args.seed), [], [], []
    for _ in range(args.data_sets):
        split = cases.gaussians(rng, args.size, args.classes, distance=rng.uniform(1.5, 4))
        kind = str(rng.choice(["symmetric", "pair", "lopsided"]))
        rate = rng.uniform(0, 0.25 if kind == "lopsided" else 0.4)
        transition = cases.noise_matrix(kind, rate, args.classes, rng)
        case = cases.Case(split, cases.corrupt(split.truth, transition, rng))
        with warnings.catch_warnings(action="ignore"):
            model = TRevisionClassifier().fit(split.inputs, case.labels)
        low, high = model.transition_interval_
        covered = [(low <= truth) & (truth <= high) for truth in (transition, case.confusion)]
        records.append([*covered, high - low, transition > 0])
        quality.append(model.label_issues_["label_quality"].to_numpy())
        right.append(case.labels == split.truth)

    made, held, width, positive = np.array(records).swapaxes(0, 1)
    diagonal = np.broadcast_to(np.eye(args.classes, dtype=bool), width.shape)
    entries = {
        "all": width >= 0,
        "diagonal": diagonal,
        "others above 0": ~diagonal & (positive > 0),
    }
    print("| Entries | Cover the T that made the noise | Cover the labels' confusion | Width |")
    print("|---|---|---|---|")
    for name, mask in entries.items():
        cells = f"{made[mask].mean():.1%} | {held[mask].mean():.1%} | {width[mask].mean():.3f}"
        print(f"| {name} | {cells} |")
    print_calibration(np.concatenate(quality), np.concatenate(right))


def print_calibration(quality: np.ndarray, right: np.ndarray) -> None:
    """Sets the mean `label_quality` of each bin beside the share of its labels that are right."""
    print("\n| `label_quality` | Labels | Mean | Right |\n|---|---|---|---|")
    bins = np.digitize(quality, _BINS[1:-1])
    for number in np.unique(bins):
        rows = bins == number
        cells = f"{rows.sum():,} | {quality[rows].mean():.3f} | {right[rows].mean():.3f}"
        print(f"| {_BINS[number]} to {_BINS[number + 1]} | {cells} |")


if __name__ == "__main__":
    main()
