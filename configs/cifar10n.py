"""Reweight-R with ResNet-18 on CIFAR-10N, the labels that crowd workers gave CIFAR-10.

    python -m trev_jax.main --config configs/cifar10n.py --config.data.label_set=worst

The label sets are aggregate, random1, random2, random3, worst and clean. The schedules are those of
`cifar10.py`, and want a GPU.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="cifar10n", label_set="aggregate")
    config.model.name = "resnet18"
    return presets.cifar(config, variant)
