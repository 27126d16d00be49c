"""A sweep's runs, and their grouping by setting."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, NamedTuple

from trev_jax.methods.base import short_name

# How the name of a file of features begins.
FEATURES = "features_"
_DATA_NAMES = {
    "mnist": "MNIST",
    "fashion_mnist": "Fashion-MNIST",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "clothing1m": "Clothing1M",
}
# In the order of a grid's rows.
METHOD_NAMES = {
    "ce": "Cross-entropy",
    "gce": "GCE",
    "sce": "SCE",
    "decoupling": "Decoupling",
    "mentornet": "MentorNet",
    "coteaching": "Co-teaching",
    "elr": "ELR",
    "sop": "SOP",
    "dividemix": "DivideMix",
    "backward": "Backward",
    "forward": "Forward",
    "reweight": "Reweight",
    "dual_t": "Dual T",
    "volminnet": "VolMinNet",
    "forward_r": "Forward-R",
    "reweight_r": "Reweight-R",
    "auto": "Auto",
}


@dataclass(frozen=True)
class Run:
    """One run of a sweep.

    Attributes:
      dataset: The config's name, such as `mnist`.
      noise_kind: The config's `noise.kind`.
      noise_rate: The share of labels flipped. `matrix` and `none` ignore it.
      anchors_removed: Whether it trained on the paper's N/A data.
      method: The method's name.
      seed: The run's seed.
      results: The content of `results.json`, or None if the run failed.
      history: The lines of `metrics.jsonl`.
      error: Why it failed.
      schedule: `default`, `paper` or `quick`.
      options: The method's options that are off their default, as `q=0.5, warmup=2`. For `auto`,
        the training that it alone was given.
      crowd_labels: For CIFAR-10N or CIFAR-100N, the name with the label set: `cifar10n_worst`.
      images: With `crowd_labels`, the data set whose rows it shares in a grid, if any.
    """

    dataset: str
    noise_kind: str
    noise_rate: float
    anchors_removed: bool
    method: str
    seed: int
    results: dict[str, Any] | None
    history: list[dict[str, Any]]
    error: str | None
    schedule: str
    options: str = ""
    crowd_labels: str = ""
    images: str = ""


class Setting(NamedTuple):
    """All that tells runs apart but their seed."""

    dataset: str
    noise_kind: str
    noise_rate: float
    anchors_removed: bool
    method: str
    schedule: str
    options: str


def by_setting(runs: Sequence[Run]) -> dict[Setting, list[Run]]:
    """The runs of each setting. A seed that is given twice counts once, as its last run."""
    groups: dict[Setting, dict[int, Run]] = {}
    for run in runs:
        # Rounded, so that 0.1 * 7 is the paper's 0.7.
        rate = 0.0 if run.noise_kind in ("none", "matrix") else round(run.noise_rate, 6)
        problem = (run.dataset, run.noise_kind, rate, run.anchors_removed)
        setting = Setting(*problem, run.method, run.schedule, run.options)
        groups.setdefault(setting, {})[run.seed] = run
    return {setting: list(groups[setting].values()) for setting in sorted(groups)}


def paper_name(name: str) -> str:
    """A data set or method as papers spell it. Others keep their name."""
    if crowd := re.fullmatch(r"cifar(100?)n(?:_(.+))?", name):
        return f"CIFAR-{crowd[1]}N {crowd[2] or ''}".strip()
    return (_DATA_NAMES | METHOD_NAMES).get(name, name)


def method_name(method: str, methods: Collection[str]) -> str:
    """The printed name. A user's shows only as much of its path as tells it from `methods`."""
    if ":" not in method:
        return paper_name(method)
    for shorten in (short_name, lambda reference: PurePath(reference).name):
        if all(shorten(other) != shorten(method) for other in methods if other != method):
            return shorten(method)
    return method


def count_seeds(count: int) -> str:
    """`1 seed`, `2 seeds`."""
    return f"{count} seed{'s' * (count != 1)}"
