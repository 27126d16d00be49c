"""The sentences that say what a figure does and does not show, for the screen and the page."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from trev_jax.core.diagnosis import is_undecided

_UNSEEN = "Consistent mistakes look like right labels to any model, and come on top."


def share(value: float, interval: Sequence[float] | None) -> str:
    if interval is None:
        return f"about {value:.1%}"
    return f"{value:.1%} (90% interval {interval[0]:.1%} to {interval[1]:.1%})"


def headline(results: Mapping[str, Any]) -> str:
    """How many labels are wrong, by the content of `results.json`."""
    value, interval = results["wrong_share"], results["wrong_share_interval"]
    if interval is not None:
        return f"Wrong labels in all: {share(value, interval)}."
    if not (allowed := results.get("wrong_share_range")):
        return f"Wrong labels that this model can see: {share(value, None)}."
    low, high = allowed
    ends = f"{low:.1%} to {high:.1%}" if low >= 0.0005 else f"none to {max(high, 0.001):.1%}"
    return f"Wrong labels: {ends}, if mistakes depend only on the class."


def evidence(results: Mapping[str, Any]) -> str:
    """The sentence after the headline: the evidence for it, or its limits."""
    if results["wrong_share_interval"] is not None:
        checked = results["checked"]
        found = (
            f"The audit found {checked['audited_wrong']:,} in {checked['audited']:,} random rows."
        )
        if unclear := checked.get("audited_unclear"):
            found += (
                f" Another {unclear:,} were unclear, and the intervals allow for any class there."
            )
        return found
    if allowed := results.get("wrong_share_range"):
        guess = f"The best guess is {results['wrong_share']:.1%}. "
        return _UNSEEN if is_undecided(*allowed) else guess + _UNSEEN
    return f"That counts small chances too. {_UNSEEN}"


def to_check(entry: Mapping[str, Any], to_list: str = "give --target-wrong") -> str:
    """The entry `rows_to_check` of `results.json` in words."""
    sentences = [_promise(entry, to_list)]
    if entry["of_majority"]:
        sentences.append("The labels meant here are the plain majority's.")
    if entry["unlabelled"]:
        sentences.append(f"That leaves out {entry['unlabelled']:,} rows that have no label.")
    return " ".join(sentences)


def _promise(entry: Mapping[str, Any], to_list: str) -> str:
    target, count = f"{100 * entry['target_wrong']:.3g}%", entry["count"]
    if not entry["reachable"]:
        return (
            f"At most {target} wrong cannot be promised, since {entry['unclear']:,} rows were "
            f"unclear. Give those a class, or drop them. {count:,} other rows are unchecked."
        )
    if not count:
        return (
            f"No row is left to check: with your answers, at most {target} of all labels are wrong "
            "(90% confidence)."
        )
    promise = f"and at most {target} of all labels will be wrong (90% confidence)."
    if entry["requested"]:
        return f"Check the {count:,} rows in review.html, {promise}"
    return f"Check {count:,} rows, {promise} To list the rows for a share, {to_list}."


def annotators(figures: Mapping[str, Any]) -> list[str]:
    """Sentences on the best and the worst annotator, by the entry `crowd` of `results.json`."""
    sentences = []
    if best := figures.get("best"):
        name, items = best["annotator"], best["labels"]
        if tied := best["tied_with"]:
            others = ", ".join(tied[:5]) + (f" and {len(tied) - 5} more" if tied[5:] else "")
            sentence = (
                f"No annotator is clearly the most accurate. {name} leads with about "
                f"{best['accuracy']:.0%} of {items:,} labels right, and {others} may be as good."
            )
        else:
            figure = share(best["accuracy"], best["interval"])
            sentence = f"The most accurate annotator is {name}: {figure}, on {items:,} labels."
        low, high = (100 * end for end in best["consensus_lead_interval"])
        verdict = "more" if low > 0 else "less" if high < 0 else "not clearly more or less"
        sentences.append(
            f"{sentence} Where nobody has checked, the consensus is {verdict} accurate than "
            f"{name}: {100 * best['consensus_lead']:+.1f} points ({low:+.1f} to {high:+.1f})."
        )
    if worst := figures.get("worst"):
        mistakes = ", and ".join(
            f"{each['share']:.0%} of {each['true_class']} as {each['given_label']}"
            for each in worst["confusions"]
        )
        sentences.append(
            f"The least accurate annotator is {worst['annotator']}: "
            f"{share(worst['accuracy'], worst['interval'])}."
            + (mistakes and f" They label {mistakes}.")
        )
    return sentences


def held_out(results: Mapping[str, Any]) -> str:
    """The classifier's score on held-out rows. Only an audit can tell how often it is right."""
    if ends := results.get("held_out_accuracy_interval"):
        return f"Accuracy on held-out rows: {share(results['held_out_accuracy'], ends)}"
    if (agreement := results.get("held_out_agreement")) is None:
        return ""
    return (
        f"Agreement with the given labels on held-out rows: {agreement:.1%}. Accuracy against the "
        "true classes takes an audit."
    )


def crowd(figures: Mapping[str, Any]) -> str:
    """The entry `crowd` of `results.json` in words, where items have several votes."""
    return (
        f"There are {figures['votes']:,} votes from {figures['annotators']:,} annotators. "
        "consensus.csv has each item's likeliest label, which differs from the plain majority on "
        f"{figures['differ_from_majority']:,} items. The labels that are judged here are the "
        "majority's, and T is that of all votes together."
    )


def gate(results: Mapping[str, Any], limit: float) -> tuple[bool, str]:
    """Whether `--max-wrong` passes, which takes the whole range within the limit, and why."""
    value, interval = results["wrong_share"], results["wrong_share_interval"]
    figure = f"wrong_share is {value:.2%}, and the limit is {limit:.2%}."
    if value > limit:
        return False, f"Failed: {figure}"
    if interval is not None and interval[1] > limit:
        doubt = f"But the audit allows up to {interval[1]:.2%}."
        return False, f"Not passed: {figure} {doubt} {_to_narrow(results, limit)}"
    if interval is not None:
        return True, f"Passed: {figure}"
    if (high := (results.get("wrong_share_range") or (0, 0))[1]) > limit:
        command = f"trev audit {shlex.quote(str(results['workdir']))}"
        return False, (
            f"Not passed: {figure} But the data allow up to {high:.2%}. To decide, label the "
            f"rows of {command} --size {min(200, _labelled(results))}, and check again with the "
            "answers as --audit."
        )
    return True, f"Passed: {figure} Without an audit, only visible mistakes were counted."


def _to_narrow(results: Mapping[str, Any], limit: float) -> str:
    unclear = results["checked"].get("audited_unclear", 0)
    size = results["checked"]["audited"] + unclear
    if unclear > limit * size or size >= _labelled(results):
        return f'More rows would not help: settle the {unclear:,} answers of "can\'t tell".'
    return (
        f"To narrow that, enlarge the audit once, to about {min(4 * size, _labelled(results)):,} "
        "rows. Adding rows until it passes would spoil the interval."
    )


def _labelled(results: Mapping[str, Any]) -> int:
    return results["num_examples"] - results["num_unlabelled"]
