"""Results in a notebook: the report as their picture, and a call for each plot.

Matplotlib is imported where it is used, since it is slow to load.
"""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import pandas as pd

from trev_jax.core.checklist import NEEDS_AUDIT
from trev_jax.report import page
from trev_jax.report.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NO_ROWS = "A stored model does not know its rows. Fit it again."


class Shown(NamedTuple):
    """What a result has to show.

    Attributes:
      classes: The classes, or the tags.
      transition: T.
      interval: The ends of its intervals, or None.
      worst: Gives so many rows of the list of issues, the worst first.
      effort: With an audit, the points of `Checklist.curve`.
      page: Gives the report's HTML.
    """

    classes: Sequence[Any]
    transition: Any
    interval: Any
    worst: Callable[[int], pd.DataFrame] | None = None
    effort: Sequence[Mapping[str, float]] | None = None
    page: Callable[[], str] | None = None

    @classmethod
    def of(cls, findings: Findings, names: Mapping[str, str]) -> Self:
        """`names` says what a result calls the things that the report knows as files or flags."""

        def render() -> str:
            text = page.render(findings)
            for file, name in names.items():  # A user's own text is escaped, and cannot match.
                text = text.replace(f"<code>{file}</code>", f"<code>{name}</code>")
            return text

        issues = findings.label_issues
        return cls(
            findings.classes,
            findings.transition,
            findings.transition_interval,
            lambda count: issues[issues["label_quality"].notna()].nsmallest(count, "label_quality"),
            findings.checklist.curve() if findings.checklist else None,
            render,
        )


def attribute_names(suffix: str = "") -> dict[str, str]:
    """For `Shown.of`: the attributes of a result, which an estimator ends with a `suffix`."""
    tables = ("label_issues", "tag_issues", "transition", "group_shares", "group_differences")
    names = {f"{name}.csv": name + suffix for name in tables}
    votes = f"consensus{suffix}." if suffix else ""
    return names | {
        "results.json": f"class_shares{suffix}",
        "--target-wrong": "rows_to_check",
        "consensus.csv": f"{votes}labels",
        "annotators.csv": f"{votes}annotators",
        "annotator_comparisons.csv": f"{votes}comparisons",
    }


class Displayed:
    """A result that a notebook shows as the report, and that plots itself."""

    def _shown(self) -> Shown:
        raise NotImplementedError

    def plot_transition(self, ax: Axes | None = None) -> Axes:
        """Draws T, on `ax` or in a new figure, and returns the axes."""
        from trev_jax.report import plots

        shown = self._shown()
        return plots.transition(shown.classes, np.asarray(shown.transition), shown.interval, ax)

    def plot_examples(self, X: Any, count: int = 12, axes: Any = None) -> np.ndarray:
        """Draws the examples whose labels are most likely wrong, and returns the array of axes.

        Args:
          X: The examples in the order of the labels: pictures, sentences, or rows of a table.
          count: How many to draw in a new figure.
          axes: Axes to draw on instead, one for each example.
        """
        from trev_jax.report import plots

        if (worst := self._shown().worst) is None:
            raise ValueError(_NO_ROWS)
        if (count := count if axes is None else np.size(axes)) < 1:
            raise ValueError(f"count must be 1 or more; it is {count}.")
        rows = worst(count)
        if (last := rows["index"].astype(int).max()) >= (
            X.shape[0] if hasattr(X, "shape") else len(X)
        ):
            raise ValueError(f"X lacks the row {last:,}. Give all examples that were judged.")
        return plots.examples(rows, X, axes)

    def plot_effort(self, ax: Axes | None = None) -> Axes:
        """Draws how many wrong labels are left after checking so many rows. It takes an audit."""
        from trev_jax.report import plots

        if not (shown := self._shown()).effort:
            raise ValueError(NEEDS_AUDIT if shown.worst else _NO_ROWS)
        return plots.effort(shown.effort, ax)

    def _repr_html_(self) -> str | None:
        """The report in a frame, which keeps its styles from the notebook and runs no script."""
        if (render := self._shown().page) is None:
            return None
        style = "width:100%;height:720px;border:1px solid #dfe3ea;resize:vertical"
        text = html.escape(render())
        return f'<iframe sandbox title="Label report" style="{style}" srcdoc="{text}"></iframe>'
