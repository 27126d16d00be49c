"""From examples as people have them to findings and a classifier: features, checks, `diagnose`.

The estimator, `trev` and the configs all call `learn`.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from trev_jax.auto.diagnose import diagnose
from trev_jax.auto.method_learner import MethodLearner
from trev_jax.auto.stacking import Stack
from trev_jax.checks import outliers, table, withholding
from trev_jax.checks.inspection import Finding, Inspection
from trev_jax.core import limits
from trev_jax.core.dataset import Dataset
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.core.learner import Learner
from trev_jax.core.noisy_data import GoldSet
from trev_jax.features import featurisers
from trev_jax.features.augment import IMAGENET
from trev_jax.features.featurisers import Featuriser
from trev_jax.methods import Recipe
from trev_jax.report.findings import Findings
from trev_jax.runs import rounds
from trev_jax.runs.classifier import Classifier
from trev_jax.runs.setup import Setup
from trev_jax.runs.workdir import Workdir
from trev_jax.training import process
from trev_jax.training.plan import TrainingPlan
from trev_jax.training.predictor import NetworkPredictor, Predictor
from trev_jax.util import progress as progress_bar
from trev_jax.util import threads
from trev_jax.util.memo import Shelf

if TYPE_CHECKING:
    from trev_jax.models.network import Network

# Up to so many classes and four times the features, BLAS's threads hinder ours more than they help.
_NARROW = 256


class Outcome(NamedTuple):
    """What `learn` found and trained, and the learner that it used."""

    diagnosis: Diagnosis
    findings: Findings
    classifier: Classifier
    learner: Learner


def learn(
    dataset: Dataset,
    setup: Setup,
    workdir: Workdir | None = None,
    *,
    title: str = "",
    featuriser: Featuriser | None = None,
    gold_set: GoldSet | None = None,
    test_accuracy: Callable[[Predictor], float] | None = None,
    checkpoints: Path | None = None,
    progress: bool = False,
    on_features: Callable[[], object] = lambda: None,
    shelf: Shelf | None = None,
) -> Outcome:
    """Makes features, checks the data, and diagnoses it.

    Args:
      dataset: What to learn from.
      setup: How.
      workdir: Keeps the checkpoints and the log. Data that is refused leaves nothing in it.
      title: The name of the data.
      featuriser: What made the inputs, if they are features already. The checks are then left
        out, so that a public data set stays as it was published.
      gold_set: One that comes with a public data set.
      test_accuracy: Scores a network after each epoch, for the log alone.
      checkpoints: Without a workdir, a folder for the checkpoints of this very fit.
      progress: Whether to show progress bars.
      on_features: Called once the features are made.
      shelf: Keeps what a later round with checked rows need not do again.
    """
    if tagged := bool(dataset.annotations.tags):
        setup.tag_learner(None)  # Refuses other settings before any time is spent on features.
    network = None if tagged else setup.needed_network(dataset.num_classes)
    given, finding = dataset.inputs, Finding()
    prepared, notes = featuriser is not None, list[str]()
    if featuriser is None:
        featuriser, dataset, notes = _with_features(dataset, setup, network, progress)
    network = _ready(network, setup, featuriser, dataset)
    memo = None
    if shelf and not tagged and setup.uses_solver(network):
        memo = rounds.memo(shelf, dataset, given, featuriser, setup)
    if not prepared:
        inspection = Inspection(dataset, given, featuriser, setup.keep, partial(_trial, setup))
        inspection, finding = table.run(inspection, setup.features, memo)
        featuriser = inspection.featuriser
        dataset = replace(inspection.dataset, groups=finding.groups)
        if setup.method == "auto":  # A published method gets every row, as in its paper.
            dataset = outliers.left_out(dataset, finding)
        finding = outliers.settled(finding, dataset.annotations)
    on_features()

    folder, plan = workdir.checkpoint_folder if workdir else checkpoints, None
    if network:
        plan = replace(_plan(setup, network, workdir, folder), gold_set=gold_set, progress=progress)
        plan = _tested(plan, test_accuracy) if test_accuracy else plan
    learner = setup.tag_learner(folder) if tagged else setup.learner(plan, dataset.inputs, folder)
    solves = tagged or isinstance(learner, Stack)
    with _solving(dataset, progress) if solves else contextlib.nullcontext():
        diagnosis = diagnose(dataset, learner, setup.recipe.noise_model, memo)

    facts = {"withheld_columns": list(finding.withheld)} if finding.withheld else {}
    findings = Findings.of(diagnosis, title, setup.method, setup.seed)
    findings = replace(
        findings,
        label_issues=findings.label_issues.assign(**finding.columns),
        history=workdir.log.lines if workdir else (),
        notes=[*notes, *finding.notes, *findings.notes],
        scores={**findings.scores, **facts},
        searched_columns=not (prepared or tagged) and bool(withholding.names_of(given)),
    )
    if isinstance(learner, MethodLearner) and findings.transition_initial is not None:
        findings = replace(findings, slack=learner.result.slack)  # Before T was made valid.
    about = {
        "parameters": {"method": setup.method},
        "learners": findings.scores.get("learners", {}),
    }
    classifier = Classifier(
        diagnosis.classes,
        featuriser,
        cast(Predictor, diagnosis.trained.predictor),
        diagnosis.transition,
        diagnosis.transition_interval,
        about | diagnosis.figures | facts,
        finding.novelty,
    )
    return Outcome(diagnosis, findings, classifier, learner)


def _trial(setup: Setup, sample: Dataset, featuriser: Featuriser | None) -> Diagnosis:
    """`Inspection.trial`. Inputs without features need the user's own classifier."""
    architecture = setup.architecture if setup.features.as_given else {"name": "auto"}
    tried = Setup("auto", Recipe(), architecture, setup.seed, setup.split_seed, setup.features)
    tried = replace(tried, keep=tuple(withholding.names_of(sample.inputs)))
    return learn(sample, tried, featuriser=featuriser).diagnosis


