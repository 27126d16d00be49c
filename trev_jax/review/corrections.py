"""Reading the corrected labels and dropped rows in a list that a person has filled in."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.checks import outliers
from trev_jax.core import labels
from trev_jax.files import tables
from trev_jax.files.cells import NO_WORDS, YES_WORDS
from trev_jax.files.source import Source
from trev_jax.report.columns import CHANCE, CORRECTED, DROP, TRAIL
from trev_jax.review import answer_files, answers, label_studio, matching, trails
from trev_jax.review.answers import Answers

_CERTAIN = r"1([.,]0*)?"
NO, YES = (*NO_WORDS, "keep"), (*YES_WORDS, "drop")


def read(paths: Sequence[Path], source: Source, given: labels.Labels) -> list[Answers]:
    """The answers in each of several lists.

    Args:
      paths: Edited lists of issues. They may be sorted, cut short or saved by a spreadsheet.
      source: The data that they were made from.
      given: That data's labels.
    """
    return [answers_in(answer_files.read(path, source), source, given) for path in paths]


def notes(files: Sequence[Answers]) -> list[str]:
    """What the user should know of these lists."""
    used = {file.path for file in files if (file.entries["answer"] != trails.KEEP).any()}
    empty = dict.fromkeys(file.path for file in files if file.path not in used)
    return [note for file in files for note in file.notes] + [
        f"{path.name} has no corrections. Type the right labels into {CORRECTED}." for path in empty
    ]


def with_predictions(
    files: Sequence[Answers], source: Source, given: labels.Labels
) -> list[Answers]:
    """Adds `predicted_label` for the flagged and unlabelled rows that no file decides.

    Outliers are passed over, since no class is right for them.
    """
    if not (lists := [file.table for file in files if "is_label_issue" in file.table.frame]):
        names = labels.listed(str(file.path) for file in files)
        raise ValueError(f"--accept needs a whole label_issues.csv, and none is among {names}.")
    classes, dropped = answers.decide(files, given)
    predictions = []
    for table in lists:
        flagged, _ = yes_or_no(table, "is_label_issue")
        wanted = flagged | (answer_files.column(table, "given_label") == "").to_numpy(bool)
        wanted &= ~yes_or_no(table, outliers.FLAG)[0]
        lines, rows = np.flatnonzero(wanted), matching.rows(table, source, wanted)
        # A row that was dropped once has no label in the list, but has one in the data.
        taken = (classes[rows] == -1) & ~dropped[rows] & (flagged[lines] | (given.codes[rows] < 0))
        cells = answer_files.column(table, "predicted_label").iloc[lines[taken]]
        labelled = matching.match(table, cells, given.classes, "a predicted_label that is no class")
        entries = pd.DataFrame({"line": lines[taken], "row": rows[taken], "answer": labelled})
        _refuse_other_data(table, entries, source, given)
        predictions.append(Answers(table, entries.assign(trail=list(zip(labelled.tolist())))))
    return [*files, *predictions]


def answers_in(table: tables.Table, source: Source, given: labels.Labels) -> Answers:
    """The answers in a table from `answer_files.read`."""
    table = answer_files.with_class_names(table, source, given)
    frame = table.frame
    typed, (drops, keeps) = answer_files.column(table, CORRECTED), yes_or_no(table, DROP)
    labelled, classes = (typed != "").to_numpy(bool), np.full(len(frame), trails.KEEP)
    classes[labelled] = matching.answers(table, typed[labelled], given.classes)
    rows, wanted = np.full(len(frame), -1), labelled | drops | keeps
    rows[wanted] = matching.rows(table, source, wanted, needed=labelled | drops)

    # A line with both a label and a drop got one of them in an earlier round. The newer one counts.
    both = labelled & drops
    restored = both & _matches(frame, "given_label", "") & (given.codes[rows] >= 0)
    withdrawn = both & ~restored & _decided_earlier(frame)
    lines = pd.DataFrame({"line": np.arange(len(frame)), "row": rows, "answer": classes})
    kept, dropped = lines[(labelled & ~withdrawn) | keeps], lines[drops & ~restored]
    entries = pd.concat([kept, dropped.assign(answer=trails.DROP)])
    entries = entries[entries["row"] >= 0].sort_values("line", kind="stable", ignore_index=True)
    _refuse_other_data(table, entries[entries["answer"] != trails.KEEP], source, given)
    entries["trail"] = _trails(table, entries, given)
    changes = {
        "a label beside an earlier drop brings back": rows[restored],
        "a drop beside an earlier label drops": rows[withdrawn],
    }
    remarks = tuple(
        f"In {table.path.name}, {change} index {labels.listed(changed, len(changed))}."
        for change, changed in changes.items()
        if len(changed)
    )
    file, times = Answers(table, entries, notes=remarks), label_studio.times(frame)
    return file if times is None else file.latest(times, given.classes)


def yes_or_no(table: tables.Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The masks of the lines that say yes in a column, and of those that say no."""
    yes, no = np.zeros((2, len(table.frame)), bool)
    if name in table.frame:
        cells = table.frame[name].str.strip()
        known, problem = np.array([*YES, "", *NO], object), f"a {name} that is not yes or no"
        word = matching.match(table, cells.drop_duplicates(), known, problem)[cells.factorize()[0]]
        yes, no = word < len(YES), word > len(YES)
    return yes, no


