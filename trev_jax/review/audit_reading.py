"""Reading the answers to an audit, and making sure that they are still a random sample.

The column `audit_draw` ties each row to its draw: see `audit_draws.py`. Each draw is uniform, and
so is the union of any of them. So the rows of a sample may be spread over any number of files.
"""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from trev_jax.core import labels
from trev_jax.core.gold import GoldLabels
from trev_jax.files.source import Source
from trev_jax.report.columns import CHANCE, CORRECTED, DRAW, DROP
from trev_jax.review import (
    answer_files,
    answers,
    audit_draws,
    corrections,
    label_studio,
    matching,
    trails,
)
from trev_jax.review.answers import Answers
from trev_jax.review.audit_draws import AS_CORRECTIONS

# The level of the test that several samples have the same share of wrong labels.
_SIGNIFICANCE = 1e-3


def read(paths: Sequence[Path], source: Source, given: labels.Labels) -> list[Answers]:
    """The answers in each of several audit files, which may still have gaps."""
    files = []
    for path in paths:
        table = answer_files.read(path, source, "audit file")
        if table.frame.empty:
            raise ValueError(f"{path} has no rows.")
        if _is_review(set(table.frame)):
            raise ValueError(
                f"{path} is a list of issues, not a random sample. Draw one with trev audit. "
                + AS_CORRECTIONS
            )
        rows, file = matching.rows(table, source), corrections.answers_in(table, source, given)
        if len(dropped := file.entries["row"][file.entries["answer"] == trails.DROP]):
            raise ValueError(
                f"{path} drops index {labels.listed(dropped)}, and the rest are no random sample. "
                "Give every row its true label here, and drop rows in a file of --corrections."
            )
        files.append(dataclasses.replace(file, sample=rows))
    return files


def gold_labels(
    files: Sequence[Answers], source: Source, given: labels.Labels, reviews: Sequence[Answers] = ()
) -> tuple[GoldLabels, list[str]]:
    """The checked rows' true classes, and notes. Refuses a sample with unanswered rows.

    `reviews` may settle or change the audit's answers, and fill none of its gaps.
    """
    classes = answers.decide([*files, *reviews], given).classes
    answered = np.concatenate(
        [file.entries["row"][file.entries["answer"] != trails.KEEP] for file in files]
    )
    notes = [note for file in files for note in file.notes]
    lines = _lines(files, source, given)
    lines["blank"], tagged = ~lines["row"].isin(answered), lines[DRAW] != ""
    if proven := bool(tagged.any()):
        # A draw that nobody has begun leaves the others whole.
        by_draw = lines[tagged].groupby(DRAW)
        begun = by_draw["answered"].transform("any") | ~by_draw["blank"].transform("any")
        sample = lines[tagged][begun | (not begun.any())]
        for _, rows in lines[tagged].drop(sample.index).groupby(DRAW):
            name = rows["path"].iloc[0].name
            notes.append(f"A draw of {rows['row'].nunique():,} rows in {name} is still empty.")
    else:
        sample = lines
    if len(blank := sample[sample["blank"]]):
        raise ValueError(
            f"{_paths(blank)} has no {CORRECTED} on {blank['row'].nunique():,} of its "
            f"{sample['row'].nunique():,} rows. Skipped rows tend to be the hard ones, so the rest "
            f"are no random sample. Fill in the true label of every row, or "
            f'"{trails.words(list(map(str, given.classes)))[labels.UNCLEAR]}". {AS_CORRECTIONS}'
        )
    drawn = np.zeros(len(source), bool)
    drawn[sample["row"]] = True
    if len(others := lines[~tagged & ~lines["blank"] & ~drawn[lines["row"]]]):
        notes.append(
            f"{_paths(others)} was not drawn by trev audit, so its rows count as corrections. The "
            "intervals rest on the rows that were."
        )
    if not proven:
        audit_draws.refuse_partial_draw(np.flatnonzero(drawn), given, _paths(lines))
        if _error_rates_differ(
            lines[classes[lines["row"]] != labels.UNCLEAR], classes != given.codes
        ):
            drawn[:] = False
            notes.append(
                f"The shares of wrong labels in {_paths(lines)} differ too much for all to be "
                "random samples. Their rows were used as corrections, and give no interval."
            )
        else:
            notes.append(
                f"{_paths(lines)} was not drawn by trev audit. The intervals hold only if you drew "
                "its rows at random, and left none out."
            )
    if len(revised := _revised(files, classes, drawn)):
        notes.append(
            f"A review changed the audit's answers to index {labels.listed(revised, 30)}. It shows "
            "the labels, so the intervals hold only if those did not sway you."
        )
    return GoldLabels.of(given.codes, np.where(drawn, classes, -1), classes, proven), notes


def drawn(files: Sequence[Answers], source: Source, given: labels.Labels) -> pd.DataFrame:
    """The `row` and the tag of all that `trev audit` drew into these files, each pair once."""
    lines = _lines(files, source, given)
    if (lines[DRAW] == "").all():
        raise ValueError(f"{_paths(lines)} was not drawn by trev audit, so it cannot be extended.")
    return lines.loc[lines[DRAW] != "", ["row", DRAW]].drop_duplicates(ignore_index=True)


def _revised(files: Sequence[Answers], classes: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """The `drawn` rows whose answer in `classes` is in none of the audit's `files`."""
    revised = drawn.copy()
    for file in files:
        rows = file.entries["row"].to_numpy(int)
        revised[rows[file.entries["answer"] == classes[rows]]] = False
    return np.flatnonzero(revised)


def _is_review(columns: set[str]) -> bool:
    """Whether these are the columns of a list of the worst labels, in any of its forms."""
    marks = {CHANCE, DROP, label_studio.HINT}
    return "label_quality" in columns or ("given_label" in columns and bool(columns & marks))


def _lines(files: Sequence[Answers], source: Source, given: labels.Labels) -> pd.DataFrame:
    """The file, the row and the tag of every line. Refuses a draw that is not as it was made."""
    parts = []
    for file in files:
        tags = audit_draws.tags(file.table.frame)
        if DRAW in file.table.frame and (tags == "").any():
            raise ValueError(
                f"{file.path} has rows that were not drawn with the others, or have lost their "
                f"{DRAW}. {AS_CORRECTIONS}"
            )
        answered = (file.table.frame[CORRECTED].str.strip() != "").to_numpy(bool)
        columns = {"row": file.sample, DRAW: tags, "answered": answered, "path": file.path}
        parts.append(pd.DataFrame(columns))
    lines = pd.concat(parts, ignore_index=True)
    for tag, part in lines[lines[DRAW] != ""].groupby(DRAW):
        audit_draws.verify(str(tag), part["row"].unique(), source, given, _paths(part))
    return lines


def _error_rates_differ(lines: pd.DataFrame, wrong: np.ndarray) -> bool:
    """Fisher's exact test of each file against the rest, with Bonferroni's correction."""
    rows, paths = lines["row"].unique(), lines["path"].unique()
    for path in paths:
        inside = np.isin(rows, lines["row"][lines["path"] == path])
        counts = np.bincount(2 * inside + wrong[rows], minlength=4).reshape(2, 2)
        if len(paths) * stats.fisher_exact(counts).pvalue < _SIGNIFICANCE:
            return True
    return False


def _paths(lines: pd.DataFrame) -> str:
    return " with ".join(map(str, lines["path"].unique()))
