"""Drawing or extending an audit's sample, and writing it as a table, a page and a spreadsheet.

None of them shows a row's label or a suggestion.
"""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.core.labels import NO_CLASS, UNCLEAR, Labels
from trev_jax.files import embedded, writing
from trev_jax.files.source import Source, cell_text
from trev_jax.noise import sampling
from trev_jax.report.columns import CORRECTED, DRAW, KEY, TRAIL, carried_name
from trev_jax.review import (
    answer_files,
    answers,
    audit_draws,
    audit_pictures,
    audit_reading,
    trails,
    worklist,
    worklist_html,
    worklist_xlsx,
)
from trev_jax.review.answers import Answers
from trev_jax.review.trails import Trail
from trev_jax.review.worklist import NextSteps
from trev_jax.util import storage

NAME = "audit.csv"
# A larger sample gets no page and no spreadsheet.
_MAX_SHOWN = 5000


def write(
    source: Source,
    given: Labels,
    out: Path,
    *,
    size: int,
    seed: int,
    earlier_paths: Sequence[Path],
    steps: NextSteps,
) -> list[str]:
    """Writes the sample, and returns what to tell the user.

    Args:
      source: The data.
      given: Its labels.
      out: The table. If it exists, it is extended. The page and the spreadsheet go beside it.
      size: The number of rows of the whole sample.
      seed: Fixes the draw.
      earlier_paths: Other samples, or answers to them, to keep in this one.
      steps: What the page says to do with its answers.
    """
    page, book, is_new = out.with_suffix(".html"), out.with_suffix(".xlsx"), not out.exists()
    paths = _distinct([*([] if is_new else [out]), *earlier_paths])
    given = answer_files.with_tag_sets(given, paths, source)
    earlier = audit_reading.read(paths, source, given)
    if not is_new:
        audit_reading.drawn(earlier[:1], source, given)  # Refuses to replace any other file.
    sample = _extended(earlier, source, given, size, seed)

    beside = [path for path in (book, *_saved_by_page(out)) if _has_rows_of(sample, path, source)]
    given = answer_files.with_tag_sets(given, beside, source)
    files = earlier + audit_reading.read(_distinct([*paths, *beside])[len(paths) :], source, given)
    names = list(map(str, given.classes.tolist()))
    old_page = page.read_bytes().decode(errors="replace") if page.exists() else ""
    copied = worklist_html.written_answers(old_page)
    files, edit_notes = _with_edits(files, (out, book), copied, names)
    decided = answers.decide(files, given)
    classes, had = decided.classes, answers.trails_of(files, decided)
    shown = audit_pictures.blind(source, given)
    table, listed = _table(sample, classes, had, names, source, None if is_new else earlier[0])
    if audit_pictures.need_copies(shown):
        table = _with_copies(table, listed, source, shown, out)
    # A file of the same name that trev did not write is left alone.
    has_page = not page.exists() or worklist_html.MARK in old_page
    has_book = book != out and (book in beside or not book.exists())
    for file in files:
        if has_book and file.path.resolve() == book.resolve() and len(file.entries):
            shutil.copy2(book, book.with_stem(f"{book.stem}_of_{len(file.table.frame)}"))
    writing.write(out, writing.columns_of(table), earlier[0].table.separator if earlier else ",")

    ways = []
    if size <= _MAX_SHOWN:
        rows = worklist.of_audit(sample, classes, had, shown, given, steps)
        if has_page:
            storage.write_whole(page, worklist_html.render(rows, old_page))
            ways.append(f"open {page}")
        if has_book:
            storage.write_whole(book, worklist_xlsx.render(rows))
            ways.append(f"fill in {CORRECTED} in {book}")
    ways.append(f"fill in {CORRECTED} in {out}")
    lines = [f"Wrote {out}: {size:,} random rows{', with the earlier ones' if earlier else ''}."]
    if kept := int((classes[sample["row"].unique()] != -1).sum()):
        answered = ", ".join(str(file.path) for file in files if len(file.entries))
        lines.append(f"Kept {kept:,} answers, from {answered}.")
    if earlier and kept < sample["row"][sample[DRAW] != sample[DRAW].iloc[-1]].nunique():
        lines.append(
            "Any other answers from the page are only in the browser that gave them, or in a file "
            "that was not found. Name such a file with --audit."
        )
    words = trails.words(names)
    commands = "check or fit" if given.tags else "check, fit or evaluate"
    how = "all of its tags, as in a;b, " if given.tags else "its class, "
    return [
        *lines,
        *edit_notes,
        *answers.changes(files, decided),
        *(note for file in files for note in file.notes),
        _expected_interval(size, int((given.codes >= 0).sum())),
        f"To label them, {', or '.join(ways)}. Give every row {how}or else "
        f'"{words[UNCLEAR]}" or "{"no tags" if given.tags else words[NO_CLASS]}", and delete none. '
        f"Then run trev {commands} on the same data, and give that file as --audit.",
    ]


def _extended(
    earlier: Sequence[Answers], source: Source, given: Labels, size: int, seed: int
) -> pd.DataFrame:
    """The `row` and the tag of the `earlier` draws, and of one more that makes `size` rows."""
    parts = [audit_reading.drawn(earlier, source, given)] if earlier else []
    taken = parts[0]["row"].unique() if parts else np.arange(0)
    if earlier and size <= len(taken):
        raise ValueError(
            f"{earlier[0].path} has {len(taken):,} rows already. To extend it, give a larger "
            "--size."
        )
    rows = audit_draws.random_rows(given, taken, size, seed)
    new = pd.DataFrame({"row": rows, DRAW: audit_draws.tag(rows, source, given)})
    return pd.concat([*parts, new], ignore_index=True)


