"""Reading and writing CSV, TSV and Parquet. A text file's cells stay text."""

import codecs
import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from clevercsv.dialect import SimpleDialect

from trev_jax.data import labels
from trev_jax.data.user import limits
from trev_jax.io import spreadsheet, storage

SUFFIXES = (".csv", ".tsv", ".txt", ".parquet")
_SAMPLE_CHARACTERS = 50_000
_ROWS_ABOVE_HEADER = 30

# A row's line number and its cells.
_Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Table:
    """A table's rows, the separator that its file used, and what was passed over in reading it."""

    frame: pd.DataFrame
    separator: str = ","
    notes: tuple[str, ...] = ()


def read(path: Path, expected: Sequence[str] = (), encoding: str = "utf-8") -> Table:
    """Reads a table, without its empty rows.

    Args:
      path: The file.
      expected: Column names by which to tell the header from a title above it.
      encoding: A text file's encoding.
    """
    limits.check(f"{path} has", path.stat().st_size, "bytes", limits.TABLE_BYTES)
    try:
        parquet = path.suffix.lower() == ".parquet"
        table = _read_parquet(path) if parquet else _read_text(path, expected, encoding)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {encoding.upper()} text. Save it as UTF-8, or "
            "name its encoding, such as cp1252 or utf-16."
        ) from None
    if table.frame.empty:
        raise ValueError(f"{path} has no rows, only the header {labels.listed(table.frame)}.")
    return table


def find(name: str, columns: Iterable[str], path: Path | str) -> str:
    """The column called `name`, whatever its case and spaces."""
    names = np.array(list(columns), object)
    (position,) = labels.locate([name], names)
    if position < 0:
        raise ValueError(f"{path} has no column {name!r}. It has {labels.listed(names, 30)}.")
    return names[position]


def write(path: Path, table: Table) -> None:
    """Writes Parquet, TSV or CSV, by the suffix of `path`."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"The name {path} must end in .csv, .tsv or .parquet.")
    if suffix == ".parquet":
        storage.write_whole(path, table.frame.to_parquet(index=False))
    else:
        separator = "\t" if suffix == ".tsv" else table.separator.replace("\t", ",")
        text = table.frame.astype(object).map(lambda c: spreadsheet.escape(str(c)), "ignore")
        text = text.rename(columns=spreadsheet.escape)
        storage.write_whole(path, text.to_csv(index=False, sep=separator, lineterminator="\r\n"))


def _read_parquet(path: Path) -> Table:
    try:
        size = pq.read_metadata(path)
        limits.check(f"{path} has", size.num_rows * size.num_columns, "cells", limits.TABLE_CELLS)
        unpacked = sum(size.row_group(i).total_byte_size for i in range(size.num_row_groups))
        limits.check(f"{path} unpacks to", unpacked, "bytes", limits.TABLE_BYTES)
        # Nullable types, so that a missing label does not turn the label 5 into 5.0.
        frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as Parquet: {error}") from None
    return Table(frame.reset_index(drop=frame.index.names == [None]).rename(columns=str))


def _read_text(path: Path, expected: Sequence[str], encoding: str) -> Table:
    try:
        utf8 = codecs.lookup(encoding).name == "utf-8"
        file = path.open(encoding="utf-8-sig" if utf8 else encoding)
    except LookupError:
        raise ValueError(f"{encoding!r} is no encoding. Try cp1252 or utf-16.") from None
    with file:
        sample = file.read(_SAMPLE_CHARACTERS) + file.readline(_SAMPLE_CHARACTERS)
        # Under a header of one column, a semicolon or a tab is only text.
        first = sample.partition("\n")[0]
        dialect = _dialect(first if first.strip('" ') in expected else sample, path)
        in_sample = sample.count(dialect.delimiter) + sample.count("\n")
        cells = in_sample * path.stat().st_size / max(len(sample.encode(encoding)), 1)
        limits.check(f"{path} has about", cells, "cells", limits.TABLE_CELLS)
        file.seek(0)
        rows = _rows(file, dialect, path)
        top = list(itertools.islice(rows, _ROWS_ABOVE_HEADER))
        if not top:
            raise ValueError(f"{path} is empty.")
        above = _rows_above_header(top, expected)
        line, header = top[above]
        frame = _frame(header, itertools.chain(top[above + 1 :], rows), path)
    notes = (f"The header is on line {line}; what stands above it was skipped.",) if above else ()
    return Table(frame, dialect.delimiter, notes)


def _dialect(sample: str, path: Path) -> type[csv.Dialect]:
    try:
        sniffed = clevercsv.Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"])
    except clevercsv.Error as error:
        raise ValueError(f"{path} cannot be read as CSV text: {error}.") from None
    found = sniffed or SimpleDialect(",", '"', "")

    class Dialect(csv.excel):
        delimiter = found.delimiter or ","
        # Quotes may first turn up after the sample. Only with tabs are they often plain text.
        plain = delimiter == "\t" and '"' in sample and found.quotechar != '"'
        quoting = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
        escapechar = "\\" if (found.quotechar, found.escapechar) == ('"', "\\") else None
        skipinitialspace = strict = True

    return Dialect


def _rows(file: io.TextIOBase, dialect: type[csv.Dialect], path: Path) -> Iterator[_Row]:
    """The rows that hold anything."""
    reader, line = csv.reader(file, dialect), 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}. Is a quote left open?") from None


def _rows_above_header(top: list[_Row], expected: Sequence[str]) -> int:
    """The header is the first row with most of the expected names, or else with most cells."""
    named = [(labels.locate(expected, np.array(row, object)) >= 0).sum() for _, row in top]
    scores = named if any(named) else [len(row) for _, row in top]
    return scores.index(max(scores))


def _frame(header: list[str], rows: Iterator[_Row], path: Path) -> pd.DataFrame:
    width, parts = len(header), []
    names = [spreadsheet.unescape(n).strip() or f"unnamed {i + 1}" for i, n in enumerate(header)]
    if (repeated := pd.Index(names).duplicated()).any():
        raise ValueError(f"{path} has two columns called {names[repeated.argmax()]!r}. Rename one.")
    named = max(i + 1 for i, name in enumerate(header) if name.strip())
    # In parts, because Arrow holds a cell in a fraction of the memory that Python does.
    while part := list(itertools.islice(rows, 1 + 500_000 // width)):
        for line, row in part:
            if len(row) < named or any(cell.strip() for cell in row[width:]):
                raise ValueError(
                    f"{path}, line {line} has {len(row)} cells and the header has {width}: "
                    f"{labels.listed(row, 4)}. Mend or remove that line."
                )
            row[:] = [spreadsheet.unescape(cell) for cell in row[:width]]
            row += [""] * (width - len(row))
        columns = zip(*(row for _, row in part), strict=True)
        parts.append(pa.table([pa.array(c, pa.large_string()) for c in columns], names=names))
        limits.check(f"{path} has over", sum(map(len, parts)) * width, "cells", limits.TABLE_CELLS)
    if not parts:
        return pd.DataFrame(columns=names)
    frame = pa.concat_tables(parts).to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    # A separator at the end of each line makes no column.
    return frame.drop(columns=[name for name in names[named:] if (frame[name] == "").all()])
