"""Reweight-R on scikit-learn's 8×8 digits at symmetric 20% noise. Needs no download.

    python -m trev_jax.main --config configs/digits.py

Takes about ten seconds on a CPU, and reaches about 96%. The paper has no such experiment, so there
is no `:paper`.
"""

from ml_collections import ConfigDict

from trev_jax import default_config

VARIANTS = ("quick",)


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="digits", mean=(0.3,), std=(0.38,))
    config.noise.update(kind="symmetric", rate=0.2)
    config.batch_size = 32
    if variant == "quick":
        config.estimate.epochs, config.initialise.epochs, config.revise.epochs = 2, 3, 1
        config.selection.epochs = config.volminnet.epochs = 4
        config.fine_tune.epochs = 1
    return config
