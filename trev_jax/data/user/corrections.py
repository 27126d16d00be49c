"""Corrections typed into `label_issues.csv`, and the data written out again with them."""

import dataclasses
import io
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.data import copies, labels
from trev_jax.data.user import tables
from trev_jax.data.user.source import Source
from trev_jax.io import storage
from trev_jax.transition.issues import SUGGESTION

COLUMN, DRAW, VOTES = "corrected_label", "audit_draw", "votes_cast"
_OWN = ("index", "given_label", "predicted_label", "label_quality", "is_label_issue", COLUMN)
_OTHERS = ("confidence", SUGGESTION, DRAW, VOTES, *copies.COLUMNS)


def carried_name(column: pd.Series) -> str:
    """What a column of the data is called beside those of the results."""
    return f"input_{column.name}" if column.name in (*_OWN, *_OTHERS) else str(column.name)


def read(path: Path, source: Source, given: labels.Labels, *, accept: bool = False) -> np.ndarray:
    """Each example's corrected class number, or -1.

    Rows are matched by their id where the list has it, and otherwise by `index`.

    Args:
      path: An edited list of issues. It may be sorted, cut short or saved by a spreadsheet.
      source: The data that it was made from.
      given: That data's labels.
      accept: Also take `predicted_label` for flagged and unlabelled rows left uncorrected.
    """
    return of_list(open_list(path).frame, path, source, given, accept=accept)


def open_list(path: Path, kind: str = "list of corrections") -> tables.Table:
    """A file that a person has filled in, as text."""
    if not path.is_file():
        raise ValueError(f"There is no {kind} {path}.")
    table = tables.read(path, _OWN)
    return dataclasses.replace(table, frame=table.frame.astype("string").fillna(""))


def rows_of_list(frame: pd.DataFrame, path: Path, source: Source) -> np.ndarray:
    """The example that each row of a list stands for."""
    ids = source.roles.get("id")
    if ids is not None and carried_name(ids) in frame and ids.is_unique:
        cells = _column(frame, carried_name(ids), path)
        # A spreadsheet rounds long numbers to a form like 1.23457E+11.
        if "index" not in frame or not cells.str.fullmatch(r"\d[.,]?\d*E\+\d+").any():
            return _match(cells, ids, f"{path} has an id that {source.path} lacks")
    problem = f"{path} has an index that {source.path} lacks"
    return _match(_column(frame, "index", path), np.arange(len(source)), problem)


def of_list(
    frame: pd.DataFrame, path: Path, source: Source, given: labels.Labels, *, accept: bool = False
) -> np.ndarray:
    """`read` for a list that is open already."""

    def column(name: str) -> pd.Series:
        return _column(frame, name, path)

    wanted = column(COLUMN)
    if accept:
        open_rows = (column("is_label_issue").str.lower() == "true") | (column("given_label") == "")
        wanted = wanted.mask((wanted == "") & open_rows, column("predicted_label"))
    frame, wanted = frame[wanted != ""], wanted[wanted != ""]
    if frame.empty and not accept:
        raise ValueError(f"{path} has no corrections. Type the right labels into {COLUMN}.")
    classes = _match(wanted, given.classes, f"{path} has a {COLUMN} that is not a class")

    rows = rows_of_list(frame, path, source)
    if "given_label" in frame:
        listed = _positions(column("given_label"), given.classes)
        # Either side may already have the correction: a later list, or an exported file.
        strange = (listed != given.codes[rows]) & (listed != classes)
        if "label_quality" in frame:  # A row corrected in an earlier round may be corrected again.
            strange &= ~column("label_quality").str.fullmatch(r"1([.,]0*)?").to_numpy(bool)
        if (strange := strange & (given.codes[rows] != classes)).any():
            raise ValueError(
                f"In {path}, the given_label of index {rows[strange][0]} is not its label in "
                f"{source.path}. Use the list made from this data, and edit only {COLUMN}."
            )
    corrected = np.full(len(source), -1, np.int32)
    corrected[rows] = classes
    if (clash := corrected[rows] != classes).any():
        raise ValueError(f"{path} corrects index {rows[clash][0]} twice, to different labels.")
    return corrected


