"""`trev export`: a copy of the data in which only labels change and dropped rows go."""

from pathlib import Path

from trev_jax.core.labels import Labels
from trev_jax.files import tables
from trev_jax.files.source import Source
from trev_jax.review.answers import Decisions
from trev_jax.review.export import conversion, folder, npz, parquet, text
from trev_jax.review.export.edit import Edit, of_tags


def write(source: Source, given: Labels, decided: Decisions, out: Path) -> int:
    """Writes the data as `decided` to `out`, and returns how many labels it changed."""
    if out.exists():
        raise ValueError(f"{out} exists, and is never overwritten. Choose a new name.")
    edits = of_tags(source, given, decided) if given.tags else [Edit.of(source, given, decided)]
    table, kind = source.content, tables.kind(source.path)
    if source.path.is_dir():
        folder.write(source, edits[0], out)
    elif not isinstance(table, tables.Table):
        npz.write(source.path, table, edits[0], out)
    elif source.item_rows is not None or tables.kind(out) != kind:
        conversion.write(table, edits, out, source.item_rows)
    elif kind == ".parquet":
        parquet.write(table, edits, out)
    elif kind == ".xlsx":
        from trev_jax.review.export import xlsx  # openpyxl is slow to load.

        xlsx.write(table, edits, out)
    elif kind == ".jsonl":
        text.write_json_lines(table, edits, out)
    else:
        text.write_delimited(table, edits, out)
    return edits[0].changed
