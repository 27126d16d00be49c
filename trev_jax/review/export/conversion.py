"""Exporting to another format. The file is read again, since reading to learn tidies values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trev_jax import spreadsheet
from trev_jax.files import delimited, parquet, tables, values, writing
from trev_jax.files.values import Column
from trev_jax.review.export.edit import Edit


def write(
    table: tables.Table, edits: Sequence[Edit], out: Path, item_rows: np.ndarray | None
) -> None:
    """Writes the edited table. With `item_rows`, it has a row for each item of a file of votes."""
    columns = _read(table)
    if item_rows is not None:
        columns = {name: _by_item(column, item_rows) for name, column in columns.items()}
    # Between two files of text, a cell keeps the apostrophe that it has, and gains none.
    verbatim = bool(table.dialect) and tables.kind(out) in tables.DELIMITED
    if table.dialect and not verbatim:
        columns = {
            name: _objects(map(spreadsheet.unescape, cells)) if "'" in "".join(cells) else cells
            for name, cells in columns.items()
        }

    for edit in edits:
        labels: list[Any] = [None] * len(edit.kept)
        if edit.class_names:
            labels = parquet.named(table.frame[edit.column], edit.class_names).tolist()
        elif edit.column in columns:
            labels = values.of_column(columns[edit.column])
        old = {label: labels[row] for label, row in edit.template_rows.items()}
        for row, label in edit.labels.items():
            new = spreadsheet.escape(values.to_text(label)) if verbatim else old.get(label, label)
            labels[row] = new
        columns[edit.column] = _objects(labels)

    kept = np.flatnonzero(edits[0].kept)
    columns = {name: values.take(column, kept) for name, column in columns.items()}
    for name, column in columns.items():
        _refuse_losses(name, column, out)
    writing.write(out, columns, table.separator, escape=not verbatim)


def _read(table: tables.Table) -> dict[str, Column]:
    """The table's columns as the file holds them, with a value for each of its rows."""
    path, encoding = table.path, table.encoding
    names, kind = list(table.frame), tables.kind(path)
    if kind == ".parquet":
        stored = parquet.read_exactly(path)
        # A range of ids is only in the metadata. An index without a name counts if it is no number.
        unnamed = [f for f in stored.schema if f.name.startswith("__index_level_")]
        names += [field.name for field in unnamed if not pa.types.is_integer(field.type)]
        present = set(stored.column_names)
        return {
            name: _in_range(stored[name]) if name in present else pa.array(table.frame[name])
            for name in names
        }
    if kind == ".jsonl":
        with delimited.open_text(path, encoding) as text:
            records = [record for _, record in tables.records(text, path, values.number)]
        return {name: _objects(record.get(name) for record in records) for name in names}
    if not kind:
        return writing.columns_of(table.frame)
    assert table.lines is not None
    if table.dialect:
        rows = delimited.verbatim(path, encoding, table.dialect, table.header_line)
    else:
        from trev_jax.files import workbooks  # openpyxl is slow to load.

        with workbooks.opened(path) as (sheet, _):
            rows = iter(list(workbooks.typed_rows(sheet)))
    lines = set(table.lines.tolist())
    cells = pd.DataFrame([row for line, row in rows if line in lines], dtype=object)
    cells = cells.reindex(columns=range(len(table.header))).astype(object)
    cells = cells.where(cells.notna(), "" if table.dialect else None)
    columns = {name: cells[table.column(name)].to_numpy() for name in names}
    return columns if table.dialect else {name: _days(column) for name, column in columns.items()}


def _in_range(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Times in UTC, if their zone may put one such as 9999-12-31 outside Python's years."""
    if not getattr(column.type, "tz", None):
        return column
    utc = column.cast(pa.timestamp(column.type.unit, "UTC"))
    years = pc.year(utc).drop_null().to_numpy()
    return utc if ((years < 2) | (years > 9998)).any() else column


def _objects(cells: Any) -> np.ndarray:
    return np.fromiter(cells, object)


def _days(column: np.ndarray) -> np.ndarray:
    """A sheet gives a date as its midnight. A column that has no other times is one of dates."""
    times = [cell for cell in column if hasattr(cell, "date")]
    if not times or any(cell.time() != cell.min.time() for cell in times):
        return column
    return _objects(cell.date() if hasattr(cell, "date") else cell for cell in column)


def _by_item(column: Column, item_rows: np.ndarray) -> Column:
    """For each item, the first of its rows' values that is filled."""
    if isinstance(column, np.ndarray):
        blank = np.array([cell is None or cell == "" for cell in column])
    else:
        blank = column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    order = np.lexsort((blank, item_rows))
    return values.take(column, order[np.unique(item_rows[order], return_index=True)[1]])


def _refuse_losses(name: str, column: Column, out: Path) -> None:
    if tables.kind(out) == ".parquet":
        return
    refusal = f"{out} cannot hold the column {name!r}"
    if not isinstance(column, np.ndarray) and "binary" in str(column.type):
        raise ValueError(f"{refusal}, which has bytes. Export to a .parquet.")
    if tables.kind(out) == ".xlsx":
        from trev_jax.files import workbooks

        for value in (name, *values.of_column(column)):
            if flaw := workbooks.unstorable_part(values.to_text(value)):
                raise ValueError(f"{refusal}: {value!r:.40} has {flaw}. Export to another format.")
