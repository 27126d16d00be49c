"""The stacked predictor of `model="auto"`: a weighted sum of the logits of a few learners."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from trev_jax.features.bases import Basis, Codes, Kernel, Ngrams, Plain
from trev_jax.models.forest import Forest
from trev_jax.util.saved_model import Stored

# The strings in this file are the saved format, and never change. A saved model names each linear
# part after its basis, and each array of a tuple as below, in the order of the tuple's fields.
_STORED_BASES: dict[str, Any] = {
    "linear": Plain,
    "kernel": Kernel,
    "codes": Codes,
    "ngrams": Ngrams,
}
_STORED_FIELDS: dict[type, tuple[str, ...]] = {
    Plain: (),
    Kernel: ("landmarks", "gamma", "whitening"),
    Codes: ("columns", "values"),
    Ngrams: ("lengths", "hashes", "rarity"),
    Forest: ("roots", "feature", "threshold", "children", "starts", "classes", "votes"),
}


class LinearPart(NamedTuple):
    """A dense layer on a basis."""

    basis: Basis
    kernel: np.ndarray
    bias: np.ndarray

    def logits(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        return self.basis(inputs, texts) @ self.kernel + self.bias

    def arrays(self) -> dict[str, Any]:
        return {"basis": _to_stored(self.basis), "kernel": self.kernel, "bias": self.bias}


class ForestPart(NamedTuple):
    """A forest, and what is added to its probability of each class before the logarithm."""

    forest: Forest
    floor: np.ndarray

    def logits(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        return np.log(self.forest.probabilities(inputs, len(self.floor)) + self.floor)

    def arrays(self) -> dict[str, Any]:
        return {"forest": _to_stored(self.forest), "floor": self.floor}


class OddsForestPart(NamedTuple):
    """A forest of tags, and what is added to both sides of each tag's odds."""

    forest: Forest
    floor: np.ndarray

    @staticmethod
    def log_odds(shares: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return np.log((shares + floor) / ((1 - shares).clip(0) + floor))

    def logits(self, inputs: np.ndarray, texts: Any) -> np.ndarray:
        shares = self.forest.probabilities(inputs, len(self.floor) + 1)[:, :-1]
        return self.log_odds(shares, self.floor)

    def arrays(self) -> dict[str, Any]:
        return {"forest": _to_stored(self.forest), "odds_floor": self.floor}


Part = LinearPart | ForestPart | OddsForestPart


@dataclass(frozen=True)
class StackPredictor:
    """Each learner's trained part and its stacking weight, by the learner's name."""

    parts: Mapping[str, Part]
    shares: dict[str, float]
    kind: ClassVar[str] = "blend"  # Its name in a saved model.
    model: ClassVar[str] = "auto"

    def logits(self, inputs: Any, raw: Any = None) -> np.ndarray:
        inputs = inputs.reshape(len(inputs), -1)
        terms = [self.shares[name] * part.logits(inputs, raw) for name, part in self.parts.items()]
        return np.sum(terms, axis=0)

    def stored(self) -> Stored:
        parts = {name: part.arrays() for name, part in self.parts.items()}
        return Stored({"shares": self.shares}, {"parts": parts})

    @classmethod
    def restored(cls, stored: Stored, num_classes: int, own_model: Any) -> Self:
        parts: dict[str, Part] = {}
        for name in stored.header["shares"]:
            arrays = stored.arrays["parts"][name]
            if name in _STORED_BASES:
                basis = _from_stored(_STORED_BASES[name], arrays.get("basis", {}))
                parts[name] = LinearPart(basis, arrays["kernel"], arrays["bias"])
            elif "odds_floor" in arrays:
                forest = _from_stored(Forest, arrays["forest"])
                parts[name] = OddsForestPart(forest, arrays["odds_floor"])
            else:
                parts[name] = ForestPart(_from_stored(Forest, arrays["forest"]), arrays["floor"])
        return cls(parts, stored.header["shares"])


def _to_stored(fields: Basis | Forest) -> dict[str, np.ndarray]:
    return dict(zip(_STORED_FIELDS[type(fields)], fields, strict=True))


def _from_stored(kind: type, arrays: dict[str, np.ndarray]) -> Any:
    return kind(*(arrays[name] for name in _STORED_FIELDS[kind]))
