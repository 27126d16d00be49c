"""Every fenced block of the README and the guide: Python is run, and shell commands are parsed."""

import ast
import re
import shutil
import subprocess
import tomllib

import numpy as np
import pandas as pd
import pytest

from tests.problems import ROOT
from tests.test_docs import PAGES, name_of
from trev_jax import cli, main, sweep
from trev_jax.runs import configured, sweeps
from trev_jax.runs.config import options, validation
from trev_jax.training import process

TUTORIALS = {"docs/tutorial.md", "docs/tutorial-model-labels.md"}
# Their own tests run these pages' Python, and compare what it finds with the truth.
RUN_ELSEWHERE = {*TUTORIALS, "docs/online.md", "docs/extending.md"}
BLOCKS = {
    name_of(page): re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for page in PAGES
}
# What the measurements write in place of the values in their tables.
PLACEHOLDERS = {"METHOD": "auto", "KIND": "symmetric", "RATE": "0.2", "SEED": "0"}


def code_of(page, language):
    return [code for own, code in BLOCKS[page] if own == language]


def pages_with(language):
    return [page for page in BLOCKS if code_of(page, language)]


@pytest.mark.parametrize("page", BLOCKS)
def test_no_block_escapes_the_checks(page):
    """Only the tutorials' tests compare outputs. A block without a language is a formula."""
    assert (ROOT / page).read_text("utf-8").count("```") == 2 * len(BLOCKS[page])
    known = {"python", "sh", "", *(("text", "csv") if page in TUTORIALS else ())}
    assert {language for language, _ in BLOCKS[page]} <= known
    assert [code for code in code_of(page, "") if re.search(r"trev|python|import", code)] == []


def what_the_reader_has():
    """The names that the examples take for granted. The files go into the current folder."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=400)
    X = 4 * np.eye(3)[truth] + rng.normal(size=(400, 3))
    y, *others = np.where(rng.random((4, 400)) < 0.2, rng.integers(3, size=(4, 400)), truth)
    votes = pd.DataFrame(np.transpose(others)[:300]).rename_axis("item").reset_index()
    np.save("features.npy", X[:300])
    np.save("CIFAR-10_human_ordered.npy", {"clean_label": truth, "worse_label": y})
    np.save("image_order_c10.npy", rng.permutation(400))
    return {
        "X": X[:300],
        "y": y[:300],
        "X_new": X[300:],
        "X_test": X[300:],
        "y_test": y[300:],
        "test_audit": np.where(rng.random(100) < 0.5, truth[300:], None),
        "true_labels_of": truth.__getitem__,
        "pred_probs": 0.1 + 0.7 * np.eye(3)[X[:300].argmax(axis=1)],
        "votes": votes.melt("item", var_name="annotator", value_name="label"),
        "tags": (X[:300] > 1).astype(int),
    }


@pytest.mark.filterwarnings("ignore::UserWarning")  # The notes on the made-up data.
@pytest.mark.parametrize("page", sorted({*pages_with("python")} - RUN_ELSEWHERE))
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = what_the_reader_has()
    for code in code_of(page, "python"):
        exec(code, names)


def commands(script):
    """The words of each command, as bash expands them. It finds no program, and so runs none."""
    script = re.sub(rf"(?<==)({'|'.join(PLACEHOLDERS)})\b", lambda m: PLACEHOLDERS[m[0]], script)
    stubs = "".join(
        f"{name}() {{ printf '%s\\t' {name} \"$@\" $'\\n'; }}\n"
        for name in ("trev", "python", "pip", "make", "cd", "source")
    )
    srun = 'srun() { while [[ $1 = -* ]]; do shift; done; "$@"; }\n'
    # In the background, two commands could print into each other.
    script = re.sub(r" &$", "", script, flags=re.M)
    printed = subprocess.run(
        [shutil.which("bash"), "-euc", stubs + srun + script],
        env={"PATH": "/nonexistent", "DATA": "data", "SCRATCH": "scratch"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [line.split("\t")[:-1] for line in printed.stdout.split("\n\t")[:-1]]


class Accepted(Exception):
    """Ends a command when its settings have passed, and before it loads any data."""


def accept(*configs):
    for config in configs:
        validation.check(config)
    raise Accepted


def accept_run(config, *_, **__):
    validation.refuse_unused(config)
    options.refuse_others(config, [config.method])
    accept(options.settled(config))


def each_value_once(base, methods, noises, removed, seeds, grid=sweeps.grid):
    """A sweep's configs, without the hundreds of combinations that say nothing new."""
    yield from grid(base, methods, noises and noises[:1], removed and removed[-1:], [0])
    for noise in noises or ():
        yield next(grid(base, methods, [noise], removed, seeds))


