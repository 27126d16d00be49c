"""The name of the subfolder in which `fit(..., checkpoints=DIR)` keeps its progress.

Format 2 defined the name as joblib's hash of the fit's data and settings, held in the classes of
that release. A stopped fit is found only if the hash stays the same, so the names of those classes
and fields, and their defaults, are constants here. They must not follow the package's.
"""

import functools
import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher

from trev_jax.core.dataset import Dataset
from trev_jax.core.votes import Votes
from trev_jax.runs import workdir
from trev_jax.runs.setup import Setup


def name(inputs: Any, groups: Any, trusted: Any, dataset: Dataset, setup: Setup) -> str:
    """A hash of all that the estimator's caller can choose.

    Args:
      inputs: `X`, as `fit` got it.
      groups: Its argument of that name.
      trusted: The same.
      dataset: Its other arguments, as they were read.
      setup: The estimator's parameters.
    """
    hashed: tuple[object, ...] = _data(inputs, groups, trusted, dataset), _settings(setup)
    # Every argument that format 2 lacked goes here. Left at its default, it changes no name.
    said = dataset.annotations
    added = {
        "keep": setup.keep or None,
        "confidence": said.confidence,
        "unclear": said.gold.unclear if said.gold.unclear.any() else None,
        "tags": said.tags and said.tags.tags,
        "classless": said.gold.classless if said.gold.classless.any() else None,
    }
    if given := {key: value for key, value in added.items() if value is not None}:
        hashed += (given,)
    return _Hasher(coerce_mmap=True).hash(hashed)[:16]


def _data(inputs: Any, groups: Any, trusted: Any, dataset: Dataset) -> object:
    annotations, gold = dataset.annotations, dataset.annotations.gold
    checks = _instance(
        "transition.checks.Checks", classes=gold.classes, drawn=gold.drawn, proven=False
    )
    return _instance(
        "runs.examples.Examples",
        inputs=inputs,
        codes=annotations.labels,
        classes=annotations.classes,
        groups=groups,
        checked=np.where(False if trusted is None else trusted, annotations.labels, -1),
        checks=checks,
        weights=dataset.weights,
        votes=annotations.votes and _votes(annotations.votes),
        title="",
        trusted=None,
        featuriser=None,
    )


def _settings(setup: Setup) -> object:
    recipe = _instance(
        "methods.base.Recipe",
        reading=setup.recipe.reading,
        zeros=setup.recipe.zeros,
        prior=setup.recipe.prior,
        revisions=setup.recipe.revisions,
        noise_rate=setup.recipe.noise_rate,
        estimate=_schedule(10, 0.02, decay="cosine", weight_decay=5e-4),
        initialise=_schedule(30, 0.02, decay="cosine", weight_decay=5e-4),
        revise=_schedule(10, 5e-7, optimiser="adam"),
        fine_tune=_schedule(5, 1e-3),
        selection=_schedule(
            30, 1e-3, optimiser="adam", weight_decay=0.0, decay="linear", milestones=(12,)
        ),
        volminnet=_schedule(30, 0.01),
        anchor_quantile=None,
        project=False,
    )
    features = _instance(
        "features.featurisers.Options",
        text=setup.features.text,
        categorical=setup.features.categorical,
        names=setup.features.names,
        as_given=setup.features.as_given,
        text_encoder=setup.features.encoder or "sentence-transformers/all-MiniLM-L6-v2",
        picture_encoder=setup.features.encoder or "facebook/dinov2-small",
        decimal="",
        side=0,
        streams=False,
        lazy=False,
    )
    return _instance(
        "runs.pipeline.Setup",
        method=setup.method,
        recipe=recipe,
        architecture=workdir.plain(setup.architecture),
        seed=setup.seed,
        split_seed=setup.seed,
        features=features,
        preparation=_instance("data.augment.Pipeline", mean=(), std=(), flip=False, pad=0, crop=0),
        batch_size=128,
        validation_share=0.1,
    )


def _schedule(epochs: int, learning_rate: float, **changes: Any) -> object:
    fields = {"optimiser": "sgd", "momentum": 0.9, "weight_decay": 1e-4, "decay": "constant"}
    fields |= {"milestones": (), "warmup": 0.0, **changes}
    return _instance(
        "training.stage.Schedule", epochs=epochs, learning_rate=learning_rate, **fields
    )


def _votes(votes: Votes) -> object:
    """The votes with the properties that had been cached by then, which the hash took in too."""
    annotator, label, matrix, of_annotator, _ = votes.pairs
    pair_keys = votes.annotator.astype(np.int64) * votes.num_classes + votes.label
    rule = (np.bincount(annotator)[annotator] == 1) & (np.unique_counts(pair_keys).counts >= 30)
    return _instance(
        "transition.votes.Votes",
        item=votes.item,
        annotator=votes.annotator,
        label=votes.label,
        items=votes.items,
        names=votes.names,
        num_classes=votes.num_classes,
        pairs=_instance("transition.votes.Pairs", annotator, label, matrix, of_annotator, rule),
        sizes=votes.sizes,
        counts=votes.counts,
        majority=votes.majority,
    )


@dataclass(frozen=True)
class _Class:
    module: str
    name: str


@dataclass(frozen=True)
class _Instance:
    """A named tuple of `members`, or a dataclass of `fields`, whose class need not exist."""

    of: _Class
    members: tuple[Any, ...]
    fields: dict[str, Any]


def _instance(path: str, /, *members: Any, **fields: Any) -> _Instance:
    return _Instance(_class(path), members, fields)


@functools.cache  # Pickle writes a class once, and knows it again by its identity.
def _class(path: str) -> _Class:
    return _Class(*f"trev_jax.{path}".rsplit(".", 1))


class _Hasher(NumpyHasher):
    """Pickles an `_Instance` to the bytes that a real instance would give."""

    def save(self, obj: Any) -> None:
        if isinstance(obj, _Class) and id(obj) not in self.memo:
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())
            self.memoize(obj)
        elif isinstance(obj, _Instance):
            self.save(obj.of)
            self.save(obj.members)
            self.write(pickle.NEWOBJ)
            self.memoize(obj)
            if obj.fields:
                self.save(obj.fields)
                self.write(pickle.BUILD)
        else:
            super().save(obj)