def _with_features(
    dataset: Dataset, setup: Setup, network: Network | None, progress: bool
) -> tuple[Featuriser, Dataset, list[str]]:
    """The featuriser, the data with features in the form that the learner takes, and notes."""
    if uses_solver := setup.uses_solver(network):  # Before any time is spent on features.
        limits.check_solver(len(dataset.usable), 0, dataset.num_classes)
    options = replace(setup.features, streams=bool(network) and not uses_solver, lazy=uses_solver)
    featuriser, features, notes = featurisers.fit(dataset.inputs, options, dataset.usable, progress)
    return featuriser, replace(dataset, inputs=features, raw=featuriser.raw(dataset.inputs)), notes


@contextlib.contextmanager
def _solving(dataset: Dataset, progress: bool) -> Iterator[None]:
    """The linear solver's progress bar, and the threads that suit its features."""
    narrow = dataset.num_classes <= _NARROW and math.prod(dataset.inputs.shape[1:]) <= 4 * _NARROW
    blas = threads.one_blas_thread if narrow else contextlib.nullcontext()
    with progress_bar.bar(progress and process.is_writer()), blas:
        yield


def _ready(
    network: Network | None, setup: Setup, featuriser: Featuriser, dataset: Dataset
) -> Network | None:
    """The network with the normalisation that the features need. Refuses those that do not fit."""
    if setup.uses_solver(network):
        size, *shape = dataset.inputs.shape
        limits.check_solver(size, math.prod(shape), dataset.num_classes)
        if dataset.inputs.dtype != np.float32:  # Pixels, which a network prepares.
            network = network or setup.network(dataset.num_classes)
    if network is None:
        return None
    if featuriser.gives_pixels and not (network.pipeline.mean or network.pipeline.std):
        pipeline = replace(network.pipeline, mean=IMAGENET.mean, std=IMAGENET.std)
        network = replace(network, pipeline=pipeline)
    network.check(dataset.inputs, dataset.num_classes)
    return network


def _plan(
    setup: Setup, network: Network, workdir: Workdir | None, folder: Path | None
) -> TrainingPlan:
    """The plan that keeps its checkpoints and its log in the workdir, or else in `folder`."""
    from trev_jax.training.checkpoint import Checkpoints

    if workdir:
        return setup.plan(network, checkpoints=workdir.checkpoints, on_epoch=workdir.log)
    return setup.plan(network, checkpoints=Checkpoints(folder) if folder else None)


def _tested(plan: TrainingPlan, accuracy: Callable[[Predictor], float]) -> TrainingPlan:
    """The plan that logs each epoch's `accuracy`."""
    predictor = partial(NetworkPredictor, plan.architecture, plan.network)
    return replace(plan, test_accuracy=lambda variables: accuracy(predictor(variables)))
