import json
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from tests import fake_data, problems
from tests.devices import one_device  # noqa: F401
from trev_jax import sweep, train_and_evaluate
from trev_jax.training.trainer import Trainer

QUICK = ["--config", "configs/digits.py:quick"]


@pytest.fixture
def trained(monkeypatch):
    """The names of the stages that were really trained."""
    names, train = [], Trainer._train
    monkeypatch.setattr(
        Trainer,
        "_train",
        lambda self, stage, *rest: names.append(stage.name) or train(self, stage, *rest),
    )
    return names


def test_shares_stages_resumes_and_gives_a_lone_runs_numbers(tmp_path, trained):
    flags = [*QUICK, "--workdir", str(tmp_path), "--methods", "forward,reweight,reweight_r"]
    sweep.main(flags)
    assert trained == ["estimate", "initialise", "initialise", "revise"]
    sweep.main([*flags, "--seeds", "0,1"])
    assert len(trained) == 8
    with pytest.raises(SystemExit):  # It would be averaged with the others.
        sweep.main([*flags, "--seeds", "2", "--config.data.train_size=100"])

    table = pd.read_csv(tmp_path / "tables" / "all.csv")
    assert table.seeds.tolist() == [2, 2, 2]
    swept = json.loads(next(tmp_path.glob("*/*/reweight_r-seed0/results.json")).read_text())
    alone = train_and_evaluate(problems.digits_config(), tmp_path / "alone")
    assert (swept["transition"], swept["test_accuracy"]) == (
        alone["transition"],
        alone["test_accuracy"],
    )


def test_vmapped_seeds(tmp_path):
    sweep.main([*QUICK, "--workdir", str(tmp_path), "--methods=ce", "--seeds=0,1", "--vmap-seeds"])
    row = pd.read_csv(tmp_path / "tables" / "all.csv").iloc[0]
    assert row.seeds == 2 and row.accuracy > 70 and row.accuracy_std > 0


def test_a_failed_run_does_not_lose_the_others(tmp_path, capsys):
    (tmp_path / "bad.py").write_text("def method(trainer, recipe):\n    raise KeyError('oops')\n")
    with pytest.raises(SystemExit):
        sweep.main(
            [*QUICK, "--workdir", str(tmp_path), "--methods", f"{tmp_path}/bad.py:method,ce"]
        )
    assert "1 of 2 runs failed" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "tables" / "all.csv").set_index("method")
    assert table.accuracy["ce"] > 70 and "oops" in table.error.dropna().item()


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_sweep_leaves_the_tables_of_its_finished_runs(stop, tmp_path):
    (tmp_path / "my.py").write_text(
        "import signal\n"
        "from trev_jax.methods import Result\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def first(trainer, recipe):\n"
        "    return Result.counted(trainer, trainer.initial_model())\n"
        "def second(trainer, recipe):\n"
        f"    signal.raise_signal(signal.{stop})\n"
    )
    flags = [*QUICK, "--workdir=sweep", "--methods=my.py:first,my.py:second"]
    command = [sys.executable, "-m", "trev_jax.sweep", *flags]
    ended = subprocess.run(command, cwd=tmp_path, env=problems.environment())
    assert ended.returncode == (130 if stop == "SIGINT" else -getattr(signal, stop))
    grid = pd.read_csv(tmp_path / "sweep/tables/grid.csv")
    assert grid[["method", "symmetric 20% seeds"]].to_numpy().tolist() == [["first", 1]]


def test_crowd_labels_are_columns_beside_the_noise_if_they_were_trained_alike(tmp_path):
    fake_data.write_cifar(tmp_path / "data")
    flags = [f"--workdir={tmp_path}", f"--config.data.dir={tmp_path}/data", "--methods=ce"]
    flags += ["--config.model.name=linear", "--config.epochs=1"]
    noises = "--noise=human:worst,instance:0.4,asymmetric:0.4,uniform:0.5,none"
    sweep.main(["--config=cifar10:quick", *flags, noises])
    sweep.main(["--config=cifar10n:quick", *flags])
    sweep.main(
        ["--config=cifar10n:quick", *flags, "--noise=human:random1", "--config.batch_size=8"]
    )

    grid = pd.read_csv(tmp_path / "tables/grid.csv").set_index("data").filter(like="seeds")
    ran = {data: [name[:-6] for name in grid if row[name]] for data, row in grid.iterrows()}
    added = ["none added", "uniform 50%", "asymmetric 40%", "instance 40%"]
    assert ran == {
        "CIFAR-10": [*added, "CIFAR-10N aggregate", "CIFAR-10N worst"],
        "CIFAR-10N random1": ["CIFAR-10N random1"],
    }
    issues = pd.read_csv(next(tmp_path.glob("cifar10n_worst-quick/*/*/label_issues.csv")))
    worst = np.load(tmp_path / "data/labels.npz")["worse_label"]
    assert issues.given_label.tolist() == [f"class_{label}" for label in worst[issues["index"]]]


@pytest.mark.parametrize(
    "flags",
    [
        ["--methods", "ce,cee"],
        ["--noise", "pair"],
        ["--noise", "human:worst"],
        ["--noise", "pair:0.2,pair:2"],
        ["--noise", "pair:0.2,asymmetric:0.2"],
    ],
)
def test_a_mistake_is_refused_before_anything_runs(flags, tmp_path):
    with pytest.raises(SystemExit):
        sweep.main([*QUICK, "--workdir", str(tmp_path), *flags])
    assert not list(tmp_path.iterdir())


def test_the_example_of_adding_a_method(tmp_path):
    page = (problems.ROOT / "docs" / "extending.md").read_text()
    (tmp_path / "gce.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
    config = problems.digits_config(method=f"{tmp_path}/gce.py:gce")
    config.initialise.epochs = 10
    results = train_and_evaluate(config, tmp_path / "run")
    assert results["test_accuracy"] > 0.9 and results["slack"] is None


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        ([], "Auto (3 times the epochs, shifts of 2 more pixels)"),
        (["--config.epochs=1", "--config.auto.pad=0"], "Auto"),
        (
            ["--config.epochs=1", "--config.second_view=True"],
            "Auto (shifts of 2 more pixels, a second view)",
        ),
    ],
)
def test_the_tables_say_what_only_auto_was_given(flags, row, tmp_path, monkeypatch):
    monkeypatch.setattr("trev_jax.core.tuned.AFFORDABLE", 0)
    fake_data.write_idx(tmp_path / "data")
    flags = [*flags, f"--workdir={tmp_path}", f"--config.data.dir={tmp_path}/data"]
    flags += ["--config.model.name=mlp", "--config.initialise.epochs=1"]
    sweep.main(["--config=mnist", "--methods=ce,auto", *flags])
    for name in ("grid", "table1", "all"):
        table = (tmp_path / f"tables/{name}.md").read_text()
        assert f"| {row} |" in table and "| Cross-entropy |" in table
