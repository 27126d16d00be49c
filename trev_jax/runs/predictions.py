"""Labelling a file or folder with a saved model, and scoring the model on one."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg

from trev_jax.checks import outliers
from trev_jax.core import evidence, labels, priors, tags
from trev_jax.core.tag_sets import TagSets
from trev_jax.files import embedded, probabilities, source, tables, votes, writing
from trev_jax.noise import accuracy, crowd
from trev_jax.report import columns
from trev_jax.review import audit_reading
from trev_jax.review.user_data import Files
from trev_jax.runs import classifier


def write(
    saved: Path,
    data: Path,
    out: Path,
    *,
    all_classes: bool,
    id_column: str | None,
    encoding: str,
    separator: str,
    network: str | None,
    progress: bool,
) -> tuple[int, list[str]]:
    """Writes a row for each example of `data` to `out`. Returns their number, and notes."""
    if out.exists():
        raise ValueError(f"{out} exists, and is never overwritten. Choose a new name.")
    model = classifier.load(saved, network)
    layout = source.Layout(
        id=id_column or model.about.get("id", ""), encoding=encoding, separator=separator
    )
    examples = source.read_new(data, layout, model.featuriser.columns, progress)
    if id_column and "id" not in examples.roles:
        raise ValueError(f"{data} has no column {id_column!r}.")
    examples = _for_model(examples, model, progress)
    posterior, notes, features = model.predict(examples.inputs, progress)
    frame = pd.DataFrame({"index": np.arange(len(examples))})
    if "id" in examples.roles:
        frame[columns.carried_name(examples.roles["id"])] = examples.roles["id"]
    if model.has_tags:
        frame["predicted_label"] = TagSets.of(model.classes).named(posterior > 0.5)
        frame["confidence"] = np.maximum(posterior, 1 - posterior).prod(axis=1)
    else:
        frame["predicted_label"] = model.classes[posterior.argmax(axis=1)]
        frame["confidence"] = posterior.max(axis=1)
    if model.novelty:
        frame[outliers.SCORE] = model.novelty.scores(features)
        frame[outliers.FLAG] = frame[outliers.SCORE] > 0.5
        if odd := frame[outliers.FLAG].sum():
            notes.append(f"{odd:,} of the rows are unlike those of training. See {outliers.FLAG}.")
    if all_classes:
        names = [f"{probabilities.PREFIX}{name}" for name in model.classes]
        frame = pd.concat([frame, pd.DataFrame(posterior, columns=names)], axis=1)
    writing.write(out, writing.columns_of(frame))
    return len(frame), [*examples.notes, *notes]


def _for_model(
    examples: source.Source, model: classifier.Classifier, progress: bool
) -> source.Source:
    """A table with its columns spelled as the model knows them, and the pictures that it needs."""
    if not isinstance(examples.inputs, pd.DataFrame):
        return examples
    wanted = model.featuriser.picture_columns
    frame = source.as_named(examples.inputs, model.featuriser.columns)
    frame = tables.with_number_cells(frame, model.featuriser.comma_columns, examples.path)
    frame, notes = embedded.with_pictures(frame, examples.path.parent, wanted, progress)
    pictures = embedded.only_pictures(frame) if wanted is None else None
    return dataclasses.replace(examples, inputs=pictures or frame, notes=[*examples.notes, *notes])


def evaluate(saved: Path, files: Files, network: str | None, progress: bool) -> accuracy.Score:
    """Scores a saved model on the noisy labels of test data, and on any audit of them."""
    model, path, layout = classifier.load(saved, network), files.data, files.layout
    if model.has_tags or layout.tags:
        raise tags.refuse("trev evaluate")
    if not (path.is_dir() or layout.votes or layout.vote_columns or layout.item):
        layout = dataclasses.replace(layout, label=layout.label or model.about.get("label") or "")
    examples = _for_model(votes.read(path, layout, progress, to_learn=False), model, progress)
    # The model's classes come first, and then any that only the test labels have.
    names = np.array([str(name) for name in model.classes.tolist()], object)
    numbers = [str(number) for number in range(len(examples.class_names))]
    by_number = labels.are_numbers_of(names, examples.class_names)
    given = examples.labels(files.classes or (numbers if by_number else ()))
    written = np.array([str(name) for name in given.classes.tolist()], object)
    unknown = written[labels.locate(written, names) < 0]
    given = examples.labels([*names, *unknown])
    audits = audit_reading.read(files.audits, examples, given)
    audited, notes = audit_reading.gold_labels(audits, examples, given) if audits else (None, [])
    notes += labels.on_answers(given.answers)
    if len(unknown):
        notes.append(f"The model does not know {labels.listed(unknown)}, and never predicts them.")

    posterior, on_cells, _ = model.predict(examples.inputs, progress)
    transition = scipy.linalg.block_diag(model.transition, np.eye(len(unknown)))
    if given.votes and given.votes.overlap:
        # The model's T is that of single votes, and a majority errs less.
        prior, rows = priors.prior(len(given.classes)), given.codes >= 0
        likely = crowd.fit(given.votes, prior).posterior[rows]
        transition = prior.report(evidence.tally(likely, given.codes[rows]))
    score = accuracy.score(given.codes, posterior.argmax(axis=1), audited, transition)
    return dataclasses.replace(score, notes=(*examples.notes, *notes, *on_cells, *score.notes))
