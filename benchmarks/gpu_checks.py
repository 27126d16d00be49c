"""Everything that needs a GPU, in under nine minutes, written to one JSON file.

    python -m benchmarks.gpu_checks --out gpu_checks.json [--small]

MNIST and CIFAR-10 come from `TREV_DATA_DIR`; the encoders have random weights, and need no network.
Each check is a process of its own with a share of the time, so one that fails or overruns loses
only itself. `--small` shrinks them, to try the command on a CPU; its figures say nothing about a
GPU.
"""

import argparse
import contextlib
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np

from benchmarks import cases, measure, random_encoders
from trev_jax import (
    TRevisionClassifier,
    load_config,
    losses,
    models,
    online,
    presets,
    train_and_evaluate,
)
from trev_jax.auto.deep import Memory, OnlineObjective
from trev_jax.core.noisy_data import NoisyData
from trev_jax.features.augment import Pipeline
from trev_jax.features.encoders import batches, bert, dinov2
from trev_jax.methods import Schedule, Stage
from trev_jax.noise import matrices
from trev_jax.training import lockstep
from trev_jax.training.predictor import NetworkPredictor
from trev_jax.training.trainer import Trainer
from trev_jax.util import storage

Rows = Iterator[dict[str, Any]]
IN_BFLOAT16 = ("lenet", "resnet9", "resnet18")
# Rounding flips ReLUs and maxima, so an update differs by far more than a single product does.
TOLERANCES = {"float32": 0.2, "bfloat16": 0.5}
PAPER_CIFAR10 = {0.2: 0.8963, 0.5: 0.8340}


def random_trainer(model: str, size: int, batch: int, dtype: str = "float32", seed: int = 0):
    rng = np.random.default_rng(seed)
    shape = (size, 28, 28, 1) if model == "lenet" else (size, 32, 32, 3)
    images, labels = (
        rng.integers(256, size=shape, dtype="u1"),
        rng.integers(10, size=size, dtype="i4"),
    )
    data = NoisyData(images, labels, 10, np.arange(size), np.arange(batch))
    network = models.build(model, 10, Pipeline((0.5,), (0.25,), flip=True, pad=4), dtype=dtype)
    return Trainer(network, data, batch_size=batch, seed=seed, devices=jax.devices()[:1])


def one_step(small: bool) -> Rows:
    """Entries of one update of each model and loss, for `agreement` to compare.

    Products have JAX's default precision, as in training: on a recent GPU that is TensorFloat-32.
    The CPU's reference is float32 throughout.
    """
    names = ("linear", "lenet") if small else models.NAMES
    steps: list[tuple] = [(name, losses.reweight, "float32") for name in names]
    steps += [(name, losses.reweight, "bfloat16") for name in names if name in IN_BFLOAT16]
    others = (losses.cross_entropy, losses.forward, losses.backward)
    steps += [("mlp", loss, "float32") for loss in others]
    steps += [("lenet" if small else "resnet9", OnlineObjective(second_view=True), "bfloat16")]
    for name, loss, dtype in steps:
        used = "float32" if jax.default_backend() == "cpu" else dtype
        trainer, sgd = random_trainer(name, 16, 16, used), Schedule(1, 0.01)
        before = trainer.initial_model().with_transition(matrices.pair(10, 0.3))
        state = online.init(trainer.data.labels, 10, 1)
        memory = Memory(state, state.sums) if isinstance(loss, OnlineObjective) else None
        after = trainer.run(Stage("step", loss, sgd, slack=sgd), before, memory=memory)
        moves = jax.tree.leaves(jax.tree.map(np.subtract, after.params, before.params))
        samples = [sample(move) for move in moves]
        yield {
            "model": name,
            "loss": getattr(loss, "__name__", "auto"),
            "dtype": dtype,
            "moves": samples,
        }


