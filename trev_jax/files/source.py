"""A user's file or folder as examples, their labels, and their ids, groups and annotators."""

import functools
import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from trev_jax.core import labels, tags
from trev_jax.core.labels import Labels
from trev_jax.core.raw_votes import RawVotes
from trev_jax.files import arrays, cells, embedded, parquet, pictures, row_keys, tables, tag_cells
from trev_jax.files.pictures import Pictures

_LABEL_NAMES = ("label", "labels", "y")
_ROLES = ("label", "id", "group", "annotator", "confidence")
_INPUT_NAMES = ("x", "features", "images")
_SHOWN_COLUMNS = 200

# All that a file holds: a table, or the arrays of an `.npz`.
Content = tables.Table | dict[str, np.ndarray]


@dataclass(frozen=True)
class Layout:
    """What the columns of a table, or the arrays of an `.npz`, are for. Empty means none."""

    label: str = ""
    id: str = ""
    group: str = ""
    annotator: str = ""
    ignore: tuple[str, ...] = ()
    encoding: str = "utf-8"
    item: str = ""
    votes: str = ""
    vote_columns: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    separator: str = ""
    keep: tuple[str, ...] = ()
    confidence: str = ""
    tags: tuple[str, ...] = ()

    def columns(self, roles: Sequence[str], names: Sequence[str], path: Path) -> dict[str, str]:
        """For each of these roles that is set, its column as the file's `names` spell it."""
        named = {role: getattr(self, role) for role in roles}
        return {role: tables.find(name, names, path) for role, name in named.items() if name}


