"""`review.html` and `audit.html`: the pages on which a person judges rows."""

import hashlib
import json
from typing import Any

import pandas as pd

from trev_jax.data.user import corrections
from trev_jax.io import spreadsheet
from trev_jax.report import templates
from trev_jax.report.sheet import Sheet

# In the head of every such page.
MARK = '<meta name="generator" content="trev_jax">'


def render(sheet: Sheet) -> str:
    """The page's HTML."""
    numbers = {name: number for number, name in enumerate(sheet.classes)}
    answers = [numbers.get(name) for name in sheet.rows[corrections.COLUMN]]
    hints: list[Any] = [own._asdict() for own in sheet.hints or ()] or [{}] * len(answers)
    rows = [
        {
            "saved": saved,
            "pictures": card.pictures,
            "cells": list(card.cells.items()),
            "answer": answer,
            **hint,
        }
        for saved, card, answer, hint in zip(
            _escaped(sheet.rows), sheet.cards, answers, hints, strict=True
        )
    ]
    # Answers are kept by row under this name. A sample that is extended keeps its first draw.
    first = sheet.rows[:1].drop(columns=corrections.COLUMN) if sheet.hints is None else sheet.rows
    identity = json.dumps(
        [sheet.title, list(sheet.classes), _escaped(first), _escaped(sheet.earlier)]
    )
    data = {
        "key": f"trev_jax {hashlib.sha256(identity.encode()).hexdigest()[:16]}",
        "blind": sheet.hints is None,
        "classes": list(sheet.classes),
        "savedClasses": [spreadsheet.escape(name) for name in sheet.classes],
        "header": [spreadsheet.escape(name) for name in sheet.rows],
        "answerColumn": corrections.COLUMN,
        "dropColumn": corrections.DROP,
        "savedAs": sheet.saved_as,
        "earlier": _escaped(sheet.earlier),
        "rows": rows,
    }
    return templates.get("review.html.jinja").render(sheet=sheet, data=data, mark=MARK)


def _escaped(frame: pd.DataFrame) -> list[list[str]]:
    return [list(map(spreadsheet.escape, row)) for row in frame.to_numpy(object).tolist()]
