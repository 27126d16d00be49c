"""`review.html` and `audit.html`: the pages on which a person judges rows."""

import functools
import hashlib
import json
import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from trev_jax import spreadsheet
from trev_jax.core.tag_sets import NO_TAGS
from trev_jax.report import templates
from trev_jax.report.cards import Card
from trev_jax.report.columns import CHANCE, CORRECTED, DRAW, DROP, KEY, TRAIL
from trev_jax.review import corrections, trails
from trev_jax.review.worklist import VERSION, Worklist

# In the head of every such page.
MARK = '<meta name="generator" content="trev_jax">'
_COLUMNS = {"answer": CORRECTED, "drop": DROP, "trail": TRAIL, "key": KEY, "draw": DRAW}
_COLUMNS |= {"chance": CHANCE}


def render(worklist: Worklist, replaced: str = "") -> str:
    """The page's HTML. If it extends the `replaced` page, it finds that one's answers."""
    blind, classes = worklist.hints is None, [] if worklist.tags else list(worklist.classes)
    words, on_page = trails.words(classes), functools.partial(_on_page, worklist)
    hints = [
        hint._asdict() | {"given": on_page(hint.given), "suggested": on_page(hint.suggested)}
        for hint in worklist.hints or ()
    ] or [{}] * len(worklist.rows)
    details = worklist.earlier_details
    known = [{"given": on_page(row.given), "audited": row.audited} for row in details]
    data: dict[str, Any] = {
        "key": _storage_key(worklist),
        "blind": blind,
        "classes": classes,
        "tags": list(worklist.tags),
        "noTags": NO_TAGS,
        "words": {on_page(answer): word for answer, word in words.items()},
        "savedWords": {on_page(answer): spreadsheet.escape(word) for answer, word in words.items()},
        "header": [spreadsheet.escape(name) for name in worklist.rows],
        "columns": _COLUMNS,
        "yes": corrections.YES,
        "no": corrections.NO,
        "steps": worklist.steps._asdict(),
        "version": VERSION,
        "rows": _rows(worklist, worklist.rows, worklist.cards, hints),
        "earlier": _rows(worklist, worklist.earlier, [row.card for row in details], known),
        "flagged": list(worklist.flagged) if classes else [],
        "keys": _keys(classes) if blind and classes else list("123456789"[: len(worklist.tags)]),
    }
    before = _data(replaced)
    if before and before["classes"] == data["classes"] and _drawn(before) <= _drawn(data):
        data["key"] = before["key"]
    return templates.render(
        "trev_jax.review", "review.html.jinja", worklist=worklist, data=data, mark=MARK
    )


def written_answers(page: str) -> dict[int, str]:
    """The answers that an audit's page was written with, by index."""
    data = _data(page)
    words = data.get("words") or {str(n): name for n, name in enumerate(data.get("classes", ()))}
    rows = [row for row in data.get("rows", ()) if row["answer"] is not None]
    answers = {int(row["saved"][0]): row["answer"] for row in rows}
    return {
        row: said if isinstance(said, str) else words[str(said)] for row, said in answers.items()
    }


def _on_page(worklist: Worklist, answer: int) -> int | str:
    """An answer as the page has it. Browsers have stored a drop as -1.

    A set of tags goes by its name, since the page makes new ones.
    """
    if worklist.tags and answer >= 0:
        return worklist.classes[answer]
    return -1 if answer == trails.DROP else answer


def _rows(
    worklist: Worklist,
    lines: pd.DataFrame,
    cards: Sequence[Card | None],
    more: Sequence[dict[str, Any]],
) -> list[dict[str, Any]]:
    rows = []
    for saved, card, known in zip(_escaped(lines), cards, more, strict=True):
        trail = [_on_page(worklist, said) for said in worklist.trails.get(int(saved[0]), ())]
        example = {"pictures": card.pictures, "cells": list(card.cells.items())} if card else {}
        answered = {"answer": trail[-1], "trail": trail} if trail else {"answer": None}
        rows.append({"saved": saved, **answered, **example, **known})
    return rows


def _storage_key(worklist: Worklist) -> str:
    """The name under which a browser keeps the answers. An extended sample keeps its first draw."""
    blind = worklist.hints is None
    first = worklist.rows[:1].drop(columns=CORRECTED) if blind else worklist.rows
    names = list(worklist.tags or worklist.classes)
    parts = [worklist.title, names, _escaped(first), _escaped(worklist.earlier)]
    # An answer that was changed and changed back leaves the rows as they were two rounds ago.
    changed = [] if blind else sorted(item for item in worklist.trails.items() if len(item[1]) > 2)
    identity = json.dumps([*parts, *changed])
    return f"trev_jax {hashlib.sha256(identity.encode()).hexdigest()[:16]}"


def _data(page: str) -> dict[str, Any]:
    script = re.search(r'<script id="data"[^>]*>(.*?)</script>', page) if MARK in page else None
    return json.loads(script[1]) if script else {}


def _drawn(data: dict[str, Any]) -> set[tuple[str, str]]:
    """The index and the tag of each row on an audit's page."""
    return {(row["saved"][0], row["saved"][-1]) for row in data["rows"]}


def _keys(classes: Sequence[str]) -> list[str]:
    """The key of each class: the digit in its name, if any. Longer numbers are typed in full."""
    numbered = [re.fullmatch(r"[^\d-]*0*([0-9])(\.0+)?\D*", name) for name in classes]
    if len(digits := dict.fromkeys(match[1] for match in numbered if match)) == len(classes):
        return list(digits)
    if len(classes) > 9 or pd.to_numeric(pd.Series(classes), errors="coerce").notna().all():
        return []
    free = (digit for digit in "123456789" if digit not in classes)
    return [name if re.fullmatch("[0-9]", name) else next(free) for name in classes]


def _escaped(frame: pd.DataFrame) -> list[list[str]]:
    return [list(map(spreadsheet.escape, row)) for row in frame.to_numpy(object).tolist()]
