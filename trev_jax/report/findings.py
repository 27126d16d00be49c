"""What a run found, in the form that the result files and the page are written from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from trev_jax.core.checklist import NEEDS_AUDIT, Checklist
from trev_jax.core.diagnosis import Diagnosis
from trev_jax.noise.consensus import Consensus
from trev_jax.report.columns import TO_CHECK

# An example as its owner knows it: a uint8 picture (height, width, channels), or a row's cells.
Example = np.ndarray | Mapping[str, str | np.ndarray]


@dataclass(frozen=True)
class Findings:
    """The outcome of one run. Matrices are (classes, classes), with true classes as rows.

    Attributes:
      title: The name of the data.
      method: The method's name.
      seed: The run's seed.
      classes: The class names.
      transition: The valid estimate of T.
      label_issues: A row for each example, in input order: `index`, `given_label` (missing where
        it had none), `predicted_label`, `label_quality` (NaN without a label), `is_label_issue`,
        then `suggested_label` and any columns to carry along, such as an id.
      transition_initial: T̂, the first estimate.
      slack: ΔT, for a method that has a T of its own.
      transition_interval: (2, classes, classes), the low and high ends of 90% intervals.
      true_transition: The T that made the noise, where it is known.
      stages: `name`, `epochs`, `best_epoch` (from 1) and `seconds` of each stage.
      history: The lines of `metrics.jsonl`: `stage`, `epoch` (from 1), `train_loss`,
        `validation_loss`, `validation_error`, and where they are known `test_accuracy`,
        `transition_error` and `transition_error_raw`.
      scores: Further entries of `results.json`, such as `test_accuracy` and `transition_error`.
      example: Looks up an example by its `index`.
      consensus: What the votes add up to, if the annotators are known.
      notes: Sentences that the reader should see before trusting the result.
      figures: The estimates, such as `wrong_share`, from `Diagnosis.figures`.
      checked: The numbers of rows `audited` and `corrected`, and of each the `_wrong` ones.
      check_next: The `index` of the rows that are most worth checking next.
      lists: The files in which a person can judge the worst rows, by name.
      checklist: With an audit, what says which rows to check.
      target_wrong: The share of wrong labels that the user asked to reach, or 0.
      group_shares: As in `Diagnosis`.
      group_differences: The same.
      answers: The labels that were not spelled as a declared class. See `Labels`.
      tag_issues: As in `Diagnosis`. With it, the classes are tags, and T is (tags, 2, 2).
      searched_columns: Whether the columns were searched for leaks.
    """

    title: str
    method: str
    seed: int
    classes: Sequence[str]
    transition: np.ndarray
    label_issues: pd.DataFrame
    transition_initial: np.ndarray | None = None
    slack: np.ndarray | None = None
    transition_interval: np.ndarray | None = None
    true_transition: np.ndarray | None = None
    stages: Sequence[Mapping[str, Any]] = ()
    history: Sequence[Mapping[str, Any]] = ()
    scores: Mapping[str, Any] = field(default_factory=dict)
    example: Callable[[int], Example] | None = None
    consensus: Consensus | None = None
    notes: Sequence[str] = ()
    figures: Mapping[str, Any] = field(default_factory=dict)
    checked: Mapping[str, int] = field(default_factory=dict)
    check_next: list[int] = field(default_factory=list)
    lists: Mapping[str, bytes] = field(default_factory=dict)
    checklist: Checklist | None = None
    target_wrong: float = 0.0
    group_shares: pd.DataFrame | None = None
    group_differences: pd.DataFrame | None = None
    answers: pd.DataFrame | None = None
    tag_issues: pd.DataFrame | None = None
    searched_columns: bool = False

    @classmethod
    def of(cls, diagnosis: Diagnosis, title: str, method: str, seed: int = 0) -> Self:
        """The findings of a diagnosis, with all that it knows."""
        annotations, first = diagnosis.annotations, diagnosis.transition_initial
        if annotations.votes and annotations.votes.several:
            first = None  # It is the T of the aggregated labels, which is not reported.
        return cls(
            title,
            method,
            seed,
            [str(name) for name in diagnosis.classes.tolist()],
            diagnosis.transition,
            diagnosis.label_issues,
            transition_initial=first,
            slack=None if first is None else diagnosis.transition - first,
            transition_interval=diagnosis.transition_interval,
            stages=diagnosis.trained.stages,
            scores=diagnosis.trained.facts,
            consensus=diagnosis.consensus,
            notes=diagnosis.notes,
            figures=diagnosis.figures,
            checked=annotations.gold.counts(annotations.labels),
            check_next=diagnosis.check_next,
            checklist=diagnosis.checklist,
            group_shares=diagnosis.group_shares,
            group_differences=diagnosis.group_differences,
            tag_issues=diagnosis.tag_issues,
        )

    def with_target(self, target: float) -> Self:
        """With the rows marked that must be checked to leave at most this share wrong."""
        if self.checklist is None:
            return replace(self, notes=[*self.notes, NEEDS_AUDIT])
        marks = self.label_issues["index"].isin(self.checklist.to_reach(target))
        issues = self.label_issues.assign(**{TO_CHECK: marks})
        return replace(self, label_issues=issues, target_wrong=target)


def largest_confusions(matrix: np.ndarray, count: int) -> list[tuple[int, int]]:
    """(row, column) of the largest off-diagonal entries of T, without those that round to 0.0%."""
    rows, columns = np.nonzero((matrix >= 0.0005) & ~np.eye(len(matrix), dtype=bool))
    order = np.argsort(-matrix[rows, columns], kind="stable")[:count]
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def records(frame: pd.DataFrame) -> list[Any]:
    """The rows as dicts for JSON or a template, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
