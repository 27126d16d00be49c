"""`review.xlsx` and `audit.xlsx`: rows to judge in a spreadsheet, whatever its language."""

import base64
import io
from typing import Any

import openpyxl
from openpyxl.drawing.image import Image
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from trev_jax.files import workbooks
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report.columns import CHANCE, CORRECTED, DROP, RESERVED
from trev_jax.review import trails
from trev_jax.review.worklist import Worklist

_PICTURE, _PICTURE_PIXELS, _POINTS_PER_PIXEL = "picture", 128, 0.75
_MAX_CELLS, _WIDEST = 30, 70


def render(worklist: Worklist) -> bytes:
    """The workbook's file."""
    book = openpyxl.Workbook()
    sheet, columns = book.active, _columns(worklist)
    sheet.title, sheet.freeze_panes = "Rows", "A2"
    workbooks.fill(sheet, 1, columns)
    for number, row in enumerate(zip(*columns.values(), strict=True), 2):
        workbooks.fill(sheet, number, row)
    earlier = worklist.with_trails(worklist.earlier)
    for number, row in enumerate(earlier.to_dict("records"), 2 + len(worklist.rows)):
        workbooks.fill(sheet, number, [row.get(name) for name in columns])

    letters = {name: get_column_letter(number) for number, name in enumerate(columns, 1)}
    wrapped, yellow = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", "FFF7E0")
    for name, cells in columns.items():
        longest = max(len(str(cell or "")) for cell in (name, *cells))
        width = 20 if name == _PICTURE else min(longest + 3, _WIDEST)
        sheet.column_dimensions[letters[name]].width = width
        sheet[f"{letters[name]}1"].font = Font(bold=True)
        for cell in sheet[letters[name]][1:] if longest > _WIDEST else ():
            cell.alignment = wrapped
    has_examples = any(card.cells or card.pictures for card in worklist.cards)
    # In data that is sorted by class, it would give a blind list's labels away.
    sheet.column_dimensions[letters["index"]].hidden = worklist.hints is None and has_examples
    for cell in sheet[letters[CORRECTED]][1:]:
        # As text, so that a typed 07 or 1/2 stays what it is.
        cell.fill, cell.number_format = yellow, "@"
    for number, card in enumerate(worklist.cards, 2):
        for url in card.pictures[:1]:
            sheet.add_image(_image(url), f"{letters[_PICTURE]}{number}")
            sheet.row_dimensions[number].height = _PICTURE_PIXELS * _POINTS_PER_PIXEL + 4

    choices = {DROP: '"yes"'}
    if not worklist.tags:  # A cell's list offers one choice, and tags are typed.
        classes = book.create_sheet("Classes")
        classes.sheet_state = "hidden"
        for number, name in enumerate(worklist.choices, 1):
            workbooks.fill(classes, number, [name])
        choices[CORRECTED] = f"Classes!$A$1:$A${len(worklist.choices)}"
    for name in choices.keys() & letters.keys():
        rule = DataValidation("list", choices[name], allow_blank=True)
        rule.add(f"{letters[name]}2:{letters[name]}{max(sheet.max_row, 2)}")
        sheet.add_data_validation(rule)
    return workbooks.content(book)


def _columns(worklist: Worklist) -> dict[str, list[Any]]:
    """The example comes before the answer if it is one cell, and after it if it is many."""
    rows = worklist.with_trails(worklist.rows)
    saved: dict[str, list[Any]] = {name: column.tolist() for name, column in rows.items()}
    answers = {name: saved.pop(name) for name in (CORRECTED, DROP) if name in saved}
    labels = {name: saved.pop(name) for name in ("given_label",) if name in saved}
    remarks: dict[str, list[Any]] = {}
    if worklist.hints is not None:
        words = trails.words(worklist.classes)
        labels[SUGGESTION] = [words[hint.suggested] for hint in worklist.hints]
        remarks[CHANCE] = [round(1 - hint.quality, 3) for hint in worklist.hints]
        remarks["remarks"] = ["; ".join(hint.remarks) for hint in worklist.hints]
    taken = {*saved, *RESERVED, *remarks, _PICTURE}
    example = {
        f"input_{name}" if name.lower() in taken else name: [
            card.cells[name] for card in worklist.cards
        ]
        for name in (list(worklist.cards[0].cells)[:_MAX_CELLS] if worklist.cards else ())
    }
    first: dict[str, list[Any]] = {"index": saved.pop("index")}
    if any(card.pictures for card in worklist.cards):
        first[_PICTURE] = [None] * len(worklist.cards)
    first |= example if len(example) == 1 else {}
    return first | labels | answers | remarks | example | saved


def _image(url: str) -> Image:
    image = Image(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    scale = _PICTURE_PIXELS / max(image.width, image.height)
    image.width, image.height = image.width * scale, image.height * scale
    return image
