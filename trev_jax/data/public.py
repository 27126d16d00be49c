"""Public data sets, by name."""

import os
from pathlib import Path

import numpy as np

from trev_jax.data import idx
from trev_jax.data.dataset import Dataset, Labelled


def load(name: str, directory: str = "", label_set: str = "", image_size: int = 0) -> Dataset:
    """Loads a public set."""
    if name == "digits":
        return _digits()
    return idx.load(name, _root(directory))


def _root(directory: str) -> Path:
    # The last two are the rule of tensorflow-datasets, which takes seconds to import.
    chosen = directory or os.environ.get("TREV_DATA_DIR") or os.environ.get("TFDS_DATA_DIR")
    return Path(chosen or "~/tensorflow_datasets").expanduser()


def _digits() -> Dataset:
    """scikit-learn's 1,797 digits, with every fifth image of each class as the test set."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    images = np.round(digits.images[..., None] * (255 / 16)).astype(np.uint8)
    labels = digits.target.astype(np.int32)
    held_out = np.zeros(len(labels), bool)
    for digit in range(10):
        held_out[np.flatnonzero(labels == digit)[4::5]] = True
    test = Labelled(images[held_out], labels[held_out])
    train_labels = labels[~held_out]
    return Dataset(images[~held_out], train_labels, tuple("0123456789"), train_labels, test)
