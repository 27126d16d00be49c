"""What `diagnose` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trev_jax.core.annotations import Annotations
from trev_jax.core.checklist import NEEDS_AUDIT, Checklist
from trev_jax.core.learner import Trained
from trev_jax.core.noise_model import NoiseFit

# The estimates that the results show as tables, and not as a value beside an interval.
TABLES = {"transition", "class_shares", "group_shares"}


class Estimate(NamedTuple):
    """A number or an array, and the low and high ends of its 90% interval if it has one."""

    value: Any
    interval: Any = None


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """The posterior of the true classes, the noise model, and what is derived from them.

    Attributes:
      annotations: Those of all rows. An audit that does not look random has become corrections.
      fit: The noise model with its T, and the posterior of all rows.
      trained: The classifier.
      learned: The mask of the rows that the learner and the noise model got.
      saw_gold: Whether the learner trained on the gold labels, which then cannot test it.
      transition_initial: T̂, the learner's first estimate of T, if it made one.
      label_issues: A row for each example, in input order: `index`, `given_label`,
        `predicted_label`, `label_quality`, `is_label_issue` and `suggested_label`.
      estimates: By name, the results of the table in `noise/estimates.py`.
      wrong_share_range: (low, high), the shares of wrong labels that the data allow, if mistakes
        depend only on the class. With an audit it is `wrong_share_interval`.
      consensus: With votes, a `noise.consensus.Consensus`.
      checklist: With an audit, what `rows_to_check` reads.
      group_shares: With `by`: `class_shares` for each `group` and `class`, and the labels' share.
      group_differences: With `by`: for two groups and a class, the share in the `first` less that
        in the `second`, as `difference`, `low` and `high`.
      tag_issues: With tags, a row for each flagged example and doubtful `tag`, the worst first.
      notes: Sentences to read before trusting the result.
    """

    annotations: Annotations
    fit: NoiseFit
    trained: Trained
    learned: np.ndarray
    saw_gold: bool
    transition_initial: np.ndarray | None
    label_issues: pd.DataFrame
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    wrong_share_range: tuple[float, float] | None = None
    consensus: Any = None
    checklist: Checklist | None = None
    group_shares: pd.DataFrame | None = None
    group_differences: pd.DataFrame | None = None
    tag_issues: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()

    @property
    def classes(self) -> np.ndarray:
        """The labels, in the order of T's rows and columns. Or the tags."""
        return self.annotations.outputs

    @property
    def transition(self) -> np.ndarray:
        """(classes, classes); row i holds the chance of each label for true class i.

        With tags it is (tags, 2, 2), where 0 is "absent" and 1 is "present".
        """
        return self.estimates["transition"].value

    @property
    def transition_interval(self) -> np.ndarray | None:
        """(2, classes, classes), the low and high ends of 90% intervals."""
        return self.estimates["transition"].interval

    @property
    def wrong_share(self) -> float:
        """The share of wrong labels. Without an audit, only those that the model can see."""
        return self.estimates["wrong_share"].value

    @property
    def wrong_share_interval(self) -> tuple[float, float] | None:
        """(low, high) at 90%. None without an audit."""
        return self.estimates["wrong_share"].interval

    @property
    def class_shares(self) -> pd.DataFrame:
        """By class: its true `share`, and with an audit a 90% interval from `low` to `high`."""
        return shares_frame(self.figures["class_shares"], self.classes)

    def rows_to_check(self, target: float) -> np.ndarray:
        """Positions, the most doubted first. Once they are right, at most `target` is wrong.

        That holds at 90% confidence, for a share of all labels such as 0.05. It takes an audit.
        """
        if self.checklist is None:
            raise ValueError(NEEDS_AUDIT)
        return self.checklist.to_reach(target)

    @property
    def label_quality(self) -> np.ndarray:
        """Each label's chance of being right, or NaN for none."""
        return self.label_issues["label_quality"].to_numpy(float)

    @property
    def check_next(self) -> list[int]:
        """The positions of the 20 rows that are most worth checking next."""
        quality = self.label_quality
        gold = self.annotations.certain
        rows = np.flatnonzero(~np.isnan(quality) & (gold.answers == -1))
        return rows[np.argsort(quality[rows], kind="stable")[:20]].tolist()

    @property
    def figures(self) -> dict[str, Any]:
        """The estimates other than T, under the names that `results.json` gives them."""
        figures: dict[str, Any] = {}
        for name, (value, interval) in self.estimates.items():
            if name not in TABLES:
                figures |= {name: value, f"{name}_interval": interval}
        shares, ends = self.estimates["class_shares"]
        lows, highs = [[None] * len(shares)] * 2 if ends is None else ends.tolist()
        given = self.annotations.label_shares
        columns = self.classes.tolist(), shares.tolist(), lows, highs, given.tolist()
        figures["class_shares"] = {
            str(name): dict(zip(("share", "low", "high", "given"), row, strict=True))
            for name, *row in zip(*columns, strict=True)
        }
        figures["wrong_share_range"] = self.wrong_share_range
        if (predicted := self.trained.held_out) is not None:
            agrees = predicted == self.fit.model.labels
            figures["held_out_agreement"] = float(agrees[predicted >= 0].mean())
        return figures

    def __repr__(self) -> str:
        figures = {name: value for name, value in self.figures.items() if name not in TABLES}
        return f"Diagnosis(classes={self.classes!r}, transition={self.transition!r}, {figures})"


def shares_frame(figure: Mapping[str, Any], classes: np.ndarray) -> pd.DataFrame:
    """`Diagnosis.class_shares` from the entry of that name in `results.json`."""
    rows = [figure[str(name)] for name in classes.tolist()]
    return pd.DataFrame(rows, pd.Index(classes, name="class"), ["share", "low", "high"], float)


def is_undecided(low: float, high: float) -> bool:
    """Whether a range of wrong labels is too wide for a guess within it to mean anything."""
    return high - low > max(0.1, low)
