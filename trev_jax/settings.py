"""The config's functions, for users' configs and scripts."""

from trev_jax.config.keys import (
    OWN_DATA,
    complete,
    default_config,
    flatten,
    override,
    own_data_config,
)
from trev_jax.config.loading import load_config
from trev_jax.config.typed import architecture, network, pipeline, recipe

__all__ = [
    "OWN_DATA",
    "architecture",
    "complete",
    "default_config",
    "flatten",
    "load_config",
    "network",
    "override",
    "own_data_config",
    "pipeline",
    "recipe",
]
