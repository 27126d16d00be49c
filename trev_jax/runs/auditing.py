"""Drawing the sample for an audit, from a data file or from the data of a workdir."""

import dataclasses
import shutil
from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from trev_jax.data.user import audits, corrections, source, tables
from trev_jax.data.user.corrections import COLUMN, DRAW
from trev_jax.io import storage
from trev_jax.report import form, review
from trev_jax.runs import reviewing, user_data, workdir
from trev_jax.transition import sampling

# A larger sample gets no page and no form.
_MOST_SHOWN = 5000


def draw(config: ConfigDict, size: int, seed: int, out: Path | None) -> list[str]:
    """Writes or extends the sample of `config.data.path`, and returns what to tell the user."""
    place, earlier = Path(config.data.path), None
    if workdir.is_one(place):
        if source.Layout.of(config.data) != source.Layout() or config.data.classes:
            raise ValueError(
                f"{place} is a workdir, which knows its data's columns. Drop the flags."
            )
        config, out = workdir.own_config(place), out or place / audits.NAME
        earlier = Path(config.data.audit) if config.data.audit else None
    out = out or Path(audits.NAME)
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Give --out the name of a file.")
    earlier = out if out.exists() else earlier
    found, given = user_data.labelled(config.data)
    table, rows = audits.draw(found, given, size, seed, earlier)
    page, sheet = out.with_suffix(".html"), out.with_suffix(".xlsx")
    answers = _answers(sheet, table.frame) if sheet.exists() and sheet != out else pd.Series()
    if answers is not None and (answers != "").any():
        table = _merged(table, pd.Series(rows).map(answers).fillna(""), sheet, out)
        shutil.copy2(sheet, sheet.with_stem(f"{sheet.stem}_of_{len(answers)}"))
    tables.write(out, table)

    ways = []
    if size <= _MOST_SHOWN:
        blind = reviewing.blind(table.frame, rows, found, given, config)
        # A file of the same name that is not ours is left alone.
        if not page.exists() or review.MARK.encode() in page.read_bytes():
            storage.write_whole(page, review.render(blind))
            ways.append(f"open {page}")
        if (
            answers is not None
            and sheet != out
            and set(table.frame[COLUMN]) <= {"", *blind.classes}
        ):
            storage.write_whole(sheet, form.render(blind))
            ways.append(f"fill in {COLUMN} in {sheet}")
    ways.append(f"fill in {COLUMN} in {out}")
    kept = ", with the earlier ones and their answers kept" if earlier else ""
    return [
        f"Wrote {out}: {size:,} random rows{kept}.",
        _precision(size, int((given.codes >= 0).sum())),
        f"To label them, {', or '.join(ways)}. Answer every row, and delete none. Then run trev "
        "check, fit or evaluate on the same data, and give that file as --audit.",
    ]


def _merged(table: tables.Table, answers: pd.Series, sheet: Path, out: Path) -> tables.Table:
    """The sample with the answers from its form too."""
    typed = table.frame[COLUMN]
    if (clash := (typed != "") & (answers != "") & (typed != answers)).any():
        raise ValueError(
            f"{sheet} and {out} give index {table.frame['index'][clash.idxmax()]} different "
            "answers. Make them agree, or empty one."
        )
    return dataclasses.replace(
        table, frame=table.frame.assign(**{COLUMN: typed.mask(typed == "", answers)})
    )


def _answers(sheet: Path, sample: pd.DataFrame) -> pd.Series | None:
    """The answers by row in an earlier form of this sample. None if the file is something else."""
    try:
        frame = corrections.open_list(sheet, "utf-8").frame
    except ValueError:
        return None
    if not {"index", COLUMN, DRAW} <= set(frame) or not frame[DRAW].isin(sample[DRAW]).all():
        return None
    return frame[COLUMN].groupby(pd.to_numeric(frame["index"], errors="coerce")).first()


def _precision(size: int, labelled: int) -> str:
    def ends(share: float) -> list[float]:
        return sampling.wilson(share, sampling.endless(size, 1 - size / labelled)).tolist()

    def reach(share: float) -> str:
        low, high = ends(share)
        return f"±{50 * (high - low):.1f} points"

    return (
        f"The 90% interval of the share of wrong labels will be about {reach(0.1)} if a tenth "
        f"are wrong, and {reach(0.5)} at the most; a good model narrows it. If the sample has no "
        f"wrong label, it ends at {ends(0)[1]:.1%}. Four times the rows halve the width."
    )
