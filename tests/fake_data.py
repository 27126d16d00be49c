"""Small, learnable data sets in the layouts of the public ones."""

import gzip
from pathlib import Path

import numpy as np
from PIL import Image


def images(labels, shape, rng):
    """Noisy uint8 images with a level for each class, channel and band of rows.

    Bands, so that a flip or a small crop keeps the class.
    """
    height, _, channels = shape
    levels = np.random.default_rng(0).integers(30, 226, (100, 4, 1, channels))
    clean = levels[labels][:, np.arange(height) * 4 // height]
    return (clean + rng.integers(-30, 31, (len(labels), *shape))).astype(np.uint8)


def balanced_labels(count, classes, rng):
    return rng.permutation(np.arange(count) % classes)


def corrupt(labels, rate, classes, rng):
    return np.where(rng.random(len(labels)) < rate, (labels + 1) % classes, labels)


def write_idx(folder, train=200, test=50, gzipped=True, seed=0):
    """The four files of MNIST. Returns {"train" or "t10k": (images, labels)}."""
    folder, rng, written = Path(folder), np.random.default_rng(seed), {}
    folder.mkdir(parents=True, exist_ok=True)
    for split, count in {"train": train, "t10k": test}.items():
        labels = balanced_labels(count, 10, rng)
        written[split] = images(labels, (28, 28, 1), rng), labels
        for kind, array in {
            "images-idx3": written[split][0][..., 0],
            "labels-idx1": labels,
        }.items():
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            content = header + array.astype(np.uint8).tobytes()
            path = folder / f"{split}-{kind}-ubyte{'.gz' * gzipped}"
            path.write_bytes(gzip.compress(content, 1) if gzipped else content)
    return written


def write_cifar(folder, classes=10, train=200, test=50, seed=0):
    """CIFAR-10's binary folder and CIFAR-10N's labels.npz, or with 100 classes CIFAR-100's folder.

    Returns {"train" or "test": (images, labels)}.
    """
    rng, written = np.random.default_rng(seed), {}
    if classes == 10:
        inner, names = Path(folder, "cifar-10-batches-bin"), "batches.meta.txt"
        files = {"train": [f"data_batch_{n}.bin" for n in range(1, 6)], "test": ["test_batch.bin"]}
    else:
        inner, names = Path(folder, "cifar-100-binary"), "fine_label_names.txt"
        files = {"train": ["train.bin"], "test": ["test.bin"]}
    inner.mkdir(parents=True, exist_ok=True)
    (inner / names).write_text("".join(f"class_{n}\n" for n in range(classes)) + "\n")
    for split, count in {"train": train, "test": test}.items():
        labels = balanced_labels(count, classes, rng)
        written[split] = images(labels, (32, 32, 3), rng), labels
        planes = [written[split][0][..., channel].reshape(count, -1) for channel in range(3)]
        coarse = [] if classes == 10 else [labels // 5]
        records = np.column_stack([*coarse, labels, *planes]).astype(np.uint8)
        for file, part in zip(
            files[split], np.array_split(records, len(files[split])), strict=True
        ):
            (inner / file).write_bytes(part.tobytes())
    if classes == 10:
        rates = {"clean_label": 0, "aggre_label": 0.1, "worse_label": 0.4}
        rates |= {f"random_label{n}": 0.2 for n in (1, 2, 3)}
        crowd = {key: corrupt(written["train"][1], rate, 10, rng) for key, rate in rates.items()}
        np.savez(Path(folder, "labels.npz"), **crowd)
    return written


def write_clothing1m(folder, noisy=112, clean=28, size=40, prefix="images/", seed=0):
    """Clothing1M's folder, with `clean` images in each clean list and 30% pair noise.

    Every second clean training image has a noisy label too.
    Returns {split: (true labels, noisy labels or -1)}.
    """
    folder, rng, written = Path(folder), np.random.default_rng(seed), {}
    tables = {"noisy": [], "clean": []}
    counts = {"noisy_train": noisy, "clean_train": clean, "clean_val": clean, "clean_test": clean}
    for part, (split, count) in enumerate(counts.items()):
        (folder / "images" / str(part)).mkdir(parents=True, exist_ok=True)
        labels = balanced_labels(count, 14, rng)
        given = corrupt(labels, 0.3, 14, rng)
        if split != "noisy_train":
            given[1::2] = -1
        written[split] = labels, given
        keys = [f"{part}/{n},{n + 7}.jpg" for n in range(count)]
        for key, label, noisy_label in zip(keys, labels, given, strict=True):
            shape = (*rng.integers(size, size * 5 // 4, 2), 3)
            Image.fromarray(images([label], shape, rng)[0]).save(folder / "images" / key)
            if noisy_label >= 0:
                tables["noisy"].append(f"{prefix}{key} {noisy_label}\n")
            if split != "noisy_train":
                tables["clean"].append(f"{prefix}{key} {label}\n")
        (folder / f"{split}_key_list.txt").write_text("".join(f"{prefix}{key}\n" for key in keys))
    for kind, lines in tables.items():
        (folder / f"{kind}_label_kv.txt").write_text("".join(rng.permutation(lines)))
    (folder / "category_names_eng.txt").write_text("".join(f"Garment {n}\n" for n in range(14)))
    return written
