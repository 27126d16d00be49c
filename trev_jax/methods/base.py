"""What a method is given and what it returns."""

from __future__ import annotations

import functools
import inspect
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from trev_jax.core import priors
from trev_jax.core.annotations import Annotations
from trev_jax.core.noise_model import NoiseModel
from trev_jax.features.augment import Pipeline
from trev_jax.noise import averaging, estimators, matrices, models
from trev_jax.training.stage import Schedule

if TYPE_CHECKING:
    from trev_jax.training.state import Model
    from trev_jax.training.trainer import Trainer

# The keys that give a method a trusted set.
TRUSTED = ("data.trusted", "data.corrections", "data.audit")


@dataclass(frozen=True)
class Recipe:
    """The settings of the methods. The defaults suit small networks on standardised features.

    Attributes:
      estimate: Step 1 of Algorithm 1, plain cross-entropy.
      initialise: Step 3, and the one stage of `auto`, `ce` and the baselines not named below.
      revise: Step 4, for the network and ΔT alike.
      fine_tune: The last stage when there is a trusted set.
      selection: The stage of `decoupling`, `mentornet` and `coteaching`.
      volminnet: The network's side of `volminnet`.
      anchor_quantile: The rank of the example that stands for its class; 1 is the highest.
        None is the paper's 0.97, raised among over ten classes or for a rare class.
      project: Whether step 4 trains with T̂ + ΔT clipped at zero, and its rows normalised.
      noise_rate: The share of wrong labels, for `mentornet` and `coteaching`. None estimates it
        from step 1's surest predictions. They never read `noise.rate`.
      reading: For `auto`, what a label that disagrees with the features is: `noise`, `overlap`
        between classes, or `auto` to let the data decide.
      zeros: For `auto`, a boolean (classes, classes) mask of entries of T known to be zero.
      prior: For `auto`, the prior on the rows of T: `auto`, `none`, `shared` or `sparse`.
      revisions: For `auto`, how often T is revised. None is 0, or for a network after every epoch.
      second_view: For `auto`, whether a network also trains on a distorted and mixed view, and its
        weights are averaged. None means: for long runs of large networks on pictures.
    """

    estimate: Schedule = Schedule(10, 0.02, decay="cosine", weight_decay=5e-4)
    initialise: Schedule = Schedule(30, 0.02, decay="cosine", weight_decay=5e-4)
    revise: Schedule = Schedule(10, 5e-7, "adam")
    fine_tune: Schedule = Schedule(5, 1e-3)
    selection: Schedule = Schedule(30, 1e-3, "adam", 0.9, 0.0, "linear", (12,))
    volminnet: Schedule = Schedule(30, 0.01)
    anchor_quantile: float | None = None
    project: bool = False
    noise_rate: float | None = None
    reading: str = "auto"
    zeros: np.ndarray | None = None
    prior: str = "auto"
    revisions: int | None = None
    second_view: bool | None = None

    def __post_init__(self) -> None:
        needs = {
            "anchor_quantile must be above 0 and at most 1": self.anchor_quantile is None
            or 0 < self.anchor_quantile <= 1,
            "noise_rate must be from 0 to below 1": 0 <= (self.noise_rate or 0) < 1,
            "reading must be auto, noise or overlap": self.reading in averaging.READINGS,
            "prior must be auto, none, shared or sparse": self.prior in priors.PRIORS,
            "revisions must be 0 or more": self.revisions is None or self.revisions >= 0,
        }
        for need, met in needs.items():
            if not met:
                raise ValueError(f"{need}.")

    def noise_model(self, annotations: Annotations) -> NoiseModel:
        """The one that suits the annotations, under these settings."""
        prior = priors.prior(len(annotations.outputs), self.prior, self.zeros)
        return models.default(annotations, prior, self.reading)

    def quantile(self, num_classes: int) -> float:
        """`anchor_quantile`, or else the paper's 0.97, raised to stay within a class's share."""
        return self.anchor_quantile or max(0.97, 1 - 0.3 / num_classes)


@dataclass(frozen=True)
class Result:
    """What a method learned.

    Attributes:
      model: The trained network.
      transition_initial: T̂.
      slack: ΔT, or None for a method without a T of its own.
      posterior: The clean posterior of every row of the data, for judging its label.
      facts: Further entries for `results.json`.
    """

    model: Model
    transition_initial: np.ndarray
    slack: np.ndarray | None
    posterior: np.ndarray
    facts: Mapping[str, Any] = field(default_factory=dict)

    @property
    def transition(self) -> np.ndarray:
        """T̂ + ΔT, made valid."""
        return matrices.project(self.transition_initial + (0 if self.slack is None else self.slack))

    @classmethod
    def of(cls, trainer: Trainer, model: Model) -> Result:
        """The result of a model that was trained with a T."""
        slack = np.asarray(model.params["slack"], float)
        return cls(model, np.asarray(model.transition, float), slack, trainer.posterior(model))

    @classmethod
    def counted(cls, trainer: Trainer, model: Model, **facts: Any) -> Result:
        """The result of a model without a T, which is then counted from its predictions."""
        posterior = trainer.posterior(model)
        transition = estimators.from_counts(posterior, trainer.data.labels)
        return cls(model, transition, None, posterior, facts=facts)


class Section(Protocol):
    """A method's own section of the config: a dataclass whose fields are the keys."""

    def recipe(self, recipe: Recipe) -> Recipe:
        """The recipe as these keys change it."""

    def pipeline(self, pipeline: Pipeline) -> Pipeline:
        """The normalisation and augmentation as these keys change them."""


@dataclass(frozen=True)
class Method:
    """A method's function, and what the rest of the code needs to know about it.

    Attributes:
      run: Learns from the trainer's data. Named as `module:function`, it is imported when first
        needed, since that loads JAX. None for `auto`, which has learners of its own.
      reads: Which it reads of the settings that only some methods do. None if that is unknown.
      section: Its own keys, which the config holds under its name.
      schedules: Those of the recipe on which it passes over the training rows. They share the
        config's `epochs`.
    """

    run: Callable[..., Result] | str | None
    reads: tuple[str, ...] | None = ()
    section: Callable[..., Section] | None = None
    schedules: tuple[str, ...] = ("initialise",)

    def __call__(self, trainer: Trainer, recipe: Recipe, **options: Any) -> Result:
        return self._function(trainer, recipe, **options)

    @property
    def options(self) -> dict[str, Any]:
        """The function's keyword-only parameters, with their defaults or `Parameter.empty`."""
        parameters = inspect.signature(self._function).parameters.values() if self.run else ()
        return {one.name: one.default for one in parameters if one.kind is one.KEYWORD_ONLY}

    def with_options(self, options: Mapping[str, Any]) -> Method:
        """The method with these values for its keyword-only parameters."""
        return replace(self, run=functools.partial(self._function, **options))

    @property
    def estimates_rate(self) -> bool:
        """Whether its stage `estimate` is there only to find `noise_rate`, when that is unset."""
        return "noise_rate" in (self.reads or ())

    @property
    def _function(self) -> Callable[..., Result]:
        assert self.run
        return pkgutil.resolve_name(self.run) if isinstance(self.run, str) else self.run


def short_name(reference: str) -> str:
    """A method's name without its file or module: `gce` for `my.py:gce`."""
    return reference.rpartition(":")[2].rpartition(".")[2]
