"""A few runs give what the first release, commit 3ccb085, gave. They use the public names only.

`released_outputs.json` is what this file printed with that commit on `PYTHONPATH`.
"""

import contextlib
import json
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from trev_jax import TRevisionClassifier, cli, estimate_noise, load_config, train_and_evaluate

FILE = Path(__file__).with_name("released_outputs.json")


def problem():
    rng = np.random.RandomState(0)
    truth = np.arange(600) % 3
    inputs = 2.5 * np.eye(3, 5)[truth] + rng.randn(600, 5)
    return inputs, np.where(rng.rand(600) < 0.25, (truth + 1) % 3, truth)


def estimator(model, method, table=False, **fields):
    inputs, labels = problem()
    if table:
        inputs = pd.DataFrame(inputs).rename(columns=str).assign(kind=["a", "b"] * 300)
    with warnings.catch_warnings(action="ignore"):
        fitted = TRevisionClassifier(model, method).fit(inputs, labels, **fields)
    return [fitted.transition_, fitted.label_issues_.label_quality, fitted.predict_proba(inputs)]


def from_probabilities():
    inputs, labels = problem()
    found = estimate_noise(labels, softmax(inputs[:, :3], 1) @ (0.6 * np.eye(3) + 0.4 / 3))
    return [found.transition, found.transition_interval, found.label_issues.label_quality]


def config(without_anchors=0.0):
    settings = load_config("digits:quick")
    settings.data.remove_anchors = without_anchors
    with tempfile.TemporaryDirectory() as folder:
        results = train_and_evaluate(settings, folder, progress=False)
    return [np.diag(results["transition"]), 1e4 * np.diag(results["slack"])]


def command():
    inputs, labels = problem()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        pd.DataFrame(inputs).add_prefix("x").assign(label=labels).to_csv("data.csv", index=False)
        with contextlib.redirect_stdout(None):
            cli.main(["check", "data.csv", "--model", "linear", "--workdir", "one"])
            issues = pd.read_csv("one/label_issues.csv")
            issues["corrected_label"] = (issues["index"] % 3).where(issues["index"] < 40)
            issues.to_csv("edited.csv", index=False)
            fit = "fit data.csv --model linear --corrections edited.csv --workdir two"
            cli.main(fit.split())
            cli.main(["predict", "two", "data.csv", "--all-classes"])
        quality = pd.read_csv("two/label_issues.csv").sort_values("index").label_quality
        return [quality, pd.read_csv("predictions.csv").filter(like="p_")]


RUNS = {
    "linear auto": lambda: estimator("linear", "auto"),
    "groups and trusted rows of a table": lambda: estimator(
        "linear", "auto", table=True, groups=np.arange(600) // 4, trusted=np.arange(600) < 30
    ),
    "mlp auto": lambda: estimator("mlp", "auto"),
    "linear reweight_r": lambda: estimator("linear", "reweight_r", groups=np.arange(600) // 4),
    "estimate_noise": from_probabilities,
    "digits": config,
    "digits without anchors": lambda: config(0.2),
    "trev with corrections": command,
}


def outputs(name):
    return np.concatenate(
        [np.ravel(part)[:: 1 + np.size(part) // 40] for part in RUNS[name]()], dtype=float
    )


@pytest.mark.parametrize("name", RUNS)
def test_gives_what_the_first_release_gave(name, monkeypatch):
    monkeypatch.setattr("trev_jax.training.process.cache_compilations", lambda: None)
    gaps = np.abs(outputs(name) - json.loads(FILE.read_text())[name])
    # The published methods are fixed. `auto` may be improved, which moves single probabilities.
    # Corrections teach it about the other rows, so a row on a boundary may move far.
    largest = np.sort(gaps)[-2 if "corrections" in name else -1]
    assert largest < (2e-3 if "reweight_r" in name or "digits" in name else 0.2)
    assert gaps.mean() < 0.02


if __name__ == "__main__":
    lines = (f'"{name}": {outputs(name).round(6).tolist()}' for name in RUNS)
    print("{\n" + ",\n".join(lines) + "\n}")
