"""Opening a file that a person has filled in, however they spelled the names of its columns."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from trev_jax.core import labels
from trev_jax.files import tables
from trev_jax.files.source import Source
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report import columns
from trev_jax.report.columns import CORRECTED, DROP
from trev_jax.review import label_studio, tag_answers

# What people also call the two columns of answers.
_SYNONYMS = {
    CORRECTED: "correct|relabel|^(new|true|right|fixed|final)(label|class)",
    DROP: "drop|^(to)?(delete|remove|exclude|discard)",
}


def read(path: Path, source: Source, kind: str = "list of corrections") -> tables.Table:
    """The file as text, with trev's spelling of the columns. It is UTF-8, or as the data is."""
    if not path.is_file():
        raise ValueError(f"There is no {kind} {path}.")
    is_json = path.suffix.lower() == ".json"
    usual = [form for name in (*columns.BASIC, DROP) for form in {name, name.replace("_", " ")}]
    try:
        table = label_studio.read(path) if is_json else tables.read(path, usual, may_be_empty=True)
    except tables.EncodingError:
        table = tables.read(path, usual, source.encoding, may_be_empty=True)
    frame = table.frame.astype("string").fillna("")
    if label_studio.ANNOTATION in frame:  # These are Label Studio's numbers, and not the data's.
        frame = frame.drop(columns=["id", "annotator"], errors="ignore")

    ids = [columns.carried_name(source.roles["id"])] if "id" in source.roles else []
    of_data = {*source.columns, *(f"input_{name}" for name in source.columns), *ids}
    ours = set() if shows_examples(frame) else {_normalised(CORRECTED), _normalised(DROP)}
    exempt = {name for name in of_data if _normalised(name) not in ours}
    names = {"drop": DROP, "dropped": DROP} | {name: name for name in (*ids, *columns.RESERVED)}
    table = _respelled(replace(table, frame=frame), names, exempt)
    for name in _SYNONYMS:
        _refuse_lookalikes(table, name, {*columns.RESERVED, *of_data})
    if (DROP in table.frame or is_json) and CORRECTED not in table.frame:
        table.frame[CORRECTED] = pd.Series("", table.frame.index, "string")
    return table


def with_tag_sets(given: labels.Labels, paths: Iterable[Path], source: Source) -> labels.Labels:
    """With tags, the labels with every set that these files name among their classes."""
    for path in paths if given.tags else ():
        if path.is_file():
            given = tag_answers.knowing(given, tag_answers.cells_of(read(path, source)))
    return given


def shows_examples(frame: pd.DataFrame) -> bool:
    """Whether it is `review.xlsx` or an audit, which have the data's columns under any names."""
    return columns.CHANCE in frame or columns.DRAW in frame


def column(table: tables.Table, name: str) -> pd.Series:
    """The cells of a column that must be there, without stray spaces."""
    return table.frame[tables.find(name, table.frame, table.path)].str.strip()


def with_class_names(table: tables.Table, source: Source, given: labels.Labels) -> tables.Table:
    """With names in place of class numbers, if the data's file has names for them.

    Each set of tags gets its one name.
    """
    if given.tags:
        return tag_answers.respelled(table, given)
    names = source.class_names
    if not names or labels.are_numbers_of(given.classes, names):
        return table
    of_classes = [CORRECTED, SUGGESTION, "given_label", "predicted_label"]
    by_number = {"-1": ""} | {str(number): name for number, name in enumerate(names)}
    named = {
        name: cells.map(lambda cell: by_number.get(labels.key(cell), cell)).astype("string")
        for name, cells in table.frame.filter(of_classes).items()
        if labels.are_numbers_of(cells.unique(), names)
    }
    return replace(table, frame=table.frame.assign(**named))


def _normalised(name: str) -> str:
    """What `drop_row`, `Drop Row` and `drop-row?` have in common."""
    return re.sub(r"[\W_]", "", name.casefold())


def _respelled(
    table: tables.Table, names: Mapping[str, str], exempt: Collection[str]
) -> tables.Table:
    """The table with its columns renamed by `names`. Those of one name are merged."""
    spelling = {_normalised(header): name for header, name in names.items()}
    merged: dict[str, pd.Series] = {}
    for header, cells in table.frame.items():
        name = header if header in exempt else spelling.get(_normalised(header), header)
        if (first := merged.setdefault(name, cells)) is cells:
            continue
        one, other = first.str.strip(), cells.str.strip()
        if (differ := (one != "") & (other != "") & (one != other)).any():
            places = ", ".join(map(table.place, differ.to_numpy(bool).nonzero()[0]))
            raise ValueError(
                f"In {table.path}, the columns {first.name!r} and {header!r} disagree, on {places}."
            )
        merged[name] = first.mask(one == "", cells)
    return replace(table, frame=pd.DataFrame(merged, table.frame.index))


def _refuse_lookalikes(table: tables.Table, name: str, known: Collection[str]) -> None:
    """Raises if the column `name` is empty or absent, and one of a similar name is filled in."""

    def is_filled(header: str) -> bool:
        return header in table.frame and bool((table.frame[header].str.strip() != "").any())

    for header in () if is_filled(name) else table.frame:
        close = difflib.get_close_matches(_normalised(header), [_normalised(name)], cutoff=0.8)
        close += re.findall(_SYNONYMS[name], _normalised(header))
        if header not in known and close and is_filled(header):
            raise ValueError(
                f"{table.path} has nothing in {name}, and a column {header!r} that is not read. If "
                f"that holds your answers, call it {name}. If not, delete it."
            )
