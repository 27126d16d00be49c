"""Reweight-R with LeNet-5 on Fashion-MNIST at symmetric 20% noise.

    python -m trev_jax.main --config configs/fashion_mnist.py

The paper has no such experiment: the default, `:paper` and `:quick` are the schedules of MNIST.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="fashion_mnist", mean=(0.2860,), std=(0.3530,))
    return presets.lenet(config, variant)
