"""`report.html`: one self-contained page, whose size does not grow with the data."""

from typing import Any

import numpy as np
import pandas as pd

from trev_jax.checks import copies
from trev_jax.noise import sampling
from trev_jax.report import (
    annotators,
    claims,
    columns,
    curves,
    health,
    pictures,
    shares,
    tags,
    templates,
)
from trev_jax.report.cards import Card
from trev_jax.report.findings import Findings, largest_confusions

_MAX_ROWS = 12
_MAX_PICTURES = 24
_NOT_CARRIED = columns.RESERVED - {*copies.COLUMNS, columns.VOTES}


def render(findings: Findings) -> str:
    """The page's HTML."""
    issues = findings.label_issues
    has_label = issues["given_label"].notna().to_numpy()
    labelled = issues[has_label]
    flags = labelled["is_label_issue"].to_numpy(bool)

    def of_classes() -> dict[str, Any]:
        return {
            "tags": [],
            "confusions": _confusions(findings),
            "by_class": _flag_rates(labelled["given_label"], flags),
            "maps": _heat_maps(findings),
            "close_up": _close_up(findings),
        }

    return templates.render(
        "trev_jax.report",
        "page.html.jinja",
        findings=findings,
        labelled=len(labelled),
        unlabelled=len(issues) - len(labelled),
        flagged=int(flags.sum()),
        figures=findings.figures,
        claims=claims,
        audited=findings.figures["wrong_share_interval"] is not None,
        shares=shares.page(findings),
        health=health.problems(findings),
        suspects=_suspects(findings, labelled[flags] if flags.any() else labelled),
        crowd=findings.consensus and annotators.page(findings.consensus),
        stages=[(stage, curves.charts(stage, findings.history)) for stage in findings.stages],
        **(of_classes() if findings.tag_issues is None else _of_tags(findings)),
    )


def _of_tags(findings: Findings) -> dict[str, Any]:
    rates = tags.rates(findings.classes, findings.transition, findings.transition_interval)
    return {"tags": tags.ranked(rates, findings.figures["class_shares"]), "maps": {}}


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
        for row, column in largest_confusions(weight, _MAX_ROWS)
    ]
    return sorted(rows, key=lambda row: -row["share"])


def _suspects(findings: Findings, issues: pd.DataFrame) -> list[dict[str, Any]]:
    suspects = []
    for row in issues.nsmallest(_MAX_PICTURES, "label_quality").to_dict("records"):
        example = findings.example(int(row["index"])) if findings.example else {}
        carried = [
            (name, cell)
            for name, cell in row.items()
            if name not in _NOT_CARRIED and pd.notna(cell) and cell is not False
        ]
        card, against = Card.of(example, 192), row.get(columns.AGAINST)
        against = against if isinstance(against, str) else ""
        # The columns that speak against the label come first, since not all are shown.
        cells = sorted(
            card.cells.items(), key=lambda cell: f", {cell[0]}, " not in f", {against}, "
        )
        picture = next(iter(card.pictures), None)
        suspects.append(
            {"row": row, "carried": carried, "picture": picture, "cells": cells, "against": against}
        )
    only_pictures = suspects and suspects[0]["picture"] and not suspects[0]["cells"]
    return suspects if only_pictures else suspects[:_MAX_ROWS]


def _flag_rates(labels: pd.Series, flags: np.ndarray) -> pd.DataFrame:
    """The share of flagged labels in each class.

    Classes are ranked by the low end of Wilson's interval, so that a few labels count for less.
    """
    by_label = pd.Series(flags).groupby(labels.to_numpy(), sort=False)
    rates = by_label.agg(labels="size", flagged="sum", share="mean").reset_index(names="name")
    rates["low"] = sampling.wilson(rates["share"].to_numpy(), rates["labels"].to_numpy())[0]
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
    pairs = largest_confusions(findings.transition, pictures.MAX_TABLE**2)
    chosen = list(dict.fromkeys(number for pair in pairs for number in pair))[: pictures.MAX_TABLE]
    if not chosen:
        return None
    part = findings.transition[np.ix_(chosen, chosen)]
    return [findings.classes[number] for number in chosen], pictures.heat_map(part)
