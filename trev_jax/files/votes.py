"""A user's votes: in the data's own file, or in a file beside a table or a folder."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trev_jax.core import labels, raw_votes
from trev_jax.core.raw_votes import RawVotes
from trev_jax.files import arrays, old_labels, parquet, source, tables
from trev_jax.files.source import Content, Layout, Source


def read(path: Path, layout: Layout, progress: bool = False, *, to_learn: bool = True) -> Source:
    """Reads labelled data, with an example for each item if `layout` speaks of votes.

    With `to_learn`, a table's columns of pictures are loaded, and columns of old labels are
    removed. Without it both stay as they are, since a saved model may need them.
    """
    if layout.confidence and (layout.votes or layout.item or layout.vote_columns):
        raise ValueError("--confidence is about one label a row, and does not go with votes.")
    if layout.tags:
        data = source.read_tagged(path, layout)
    elif layout.votes:
        data = _read_from_own_file(path, layout, progress)
    elif layout.item or layout.vote_columns:
        data = _read_from_data(path, layout)
    else:
        data = source.read(path, layout, progress)
        if data.table:
            data = replace(data, notes=[*data.notes, *_hints(data.table.frame), *_unnamed(data)])
    data = replace(data, unlabelled=layout.unlabelled, encoding=layout.encoding)
    if data.raw_votes:
        data = _without_old_labels(data, layout.keep, to_learn)
    return data.with_pictures(progress) if to_learn else data


def _without_old_labels(data: Source, keep: Sequence[str], to_learn: bool) -> Source:
    """Finds the columns that repeat the votes. With `to_learn`, removes them from the features."""
    assert data.raw_votes
    columns = _plain_columns(data)
    kept = labels.locate(columns, np.array(keep, object)) >= 0
    columns = dict(itertools.compress(columns.items(), ~kept))
    if not columns:
        return data
    # With declared classes, labels that look like ids are not refused before `--classes` is read.
    written = [str(label) for label in raw_votes.distinct(data.raw_votes.label)[1].tolist()]
    spellings = {labels.key(label): label for label in written}
    majority = data.labels(() if data.class_names else list(spellings.values()))
    for name, names in getattr(data.content, "class_names", {}).items():
        if name in columns and not labels.are_numbers_of(majority.classes.tolist(), names):
            columns[name] = parquet.named(columns[name], names)
    old, inputs, notes = old_labels.find(columns, majority), data.inputs, list(data.notes)
    for column in old:
        if isinstance(inputs, pd.DataFrame) and column.name in inputs:
            inputs = inputs.drop(columns=column.name) if to_learn else inputs
            notes.append(
                f"The column {column.name!r} agrees with the majority of the votes on "
                f"{column.agreement:.0%} of its rows. Such old labels are not learned from. If it "
                "is a real feature, name it with --keep."
            )
    certain = [column.name for column in old if column.certain]
    replaced = certain[0] if len(certain) == 1 and data.item_rows is None else ""
    return replace(data, inputs=inputs, notes=notes, old_label=data.old_label or replaced)


def _plain_columns(data: Source) -> dict[str, pd.Series]:
    """The data's columns, or its arrays with a value an example, that have no role yet."""
    taken = {
        data.old_label,
        *(column.name for role, column in data.roles.items() if role != "label"),
    }
    if isinstance(data.content, tables.Table):
        return {name: column for name, column in data.content.frame.items() if name not in taken}
    shapes = ((len(data),), (len(data), 1))
    flat = {name: array for name, array in data.content.items() if array.shape in shapes}
    return {name: arrays.column(array, name) for name, array in flat.items() if name not in taken}


def _hints(frame: pd.DataFrame) -> list[str]:
    item, annotator = (raw_votes.usual(role, frame.columns) for role in ("item", "annotator"))
    if item and annotator and frame[item].duplicated().mean() > 0.3:
        return [f"Each row was taken for an example. If it is a vote, add --item {item}."]
    return []


def _unnamed(data: Source) -> list[str]:
    """A note on a feature that is named like the labeller's confidence."""
    names = [name for name in getattr(data.inputs, "columns", ()) if "confidence" in name.lower()]
    if not names or "confidence" in data.roles:
        return []
    return [
        f"The column {names[0]!r} is read as a part of the example. If it is the labeller's "
        "confidence, name it with --confidence."
    ]


class _FileVotes(NamedTuple):
    """A file's votes, the name of its item column, the columns `used` for the votes, and notes."""

    raw_votes: RawVotes
    item: str | None
    used: list[str]
    notes: list[str]


