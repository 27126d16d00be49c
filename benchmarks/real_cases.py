"""The leaderboard's real tables, texts and probabilities. See docs/measurements/accuracy.md."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from benchmarks import cases
from benchmarks.cases import Case, Split

TABLES = ("phoneme", "letter", "satimage", "magic", "adult")
# Small tables whose classes overlap heavily.
HARD = ("marketing", "tae", "vehicle", "movement_libras", "pima", "saheart")
NOISES = {"clean": ("pair", 0.0), "symmetric20": ("symmetric", 0.2), "pair35": ("pair", 0.35)}
# Model-labelled tables, whose mistakes the features predict. The model sees 300 true labels.
LABELLERS = {
    "rule": DecisionTreeClassifier(max_leaf_nodes=6, random_state=0),
    "bayes": GaussianNB(),
}
# Name: the set, and the column of its labels.
TEXTS = {"news": ("news", "label"), "hausa": ("hausa", "label"), "hausa_gold": ("hausa", "gold")}
ALL_TEXTS = {**TEXTS, "news_gold": ("news", "gold")}
PROBABILITIES = ("20news", "cifar10", "imdb")
FINE, DOUBLE = "cifar_fine50_pair30", "cifar_double100_symmetric50"
FINER = "cifar_fine100_symmetric50"


def table_names() -> list[str]:
    hard = [f"{table}_{noise}" for table in HARD for noise in ("clean", "symmetric20")]
    return [*(f"{table}_{noise}" for table in TABLES for noise in NOISES), *hard]


def table(name: str, seed: int, folder: Path) -> Case:
    """Trains on the first 4,000 rows or 70%, and tests on up to 3,000 of the rest.

    A hard table is fitted on all its rows, and has no test set.
    """
    stem, _, noise = name.rpartition("_")
    hard = (folder / "hard" / f"{stem}.csv.gz").exists()
    frame = pd.read_csv(folder / ("hard" if hard else "tables") / f"{stem}.csv.gz")
    truth = np.unique(frame.pop("label"), return_inverse=True)[1]
    size = len(frame) if hard else min(4000, int(0.7 * len(frame)))
    test = slice(size, size + 3000)
    split = Split(frame[:size], frame[test], truth[:size], truth[test])
    if noise not in LABELLERS:
        return _noisy(split, *NOISES[noise], seed)
    inputs = pd.get_dummies(split.inputs).to_numpy(float)
    seen = np.random.default_rng(seed).permutation(size)[:300]
    return Case(split, LABELLERS[noise].fit(inputs[seen], truth[seen]).predict(inputs))


def text(name: str, folder: Path) -> Case:
    stem, column = ALL_TEXTS[name]
    train, test = (pd.read_csv(folder / "texts" / f"{stem}_{p}.csv.gz") for p in ("train", "test"))
    number = np.unique(train["gold"]).searchsorted
    split = Split(train[["text"]], test[["text"]], number(train["gold"]), number(test["gold"]))
    return Case(split, number(train[column]))


def fine(name: str, seed: int, cifar_folder: Path) -> Case:
    """CIFAR-10 with each class cut by k-means, so that every class has look-alikes.

    `FINE` has five parts a class, seen through only 64 of the features. `FINER` has ten.
    """
    parts, size, width, noise = {
        FINE: (5, 10_000, 64, ("pair", 0.3)),
        FINER: (10, 20_000, 384, ("symmetric", 0.5)),
    }[name]
    whole = cases.cifar(cifar_folder, size + 4000)
    truth, clusters = parts * whole.truth, KMeans(parts, n_init=1, random_state=seed)
    for members in (whole.truth == coarse for coarse in range(10)):
        truth[members] += clusters.fit_predict(whole.inputs[members])
    split = Split(*np.split(whole.inputs[:, :width], [size]), *np.split(truth, [size]))
    return _noisy(split, *noise, seed)


def double(seed: int, cifar_folder: Path) -> Case:
    """100 weakly separated classes of 200 rows: the two classes of a pair of CIFAR-10 pictures.

    The second picture's features are shuffled and added to the first's, so each hides the other.
    """
    whole, rng = cases.cifar(cifar_folder), np.random.default_rng(seed)
    first, second = rng.permutation(50_000).reshape(2, -1)
    inputs = whole.inputs[first] + whole.inputs[second][:, rng.permutation(384)]
    truth = 10 * whole.truth[first] + whole.truth[second]
    split = Split(*np.split(inputs, [20_000]), *np.split(truth, [20_000]))
    return _noisy(split, "symmetric", 0.5, seed)


class Checked(NamedTuple):
    """A public test set's labels, a model's held-out probabilities, and the known wrong labels."""

    labels: np.ndarray
    pred_probs: np.ndarray
    wrong: np.ndarray


def probabilities(name: str, folder: Path) -> Checked:
    arrays = np.load(folder / "probabilities" / f"{name}.npz")
    # Some are a rounding above 1, which cleanlab refuses.
    return Checked(arrays["labels"].astype(int), arrays["pred_probs"].clip(0, 1), arrays["wrong"])


def _noisy(split: Split, kind: str, rate: float, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    transition = cases.noise_matrix(kind, rate, split.truth.max() + 1, rng)
    return Case(split, cases.corrupt(split.truth, transition, rng))
