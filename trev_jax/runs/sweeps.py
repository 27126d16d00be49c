"""Many runs on one data set, and the tables that compare them."""

import contextlib
import functools
import hashlib
import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
from ml_collections import ConfigDict

from trev_jax.datasets.benchmark import Benchmark
from trev_jax.datasets.cifar import LABEL_SETS
from trev_jax.datasets.synthetic import KINDS_WITH_RATE
from trev_jax.report import paper
from trev_jax.runs import epoch_log, experiment
from trev_jax.runs import workdir as workdirs
from trev_jax.runs.config import keys, options, typed, validation
from trev_jax.training import lockstep
from trev_jax.util import storage, terminal

_ENTRY = "sweep_entry.json"
_PAPER_ANCHORS = {"mnist": 0.4, "cifar10": 0.2, "cifar100": 0.2}


def sweep(configs: Sequence[ConfigDict], folder: Path, schedule: str, *, vmap_seeds: bool) -> int:
    """Runs configs on the same examples, writes the tables, and returns the number that failed."""
    if configs[0].data.name == "custom":
        raise ValueError(
            "A sweep scores against clean labels, so it takes a public set's config, or "
            "configs/features.py with a file of your own."
        )
    for config in configs:
        validation.check(config)
    by_data = {_data_name(config): config for config in configs}
    # One at a time, since each label set comes with its own copy of the images.
    load = functools.lru_cache(1)(lambda name: experiment.load_data(by_data[name]))
    fingerprints = {}
    for name, same in itertools.groupby(sorted(configs, key=_data_name), _data_name):
        for config in same:
            typed.noise(config).check(load(name))
        fingerprints[name] = workdirs.fingerprint(load(name))
    groups: dict[Path, list[ConfigDict]] = {}
    for config in configs:
        entry, fingerprint = _entry(config, schedule), fingerprints[_data_name(config)]
        workdirs.refuse_other_run(folder / _subfolder(entry), config, fingerprint)
        _refuse_mixing(folder, _subfolder(entry).parts[0], config, fingerprint)
        # Under vmap, `online` would do the work of an epoch's end at every step.
        together = vmap_seeds and config.method != "auto"
        key = _subfolder({**entry, "seed": 0} if together else entry)
        groups.setdefault(key, []).append(config)

    succeeded: list[bool] = []
    try:
        for group in groups.values():
            is_new = not all(_is_listed(folder, _entry(config, schedule)) for config in group)
            attempt = functools.partial(_attempt, load(_data_name(group[0])), folder, schedule)
            succeeded += lockstep.together([functools.partial(attempt, config) for config in group])
            if is_new:
                # At once, since a kill leaves no time. A table that a viewer locks stops no run.
                with contextlib.suppress(PermissionError):
                    _write_tables(folder)
    finally:
        _write_tables(folder)
    return succeeded.count(False)


def _data_name(config: ConfigDict) -> tuple[str, str]:
    """All that a sweep can vary about the data that is loaded."""
    return config.data.name, config.data.label_set


def _is_listed(folder: Path, entry: dict[str, Any]) -> bool:
    """Whether an earlier sweep finished the run."""
    return all((folder / _subfolder(entry) / name).exists() for name in ("results.json", _ENTRY))


def _write_tables(folder: Path) -> None:
    with filelock.FileLock(folder / ".lock"):
        paper.write_tables(list(_runs(folder)), folder / "tables")


def _refuse_mixing(folder: Path, family: str, config: ConfigDict, fingerprint: str) -> None:
    """Runs that meet in the tables must agree in all that the tables do not show."""
    common = keys.complete(config)
    common.method, common.seed, common.data.remove_anchors = "", 0, 0.0
    common.options = {}
    common.noise.update(kind="none", rate=0.0)
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / ".lock"), workdirs.claim(folder / family, common, fingerprint):
        pass


def _attempt(dataset: Benchmark, folder: Path, schedule: str, config: ConfigDict) -> bool:
    """Runs one config, records it for the tables, and says whether it succeeded."""
    entry = _entry(config, schedule)
    workdir, reason = folder / _subfolder(entry), None
    print(workdir, file=sys.stderr)
    try:
        experiment.run(
            config,
            dataset,
            workdir,
            progress=terminal.shows_bars(),
            shared=folder / "shared_stages",
        )
    except Exception as error:  # A user's own method may raise anything.
        reason = f"{type(error).__name__}: {error}"
        print(f"This run failed. {reason}", file=sys.stderr)
    workdir.mkdir(parents=True, exist_ok=True)
    storage.write_json(workdir / _ENTRY, {**entry, "error": reason})
    return reason is None


def grid(
    base: ConfigDict,
    methods: Sequence[str] | None,
    noises: Sequence[str] | None,
    remove_anchors: Sequence[float] | None,
    seeds: Sequence[int] | None,
) -> Iterator[ConfigDict]:
    """A config for each combination. What is not given stays as in `base`."""
    options.refuse_others(base, methods or [base.method])
    for seed, noise, removed, method in itertools.product(
        seeds or [base.seed],
        noises or [f"{base.noise.kind}:{base.noise.rate}"],
        remove_anchors or [base.data.remove_anchors],
        methods or [base.method],
    ):
        config = keys.complete(base)
        config.seed, config.method, config.data.remove_anchors = seed, method, removed
        _set_noise(config, noise)
        yield options.settled(config)