def _read_from_data(path: Path, layout: Layout) -> Source:
    """An example for each item of a file that holds both the votes and any features."""
    if source.is_folder(path):
        raise ValueError(f"{path} is a folder. Give its votes as a file, with --votes.")
    content, columns = source.open_file(path, _expected(layout), layout, compact=False)
    ignored = [tables.find(name, columns, path) for name in layout.ignore]
    frame, named = _frame(content), layout.columns(("id", "group"), columns, path)
    votes, item, used, notes = _read_votes(
        frame.drop(columns=ignored, errors="ignore"), path, layout, list(named.values())
    )
    names = _class_names(content, used)
    if twice := {item, *named.values()} & {*used}:
        raise ValueError(
            f"The column {labels.listed(twice)} is about votes, and cannot describe items."
        )
    if item:
        named.setdefault("id", item)
    rest = [name for name in columns if name not in (item, *used, *ignored, *named.values())]
    item_rows = raw_votes.distinct(frame[item])[0] if item else np.arange(len(frame))
    # Items that are row numbers keep their order, which is that of any probabilities.
    numbers = votes.row_numbers(len(votes.items))
    if np.array_equal(np.sort(numbers), np.arange(len(numbers))):
        votes, item_rows = votes.about(votes.items[numbers.argsort()], numbers), numbers[item_rows]
    if isinstance(content, dict) and any(content[name].ndim > 1 for name in rest):
        first = np.unique(item_rows, return_index=True)[1]
        content = {
            name: array[first] if array.shape[:1] == item_rows.shape else array
            for name, array in content.items()
            if name not in used
        }
        return _with_votes(source.assemble(path, content, named, rest), votes, notes, names)
    by_item = frame.drop(columns=used).replace("", None).groupby(item_rows)
    if varying := [name for name in rest if _varies(frame[name], item_rows)]:
        notes.append(
            f"The columns {labels.listed(varying)} differ between an item's votes, so they were "
            "not learned from."
        )
    table = content if isinstance(content, tables.Table) else tables.Table(path, frame)
    table = replace(table, frame=by_item.first().drop(columns=varying))
    rest = [name for name in rest if name not in varying]
    items = replace(source.assemble(path, table, named, rest), item_rows=item_rows)
    return _with_votes(items, votes, notes, names)


def _varies(column: pd.Series, item_rows: np.ndarray) -> bool:
    cells = column.map(repr, "ignore") if column.dtype == object else column.replace("", None)
    return bool(cells.groupby(item_rows).nunique().max() > 1)


def _read_from_own_file(path: Path, layout: Layout, progress: bool) -> Source:
    """The examples in `path`, with the votes in the file that `layout` names."""
    file = Path(layout.votes)
    if not file.is_file():
        raise ValueError(f"There is no file of votes {file}.")
    content, _ = source.open_file(file, _expected(layout), Layout(encoding=layout.encoding))
    vote_table = _frame(content)
    if source.is_folder(path):
        votes, item, used, notes = _read_votes(vote_table, file, layout, [])
        data = source.folder(path, progress)
        if data.roles["label"].notna().any():
            notes.append("The labels come from the votes, and not from the subfolders.")
    else:
        data, (votes, item, used, notes) = _read_both(path, vote_table, layout)
    names = _class_names(content, used)
    if not item and len(votes.items) != len(data):
        raise ValueError(
            f"{file} has {len(votes.items):,} rows and {path} has {len(data):,} examples. Name the "
            "column that says which example a row is about, with --item."
        )
    if item and "id" in data.roles:
        return _with_votes(data, _by_id(votes, data), notes, names)
    if not isinstance(data.content, dict) or path.is_dir():
        notes.append(f"The votes were matched to {path.name} by row number. See --id and --item.")
    otherwise = ", or a value of the column that --id names"
    return _with_votes(data, votes.by_row_number(len(data), path.name, otherwise), notes, names)