def flags_of(path):
    """The flags that a benchmark defines, or takes from the leaderboard."""
    text = path.read_text("utf-8")
    calls = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call)]
    own = {c.args[0].value for c in calls if getattr(c.func, "attr", "") == "add_argument"}
    return own | (
        flags_of(path.with_name("leaderboard.py")) if "leaderboard.parser(" in text else set()
    )


def check(words):
    match words:
        case ["trev", *rest]:
            arguments = cli._parser().parse_args(rest)
            if arguments.action in (cli.check, cli.fit):
                validation.check(cli._config(arguments))
        case ["python", "-m", "trev_jax.main" | "trev_jax.sweep" as module, *rest]:
            with pytest.raises(Accepted):
                {"trev_jax.main": main, "trev_jax.sweep": sweep}[module].main(rest)
        case ["python", "-m", "benchmarks.whole_run", *rest]:
            assert (ROOT / "benchmarks/whole_run.py").exists()
            check(["python", "-m", "trev_jax.main", *rest])
        case ["python", "-m", module, *rest] if module.startswith("benchmarks."):
            check(["python", f"{module.replace('.', '/')}.py", *rest])
        case ["python", file, *rest] if file.startswith("benchmarks/"):
            # They are read and not imported, since they need the tools that they compare with.
            assert {word for word in rest if word.startswith("--")} <= flags_of(ROOT / file), words
        case ["pip", "install", target]:
            project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
            assert target[0] == "."
            assert set(re.findall(r"\w+", target)) <= project["optional-dependencies"].keys()
        case ["make", target]:
            assert f"\n{target}:" in (ROOT / "Makefile").read_text("utf-8")
        case ["python", "-m", "venv", _] | ["source", ".venv/bin/activate"] | ["cd", _]:
            pass
        case _:
            pytest.fail(f"Nothing checks the command {words}.")


@pytest.fixture
def dry_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(configured, "train_and_evaluate", accept_run)
    monkeypatch.setattr(sweeps, "sweep", lambda configs, *_, **__: accept(*configs))
    monkeypatch.setattr(sweeps, "grid", each_value_once)
    monkeypatch.setattr(process, "join", lambda address: None)
    monkeypatch.setattr(process, "cache_compilations", lambda: None)


@pytest.mark.parametrize("page", pages_with("sh"))
def test_the_commands_are_accepted(page, tmp_path, dry_run):
    text = (ROOT / page).read_text("utf-8")
    for code, name in re.findall(r"```python\n(.*?)```[^#]*?as\s`(\w+\.py)`", text, re.S):
        (tmp_path / name).write_text(code, "utf-8")
    for script in code_of(page, "sh"):
        found = commands(script)
        assert found, script
        for words in found:
            check(words)


@pytest.mark.parametrize(
    "script",
    [
        "trev check a.csv --lable y",
        "python -m trev_jax.main --config configs/digits.py --config.noise.kind=odd",
        "python -m trev_jax.main --config configs/digits.py --config.options.elr.strength=1",
        "python -m trev_jax.sweep --config configs/digits.py --methods absent",
        "python -m benchmarks.absent",
        "python -m benchmarks.leaderboard --absent",
        'pip install ".[absent]"',
        "make absent",
        "ls",
    ],
)
def test_a_wrong_command_is_not_accepted(script, dry_run):
    with pytest.raises((SystemExit, AssertionError, OSError, subprocess.CalledProcessError)):
        check(*commands(script))
