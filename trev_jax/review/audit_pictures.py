"""Keeping an audit of pictures blind. A path such as `cat/1.jpg` gives the label away."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from trev_jax.core.labels import Labels
from trev_jax.files import embedded, pictures
from trev_jax.files.pictures import Pictures
from trev_jax.files.source import Source
from trev_jax.util import storage

# The column of `audit.csv` that names each row's copy.
COPY = "picture_copy"
_SIDE = 1024


def blind(source: Source, given: Labels) -> Source:
    """The data to show. If its ids are such paths, it has the pictures in their place."""
    ids = source.roles.get("id")
    if ids is None or not _are_telling_paths(ids, given):
        return source
    if isinstance(source.inputs, pd.DataFrame) and _pictures(source) is None:
        read, _ = embedded.with_pictures(ids.to_frame(), source.path.parent)
        if embedded.only_pictures(read) is not None:
            source = replace(source, inputs=read.join(source.inputs))
    if _pictures(source) is None:  # The path is all that a person can find the picture by.
        return source
    return replace(source, roles={role: c for role, c in source.roles.items() if role != "id"})


def need_copies(shown: Source) -> bool:
    """Whether it has pictures, and no id by which a person could open them."""
    ids = shown.roles.get("id")
    return _pictures(shown) is not None and (ids is None or not _name_pictures(ids))


def write_copies(source: Source, rows: np.ndarray, names: np.ndarray, out: Path) -> list[str]:
    """Copies these rows' pictures into a folder beside `out`. Returns their paths from there."""
    shown, folder = _pictures(source), f"{out.stem}_pictures"
    assert shown is not None
    if out.resolve().is_relative_to(source.path.resolve()):
        folder = f".{folder}"  # Any other subfolder of the data would be a class.
    (out.parent / folder).mkdir(exist_ok=True)
    paths = [f"{folder}/{name}.jpg" for name in names]
    for row, path in zip(rows.tolist(), paths, strict=True):
        content = io.BytesIO()
        Image.fromarray(shown.thumbnail(row, _SIDE)).save(content, "jpeg", quality=95)
        storage.write_whole(out.parent / path, content.getvalue())
    return paths


def _paths(ids: pd.Series) -> pd.Series:
    return ids.astype("string").fillna("").str.strip().str.lower()


def _name_pictures(ids: pd.Series) -> bool:
    return bool(_paths(ids).str.endswith(pictures.SUFFIXES).mean() >= 0.5)


def _are_telling_paths(ids: pd.Series, given: Labels) -> bool:
    """Whether they name pictures that lie in several folders, or are called after their labels."""
    if not _name_pictures(ids):
        return False
    paths, names = _paths(ids), [str(name).lower() for name in given.classes.tolist()]
    named = [
        names[code] in path for code, path in zip(given.codes, paths, strict=True) if code >= 0
    ]
    folders = paths.str.replace(r"[^/\\]*$", "", regex=True)
    return bool(folders.nunique() > 1 or np.mean(named) > 0.9)


def _pictures(source: Source) -> Pictures | None:
    """The data's pictures, or a table's first column of them."""
    if not isinstance(source.inputs, pd.DataFrame):
        return source.inputs if isinstance(source.inputs, Pictures) else None
    columns = (column for _, column in source.inputs.items() if embedded.holds_pictures(column))
    return next(map(embedded.pictures_of, columns), None)
