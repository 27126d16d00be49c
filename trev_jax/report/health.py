"""The data's health at a glance: each kind of problem with its count, examples and next step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.checks import copies, outliers
from trev_jax.report.findings import Findings

# A class with fewer labels is thin.
THIN, _EXAMPLES = 20, 5


@dataclass(frozen=True)
class Problem:
    """One kind of problem.

    Attributes:
      title: What to call it.
      count: How many there are. None if that was not checked.
      examples: The worst few: the `index` of rows, or the names of columns or classes.
      next_step: What to do about them.
    """

    title: str
    count: int | None
    examples: Sequence[Any]
    next_step: str


def problems(findings: Findings) -> dict[str, Problem]:
    """By the name that each has in `results.json`."""
    issues, tagged = findings.label_issues, findings.tag_issues is not None
    scores = issues.get(outliers.SCORE, pd.Series(np.nan, issues.index))
    odd = issues.get(outliers.FLAG, scores > 0.5)
    wrong = issues["label_quality"][issues["is_label_issue"] & ~odd]
    labelled = issues["given_label"].notna().sum()
    sizes = {
        name: round(share["given"] * labelled)
        for name, share in findings.figures["class_shares"].items()
    }
    thin = sorted((name for name, size in sizes.items() if size < THIN), key=sizes.__getitem__)
    withheld = findings.scores.get("withheld_columns", ())

    def rows(worst_first: pd.Series | None) -> tuple[int | None, list[int]]:
        if worst_first is None:
            return None, []
        return len(worst_first), issues["index"][worst_first.nsmallest(_EXAMPLES).index].tolist()

    return {
        "wrong_labels": Problem(
            "Wrong labels", *rows(wrong), "Check the flagged ones, worst first, and correct them."
        ),
        "no_class": Problem(
            "Rows of no class",
            *rows(-scores[odd] if scores.notna().any() else None),
            'Answer "none of these" to leave one out, or add the class that is missing.',
        ),
        "copies": Problem(
            "Copies of other rows",
            *rows(_repeats(issues)),
            "Keep one of each set, and never put its rows on both sides of a test split.",
        ),
        "leaking_columns": Problem(
            "Leaking columns",
            len(withheld) if findings.searched_columns else None,
            withheld[:_EXAMPLES],
            "They were not learned from. Leave them out of your own models too.",
        ),
        "thin_classes": Problem(
            f"{'Tags' if tagged else 'Classes'} with under {THIN} labels",
            len(thin),
            thin[:_EXAMPLES],
            "Label more examples of them, or merge them with others.",
        ),
    }


def _repeats(issues: pd.DataFrame) -> pd.Series | None:
    """The copies that are not the first of their set. Those whose labels conflict get 0."""
    if copies.NEAR not in issues:
        return None
    first = issues[copies.NEAR].fillna(issues.get(copies.EXACT, issues[copies.NEAR]))
    agree = 1 - issues.get(copies.CONFLICT, 0 * issues["index"]).astype(int)
    return agree[(first != issues["index"]).fillna(False).astype(bool)]
