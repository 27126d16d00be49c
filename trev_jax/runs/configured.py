"""A run that a config describes, on a public data set or on a user's own."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from ml_collections import ConfigDict

from trev_jax.files import tables
from trev_jax.noise.issues import SUGGESTION
from trev_jax.report.notebook import Displayed, Shown
from trev_jax.runs import own_data
from trev_jax.runs.config import keys, options, validation


class Results(Displayed, dict[str, Any]):
    """A run's results, which a notebook shows as the report, and which plot themselves."""

    def _shown(self) -> Shown:
        folder = Path(self["workdir"])

        def worst(count: int) -> pd.DataFrame:
            issues = tables.read(folder / "label_issues.csv", ["label_quality"]).frame
            issues[SUGGESTION] = issues.get(SUGGESTION, issues["predicted_label"])
            return issues[issues["given_label"] != ""].head(count)

        matrix, page = (self["transition"], self.get("transition_interval")), folder / "report.html"
        return Shown(
            self["classes"], *matrix, worst, self.get("effort"), lambda: page.read_text("utf-8")
        )


def train_and_evaluate(
    config: ConfigDict,
    workdir: str | os.PathLike[str] | None = None,
    *,
    progress: bool = True,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> Results:
    """Runs `config`, or resumes it, and writes the result files to `workdir`.

    Args:
      config: As `load_config` or `default_config` gives it.
      workdir: By default a folder under `runs/`, named after the settings and the data.
      progress: Whether to show progress bars.
      callback: Gets each line of `metrics.jsonl` as a dictionary, when its epoch ends. A run that
        resumes, or has finished, gives it the earlier lines too.

    Returns:
      The content of `results.json`, and the folder as `workdir`.

    Raises:
      ValueError: For bad settings or data, or a workdir that belongs to another run.
    """
    config = keys.complete(config)
    validation.check(config)
    validation.refuse_unused(config)
    options.refuse_others(config, [config.method])
    config = options.settled(config)
    folder = Path(workdir) if workdir else None
    if config.data.name == "custom":
        return Results(own_data.run(config, folder, progress=progress, callback=callback))

    from trev_jax.runs import experiment  # It loads JAX, which a small table does not need.

    dataset = experiment.load_data(config)
    return Results(experiment.run(config, dataset, folder, progress=progress, callback=callback))