def sample(leaf: np.ndarray) -> list[float]:
    return np.random.default_rng(0).choice(leaf.ravel(), 32).tolist()


def agreement(device: list[dict], cpu: list[dict]) -> Rows:
    """The median and the largest relative difference between a leaf's update here and on a CPU."""
    for ours, reference in zip(device, cpu, strict=False):
        if "moves" in ours and "moves" in reference:
            moves, expected = np.array(ours.pop("moves")), np.array(reference["moves"])
            # 1e-5 allows for rounding in updates that are tiny beside their parameters.
            sizes = np.linalg.norm(expected, axis=1) + 1e-5
            gaps = np.linalg.norm(moves - expected, axis=1) / sizes
            median, largest = float(np.median(gaps)), float(gaps.max())
            agrees = median < TOLERANCES[ours["dtype"]] and largest < 1
            yield {**ours, "difference": median, "largest": largest, "agrees": agrees}
    yield from (row for row in (*device, *cpu) if "error" in row)


def encoders(small: bool) -> Rows:
    """The speed of encoders as large as the default ones, and a few features to compare."""
    rng, words = np.random.default_rng(0), [f"w{number}" for number in range(30_518)]
    many = 1 if small else 4 if jax.default_backend() == "cpu" else 600
    with tempfile.TemporaryDirectory() as name:
        folder, size = Path(name), random_encoders.Size
        text = random_encoders.write_bert(
            folder / "bert", random_encoders.SPECIAL + words, size(2 if small else 6, heads=12)
        )
        picture = random_encoders.write_dinov2(
            folder / "dinov2", size(2 if small else 12, heads=6), grid=37
        )
        texts = [
            " ".join(words[i] for i in rng.integers(len(words), size=rng.integers(20, 90)))
            for _ in range(32 * many)
        ]
        yield {"items": "texts", **encoding(bert.TextEncoder(text), texts)}
        pictures = np.random.default_rng(0).integers(256, size=(8 * many, 112, 112, 3), dtype="u1")
        yield {"items": "pictures", **encoding(dinov2.PictureEncoder(picture, 112), pictures)}


def encoding(encoder: Callable[[Any], Iterator[np.ndarray]], items: Any) -> dict[str, Any]:
    def encode() -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            mock.patch.dict(os.environ, TREV_CACHE_DIR=folder),
        ):
            features[:] = encoder(items)

    features: list[np.ndarray] = []
    first, again = measure.timed(encode), measure.timed(encode)
    return {
        "tokens_a_batch": batches.plan().tokens,
        "seconds_compiling": first - again,
        "items_a_second": len(items) / again,
        "values": np.stack(features[:8]).tolist(),
    }


def default_fit(small: bool) -> Rows:
    """`TRevisionClassifier().fit` on ten classes, with three in ten labels wrong."""
    rng, (size, width) = np.random.default_rng(0), (2000, 20) if small else (50_000, 384)
    split = cases.gaussians(rng, size, classes=10, features=width, distance=4.0)
    labels = matrices.corrupt(split.truth, matrices.pair(10, 0.3), rng)
    model = TRevisionClassifier()
    seconds = measure.timed(lambda: model.fit(split.inputs, labels))
    yield {
        "seconds": seconds,
        "accuracy": float(np.mean(model.predict(split.test_inputs) == split.test_truth)),
        "wrong_share": float(model.wrong_share_),
        "learners": model.learners_,
        "values": model.predict_proba(split.test_inputs[:200]).tolist(),
    }


def beside(device: list[dict], cpu: list[dict]) -> Rows:
    """Each row with the CPU's, and how far their `values` differ, as a share of their spread."""
    for ours, reference in zip(device, cpu, strict=False):
        if "values" in ours and "values" in reference:
            values, expected = np.array(ours.pop("values")), np.array(reference.pop("values"))
            spread = np.linalg.norm(expected - expected.mean(axis=0))
            gap = float(np.linalg.norm(values - expected) / spread)
            yield {**ours, "cpu": reference, "difference": gap, "agrees": gap < 0.05}
    # What is left has no partner: it is an error, or the other process failed.
    for row in (*device, *cpu):
        if "values" in row or "error" in row:
            yield {key: value for key, value in row.items() if key != "values"}


