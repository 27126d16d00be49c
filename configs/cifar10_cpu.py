"""Reweight-R on all of CIFAR-10 at symmetric 50% noise, with a network small enough for a CPU.

    python -m trev_jax.main --config configs/cifar10_cpu.py --config.method=auto

`auto` and `ce` take 30 epochs. The paper's ResNet-18 has 45 times the parameters. Results:
docs/measurements/networks.md. `:quick` is a smoke run on 3,000 images, and `:resnet8` is ResNet-8
for an hour.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = ("quick", "resnet8")


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.name = "cifar10"
    config.model.name = "resnet8" if variant == "resnet8" else "convnet"
    config.noise.update(kind="symmetric", rate=0.5)
    presets.cifar(config, variant)
    if variant == "resnet8":
        presets.shorten(config, 10, 20, 2)
    elif not variant:
        config.batch_size, config.augment.pad = 64, 2
        presets.shorten(config, 10, 30, 2)
        config.estimate.update(learning_rate=0.1, decay="linear", warmup=1.0)
        config.initialise.update(learning_rate=0.1, decay="linear", warmup=2.0)
    return config
