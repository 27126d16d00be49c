"""CIFAR-10 and CIFAR-100 from their binary files, and the labels that crowd workers gave them."""

import dataclasses
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from trev_jax.core.noisy_data import Labelled
from trev_jax.datasets import download
from trev_jax.datasets.benchmark import Benchmark

URL = "https://www.cs.toronto.edu/~kriz/"

# The official key of each label set. The first is the default.
LABEL_SETS = {
    "cifar10n": {
        "aggregate": "aggre_label",
        "random1": "random_label1",
        "random2": "random_label2",
        "random3": "random_label3",
        "worst": "worse_label",
        "clean": "clean_label",
    },
    "cifar100n": {"noisy": "noise_label", "clean": "clean_label"},
}
# The authors' files for PyTorch spell this key in another way.
_ALIASES = {"noise_label": "noisy_label"}
_NPZ = "labels.npz"
# Truck to automobile, bird to airplane, deer to horse, cat and dog (Patrini et al., 2017).
_MISTAKEN_FOR = {9: 1, 2: 0, 4: 7, 3: 5, 5: 3}


@dataclasses.dataclass(frozen=True)
class _Layout:
    archive: str
    folder: str
    train: tuple[str, ...]
    test: str
    names: str
    label_bytes: int  # CIFAR-100 has the coarse class, then the fine one.

    @property
    def files(self) -> tuple[str, ...]:
        return (*self.train, self.test, self.names)


_LAYOUTS = {
    "cifar10": _Layout(
        "cifar-10-binary.tar.gz",
        "cifar-10-batches-bin",
        tuple(f"data_batch_{number}.bin" for number in range(1, 6)),
        "test_batch.bin",
        "batches.meta.txt",
        1,
    ),
    "cifar100": _Layout(
        "cifar-100-binary.tar.gz",
        "cifar-100-binary",
        ("train.bin",),
        "test.bin",
        "fine_label_names.txt",
        2,
    ),
}


def load(name: str, directory: Path) -> Benchmark:
    """Reads `cifar10` or `cifar100` from `directory/name` or `directory`, or downloads it."""
    layout = _LAYOUTS[name]
    place = _find(layout, [directory / name, directory])
    if place is None:
        download.fetch(URL, [layout.archive], directory / name)
        place = directory / name / layout.archive
    contents = _read_files(place, layout.files)
    for file in layout.files:
        if not contents.get(file):
            fault = "empty" if file in contents else "missing"
            raise ValueError(f"{place / file} is {fault}. Get {URL}{layout.archive} again.")

    classes = tuple(contents[layout.names].decode().split())
    *train, test = (
        _parse(contents.pop(file), layout.label_bytes, len(classes), place / file)
        for file in (*layout.train, layout.test)
    )
    images, labels, coarse = (np.concatenate(parts) for parts in zip(*train, strict=True))
    mistaken_for = _MISTAKEN_FOR if name == "cifar10" else _next_in_superclass(labels, coarse)
    return Benchmark(
        images, labels, classes, labels, Labelled(*test[:2]), mistaken_for=mistaken_for
    )


def load_noisy(directory: Path, label_set: str = "", name: str = "cifar10n") -> Benchmark:
    """The images with a label set of `cifar10n` or `cifar100n` (Wei et al., 2022)."""
    sets = LABEL_SETS[name]
    key = sets.get(label_set or next(iter(sets)), label_set)
    if key not in sets.values():
        raise ValueError(f"Unknown label set {label_set!r}. Choose from {', '.join(sets)}.")
    path, labels, originals = _read_crowd_labels(name, directory, key)
    clean = load(name.removesuffix("n"), directory)
    if labels.shape != clean.labels.shape or not np.array_equal(originals, clean.labels):
        raise ValueError(
            f"{path} does not fit the images: it is cut off, or its clean_label is not "
            f"CIFAR-{len(clean.classes)}'s {len(clean.labels)} labels in their order."
        )
    if not np.isin(labels, np.arange(len(clean.classes))).all():
        raise ValueError(f"{key} in {path} holds values that are not class numbers.")
    return dataclasses.replace(clean, labels=labels.astype(np.int32))


