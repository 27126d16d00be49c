"""Finding the row of the data, or the class, that a cell of a filled-in file stands for."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trev_jax.core import labels
from trev_jax.files import tables
from trev_jax.files.source import Source
from trev_jax.report.columns import CORRECTED, KEY, carried_name
from trev_jax.review import answer_files


def rows(
    table: tables.Table,
    source: Source,
    wanted: np.ndarray | None = None,
    needed: np.ndarray | bool = True,
) -> np.ndarray:
    """The row that each line stands for: by its id, or else its `row_key` or its index.

    Args:
      table: From `answer_files.read`.
      source: The data.
      wanted: The mask of the lines to look up. By default all.
      needed: The mask of the lines that are refused if their row is gone. The others get -1.
    """
    frame = table.frame
    wanted = np.ones(len(frame), bool) if wanted is None else wanted
    needed = wanted & needed
    if (ids := _ids(frame, source)) is not None:
        cells, problem = frame[carried_name(ids)].str.strip(), f"an id that {source.path} lacks"
        return match(table, cells[wanted], ids.astype("string").fillna(""), problem, needed[wanted])
    index = answer_files.column(table, "index")
    if KEY in frame and (moved := _by_key(frame[KEY], index, source)) is not None:
        if (lost := needed & (moved < 0)).any():
            raise ValueError(
                f"{source.path} has changed since {table.path} was made, and the row on its "
                f"{table.place(int(lost.argmax()))} is gone, changed or not unique. Use the data "
                "that the list was made from."
            )
        return moved[wanted]
    problem = f"an index that {source.path} lacks"
    return match(table, index[wanted], np.arange(len(source)), problem, needed[wanted])


def match(
    table: tables.Table,
    cells: pd.Series,
    known: np.ndarray | pd.Series,
    problem: str,
    needed: np.ndarray | bool = True,
) -> np.ndarray:
    """`locate` for some `cells` of `table`. An unknown one is refused by its line, if `needed`."""
    positions = locate(cells, known)
    if len(unknown := cells[(positions < 0) & needed]):
        first = unknown.index[0]
        index = f" (index {table.frame['index'][first]})" if "index" in table.frame else ""
        more = f", and so do {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        raise ValueError(
            f"{table.path}, {table.place(first)}{index} has {problem}: {unknown.iloc[0]!r}{more}. "
            f"Known are {labels.listed(known)}."
        )
    return positions


def answers(table: tables.Table, cells: pd.Series, classes: np.ndarray) -> np.ndarray:
    """What each of these `cells` of `corrected_label` says. See `labels.locate_answers`."""
    codes, distinct = cells.factorize()
    names = np.array([str(name) for name in classes.tolist()], object)
    said = labels.locate_answers(distinct, names)[codes]
    found = match(table, cells, classes, f"a {CORRECTED} that is not a class", said >= -1)
    return np.where(said < -1, said, found)


def locate(cells: pd.Series, known: np.ndarray | pd.Series) -> np.ndarray:
    """As `labels.locate`; but a spreadsheet saves 07 as 7, so an equal number also matches."""
    if isinstance(known, pd.Series) or known.dtype.kind == "i":
        # The quick way among millions of ids or row numbers.
        exact = pc.index_in(
            pa.array(cells, pa.large_string()), pa.array(known).cast(pa.large_string())
        )
        if not exact.null_count:
            return np.array(exact)
    names = np.array([str(name) for name in known.tolist()], object)
    positions = labels.locate(cells, names)
    if (positions < 0).any():
        numbers = pd.Series(pd.to_numeric(names, errors="coerce"))
        numbers = numbers.dropna().drop_duplicates(keep=False)
        place = dict(zip(numbers, numbers.index, strict=True))
        typed = pd.to_numeric(cells.to_numpy(object)[positions < 0], errors="coerce")
        positions[positions < 0] = [place.get(number, -1) for number in typed]
    return positions


def _ids(frame: pd.DataFrame, source: Source) -> pd.Series | None:
    """The data's id, or else a column of distinct values that the file has too."""
    candidates = [source.roles.get("id")]
    # A spreadsheet may have rewritten the cells of the examples that it shows.
    if not answer_files.shows_examples(frame):
        names = {*frame, *(name.removeprefix("input_") for name in frame)}
        candidates += map(source.plain_column, sorted(names))
    for ids in candidates:
        if ids is not None and carried_name(ids) in frame and ids.is_unique:
            # A spreadsheet rounds long numbers to a form like 1.23457E+11. An empty column is the
            # one that the pictures lie over.
            cells = frame[carried_name(ids)]
            rounded = cells.str.fullmatch(r" *\d[.,]?\d*E\+\d+ *").any()
            if "index" not in frame or not (rounded or (cells == "").all()):
                return ids
    return None


def _by_key(keys: pd.Series, index: pd.Series, source: Source) -> np.ndarray | None:
    """The example with each key, or -1. None if the rows are still at their `index`."""
    now, wanted = source.keys, keys.str.strip().str.lower().to_numpy(object)
    listed = locate(index, np.arange(len(now)))
    stayed = (wanted == "") | ((listed >= 0) & (now.iloc[listed].to_numpy(object) == wanted))
    # A few rows that are nowhere else were edited in their places.
    if stayed.all() or (stayed.mean() >= 0.9 and not now.isin(wanted[~stayed]).any()):
        return None
    unique = now.drop_duplicates(keep=False)
    return np.r_[unique.index, -1][pd.Index(unique).get_indexer(wanted)]
