"""The result files of a workdir."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trev_jax import spreadsheet
from trev_jax.files import cells, tables
from trev_jax.report import annotators, health, page, shares, tags
from trev_jax.report.findings import Findings
from trev_jax.util import storage

NAMES = ("transition.csv", "label_issues.csv", "report.html", "results.json")


def write_results(findings: Findings, workdir: Path) -> dict[str, Any]:
    """Writes the result files that `workdir` lacks, and returns the content of `results.json`.

    A file that exists is left alone, since users write corrections into `label_issues.csv`.
    `results.json` comes last, so that its presence marks a finished run.
    """
    workdir.mkdir(parents=True, exist_ok=True)
    votes = annotators.files(findings.consensus) if findings.consensus else {}
    more: dict[str, str | bytes] = {**votes, **shares.files(findings), **findings.lists}
    if findings.tag_issues is not None:
        more["tag_issues.csv"] = spreadsheet.to_csv(findings.tag_issues)
    for name, text in more.items():
        if not (workdir / name).exists():
            storage.write_whole(workdir / name, text)
    writers: list[Callable[[Findings], str | Iterator[bytes]]]
    writers = [_transition_csv, _label_issues_csv, page.render, _results_json]
    for name, write in zip(NAMES, writers, strict=True):
        if not (workdir / name).exists():
            storage.write_whole(workdir / name, write(findings))
    return storage.read_json(workdir / "results.json")


def expected_wrong(workdir: Path) -> float:
    """The expected number of wrong labels, by `label_issues.csv`."""
    path = workdir / "label_issues.csv"
    frame = tables.read(path, ["label_quality"]).frame
    quality = cells.any_numbers(frame[tables.find("label_quality", frame, path)], ",")
    return float(np.nansum(1 - quality))


def _transition_csv(findings: Findings) -> str:
    if findings.tag_issues is not None:
        rates = tags.rates(findings.classes, findings.transition, findings.transition_interval)
        return spreadsheet.to_csv(rates)
    frame = pd.DataFrame(np.asarray(findings.transition, float), columns=list(findings.classes))
    frame.insert(0, "true_class", list(findings.classes), allow_duplicates=True)
    return spreadsheet.to_csv(frame)


def _label_issues_csv(findings: Findings) -> Iterator[bytes]:
    return spreadsheet.csv_parts(findings.label_issues.sort_values("label_quality", kind="stable"))


def _results_json(findings: Findings) -> str:
    issues = findings.label_issues
    return storage.to_json(
        {
            "title": findings.title,
            "method": findings.method,
            "seed": findings.seed,
            **findings.scores,
            "num_examples": len(issues),
            "num_unlabelled": issues["given_label"].isna().sum(),
            "num_label_issues": issues["is_label_issue"].sum(),
            "health": {
                name: {"count": problem.count, "examples": list(problem.examples)}
                for name, problem in health.problems(findings).items()
            },
            **findings.figures,
            **shares.figures(findings),
            "checked": dict(findings.checked),
            "check_next": findings.check_next,
            **({"crowd": annotators.figures(findings.consensus)} if findings.consensus else {}),
            "notes": list(findings.notes),
            "stages": list(findings.stages),
            "classes": list(findings.classes),
            "transition": findings.transition,
            "transition_initial": findings.transition_initial,
            "slack": findings.slack,
            "transition_interval": findings.transition_interval,
        }
    )
