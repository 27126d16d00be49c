"""People's answers from any number of files, and the rows on which they disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from trev_jax.core import labels
from trev_jax.core.labels import NO_CLASS, UNCLEAR
from trev_jax.files import tables
from trev_jax.review import trails
from trev_jax.review.trails import DROP, KEEP, Trail


class Decisions(NamedTuple):
    """For each example: its class number, `UNCLEAR`, `NO_CLASS` or -1, and whether to drop it."""

    classes: np.ndarray
    dropped: np.ndarray


@dataclass(frozen=True)
class Answers:
    """The answers in one file.

    Attributes:
      table: The file's content.
      entries: Each `answer`, its `trail`, the `row` of the data that it is about, and its `line`
        in `table`. See `trails.py`.
      sample: For an audit, the row of each line. An audit says what a row's class is, and not
        whether to keep the row.
      notes: On the answers that later ones replaced.
    """

    table: tables.Table
    entries: pd.DataFrame
    sample: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    @property
    def path(self) -> Path:
        return self.table.path

    def latest(self, times: pd.Series, classes: np.ndarray) -> Self:
        """With only each row's latest answers, by the time of each line."""
        when = times.iloc[self.entries["line"]].set_axis(self.entries.index)
        replaced = when < when.groupby(self.entries["row"]).transform("max")
        entries = _concatenated([self])
        overruled = _conflicting(entries) & entries["row"].isin(entries["row"][replaced])
        lines = _describe_by_row(entries[overruled], classes)
        note = f"Of the answers that differ in {self.path.name}, the latest counts: "
        notes = (*self.notes, f"{note}{'. '.join(lines)}.") if lines else self.notes
        return replace(self, entries=self.entries[~replaced].reset_index(drop=True), notes=notes)


def decide(files: Sequence[Answers], given: labels.Labels) -> Decisions:
    """The decisions of all `files` together. If answers disagree, it raises and lists the rows."""
    size = len(given.codes)
    decided = Decisions(np.full(size, -1, np.int32), np.zeros(size, bool))
    if not files:
        return decided
    entries = _concatenated(files)
    entries = entries[~_replaced(entries)]
    if len(disputed := entries[_conflicting(entries)]):
        lines = _describe_by_row(disputed, given.classes)
        count = f"{len(lines):,} rows" if len(lines) > 1 else "one row"
        of_audit = disputed["is_audit"].all()
        page, flag = ("audit.html", "--audit") if of_audit else ("review.html", "--corrections")
        raise ValueError(
            f'The answers disagree on {count}. To settle that, give these files to "Open answers" '
            f"in {page}, choose each row's answer, and add the file that it saves to this command "
            f"as {flag}.\n  " + "\n  ".join(lines)
        )
    rows, answers = entries["row"].to_numpy(int), entries["answer"].to_numpy(int)
    decided.classes[rows[answers == UNCLEAR]] = UNCLEAR
    firm = (answers >= 0) | (answers == NO_CLASS)
    decided.classes[rows[firm]] = answers[firm]
    decided.dropped[rows[answers == DROP]] = True
    return decided


def trails_of(files: Sequence[Answers], decided: Decisions) -> dict[int, Trail]:
    """The trail of each row that `files` have `decided`."""
    final = np.where(decided.dropped, DROP, decided.classes)
    by_row: dict[int, set[Trail]] = {}
    for file in files:
        for row, trail in zip(file.entries["row"], file.entries["trail"], strict=True):
            by_row.setdefault(row, set()).add(trail)
    return {
        row: trails.joined(sorted(found), int(final[row]))
        for row, found in by_row.items()
        if final[row] != -1
    }


def changes(files: Sequence[Answers], decided: Decisions) -> list[str]:
    """Notes on the answers in `files` that do not count, since they were changed later."""
    if not files:
        return []
    entries = _concatenated(files)
    final = np.where(decided.dropped, DROP, decided.classes)[entries["row"].to_numpy(int)]
    changed = entries[_replaced(entries) & (entries["answer"] != final)]
    notes = []
    for file in files:
        if rows := sorted({*changed["row"][[other is file for other in changed["file"]]]}):
            notes.append(
                f"The answers in {file.path} to index {labels.listed(rows, 30)} were changed "
                "later, and the later ones count."
            )
    return notes


def _concatenated(files: Sequence[Answers]) -> pd.DataFrame:
    parts = [
        file.entries.assign(file=np.full(len(file.entries), file), is_audit=file.sample is not None)
        for file in files
    ]
    return pd.concat(parts, ignore_index=True)


def _replaced(entries: pd.DataFrame) -> pd.Series:
    """The mask of the answers that were changed later. A drop leaves an audit its class."""
    replaced = pd.Series(False, entries.index)
    changed = entries["row"][[len(trail) > 1 for trail in entries["trail"]]]
    by_row: dict[int, list[tuple[int, Trail, bool]]] = {}
    of_changed = entries.loc[entries["row"].isin(changed), ["row", "trail", "is_audit"]]
    for place, row, trail, is_audit in of_changed.itertuples():
        by_row.setdefault(row, []).append((place, trail, is_audit))
    places = []
    for said in by_row.values():
        every = [trail for _, trail, _ in said]
        newest = [trail for trail in every if not any(trails.replaces(t, trail) for t in every)]
        over_audit = [trail for trail in newest if trail[-1] not in (DROP, KEEP)]
        over_audit += [trail for _, trail, is_audit in said if is_audit]
        for place, trail, is_audit in said:
            if any(trails.replaces(later, trail) for later in (over_audit if is_audit else newest)):
                places.append(place)
    replaced[places] = True
    return replaced


def _conflicting(entries: pd.DataFrame) -> pd.Series:
    """The mask of the answers to rows that got two classes, or were both dropped and kept."""
    rows, answers = entries["row"], entries["answer"]
    labelled = entries.loc[
        (answers >= 0) | (answers == NO_CLASS), ["row", "answer"]
    ].drop_duplicates()["row"]
    kept = rows[((answers >= 0) | (answers == KEEP)) & ~entries["is_audit"]]
    in_dispute = rows.isin(rows[answers == DROP]) & rows.isin(kept)
    return in_dispute | (rows.isin(labelled[labelled.duplicated()]) & (answers != KEEP))


def _describe_by_row(entries: pd.DataFrame, classes: np.ndarray) -> list[str]:
    """A line for each row, with every answer to it and where that stands."""
    words = {DROP: "drop", KEEP: "keep", UNCLEAR: labels.CANT_TELL, NO_CLASS: labels.NONE_OF_THESE}
    words |= {number: labels.listed([name]) for number, name in enumerate(classes)}
    parts: dict[int, list[str]] = {}
    for row, answer, file, line in entries[["row", "answer", "file", "line"]].to_numpy(object):
        place = f"{words[answer]} in {file.path}, {file.table.place(line)}"
        parts.setdefault(row, []).append(place)
    return [f"index {row}: {'; '.join(parts[row])}" for row in sorted(parts)]
