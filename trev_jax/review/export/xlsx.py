"""Editing a workbook's XML. Loading and saving it would round numbers, and lose charts and more."""

import copy
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from openpyxl.formula.translate import Translator
from openpyxl.utils import coordinate_to_tuple, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from trev_jax.files import tables, values, workbooks
from trev_jax.review.export.edit import Edit
from trev_jax.review.export.xlsx_deletion import Deletion
from trev_jax.review.export.xlsx_package import Package, child, descendants, name, new

# The parts that belong to one sheet, and name its rows.
_ATTACHED = ("comments", "threadedComment", "vmlDrawing", "drawing", "table")
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def write(table: tables.Table, edits: Sequence[Edit], out: Path) -> None:
    """Writes the edited copy of an `.xlsx`."""
    assert table.lines is not None
    try:
        with zipfile.ZipFile(table.path) as archive:
            package = Package(archive)
            sheet = _Sheet(package.tree(package.sheets()[table.sheet]))
            for edit in edits:
                _relabel(sheet, table, edit)
            if dropped := table.lines[~edits[0].kept].tolist():
                _delete(package, sheet, Deletion(table.sheet, dropped))
            if dropped or any(edit.labels for edit in edits):
                _recalculate(package, table.sheet)
            package.write(out)
    except ValueError as error:
        raise ValueError(
            f"{table.path} cannot be copied: {error}. Change that, or export to another format."
        ) from None


class _Sheet:
    """A worksheet's rows by number. Rows and cells are given the addresses that they may omit."""

    def __init__(self, root: Element) -> None:
        self.root, self.data = root, next(descendants(root, "sheetData"))
        self.rows: dict[int, Element] = {}
        number = 0
        for row in self.data:
            number = int(float(row.get("r", number + 1)))
            self.rows[number], address = row, None
            row.set("r", str(number))
            for cell in _cells(row):
                if "r" not in cell.attrib:
                    column = coordinate_to_tuple(address)[1] + 1 if address else 1
                    cell.set("r", f"{get_column_letter(column)}{number}")
                address = cell.get("r")
        merges = child(root, "mergeCells")
        self.merged = [CellRange(area.get("ref")) for area in ([] if merges is None else merges)]

    def cell(self, number: int, column: int) -> Element:
        """A cell, which is made if it is missing."""
        if number not in self.rows:
            self.rows[number] = new(self.data, "row", r=str(number))
            self.data[:] = [self.rows[key] for key in sorted(self.rows)]
        row, address = self.rows[number], f"{get_column_letter(column)}{number}"
        place = sum(coordinate_to_tuple(cell.get("r"))[1] < column for cell in _cells(row))
        if place == len(row) or row[place].get("r") != address:
            row.insert(place, new(row, "c", r=address))
            row.attrib.pop("spans", None)
        return row[place]


def _cells(row: Element) -> list[Element]:
    return [cell for cell in row if name(cell) == "c"]


def _relabel(sheet: _Sheet, table: tables.Table, edit: Edit) -> None:
    assert table.lines is not None
    lines, column = table.lines.tolist(), table.column(edit.column) + 1
    labels = {lines[row]: label for row, label in edit.labels.items()}
    if edit.column not in table.frame:
        labels[table.header_line] = edit.column
        if (dimension := child(sheet.root, "dimension")) is not None:
            size = CellRange(dimension.get("ref"))
            size.expand(right=max(column - size.max_col, 0))
            dimension.set("ref", size.coord)
    for area in sheet.merged:
        shared = area.min_row < area.max_row or area.min_col < column
        rows = range(area.min_row, area.max_row + 1)
        if shared and area.min_col <= column <= area.max_col and any(row in labels for row in rows):
            raise ValueError(f"a label to be changed lies in the merged cells {area.coord}")
    cells = {line: sheet.cell(line, column) for line in labels}
    if any(child(cell, "f") is not None for cell in cells.values()):
        _unshare_formulas(sheet.root)
    templates = {label: sheet.cell(lines[row], column) for label, row in edit.template_rows.items()}
    templates = {
        label: copy.deepcopy(cell) for label, cell in templates.items() if child(cell, "f") is None
    }
    numeric = {cell.get("t", "n") for cell in templates.values()} == {"n"}
    for line, cell in cells.items():
        if (content := templates.get(labels[line])) is None:
            content = _literal(cell, labels[line], numeric)
        cell[:] = copy.deepcopy(content)
        cell.attrib = {key: cell.attrib[key] for key in ("r", "s") if key in cell.attrib}
        cell.set("t", content.get("t", "n"))


