"""What runs on public data and on a user's share: train by the config, save the model, sum up."""

from collections.abc import Callable

import numpy as np
from ml_collections import ConfigDict

from trev_jax import methods
from trev_jax.config import typed
from trev_jax.data.dataset import Inputs, NoisyData
from trev_jax.io import storage
from trev_jax.methods import Result, Trainer
from trev_jax.models.network import Network
from trev_jax.report.findings import Findings
from trev_jax.runs import classifier, fitting
from trev_jax.runs.epoch_log import EpochLog
from trev_jax.training import process
from trev_jax.training.checkpoint import Checkpoints, Epoch
from trev_jax.transition.issues import label_issues


def trainer(
    config: ConfigDict,
    network: Network,
    data: NoisyData,
    checkpoints: Checkpoints,
    progress: bool,
    on_epoch: Callable[[str, int, Epoch], None] | None = None,
) -> Trainer:
    """The trainer that `config` asks for."""
    return Trainer(
        network,
        data,
        seed=config.seed,
        batch_size=config.batch_size,
        checkpoints=checkpoints,
        on_epoch=on_epoch,
        progress=progress,
    )


def learn(
    config: ConfigDict,
    model: classifier.Classifier,
    data: NoisyData,
    inputs: Inputs,
    codes: np.ndarray,
    *,
    title: str,
    checkpoints: Checkpoints,
    progress: bool,
) -> tuple[Result, Findings, EpochLog]:
    """Runs the config's method, and writes the model and the log beside the checkpoints.

    Args:
      config: The method and its settings.
      model: What to train.
      data: The labelled examples.
      inputs: Every example.
      codes: Their class numbers, -1 for no label.
      title: The name of the data.
      checkpoints: In a folder of the workdir.
      progress: Whether to show progress bars.
    """
    workdir, names = checkpoints.folder.parent, [str(name) for name in model.classes.tolist()]
    log = EpochLog(workdir / "metrics.jsonl")
    own = trainer(config, model.network, data, checkpoints, progress, log)
    result = fitting.fit(methods.get(config.method), typed.recipe(config), own, inputs, codes)
    if process.is_writer():
        model.trained(result).save(workdir / storage.MODEL)
    findings = Findings(
        title=title,
        method=config.method,
        seed=config.seed,
        classes=names,
        transition=result.transition,
        label_issues=label_issues(result.posterior, codes, result.transition, names),
        transition_initial=result.transition_initial,
        slack=result.slack,
        transition_interval=result.interval,
        stages=own.stages,
        history=log.lines,
        scores=result.facts,
        notes=fitting.notes(result, data, codes, names),
    )
    return result, findings, log
