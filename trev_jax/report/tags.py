"""What the files, the page and the screen say about each tag."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.noise.tag_estimates import ADDED, FORGOTTEN

# Each rate's entry in a tag's T.
_ENTRIES = {FORGOTTEN: (1, 0), ADDED: (0, 1)}


def rates(tags: Sequence[Any], transition: Any, interval: Any = None) -> pd.DataFrame:
    """A row for each tag: how often it is `forgotten` and `added`, with any `_low` and `_high`."""
    columns: dict[str, Any] = {"tag": list(tags)}
    for name, (true, given) in _ENTRIES.items():
        columns[name] = np.asarray(transition, float)[:, true, given]
        if interval is not None:
            columns[f"{name}_low"], columns[f"{name}_high"] = np.asarray(interval)[..., true, given]
    return pd.DataFrame(columns)


def ranked(table: pd.DataFrame, shares: Mapping[str, Mapping[str, Any]]) -> list[Any]:
    """The `rates` as dicts with each tag's shares, the tag with the most mistakes first."""
    rows = [row | dict(shares[row["tag"]]) for row in table.to_dict("records")]
    return sorted(rows, key=lambda r: -r["share"] * r[FORGOTTEN] - (1 - r["share"]) * r[ADDED])
