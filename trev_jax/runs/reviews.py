"""From a config or a workdir to the plain values that `review/` takes, command by command."""

import dataclasses
import itertools
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from ml_collections import ConfigDict

from trev_jax import methods, spreadsheet
from trev_jax.core import labels, tags
from trev_jax.files.source import Layout
from trev_jax.review import (
    answers,
    audit_pictures,
    audit_reading,
    corrections,
    export,
    issue_list,
    user_data,
    worklist,
    worklist_tasks,
)
from trev_jax.review.user_data import Files, UserData
from trev_jax.review.worklist import AUDIT_ANSWERS, CORRECTIONS, VERSION, NextSteps
from trev_jax.runs import workdir
from trev_jax.runs.config import keys
from trev_jax.util import storage

# The config keys that a command takes as flags, and the names of those.
_LAYOUT = ("label", "id", "classes", "unlabelled", "encoding", "separator", "annotator", "item")
_EXPORT_FLAGS = {f"data.{key}": key for key in (*_LAYOUT, "votes", "vote_columns", "keep", "tags")}
_RUN_FLAGS = {f"data.{key}": key for key in (*keys.OWN_DATA, "image_size") if key != "path"}
_RUN_FLAGS |= {"model.name": "model", "method": "method", "reading": "reading", "seed": "seed"}


def files_of(config: ConfigDict) -> Files:
    """The files that the config's `data` keys name, and how to read them."""
    data = config.data
    layout = Layout(**{key.name: data[key.name] for key in dataclasses.fields(Layout)})
    audits, lists = keys.paths(data.audit), keys.paths(data.corrections)
    probabilities = Path(data.probabilities) if data.probabilities else None
    return Files(Path(data.path), layout, data.classes, audits, lists, probabilities)


def worklist_of(issues: pd.DataFrame, data: UserData, config: ConfigDict) -> worklist.Worklist:
    """A run's rows to review, with the commands that take the corrections."""
    path = data.source.path.resolve()
    stem, dot, suffix = (path.name, "", "") if path.is_dir() else path.name.partition(".")
    earlier = data.files.corrections
    saved_as, fixed = _unused([CORRECTIONS.partition("."), (f"{stem}_fixed", dot, suffix)], earlier)
    lists = (*map(str, earlier), saved_as)
    # Another model's probabilities may bring a class that no label has.
    classes = {"classes": tuple(data.names)} if _has_absent_class(data) else {}
    commands = [command("export", config, corrections=lists, out=fixed, **classes)]
    if _takes_answers(config):
        # Votes may turn out to have no features to learn from, which only `fit` refuses.
        action = "fit" if data.trains and not data.source.raw_votes else "check"
        commands.insert(0, command(action, config, corrections=lists))
    return worklist.of_issues(issues, data, _steps(saved_as, commands))


def draw_audit(config: ConfigDict, size: int, seed: int, out: Path | None) -> list[str]:
    """Writes or extends the sample of a file or a workdir, and returns what to tell the user."""
    from trev_jax.review import audit_writing  # openpyxl is slow to load.

    named = files = files_of(config)
    if workdir.is_one(named.data):
        if named.layout != Layout() or named.classes:
            raise ValueError(
                f"{named.data} is a workdir, which knows its data's columns. Drop the flags."
            )
        config, out = workdir.own_config(named.data), out or named.data / audit_writing.NAME
        _find_models(config, named.data)
        files = files_of(config)
    out = out or Path(audit_writing.NAME)
    if out.is_dir():
        raise ValueError(f"{out} is a folder. Give --out the name of a file.")
    # The audit that a workdir was run with is needed only until its rows are in `out`.
    earlier = [*named.audits, *(path for path in files.audits if path.exists() or not out.exists())]
    source, given = user_data.labelled(files)
    (saved_as,) = _unused([AUDIT_ANSWERS.partition(".")], earlier)
    if not _takes_answers(config):
        config.method = keys.own_data_config().method
    check = command("check", config, audit=(*dict.fromkeys(map(str, earlier)), saved_as))
    return audit_writing.write(
        source,
        given,
        out,
        size=size,
        seed=seed,
        earlier_paths=earlier,
        steps=_steps(saved_as, [check]),
    )


