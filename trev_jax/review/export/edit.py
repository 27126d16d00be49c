"""Which labels an export changes, and how the file spells and types them."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from trev_jax.core import labels
from trev_jax.core.labels import Labels
from trev_jax.files import arrays, parquet, tag_cells
from trev_jax.files.source import Source
from trev_jax.review.answers import Decisions


@dataclass(frozen=True)
class Edit:
    """What differs in one column of the copy. Rows count from 0, as the table's do.

    Attributes:
      column: The name of the labels' column. It is added if the file lacks it.
      labels: The new label of each row that gets one.
      template_rows: For a label, a row that has it already, to copy its stored form from.
      kept: The mask of the rows that stay.
      class_names: If the labels are names and the file stores numbers, the name of each number.
      changed: How many labels differ from the file's, or if it had none from the majority vote.

    The edits of one copy all have the same `kept` and `changed`.
    """

    column: str
    labels: dict[int, Any]
    template_rows: dict[Any, int]
    kept: np.ndarray
    class_names: Sequence[str]
    changed: int

    @classmethod
    def of(cls, source: Source, given: Labels, decided: Decisions) -> Self:
        name, kept = source.old_label or str(source.roles["label"].name), ~decided.dropped
        column, class_names = _old_column(source, name, given.classes)
        classes, old, template_rows = _in_column(given.classes, column)
        # With votes, a row gets its correction or else the majority's label, if it has either.
        final = np.where(decided.classes >= 0, decided.classes, given.codes)
        before = old if source.raw_votes else given.codes
        rows = np.flatnonzero((final >= 0) & (final != before) & kept).tolist()
        changed = len(rows) if (old >= 0).any() else int(((final != given.codes) & kept).sum())
        new = {row: classes[final[row]] for row in rows}
        return cls(name, new, template_rows, kept, class_names, changed)


def of_tags(source: Source, given: Labels, decided: Decisions) -> list[Edit]:
    """An edit for each column of tags."""
    assert given.tags and source.table
    frame, kept = source.table.frame[list(source.tag_columns)], ~decided.dropped
    rows = np.flatnonzero((decided.classes >= 0) & (decided.classes != given.codes) & kept)
    new, old = given.tags.matrix(decided.classes[rows]), given.tags.matrix(given.codes[rows])
    if frame.shape[1] == 1:
        cell, tags = tag_cells.writer(frame.iloc[:, 0], source.unlabelled), given.tags.tags
        each = zip(rows.tolist(), new, frame.iloc[rows, 0], strict=True)
        cells = {row: cell(tags[has].tolist(), before) for row, has, before in each}
        return [Edit(frame.columns[0], cells, {}, kept, (), len(rows))]
    edits, said = [], tag_cells.marks(frame, source.unlabelled)
    # A column that lacks a yes or a no takes another's. Without any no, it is empty.
    no_and_yes = [np.argwhere(said == (mark if (said == mark).any() else -1)) for mark in (0, 1)]
    for place, name in enumerate(frame):
        spelled, templates = [], dict[Any, int]()
        for found in no_and_yes:
            row, column = found[np.argmax(found[:, 1] == place)].tolist()
            cell = frame.iloc[[row], column].tolist()[0]
            spelled.append(None if pd.isna(cell) else cell)
            templates |= {spelled[-1]: row} if column == place and said[row, place] >= 0 else {}
        differs = (new[:, place] != old[:, place]) | (given.codes[rows] < 0)
        pairs = zip(rows[differs].tolist(), new[differs, place].tolist(), strict=True)
        cells = {row: spelled[has] for row, has in pairs}
        edits.append(Edit(name, cells, templates, kept, (), len(rows)))
    return edits


def _old_column(source: Source, name: str, classes: np.ndarray) -> tuple[pd.Series, Sequence[str]]:
    """The labels that the data has, and the names that were put for its numbers, if any."""
    if name not in source.columns:
        return source.roles["label"], ()
    if not source.table:
        return arrays.column(source.columns[name], name), ()
    names = source.table.class_names.get(name, ())
    if names and not labels.are_numbers_of(classes.tolist(), names):
        return parquet.named(source.table.frame[name], names), names
    return source.table.frame[name], ()


def _in_column(
    classes: np.ndarray, column: pd.Series
) -> tuple[list[Any], np.ndarray, dict[Any, int]]:
    """Each class as the column spells and types it, each row's class or -1, and `template_rows`."""
    names = np.array([str(name) for name in classes.tolist()], object)
    cells, distinct = pd.factorize(column)
    spellings = distinct.tolist()
    codes = labels.locate(map(str, spellings), names)
    typed, template_rows = dict[int, Any](), {}
    # The class's exact name is best, and then one without stray spaces.
    texts = list(map(str, spellings))
    ranks = [(cell != names[code], cell != cell.strip()) for cell, code in zip(texts, codes)]  # noqa: B905
    for place in sorted(np.flatnonzero(codes >= 0).tolist(), key=ranks.__getitem__):
        if codes[place] not in typed:
            typed[codes[place]] = spellings[place]
            template_rows[spellings[place]] = int((cells == place).argmax())
    labelled = [
        typed[code] if code in typed else _typed(name, spellings)
        for code, name in enumerate(classes.tolist())
    ]
    return labelled, np.r_[codes, -1][cells], template_rows


def _typed(label: Any, others: list[Any]) -> Any:
    """A class that no row has yet, in the type of the `others` if it can be."""
    if others and all(isinstance(other, str) for other in others):
        return str(label)
    if others and isinstance(label, str) and all(isinstance(o, int | float) for o in others):
        with contextlib.suppress(ValueError):
            return json.loads(label.lower())
    return label