@dataclass(frozen=True)
class Source:
    """A user's data, as read.

    Attributes:
      path: The file or folder.
      inputs: The examples: a table's feature columns, an array or pictures.
      roles: Each example's `label`, `id`, `group`, `annotator` and `confidence`, if it has them,
        each under the name that it has in the data. A picture's id is its `file`.
      notes: What was skipped in reading.
      content: All that a file holds, for writing it out again.
      raw_votes: The votes on the examples, which then have no labels of their own.
      unlabelled: The labels that stand for none.
      encoding: That of the user's text files.
      class_names: The name of each class number, if the labels are a Hugging Face `ClassLabel`.
      old_label: With votes, the column of the data's earlier labels, which an export replaces.
      item_rows: If the file holds the votes, the example that each of its rows is about.
      tag_columns: With several tags a row, where those are. The first is also the `label`.
    """

    path: Path
    inputs: pd.DataFrame | np.ndarray | Pictures
    roles: dict[str, pd.Series]
    notes: Sequence[str] = ()
    content: Content = field(default_factory=dict)
    raw_votes: RawVotes | None = None
    unlabelled: Sequence[str] = ()
    encoding: str = "utf-8"
    class_names: Sequence[str] = ()
    old_label: str = ""
    item_rows: np.ndarray | None = None
    tag_columns: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def table(self) -> tables.Table | None:
        return self.content if isinstance(self.content, tables.Table) else None

    @property
    def columns(self) -> pd.DataFrame | dict[str, np.ndarray]:
        """All of the file's columns or arrays, by name. A folder has none."""
        return self.content.frame if isinstance(self.content, tables.Table) else self.content

    @property
    def featureless(self) -> bool:
        """Whether it is a table with no column to learn from."""
        return isinstance(self.inputs, pd.DataFrame) and self.inputs.empty

    def labels(self, classes: Sequence[str] = ()) -> Labels:
        """The labels as class numbers. Text that is all numbers sorts as numbers do."""
        column = self.raw_votes.label if self.raw_votes else self.roles["label"]
        try:
            if self.table and self.tag_columns:
                frame = self.table.frame[list(self.tag_columns)]
                return tag_cells.read(frame, classes, self.unlabelled)
            if self.class_names:
                column, classes = self._named(column, classes)
            else:
                column = column.astype("string") if classes else column
                column = labels.without(column, self.unlabelled)
            given = self._encode(column, classes or None)
        except ValueError as error:
            where = (
                "" if self.path.is_dir() or self.tag_columns[1:] else f", column {column.name!r}"
            )
            raise ValueError(
                f"{'The votes' if self.raw_votes else self.path}{where}: {error}"
            ) from None
        numbers = pd.to_numeric(given.classes.astype(str), errors="coerce")
        if classes or np.isnan(numbers).any():
            return given
        return given.reordered(np.argsort(numbers, kind="stable"))

    def _named(self, numbers: pd.Series, classes: Sequence[str]) -> tuple[pd.Series, Sequence[str]]:
        """The labels of a `ClassLabel` column, and the classes to declare.

        Both are names, unless the user's `classes` are numbers.
        """
        names, digits = self.class_names, [str(number) for number in range(len(self.class_names))]
        blanks = digits if labels.are_numbers_of(self.unlabelled, names) else names
        is_class = labels.locate(blanks, np.array(self.unlabelled, object)) < 0
        names = digits if labels.are_numbers_of(classes, names) else names
        column = parquet.named(numbers, names)
        default = list(itertools.compress(names, is_class))
        if len(default) > labels.MAX_CLASSES:
            default = list(itertools.compress(default, pd.Index(default).isin(column)))
        return column.where(column.isin(default)), classes or default

    def _encode(self, column: pd.Series, classes: Any) -> Labels:
        if self.raw_votes:
            return replace(self.raw_votes, label=column).encode(classes)
        given = labels.encode(column, classes)
        if "annotator" not in self.roles:
            return given
        rows, cast = np.arange(len(self)), given.codes >= 0
        raw = RawVotes(pd.Index(self.roles.get("id", rows)), rows, self.roles["annotator"], column)
        return replace(given, votes=raw.numbered(cast, given.codes[cast], len(given.classes)))

    def confidence(self) -> np.ndarray | None:
        """The labeller's confidence as numbers, with NaN for none. 90% is 0.9."""
        if (column := self.roles.get("confidence")) is None:
            return None
        numbers = cells.any_numbers(column, ",")
        if is_numeric_dtype(column):
            return numbers
        text = cells.as_text(column)
        if len(words := text[np.isnan(numbers) & (text != "") & ~cells.is_missing(text)].unique()):
            raise ValueError(
                f"{self.path}, column {column.name!r} holds {labels.listed(words, 5)}. A "
                "confidence is a number, on any scale on which higher is surer, or an empty cell."
            )
        per_cent = text.str.contains("%").to_numpy(bool)
        # Beside 85 and 90, 95% is 95.
        return numbers if (numbers[~per_cent] > 1).any() else numbers / np.where(per_cent, 100, 1)

    def column(self, name: str) -> pd.Series:
        """The file's column that the user has named, whatever else it is for."""
        if self.path.is_dir():
            raise ValueError(f"{self.path} is a folder of pictures, and has no column {name!r}.")
        column = self.plain_column(tables.find(name, self.columns, self.path))
        if column is None or len(column) != len(self):
            raise ValueError(f"In {self.path}, {name!r} needs one plain value for each example.")
        return column

    def example(self, index: int) -> np.ndarray | dict[str, Any]:
        """One example to show: a picture, or a row's cells as text or pictures."""
        return self.examples([index])[0]

    def examples(self, rows: Sequence[int], side: int = 192) -> list[Any]:
        """`example` for several rows, which is quicker than one by one."""
        if isinstance(self.inputs, Pictures):
            return [self.inputs.thumbnail(row, side) for row in rows]
        if isinstance(self.inputs, np.ndarray):
            return [arrays.cells(self.inputs[row]) for row in rows]
        more = self.inputs.shape[1] - _SHOWN_COLUMNS
        rest = {"…": f"{more:,} more columns"} if more > 0 else {}
        part = {name: embedded.cells_at(column, rows) for name, column in self._first_columns}
        return [
            {name: _shown(column[place], side) for name, column in part.items()} | rest
            for place in range(len(rows))
        ]

    @functools.cached_property
    def _first_columns(self) -> list[tuple[str, pd.Series]]:
        """The columns of a table that an example shows."""
        assert isinstance(self.inputs, pd.DataFrame)
        return list(itertools.islice(self.inputs.items(), _SHOWN_COLUMNS))

    def plain_column(self, name: str) -> pd.Series | None:
        """The file's column or array of this name, if it has one with a plain value a row."""
        if name not in self.columns or self.columns[name].ndim != 1:
            return None
        column = pd.Series(self.columns[name], name=name)
        return None if isinstance(column.iloc[0], dict | list | np.ndarray) else column

    @functools.cached_property
    def keys(self) -> pd.Series:
        """Each example's `row_key`, which does not depend on its label."""
        if self.table:
            label = list(self.tag_columns) or self.roles["label"].name
            return row_keys.of_table(self.table.frame.drop(columns=label, errors="ignore"))
        if self.path.is_dir():
            return row_keys.of_table(self.roles["id"].to_frame())
        values = self.inputs.sources if isinstance(self.inputs, Pictures) else self.inputs
        return row_keys.of_array(np.asarray(values))

    def fingerprint(self) -> bytes:
        """A hash of the content, with that of any pictures that a table names."""
        digest = hashlib.sha256()
        if self.path.is_dir():
            for name in self.roles["id"]:
                digest.update(name.encode() + _digest(self.path / name))
            return digest.digest()
        digest.update(_digest(self.path))
        for column in self._picture_columns():
            for file in column.sources:
                digest.update(_digest(file) if isinstance(file, Path) else b"")
        return digest.digest()

    def _picture_columns(self) -> list[Pictures]:
        if not isinstance(self.inputs, pd.DataFrame):
            return [self.inputs] if isinstance(self.inputs, Pictures) else []
        columns = (column for _, column in self.inputs.items())
        return [column.iloc[0].pictures for column in columns if embedded.holds_pictures(column)]

    def with_pictures(self, progress: bool = False) -> Self:
        """With a table's columns of pictures read. If it has no other column, it is pictures."""
        if not isinstance(self.inputs, pd.DataFrame):
            return self
        frame, notes = embedded.with_pictures(self.inputs, self.path.parent, None, progress)
        alone = embedded.only_pictures(frame) if frame.shape[1] == 1 else None
        return replace(self, inputs=alone or frame, notes=[*self.notes, *notes])


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def cell_text(cell: Any) -> str:
    """A table's cell as text for a person."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, embedded.PictureCell):
        return "(a picture)"
    if isinstance(cell, list | np.ndarray):
        return f"({len(cell):,} values)"
    return "" if pd.isna(cell) else str(cell)


def _shown(cell: Any, side: int) -> str | np.ndarray:
    if isinstance(cell, embedded.PictureCell):
        return cell.pictures.thumbnail(cell.index, side)
    return cell_text(cell)


def read(path: Path, layout: Layout, progress: bool = False) -> Source:
    """Reads data with one label an example. `votes.read` reads any labelled data."""
    if is_folder(path):
        if any(getattr(layout, role) for role in (*_ROLES, "ignore")):
            raise ValueError(
                f"{path} is a folder of pictures, which has no columns to name: each picture's "
                "label is its subfolder."
            )
        pictures.refuse_splits(path)
        source = folder(path, progress)
        if source.roles["label"].isna().all():
            raise ValueError(f"{path} has no subfolders with pictures. Make one for each class.")
        return source
    named = {role: getattr(layout, role) for role in _ROLES}
    expected = [name for name in (*named.values(), *layout.ignore) if name]
    content, names = open_file(path, expected if layout.label else [*expected, "label"], layout)
    if not layout.label:
        usual = [name for name in names if name.lower() in _LABEL_NAMES]
        if len(usual) != 1:
            raise ValueError(f"Name the label column. {path} has {labels.listed(names, 30)}.")
        named["label"] = usual[0]
    named = {role: tables.find(name, names, path) for role, name in named.items() if name}
    taken = {*named.values(), *(tables.find(name, names, path) for name in layout.ignore)}
    return assemble(path, content, named, [name for name in names if name not in taken])


def read_tagged(path: Path, layout: Layout) -> Source:
    """Reads a table with several tags a row."""
    unfit = ("label", "annotator", "item", "votes", "vote_columns", "confidence")
    for name in (name for name in unfit if getattr(layout, name)):
        raise tags.refuse(f"--{name.replace('_', '-')}")
    if is_folder(path) or not tables.kind(path):
        raise ValueError(f"Tags are columns of a table, and {path} is no {tables.KINDS} file.")
    expected = [name for name in (*layout.tags, layout.id, layout.group, *layout.ignore) if name]
    content, names = open_file(path, expected, layout)
    columns = list(dict.fromkeys(tables.find(name, names, path) for name in layout.tags))
    named = {"label": columns[0], **layout.columns(("id", "group"), names, path)}
    taken = {tables.find(name, names, path) for name in expected}
    source = assemble(path, content, named, [name for name in names if name not in taken])
    return replace(source, tag_columns=columns, class_names=())


def read_new(path: Path, layout: Layout, columns: Sequence[str], progress: bool = False) -> Source:
    """Reads data to predict. A table must have `columns`; the id is carried if it is there."""
    if is_folder(path):
        return folder(path, progress)
    content, names = open_file(path, columns, layout)
    (id_at,) = labels.locate([layout.id], np.array(names, object))
    named = {"id": names[id_at]} if id_at >= 0 else {}
    if not isinstance(content, tables.Table):
        return assemble(path, content, named, names)
    roles = {role: content.frame[name] for role, name in named.items()}
    return Source(path, content.frame, roles, content.notes, content)


def as_named(frame: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Renames the columns that match one of `columns`, ignoring case and spaces, to that name."""
    names = frame.columns.to_numpy(object)
    places = labels.locate(columns, names)
    known = {names[place]: name for place, name in zip(places, columns, strict=True) if place >= 0}
    return frame.rename(columns=known)


