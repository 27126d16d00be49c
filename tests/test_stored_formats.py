"""What format version 1 stored still opens. The files in `format1/` must never be made again."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from problems import ROOT

from trev_jax import TRevisionClassifier, load_config, train_and_evaluate
from trev_jax.training.checkpoint import Checkpoints

STORED = ROOT / "tests" / "format1"
FINISHED = json.loads((STORED / "finished" / "results.json").read_text())


def test_a_saved_model_predicts_as_it_did():
    model = TRevisionClassifier.load(STORED / "finished")
    expected = pd.read_csv(STORED / "predictions.csv")[[f"p_{name}" for name in model.classes_]]
    found = model.predict_proba(pd.read_csv(STORED / "table.csv"))
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(model.transition_, FINISHED["transition"])


def test_a_stopped_run_resumes(tmp_path, monkeypatch):
    workdir = shutil.copytree(STORED / "stopped", tmp_path / "run")
    trained, save = [], Checkpoints.save

    def record(self, name, key, progress):
        trained.append((name, len(progress.epochs)))
        save(self, name, key, progress)

    monkeypatch.setattr(Checkpoints, "save", record)
    config = load_config("custom:quick")
    config.method, config.batch_size, config.revise.epochs = "reweight_r", 8, 2
    config.data.path = str(STORED / "table.csv")
    results = train_and_evaluate(config, workdir, progress=False)
    assert trained == [("revise", 2)]
    assert np.array(results["slack"]) == pytest.approx(np.array(FINISHED["slack"]), abs=1e-7)
    np.testing.assert_allclose(results["transition"], FINISHED["transition"], atol=1e-5)
