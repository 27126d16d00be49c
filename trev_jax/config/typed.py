"""Reading a config into the types that the rest of the code takes."""

import dataclasses
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from trev_jax import models
from trev_jax.data.augment import Pipeline
from trev_jax.methods import Recipe, Schedule
from trev_jax.models.network import Network


def recipe(config: ConfigDict) -> Recipe:
    """The settings of the methods."""
    values = {field.name: config[field.name] for field in dataclasses.fields(Recipe)}
    for name, value in values.items():
        if isinstance(value, ConfigDict):
            try:
                values[name] = Schedule(**value.to_dict())
            except ValueError as error:
                raise ValueError(f"{name}.{error}") from None
    for name in ("estimate", "initialise") if config.method == "auto" else ():
        values[name] = values[name].replace(epochs=values[name].epochs * max(config.auto.longer, 1))
    if config.zeros is not None:
        values["zeros"] = np.asarray(config.zeros, bool)
    return Recipe(**values)


def pipeline(config: ConfigDict) -> Pipeline:
    """Normalisation and augmentation."""
    augment = config.augment.to_dict()
    if config.method == "auto":
        augment["pad"] += config.auto.pad
    return Pipeline(config.data.mean, config.data.std, **augment)


def architecture(config: ConfigDict) -> dict[str, Any]:
    """The network's `name`, or the user's module in its place, and its options."""
    options = config.model.to_dict()
    module = options.pop("module")
    return {**options, "name": module or options["name"]}


def network(config: ConfigDict, num_classes: int) -> Network:
    """The network to train."""
    options = architecture(config)
    return models.build(options.pop("name"), num_classes, pipeline(config), **options)
