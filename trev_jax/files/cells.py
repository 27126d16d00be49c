"""Parsing cells as people type them into normalised text and numbers.

`decimal_marks` and `common_unit` infer a column's format from many cells. Given that format,
`numbers` parses each cell independently of the others.
"""

import contextlib
import datetime
import itertools
import re
import unicodedata
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trev_jax.files import embedded

_MISSING = r"|na|n/a|nan|nat|<na>|null|none|\?|-+|\.|[+-]?inf(inity)?|#[a-z/0]+[!?]?|0000-00-00.*"
# Arrow casts only these digits, while \d may match those of any script.
_NUMBER = {
    ".": r"[+-]?(([0-9]+|[1-9][0-9]{0,2}([, '][0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?",
    ",": r"[+-]?(([0-9]+|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]*)?|,[0-9]+)(e[+-]?[0-9]+)?",
}
# The size of the sample from which the decimal mark is inferred.
_SAMPLED_ROWS, _SAMPLED_COLUMNS = 500, 200
# The usual ways to write what `_MISSING` matches.
_COMMON_MISSING = pa.array(
    ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "?", "-"], pa.large_string()
)
_NULL = pa.scalar(None, pa.large_string())
_MULTIPLIERS = ("k", "m", "b", "mn", "bn")
_UNIT = r"[^\d\s.,()-]{1,6}"
# With what a spreadsheet in German, French or Spanish saves for true and false.
NO_WORDS = ("no", "n", "false", "0", "0.0", "falsch", "faux", "falso")
YES_WORDS = ("yes", "y", "true", "1", "1.0", "x", "wahr", "vrai", "verdadero")


def as_text(column: pd.Series, decimal: str = ".") -> pd.Series:
    """The cells as text in one Unicode form and with single spaces; "" where missing.

    A cell that is a number already is written with this `decimal` mark.
    """
    if getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "tz", None):
        column = column.dt.tz_convert("UTC")  # pandas cannot write 9999-12-31 in most other zones.
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:
        raise ValueError(
            f"The column {column.name!r} holds lists or other objects. Spread them over columns, "
            "or ignore it."
        ) from None
    # As one of Python's floats, the float32 0.1 would gain digits.
    values = np.asarray(distinct) if distinct.dtype.kind == "f" else distinct.tolist()
    written = (cell if isinstance(cell, str) else _to_text(cell, decimal) for cell in values)
    tidy = [" ".join(unicodedata.normalize("NFKC", cell).split()) for cell in written]
    return pd.Series(pd.array([*tidy, ""], pd.StringDtype("pyarrow"))[codes])


def plain_numbers(column: pd.Series, decimal: str) -> np.ndarray | None:
    """The column as floats if it is numeric or one cast parses it, and else None. This is fast."""
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_complex_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.StringDtype):
        with contextlib.suppress(pa.ArrowInvalid):
            text = pa.array(column.array)
            _cast(text[:10], decimal)  # A cast that fails takes long over each cell.
            return _cast(text, decimal).to_numpy(zero_copy_only=False)
    return None


def is_missing(text: pd.Series) -> np.ndarray:
    """Which cells say that a number or date is missing."""
    return text.str.lower().str.fullmatch(f"({_MISSING})").to_numpy(bool)


