"""The largest inputs that are accepted. Each is checked before the memory is taken."""

TABLE_CELLS = 50_000_000
TABLE_BYTES = 2_000_000_000
# A workbook, unpacked; and the rows that one of its sheets can hold under a header.
WORKBOOK_BYTES, SHEET_ROWS = 500_000_000, 1_048_575
# Values in one array: features, pixels or probabilities. As float32 that is 2 GB.
ARRAY_VALUES = 500_000_000
PICTURE_PIXELS = 64_000_000
# A network's pictures are streamed from their files when they would take more memory than this.
PIXEL_BYTES_HELD = 250_000_000


def check(what: str, amount: float, unit: str, limit: int, fix: str = "Use a part of it.") -> None:
    """Refuses an `amount` above `limit`."""
    if amount > limit:
        raise ValueError(f"{what} {amount:,.0f} {unit}, and the limit is {limit:,}. {fix}")
