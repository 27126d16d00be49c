"""The package as users get it: the wheel, the notebook, and the layers of the code."""

import ast
import shutil
import subprocess
import sys
import zipfile

import nbclient
import nbformat
import problems
import pytest
from problems import ROOT

import trev_jax


def test_the_wheel_is_whole_and_runs_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("trev_jax", "configs"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "requirements.txt", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run([*build, source], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)

    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}

    assert files(source / "trev_jax") <= files(site / "trev_jax")
    metadata = next(site.glob("*.dist-info/METADATA")).read_text()
    for line in (ROOT / "requirements.txt").read_text().splitlines():
        assert line.startswith("#") or f"Requires-Dist: {line}" in metadata

    command = [sys.executable, "-m", "trev_jax.main", "--config", "configs/digits.py:quick"]
    environment = problems.environment(PYTHONPATH=str(site))
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("runs/digits-*/report.html"))) == 1


def test_the_notebook_runs(tmp_path, monkeypatch):
    for name, value in problems.environment(TREV_NOTEBOOK_CONFIG="digits:quick").items():
        monkeypatch.setenv(name, value)
    notebook = nbformat.read(ROOT / "notebooks" / "colab.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert any("Test accuracy" in output.get("text", "") for output in outputs)


# Each may import only what stands before it.
LAYERS = ("storage", "spreadsheet", "plugins", "losses", "transition", "encoders", "data", "models")
LAYERS += ("training", "methods")


@pytest.mark.parametrize("layer", [*LAYERS[4:], "report"])
def test_imports_point_down(layer):
    imported = set()
    for path in (ROOT / "trev_jax" / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("trev_jax"):
                imported |= {f"{node.module}.{name.name}".split(".")[1] for name in node.names}
    highest = "data" if layer == "report" else layer
    assert imported and imported <= {layer, *LAYERS[: LAYERS.index(highest) + 1]}


def test_the_public_names():
    promised = {"TRevisionClassifier", "estimate_noise", "losses", "train_and_evaluate"}
    promised |= {"default_config", "load_config", "load_data", "noisy_scorer"}
    assert set(trev_jax.__all__) == promised <= set(vars(trev_jax))
