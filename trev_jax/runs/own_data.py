"""A run on a user's own file or folder: features, then a method, then the model and the report."""

import dataclasses
import functools
import hashlib
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict
from tqdm import tqdm

from trev_jax import models
from trev_jax.config import typed
from trev_jax.data.dataset import Inputs
from trev_jax.data.labels import Labels
from trev_jax.data.user import corrections, limits, probabilities, source, tables
from trev_jax.data.user.pictures import Pictures
from trev_jax.features import featurisers
from trev_jax.io import storage
from trev_jax.noise_estimate import estimate_noise
from trev_jax.report import files
from trev_jax.report.findings import Findings
from trev_jax.runs import fitting, learning
from trev_jax.runs import workdir as workdirs
from trev_jax.runs.classifier import Classifier
from trev_jax.training import process
from trev_jax.training.checkpoint import Checkpoints


@dataclass(frozen=True)
class _Data:
    """The user's examples, their labels, and the corrected class number of each or -1."""

    source: source.Source
    given: Labels
    corrected: np.ndarray

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.given.classes.tolist()]

    @property
    def codes(self) -> np.ndarray:
        """What to train on. Wrong labels stay beside their corrections, since T is about them."""
        return np.where(self.given.codes >= 0, self.given.codes, self.corrected)


def run(config: ConfigDict, workdir: Path | None, *, progress: bool) -> dict[str, Any]:
    """`train_and_evaluate` for `data.path`."""
    data, table, notes = _read(config, progress)
    digest = hashlib.sha256(data.source.fingerprint() + data.corrected.tobytes())
    digest.update(b"" if table is None else np.ascontiguousarray(table).data)
    fingerprint = digest.hexdigest()
    workdir = workdir or workdirs.default(data.source.path.resolve().stem, config, fingerprint)
    workdirs.refuse_other_run(workdir, config, fingerprint)
    if files.are_written(workdir) and (table is not None or (workdir / storage.MODEL).exists()):
        return {**storage.read_json(workdir / "results.json"), "workdir": str(workdir)}

    shape = "{desc} {bar} step {n} of {total}, {elapsed}"
    with tqdm(
        total=3, initial=1, desc="features", bar_format=shape, leave=False, disable=not progress
    ) as bar:
        # All that can refuse the data comes before the workdir, so that it leaves nothing behind.
        if table is None:
            options = _options(config, data.source)
            fitted = featurisers.fit(data.source.inputs, options, data.codes >= 0, progress)
            featuriser, inputs, unread = fitted
            untrained, notes = _untrained(config, data, featuriser, inputs), notes + unread
        else:
            findings = _judge(config, data, table)
        with workdirs.claim(workdir, config, fingerprint):
            bar.update()
            bar.set_description_str("learn")
            if table is None:
                findings = _train(config, data, untrained, inputs, workdir, progress)
            bar.update()
            bar.set_description_str("report")
            findings = _for_the_owner(findings, data, notes)
            results = files.write_results(findings, workdir) if process.is_writer() else {}
    return {**results, "workdir": str(workdir)}


def export(
    config: ConfigDict, listed: Path, out: Path, *, accept: bool
) -> tuple[int, int, list[str]]:
    """Writes the data with the corrections in `listed` to `out`.

    Returns:
      The number of labels changed, the number of examples, and notes.
    """
    found = source.read(Path(config.data.path), _layout(config), progress=True)
    given = found.labels(config.data.classes)
    corrected = corrections.read(listed, found, given, accept=accept)
    changed = corrections.export(found, given, corrected, out)
    return changed, len(found), [*found.notes, *given.notes]


def _layout(config: ConfigDict) -> source.Layout:
    """What the data's columns are for."""
    return source.Layout(**{f.name: config.data[f.name] for f in dataclasses.fields(source.Layout)})


def _read(config: ConfigDict, progress: bool) -> tuple[_Data, np.ndarray | None, list[str]]:
    """The data, another model's probabilities if they are given, and notes on both."""
    flags, table = config.data, None
    notes: list[str] = []
    found = source.read(Path(flags.path), _layout(config), progress)
    given = found.labels(flags.classes)
    amount = len(found) * len(given.classes)
    limits.check("Examples times classes make", amount, "values", limits.ARRAY_VALUES)
    if flags.probabilities:
        path, names = Path(flags.probabilities), [str(name) for name in given.classes.tolist()]
        table, columns, notes = probabilities.read(path, names, len(found), flags.encoding)
        given = given if columns == names else found.labels(columns)
    corrected = np.full(len(found), -1, np.int32)
    if flags.corrections:
        corrected = corrections.read(Path(flags.corrections), found, given)
        trusted = corrected >= 0
        notes.append(
            f"{trusted.sum():,} labels come from your corrections and are trusted; "
            f"{(trusted & (corrected != given.codes)).sum():,} of them differ from the data's. The "
            "list of issues has them as corrected; T describes the data's own labels."
        )
    return _Data(found, given, corrected), table, [*found.notes, *given.notes, *notes]


