"""Rows to judge as tasks for Label Studio, and the labelling configuration that goes with them."""

import json
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trev_jax.report.columns import CORRECTED, DROP, RESERVED
from trev_jax.review import trails
from trev_jax.review.label_studio import HINT, PICTURE, TEXT
from trev_jax.review.worklist import Worklist

_ANSWERS = (CORRECTED, DROP)


def tasks(worklist: Worklist) -> str:
    """A task for each row. One that has an answer already comes with it, so that it is exported."""
    made, words = [], trails.words(worklist.classes)
    parts = map(worklist.with_trails, (worklist.rows, worklist.earlier))
    rows = [row for part in parts for row in part.to_dict("records")]
    for number, row in enumerate(rows):
        # Label Studio has an `id` of its own, and the row is found by its index and key.
        data = {k: v for k, v in row.items() if k in RESERVED and k not in _ANSWERS}
        data |= {TEXT: "Decided in an earlier round.", PICTURE: "", HINT: ""}
        task: dict[str, Any] = {"data": data}
        if number < len(worklist.cards):
            card = worklist.cards[number]
            data |= {TEXT: card.text, PICTURE: "".join(card.pictures[:1])}
            if worklist.hints is not None:
                hint = worklist.hints[number]
                given, suggested = words[hint.given], words[hint.suggested]
                data[HINT] = " · ".join([f"Labelled {given}, may be {suggested}", *hint.remarks])
        if answers := [_choice(name, row[name]) for name in _ANSWERS if row.get(name)]:
            task["annotations"] = [{"result": answers}]
        made.append(task)
    return json.dumps(made, ensure_ascii=False, indent=1) + "\n"


def configuration(worklist: Worklist) -> str:
    """The XML for the project's Labeling Interface."""
    view = Element("View")
    if any(card.pictures for card in worklist.cards):
        SubElement(view, "Image", name=PICTURE, value=f"${PICTURE}", maxWidth="400px")
    SubElement(view, "Text", name=TEXT, value=f"${TEXT}")
    if worklist.hints is not None:
        SubElement(view, "Header", value=f"${HINT}")
    layout = "select" if len(worklist.classes) > 12 else "inline"
    classes = SubElement(view, "Choices", name=CORRECTED, toName=TEXT, layout=layout)
    for name in worklist.choices:
        # In a value, $ begins the name of a variable. An alias is not shown, and is exported as is.
        alias = {"alias": name} if "$" in name else {}
        shown = name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
        SubElement(classes, "Choice", {"value": shown, **alias})
    if worklist.hints is not None:
        SubElement(SubElement(view, "Choices", name=DROP, toName=TEXT), "Choice", value="drop")
    indent(view)
    return tostring(view, "unicode") + "\n"


def _choice(name: str, value: str) -> dict[str, Any]:
    choices = ["drop" if name == DROP else value]
    return {"from_name": name, "to_name": TEXT, "type": "choices", "value": {"choices": choices}}
