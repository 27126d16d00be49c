"""Editing Parquet. Types, metadata and compression stay, which they would not through pandas."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from trev_jax.core.labels import listed
from trev_jax.files import parquet, tables, values
from trev_jax.review.export.edit import Edit
from trev_jax.util import storage

_ROWS_A_GROUP = 1 << 15
# The codecs that Arrow's metadata and its writer call by different names.
_CODECS = {"UNCOMPRESSED": "NONE"}


def write(table: tables.Table, edits: Sequence[Edit], out: Path) -> None:
    """Writes the edited copy of a Parquet file."""
    with parquet.opened(table.path) as file:
        schema, meta, start, new = file.schema_arrow, file.metadata, 0, {}
        for edit in (_numbered(edit) if edit.class_names else edit for edit in edits):
            old = file.read([edit.column]).column(0) if edit.column in schema.names else None
            if old is not None and (old.null_count < len(old) or not edit.labels):
                new[edit.column] = _relabelled(old, edit)
                continue
            new[edit.column] = values.to_arrow(list(map(edit.labels.get, range(meta.num_rows))))
            if old is not None:  # An empty column has whatever type its writer gave it.
                place = schema.get_field_index(edit.column)
                schema = schema.set(place, schema.field(place).with_type(new[edit.column].type))
        if not edits[0].kept.all():
            schema, index = _with_stored_index(schema, table.frame)
            new |= index
        for name in [name for name in new if name not in schema.names]:
            schema = schema.append(pa.field(name, new[name].type))
        codec = meta.row_group(0).column(0).compression
        options = {
            "compression": _CODECS.get(codec, codec),
            "use_deprecated_int96_timestamps": bool(parquet.int96_columns(file)),
        }
        with storage.replacing(out) as sink, pq.ParquetWriter(sink, schema, **options) as writer:
            for group in range(meta.num_row_groups):
                for batch in file.iter_batches(_ROWS_A_GROUP, [group]):
                    rows = slice(start, start := start + len(batch))
                    columns = [
                        new[name][rows] if name in new else batch.column(place)
                        for place, name in enumerate(schema.names)
                    ]
                    kept = np.flatnonzero(edits[0].kept[rows])
                    writer.write(pa.table([values.take(c, kept) for c in columns], schema=schema))
            known = {b"ARROW:schema", *(schema.metadata or ())}
            rest = {key: value for key, value in (meta.metadata or {}).items() if key not in known}
            writer.add_key_value_metadata(rest)


def _numbered(edit: Edit) -> Edit:
    """With the numbers that the file stores in place of the classes' names."""
    numbers = {name: number for number, name in enumerate(edit.class_names)}
    if unknown := sorted(set(edit.labels.values()) - set(numbers)):
        raise ValueError(
            f"The column {edit.column!r} has no number for {listed(unknown)}: its metadata "
            f"names {listed(edit.class_names)}. Export to another format."
        )
    return dataclasses.replace(edit, labels={row: numbers[v] for row, v in edit.labels.items()})


def _relabelled(chunks: pa.ChunkedArray, edit: Edit) -> pa.Array:
    column, new = chunks.combine_chunks(), list(edit.labels.values())
    places = np.arange(len(column))
    places[list(edit.labels)] = len(column) + np.arange(len(new))
    try:
        if not pa.types.is_dictionary(kind := column.type):
            return values.take(pa.concat_arrays([column, _cast(new, kind)]), places)
        new = _cast(new, kind.value_type).to_pylist()
        known = pd.Index([*column.dictionary.to_pylist(), *new]).unique()
        added = pa.array(known.get_indexer(new), kind.index_type)
        indices = pa.concat_arrays([column.indices, added]).take(places)
        names = pa.array(known.tolist(), kind.value_type)
        return pa.DictionaryArray.from_arrays(indices, names, ordered=kind.ordered)
    except pa.ArrowException as error:
        raise ValueError(f"A corrected label does not fit {edit.column!r}: {error}") from None


def _cast(labels: list[Any], kind: pa.DataType) -> pa.Array:
    return values.to_arrow(labels).cast(kind)


def _with_stored_index(
    schema: pa.Schema, frame: pd.DataFrame
) -> tuple[pa.Schema, dict[str, pa.Array]]:
    """pandas stores ids that count up as a first and a last one. With gaps, they need a column."""
    about = schema.pandas_metadata or {}
    ranges = [index for index in about.get("index_columns", ()) if isinstance(index, dict)]
    if not ranges or (name := ranges[0]["name"]) not in frame or name in schema.names:
        return schema, {}
    about["index_columns"] = [name]
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    about["columns"].append({"name": name, "field_name": name, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(about)}
    return schema.with_metadata(metadata), {name: pa.array(frame[name], pa.int64())}
