"""CSV in which text stays text when a spreadsheet opens it."""

import re

import pandas as pd

# Apostrophes already in front are skipped, so `'=1` gets one more and cannot be mistaken for an
# escaped `=1`. Some spreadsheets take the full-width signs as the ASCII ones.
_FORMULA = re.compile(
    r"""'*(?![+-]([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?\Z)
    ([\t\r\n]|\s*[=+\-@＝＋－＠])""",
    re.VERBOSE,
)


def escape(text: str) -> str:
    """Puts an apostrophe before text that would run as a formula. Plain numbers stay."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undoes `escape`, and leaves any other leading apostrophe."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def to_csv(frame: pd.DataFrame) -> str:
    """The frame without its index, with headers and text cells escaped."""
    escaped = pd.DataFrame(
        {position: _escape_column(column) for position, (_, column) in enumerate(frame.items())}
    )
    header = [escape(str(name)) for name in frame.columns]
    # With "\n" alone, Python 3.11 leaves a cell holding "\r" unquoted, which splits its row.
    return escaped.to_csv(index=False, header=header, lineterminator="\r\n")


def _escape_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind != "O":
        return column
    cells = [escape(cell) if isinstance(cell, str) else cell for cell in column.tolist()]
    return pd.Series(cells, index=column.index, dtype=object)
