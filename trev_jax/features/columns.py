"""What each column of a table holds, and its raw features.

A column's plan is a JSON object: its `name`, its `kind` (number, date, category or text), and
what the kind needs, so that new rows are read just as the training rows were.
"""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from trev_jax.data import labels
from trev_jax.data.user import cells

Plan = dict[str, Any]

MAX_CATEGORIES = 200
_ID_NAME = re.compile(r"(.*[ _.])?(id|index)|unnamed:? \d+|row(names)?", re.IGNORECASE)


class NoFeaturesError(ValueError):
    """A table has no column to learn from."""


def plan(
    frame: pd.DataFrame, free_text: Collection[str], decimal: str, categorical: Collection[str] = ()
) -> tuple[list[Plan], list[str]]:
    """The plans of the columns that can serve as features, and notes on the others."""
    plans, notes = [], []
    left_out: dict[str, list[str]] = {}
    for name, column in frame.items():
        found: Plan | str
        if name in categorical:
            found = _plan_category(_counts(cells.as_text(column)))
        else:
            found = {"kind": "text"} if name in free_text else _plan(column, decimal)
        if isinstance(found, str):
            left_out.setdefault(found, []).append(name)
        else:
            plans.append({"name": name, **found})
    for reason, names in left_out.items():
        notes.append(f"Not used as features, because {reason}: {labels.listed(names)}.")
    if not plans:
        raise NoFeaturesError(" ".join(["No column is left to learn from.", *notes]))
    return plans, notes


def features(column: pd.Series, plan: Plan, decimal: str) -> tuple[np.ndarray, list[str]]:
    """A number, date or category column as (rows, features), with NaN for a missing number."""
    name = plan["name"]
    if plan["kind"] == "category":
        keys = _keys(cells.as_text(column))
        places = pd.Index(plan["categories"]).get_indexer(keys)
        if len(keys) and (places < 0).all():
            unknown = f"The column {name!r} has none of the values it had in training."
            return np.zeros((len(keys), len(plan["categories"])), bool), [unknown]
        return places[:, None] == np.arange(len(plan["categories"])), []
    values, unread = _values(column, plan["kind"], decimal)
    notes = []
    if unread.any():
        first = f"{column.iloc[unread.argmax()]!r} at index {unread.argmax()}"
        if unread.all():
            raise ValueError(f"The column {name!r} should hold {plan['kind']}s, and has {first}.")
        notes.append(
            f"In the column {name!r}, {unread.sum():,} of the cells are no {plan['kind']}s and "
            f"count as missing; the first is {first}."
        )
    values = values.clip(*plan["range"])
    return np.column_stack([values, np.isnan(values)] if plan["gaps"] else [values]), notes


def _plan(column: pd.Series, decimal: str) -> Plan | str:
    """The column's plan, or why it has none."""
    if cells.plain_numbers(column, decimal) is not None:
        return _plan_numbers(column, "number", decimal)
    text = cells.as_text(column)
    filled = text[~cells.is_missing(text)]
    if filled.empty:
        return "they are empty or constant"
    if filled.str.contains(r"\d").mean() >= 0.9 and column.dtype != "category":
        sample = filled.iloc[:: 1 + len(filled) // 2000]
        if np.isfinite(cells.numbers(sample, decimal)).mean() >= 0.9:
            return _plan_numbers(column, "number", decimal)
        if np.isfinite(cells.days(sample)).mean() >= 0.9:
            return _plan_numbers(column, "date", decimal)
        if cells.is_other_date(sample).mean() >= 0.9:
            return "their dates are not written year first, like 2024-01-31"
    counts = _counts(text)
    varied = len(counts) > max(20, min(len(filled) / 4, 1000))
    # Chinese, Japanese and Thai put no spaces between words.
    words = filled.str.count("[ \u0e00-\u0e7f\u3040-\u9fff]").mean() + 1
    if (varied and words >= 2) or (len(counts) > MAX_CATEGORIES and words >= 4):
        return {"kind": "text"}
    if len(counts) > max(20, 0.9 * len(filled)):
        return "they look like ids"
    return _plan_category(counts)


def _counts(text: pd.Series) -> pd.Series:
    """How often each category occurs, the commonest first."""
    return _keys(text).value_counts().sort_index().sort_values(ascending=False, kind="stable")


def _plan_category(counts: pd.Series) -> Plan | str:
    if len(counts) == 1:
        return "they are empty or constant"
    if counts.iloc[0] == 1:
        return "they look like ids"
    return {"kind": "category", "categories": counts[counts > 1].index[:MAX_CATEGORIES].tolist()}


def _plan_numbers(column: pd.Series, kind: str, decimal: str) -> Plan | str:
    values = _values(column, kind, decimal)[0]
    known = values[~np.isnan(values)]
    gaps = len(known) < len(values)
    if not len(known) or (known.min() == known.max() and not gaps):
        return "they are empty or constant"
    # In a file sorted by label, a row number would predict the wrong labels too.
    counter = kind == "number" and len(known) > 20 and not gaps and not (known % 1).any()
    if counter and len(np.unique(known)) == len(known):
        steps = np.diff(known)
        if _ID_NAME.fullmatch(str(column.name)) or (steps == 1).mean() > 0.5:
            return "they look like ids"
    # A code such as 99999 for "unknown" would otherwise squeeze all other values into one.
    low, high = np.quantile(known, [0.01, 0.99], method="nearest")
    if low == high:
        low, high = known.min(), known.max()
    reach = 2 * (high - low)
    return {"kind": kind, "range": [float(low - reach), float(high + reach)], "gaps": bool(gaps)}


def _values(column: pd.Series, kind: str, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, and which of them hold something that could not be read."""
    plain = cells.plain_numbers(column, decimal) if kind == "number" else None
    if plain is not None:
        return np.where(np.isinf(plain), np.nan, plain), np.zeros(len(plain), bool)
    text = cells.as_text(column)
    values = cells.numbers(text, decimal) if kind == "number" else cells.days(text)
    return values, np.isnan(values) & ~cells.is_missing(text)


def _keys(text: pd.Series) -> pd.Series:
    """What tells categories apart: neither case nor a closing full stop."""
    return text.str.lower().str.removesuffix(".")
