"""Drawing the sample for an audit, from a data file or from the data of a workdir."""

from pathlib import Path

from ml_collections import ConfigDict

from trev_jax.data.user import audits, source, tables, votes
from trev_jax.runs import workdir
from trev_jax.transition import sampling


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
    found = votes.read(Path(config.data.path), source.Layout.of(config.data))
    given = found.labels(config.data.classes)
    tables.write(out, audits.draw(found, given, size, seed, earlier))
    kept = ", with the earlier ones and their answers kept" if earlier else ""
    return [
        f"Wrote {out}: {size:,} random rows{kept}.",
        _precision(size, int((given.codes >= 0).sum())),
        "Fill in corrected_label on every row, and delete none. Then run trev check, fit or "
        f"evaluate on the same data with --audit {out}",
    ]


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
