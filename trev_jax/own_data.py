"""A run on a user's own file or folder: features, then a method, then the model and the report."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from trev_jax import classifier, fitting, methods, models, settings, storage
from trev_jax import workdir as workdirs
from trev_jax.data.user import corrections, features, limits, probabilities, source, tables
from trev_jax.data.user.pictures import Pictures
from trev_jax.methods import Trainer
from trev_jax.report import files
from trev_jax.report.findings import Findings
from trev_jax.scores import EpochLog
from trev_jax.training.checkpoint import Checkpoints
from trev_jax.transition.issues import label_issues

_OUTPUTS = ("results.json", "transition.csv", "label_issues.csv", "report.html")


def run(config: ConfigDict, workdir: Path | None, *, progress: bool) -> dict[str, Any]:
    """`train_and_evaluate` for `data.path`."""
    data = config.data
    found = source.read(Path(data.path), layout(config), progress)
    given = found.labels(data.classes)
    names = [str(name) for name in given.classes.tolist()]
    amount = len(found) * len(names)
    limits.check("Examples times classes make", amount, "values", limits.ARRAY_VALUES)
    corrected = np.full(len(found), -1, np.int32)
    if data.corrections:
        corrected = corrections.read(Path(data.corrections), found, given)
    # Wrong labels stay beside their corrections: T is about them, the worst ones included.
    codes = np.where(given.codes >= 0, given.codes, corrected)
    digest = hashlib.sha256(found.fingerprint() + corrected.tobytes())

    # All that can refuse the data comes before the workdir, so that it leaves nothing behind.
    if data.probabilities:
        table, notes = probabilities.read(
            Path(data.probabilities), names, len(found), data.encoding
        )
        digest.update(np.ascontiguousarray(table).data)
        judged = _judge(config, table, codes, names)
    else:
        options = _options(config, found)
        featuriser, inputs, notes = features.fit(found.inputs, options, codes >= 0, progress)
        untrained = _untrained(config, found, given.classes, featuriser, inputs)

    workdir = workdir or workdirs.default(found.path.resolve().stem, config, digest.hexdigest())
    with workdirs.claim(workdir, config, digest.hexdigest()):
        wanted = _OUTPUTS if data.probabilities else (*_OUTPUTS, classifier.FILE)
        if all((workdir / name).exists() for name in wanted):
            return {**storage.read_json(workdir / "results.json"), "workdir": str(workdir)}
        if not data.probabilities:
            groups = found.roles.get("group")
            judged = _train(config, untrained, inputs, codes, groups, corrected, workdir, progress)
        notes = [*found.notes, *given.notes, *notes, *_correction_notes(corrected, given.codes)]
        findings = _for_the_owner(judged, found, corrected, notes)
        results = files.write_results(findings, workdir) if jax.process_index() == 0 else {}
    return {**results, "workdir": str(workdir)}


def layout(config: ConfigDict) -> source.Layout:
    """What the data's columns are for."""
    return source.Layout(**{f.name: config.data[f.name] for f in dataclasses.fields(source.Layout)})


def _options(config: ConfigDict, found: source.Source) -> features.Options:
    data, options = config.data, features.Options()
    columns = list(found.inputs) if isinstance(found.inputs, pd.DataFrame) else []
    text = tuple(tables.find(name, columns, found.path) for name in data.text)
    options = dataclasses.replace(options, text=text, decimal=data.decimal, side=data.image_size)
    if config.model.name in set(models.NAMES) - {"linear", "mlp"} or data.encoder == "none":
        if not isinstance(found.inputs, Pictures):
            raise ValueError(f"{found.path} holds no pictures. Use the model linear or mlp.")
        side = data.image_size or (224 if config.model.name == "resnet50" else 32)
        return dataclasses.replace(options, picture_encoder=None, side=side)
    if data.encoder:
        # A folder must still be found when predicting from elsewhere.
        name = str(Path(data.encoder).resolve()) if Path(data.encoder).is_dir() else data.encoder
        return dataclasses.replace(options, text_encoder=name, picture_encoder=name)
    return options


