"""Excel's `.xlsx` files: the rows of a sheet, and writing one whose text stays text."""

import contextlib
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from trev_jax.data.user import limits
from trev_jax.data.user.delimited import Row

_LONGEST_CELL = 32_767


@contextlib.contextmanager
def opened(path: Path, *, editable: bool = False) -> Iterator[tuple[Any, list[str]]]:
    """The first visible sheet that holds anything, and the names of the other visible ones."""
    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check(f"{path} unpacks to", unpacked, "bytes", limits.WORKBOOK_BYTES, "Use a CSV.")
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(path, read_only=not editable, data_only=not editable)
    except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
        raise ValueError(f"{path} cannot be read as .xlsx: {error}.") from None
    with contextlib.closing(book):
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        filled = [sheet for sheet in visible if any(any(cells) for _, cells in rows(sheet))]
        if not filled:
            raise ValueError(f"{path} is empty.")
        yield filled[0], [sheet.title for sheet in filled[1:]]


def rows(sheet: Any) -> Iterator[Row]:
    """The cells as text. Some programs store a wrong size of the sheet, so that is not used."""
    if hasattr(sheet, "reset_dimensions"):
        sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(min_row=1, min_col=1, values_only=True), 1):
        yield number, [_text(cell) for cell in cells]


def fill(sheet: Any, row: int, values: Iterable[Any], first_column: int = 1) -> None:
    """Writes cells, counted from 1. Text never becomes a formula."""
    for column, value in enumerate(values, first_column):
        if isinstance(value, str):
            text = ILLEGAL_CHARACTERS_RE.sub(" ", value)[:_LONGEST_CELL]
            sheet.cell(row, column).value = text or None
            sheet.cell(row, column).data_type = "s"
        else:
            sheet.cell(row, column).value = value


def content(book: Any) -> bytes:
    """The workbook's file."""
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