def _table(
    sample: pd.DataFrame,
    classes: np.ndarray,
    had: Mapping[int, Trail],
    names: Sequence[str],
    source: Source,
    kept: Answers | None,
) -> tuple[pd.DataFrame, np.ndarray]:
    """`audit.csv` with the answers so far, below the lines of `kept`, and each line's row."""
    rows = np.arange(0) if kept is None or kept.sample is None else kept.sample
    if kept:
        there = pd.MultiIndex.from_arrays([rows, audit_draws.tags(kept.table.frame)])
        sample = sample[~pd.MultiIndex.from_frame(sample).isin(there)]
    columns: dict[str, object] = {"index": sample["row"].to_numpy()}
    shown = [source.roles["id"]] if "id" in source.roles else []
    if isinstance(source.inputs, pd.DataFrame):
        shown += [column for _, column in source.inputs.items()]
    for column in shown:
        cells = embedded.cells_at(column, sample["row"].to_numpy())
        columns[carried_name(column)] = list(map(cell_text, cells))
    frame = pd.DataFrame({**columns, CORRECTED: "", DRAW: sample[DRAW].to_numpy()}).astype(str)
    if kept:
        # That may be a file that a page saved, which has no ids and shows no examples.
        frame = frame[[name for name in frame if name in kept.table.frame]]
        frame = pd.concat([kept.table.frame, frame], ignore_index=True).fillna("")
    rows = np.r_[rows, sample["row"]]
    frame[CORRECTED] = trails.typed(classes[rows], names)
    if had or TRAIL in frame:
        frame[TRAIL] = trails.as_cells((had.get(row, ()) for row in rows), names)
    return frame, rows


def _with_copies(
    table: pd.DataFrame, rows: np.ndarray, source: Source, shown: Source, out: Path
) -> pd.DataFrame:
    """With copies of the pictures in place of any paths. The key then finds a row that moved.

    `index` comes last, out of sight, since in a folder it follows the classes.
    """
    keys = source.keys.iloc[rows].to_numpy(object)
    copies = {audit_pictures.COPY: audit_pictures.write_copies(shown, rows, keys, out)}
    hidden = [carried_name(source.roles[role]) for role in source.roles.keys() - shown.roles]
    last = {KEY: keys, "index": rows.astype(str)}
    rest = table.drop(columns=[*copies, *last, *hidden], errors="ignore")
    return pd.DataFrame(copies).join(rest).assign(**last)


def _with_edits(
    files: list[Answers], editable: Sequence[Path], copied: dict[int, str], names: Sequence[str]
) -> tuple[list[Answers], list[str]]:
    """Lets an answer in one of the `editable` files replace the one that was `copied` into it.

    The line's trail does that by itself, but an earlier release wrote none.
    """
    ours, words = [path.resolve() for path in editable], trails.words(names)
    numbers = {name: answer for answer, name in words.items()}
    edited, notes = [], []
    for file in files:
        found = file.entries["trail"].tolist()
        for place, row in enumerate(file.entries["row"] if file.path.resolve() in ours else ()):
            old, new = numbers.get(copied.get(row, "")), found[place][-1]
            if old not in (None, new) and new != trails.KEEP:
                found[place] = found[place] if len(found[place]) > 1 else (old, new)
                change = f"{words[new]!r} replaces the earlier {copied[row]!r}"
                notes.append(f"For index {row} in {file.path}, {change}.")
        entries = file.entries.assign(trail=pd.Series(found, dtype=object))
        edited.append(dataclasses.replace(file, entries=entries))
    return edited, notes


def _distinct(paths: list[Path]) -> list[Path]:
    """Each file once, under the first of its names."""
    first: dict[Path, Path] = {}
    for path in paths:
        first.setdefault(path.resolve(), path)
    return list(first.values())


def _saved_by_page(out: Path) -> list[Path]:
    """What a page may have saved, here or beside `out`. A browser numbers a second download."""
    pattern = worklist.AUDIT_ANSWERS.replace(".", "*.")
    return [path for folder in (Path(), out.parent) for path in sorted(folder.glob(pattern))]


def _has_rows_of(sample: pd.DataFrame, path: Path, source: Source) -> bool:
    """Whether there is a file at `path` with rows of this sample."""
    try:
        frame = answer_files.read(path, source).frame
    except ValueError:
        return False
    return bool(sample[DRAW].isin(audit_draws.tags(frame)).any())


def _expected_interval(size: int, labelled: int) -> str:
    """A sentence on the width of the Wilson interval that a sample of this size will give."""

    def interval(share: float) -> list[float]:
        return sampling.wilson(share, sampling.endless(size, 1 - size / labelled)).tolist()

    def width(share: float) -> str:
        low, high = interval(share)
        return f"±{50 * (high - low):.1f} points"

    return (
        f"The 90% interval of the share of wrong labels will be about {width(0.1)} if a tenth "
        f"are wrong, and {width(0.5)} at the most; a good model narrows it. If the sample has no "
        f"wrong label, it ends at {interval(0)[1]:.1%}. Four times the rows halve the width."
    )
