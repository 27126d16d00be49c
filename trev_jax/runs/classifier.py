"""A trained classifier with its preprocessing and its T, and saving it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax
from tqdm import tqdm

from trev_jax.checks.centres import Novelty
from trev_jax.core.inputs import rows_of
from trev_jax.core.lazy import LazyRows
from trev_jax.features.featurisers import Featuriser, Raw
from trev_jax.files.pictures import Pictures
from trev_jax.training.predictor import NetworkPredictor, Predictor
from trev_jax.training.stack import StackPredictor
from trev_jax.util import saved_model, storage
from trev_jax.util.saved_model import Stored

# What a saved model can hold. A file that names no kind holds a network.
PREDICTORS: dict[str, type[Predictor]] = {
    each.kind: each for each in (NetworkPredictor, StackPredictor)
}
_ROWS_A_TICK, _PICTURES_A_TICK = 2048, 128


class Prediction(NamedTuple):
    """The clean posterior, (examples, classes); notes on unreadable cells; and any features."""

    posterior: np.ndarray
    notes: list[str]
    features: Any


@dataclass(frozen=True)
class Classifier:
    """All that predicting needs.

    Attributes:
      classes: The label of each class number.
      featuriser: From raw inputs to the predictor's.
      predictor: From those to logits.
      transition: The valid T.
      interval: (2, classes, classes), the ends of its 90% intervals, where the method gives them.
      about: JSON from whoever made the model, such as the estimator's parameters.
      novelty: What marks new rows that are unlike those of training, if the features allow it.
    """

    classes: np.ndarray
    featuriser: Featuriser
    predictor: Predictor
    transition: np.ndarray
    interval: np.ndarray | None = None
    about: dict[str, Any] = field(default_factory=dict)
    novelty: Novelty | None = None

    @property
    def has_tags(self) -> bool:
        """Whether the classes are tags, each with a probability and a T of its own."""
        return self.transition.ndim == 3

    def predict(self, inputs: Raw, progress: bool = False) -> Prediction:
        if self.featuriser.gives_pixels and isinstance(inputs, Pictures):
            # Pixels are large, so pictures are resized a part at a time.
            ticks = _ticks(len(inputs), _PICTURES_A_TICK, progress)
            parts = [self.predictor.logits(self.featuriser.transform(inputs[r])[0]) for r in ticks]
            return Prediction(softmax(np.concatenate(parts).astype(float), axis=1), [], None)
        features, notes = self.featuriser.transform(inputs, progress)
        posterior, raw = np.empty((len(features), len(self.classes))), self.featuriser.raw(inputs)
        for rows in _ticks(len(features), _ROWS_A_TICK, progress):
            part = np.asarray(features[rows]) if isinstance(features, LazyRows) else features[rows]
            logits = np.asarray(self.predictor.logits(part, rows_of(raw, rows)), float)
            posterior[rows] = expit(logits) if self.has_tags else softmax(logits, axis=1)
        return Prediction(posterior, notes, features)

    def save(self, path: Path) -> None:
        """Writes it all as one file."""
        stored, kind = self.predictor.stored(), self.predictor.kind
        header = {
            "classes": self.classes.tolist(),
            "classes_dtype": self.classes.dtype.str,
            "features": self.featuriser.plan,
            **({} if kind == NetworkPredictor.kind else {"predictor": kind}),
            **stored.header,
            "about": self.about,
        }
        arrays = {
            **stored.arrays,
            "features": self.featuriser.arrays,
            "transition": self.transition,
            **({} if self.interval is None else {"interval": self.interval}),
            **({"novelty": self.novelty.arrays()} if self.novelty else {}),
        }
        saved_model.write(path, Stored(header, arrays))


def load(path: Path, own_model: Any = None) -> Classifier:
    """Reads a saved model, or the one in a workdir.

    Args:
      path: The file or the workdir.
      own_model: The user's own network, if it was trained. The file never names code to run.
    """
    path = path / storage.MODEL if path.is_dir() else path
    header, arrays = stored = saved_model.read(path)
    try:
        classes = np.array(header["classes"], header["classes_dtype"])
        kind = PREDICTORS[header.get("predictor", NetworkPredictor.kind)]
        return Classifier(
            classes,
            Featuriser(header["features"], arrays.get("features", {})),
            kind.restored(stored, len(classes), own_model),
            arrays["transition"],
            arrays.get("interval"),
            header["about"],
            Novelty.restored(arrays["novelty"]) if "novelty" in arrays else None,
        )
    except (KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged: {error!r}") from None


def _ticks(count: int, step: int, progress: bool) -> Iterable[slice]:
    """Runs of rows, behind a progress bar."""
    runs = [slice(start, start + step) for start in range(0, count, step)]
    return tqdm(runs, "predict", leave=False, unit="part", disable=not progress)
