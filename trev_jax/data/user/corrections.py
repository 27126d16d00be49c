"""What a person decided about rows, in a list of issues, a spreadsheet or another tool's export."""

import dataclasses
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trev_jax.data import copies, labels
from trev_jax.data.user import label_studio, tables
from trev_jax.data.user.source import Source, as_named
from trev_jax.transition.issues import SUGGESTION

COLUMN, DROP, DRAW, KEY = "corrected_label", "drop_row", "audit_draw", "row_key"
VOTES, EXAMPLE, AGAINST = "votes_cast", "example_preview", "columns_against"
_FIRST = ("index", "given_label", "predicted_label", "label_quality", "is_label_issue", COLUMN)
OWN = (*_FIRST, "confidence", SUGGESTION, DROP, DRAW, KEY, VOTES, EXAMPLE, AGAINST, *copies.COLUMNS)
_NO = ("", "no", "n", "false", "0", "0.0", "keep")
_YES = ("yes", "y", "true", "1", "1.0", "x", "drop")


class Decisions(NamedTuple):
    """For each example: its corrected class number or -1, and whether it is to be dropped."""

    classes: np.ndarray
    dropped: np.ndarray

    def notes(self, path: Path) -> list[str]:
        if (self.classes >= 0).any() or self.dropped.any():
            return []
        return [f"{path.name} has no corrections. Type the right labels into {COLUMN}."]


def carried_name(column: pd.Series) -> str:
    """What a column of the data is called beside those of the results."""
    return f"input_{column.name}" if column.name in OWN else str(column.name)


def read(path: Path, source: Source, given: labels.Labels, *, accept: bool = False) -> Decisions:
    """The decisions in a list.

    Args:
      path: An edited list of issues. It may be sorted, cut short or saved by a spreadsheet.
      source: The data that it was made from.
      given: That data's labels.
      accept: Also take `predicted_label` for flagged and unlabelled rows left uncorrected.
    """
    return of_list(open_list(path, source.encoding), path, source, given, accept=accept)


def open_list(path: Path, encoding: str, kind: str = "list of corrections") -> tables.Table:
    """A file that a person has filled in, as text: UTF-8 as we wrote it, or else in `encoding`."""
    if not path.is_file():
        raise ValueError(f"There is no {kind} {path}.")
    try:
        table = (
            label_studio.read(path) if path.suffix.lower() == ".json" else tables.read(path, _FIRST)
        )
    except tables.EncodingError:
        table = tables.read(path, _FIRST, encoding)
    frame = as_named(table.frame, OWN).astype("string").fillna("")
    if "annotation_id" in frame:  # Label Studio's own numbers, and no ids of the data.
        frame = frame.drop(columns=["id", "annotator"], errors="ignore")
    if (DROP in frame and COLUMN not in frame) or (
        path.suffix.lower() == ".json" and COLUMN not in frame
    ):
        frame[COLUMN] = pd.Series("", frame.index, "string")
    return dataclasses.replace(table, frame=frame)


def rows_of_list(table: tables.Table, wanted: np.ndarray, path: Path, source: Source) -> np.ndarray:
    """The example that each row of the mask `wanted` stands for: by its id, content or index."""
    frame = table.frame
    for ids in _ids(frame, source):
        cells = _column(frame, carried_name(ids), path)
        # A spreadsheet rounds long numbers to a form like 1.23457E+11.
        if "index" not in frame or not cells.str.fullmatch(r"\d[.,]?\d*E\+\d+").any():
            problem = f"an id that {source.path} lacks"
            return _match(table, cells[wanted], ids.astype("string").fillna(""), path, problem)
    index = _column(frame, "index", path)
    if KEY in frame and (moved := _moved(frame[KEY], index, source)) is not None:
        if (lost := wanted & (moved < 0)).any():
            raise ValueError(
                f"The rows of {source.path} have moved since {path} was made, and the one on its "
                f"{table.place(int(lost.argmax()))} is gone, changed or not unique. Use the data "
                "that the list was made from."
            )
        return moved[wanted]
    problem = f"an index that {source.path} lacks"
    return _match(table, index[wanted], np.arange(len(source)), path, problem)


