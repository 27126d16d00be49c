"""Reweight-R with a linear head on a file of features, with symmetric 20% noise added.

    python -m trev_jax.main --config configs/features.py --config.data.path=features.npz

The file holds `X` and `X_test`, with a row an example, and their clean labels `y` and `y_test`. On
50,000 rows of 384 features a run takes some seconds. `:paper` is the paper's schedule for CIFAR-10.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.name, config.model.name = "features", "linear"
    config.noise.update(kind="symmetric", rate=0.2)
    if variant == "quick":
        presets.quick(config)
    elif variant == "paper":
        presets.paper(config)
    return config
