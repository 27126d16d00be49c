"""A run on data whose truth is known: add noise, learn, and score against the truth."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from scipy.special import softmax

from trev_jax import losses, methods
from trev_jax.auto.deep import Deep
from trev_jax.auto.method_learner import MethodLearner
from trev_jax.core import split
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.inputs import Inputs, Stream
from trev_jax.core.noisy_data import GoldSet, Labelled
from trev_jax.datasets import feature_set, public, synthetic
from trev_jax.datasets.benchmark import Benchmark
from trev_jax.features import featurisers
from trev_jax.features.featurisers import Featuriser
from trev_jax.files import arrays
from trev_jax.methods import Stage, bound
from trev_jax.models.network import Network
from trev_jax.report.findings import Findings
from trev_jax.runs import pipeline
from trev_jax.runs import workdir as workdirs
from trev_jax.runs.classifier import Classifier
from trev_jax.runs.config import typed
from trev_jax.runs.epoch_log import Callback
from trev_jax.runs.setup import Setup
from trev_jax.runs.truth import Truth, best_and_last
from trev_jax.runs.workdir import Workdir
from trev_jax.training.predictor import NetworkPredictor


def load_data(config: ConfigDict) -> Benchmark:
    """The public data set that `config` names."""
    data = config.data
    if data.name == "custom":
        raise ValueError("load_data is for the public data sets, and this config is for your own.")
    if data.name == "features":
        dataset = feature_set.load(Path(data.path))
    else:
        dataset = public.load(data.name, data.dir, data.label_set, data.image_size)
    return synthetic.first(dataset, data.train_size, data.test_size)


def run(
    config: ConfigDict,
    dataset: Benchmark,
    folder: Path | None,
    *,
    progress: bool,
    shared: Path | None = None,
    callback: Callback | None = None,
) -> dict[str, Any]:
    """`train_and_evaluate` on loaded data. Runs that name one `shared` folder share stages."""
    setup = Setup.of(config)
    _check_fit(config, dataset, setup.network(len(dataset.classes)))
    fingerprint = workdirs.fingerprint(dataset)
    folder = folder or workdirs.default(config.name or config.data.name, config, fingerprint)
    with Workdir(folder, config, fingerprint, shared, callback) as workdir:
        workdir.claim()
        if workdir.is_finished(with_model=False):
            return workdir.replay()
        return workdir.finish(*_learn(config, setup, dataset, workdir, progress))


def _check_fit(config: ConfigDict, dataset: Benchmark, network: Network) -> None:
    """Refuses settings that do not fit the data, before a workdir is made for them."""
    typed.noise(config).check(dataset)
    network.check(dataset.inputs, len(dataset.classes))
    clean = 0 if dataset.clean_labels is None else len(dataset.clean_labels)
    if config.data.remove_anchors and not clean:
        raise ValueError(f"data.remove_anchors needs clean labels; {config.data.name} has none.")
    if config.data.trusted > clean * (1 - config.data.remove_anchors):
        raise ValueError(f"data.trusted is too large: the data has {clean} clean labels.")
    if config.bound:
        bound.covered(network.module)
        if network.pipeline.augments or not isinstance(dataset.inputs, np.ndarray):
            raise ValueError("Theorem 1's bound needs examples in memory, without augmentation.")


def _learn(
    config: ConfigDict, setup: Setup, dataset: Benchmark, workdir: Workdir, progress: bool
) -> tuple[Findings, Classifier]:
    source, positions = dataset.inputs, np.arange(len(dataset.labels))
    featuriser, dataset = _prepared(dataset)
    if config.data.remove_anchors:
        positions = _without_anchors(dataset, config, setup, workdir, progress)
        dataset = synthetic.take(dataset, positions)
    dataset, true_transition = typed.noise(config).add(dataset, _rng(config, 0))
    if config.data.trusted:
        dataset = synthetic.with_trusted(dataset, config.data.trusted, _rng(config, 1))
    truth = Truth(dataset.clean_labels, true_transition, dataset.test)
    outcome = pipeline.learn(
        _with_labels(dataset, dataset.labels, dataset.trusted),
        setup,
        workdir,
        title=config.data.name,
        featuriser=featuriser,
        gold_set=dataset.trusted,
        test_accuracy=truth.accuracy if truth.test and config.log.test_accuracy else None,
        progress=progress,
    )

    workdir.log.score(truth.transition)
    findings = _with_bound(outcome, setup, dataset.inputs) if config.bound else outcome.findings
    scores = truth.score(findings, outcome.classifier.predictor, dataset.labels)
    scores |= best_and_last(workdir.log.lines, methods.get(config.method))
    if isinstance(outcome.learner, Deep) and outcome.learner.second_view:
        scores["second_view"] = True
    findings = dataclasses.replace(
        findings,
        label_issues=findings.label_issues.assign(index=positions),
        check_next=positions[findings.check_next].tolist(),
        true_transition=truth.transition,
        scores={**scores, **findings.scores},
        example=functools.partial(_example, source),
    )
    return findings, outcome.classifier


def _with_labels(dataset: Benchmark, labels: np.ndarray, gold: GoldSet | None = None) -> Dataset:
    """The part of the data that may be learned from."""
    trusted = np.full(len(labels), -1, np.int32)
    if gold and gold.rows is not None:
        trusted[gold.rows] = gold.labels
    return Dataset(
        dataset.inputs, Annotations.of(labels, np.array(dataset.classes), trusted=trusted)
    )


def _prepared(dataset: Benchmark) -> tuple[Featuriser, Benchmark]:
    """The data as the network takes it, and what makes new examples so."""
    if dataset.inputs.dtype == np.uint8:
        shape = list(dataset.inputs.shape[1:])
        size = math.prod(shape)
        scaling = {"mean": np.zeros(size, np.float32), "scale": np.full(size, 255, np.float32)}
        return Featuriser({"kind": "array", "shape": shape}, scaling), dataset
    featuriser, inputs, _ = featurisers.fit(dataset.inputs)
    test = dataset.test and Labelled(
        np.asarray(featuriser.transform(dataset.test.inputs)[0]), dataset.test.labels
    )
    return featuriser, dataclasses.replace(dataset, inputs=inputs, test=test)


def _with_bound(outcome: pipeline.Outcome, setup: Setup, inputs: Any) -> Findings:
    """Adds Theorem 1's bound, or the reason why the learned T is outside its assumptions."""
    diagnosis, findings, classifier, learner = outcome
    assert isinstance(classifier.predictor, NetworkPredictor)
    network, params = classifier.predictor.network, classifier.predictor.variables["params"]
    rows = setup.plan(network).split(len(inputs))[0]
    prepared, scores = network.pipeline(jnp.asarray(inputs[rows])), dict(findings.scores)
    # The matrix that the loss used, which T̂ + ΔT was before it was made valid.
    matrix = (
        learner.result.model.matrix if isinstance(learner, MethodLearner) else diagnosis.transition
    )
    try:
        limit = bound.generalisation_bound(network.module, params, prepared, matrix)
        note, scores["generalisation_bound"] = str(limit), limit.value
    except ValueError as error:
        note = f"There is no generalisation bound. {error}"
    return dataclasses.replace(findings, scores=scores, notes=(*findings.notes, note))


