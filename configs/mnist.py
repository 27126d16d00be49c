"""Reweight-R with LeNet-5 on MNIST at symmetric 20% noise.

    python -m trev_jax.main --config configs/mnist.py

25 epochs, under two minutes on two cores, and about 99%. `:paper` is the published schedule of 420
epochs, and `:quick` a smoke run of 6.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="mnist", mean=(0.1307,), std=(0.3081,))
    return presets.lenet(config, variant)