@contextlib.contextmanager
def uploads_of(variables: Any) -> Iterator[list[int]]:
    """Counts how often each of these host arrays is given to `jax.device_put`."""
    leaves, put = jax.tree.leaves(variables), jax.device_put
    places, counts = {id(leaf): place for place, leaf in enumerate(leaves)}, [0] * len(leaves)

    def counted(tree: Any, *arguments: Any, **options: Any) -> Any:
        for key in places.keys() & map(id, jax.tree.leaves(tree)):
            counts[places[key]] += 1
        return put(tree, *arguments, **options)

    with mock.patch.object(jax, "device_put", counted):
        yield counts


def predicting(small: bool) -> Rows:
    """A network's logits in parts of 128 pictures, as for a folder, beside all in one call."""
    name, count = ("lenet", 4) if small else ("resnet18", 100)
    trainer = random_trainer(name, 128 * count, 128)
    variables, pictures = jax.device_get(trainer.initial_model().variables), trainer.data.inputs
    predictor = NetworkPredictor({"name": name}, trainer.network, variables)
    runs = {
        "seconds_in_parts": lambda: [predictor.logits(part) for part in np.split(pictures, count)],
        "seconds_at_once": lambda: predictor.logits(pictures),
    }
    with uploads_of(variables) as uploads:
        seconds = measure.side_by_side(runs, 1)
    yield {"model": name, "parts": count, **seconds, "uploads_of_weights": max(uploads)}


def run(config: Any) -> dict[str, Any]:
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        results = train_and_evaluate(config, folder, progress=False)
    kept = {key: results[key] for key in ("test_accuracy", "transition_error", "stages")}
    return {**kept, "seconds": time.perf_counter() - began}


def mnist_paper(small: bool) -> Rows:
    config = load_config("mnist:paper")
    if small:
        config.data.update(train_size=1000, test_size=500)
        presets.quick(config)
    yield {**run(config), "paper": 0.9891}


def epoch_seconds(trainer: Trainer) -> float:
    """The time of an epoch once it is compiled, with augmentation and one batch of validation."""
    model = trainer.initial_model()
    for name in ("compile", "time"):
        trainer.run(Stage(name, losses.reweight, Schedule(1, 1e-3)), model)
    return trainer.stages[-1]["seconds"]


def resnet_speed(small: bool) -> Rows:
    size, batch = (16, 4) if small else (25_600, 128)
    for name in ("resnet18",) if small else ("resnet18", "resnet34"):
        for dtype in ("float32", "bfloat16"):
            speed = size / epoch_seconds(random_trainer(name, size, batch, dtype))
            yield {"model": name, "dtype": dtype, "images_a_second": speed}


def torch_speed(small: bool) -> Rows:
    """The same networks in channels-last PyTorch, on one fixed batch and without augmentation."""
    import torch

    from benchmarks.network_step import torch_resnet

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cudnn.benchmark = True
    steps, batch = (2, 4) if small else (100, 128)
    x = torch.randn(batch, 32, 32, 3, device=device).permute(0, 3, 1, 2)
    y = torch.randint(10, (batch,), device=device)
    depths = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
    for name in ("resnet18",) if small else depths:
        model = torch_resnet(depths[name]).to(device, memory_format=torch.channels_last)
        optimiser = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9, weight_decay=1e-4)
        for dtype in ("float32",) if device == "cpu" else ("float32", "bfloat16"):
            for _ in ("warm up", "time"):
                began = time.perf_counter()
                for _ in range(steps):
                    optimiser.zero_grad()
                    with torch.autocast(device, torch.bfloat16, enabled=dtype == "bfloat16"):
                        loss = torch.nn.functional.cross_entropy(model(x), y)
                    loss.backward()
                    optimiser.step()
                loss.item()
            speed = steps * batch / (time.perf_counter() - began)
            yield {"model": name, "dtype": dtype, "device": device, "images_a_second": speed}