def _set_noise(config: ConfigDict, noise: str) -> None:
    """Reads `KIND:RATE`, or `human:LABEL_SET`, which takes crowd labels and adds nothing."""
    kind, _, value = noise.partition(":")
    if kind == "human":
        name = config.data.name.removesuffix("n") + "n"
        if name not in LABEL_SETS:
            raise ValueError(f"{noise} is for CIFAR-10 and CIFAR-100, not for {config.data.name}.")
        config.data.update(name=name, label_set=value or next(iter(LABEL_SETS[name])))
        kind, value = "none", ""
    if not value and kind not in ("none", "matrix"):
        raise ValueError(f"Give the noise as KIND:RATE, such as symmetric:0.2, not {noise!r}.")
    config.noise.kind = kind
    keys.override(config, "noise.rate", value or 0.0)


def _entry(config: ConfigDict, schedule: str) -> dict[str, Any]:
    """What tells a run from the others in the tables."""
    data, chosen = config.data, workdirs.plain(options.of(config))
    # Only the paper's share makes the paper's N/A data.
    usual = data.remove_anchors in (0, _PAPER_ANCHORS.get(data.name))
    share = "" if usual else f"less_{data.remove_anchors:g}"
    return {
        "dataset": "_".join(filter(None, (data.name, data.label_set, Path(data.path).stem, share))),
        "schedule": schedule,
        "noise_kind": config.noise.kind,
        "noise_rate": config.noise.rate if config.noise.kind in KINDS_WITH_RATE else 0.0,
        "anchors_removed": config.data.remove_anchors > 0,
        "method": config.method,
        "options": ", ".join(f"{key}={value}" for key, value in sorted(chosen.items())),
        "seed": config.seed,
    }


def _subfolder(entry: dict[str, Any]) -> Path:
    anchors = "-without_anchors" if entry["anchors_removed"] else ""
    # A hash, since the values may be long, or differ only in what a folder's name cannot hold.
    variant = entry["options"] and "-" + hashlib.sha256(entry["options"].encode()).hexdigest()[:8]
    parts = (
        f"{entry['dataset']}-{entry['schedule']}",
        f"{entry['noise_kind']}{entry['noise_rate']:g}{anchors}",
        f"{entry['method']}{variant}-seed{entry['seed']}",
    )
    return Path(*(re.sub(r"[^\w.-]+", "_", part) for part in parts))


def _runs(folder: Path) -> Iterator[paper.Run]:
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for path in sorted(folder.glob(f"*/*/*/{_ENTRY}")):
        entry = storage.read_json(path)
        del entry["format_version"]
        results, history = None, []
        if path.with_name("results.json").exists():
            results, entry["error"] = storage.read_json(path.with_name("results.json")), None
            history = epoch_log.read(path.with_name("metrics.jsonl"))
        common = storage.read_json(path.parents[2] / "config.json")
        entry |= _place_in_grid(entry, common, rows)
        if entry["method"] == "auto":
            entry["options"] = _extras_of_auto(common, results or {})
        yield paper.Run(**entry, results=results, history=history)


def _extras_of_auto(common: dict[str, Any], results: dict[str, Any]) -> str:
    """What the config gives `auto` and no other method, for its rows in the tables."""
    settings = workdirs.settings(common)
    longer, pad = settings.get("auto.longer"), settings.get("auto.pad")
    extras = {
        f"{longer} times the epochs": longer and not settings.get("epochs"),
        f"shifts of {pad} more pixels": pad,
        "a second view": results.get("second_view"),
    }
    return ", ".join(extra for extra, is_given in extras.items() if is_given)


def _place_in_grid(
    entry: dict[str, Any], common: dict[str, Any], rows: dict[tuple[str, str], dict[str, Any]]
) -> dict[str, str]:
    """A run's `crowd_labels`, and the `images` whose rows it joins if they were trained alike.

    Args:
      entry: The run's.
      common: The config that it shares with the other runs on its data and schedule.
      rows: The settings of the first run on each set of images and schedule. It is added to.
    """
    settings = workdirs.settings(common)
    name, label_set = settings.pop("data.name", ""), settings.pop("data.label_set", "")
    if name not in LABEL_SETS:
        rows.setdefault((entry["dataset"], entry["schedule"]), settings)
        return {}
    rest = entry["dataset"].removeprefix("_".join(filter(None, (name, label_set))))
    images = name.removesuffix("n") + rest
    alike = rows.setdefault((images, entry["schedule"]), settings) == settings
    return {
        "crowd_labels": f"{name}_{label_set or next(iter(LABEL_SETS[name]))}",
        "images": images if alike else "",
    }
