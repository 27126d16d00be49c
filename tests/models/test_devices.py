"""Splitting the CPU into devices. Each case needs a process in which JAX has not started."""

import subprocess
import sys

import jax
import numpy as np
import pytest
from PIL import Image

from tests import problems
from trev_jax import models
from trev_jax.models import devices
from trev_jax.training.feed import Feed

SPLIT = """
import jax, joblib
from trev_jax.models import devices
joblib.cpu_count = lambda: 64
{before}
devices.split_cpu()
print(len(devices.usual()), len(devices.sharing(128)))
"""
RUN = """
import jax, joblib
from trev_jax import default_config, train_and_evaluate
from trev_jax.training import step
joblib.cpu_count = lambda: 2
def first_step(rule, devices):
    raise SystemExit(f"{len(devices)} devices")
step.train_steps = first_step
config = default_config()
config.data.update(name="custom", path="pictures")
config.model.name, config.noise.kind = "lenet", "none"
train_and_evaluate(config, "run", progress=False)
"""


def python(code, folder, **variables):
    command, environment = [sys.executable, "-c", code], problems.environment(**variables)
    ended = subprocess.run(
        command, env=environment, cwd=folder, capture_output=True, text=True, timeout=120
    )
    return ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("before", "variables", "expected"),
    [
        ("", {}, "1 4"),
        ("jax.devices()", {}, "1 1"),
        ("", {"JAX_NUM_CPU_DEVICES": "1"}, "1 1"),
        ("", {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}, "3 3"),
        ("jax.distributed.is_initialized = lambda: True", {}, "1 1"),
    ],
)
def test_the_cpu_is_split_unless_that_is_settled(before, variables, expected, tmp_path):
    assert python(SPLIT.format(before=before), tmp_path, **variables) == f"{expected}\n"


def test_a_run_of_lenet_splits_the_cpu_before_jax_starts(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(40):
        path = tmp_path / "pictures" / "ab"[number % 2] / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(256, size=(12, 12), dtype=np.uint8)).save(path)
    assert python(RUN, tmp_path).endswith("2 devices\n")


def test_only_small_convnets_use_a_split_cpu_and_a_batch_keeps_its_size(monkeypatch):
    monkeypatch.setattr(devices, "_is_split", lambda: True)
    lenet = models.build("lenet", 2)
    counts = {size: len(lenet.devices(size)) for size in (1, 32, 100, 127, 128)}
    assert counts == {1: 1, 32: 2, 100: 5, 127: 1, 128: 8}
    counts = {n: len(models.build(n, 2).devices(128)) for n in ("mlp", "resnet18", "convnet")}
    assert counts == {"mlp": 1, "resnet18": 1, "convnet": 8}


def test_the_devices_of_a_cpu_share_one_copy_of_the_data():
    inputs = np.arange(1000, dtype=np.float32).reshape(-1, 4)
    placed = Feed(inputs, 8, jax.devices()).place(inputs)
    assert len({shard.data.unsafe_buffer_pointer() for shard in placed.addressable_shards}) == 1
    np.testing.assert_array_equal(placed[: len(inputs)], inputs)
