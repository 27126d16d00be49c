"""Reweight-R with ResNet-34 on CIFAR-100 at symmetric 20% noise.

    python -m trev_jax.main --config configs/cifar100.py

70 epochs, which want a GPU. `:paper` is the published schedule, for which the paper reports 65.40%.
`:quick` is 6 epochs on 3,000 images. None has been run on the real CIFAR-100.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.name = "cifar100"
    config.model.name = "resnet34"
    config.noise.update(kind="symmetric", rate=0.2)
    config.anchor_quantile = 1.0  # A class is 1% of the data, so the 97th percentile misses it.
    return presets.cifar(config, variant, estimate_epochs=15)
