"""How to learn: the settings of a run, and the learner that they choose."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from ml_collections import ConfigDict

from trev_jax import methods, models
from trev_jax.auto import stacking
from trev_jax.auto.method_learner import MethodLearner
from trev_jax.auto.tag_stack import TagStack
from trev_jax.core import tags
from trev_jax.core.inputs import Inputs
from trev_jax.core.lazy import LazyRows
from trev_jax.core.learner import Learner
from trev_jax.features import featurisers
from trev_jax.features.augment import Pipeline
from trev_jax.methods import Recipe
from trev_jax.runs.config import options, typed
from trev_jax.training.plan import TrainingPlan

if TYPE_CHECKING:
    from trev_jax.models.network import Network

# The models that take several tags a row.
TAG_MODELS = ("auto", "linear")


@dataclass(frozen=True)
class Setup:
    """How to learn.

    Attributes:
      method: The method's name.
      recipe: Its settings.
      architecture: The arguments of `models.build`: `name`, and any of its options.
      seed: Fixes the weights, the folds and the order of batches.
      split_seed: Fixes the validation set.
      features: How to make features.
      preparation: The network's normalisation and augmentation.
      batch_size: The examples in a step.
      validation_share: How many examples to hold out.
      keep: The columns to learn from even if they seem to hide wrong labels.
      method_options: The method's keyword arguments.
    """

    method: str
    recipe: Recipe
    architecture: dict[str, Any]
    seed: int
    split_seed: int | tuple[int, ...]
    features: featurisers.Options = field(default_factory=featurisers.Options)
    preparation: Pipeline = field(default_factory=Pipeline)
    batch_size: int = 128
    validation_share: float = 0.1
    keep: tuple[str, ...] = ()
    method_options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, config: ConfigDict, features: featurisers.Options | None = None) -> Self:
        return cls(
            config.method,
            typed.recipe(config),
            typed.architecture(config),
            config.seed,
            (config.seed, 2),
            features or featurisers.Options(),
            typed.pipeline(config),
            config.batch_size,
            config.data.validation_share,
            method_options=options.of(config),
        )

    def network(self, num_classes: int) -> Network:
        settings = dict(self.architecture)
        return models.build(settings.pop("name"), num_classes, self.preparation, **settings)

    def plan(self, network: Network, **more: Any) -> TrainingPlan:
        """How to train `network`. `more` has further fields of the plan."""
        return TrainingPlan(
            self.architecture,
            network,
            self.seed,
            self.split_seed,
            self.validation_share,
            self.batch_size,
            **more,
        )

    def needed_network(self, num_classes: int) -> Network | None:
        """The network to train. None for the learners that have none: a stack, or the user's."""
        model, is_auto = self.architecture["name"], methods.get(self.method).run is None
        if models.is_classifier(model):
            if not is_auto:
                raise ValueError(
                    f"The method {self.method} trains a network, and {type(model).__name__} is "
                    "none. Use the default method, or the model linear or mlp."
                )
            return None
        # Settings that only a network has ask for one.
        plain = self.architecture.get("use_bias", True) and not self.architecture.get("weights")
        if is_auto and model == "auto" and plain and self.preparation == Pipeline():
            return None
        return self.network(num_classes)

    def tag_learner(self, folder: Path | None) -> Learner:
        """The learner of several tags a row. Refuses the settings that only classes have."""
        model, recipe = self.architecture["name"], self.recipe
        unfit = {
            f"The method {self.method}": self.method != "auto",
            "A model other than auto or linear": model not in TAG_MODELS,
            "Augmentation or normalisation": self.preparation != Pipeline(),
            "The setting reading": recipe.reading != "auto",
            "The setting prior": recipe.prior != "auto",
            "The setting zeros": recipe.zeros is not None,
            "The setting revisions": bool(recipe.revisions),
        }
        for what in (what for what, is_set in unfit.items() if is_set):
            raise tags.refuse(what)
        return TagStack(self.seed, model == "linear", folder)

    def uses_solver(self, network: Network | None) -> bool:
        """Whether the full-batch linear solver does the learning."""
        if network is None:
            return not models.is_classifier(self.architecture["name"])
        from trev_jax.models.dense import MLP

        module = network.module
        linear = isinstance(module, MLP) and not module.hidden and module.use_bias
        return self.method == "auto" and linear and not network.pipeline.augments

    def learner(self, plan: TrainingPlan | None, inputs: Inputs, folder: Path | None) -> Learner:
        """The learner of `inputs`, given the plan of the `needed_network`.

        The linear solver keeps its checkpoints in `folder`.
        """
        model, revisions = self.architecture["name"], self.recipe.revisions or 0
        if plan is None and models.is_classifier(model):
            from trev_jax.auto.sklearn_learner import SklearnLearner

            return SklearnLearner(model, self.seed)
        if plan is None:
            return stacking.Stack(self.seed, revisions, folder)
        if self.method != "auto":
            method = methods.get(self.method).with_options(self.method_options)
            return MethodLearner(method, self.recipe, plan)
        if self.uses_solver(plan.network) and isinstance(inputs, np.ndarray | LazyRows):
            return stacking.LinearAlone(plan, revisions, folder)
        from trev_jax.auto.deep import Deep

        return Deep(plan, self.recipe)
