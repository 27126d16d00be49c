"""Parsing dates of any year into days since 1970.

`pandas.to_datetime(format="mixed")` gives wrong results here. It loses 9999-12-31 if another cell
has nanoseconds. With `dayfirst` it reads 2024-02-03 as 2 March, and without it accepts 13/01/2024.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY, _MONTH_NUMBER, _YEAR = r"(?P<day>\d\d?)", r"(?P<month>\d\d?)", r"(?P<year>\d\d|\d{4})"
_YEAR_FIRST = rf"(?P<year>\d{{4}})[-/]{_MONTH_NUMBER}[-/]{_DAY}"
_NUMBERED = {
    "day": rf"{_DAY}[-/. ]{_MONTH_NUMBER}[-/. ]{_YEAR}",
    "month": rf"{_MONTH_NUMBER}[-/. ]{_DAY}[-/. ]{_YEAR}",
}
_NAMED = (
    rf"{_DAY}\.?[-/ ]{MONTH},?[-/ ]{_YEAR}",
    rf"{MONTH} {_DAY}(?:st|nd|rd|th)?,?[-/ ]{_YEAR}",
)
_TIME = (
    r"(?:(?:t|,? )(?P<hour>\d\d?)(?::?(?P<minute>\d\d?)(?::?(?P<second>\d\d?(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d?)(?::?(?P<zone_minute>\d\d)(?::\d\d)?)?)?)?"
)
# A year of two digits is this one, or one of the 99 after it.
_FIRST_SHORT_YEAR = 1976
_MIN_SHARE = 0.9


def days(text: pd.Series, order: str | None = None) -> np.ndarray:
    """Each cell as days since 1970 in UTC, or NaN. A time without a zone is in UTC.

    Args:
      text: The cells.
      order: Whether the `day` or the `month` comes first. With None, only dates that begin with
        the year are parsed.
    """
    values = np.full(len(text), np.nan)
    for form in (_YEAR_FIRST, *((_NUMBERED[order], *_NAMED) if order else ())):
        rest = np.isnan(values)
        values[rest] = _days(_parts(text[rest], form))
    return values


def order(text: pd.Series) -> str | None:
    """`day` or `month` for what comes first, `unclear`, or None if the cells are no such dates."""
    numbered = _parts(text, _NUMBERED["day"])
    first, second = _numbers(numbered, "day"), _numbers(numbered, "month")
    named = sum(pc.count(_parts(text, form)).as_py() for form in _NAMED)
    if named + np.isfinite(first).sum() < _MIN_SHARE * len(text):
        return None
    day_first, month_first = (first > 12).any(), (second > 12).any()
    # In 24-03-15 the year may come first, too.
    short = text.str.fullmatch(r"\d\d-\d\d-\d\d( .*)?").all()
    if short or (day_first == month_first and not np.isnan(first).all()):
        return "unclear"
    return "month" if month_first else "day"


def _parts(text: pd.Series, form: str) -> pa.Array:
    """The named groups of the pattern `form` in each cell, or null where it does not match."""
    return pc.extract_regex(pa.array(text.str.lower(), pa.large_string()), f"^{form}{_TIME}$")


def _numbers(parts: pa.Array, name: str) -> np.ndarray:
    """One part of each cell: 0 if it is left out, and NaN where the cell has another form."""
    digits = pc.replace_substring(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0"), ",", ".")
    return np.asarray(digits.cast(pa.float64()))


def _days(parts: pa.Array) -> np.ndarray:
    year, day, hour, minute, second, zone_hour, zone_minute = (
        _numbers(parts, name)
        for name in ("year", "day", "hour", "minute", "second", "zone_hour", "zone_minute")
    )
    short = np.asarray(pc.utf8_length(pc.struct_field(parts, "year"))) == 2
    year = np.where(short, _FIRST_SHORT_YEAR + (year - _FIRST_SHORT_YEAR) % 100, year)
    spellings = [*_MONTHS, *(f"{n:{width}}" for width in ("", "02") for n in range(1, 13))]
    month = np.asarray(pc.index_in(pc.struct_field(parts, "month"), pa.array(spellings))) % 12
    months = np.nan_to_num(12 * (year - 1970) + month).astype(int).astype("datetime64[M]")
    following = months + np.timedelta64(1, "M")
    start, end = (each.astype("datetime64[D]").astype(int) for each in (months, following))

    half = np.asarray(pc.index_in(pc.struct_field(parts, "half"), pa.array(["am", "pm"])))
    valid = (month >= 0) & (day >= 1) & (day <= end - start)
    valid &= (hour <= 24) & (minute < 60) & (second < 61)
    hour = np.where((half >= 0) & (hour <= 12), hour % 12 + 12 * half, hour)
    west = np.asarray(pc.equal(pc.struct_field(parts, "sign"), "-").fill_null(False))
    minutes = 60 * hour + minute - np.where(west, -1, 1) * (60 * zone_hour + zone_minute)
    return np.where(valid, start + day - 1 + (60 * minutes + second) / 86_400, np.nan)
