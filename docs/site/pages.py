"""MkDocs hooks that add the README, the changelog, and a reference that is made from the code."""

import contextlib
import inspect
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import trev_jax
from trev_jax import cli, main, methods, sweep
from trev_jax.runs.config import keys

ROOT = Path(__file__).parents[2]
# By heading: what the reference documents, and the members that it shows. None shows them all.
_PLOTS = ["plot_transition", "plot_examples", "plot_effort"]
_PYTHON: dict[str, dict[str, list[str] | None]] = {
    "The package's names": {f"trev_jax.{name}": None for name in vars(trev_jax)["__all__"]}
    | {"trev_jax.losses": ["cross_entropy", "reweight", "forward", "backward"]},
    "What they return": {
        "trev_jax.core.diagnosis.Diagnosis": None,
        "trev_jax.noise.consensus.Consensus": None,
        "trev_jax.noise.accuracy.Score": None,
        "trev_jax.datasets.benchmark.Benchmark": None,
        "trev_jax.report.notebook.Displayed": _PLOTS,
    },
    "Helpers": {
        "trev_jax.presets": None,
        "trev_jax.spreadsheet": ["escape", "unescape", "to_csv"],
    },
}
_FOR_METHODS: dict[str, list[str] | None] = {
    "trev_jax.methods.Stage": None,
    "trev_jax.methods.Objective": None,
    "trev_jax.methods.Result": None,
    "trev_jax.methods.Recipe": [],
    "trev_jax.methods.Schedule": ["replace"],
    "trev_jax.methods.base.Method": [],
    "trev_jax.training.trainer.Trainer": None,
    "trev_jax.core.noisy_data.NoisyData": None,
    "trev_jax.training.batch.Batch": None,
    "trev_jax.training.state.Model": None,
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {
        "index.md": _from_the_top("README.md"),
        "CHANGELOG.md": _from_the_top("CHANGELOG.md"),
        "reference/commands.md": _commands(),
        "reference/config.md": _config_keys(),
        "reference/python.md": _python(),
        "reference/methods.md": _methods(),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Leads links to the README to the home page. The site lacks the repository's other files."""
    up = re.escape("../" * len(Path(page.file.src_uri).parts))
    markdown = re.sub(
        rf"\]\({up}README\.md", f"]({'../' * page.file.src_uri.count('/')}index.md", markdown
    )
    return re.sub(rf"\[([^\]]+)\]\({up}[^)]+\)", r"\1", markdown)


def _from_the_top(name: str) -> str:
    """A page at the top of the repository, with its links as seen from docs/."""
    text = re.sub(r"\]\((?!docs/|https?:|#|CHANGELOG)", "](../", (ROOT / name).read_text("utf-8"))
    return text.replace("](docs/", "](")


def _commands() -> str:
    overview = _help(cli.main)
    helps = {"trev": overview}
    for name in re.findall(r"^ {4}(\w+)\b", overview, re.M):
        helps[f"trev {name}"] = _help(cli.main, name)
    helps |= {f"python -m {module.__name__}": _help(module.main) for module in (main, sweep)}
    sections = (f"## {name}\n\n```text\n{text}```" for name, text in helps.items())
    return "\n\n".join(["# Commands", "This is what each command prints for `--help`.", *sections])


def _help(command: Callable[[Sequence[str]], None], *words: str) -> str:
    with (
        mock.patch.dict(os.environ, COLUMNS="88"),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.suppress(SystemExit),
    ):
        command([*words, "--help"])
    return printed.getvalue()


def _config_keys() -> str:
    """Every key with its default. A key without a description, or the reverse, is an error."""
    config = keys.default_config()
    flags = (*cli._DATA_FLAGS, cli._PROBABILITIES, *cli._RUN_FLAGS)
    meanings = {flag.key: f"As `--{flag.name}` of `trev check`: {flag.help}." for flag in flags}
    meanings |= _attributes(methods.Recipe) | _attributes(keys.default_config)
    schedules = [
        name for name, value in vars(methods.Recipe()).items() if type(value) is methods.Schedule
    ]
    fields = _attributes(methods.Schedule)
    defaults: dict[str, Any] = {"options": {}} | keys.flatten(config)
    plain = {key: value for key, value in defaults.items() if key.split(".")[0] not in schedules}
    if unmatched := meanings.keys() ^ {*plain, *schedules}:
        raise ValueError(f"The config and its docstrings differ in the keys {sorted(unmatched)}.")
    rows = [[f"`{key}`", f"`{plain[key]!r}`", meanings[key]] for key in plain]
    by_field = [
        [f"`{field}`", *(f"`{config[name][field]!r}`" for name in schedules)] for field in fields
    ]
    return "\n\n".join(
        [
            "# Config keys",
            "These are the defaults of `trev_jax.default_config()`, which [each config]"
            "(../experiments.md#the-configs) changes. Set a key as `--config.KEY=VALUE`.",
            "## Keys",
            _table(
                ["Key", "Default", "Meaning"], sorted(rows, key=lambda row: ("." in row[0], row[0]))
            ),
            "## Schedules",
            "A schedule says how one stage is trained. Set a field as `--config.revise.epochs=5`.",
            _table(["Schedule", "Used for"], [[f"`{name}`", meanings[name]] for name in schedules]),
            _table(["Field", "Meaning"], [[f"`{name}`", text] for name, text in fields.items()]),
            _table(["Default", *schedules], by_field),
        ]
    )


def _attributes(documented: Any) -> dict[str, str]:
    """The entries under "Attributes:" in a docstring."""
    sections = griffe.Docstring(inspect.getdoc(documented) or "").parse("google")
    entries = next(part.value for part in sections if part.kind.value == "attributes")
    return {entry.name: " ".join(entry.description.split()) for entry in entries}


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _python() -> str:
    about = (
        "`estimate_noise` returns a `Diagnosis`, `consensus` a `Consensus`, `evaluate` a `Score` "
        "and `load_data` a `Benchmark`. The classifier, the first two of these and the result of "
        "`train_and_evaluate` have the plots of `Displayed`. Use such results, but do not import "
        "their classes, which may move."
    )
    sections = (_section(heading, objects) for heading, objects in _PYTHON.items())
    return "\n\n".join(["# Python", about, *sections])


def _methods() -> str:
    about = "A method's keyword-only parameters are the config keys `options.METHOD.KEY`."
    runs = (method.run for method in methods.METHODS.values())
    published = dict.fromkeys(run.replace(":", ".") for run in runs if isinstance(run, str))
    sections = _section("Published methods", published), _section("For your own", _FOR_METHODS)
    return "\n\n".join(["# Methods and their parts", about, *sections])


def _section(heading: str, objects: dict[str, Any]) -> str:
    """The directives from which mkdocstrings writes these objects' documentation."""
    blocks = [f"## {heading}"]
    for name, members in objects.items():
        options = "" if members is None else f"\n    options:\n      members: {members}"
        blocks.append(f"::: {name}{options}")
    return "\n\n".join(blocks)