def decimal_marks(frame: pd.DataFrame, rows: slice | np.ndarray = slice(None)) -> dict[Any, str]:
    """Each column's decimal mark: the one that its cells in `rows` show, or else the table's.

    Raises:
      ValueError: If numbers such as 1,234 are all there is to go by.
    """
    rows = np.arange(len(frame))[rows]
    rows = rows[:: 1 + len(rows) // _SAMPLED_ROWS] if len(rows) > _SAMPLED_ROWS else rows
    strings = {
        name: _strings(column.iloc[rows])
        for name, column in frame.items()
        if column.dtype.kind not in "biufcmM" and embedded.packed_vectors(column) is None
    }
    everything = pa.chunked_array(
        [chunk for column in strings.values() for chunk in column.chunks], pa.large_string()
    )
    if not _any_match(everything, r",\d"):
        return dict.fromkeys(frame, ".")
    marked = (name for name, column in strings.items() if _any_match(column, r"[.,]\d"))
    points, commas, by_column, ambiguous = 0, 0, {}, None
    for name in itertools.islice(marked, _SAMPLED_COLUMNS):
        text = as_text(strings[name].to_pandas())
        text = text[~is_missing(text)]
        if _valid_by_mark(_without_symbols(text, None)).any(axis=0).mean() <= 0.5:
            continue
        point, comma, either = decimal_mark_masks(text)
        points, commas = points + point.sum(), commas + comma.sum()
        # A stray cell does not set a column apart from its table.
        if abs(margin := int(comma.sum()) - int(point.sum())) > either.sum() / 10:
            by_column[name] = "," if margin > 0 else "."
        if len(unclear := text[either & text.str.contains(",").to_numpy(bool)]):
            ambiguous = f"{unclear.iloc[0]!r} in the column {name!r}"
    if ambiguous and not (points or commas):
        raise ValueError(
            f"The comma of {ambiguous} could mark decimals or thousands. Name the decimal mark, "
            "or write the numbers without a comma."
        )
    return dict.fromkeys(frame, "," if commas > points else ".") | by_column


def decimal_mark_masks(text: pd.Series) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells that parse only with a decimal point, only with a comma, and with both."""
    stripped = _without_symbols(text, None)
    point, comma = _valid_by_mark(stripped)
    has_mark = stripped.str.contains("[.,]").to_numpy(bool)
    return point & ~comma, comma & ~point, point & comma & has_mark


def has_thousands_points(column: pd.Series) -> bool:
    """Whether a cell of text has a number such as 1.234."""
    return column.dtype.kind == "O" and _any_match(_strings(column), r"\d\.\d{3}(\D|$)")


def common_unit(text: pd.Series) -> str:
    """The one word after most of the numbers, in the singular: apple, or km/h. Else ""."""
    stripped = _without_symbols(text, "")
    units = stripped[stripped.str.fullmatch(rf"[-+(]?[\d.,' ]*\d\)? ?{_UNIT}")]
    units = units.str.replace(r"^.*\d\)? ?", "", regex=True)
    units = units.str.replace(r"(..)s$", r"\1", regex=True)
    common = units.nunique() == 1 and len(units) > (text != "").sum() / 2
    # The k of 5k is a multiplier, not a unit.
    return units.iloc[0] if common and units.iloc[0] not in _MULTIPLIERS else ""


def numbers(text: pd.Series, decimal: str, unit: str | None = "") -> np.ndarray:
    """Each cell as a float, or NaN. It may end in the `unit`, or in any if that is None."""
    stripped = _without_symbols(text, unit)
    other = "," if decimal == "." else "."
    values = _parse(stripped, decimal)
    # A cell that fits only the other convention, such as 0.5 among decimal commas, is still clear.
    rest = np.isnan(values)
    values[rest] = _parse(stripped[rest], other)
    return values


def any_numbers(column: pd.Series, decimal: str) -> np.ndarray:
    """A column of any type as floats or NaN. `decimal` is for cells that are no plain floats."""
    if (plain := plain_numbers(column, ".")) is not None:
        return plain
    text = as_text(column, decimal)
    return numbers(text, decimal, common_unit(text))


def _to_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float | np.floating):
        # A gap turns a column of codes into floats, and 7 must still be "7".
        return np.format_float_positional(cell, trim="-").replace(".", decimal)
    if isinstance(cell, Decimal):
        return f"{cell:f}".replace(".", decimal)
    if isinstance(cell, datetime.datetime):  # pandas writes the year 1 with one digit.
        return "0" * (4 - str(cell).index("-")) + str(cell)
    return str(cell)


def _cast(text: pa.Array, decimal: str) -> pa.Array:
    if decimal == ",":  # A point may then mark thousands, and is left to the slow way.
        text = pc.replace_substring(pc.replace_substring(text, ".", "point"), ",", ".")
    return pc.if_else(pc.is_in(text, _COMMON_MISSING), _NULL, text).cast(pa.float64())


def _strings(column: pd.Series) -> pa.ChunkedArray:
    """The cells that are text."""
    typed = isinstance(column.dtype, pd.StringDtype)
    text = column.array if typed else [cell for cell in column.tolist() if isinstance(cell, str)]
    strings = pa.array(text, pa.large_string())
    return strings if isinstance(strings, pa.ChunkedArray) else pa.chunked_array([strings])


def _any_match(text: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _valid_by_mark(stripped: pd.Series) -> np.ndarray:
    """(2, cells): which are numbers with a decimal point, and which with a decimal comma."""
    return np.array([stripped.str.fullmatch(_NUMBER[mark]).to_numpy(bool) for mark in ".,"])


def _without_symbols(text: pd.Series, unit: str | None) -> pd.Series:
    """Strips currency signs and the `unit`, and rewrites (12) and 12- as -12."""
    text = text.str.lower().str.replace("−", "-").str.replace(r" ?[$€£¥%] ?", "", regex=True)
    if unit != "":
        ending = _UNIT if unit is None else f"{re.escape(unit)}s?"
        text = text.str.replace(rf"(\d\)?) ?{ending}$", r"\1", regex=True)
    text = text.str.replace(r"^\((.+)\)$", r"-\1", regex=True)
    return text.str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def _parse(stripped: pd.Series, decimal: str) -> np.ndarray:
    plain = stripped.where(stripped.str.fullmatch(_NUMBER[decimal]))
    thousands = "[, ']" if decimal == "." else "[. ']"
    plain = plain.str.replace(thousands, "", regex=True).str.replace(",", ".")
    values = plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)