def _read_both(path: Path, vote_table: pd.DataFrame, layout: Layout) -> tuple[Source, _FileVotes]:
    """The examples in `path`, and the votes on them. A column of both tables may name the items."""
    expected = [name for name in (layout.id, layout.group, *layout.ignore) if name]
    content, columns = source.open_file(path, expected, layout)
    named = layout.columns(("id", "group"), columns, path)
    shared = [
        name for name in vote_table if name in columns and raw_votes.usual("label", [name]) is None
    ]
    shared = [named["id"]] if named.get("id") in shared else shared
    if len(shared) == 1 and not (layout.item or raw_votes.usual("item", vote_table.columns)):
        layout = replace(layout, item=shared[0])
    read = _read_votes(vote_table, Path(layout.votes), layout, [])
    same, label = labels.locate(
        [read.item or "", read.raw_votes.label.name], np.array(columns, object)
    )
    if same >= 0:
        named.setdefault("id", columns[same])
    taken = [*named.values(), *(tables.find(name, columns, path) for name in layout.ignore)]
    old = columns[label] if label >= 0 else ""
    if old and old not in taken:
        read.notes.append(f"The labels come from the votes, so {old!r} was not used.")
    data = source.assemble(path, content, named, [c for c in columns if c not in (*taken, old)])
    return replace(data, old_label=old), read


def _class_names(content: Content, used: list[str]) -> Sequence[str]:
    """The `ClassLabel` names of the votes' label column, which is the last of those `used`."""
    return content.class_names.get(used[-1], ()) if isinstance(content, tables.Table) else ()


def _expected(layout: Layout) -> list[str]:
    named = (layout.item, layout.annotator, layout.label, *layout.vote_columns)
    return [name for name in named if name] or [*raw_votes.NAMES]


def _frame(content: Content) -> pd.DataFrame:
    if isinstance(content, tables.Table):
        return content.frame
    columns = {name: array for name, array in content.items() if array.ndim == 1}
    size = max(map(len, columns.values()), default=0)
    return pd.DataFrame({name: array for name, array in columns.items() if len(array) == size})


def _read_votes(frame: pd.DataFrame, path: Path, layout: Layout, reserved: list[str]) -> _FileVotes:
    """The votes in a table with a row for each vote, or with a column for each annotator."""

    def column(role: str) -> Any:
        name = getattr(layout, role)
        return tables.find(name, frame, path) if name else raw_votes.usual(role, frame.columns)

    item, annotator, label = map(column, raw_votes.NAMES)
    used, notes = [tables.find(name, frame, path) for name in layout.vote_columns], []
    if not (used or label or annotator):
        used = [name for name in frame if name not in (item, *reserved)]
        notes.append(f"Each of the columns {labels.listed(used)} was read as one annotator.")
    elif not used and not (item and label):
        role = "label" if item else "item"
        raise ValueError(
            f"Name the votes' {role} column with --{role}. {path} has {labels.listed(frame, 30)}."
        )
    try:
        if used:
            items = frame[item] if item else frame.index.to_series()
            votes = RawVotes.of_columns(items, frame[used])
            return _FileVotes(replace(votes, label=votes.label.rename("label")), item, used, notes)
        if not annotator:
            notes.append("No column names the annotators, so all count alike. See --annotator.")
        annotators = frame[annotator] if annotator else pd.Series(None, frame.index, object)
        votes = RawVotes.of_rows(frame[item], annotators, frame[label])
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return _FileVotes(votes, item, [name for name in (annotator, label) if name], notes)


def _by_id(votes: RawVotes, data: Source) -> RawVotes:
    """Joins the votes to the examples, by matching their items to the examples' ids."""
    ids = pd.Index(data.roles["id"].astype("string").fillna("").str.strip())
    if ids.has_duplicates:
        twice = labels.listed(ids[ids.duplicated()].unique(), 5)
        raise ValueError(f"{data.path} has the ids {twice} twice, so votes cannot be matched.")
    items = votes.items.astype(str)
    places = labels.locate(items, ids.to_numpy(object))
    if data.path.is_dir():
        # A picture also answers to its file's name, with or without the suffix, if no other does.
        items, files = items.str.replace("\\", "/"), [Path(file) for file in ids]
        for known in (ids, [file.name for file in files], [file.stem for file in files]):
            names = pd.Series(known).drop_duplicates(keep=False)
            at = np.r_[names.index, -1][labels.locate(items, names.to_numpy(object))]
            places = np.where(places >= 0, places, at)
    return votes.about(ids, places, f"an id of {data.path.name}, such as {ids[0]!r}")


def _with_votes(
    data: Source, votes: RawVotes, notes: list[str], class_names: Sequence[str]
) -> Source:
    blank = pd.Series(None, range(len(data)), object, name=votes.label.name)
    roles = data.roles | {"label": blank}
    notes = [*data.notes, *notes]
    return replace(data, roles=roles, notes=notes, raw_votes=votes, class_names=class_names)
