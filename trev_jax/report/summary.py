"""The text printed at the end of a run."""

import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trev_jax.report import claims, shares, tags
from trev_jax.report.findings import largest_confusions

_MAX_CLASSES = 12
_MAX_NAME = 24
_MAX_ROWS = 10


def summary(results: Mapping[str, Any], workdir: Path | str, own_data: bool = False) -> str:
    """A screenful about the content of `results.json`. On `own_data` it names the next step."""
    names = [_printable(name) for name in results["classes"]]
    transition = np.asarray(results["transition"])
    show = _matrix if len(names) <= _MAX_CLASSES else _confusions
    blocks = [
        [claims.headline(results), claims.evidence(results)] if "wrong_share" in results else [],
        _shares(results),
        _tags(results) if transition.ndim == 3 else show(transition, names),
        _figures(results),
        _crowd(results) if "crowd" in results else [],
        _next_step(results, workdir) if own_data else [],
        [f"Note: {note}" for note in results["notes"]],
        [
            f"Open {Path(workdir) / 'report.html'}",
            "Beside it: label_issues.csv (worst label first), transition.csv, results.json",
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _figures(results: Mapping[str, Any]) -> list[str]:
    lines = []
    if (accuracy := results.get("test_accuracy")) is not None:
        lines.append(f"Test accuracy: {accuracy:.2%}")
    if (best := results.get("test_accuracy_best")) is not None:
        last = results["test_accuracy_last10"]
        lines.append(f"By epoch: {best:.2%} at best, {last:.2%} over the last ten")
    if (error := results.get("transition_error")) is not None:
        first = results.get("transition_error_initial")
        before = "" if first is None else f" (first estimate: {first:.4f})"
        lines.append(f"Error of T: {error:.4f}{before}")
    if accuracy is None and (held_out := claims.held_out(results)):
        lines.append(held_out)
    if shares := results.get("learners"):
        lines.append(
            "Learners: " + ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
        )
    flagged, unlabelled = results["num_label_issues"], results["num_unlabelled"]
    labelled = results["num_examples"] - unlabelled
    lines.append(f"Labels flagged: {flagged:,} of {labelled:,} ({flagged / labelled:.1%})")
    if unlabelled:
        lines.append(f"Examples without a label, given a prediction: {unlabelled:,}")
    return lines


def _shares(results: Mapping[str, Any]) -> list[str]:
    lines = []
    of_classes = np.ndim(results["transition"]) == 2 and "class_shares" in results
    if results.get("wrong_share_interval") and of_classes:
        lines.append("True share of each class")
        for row in shares.ranked(results["class_shares"], _MAX_CLASSES):
            true = claims.share(row["share"], (row["low"], row["high"]))
            lines.append(f"  {_printable(row['name'])}: {true}; {row['given']:.1%} of the labels")
    if "group_shares" in results:
        lines.append("By group: group_shares.csv and group_differences.csv")
    return lines


def _crowd(results: Mapping[str, Any]) -> list[str]:
    crowd = results["crowd"]
    several = crowd["votes"] > results["num_examples"] - results["num_unlabelled"]
    lines = [claims.crowd(crowd)] if several else []
    lines += map(_plain, claims.annotators(crowd))
    lines.append("annotators.csv has each annotator's accuracy.")
    for pattern, who in crowd["patterns"].items():
        names = ", ".join(map(_printable, who["annotators"][:5]))
        more = f" and {who['count'] - 5:,} more" if who["count"] > 5 else ""
        lines.append(f"{pattern.capitalize()}: {names}{more}")
    return lines


def _next_step(results: Mapping[str, Any], workdir: Path | str) -> list[str]:
    lines = [claims.to_check(results["rows_to_check"])] if "rows_to_check" in results else []
    if rows := results.get("check_next", ())[:_MAX_ROWS]:
        listed = ", ".join(map(str, rows))
        lines.append(f"Most worth checking next, from the top of label_issues.csv: index {listed}")
    if (page := Path(workdir) / "review.html").exists():
        lines.append(f"To correct labels, open {page}, or review.xlsx beside it.")
    if not results.get("wrong_share_interval"):
        lines.append(f"To measure all wrong labels, check a random sample: trev audit {workdir}")
    return lines


def _matrix(transition: np.ndarray, names: Sequence[str]) -> list[str]:
    # Long names would push the columns off the screen, so those are numbered.
    heads = list(names)
    if max(map(_width, names)) > 5:
        heads = [f"#{number}" for number in range(1, len(names) + 1)]
        names = [f"{name} {head:>3}" for name, head in zip(names, heads, strict=True)]
    margin = max(map(_width, names))
    lines = [
        "T, in per cent (rows: true class, columns: given label)",
        " " * margin + "".join(_right(head, 6) for head in heads),
    ]
    for name, row in zip(names, transition, strict=True):
        lines.append(_right(name, margin) + "".join(f"{100 * entry:6.1f}" for entry in row))
    return lines


def _tags(results: Mapping[str, Any]) -> list[str]:
    rates = tags.rates(results["classes"], results["transition"], results["transition_interval"])
    rows = tags.ranked(rates, results["class_shares"])
    lines = ["How each tag goes wrong"]
    for row in rows[:_MAX_CLASSES]:
        parts = []
        for rate in ("forgotten", "added"):
            ends = [row[f"{rate}_{end}"] for end in ("low", "high") if f"{rate}_{end}" in row]
            parts.append(
                f"{rate} {row[rate]:.1%}" + (" ({:.1%} to {:.1%})".format(*ends) if ends else "")
            )
        lines.append(f"  {_printable(row['tag'])}: {', '.join(parts)}")
    return [*lines, "transition.csv has every tag, and tag_issues.csv the doubtful ones."]


def _confusions(transition: np.ndarray, names: Sequence[str]) -> list[str]:
    lines = [
        f"{transition[row, column]:7.1%} of {names[row]} is labelled {names[column]}"
        for row, column in largest_confusions(transition, 8)
    ]
    if not lines:
        return [f"None of the {len(names):,} classes is confused with another."]
    return [f"Largest confusions among {len(names):,} classes", *lines]


def _printable(name: str) -> str:
    """The name cut to length, without line breaks or codes that a terminal would obey."""
    name, half = _plain(name), _MAX_NAME // 2
    return name if len(name) <= _MAX_NAME else f"{name[: half - 1]}…{name[-half:]}"


def _plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)


def _right(text: str, width: int) -> str:
    return " " * (width - _width(text)) + text
