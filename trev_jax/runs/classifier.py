"""A trained classifier with its preprocessing, and the one file that it is saved in."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import safetensors.numpy
from flax import traverse_util
from scipy.special import softmax
from tqdm import tqdm

from trev_jax import models
from trev_jax.data.augment import Pipeline
from trev_jax.data.user.pictures import Pictures
from trev_jax.features.featurisers import Featuriser, Raw
from trev_jax.io import storage
from trev_jax.methods import Result
from trev_jax.models.network import Network, Variables
from trev_jax.training.feed import predict_logits

_KEY = "trev_jax"
_ROWS_A_TICK, _PICTURES_A_TICK = 2048, 128


@dataclass(frozen=True)
class Classifier:
    """All that predicting needs.

    Attributes:
      classes: The label of each class number.
      featuriser: From raw inputs to the network's.
      architecture: The arguments of `models.build`: `name`, and any of its options.
      network: What they build.
      about: JSON from whoever made the model, such as the estimator's parameters.
      variables: The network's trained variables.
      transition: The valid T.
      interval: (2, classes, classes), the ends of its 90% intervals, where the method gives them.
    """

    classes: np.ndarray
    featuriser: Featuriser
    architecture: dict[str, Any]
    network: Network
    about: dict[str, Any]
    variables: Variables = field(default_factory=dict)
    transition: np.ndarray = field(default_factory=lambda: np.eye(0))
    interval: np.ndarray | None = None

    def trained(self, result: Result) -> "Classifier":
        """The classifier with what a method learned."""
        variables = jax.device_get(result.model.variables)
        return dataclasses.replace(
            self, variables=variables, transition=result.transition, interval=result.interval
        )

    def posterior(self, inputs: Raw, progress: bool = False) -> tuple[np.ndarray, list[str]]:
        """The clean posterior, (examples, classes), and notes on cells that could not be read."""
        if self.featuriser.plan["kind"] == "pixels" and isinstance(inputs, Pictures):
            # Pixels are large, so pictures are resized a part at a time.
            ticks = _ticks(len(inputs), _PICTURES_A_TICK, progress)
            parts = (self.featuriser.transform(inputs[rows])[0] for rows in ticks)
            notes: list[str] = []
        else:
            features, notes = self.featuriser.transform(inputs, progress)
            parts = (features[rows] for rows in _ticks(len(features), _ROWS_A_TICK, progress))
        logits = [predict_logits(self.network, self.variables, part) for part in parts]
        return softmax(np.concatenate(logits).astype(float), axis=1), notes

    def save(self, path: Path) -> None:
        """Writes safetensors: the arrays, and JSON in its header. Neither can hold code."""
        arrays = {
            "variables": self.variables,
            "features": self.featuriser.arrays,
            "transition": self.transition,
            **({} if self.interval is None else {"interval": self.interval}),
        }
        name = self.architecture["name"] if self.architecture["name"] in models.NAMES else None
        header = {
            "format_version": storage.FORMAT_VERSION,
            "classes": self.classes.tolist(),
            "classes_dtype": self.classes.dtype.str,
            "features": self.featuriser.plan,
            # The trained variables stand in for pretrained ones, so loading downloads nothing.
            "architecture": {**self.architecture, "name": name, "weights": ""},
            "pipeline": dataclasses.asdict(self.network.pipeline),
            "about": self.about,
        }
        flat = traverse_util.flatten_dict(arrays, sep="/")
        flat = {key: np.asarray(array, order="C") for key, array in flat.items()}
        storage.write_whole(
            path, safetensors.numpy.save(flat, {_KEY: json.dumps(header, default=str)})
        )


def _ticks(count: int, step: int, progress: bool) -> Iterable[slice]:
    """Runs of rows, behind a progress bar."""
    runs = [slice(start, start + step) for start in range(0, count, step)]
    return tqdm(runs, "predict", leave=False, unit="part", disable=not progress)


def load(path: Path, own_model: str | nn.Module | None = None) -> Classifier:
    """Reads a saved model, or the one in a workdir.

    Args:
      path: The file or the workdir.
      own_model: The user's own network, if it was trained. The file never names code to run.
    """
    path = path / storage.MODEL if path.is_dir() else path
    if not path.is_file():
        raise ValueError(f"There is no saved model {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_KEY, "{}"))
        flat = safetensors.numpy.load(path.read_bytes())
    except (safetensors.SafetensorError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is no saved model: {error}") from None
    storage.check_version(header, path)
    try:
        return _classifier(header, traverse_util.unflatten_dict(flat, sep="/"), own_model)
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _classifier(
    header: dict[str, Any], arrays: dict[str, Any], own_model: str | nn.Module | None
) -> Classifier:
    classes = np.array(header["classes"], header["classes_dtype"])
    options = _with_tuples(header["architecture"])
    name = options.pop("name")
    if name not in models.NAMES and not (name := own_model):
        raise ValueError("This model was trained with your own network. Give that as the model.")
    pipeline = Pipeline(**_with_tuples(header["pipeline"]))
    network = models.build(name, len(classes), pipeline, **options)
    return Classifier(
        classes,
        Featuriser(header["features"], arrays.get("features", {})),
        {"name": name, **options},
        network,
        header["about"],
        arrays["variables"],
        arrays["transition"],
        arrays.get("interval"),
    )


def _with_tuples(options: dict[str, Any]) -> dict[str, Any]:
    return {k: tuple(value) if isinstance(value, list) else value for k, value in options.items()}
