"""Values as text, JSON and Arrow, with every digit.

A value is None, a bool, a number, text, a date or a time, or a list or a dict of values.
"""

import contextlib
import datetime
import json
import math
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

# An array of objects holds values of any kinds.
Column: TypeAlias = pa.Array | pa.ChunkedArray | np.ndarray
_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
_NESTED = (list, tuple, dict, np.ndarray)


def take(column: Column, rows: np.ndarray) -> Column:
    """The column's values in these rows. Arrow cannot take from a view, which Polars may write."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    if isinstance(column, np.ndarray) or str(column.type) not in map(str, plain):
        return column.take(rows)
    return column.cast(plain[column.type]).take(rows).cast(column.type)


def of_column(column: Column) -> list[Any]:
    """The column's values. NaN is a gap, and so None."""
    cells = column.tolist() if isinstance(column, np.ndarray) else column.to_pylist()
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]


def number(text: str) -> float | Decimal:
    """A written number: a float if that prints as the same digits."""
    exact, nearest = Decimal(text), float(text)
    digits = len(exact.normalize().as_tuple().digits)
    printed = (repr(nearest), f"{nearest:.{digits - 1}e}")
    return nearest if exact in map(Decimal, printed) else exact


def to_text(value: Any) -> str:
    """A value for a cell of text. Lists and dicts are JSON."""
    if isinstance(value, _NESTED):
        return to_json(value)
    return "" if value is None else str(value)


def to_json(value: Any) -> str:
    """A value as JSON. A decimal is a number with all its digits, and NaN is null."""
    with contextlib.suppress(TypeError, ValueError):
        return _JSON.encode(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        members = (f"{to_json(str(name))}: {to_json(inner)}" for name, inner in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(to_json, value))}]"
    if isinstance(value, bytes) or (isinstance(value, float) and math.isinf(value)):
        raise ValueError(f"JSON cannot hold {value!r:.40}. Write a .parquet.")
    if isinstance(value, float | Decimal):
        return "null" if value != value else str(value)
    if isinstance(value, datetime.date | datetime.time):
        value = value.isoformat()
    return json.dumps(value, ensure_ascii=False, default=str)


def to_arrow(cells: list[Any]) -> pa.Array:
    """The values in a type that holds them all unchanged, or else as text."""
    for kind in (None, pa.uint64()):
        try:
            array = pa.array(cells, kind)
        except (pa.ArrowException, OverflowError, TypeError):
            continue
        if array.type in (pa.string(), pa.int64()) or _same(cells, array.to_pylist()):
            return array
    return pa.array([None if cell is None else to_text(cell) for cell in cells], pa.string())


def _same(before: Any, after: Any) -> bool:
    """Whether Arrow kept a value. It gives every dict of a column the fields of all."""
    if isinstance(before, dict) and isinstance(after, dict):
        return bool(after) and all(_same(before.get(name), after[name]) for name in after)
    if isinstance(before, list | tuple | np.ndarray) and isinstance(after, list):
        return len(before) == len(after) and all(map(_same, before, after))
    if isinstance(before, bool) != isinstance(after, bool):
        return False
    return bool(before == after or (before != before and after != after))
