"""Time and peak memory at a usual size and at ten times it, on generated data. For Linux.

    python -m benchmarks.growth [CASE ...]

Each row but the last is a whole command in a process of its own, with nothing compiled or encoded
before. `encoded` needs the `pretrained` extra, and `streamed` the `stream` extra.
"""

import argparse
import functools
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks import cases, leaderboard, measure, noise_estimate_speed

CLASSES = 10


def _labels(size: int, rng: cases.Rng) -> tuple[np.ndarray, np.ndarray]:
    truth = rng.integers(CLASSES, size=size)
    return truth, cases.corrupt(truth, cases.noise_matrix("symmetric", 0.2, CLASSES, rng), rng)


def _features(truth: np.ndarray, rng: cases.Rng) -> pd.DataFrame:
    """20 columns of numbers, with gaps, and 4 of categories."""
    size = len(truth)
    numbers = rng.normal(size=(size, 20)) + 3 * np.eye(CLASSES, 20)[truth]
    numbers[rng.random(numbers.shape) < 0.01] = np.nan
    frame = pd.DataFrame(numbers.round(4)).add_prefix("x")
    for column in range(4):
        frame[f"kind{column}"] = np.array(list("abcdef"))[(truth + rng.integers(4, size=size)) % 6]
    return frame


def _check(frame: pd.DataFrame, folder: Path, *flags: object) -> measure.Cost:
    frame.to_csv(folder / "table.csv", index=False)
    words = ("check", folder / "table.csv", "--workdir", folder / "run", *flags)
    return measure.cost("trev_jax.cli", *words, cache=folder)


def table(size: int, folder: Path) -> measure.Cost:
    """The default `trev check` on a CSV, with its checks for copies, leaks and outliers."""
    truth, labels = _labels(size, rng := np.random.default_rng(0))
    return _check(_features(truth, rng).assign(label=labels), folder)


def audited(size: int, folder: Path) -> measure.Cost:
    """The same with an audit of 200 rows, a confidence, groups, and the rows to check."""
    truth, labels = _labels(size, rng := np.random.default_rng(0))
    rows = rng.permutation(size)[:200]
    audit = pd.DataFrame({"index": rows, "corrected_label": truth[rows]})
    audit.to_csv(folder / "audit.csv", index=False)
    sure, part = (labels == truth) + rng.normal(size=size), rng.choice(list("abc"), size)
    frame = _features(truth, rng).assign(label=labels, sure=sure, part=part)
    flags = "--audit", folder / "audit.csv", "--confidence=sure", "--by=part", "--target-wrong=0.05"
    return _check(frame, folder, *flags)


def tagged(size: int, folder: Path) -> measure.Cost:
    """The same with a second tag on most rows."""
    truth, labels = _labels(size, rng := np.random.default_rng(0))
    tags = [f"t{a};t{b}" if a != b else f"t{a}" for a, b in zip(labels, truth // 2, strict=True)]
    return _check(_features(truth, rng).assign(tags=tags), folder, "--tags=tags")


def network(size: int, folder: Path) -> measure.Cost:
    """Ten epochs of `auto`, and so of `online`, on an MLP that is too large to train in folds."""
    truth, labels = _labels(size, rng := np.random.default_rng(0))
    _features(truth, rng).assign(label=labels).to_csv(folder / "table.csv", index=False)
    keys = {"data.path": folder / "table.csv", "model.name": "mlp", "initialise.epochs": 10}
    return _configured(keys | {"model.hidden": "(512,512)"}, folder)


def _configured(keys: dict[str, object], folder: Path) -> measure.Cost:
    words = (f"--config.{key}={value}" for key, value in keys.items())
    return measure.cost(
        "trev_jax.main", "--config=custom", *words, "--workdir", folder / "run", cache=folder
    )


def _write_pictures(size: int, folder: Path) -> Path:
    """Different JPEGs of 128 × 96, whose colours tell their class."""
    rng = np.random.default_rng(0)
    patterns = rng.integers(200, size=(CLASSES, 3, 4, 3))
    for number, (true, label) in enumerate(zip(*_labels(size, rng), strict=True)):
        (folder / f"class{label}").mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray(np.uint8(patterns[true] + rng.integers(56, size=(3, 4, 3))))
        picture.resize((128, 96)).save(folder / f"class{label}" / f"{number}.jpg")
    return folder


def encoded(size: int, folder: Path) -> measure.Cost:
    """`trev check` on a folder of pictures, through the pretrained encoder."""
    words = (
        "check",
        _write_pictures(size, folder / "pictures"),
        "--model=linear",
        "--workdir",
        folder / "run",
    )
    return measure.cost("trev_jax.cli", *words, cache=folder)


def streamed(size: int, folder: Path) -> measure.Cost:
    """An epoch of a small network on a folder's pixels, at 224 × 224, and the report."""
    keys = {
        "data.path": _write_pictures(size, folder / "pictures"),
        "data.encoder": "none",
        "data.image_size": 224,
        "method": "ce",
        "initialise.epochs": 1,
        "initialise.learning_rate": 1e-4,
    }
    return _configured(keys, folder)


def estimate_noise(size: int, folder: Path) -> measure.Cost:
    """The call alone on 1,000 classes, and the memory that it takes beyond its input."""
    case = noise_estimate_speed.probabilities(size, 1000)
    given = case.labels, case.split.inputs
    run = functools.partial(leaderboard.on_probabilities, "estimate_noise", *given)
    return measure.Cost(measure.timed(run), noise_estimate_speed.traced(run)[1])


SIZES = {table: 20_000, audited: 20_000, tagged: 20_000, network: 5000}
SIZES |= {encoded: 500, streamed: 2000, estimate_noise: 200_000}


def main() -> None:
    names = {case.__name__: case for case in SIZES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(names)}")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(names):
        parser.error(f"unknown case {unknown.pop()}")
    warnings.simplefilter("ignore")
    print("| Case | Examples | Cost | At ten times | Time × | Memory × |\n" + "|---" * 6 + "|")
    for name in args.cases or names:
        size, costs = SIZES[names[name]], []
        for factor in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                costs.append(names[name](factor * size, Path(folder)))
        ratios = " | ".join(f"{ratio:.1f}" for ratio in np.divide(costs[1], costs[0]))
        print(f"| {name} | {size:,} | {costs[0]} | {costs[1]} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
