"""The leaderboard's cases: features, noisy labels, and the truth to score against."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.model_selection import train_test_split

Rng = np.random.Generator


class Split(NamedTuple):
    """Training and test examples with their true classes."""

    inputs: Any
    test_inputs: Any
    truth: np.ndarray
    test_truth: np.ndarray


class Case(NamedTuple):
    """A split, and the labels that its training examples are given."""

    split: Split
    labels: np.ndarray

    @property
    def confusion(self) -> np.ndarray:
        """The transition matrix that these labels really have."""
        counts = np.zeros((self.split.truth.max() + 1,) * 2)
        np.add.at(counts, (self.split.truth, self.labels), 1)
        return counts / counts.sum(1, keepdims=True)


def noise_matrix(kind: str, rate: float, classes: int, rng: Rng) -> np.ndarray:
    """Symmetric, pair, or lopsided noise: each class has its own rate and its own targets."""
    eye = np.eye(classes)
    if kind == "lopsided":
        targets = (rng.gamma(0.3, size=eye.shape) + 1e-9) * (1 - eye)
        rates = rng.permutation(np.linspace(0.2, 1.8, classes))[:, None] * rate
        return (1 - rates) * eye + rates * targets / targets.sum(1, keepdims=True)
    targets = {"symmetric": (1 - eye) / (classes - 1), "pair": np.roll(eye, 1, axis=1)}[kind]
    return (1 - rate) * eye + rate * targets


def corrupt(truth: np.ndarray, transition: np.ndarray, rng: Rng) -> np.ndarray:
    """Draws a label for each true class."""
    return (rng.random((len(truth), 1)) > transition.cumsum(1)[truth, :-1]).sum(1)


def gaussians(
    rng: Rng,
    size: int = 30_000,
    classes: int = 4,
    features: int = 20,
    distance: float = 2.0,
    imbalance: float = 1.0,
    correlated: bool = False,
    anchors_removed: float = 0.0,
) -> Split:
    """Unit Gaussians with means `distance · eₖ`; the defaults allow 83% accuracy.

    `imbalance` is the largest class's share over the smallest's.
    """
    shares = np.geomspace(imbalance, 1, classes)
    truth = rng.choice(classes, size + 20_000, p=shares / shares.sum())
    inputs = rng.normal(size=(len(truth), features)) + distance * np.eye(classes, features)[truth]
    train = np.arange(size)
    if anchors_removed:
        scores = distance * inputs[train, :classes]
        sureness = scores[train, truth[train]] - np.logaddexp.reduce(scores, axis=1)
        limits = [
            np.quantile(sureness[truth[train] == k], 1 - anchors_removed) for k in range(classes)
        ]
        train = train[sureness < np.array(limits)[truth[train]]]
    if correlated:
        mixing = rng.normal(size=(features, features)) * np.geomspace(1, 0.05, features)[:, None]
        inputs = inputs @ mixing * np.geomspace(0.01, 100, features)
    inputs = inputs.astype(np.float32)
    return Split(inputs[train], inputs[size:], truth[train], truth[size:])


def bundled(name: str, size: int, rng: Rng) -> Split:
    """One of the data sets that ship with scikit-learn."""
    inputs, truth = getattr(datasets, f"load_{name}")(return_X_y=True)
    seed = rng.integers(2**31)
    return Split(
        *train_test_split(
            np.float32(inputs), truth, train_size=size, stratify=truth, random_state=seed
        )
    )


def cifar(folder: Path, size: int = 50_000) -> Split:
    """The first `size` images of CIFAR-10, as features."""
    features, labels = np.load(folder / "dinov2_features.npz"), np.load(folder / "labels.npz")
    train, test = (np.float32(features[part] * features["scale"]) for part in ("train", "test"))
    truth, test_truth = (labels[key].astype(int) for key in ("clean_label", "test_label"))
    return Split(train[:size], test, truth[:size], test_truth)


# Name: the label set of CIFAR-10N, and how many images.
HUMAN = {
    "cifar_aggregate": ("aggre_label", 50_000),
    "cifar_random1": ("random_label1", 50_000),
    "cifar_worst": ("worse_label", 50_000),
    "cifar_random2_5000": ("random_label2", 5_000),
}
# Name: the examples (a number means that many of CIFAR-10), the kind of noise and its rate.
SYNTHETIC: dict[str, tuple[int | Callable[[Rng], Split], str, float]] = {
    "cifar_symmetric50": (50_000, "symmetric", 0.5),
    "cifar_pair45": (50_000, "pair", 0.45),
    "cifar_clean": (50_000, "symmetric", 0.0),
    "overlap_clean": (gaussians, "symmetric", 0.0),
    "overlap_pair30": (gaussians, "pair", 0.3),
    "no_anchors_symmetric30": (partial(gaussians, anchors_removed=0.4), "symmetric", 0.3),
    "digits_symmetric40": (partial(bundled, "digits", 1300), "symmetric", 0.4),
    "few": (partial(gaussians, size=300, classes=3, distance=3.0), "symmetric", 0.2),
    "two_classes": (partial(gaussians, size=4000, classes=2), "lopsided", 0.2),
    "hundred_classes": (
        partial(gaussians, size=10_000, classes=100, features=100, distance=5.0),
        "symmetric",
        0.3,
    ),
    "uneven": (
        partial(gaussians, size=5000, classes=6, distance=3.0, imbalance=20),
        "symmetric",
        0.2,
    ),
    "correlated": (
        partial(gaussians, size=5000, classes=5, features=50, distance=3.0, correlated=True),
        "lopsided",
        0.25,
    ),
    "cifar_lopsided_2000": (2000, "lopsided", 0.25),
    "digits_pair30": (partial(bundled, "digits", 1300), "pair", 0.3),
    "cancer_lopsided": (partial(bundled, "breast_cancer", 400), "lopsided", 0.15),
    "wine_symmetric20": (partial(bundled, "wine", 120), "symmetric", 0.2),
    "thirty_uneven_pair20": (
        partial(gaussians, size=8000, classes=30, features=60, distance=4.0, imbalance=5),
        "pair",
        0.2,
    ),
    "cifar_symmetric20_500": (500, "symmetric", 0.2),
}
NAMES = (*HUMAN, *SYNTHETIC)


def load(name: str, seed: int, cifar_folder: Path) -> Case:
    """Builds a case. Only those named `cifar_…` read the folder."""
    if name in HUMAN:
        key, size = HUMAN[name]
        labels = np.load(cifar_folder / "labels.npz")[key][:size].astype(int)
        return Case(cifar(cifar_folder, size), labels)
    rng = np.random.default_rng(seed)
    source, kind, rate = SYNTHETIC[name]
    split = cifar(cifar_folder, source) if isinstance(source, int) else source(rng)
    transition = noise_matrix(kind, rate, split.truth.max() + 1, rng)
    return Case(split, corrupt(split.truth, transition, rng))