def _untrained(
    config: ConfigDict,
    found: source.Source,
    classes: np.ndarray,
    featuriser: features.Featuriser,
    inputs: np.ndarray,
) -> classifier.Classifier:
    pipeline = settings.pipeline(config)
    if inputs.dtype == np.uint8 and not (pipeline.mean or pipeline.std):
        # ImageNet's, which pretrained weights expect and which suit most photographs.
        mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        pipeline = dataclasses.replace(pipeline, mean=mean, std=std)
    options = config.model.to_dict()
    name, module = options.pop("name"), options.pop("module")
    network = models.build(module or name, len(classes), pipeline, **options)
    network.check(inputs, len(classes))
    architecture = {**options, "name": module or name, "weights": ""}
    about = {"parameters": {"method": config.method}}
    if "id" in found.roles:
        about["id"] = found.roles["id"].name
    return classifier.Classifier(classes, featuriser, architecture, network, about)


def _train(
    config: ConfigDict,
    model: classifier.Classifier,
    inputs: np.ndarray,
    codes: np.ndarray,
    groups: pd.Series | None,
    corrected: np.ndarray,
    workdir: Path,
    progress: bool,
) -> Findings:
    """Trains `model` and saves it."""
    names = [str(name) for name in model.classes.tolist()]
    data = fitting.noisy_data(
        inputs,
        codes,
        len(names),
        np.random.default_rng([config.seed, 2]),
        groups=groups,
        checked=corrected,
        validation_share=config.data.validation_share,
    )
    log = EpochLog(workdir / "metrics.jsonl", None)
    trainer = Trainer(
        model.network,
        data,
        seed=config.seed,
        batch_size=config.batch_size,
        checkpoints=Checkpoints(workdir / "checkpoints"),
        on_epoch=log,
        progress=progress,
    )
    result = fitting.fit(
        methods.get(config.method), settings.recipe(config), trainer, inputs, codes
    )
    if jax.process_index() == 0:
        model.trained(result).save(workdir / classifier.FILE)
    return Findings(
        title="",
        method=config.method,
        seed=config.seed,
        classes=names,
        transition=result.transition,
        label_issues=label_issues(result.posterior, codes, result.transition, names),
        transition_initial=result.transition_initial,
        slack=result.slack,
        transition_interval=result.interval,
        stages=trainer.stages,
        history=log.lines,
        scores=result.facts,
        notes=fitting.notes(result, data, codes, names),
    )


def _judge(config: ConfigDict, table: np.ndarray, codes: np.ndarray, names: list[str]) -> Findings:
    """The findings from another model's probabilities."""
    from trev_jax.noise_estimate import estimate_noise

    found = estimate_noise(np.array([*names, None], object)[codes], table, classes=names)
    return Findings(
        title="",
        method="estimate_noise",
        seed=config.seed,
        classes=names,
        transition=found.transition,
        label_issues=found.label_issues,
        transition_interval=found.transition_interval,
    )


def _correction_notes(corrected: np.ndarray, given: np.ndarray) -> list[str]:
    trusted = corrected >= 0
    if not trusted.any():
        return []
    return [
        f"{trusted.sum():,} labels come from your corrections and are trusted; "
        f"{(trusted & (corrected != given)).sum():,} of them differ from the data's. The list "
        "of issues has them as corrected; T describes the data's own labels."
    ]


def _for_the_owner(
    findings: Findings, found: source.Source, corrected: np.ndarray, notes: Sequence[str]
) -> Findings:
    """Adds what ties the findings to the data: its name, ids, examples and corrections."""
    issues = fitting.vouch(findings.label_issues, corrected, np.array(findings.classes, object))
    issues[corrections.COLUMN] = np.array([*findings.classes, None], object)[corrected]
    for role in ("id", "annotator"):
        if role in found.roles:
            issues[corrections.carried_name(found.roles[role])] = found.roles[role].to_numpy(object)
    annotators = None
    if "annotator" in found.roles:
        annotators = found.roles["annotator"].astype("string").fillna("").str.strip()
        annotators = annotators.replace("", "(unknown)").tolist()
    return dataclasses.replace(
        findings,
        title=found.path.resolve().name,
        label_issues=issues,
        example=found.example,
        annotators=annotators,
        notes=list(dict.fromkeys([*notes, *findings.notes])),
    )