def _literal(relative: Element, label: Any, numeric: bool) -> Element:
    """A cell that holds a label. Among `numeric` ones, a label that reads as a number is one."""
    text = values.to_text(label)
    number = re.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d{0,5}[1-9])?", text)
    if number and (numeric or not isinstance(label, str)):
        cell = new(relative, "c", t="n")
        cell.append(new(relative, "v", text))
    else:
        cell = new(relative, "c", t="inlineStr")
        cell.append(new(relative, "is"))
        cell[0].append(new(relative, "t", workbooks.escape(text), **{"xml:space": "preserve"}))
    return cell


def _unshare_formulas(root: Element) -> None:
    """Gives each cell its own formula, where one is written once for a whole area."""
    shared = {}
    for cell in descendants(root, "c"):
        if (formula := child(cell, "f")) is not None and formula.get("t") == "shared":
            if formula.text:
                shared[formula.get("si")] = Translator(f"={formula.text}", cell.get("r"))
            else:
                formula.text = shared[formula.get("si")].translate_formula(cell.get("r"))[1:]
            for key in ("t", "si", "ref"):
                formula.attrib.pop(key, None)


def _delete(package: Package, sheet: _Sheet, deletion: Deletion) -> None:
    _unshare_formulas(sheet.root)
    for area in sheet.merged:
        # The first cell holds the value of all, so it moves to the top row that stays.
        rows = (row for row in range(area.min_row, area.max_row + 1) if not deletion.deletes(row))
        if (top := next(rows, area.min_row)) != area.min_row:
            first, cell = sheet.cell(area.min_row, area.min_col), sheet.cell(top, area.min_col)
            cell.attrib, cell[:] = first.attrib | {"r": cell.attrib["r"]}, first
    sheet.data[:] = [row for key, row in sorted(sheet.rows.items()) if not deletion.deletes(key)]
    for row in sheet.data:
        row.set("r", number := str(deletion.moved(int(row.attrib["r"]))))
        for cell in _cells(row):
            cell.set("r", cell.attrib["r"].rstrip("0123456789") + number)

    sheets = package.sheets()
    edited = sheets.pop(deletion.title)
    for part in (edited, *package.related(edited, *_ATTACHED).values()):
        deletion.apply(package.tree(part), local=True)
    referring = [part for part in sheets.values() if b"!" in package.read(part)]
    for part in referring:
        _unshare_formulas(package.tree(part))
    caches = [part for part in package.parts("pivotCache") if "Definition" in part]
    for part in (package.workbook, *referring, *package.parts("charts"), *caches):
        deletion.apply(package.tree(part), local=False)
    _clear_unused_strings(package, sheet, [package.read(part) for part in sheets.values()])


def _clear_unused_strings(package: Package, sheet: _Sheet, others: list[bytes]) -> None:
    """Empties the shared strings that no cell uses, so that a dropped row's text is really gone."""
    cells = (cell for row in sheet.data for cell in row if cell.get("t") == "s")
    used = {int(value.text) for cell in cells for value in descendants(cell, "v") if value.text}
    # Any whole number in another sheet may be the number of a string.
    used |= {int(number) for xml in others for number in re.findall(rb"v>\s*(\d+)\s*<", xml)}
    for part in package.related(package.workbook, "sharedStrings").values():
        for number, text in enumerate(descendants(package.tree(part), "si")):
            if number not in used:
                text[:] = [new(text, "t")]


def _recalculate(package: Package, title: str) -> None:
    """Has a spreadsheet compute the formulas anew, and the order in which it does so.

    Not every program obeys, so a sheet that draws on the table loses its saved results.
    """
    # By the sheet's title, a table's column or a defined name.
    names = descendants(package.tree(package.workbook), "definedName")
    marks = [title.replace("'", "''"), "[", *(defined.attrib["name"] for defined in names)]
    for sheet, part in package.sheets().items():
        if sheet != title and b"f>" in package.read(part):
            root = package.tree(part)
            if any(mark in (f.text or "") for f in descendants(root, "f") for mark in marks):
                for cell in descendants(root, "c"):
                    if (formula := child(cell, "f")) is not None:
                        cell[:] = [formula]
    for part in package.related(package.workbook, "calcChain").values():
        package.remove(part)
    root = package.tree(package.workbook)
    if (calculation := child(root, "calcPr")) is None:
        last = max(place for place, inner in enumerate(root) if name(inner) in _BEFORE_CALCULATION)
        root.insert(last + 1, calculation := new(root, "calcPr"))
    calculation.set("fullCalcOnLoad", "1")
