"""A run on data whose truth is known: add noise, learn, and score against the truth."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict
from scipy.special import softmax

from trev_jax import losses
from trev_jax.config import typed
from trev_jax.data import feature_set, public, split, synthetic
from trev_jax.data.dataset import Dataset, Inputs, Labelled, NoisyData
from trev_jax.data.user import arrays
from trev_jax.features import featurisers
from trev_jax.features.featurisers import Featuriser
from trev_jax.io import storage
from trev_jax.methods import Result, Stage, bound
from trev_jax.models.network import Network
from trev_jax.report import files
from trev_jax.report.findings import Findings
from trev_jax.runs import classifier, learning
from trev_jax.runs import workdir as workdirs
from trev_jax.runs.truth import Truth
from trev_jax.training import process
from trev_jax.training.checkpoint import Checkpoints


def load_data(config: ConfigDict) -> Dataset:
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
    dataset: Dataset,
    workdir: Path | None,
    *,
    progress: bool,
    shared: Path | None = None,
) -> dict[str, Any]:
    """`train_and_evaluate` on loaded data. Runs that name one `shared` folder share stages."""
    noise = config.noise
    transition = synthetic.noise_matrix(noise.kind, noise.rate, noise.matrix, len(dataset.classes))
    network = typed.network(config, len(dataset.classes))
    _check_fit(config, dataset, network)
    fingerprint = workdirs.fingerprint(dataset)
    workdir = workdir or workdirs.default(config.name or config.data.name, config, fingerprint)
    with workdirs.claim(workdir, config, fingerprint):
        if files.are_written(workdir):
            results = storage.read_json(workdir / "results.json")
        else:
            checkpoints = Checkpoints(workdir / "checkpoints", shared and shared / fingerprint[:8])
            findings = _learn(config, dataset, transition, network, checkpoints, progress)
            is_writer = process.is_writer()
            results = files.write_results(findings, workdir) if is_writer else {**findings.scores}
    return {**results, "workdir": str(workdir)}


def _check_fit(config: ConfigDict, dataset: Dataset, network: Network) -> None:
    """Refuses settings that do not fit the data, before a workdir is made for them."""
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
    config: ConfigDict,
    dataset: Dataset,
    transition: np.ndarray,
    network: Network,
    checkpoints: Checkpoints,
    progress: bool,
) -> Findings:
    source, positions = dataset.inputs, np.arange(len(dataset.labels))
    featuriser, dataset = _prepared(dataset)
    if config.data.remove_anchors:
        positions = _without_anchors(config, dataset, network, checkpoints, progress)
        dataset = synthetic.take(dataset, positions)
    dataset, true_transition = synthetic.with_noise(dataset, transition, _rng(config, 0))
    if config.data.trusted:
        dataset = synthetic.with_trusted(dataset, config.data.trusted, _rng(config, 1))
    data = _noisy_data(config, dataset, dataset.labels)
    result, findings, log = learning.learn(
        config,
        _classifier(config, dataset, featuriser, network),
        data,
        data.inputs,
        data.labels,
        title=config.data.name,
        checkpoints=checkpoints,
        progress=progress,
    )

    truth = Truth(dataset.clean_labels, true_transition, dataset.test)
    log.score(truth.transition)
    issues = findings.label_issues.assign(index=positions)
    scores = truth.score(result, network, data.labels, issues["is_label_issue"].to_numpy())
    findings = dataclasses.replace(
        findings,
        label_issues=issues,
        true_transition=truth.transition,
        scores={**scores, **findings.scores},
        example=functools.partial(_example, source),
    )
    return _with_bound(findings, result, network, data) if config.bound else findings


def _prepared(dataset: Dataset) -> tuple[Featuriser, Dataset]:
    """The data as the network takes it, and what makes new examples so."""
    if dataset.inputs.dtype == np.uint8:
        shape = list(dataset.inputs.shape[1:])
        size = math.prod(shape)
        scaling = {"mean": np.zeros(size, np.float32), "scale": np.full(size, 255, np.float32)}
        return Featuriser({"kind": "array", "shape": shape}, scaling), dataset
    featuriser, inputs, _ = featurisers.fit(dataset.inputs)
    test = dataset.test and Labelled(
        featuriser.transform(dataset.test.inputs)[0], dataset.test.labels
    )
    return featuriser, dataclasses.replace(dataset, inputs=inputs, test=test)


def _classifier(
    config: ConfigDict, dataset: Dataset, featuriser: Featuriser, network: Network
) -> classifier.Classifier:
    return classifier.Classifier(
        classes=np.array(dataset.classes),
        featuriser=featuriser,
        architecture=typed.architecture(config),
        network=network,
        about={"parameters": {"method": config.method}},
    )


def _with_bound(findings: Findings, result: Result, network: Network, data: NoisyData) -> Findings:
    """Adds Theorem 1's bound, or the reason why the learned T is outside its assumptions."""
    inputs = network.pipeline(jnp.asarray(data.inputs[data.train]))
    params, scores = result.model.params["network"], dict(findings.scores)
    try:
        found = bound.generalisation_bound(network.module, params, inputs, result.model.matrix)
        note, scores["generalisation_bound"] = str(found), found.value
    except ValueError as error:
        note = f"There is no generalisation bound. {error}"
    return dataclasses.replace(findings, scores=scores, notes=(*findings.notes, note))


def _without_anchors(
    config: ConfigDict, dataset: Dataset, network: Network, checkpoints: Checkpoints, progress: bool
) -> np.ndarray:
    """The rows of the paper's N/A data. Making it takes clean labels, before any noise is drawn."""
    assert dataset.clean_labels is not None
    data = _noisy_data(config, dataset, dataset.clean_labels)
    trainer = learning.trainer(config, network, data, checkpoints, progress)
    stage = Stage("find_anchors", losses.cross_entropy, typed.recipe(config).estimate)
    logits = trainer.logits(trainer.run(stage, trainer.initial_model(draw=-1)))
    # In float64, since the posteriors of the surest examples all round to 1 in float32.
    posterior = softmax(logits.astype(float), axis=1)
    return split.without_anchors(posterior, dataset.clean_labels, config.data.remove_anchors)


def _noisy_data(config: ConfigDict, dataset: Dataset, labels: np.ndarray) -> NoisyData:
    rows = split.hold_out(len(labels), config.data.validation_share, _rng(config, 2))
    return NoisyData(dataset.inputs, labels, len(dataset.classes), *rows, trusted=dataset.trusted)


def _rng(config: ConfigDict, purpose: int) -> np.random.Generator:
    return np.random.default_rng([config.seed, purpose])


def _example(inputs: Inputs, index: int) -> np.ndarray | dict[str, str]:
    if not isinstance(inputs, np.ndarray):
        return next(inputs.batches(np.array([[index]])))[0]
    return inputs[index] if inputs.dtype == np.uint8 else arrays.cells(inputs[index])