def write_tasks(folder: Path, audits: Sequence[Path], out: Path | None) -> list[str]:
    """Writes a workdir's review, or `audits`, for Label Studio. Returns what to tell the user."""
    if not workdir.is_one(folder):
        raise ValueError(f"{folder} is no workdir. Run trev check first.")
    out = out or folder / ("audit_tasks.json" if audits else "tasks.json")
    layout = out.with_suffix(".xml")
    if out.suffix.lower() != ".json":
        raise ValueError(f"The name {out} must end in .json.")
    if taken := [path for path in (out, layout) if path.exists()]:
        raise ValueError(f"{taken[0]} exists, and is never overwritten. Choose a new name.")
    config = workdir.own_config(folder)
    if config.data.tags:
        raise tags.refuse("Label Studio")
    if audits:
        source, given = user_data.labelled(files_of(config))
        files = audit_reading.read(audits, source, given)
        sample, decided = audit_reading.drawn(files, source, given), answers.decide(files, given)
        had = answers.trails_of(files, decided)
        shown = audit_pictures.blind(source, given)
        rows = worklist.of_audit(sample, decided.classes, had, shown, given, NextSteps())
    else:
        data = user_data.read(files_of(config))
        workdir.refuse_other_data(folder, data.fingerprint())
        rows = worklist_of(issue_list.read(folder / "label_issues.csv", data), data, config)
    storage.write_whole(out, worklist_tasks.tasks(rows))
    storage.write_whole(layout, worklist_tasks.configuration(rows))
    return [
        f"Wrote {len(rows.rows):,} tasks to {out}.",
        f"In Label Studio, paste {layout} into a project's Labeling Interface, and import them.",
        f"Export the answers as JSON, and give that as --{'audit' if audits else 'corrections'}.",
    ]


def write_corrected(
    config: ConfigDict, out: Path, *, accept: bool, progress: bool
) -> tuple[str, list[str]]:
    """Writes the data with its corrections to `out`. Returns what was done, and notes."""
    files = files_of(config)
    source, given = user_data.labelled(files, progress, to_learn=False)
    lists = corrections.read(files.corrections, source, given)
    if accept:
        lists = corrections.with_predictions(lists, source, given)
    decided = answers.decide(lists, given)
    notes = [*corrections.notes(lists), *answers.changes(lists, decided)]
    decided = decided._replace(dropped=decided.dropped | (decided.classes == labels.NO_CLASS))
    changed = export.write(source, given, decided, out)
    done = f"Wrote {out}, with {changed:,} of {len(source):,} labels changed"
    done += f" and {decided.dropped.sum():,} rows dropped" if decided.dropped.any() else ""
    return done, [*source.notes, *given.notes, *notes]


def command(action: str, config: ConfigDict, **more: str | tuple[str, ...]) -> str:
    """The `trev` command that reads the data as `config` does, with `more` flags."""
    chosen, usual = keys.flatten(config), keys.flatten(keys.own_data_config())
    flags = _EXPORT_FLAGS if action == "export" else _RUN_FLAGS
    values = {flag: chosen[key] for key, flag in flags.items() if chosen[key] != usual[key]}
    path = config.data.path
    words = ["trev", action, f"./{path}" if path.startswith("-") else path]
    for flag, value in (values | more).items():
        if not isinstance(value, tuple):
            value = [value]
        elif f"data.{flag}" not in keys.FILE_LISTS:
            value = [spreadsheet.lines([value]).decode().removesuffix("\r\n")]
        flag = f"--{flag.replace('_', '-')}"
        for word in map(str, value):
            words += [f"{flag}={word}"] if word.startswith("-") else [flag, word]
    return _joined(words)


def _joined(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _steps(saved_as: str, commands: Sequence[str]) -> NextSteps:
    """The commands have no workdir. By default it is named by a hash, so that none can clash."""
    folder = str(Path.cwd())
    return NextSteps(saved_as, folder, _joined(["cd", folder]), commands)


def _unused(names: Sequence[tuple[str, str, str]], earlier: Sequence[Path]) -> list[str]:
    """Each stem, dot and suffix as a name, numbered unlike the files here and the `earlier` ones.

    A browser would save a second `corrections.csv` under another name, and a command that names
    the first would then pass over the new answers.
    """
    taken = {re.sub(r"_v\d+(?=\.|$)", "", path.name) for path in (*earlier, *Path().iterdir())}
    numbers = (f"_{number}" if number > 1 else "" for number in itertools.count(1))
    free = next(n for n in numbers if not taken & {f"{a}{n}{dot}{b}" for a, dot, b in names})
    return [f"{stem}{free}{VERSION}{dot}{suffix}" for stem, dot, suffix in names]


def _find_models(config: ConfigDict, folder: Path) -> None:
    """Makes the paths of the models in a workdir's `config` hold outside the run's own folder."""
    stored = storage.read_json(folder / "config.json")
    stated, found = stored["data"]["path"], stored.get("files", {}).get("data.path", "")
    if not found or not (parts := Path(stated).parts) or Path(found).parts[-len(parts) :] != parts:
        return
    origin = Path(*Path(found).parts[: -len(parts)])

    config.data.encoder = ",".join(
        str(origin / name) if name and (origin / name).is_dir() else name
        for name in config.data.encoder.split(",")
    )
    if ".py:" in config.model.name:
        config.model.name = str(origin / config.model.name)


def _takes_answers(config: ConfigDict) -> bool:
    reads = methods.get(config.method).reads
    return reads is None or "data.corrections" in reads


def _has_absent_class(data: UserData) -> bool:
    present = len(pd.unique(data.stated.codes[data.stated.codes >= 0]))
    return data.probabilities is not None and not data.given.tags and present < len(data.names)