def _trails(table: tables.Table, entries: pd.DataFrame, given: labels.Labels) -> pd.Series:
    """The trail of each of the `entries`."""
    names, lines = [str(name) for name in given.classes.tolist()], entries["line"].tolist()
    has_trails = TRAIL in table.frame
    cells = table.frame[TRAIL].iloc[lines].str.strip().tolist() if has_trails else [""] * len(lines)
    written = {}
    for cell in dict.fromkeys(cells):
        if (trail := trails.of_cell(cell, names)) is None:
            raise ValueError(
                f"{table.path}, {table.place(lines[cells.index(cell)])} has {cell!r} in {TRAIL}, "
                f"which trev fills in. Empty that cell, and put your answer into {CORRECTED}."
            )
        written[cell] = trail
    pairs = zip(cells, entries["answer"].tolist(), strict=True)
    return pd.Series([trails.extended(written[c], answer) for c, answer in pairs], dtype=object)


def _matches(frame: pd.DataFrame, name: str, pattern: str) -> np.ndarray:
    """The mask of the lines whose cell in the column `name`, if there is one, fits `pattern`."""
    if name not in frame:
        return np.zeros(len(frame), bool)
    return frame[name].str.strip().str.fullmatch(pattern).to_numpy(bool)


def _decided_earlier(frame: pd.DataFrame) -> np.ndarray:
    """The mask of the lines that were decided in an earlier round, and so carry no doubt."""
    certain = _matches(frame, "label_quality", _CERTAIN)
    return certain | _matches(frame, CHANCE, "") | _matches(frame, label_studio.HINT, "")


def _refuse_other_data(
    table: tables.Table, entries: pd.DataFrame, source: Source, given: labels.Labels
) -> None:
    """Raises if the `given_label` beside an answer cannot be that of its example."""
    if "given_label" not in table.frame:
        return
    frame = table.frame.iloc[entries["line"]]
    rows, new = entries["row"].to_numpy(), entries["answer"].to_numpy()
    listed = matching.locate(frame["given_label"].str.strip(), given.classes)
    # Either side may already have the correction: a later list, or an exported file.
    mismatch = (listed != given.codes[rows]) & (listed != new) & (given.codes[rows] != new)
    # The next list has no label for a dropped row, and the new one for a corrected row.
    mismatch &= ~_matches(frame, "given_label", "") & ~_matches(frame, "label_quality", _CERTAIN)
    if mismatch.any():
        raise ValueError(
            f"In {table.path}, the given_label of index {rows[mismatch][0]} is not its label in "
            f"{source.path}. Use the list made from this data, and edit only {CORRECTED}."
        )
