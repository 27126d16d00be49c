"""A run on a user's own file or folder: features, then a method, then the model and the report."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from ml_collections import ConfigDict

from trev_jax.auto import given
from trev_jax.auto.diagnose import diagnose
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset, group_numbers
from trev_jax.features.columns import NoFeaturesError
from trev_jax.files import tables
from trev_jax.report import files
from trev_jax.report.findings import Findings
from trev_jax.review import issue_list, user_data, worklist_html
from trev_jax.review.user_data import UserData
from trev_jax.runs import feature_options, pipeline, reviews
from trev_jax.runs import workdir as workdirs
from trev_jax.runs.classifier import Classifier
from trev_jax.runs.config import typed
from trev_jax.runs.epoch_log import Callback
from trev_jax.runs.setup import Setup
from trev_jax.runs.workdir import Workdir
from trev_jax.training import process
from trev_jax.util.memo import InCache
from trev_jax.util.progress import track


def run(
    config: ConfigDict, folder: Path | None, *, progress: bool, callback: Callback | None = None
) -> dict[str, Any]:
    """`train_and_evaluate` for `data.path`."""
    data = user_data.read(reviews.files_of(config), progress)
    annotations, fingerprint = _annotations(config, data), data.fingerprint()
    folder = folder or workdirs.default(data.source.path.resolve().stem, config, fingerprint)
    workdir = Workdir(folder, config, fingerprint, callback=callback)
    results = _complete(workdir, config, data, annotations, progress)
    if process.is_writer() and "wrong_share" not in results:  # The first release stored none.
        known = data.gold.counts(data.given.codes)["corrected_wrong"]
        wrong = known + files.expected_wrong(workdir.folder)
        results |= {
            "wrong_share": wrong / (data.given.codes >= 0).sum(),
            "wrong_share_interval": None,
        }
    return results


def _complete(
    workdir: Workdir, config: ConfigDict, data: UserData, annotations: Annotations, progress: bool
) -> dict[str, Any]:
    """The workdir's results, after whatever work is left."""
    if workdir.is_finished(with_model=data.trains):
        with workdir:
            return workdir.replay()

    from trev_jax.review import worklist_xlsx  # openpyxl is slow to load.

    bar = track(None, "features", None, progress, initial=1)

    def begin(step: str) -> None:
        bar.update()
        bar.set_description_str(step)

    with bar, workdir:
        findings = classifier = None
        try:
            if data.trains:
                findings, classifier = _train(config, data, annotations, workdir, progress, begin)
        except NoFeaturesError as error:
            if not (data.source.raw_votes or _needs_no_features(config)):
                hint = " For a file of votes, name the column of their items with --item."
                raise ValueError(f"{error}{hint if data.given.votes else ''}") from None
            basis = "votes" if data.source.raw_votes else "labels, and any audit and confidence,"
            notes = [*data.notes, f"{error} So the result is from the {basis} alone."]
            data = dataclasses.replace(data, notes=notes, unlearnable=True)
        if findings is None:
            begin("learn")
            findings = _without_training(config, data, annotations)
        begin("report")
        findings = dataclasses.replace(findings, answers=data.given.answers)
        if config.data.target_wrong:
            findings = findings.with_target(config.data.target_wrong)
        findings = issue_list.complete(findings, data)
        rows = reviews.worklist_of(findings.label_issues, data, config)
        lists = {
            "review.html": worklist_html.render(rows).encode(),
            "review.xlsx": worklist_xlsx.render(rows),
        }
        return workdir.finish(dataclasses.replace(findings, lists=lists), classifier)


def _train(
    config: ConfigDict,
    data: UserData,
    annotations: Annotations,
    workdir: Workdir,
    progress: bool,
    begin: Callable[[str], None],
) -> tuple[Findings, Classifier]:
    source, inputs = data.source, data.source.inputs
    if config.data.decimal == "," and isinstance(inputs, pd.DataFrame):
        inputs = tables.with_number_cells(inputs, list(inputs), source.path)
    dataset = Dataset(inputs, annotations, group_numbers(source.roles.get("group")))
    setup = Setup.of(config, feature_options.of(config, source))
    setup = dataclasses.replace(setup, keep=feature_options.kept(config, source))
    _, findings, model, _ = pipeline.learn(
        dataset,
        setup,
        workdir,
        title=source.path.resolve().name,
        progress=progress,
        on_features=lambda: begin("learn"),
        shelf=InCache() if process.is_alone() else None,
    )
    names = {role: column.name for role, column in source.roles.items() if role in ("id", "label")}
    # The result files hold labels as text. The model predicts them in the data's own type.
    classes = model.classes if data.given.tags else data.given.classes
    model = dataclasses.replace(model, classes=classes, about=model.about | names)
    return findings, model


def _without_training(config: ConfigDict, data: UserData, annotations: Annotations) -> Findings:
    """The findings from the annotations, and another model's probabilities if there are any."""
    dataset, learner = given.of(annotations, data.probabilities)
    diagnosis = diagnose(dataset, learner, typed.recipe(config).noise_model)
    method = "consensus" if data.source.raw_votes else "estimate_noise"
    return Findings.of(diagnosis, data.source.path.resolve().name, method, config.seed)


def _needs_no_features(config: ConfigDict) -> bool:
    """Whether there is something to report from a table of labels alone."""
    return bool(config.data.audit or config.data.confidence or config.data.target_wrong)


def _annotations(config: ConfigDict, data: UserData) -> Annotations:
    stated, names = data.stated, np.array(data.names)
    read = Annotations.of(stated.codes, names, stated.votes, data.stated_gold, dropped=data.dropped)
    by = data.source.column(config.data.by) if config.data.by else None
    read = dataclasses.replace(read, unmatched=stated.unmatched, tags=stated.tags)
    return read.with_columns(data.source.confidence(), by)