def _without_anchors(
    dataset: Benchmark, config: ConfigDict, setup: Setup, workdir: Workdir, progress: bool
) -> np.ndarray:
    """The rows of the paper's N/A data. Making it takes clean labels, before any noise is drawn."""
    assert dataset.clean_labels is not None
    network, labels = setup.network(len(dataset.classes)), dataset.clean_labels
    plan = setup.plan(network, checkpoints=workdir.checkpoints, progress=progress)
    trainer = plan.trainer(_with_labels(dataset, labels), labels)
    stage = Stage("find_anchors", losses.cross_entropy, typed.schedule(config, "estimate"))
    logits = trainer.logits(trainer.run(stage, trainer.initial_model(draw=-1)))
    # In float64, since the posteriors of the surest examples all round to 1 in float32.
    posterior = softmax(logits.astype(float), axis=1)
    return split.without_anchors(posterior, labels, config.data.remove_anchors)


def _rng(config: ConfigDict, purpose: int) -> np.random.Generator:
    return np.random.default_rng([config.seed, purpose])


def _example(inputs: Inputs, index: int) -> np.ndarray | dict[str, str]:
    if not isinstance(inputs, np.ndarray):
        return next(cast(Stream, inputs).batches(np.array([[index]])))[0]
    return inputs[index] if inputs.dtype == np.uint8 else arrays.cells(inputs[index])