def export(source: Source, given: labels.Labels, corrected: np.ndarray, out: Path) -> int:
    """Writes the data with corrected labels to `out`, and returns how many it changed."""
    if out.exists():
        raise ValueError(f"{out} exists, and is never overwritten. Choose a new name.")
    changed = (corrected >= 0) & (corrected != given.codes)
    # Data with votes has no labels yet, and gets the majority's.
    final = np.where(changed, corrected, given.codes)
    written = final >= 0 if source.ballots else changed
    column, right = source.roles["label"], given.classes[final[written]]
    if source.path.is_dir():
        moves = dict(zip(np.flatnonzero(written).tolist(), map(str, right), strict=True))
        _copy_pictures(source, moves, out)
        return int(changed.sum())
    # As objects, since a new label may be longer than an array's text or outside its categories.
    new = column.to_numpy(object, copy=True)
    new[written] = right
    if isinstance(source.whole, tables.Table):
        frame = source.whole.frame.copy()
        frame[column.name] = pd.Series(new, dtype=object)
        if not isinstance(column.dtype, pd.CategoricalDtype):
            frame[column.name] = frame[column.name].astype(column.dtype)
        tables.write(out, dataclasses.replace(source.whole, frame=frame))
    elif out.suffix.lower() == ".npz":
        if source.ballots:
            raise ValueError("Votes are exported from a table or a folder. Read consensus.csv.")
        old, content = source.whole[str(column.name)], io.BytesIO()
        array = new.astype(str if old.dtype.kind in "SU" else old.dtype).reshape(old.shape)
        np.savez(content, **{**source.whole, str(column.name): array})
        storage.write_whole(out, content.getvalue())
    else:
        raise ValueError(f"The name {out} must end in .npz, as the input's does.")
    return int(changed.sum())


def _copy_pictures(source: Source, moves: dict[int, str], out: Path) -> None:
    if source.path.resolve() in out.resolve().parents:
        raise ValueError(f"{out} is inside {source.path}, which is never changed.")
    files = source.roles["id"]
    with tempfile.TemporaryDirectory(prefix=f".{out.name}", dir=out.parent) as scratch:
        folder = Path(scratch, "whole")
        # The pictures that stay go first, so that they keep their names.
        for index in sorted(range(len(files)), key=lambda index: index in moves):
            parts = Path(files[index]).parts
            if index in moves:
                parts = (moves[index], *(parts[1:] or parts))
            target = folder.joinpath(*parts)
            while target.exists():
                target = target.with_stem(f"{target.stem}_{index}")
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(source.path / files[index], target)
        folder.rename(out)


def _column(frame: pd.DataFrame, name: str, path: Path) -> pd.Series:
    return frame[tables.find(name, frame, path)].str.strip()


def _match(cells: pd.Series, known: np.ndarray | pd.Series, problem: str) -> np.ndarray:
    positions = _positions(cells, known)
    if (positions < 0).any():
        unknown = cells[positions < 0].unique()
        raise ValueError(f"{problem}: {labels.listed(unknown, 5)}. It has {labels.listed(known)}.")
    return positions


def _positions(cells: pd.Series, known: np.ndarray | pd.Series) -> np.ndarray:
    """As `labels.locate`; but a spreadsheet saves 07 as 7, so an equal number also matches."""
    names = np.array([str(name) for name in known.tolist()], object)
    positions = labels.locate(cells, names)
    numbers = pd.Series(pd.to_numeric(names, errors="coerce")).dropna().drop_duplicates(keep=False)
    place = dict(zip(numbers, numbers.index, strict=True))
    typed = pd.to_numeric(cells.to_numpy(object)[positions < 0], errors="coerce")
    positions[positions < 0] = [place.get(number, -1) for number in typed]
    return positions
