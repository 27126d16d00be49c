"""The escaping of text in our CSV files, for users' scripts."""

from trev_jax.io.spreadsheet import escape, to_csv, unescape

__all__ = ["escape", "to_csv", "unescape"]