def of_list(
    table: tables.Table, path: Path, source: Source, given: labels.Labels, *, accept: bool = False
) -> Decisions:
    """`read` for a list that is open already."""

    def column(name: str) -> pd.Series:
        return _column(table.frame, name, path)

    typed, drops = column(COLUMN), np.zeros(len(table.frame), bool)
    if DROP in table.frame:
        words = np.array([*_YES, *_NO], object)
        drops = _match(table, column(DROP), words, path, f"a {DROP} that is not yes or no") < len(
            _YES
        )
    if accept:
        open_rows = (column("is_label_issue").str.lower() == "true") | (column("given_label") == "")
        typed = typed.mask((typed == "") & open_rows, column("predicted_label"))
    labelled = (typed != "").to_numpy(bool) & ~drops
    classes = np.full(len(typed), -1)
    problem = f"a {COLUMN} that is not a class"
    classes[labelled] = _match(table, typed[labelled], given.classes, path, problem)

    wanted = labelled | drops
    rows, classes = rows_of_list(table, wanted, path, source), classes[wanted]
    if "given_label" in table.frame:
        listed, codes = _positions(column("given_label")[wanted], given.classes), given.codes[rows]
        # Either side may already have the correction: a later list, or an exported file.
        strange = (listed != codes) & (listed != classes) & (codes != classes)
        if "label_quality" in table.frame:  # A row corrected earlier may be corrected again.
            strange &= ~column("label_quality")[wanted].str.fullmatch(r"1([.,]0*)?").to_numpy(bool)
        if strange.any():
            raise ValueError(
                f"In {path}, the given_label of index {rows[strange][0]} is not its label in "
                f"{source.path}. Use the list made from this data, and edit only {COLUMN}."
            )
    decided = Decisions(np.full(len(source), -1, np.int32), np.zeros(len(source), bool))
    decided.classes[rows], decided.dropped[rows[classes < 0]] = classes, True
    if (clash := decided.classes[rows] != classes).any():
        raise ValueError(f"{path} corrects index {rows[clash][0]} twice, to different labels.")
    return decided


def _ids(frame: pd.DataFrame, source: Source) -> list[pd.Series]:
    """The named id, and any other column of the data that a list of issues carries as one."""
    named = [source.roles["id"]] if "id" in source.roles else []
    # A form shows all columns, which a spreadsheet may have rewritten. It has keys instead.
    carried = [] if KEY in frame or DRAW in frame else source.columns(frame.columns)
    return [own for own in (*named, *carried) if carried_name(own) in frame and own.is_unique]


def _moved(keys: pd.Series, index: pd.Series, source: Source) -> np.ndarray | None:
    """The example with each key, or -1. None if no key shows that a row has moved."""
    now, wanted = source.keys, keys.str.strip().str.lower().to_numpy(object)
    rows = _positions(index, np.arange(len(now)))
    stayed = (rows >= 0) & (now[rows] == wanted)
    if not pd.Index(wanted[~stayed]).isin(now).any():
        return None
    unique = pd.Series(now).drop_duplicates(keep=False)
    return np.append(unique.index, -1)[pd.Index(unique).get_indexer(wanted)]


def _column(frame: pd.DataFrame, name: str, path: Path) -> pd.Series:
    return frame[tables.find(name, frame, path)].str.strip()


def _match(
    table: tables.Table, cells: pd.Series, known: np.ndarray | pd.Series, path: Path, problem: str
) -> np.ndarray:
    positions = _positions(cells, known)
    if len(unknown := cells[positions < 0]):
        first = unknown.index[0]
        index = f" (index {table.frame['index'][first]})" if "index" in table.frame else ""
        more = f", and so do {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise ValueError(
            f"{path}, {table.place(first)}{index} has {problem}: {unknown.iloc[0]!r}{more}. "
            f"Known are {labels.listed(known)}."
        )
    return positions


def _positions(cells: pd.Series, known: np.ndarray | pd.Series) -> np.ndarray:
    """As `labels.locate`; but a spreadsheet saves 07 as 7, so an equal number also matches."""
    names = np.array([str(name) for name in known.tolist()], object)
    positions = labels.locate(cells, names)
    if (positions < 0).any():
        numbers = pd.Series(pd.to_numeric(names, errors="coerce"))
        numbers = numbers.dropna().drop_duplicates(keep=False)
        place = dict(zip(numbers, numbers.index, strict=True))
        typed = pd.to_numeric(cells.to_numpy(object)[positions < 0], errors="coerce")
        positions[positions < 0] = [place.get(number, -1) for number in typed]
    return positions
