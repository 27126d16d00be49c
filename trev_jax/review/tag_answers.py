"""Answers that are sets of tags. A person may list them in any order, and may name a new set."""

import contextlib
import json
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from trev_jax.core import labels, tags
from trev_jax.core.labels import Labels
from trev_jax.files import tables
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report.columns import CORRECTED, TRAIL

_COLUMNS = (CORRECTED, SUGGESTION, "given_label", "predicted_label")


def knowing(given: Labels, cells: Iterable[str]) -> Labels:
    """The labels with each set that these cells name among their classes."""
    return tags.numbered(given, _parsed(cells, given)[1])[0] if given.tags else given


def cells_of(table: tables.Table) -> Iterable[str]:
    """All that may name a set in a file of answers."""
    for _, cells in table.frame.filter(_COLUMNS).items():
        yield from cells.unique()
    for cell in table.frame[TRAIL].unique() if TRAIL in table.frame else ():
        with contextlib.suppress(ValueError, TypeError):  # `corrections.py` refuses those.
            yield from map(str, json.loads(cell))


def respelled(table: tables.Table, given: Labels) -> tables.Table:
    """The table with each set under its one name. Refuses an answer with an unknown tag."""
    assert given.tags
    named, known = {}, given.tags.tags
    for name, cells in table.frame.filter(_COLUMNS).items():
        texts, matrix = _parsed(cells.unique(), given)
        spellings = dict(zip(texts, given.tags.named(matrix), strict=True))
        named[name] = pd.Series([spellings.get(c, c) for c in cells], cells.index, "string")
        for text in sorted({*cells.unique()} - {*texts}) if name == CORRECTED else ():
            if text.strip() and labels.locate_answers([text], known)[0] != labels.UNCLEAR:
                raise ValueError(
                    f"{table.path}, {table.place(int((cells == text).argmax()))} has {text!r} in "
                    f"{CORRECTED}. List all of the row's tags, parted by semicolons, or write "
                    f'"no tags". Known are {labels.listed(known)}.'
                )
    return replace(table, frame=table.frame.assign(**named))


def _parsed(cells: Iterable[str], given: Labels) -> tuple[list[str], np.ndarray]:
    """The distinct cells that hold only known tags, and those as a matrix."""
    assert given.tags
    known = given.tags.tags
    sets = dict(zip(given.tags.names, given.tags.members, strict=True))
    rows = {}
    for cell in dict.fromkeys(cell for cell in cells if cell.strip()):
        if cell in sets:
            rows[cell] = sets[cell]
        elif (places := labels.locate(tags.of_text(cell, known), known.astype(str))).min(
            initial=0
        ) >= 0:
            rows[cell] = np.isin(np.arange(len(known)), places)
    return list(rows), np.array(list(rows.values()), bool).reshape(-1, len(known))