def vmapped_seeds(small: bool) -> Rows:
    size, seeds = (128, 2) if small else (54_000, 8)
    trainers = [random_trainer("lenet", size, 128, seed=seed) for seed in range(1 + seeds)]
    alone = epoch_seconds(trainers.pop())
    together = max(lockstep.together([functools.partial(epoch_seconds, t) for t in trainers]))
    yield {"seeds": seeds, "epoch_alone": alone, "epoch_together": together}


def cifar10(small: bool) -> Rows:
    """The fast config at both rates; then, while time allows, ResNet-18 on a short schedule."""
    for name in ("cifar10_fast",) if small else ("cifar10_fast", "cifar10"):
        for rate, paper in PAPER_CIFAR10.items():
            config = load_config(name)
            config.noise.rate, config.model.dtype = rate, "bfloat16"
            if name == "cifar10":
                presets.shorten(config, 5, 10, 1)
            if small:
                config.data.update(train_size=40, test_size=16)
                config.batch_size = 8
                presets.shorten(config, 1, 1, 1)
            yield {"config": name, "rate": rate, **run(config), "paper": paper}


# The most seconds for each check. What one leaves over goes to the last.
CHECKS = {
    one_step: 90,
    encoders: 45,
    default_fit: 60,
    predicting: 20,
    mnist_paper: 90,
    resnet_speed: 90,
    torch_speed: 40,
    vmapped_seeds: 30,
    cifar10: 520,
}
ALL_SECONDS = 520


def start(check: str, small: bool, **environment: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "benchmarks.gpu_checks", "--only", check, *["--small"] * small]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
    )


def collect(process: subprocess.Popen, seconds: float | None) -> list[dict[str, Any]]:
    try:
        printed, _ = process.communicate(timeout=seconds)
        problem = f"exit status {process.returncode}" if process.returncode else None
    except subprocess.TimeoutExpired:
        process.kill()
        printed, problem = process.communicate()[0], "out of time"
    rows = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return [*rows, {"error": problem}] if problem else rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=Path("gpu_checks.json"))
    parser.add_argument("--small", action="store_true", help="tiny sizes, and no limit of time")
    parser.add_argument("--only", choices=[check.__name__ for check in CHECKS], help="print one")
    arguments = parser.parse_args()
    if arguments.only:
        try:
            for row in globals()[arguments.only](arguments.small):
                print(json.dumps({**row, "jax_device": jax.devices()[0].device_kind}), flush=True)
        except (ImportError, ValueError) as error:  # No PyTorch, or no data.
            print(json.dumps({"error": str(error)}))
        return

    deadline = time.monotonic() + ALL_SECONDS

    def left(most: float) -> float | None:
        return None if arguments.small else max(min(most, deadline - time.monotonic()), 0)

    found: dict[str, Any] = {"jax": jax.__version__, "small": arguments.small}
    on_cpu = start("one_step", arguments.small, JAX_PLATFORMS="cpu")
    for check, seconds in CHECKS.items():
        rows = collect(start(check.__name__, arguments.small), left(seconds))
        if check is one_step:
            rows = list(agreement(rows, collect(on_cpu, left(30))))
        elif check in (encoders, default_fit):
            # One after the other, since both are timed.
            on_cpu = start(check.__name__, arguments.small, JAX_PLATFORMS="cpu")
            rows = list(beside(rows, collect(on_cpu, left(seconds))))
        found[check.__name__] = rows
        print(check.__name__, *rows, sep="\n  ")
        storage.write_json(arguments.out, found)


if __name__ == "__main__":
    main()
