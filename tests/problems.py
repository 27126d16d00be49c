"""Small problems that the training tests share, so that they also share compiled code."""

import os
from pathlib import Path

import jax
import numpy as np

from trev_jax import load_config, models
from trev_jax.core import split
from trev_jax.core.noisy_data import NoisyData
from trev_jax.methods import Recipe, Schedule
from trev_jax.noise import matrices
from trev_jax.training.trainer import Trainer

ROOT = Path(__file__).parent.parent
NO_NNX = "flax.nnx does not import with this jax, as with flax 0.12.12 and jax 0.12.2."
LOPSIDED = np.array([[0.7, 0.3, 0.0], [0.05, 0.8, 0.15], [0.1, 0.0, 0.9]])
SGD = Schedule(3, 0.05)
RECIPE = Recipe(
    estimate=SGD,
    initialise=SGD,
    revise=Schedule(2, 5e-7, "adam"),
    fine_tune=SGD,
    selection=Schedule(3, 0.02, "adam"),
    volminnet=SGD,
    anchor_quantile=0.9,
)


def blobs(transition=LOPSIDED, size=1200, seed=0):
    """Well separated classes with noisy labels, and their clean ones."""
    rng = np.random.default_rng(seed)
    clean = rng.integers(len(transition), size=size).astype(np.int32)
    inputs = 3 * np.eye(len(transition))[clean] + 0.5 * rng.normal(size=(size, len(transition)))
    labels = matrices.corrupt(clean, transition, rng)
    rows = split.hold_out(size, 0.1, rng)
    return NoisyData(inputs.astype(np.float32), labels, len(transition), *rows), clean


def trainer(data=None, *, devices=1, model=None, pipeline=None, **options):
    data = data or blobs()[0]
    network = models.build(model or "mlp", data.num_classes, pipeline, hidden=(8,))
    options = {"batch_size": 32, **options}
    return Trainer(network, data, devices=jax.devices()[:devices], **options)


def digits_config(**changes):
    config = load_config("digits:quick")
    config.update_from_flattened_dict(changes)
    return config


def environment(**changes):
    """For a subprocess: this checkout, on one CPU device."""
    return os.environ | {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""} | changes


def consistent(size=900, seed=0):
    """Three blobs, of which a third of the first is always labelled as the second."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=size)
    inputs = np.c_[5 * np.eye(3)[truth], np.zeros(size)] + rng.normal(size=(size, 4))
    apart = (truth == 0) & (rng.random(size) < 1 / 3)
    inputs[apart, 3] += 5
    return inputs.astype(np.float32), np.where(apart, 1, truth), truth


def audit(truth, size, seed=0):
    """The true classes of a random sample, and NaN elsewhere."""
    return np.where(np.random.default_rng(seed).permutation(len(truth)) < size, truth, np.nan)


def tagged(size, tags=6, blur=0.2, seed=0):
    """Features, tags of which 25% are forgotten and 2% of the absent ones added, and true tags."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 8)).astype(np.float32)
    scores = X @ np.linalg.qr(rng.normal(size=(8, 8)))[0][:, :tags]
    truth = scores + blur * rng.normal(size=scores.shape) > np.linspace(0.2, 1.2, tags)
    chance = rng.random(truth.shape)
    return X, np.where(truth, chance > 0.25, chance < 0.02), truth
