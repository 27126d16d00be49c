"""Reweight-R with ResNet-18 on CIFAR-10 at symmetric 20% noise.

    python -m trev_jax.main --config configs/cifar10.py

70 epochs, which want a GPU. `:paper` is the published schedule, for which the paper reports 89.63%.
`:quick` is 6 epochs on 3,000 images. Only a smoke run has been made; cifar10_cpu.py suits a CPU.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.name = "cifar10"
    config.model.name = "resnet18"
    config.noise.update(kind="symmetric", rate=0.2)
    return presets.cifar(config, variant)
