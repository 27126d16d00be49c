"""`report.html`: one self-contained page, whose size does not grow with the data."""

import functools
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from trev_jax.report import claims, confusions, crowds, curves, pictures
from trev_jax.report.findings import Findings
from trev_jax.transition import sampling
from trev_jax.transition.issues import SUGGESTION

_MAX_ROWS = 12
_MAX_PICTURES = 24
_OWN_COLUMNS = (
    "index",
    "given_label",
    "predicted_label",
    "label_quality",
    "is_label_issue",
    SUGGESTION,
)


def render(findings: Findings) -> str:
    """The page's HTML."""
    issues = findings.label_issues
    has_label = issues["given_label"].notna().to_numpy()
    labelled = issues[has_label]
    flags = labelled["is_label_issue"].to_numpy(bool)
    return _template().render(
        findings=findings,
        labelled=len(labelled),
        unlabelled=len(issues) - len(labelled),
        flagged=int(flags.sum()),
        figures=findings.figures,
        claims=claims,
        audited=findings.figures["wrong_share_interval"] is not None,
        confusions=_confusions(findings),
        suspects=_suspects(findings, labelled[flags] if flags.any() else labelled),
        by_class=_flag_rates(labelled["given_label"], flags),
        crowd=findings.consensus and crowds.page(findings.consensus),
        maps=_heat_maps(findings),
        close_up=_close_up(findings),
        stages=[(stage, curves.charts(stage, findings.history)) for stage in findings.stages],
    )


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trev_jax.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=_percent, thousands="{:,}".format, cut=_cut, decimal=_decimal
    )
    return environment.get_template("page.html.jinja")


def _percent(share: float) -> str:
    """One decimal, without rounding a rare thing to never or a likely one to certain."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def _decimal(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def _cut(value: Any, length: int) -> str:
    """Drops the middle of long text: the end is often what tells two names apart."""
    text = str(value)
    end = length // 3
    return text if len(text) <= length else f"{text[: length - end - 1]}…{text[-end:]}"


def _confusions(findings: Findings) -> list[dict[str, Any]]:
    interval = findings.transition_interval
    # A confusion estimated at zero still matters if the data cannot rule out a large one.
    weight = findings.transition
    if interval is not None:
        weight = np.maximum(weight, interval.mean(0))
    rows = [
        {
            "true": findings.classes[row],
            "given": findings.classes[column],
            "share": float(findings.transition[row, column]),
            "interval": None if interval is None else interval[:, row, column].tolist(),
        }
        for row, column in confusions.largest(weight, _MAX_ROWS)
    ]
    return sorted(rows, key=lambda row: -row["share"])


def _suspects(findings: Findings, issues: pd.DataFrame) -> list[dict[str, Any]]:
    suspects = []
    for row in issues.nsmallest(_MAX_PICTURES, "label_quality").to_dict("records"):
        example = findings.example(int(row["index"])) if findings.example else {}
        carried = [
            (name, cell)
            for name, cell in row.items()
            if name not in _OWN_COLUMNS and pd.notna(cell) and cell is not False
        ]
        suspect: dict[str, Any] = {"row": row, "carried": carried, "picture": None, "cells": []}
        if isinstance(example, np.ndarray):
            suspect["picture"] = pictures.thumbnail(example)
        else:
            suspect["cells"] = list(example.items())
        suspects.append(suspect)
    return suspects if suspects and suspects[0]["picture"] else suspects[:_MAX_ROWS]


def _flag_rates(groups: pd.Series, flags: np.ndarray) -> pd.DataFrame:
    """The share of flagged labels in each group, with Wilson's interval.

    Groups are ranked by the interval's low end, so that a few unlucky labels count for less.
    """
    codes, names = pd.factorize(groups)
    known = codes >= 0
    count = np.bincount(codes[known])
    flagged = np.bincount(codes[known & flags], minlength=len(names))
    low, high = sampling.wilson(flagged / count, count)
    rates = pd.DataFrame(
        {
            "name": names,
            "labels": count,
            "flagged": flagged,
            "share": flagged / count,
            "low": low,
            "high": high,
        }
    )
    return rates.sort_values(["low", "labels"], ascending=False)


def _heat_maps(findings: Findings) -> dict[str, pictures.HeatMap]:
    matrices = {
        "final": findings.transition,
        "true": findings.true_transition,
        "initial": findings.transition_initial,
        "slack": findings.slack,
    }
    return {
        name: pictures.heat_map(matrix, signed=name == "slack")
        for name, matrix in matrices.items()
        if matrix is not None
    }


def _close_up(findings: Findings) -> tuple[list[str], pictures.HeatMap] | None:
    """The part of a large T among the classes of its largest confusions."""
    if len(findings.classes) <= pictures.MAX_TABLE:
        return None
    pairs = confusions.largest(findings.transition, pictures.MAX_TABLE**2)
    chosen = list(dict.fromkeys(number for pair in pairs for number in pair))[: pictures.MAX_TABLE]
    if not chosen:
        return None
    part = findings.transition[np.ix_(chosen, chosen)]
    return [findings.classes[number] for number in chosen], pictures.heat_map(part)
