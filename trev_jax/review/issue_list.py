"""`label_issues.csv` for a user's data: the columns that it gains, and reading it back."""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.checks import outliers
from trev_jax.core import labels
from trev_jax.files import cells, embedded
from trev_jax.files.source import cell_text
from trev_jax.noise.issues import SUGGESTION, with_gold_labels
from trev_jax.report import annotators
from trev_jax.report.columns import (
    AGAINST,
    CORRECTED,
    DROP,
    KEY,
    PREVIEW,
    TO_CHECK,
    TRAIL,
    VOTES,
    carried_name,
)
from trev_jax.report.findings import Findings
from trev_jax.review import answer_files, corrections, explanations, matching, trails
from trev_jax.review.user_data import UserData

# How many of the worst rows get a preview, and its most columns and characters.
_PREVIEWED, _PREVIEW_COLUMNS, _PREVIEW_LENGTH = 20_000, 20, 300


def complete(findings: Findings, data: UserData) -> Findings:
    """Adds what ties the findings to the data: its ids, examples, gold labels and notes."""
    source, names = data.source, np.array([*data.names, None], object)
    issues = with_gold_labels(findings.label_issues, data.gold.classes, names).copy()
    for role in ("annotator", "id"):
        if role in source.roles and (name := carried_name(source.roles[role])) not in issues:
            issues.insert(1, name, source.roles[role].array)
    issues[CORRECTED] = trails.typed(data.answers, data.names, None)
    issues[DROP] = np.where(data.dropped, "yes", "")
    if source.raw_votes and data.given.votes:
        issues[VOTES] = annotators.counts_as_text(data.given.votes, data.names)
    if isinstance(source.inputs, pd.DataFrame) and not source.inputs.empty:
        worst = _worst(issues["label_quality"])
        previews = _previews(source.inputs.iloc[:, :_PREVIEW_COLUMNS], worst)
        issues[PREVIEW] = pd.Series(previews, worst, object)
        if source.inputs.shape[1] > 1 and not data.given.tags:
            issues[AGAINST] = _against(source.inputs, issues, data)
    if not source.path.is_dir():
        issues[KEY] = source.keys
    if data.trails:
        written = trails.as_cells(data.trails.values(), data.names)
        issues[TRAIL] = pd.Series(written, list(data.trails), object)
    if (by_tag := findings.tag_issues) is not None:
        findings = dataclasses.replace(
            findings, tag_issues=by_tag[~data.gold.known[by_tag["index"]]]
        )
    notes = list(dict.fromkeys([*data.notes, *findings.notes]))
    return dataclasses.replace(findings, label_issues=issues, example=source.example, notes=notes)


def read(path: Path, data: UserData) -> pd.DataFrame:
    """The list in the data's order. It is text, but for the quality and the marks."""
    table = answer_files.read(path, data.source, "list of issues")
    table = answer_files.with_class_names(table, data.source, data.given)
    rows = matching.rows(table, data.source)
    if len(set(rows)) != len(data.source) or not {"label_quality", SUGGESTION} <= set(table.frame):
        raise ValueError(f"{path} lacks rows or columns. Run trev check into a new workdir.")
    issues = table.frame.assign(label_quality=cells.any_numbers(table.frame["label_quality"], ","))
    for name in {TO_CHECK, outliers.FLAG} & set(issues):
        issues[name], _ = corrections.yes_or_no(table, name)
    return issues.iloc[np.unique(rows, return_index=True)[1]]


def _worst(quality: pd.Series) -> np.ndarray:
    return quality.sort_values(kind="stable").index[:_PREVIEWED].to_numpy()


def _previews(frame: pd.DataFrame, rows: np.ndarray) -> list[str]:
    """The start of each of these rows as one line. A single column needs no name."""
    lines, most = [""] * len(rows), _PREVIEW_LENGTH
    for place, (name, column) in enumerate(frame.items()):
        if min(map(len, lines)) >= most:
            break
        before = f"{'; ' if place else ''}{name}: " if frame.shape[1] > 1 else ""
        lines = [
            line if len(line) >= most else line + before + cell_text(cell)[:most]
            for line, cell in zip(lines, embedded.cells_at(column, rows), strict=True)
        ]
    return [" ".join(line[:most].split()) for line in lines]


def _against(frame: pd.DataFrame, issues: pd.DataFrame, data: UserData) -> pd.Series:
    """For the worst flagged rows, the columns that speak against the label."""
    flagged, codes = issues["is_label_issue"].to_numpy(bool), data.given.codes
    rows = _worst(issues["label_quality"][flagged])
    suggested = labels.locate(issues[SUGGESTION].iloc[rows], np.array(data.names, object))
    classes = np.where(data.gold.classes >= 0, data.gold.classes, np.where(flagged, -1, codes))
    named = explanations.against(frame, classes, rows, suggested, codes[rows]) if len(rows) else []
    return pd.Series([", ".join(names) for names in named], rows, object)
