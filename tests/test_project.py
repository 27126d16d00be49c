"""The package as users get it: the wheel, the notebook, and the layers of the code."""

import ast
import graphlib
import importlib.metadata
import importlib.util
import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import nbclient
import nbformat
import pytest

import trev_jax
from tests import problems
from tests.problems import ROOT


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
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert sum("Label report" in page for page in pages) == 2
    assert "step " in str(notebook.cells[-2].outputs[:-1])  # The fit's progress bar.
    assert any("Test accuracy" in output.get("text", "") for output in outputs)


def run_install_cell(monkeypatch, installed, gpu, upgraded=()):
    """Runs the notebook's first cell among `installed` packages, and returns pip's arguments."""
    versions, commands = {"numpy": "2.1.3"} | dict.fromkeys(installed, "1"), []

    def pip(command, check):
        commands.append(command)
        versions.update(dict.fromkeys(upgraded, "2"))

    packages = [SimpleNamespace(name=name) for name in versions]
    cell = nbformat.read(ROOT / "notebooks" / "colab.ipynb", as_version=4).cells[1].source
    with monkeypatch.context() as patch:
        patch.setattr(importlib.util, "find_spec", lambda name: None)
        patch.setattr(importlib.metadata, "distributions", lambda: packages)
        patch.setattr(importlib.metadata, "version", versions.get)
        patch.setattr(shutil, "which", lambda name: gpu)
        patch.setattr(subprocess, "run", pip)
        exec(cell.replace('SOURCE = ""', 'SOURCE = "trev.whl"'), {})
    return commands[0][commands[0].index("trev.whl") + 1 :]


@pytest.mark.parametrize(
    ("installed", "gpu", "extras"),
    [
        (["jax-cuda12-plugin", "jax-cuda12-pjrt"], True, ["jax[cuda12]"]),
        (["jax-cuda12-plugin"], False, ["jax[cuda12]"]),
        (["jax_cuda13_plugin"], True, ["jax[cuda13]"]),
        (["libtpu"], False, ["jax[tpu]"]),
        ([], True, ["jax[cuda12]"]),
        ([], False, []),
    ],
)
def test_the_notebook_upgrades_jax_with_its_plugin(monkeypatch, installed, gpu, extras):
    assert run_install_cell(monkeypatch, installed, gpu) == [*extras, "numpy==2.1.3"]


def test_the_notebook_stops_if_it_upgraded_a_loaded_package(monkeypatch):
    with pytest.raises(RuntimeError, match=r"\['pytest'\]. Choose Runtime"):
        run_install_cell(monkeypatch, ["pytest", "absent"], False, upgraded=["pytest", "absent"])


# Each may import only from its own line and those above it.
LAYERS = (
    {"util", "spreadsheet"},
    {"core"},
    {"losses", "noise", "online"},
    {"files"},
    {"datasets"},
    {"features", "models"},
    {"training"},
    {"methods"},
    {"checks"},
    {"auto"},
    {"report"},
    {"review"},
    {"runs"},
    {"estimator", "evaluation", "noise_estimate", "scoring", "voting"},
    {"presets"},
    {"cli", "main", "sweep", "__init__"},
)


def imports():
    """Each module's name, and the package's modules that it imports anywhere in its code."""
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in (ROOT / "trev_jax").rglob("*.py")
    }
    found = {name: set() for name in paths}
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                members = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {member if member in paths else node.module for member in members}
    return {name: imported & set(paths) for name, imported in found.items()}


def test_every_modules_imports_point_down_and_form_no_circle():
    height = {part: number for number, layer in enumerate(LAYERS) for part in layer}

    def part(module):
        return f"{module}.__init__".split(".")[1]

    graph = imports()
    assert {part(name) for name in graph} == set(height)
    upward = [(a, b) for a in graph for b in graph[a] if height[part(b)] > height[part(a)]]
    assert not upward
    graphlib.TopologicalSorter(graph).prepare()


def test_the_public_names():
    promised = {"TRevisionClassifier", "estimate_noise", "losses", "train_and_evaluate"}
    promised |= {
        "default_config",
        "load_config",
        "load_data",
        "noisy_scorer",
        "evaluate",
        "consensus",
        "online",
    }
    assert set(trev_jax.__all__) == promised <= set(dir(trev_jax))
    assert all(getattr(trev_jax, name).__name__.endswith(name) for name in promised)
    assert not hasattr(trev_jax, "absent")


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("losses", "backward cross_entropy forward reweight"),
        ("methods", "METHODS Objective Recipe Result Schedule Stage get"),
        ("presets", "VARIANTS cifar lenet paper quick schedule shorten"),
        ("spreadsheet", "escape to_csv unescape"),
    ],
)
def test_the_released_modules(module, names):
    assert all(hasattr(getattr(trev_jax, module), name) for name in names.split())
