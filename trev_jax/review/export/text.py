"""Editing CSV, TSV and JSON Lines. All but the new labels is copied as it is written."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from trev_jax import spreadsheet
from trev_jax.files import delimited, tables, values, writing
from trev_jax.review.export.edit import Edit

_JSON = json.JSONDecoder()
# What stands before a name or a value in an object.
_PUNCTUATION = re.compile(r"\s*[{:,]\s*")


def write_delimited(table: tables.Table, edits: Sequence[Edit], out: Path) -> None:
    """Writes the edited copy of a CSV or TSV file."""
    _write(out, table, _records(table, edits))


def write_json_lines(table: tables.Table, edits: Sequence[Edit], out: Path) -> None:
    """Writes the edited copy of a JSON Lines file."""
    assert table.lines is not None
    with delimited.open_text(table.path, table.encoding, newline="") as file:
        lines = list(file)
    for edit in edits:
        _relabel(lines, table.lines - 1, edit)
    for place in table.lines[~edits[0].kept] - 1:
        lines[place] = ""
    _write(out, table, lines)


def _relabel(lines: list[str], places: np.ndarray, edit: Edit) -> None:
    spelled = {}
    for label, row in edit.template_rows.items():
        spelled[label] = lines[places[row]][_members(lines[places[row]])[edit.column]]
    for row, label in edit.labels.items():
        line, new = lines[places[row]], spelled.get(label) or values.to_json(label)
        members = _members(line)
        if (old := members.get(edit.column)) is None:
            end = max(member.stop for member in members.values())
            old, new = slice(end, end), f", {values.to_json(edit.column)}: {new}"
        lines[places[row]] = line[: old.start] + new + line[old.stop :]


def _members(line: str) -> dict[str, slice]:
    """Where the value of each of an object's fields is written."""
    members, end = {}, 0
    while before := _PUNCTUATION.match(line, end):
        name, end = _JSON.raw_decode(line, before.end())
        colon = _PUNCTUATION.match(line, end)
        assert colon
        _, end = _JSON.raw_decode(line, colon.end())
        members[name] = slice(colon.end(), end)
    return members


def _records(table: tables.Table, edits: Sequence[Edit]) -> Iterator[str]:
    assert table.lines is not None and table.dialect
    dialect, changes = table.dialect, defaultdict(list)
    for edit in edits:
        added, place = edit.column not in table.frame, table.column(edit.column)
        labels = {int(table.lines[row]): label for row, label in edit.labels.items()}
        if added:
            labels = dict.fromkeys(table.lines.tolist(), "") | labels
            labels[table.header_line] = edit.column
        for line, label in labels.items():
            changes[line].append((place, added, label))
    dropped, padding = set(table.lines[~edits[0].kept].tolist()), ""
    for line, record, end in delimited.records(table.path, table.encoding, dialect):
        if line == table.header_line:
            padding = delimited.padding(delimited.split(record, dialect))
        if line in changes:
            cells = delimited.split(record, dialect)
            for place, added, label in changes[line]:
                quoted = not added and cells[place].lstrip(" ").startswith('"')
                cell = (padding if place else "") + _cell(label, dialect, quoted)
                cells[place : place + (not added)] = [cell]
            record = dialect.delimiter.join(cells)
        if line not in dropped:
            yield record + end


def _cell(label: object, dialect: type[csv.Dialect], quoted: bool) -> str:
    """A label as the dialect writes it: in quotes if it needs them, or replaces a `quoted` one."""
    text = spreadsheet.escape(values.to_text(label))
    splits = any(mark in text for mark in (dialect.delimiter, "\r", "\n"))
    if dialect.quoting == csv.QUOTE_NONE:
        if splits:
            raise ValueError(f"A file without quotes cannot hold the label {label!r}.")
        return text
    if not (quoted or splits or '"' in text or text.startswith(" ")):
        return text.replace("\\", "\\\\") if dialect.escapechar else text
    inner = re.sub(r'["\\]', r"\\\g<0>", text) if dialect.escapechar else text.replace('"', '""')
    return f'"{inner}"'


def _write(out: Path, like: tables.Table, texts: Iterable[str]) -> None:
    mark, codec = delimited.byte_order(like.path, like.encoding)
    try:
        with writing.creating(out) as file:
            file.write(mark)
            file.writelines(text.encode(codec) for text in texts)
    except UnicodeEncodeError as error:
        raise ValueError(
            f"A new label has {error.object[error.start]!r}, which the encoding {codec} lacks. "
            "Save the data as UTF-8."
        ) from None