def _options(config: ConfigDict, found: source.Source) -> featurisers.Options:
    flags = config.data
    columns = list(found.inputs) if isinstance(found.inputs, pd.DataFrame) else []
    text = tuple(tables.find(name, columns, found.path) for name in flags.text)
    options = functools.partial(featurisers.Options, text, flags.decimal, side=flags.image_size)
    if config.model.name in set(models.NAMES) - {"linear", "mlp"} or flags.encoder == "none":
        if not isinstance(found.inputs, Pictures):
            raise ValueError(f"{found.path} holds no pictures. Use the model linear or mlp.")
        side = flags.image_size or (224 if config.model.name == "resnet50" else 32)
        # The full-batch solver needs every example in memory.
        solved = (config.method, config.model.name) == ("auto", "linear")
        return options(picture_encoder=None, side=side, streams=not solved)
    if flags.encoder:
        # A folder must still be found when predicting from elsewhere.
        name = str(Path(flags.encoder).resolve()) if Path(flags.encoder).is_dir() else flags.encoder
        return options(text_encoder=name, picture_encoder=name)
    return options()


def _untrained(
    config: ConfigDict, data: _Data, featuriser: featurisers.Featuriser, inputs: Inputs
) -> Classifier:
    pipeline, classes = typed.pipeline(config), data.given.classes
    if inputs.dtype == np.uint8 and not (pipeline.mean or pipeline.std):
        # ImageNet's, which pretrained weights expect and which suit most photographs.
        mean, std = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
        pipeline = dataclasses.replace(pipeline, mean=mean, std=std)
    network = dataclasses.replace(typed.network(config, len(classes)), pipeline=pipeline)
    network.check(inputs, len(classes))
    about: dict[str, Any] = {"parameters": {"method": config.method}}
    if "id" in data.source.roles:
        about["id"] = data.source.roles["id"].name
    return Classifier(classes, featuriser, typed.architecture(config), network, about)


def _train(
    config: ConfigDict,
    data: _Data,
    model: Classifier,
    inputs: Inputs,
    workdir: Path,
    progress: bool,
) -> Findings:
    """Trains `model` and saves it."""
    noisy = fitting.noisy_data(
        inputs,
        data.codes,
        len(data.names),
        np.random.default_rng([config.seed, 2]),
        groups=data.source.roles.get("group"),
        checked=data.corrected,
        validation_share=config.data.validation_share,
    )
    _, findings, _ = learning.learn(
        config,
        model,
        noisy,
        inputs,
        data.codes,
        title=data.source.path.resolve().name,
        checkpoints=Checkpoints(workdir / "checkpoints"),
        progress=progress,
    )
    return findings


def _judge(config: ConfigDict, data: _Data, table: np.ndarray) -> Findings:
    """The findings from another model's probabilities."""
    given, recipe = np.array([*data.names, None], object)[data.codes], typed.recipe(config)
    known = {name: getattr(recipe, name) for name in ("reading", "zeros", "prior")}
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # They become notes.
        found = estimate_noise(given, table, classes=data.names, **known)
    return Findings(
        title=data.source.path.resolve().name,
        method="estimate_noise",
        seed=config.seed,
        classes=data.names,
        transition=found.transition,
        label_issues=found.label_issues,
        transition_interval=found.transition_interval,
        notes=found.notes,
    )


def _for_the_owner(findings: Findings, data: _Data, notes: list[str]) -> Findings:
    """Adds what ties the findings to the data: its ids, examples and corrections."""
    roles, names = data.source.roles, np.array([*data.names, None], object)
    issues = fitting.vouch(findings.label_issues, data.corrected, names)
    issues[corrections.COLUMN] = names[data.corrected]
    for role in ("id", "annotator"):
        if role in roles:
            issues[corrections.carried_name(roles[role])] = roles[role].to_numpy(object)
    annotators = None
    if "annotator" in roles:
        who = roles["annotator"].astype("string").fillna("").str.strip()
        annotators = who.replace("", "(unknown)").tolist()
    return dataclasses.replace(
        findings,
        label_issues=issues,
        example=data.source.example,
        annotators=annotators,
        known_wrong=(data.corrected >= 0) & (data.corrected != data.codes),
        notes=list(dict.fromkeys([*notes, *findings.notes])),
    )
