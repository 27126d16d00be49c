"""Matplotlib's pictures of a result. Each draws on the axes that it is given, or on new ones."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import PercentFormatter

from trev_jax.checks import outliers
from trev_jax.core.inputs import rows_of
from trev_jax.core.labels import NONE_OF_THESE
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report import pictures, tags, templates

# The most classes or tags that are named on an axis, and the most cells shown of a row.
_MOST_NAMES, _MOST_CELLS = 40, 8
# A user's text is never read as a formula.
_PLAIN: dict[str, Any] = {"parse_math": False}


def transition(classes: Sequence[Any], matrix: np.ndarray, interval: Any, ax: Axes | None) -> Axes:
    """T as a heat map; or each tag's two rates as bars, with any intervals."""
    ax, names = ax or plt.subplots(layout="constrained")[1], [_short(name) for name in classes]
    if matrix.ndim == 3:
        return _rates(tags.rates(names, matrix, interval), ax)
    image = ax.imshow(matrix, cmap="Blues", norm=PowerNorm(0.5, 0, 1))
    ax.figure.colorbar(image, ax=ax, format=PercentFormatter(1))
    ax.set(xlabel="Given label", ylabel="True class")
    if len(names) <= _MOST_NAMES:
        ax.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3), **_PLAIN)
        ax.set_yticks(range(len(names)), names, **_PLAIN)
    for row, column in np.argwhere(matrix >= 0.005) if len(names) <= pictures.MAX_TABLE else ():
        share = matrix[row, column]
        colour = "white" if share > 0.4 else "black"
        ax.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
    return ax


def _rates(table: pd.DataFrame, ax: Axes) -> Axes:
    table = table.nlargest(_MOST_NAMES, "forgotten")
    places = np.arange(len(table))
    for shift, name in ((-0.2, "forgotten"), (0.2, "added")):
        ends = table.filter([f"{name}_low", f"{name}_high"]).to_numpy().T
        margins = np.abs(ends - table[name].to_numpy()) if len(ends) else None
        ax.barh(places + shift, table[name], 0.4, xerr=margins, label=name)
    ax.set_yticks(places, table["tag"], **_PLAIN)
    ax.set(xlabel="Share of the rows that should have the tag, or should not")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.invert_yaxis()
    ax.legend()
    return ax


def effort(curve: Sequence[Mapping[str, float]], ax: Axes | None) -> Axes:
    """The wrong labels that may be left, against the rows that are checked."""
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.step([point["rows"] for point in curve], [point["wrong"] for point in curve], where="post")
    ax.set(xlabel="Rows checked, the most doubted first", ylabel="Wrong labels left, at most")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def examples(worst: pd.DataFrame, inputs: Any, axes: Any) -> np.ndarray:
    """The example of each of these rows of the list of issues, under its label and a suggestion."""
    inputs = inputs.tocsr() if hasattr(inputs, "tocsr") else inputs
    shown = [
        rows_of(inputs, np.array([at]))
        if hasattr(inputs, "shape")
        else np.asarray(inputs[at])[None]
        for at in worst["index"].astype(int)
    ]
    if axes is None:
        across, width = (6, 1.9) if np.ndim(shown[0]) > 2 else (3, 3.8)
        shape = math.ceil(len(shown) / across), min(across, len(shown))
        size = width * shape[1], 2.1 * shape[0]
        axes = plt.subplots(*shape, figsize=size, layout="constrained", squeeze=False)[1]
    for ax in np.ravel(axes):
        ax.axis("off")
    for ax, example, row in zip(np.ravel(axes), shown, worst.to_dict("records"), strict=False):
        other = NONE_OF_THESE if str(row.get(outliers.FLAG)) == "True" else row[SUGGESTION]
        title = f"{_short(row['given_label'])} → {_short(other)}\nindex {row['index']}"
        ax.set_title(title, fontsize=9, **_PLAIN)
        if np.ndim(example) > 2:
            picture = np.squeeze(np.asarray(example, float))
            if picture.ndim == 3 and picture.shape[-1] > 4:  # PyTorch has the channels first.
                picture = np.moveaxis(picture, 0, -1)
            ax.imshow((picture - picture.min()) / (np.ptp(picture) or 1), cmap="gray")
        else:
            ax.text(0.5, 0.95, _text(example), ha="center", va="top", fontsize=8, **_PLAIN)
    return np.asarray(axes)


def _text(example: Any) -> str:
    """One row: a sentence, or its first cells."""
    cells = pd.DataFrame(example.toarray() if hasattr(example, "toarray") else example).iloc[0]
    if len(cells) == 1:
        return textwrap.fill(str(cells.iloc[0]), 55, max_lines=_MOST_CELLS, placeholder=" …")
    texts = (f"{cell:.4g}" if isinstance(cell, float) else cell for cell in cells[:_MOST_CELLS])
    return "\n".join(f"{_short(n)}: {_short(t)}" for n, t in zip(cells.index, texts, strict=False))


def _short(name: Any) -> str:
    return templates.cut(" ".join(str(name).split()), 24)
