"""Reweight-R on scikit-learn's 8×8 digits at symmetric 20% noise. Needs no download.

    python -m trev_jax.main --config configs/digits.py

Takes seconds on a CPU, and passes 90%. The paper has no such experiment, so `:paper` is its
schedule for MNIST.
"""

from ml_collections import ConfigDict

from trev_jax import default_config, presets

VARIANTS = presets.VARIANTS


def get_config(variant: str = "") -> ConfigDict:
    config = default_config()
    config.data.update(name="digits", mean=(0.3,), std=(0.38,))
    config.noise.update(kind="symmetric", rate=0.2)
    config.batch_size = 32
    if variant == "quick":
        presets.quick(config)
    elif variant == "paper":
        presets.paper(config)
    return config
