"""The names of the columns that trev writes into `label_issues.csv` and the lists to review."""

import pandas as pd

from trev_jax.checks import copies, outliers
from trev_jax.noise.issues import SUGGESTION

# A person fills these in.
CORRECTED, DROP = "corrected_label", "drop_row"
# These tie a line to its row of the data, and to the draw of an audit.
KEY, DRAW = "row_key", "audit_draw"
# The answers that a row has had, so that a changed one replaces them.
TRAIL = "answers_so_far"
# Whether the row is among those that reach `--target-wrong`.
TO_CHECK = "to_check"
# These help to judge the row. `CHANCE` is only in `review.xlsx`.
VOTES, PREVIEW, AGAINST, CHANCE = "votes_cast", "example_preview", "columns_against", "likely_wrong"
BASIC = ("index", "given_label", "predicted_label", "label_quality", "is_label_issue", CORRECTED)
RESERVED = {*BASIC, "confidence", SUGGESTION, DROP, DRAW, KEY, VOTES, PREVIEW, AGAINST}
RESERVED |= {TRAIL, TO_CHECK, *copies.COLUMNS, *outliers.COLUMNS}


def carried_name(column: pd.Series) -> str:
    """What a column of the user's data is called beside these."""
    return f"input_{column.name}" if column.name in RESERVED else str(column.name)