def is_folder(path: Path) -> bool:
    """Whether `path` is a folder. Raises if it does not exist."""
    if not path.exists():
        raise ValueError(f"There is no file or folder {path}.")
    return path.is_dir()


def open_file(
    path: Path, expected: Sequence[str], layout: Layout, compact: bool = True
) -> tuple[Content, list[str]]:
    """The file's content, and the names of its columns or arrays. See `tables.read`."""
    if path.stat().st_size == 0:
        raise ValueError(f"{path} is empty.")
    if path.suffix.lower() == ".npz":
        content = arrays.read_npz(path)
        return content, list(content)
    if tables.kind(path):
        table = tables.read(path, expected, layout.encoding, layout.separator, compact=compact)
        return table, list(table.frame)
    raise ValueError(
        f"{path} is not an .npz, {tables.KINDS} file, or a folder of pictures. Save another kind "
        "of spreadsheet as .xlsx or CSV."
    )


def assemble(path: Path, content: Content, named: dict[str, str], rest: list[str]) -> Source:
    """The examples in a file. `named` has each role's column, and the `rest` may be features."""
    if isinstance(content, tables.Table):
        roles = {role: content.frame[name] for role, name in named.items()}
        names = content.class_names.get(named.get("label", ""), ())
        return Source(path, content.frame[rest], roles, content.notes, content, class_names=names)
    wide = [name for name in rest if content[name].ndim > 1 and content[name].dtype.kind in "biuf"]
    chosen = [name for name in wide if name.lower() in _INPUT_NAMES] or wide
    if len(chosen) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in content.items())
        raise ValueError(f"{path} needs one array of examples, best called X. It has {shapes}.")
    inputs, roles = content[chosen[0]], {}
    for role, name in named.items():
        if content[name].shape not in ((len(inputs),), (len(inputs), 1)):
            raise ValueError(
                f"In {path}, {name} has shape {content[name].shape}, and there are {len(inputs):,} "
                f"examples in {chosen[0]}."
            )
        roles[role] = arrays.column(content[name], name)
    if not inputs.size:
        raise ValueError(f"In {path}, {chosen[0]} is empty.")
    return Source(path, pictures.from_array(inputs) or inputs, roles, (), content)


def folder(path: Path, progress: bool) -> Source:
    """A folder's pictures, each labelled with its subfolder."""
    readable, notes = pictures.from_folder(path, progress)
    files = [file.relative_to(path) for file in readable.sources if isinstance(file, Path)]
    label = pd.Series([file.parts[0] if len(file.parts) > 1 else None for file in files])
    if empty := sorted({sub.name for sub in pictures.subfolders(path)} - set(label)):
        notes.append(f"No picture is in the subfolders {labels.listed(empty, 30)}.")
    roles = {"label": label, "id": pd.Series([file.as_posix() for file in files], name="file")}
    return Source(path, readable, roles, notes)