def _next_in_superclass(labels: np.ndarray, superclasses: np.ndarray) -> dict[int, int]:
    """For each class the next of its superclass, and for the last the first."""
    following: dict[int, int] = {}
    for superclass in np.unique(superclasses):
        members = np.unique(labels[superclasses == superclass])
        following |= dict(zip(members.tolist(), np.roll(members, -1).tolist(), strict=True))
    return following


def _find(layout: _Layout, folders: list[Path]) -> Path | None:
    """The folder that holds the binary files, else the archive."""
    for folder in folders:
        for place in (folder / layout.folder, folder):
            if any((place / file).is_file() for file in layout.train):
                return place
        if (folder / layout.archive).is_file():
            return folder / layout.archive
    return None


def _read_files(place: Path, files: tuple[str, ...]) -> dict[str, bytes]:
    if place.is_dir():
        return {file: (place / file).read_bytes() for file in files if (place / file).is_file()}
    contents = {}
    try:
        with tarfile.open(place, "r:gz") as archive:
            for member in archive:
                file = Path(member.name).name
                if file in files and (reader := archive.extractfile(member)):
                    contents[file] = reader.read()
    except (EOFError, OSError, tarfile.TarError, zlib.error) as error:
        fault = f"cut off or damaged ({error})" if place.stat().st_size else "empty"
        raise ValueError(
            f"{place} is {fault}. Replace it, or delete it to have it downloaded."
        ) from None
    return contents


def _parse(
    content: bytes, label_bytes: int, num_classes: int, path: Path
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Images, labels and coarse labels, from records of label bytes and three colour planes."""
    record = label_bytes + 3 * 32 * 32
    if len(content) % record:
        raise ValueError(f"{path} is cut off in the middle of an image. Replace it.")
    records = np.frombuffer(content, np.uint8).reshape(-1, record)
    labels = records[:, label_bytes - 1].astype(np.int32)
    if labels.max() >= num_classes:
        raise ValueError(
            f"{path} has the label {labels.max()}, but only {num_classes} classes are named. "
            f"It or the file of names is damaged or cut off."
        )
    images = records[:, label_bytes:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1).copy()
    return images, labels, records[:, 0].copy()


def _read_crowd_labels(name: str, directory: Path, key: str) -> tuple[Path, np.ndarray, np.ndarray]:
    """The file that was read, its labels `key` and its clean ones, in the images' order."""
    size = name.removeprefix("cifar").removesuffix("n")
    csv, order = f"CIFAR-{size}_human_annotations.csv", f"image_order_c{size}.npy"
    # The last is where tensorflow-datasets wants the files that are downloaded by hand.
    folders = [directory / name, directory / f"cifar{size}", directory]
    folders.append(directory / "downloads" / "manual")
    # The data folder's own labels.npz is CIFAR-10N's.
    paths = [folder / file for folder in folders for file in (_NPZ, csv)]
    paths = [path for path in paths if size == "10" or path != directory / _NPZ]
    path = next((path for path in paths if path.is_file()), None)
    if path is None or (path.name == csv and not path.with_name(order).is_file()):
        raise ValueError(
            f"CIFAR-{size}N's labels are not here. Put {_NPZ}, or {csv} and {order}, in "
            f"{path.parent if path else folders[0]}. docs/experiments.md says how to make them "
            f"from https://github.com/UCSC-REAL/cifar-10-100n."
        )
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty. Replace it.")
    try:
        if path.name == _NPZ:
            with np.load(path, allow_pickle=False) as arrays:
                columns = dict(arrays)
        else:
            # Row k of the table is about image order[k].
            rows = np.argsort(np.load(path.with_name(order), allow_pickle=False))
            table: Any = np.genfromtxt(path, np.int64, delimiter=",", names=True)[rows]
            columns = {column: table[column] for column in table.dtype.names}
        spelling = key if key in columns else _ALIASES.get(key, key)
        return path, columns[spelling], columns["clean_label"]
    except (EOFError, LookupError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        files = path if path.name == _NPZ else f"{path} or {order}"
        reason = " ".join(str(error).split())[:100]
        raise ValueError(f"{files} is cut off, damaged or lacks {key} ({reason}).") from None
