"""Labelling a file or folder with a saved model."""

from pathlib import Path

import numpy as np
import pandas as pd

from trev_jax.data.user import corrections, source, tables
from trev_jax.runs import classifier


def write(
    saved: Path,
    data: Path,
    out: Path,
    *,
    all_classes: bool,
    id_column: str | None,
    encoding: str,
    own_model: str | None,
) -> tuple[int, list[str]]:
    """Writes a row for each example of `data` to `out`. Returns their number, and notes."""
    if out.exists():
        raise ValueError(f"{out} exists, and is never overwritten. Choose a new name.")
    model = classifier.load(saved, own_model)
    layout = source.Layout(id=id_column or model.about.get("id", ""), encoding=encoding)
    found = source.read_new(data, layout, model.featuriser.columns, progress=True)
    if id_column and "id" not in found.roles:
        raise ValueError(f"{data} has no column {id_column!r}.")
    posterior, notes = model.posterior(found.inputs, progress=True)
    frame = pd.DataFrame({"index": np.arange(len(found))})
    if "id" in found.roles:
        frame[corrections.carried_name(found.roles["id"])] = found.roles["id"]
    frame["predicted_label"] = model.classes[posterior.argmax(axis=1)]
    frame["confidence"] = posterior.max(axis=1)
    if all_classes:
        each = pd.DataFrame(posterior, columns=[f"p_{name}" for name in model.classes])
        frame = pd.concat([frame, each], axis=1)
    tables.write(out, tables.Table(frame))
    return len(frame), [*found.notes, *notes]
