"""Columns that hold the labels that examples had before they were voted on."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.optimize
import scipy.special

from trev_jax.core import labels
from trev_jax.core.labels import Labels

# Class names that are also common values of an ordinary feature.
_GENERIC_CLASS = re.compile(r"[-+.\d]+|yes|no|y|n|true|false")
_LABEL_NAME = re.compile(r"label|class|target|truth|gold|^y$|^y_|_y$", re.IGNORECASE)
# A column of such a name may hold the classes under other names or numbers, as `label_id` does.
_RECODED_NAME = re.compile(r"label|truth|^target$|^y$|^class_?(id|name)$", re.IGNORECASE)
# The share of the filled cells that must be classes, and the level of the test of agreement.
_MIN_CLASS_SHARE, _SIGNIFICANCE = 0.8, 0.02
# The least Cohen's kappa between a column of old labels and the majority vote, by case.
_KAPPA_LABEL_LIKE = 0.2  # Its name or its values mark it as labels.
_KAPPA_ALONE = 0.4  # No other column agrees with the votes.
_KAPPA_BINARY = 0.6  # The same, but there are two classes and other columns of two values.
_KAPPA_AMONG_OTHERS = 0.8  # Other columns agree too.
_SAMPLED_ROWS = 10_000


class OldLabels(NamedTuple):
    """A column's name, its agreement with the majority, and whether it is surely no feature."""

    name: str
    agreement: float
    certain: bool


def find(columns: dict[str, pd.Series], majority: Labels) -> list[OldLabels]:
    """The columns whose values stand for the classes, and agree with the votes beyond chance."""
    names = np.array([str(name) for name in majority.classes.tolist()], object)
    rows = np.flatnonzero(majority.codes >= 0)
    rows = np.random.default_rng(0).permutation(rows)[:_SAMPLED_ROWS]
    voted, present = majority.codes[rows], names[np.unique(majority.codes[rows])]
    codes = {name: _codes(column.iloc[rows], names) for name, column in columns.items()}
    agreements = {
        name: _agreement(stated, voted) for name, stated in codes.items() if stated is not None
    }
    generic = all(_GENERIC_CLASS.fullmatch(labels.key(name)) for name in present)
    if sum(kappa > _KAPPA_LABEL_LIKE for _, kappa in agreements.values()) > 1:
        min_kappa = _KAPPA_AMONG_OTHERS
    else:
        min_kappa = _KAPPA_ALONE if len(agreements) == 1 or len(present) > 2 else _KAPPA_BINARY
    old = []
    for name, (share, kappa) in agreements.items():
        label_like = not generic or bool(_LABEL_NAME.search(name))
        if kappa > (_KAPPA_LABEL_LIKE if label_like else min_kappa):
            old.append(OldLabels(name, share, label_like))
    for name in filter(_RECODED_NAME.search, [name for name in columns if codes[name] is None]):
        if (stated := _recoded(columns[name].iloc[rows], voted)) is not None:
            share, kappa = _agreement(stated, voted)
            old += [OldLabels(name, share, False)] if kappa > _KAPPA_LABEL_LIKE else []
    return old


def _agreement(stated: np.ndarray, voted: np.ndarray) -> tuple[float, float]:
    """The share of the filled rows that agree, and Cohen's kappa, or 0 if not significant."""
    stated, voted = stated[stated >= 0], voted[stated >= 0]
    size = max(stated.max(), voted.max()) + 1
    shares = [np.bincount(side, minlength=size) / len(side) for side in (stated, voted)]
    agreed, chance = int((stated == voted).sum()), float(shares[0] @ shares[1])
    by_chance = scipy.special.bdtrc(agreed - 1, len(stated), chance) >= _SIGNIFICANCE
    return agreed / len(stated), 0 if by_chance else (agreed / len(stated) - chance) / (1 - chance)


def _recoded(column: pd.Series, voted: np.ndarray) -> np.ndarray | None:
    """Each cell's class number or -1, by the best one-to-one matching of values to classes."""
    if (values := _factorized(column)) is None or not 1 < len(values[1]) <= voted.max() + 2:
        return None
    cells, distinct = values
    counts = np.zeros((len(distinct), voted.max() + 1))
    np.add.at(counts, (cells[cells >= 0], voted[cells >= 0]), 1)
    places, classes = scipy.optimize.linear_sum_assignment(counts, maximize=True)
    codes = np.full(len(distinct) + 1, -1)
    codes[places] = classes
    return codes[cells]


def _factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index] | None:
    try:
        return pd.factorize(column)
    except (TypeError, NotImplementedError):  # Lists and objects.
        return None


def _codes(column: pd.Series, classes: np.ndarray) -> np.ndarray | None:
    """Each cell's class number or -1. None unless most of the filled cells are classes."""
    if (values := _factorized(column)) is None or len(values[1]) > 4 * len(classes) + 20:
        return None
    cells, distinct = values
    texts = [str(value) for value in distinct.tolist()]
    codes = np.r_[labels.locate(texts, classes), -1][cells]
    filled = np.array([*(not labels.is_blank(text) for text in texts), False])[cells]
    return codes if (codes >= 0).sum() >= max(_MIN_CLASS_SHARE * filled.sum(), 1) else None
