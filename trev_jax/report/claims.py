"""The sentences that say what a figure does and does not show, for the screen and the page."""

from collections.abc import Mapping, Sequence
from typing import Any

ASSUMING = ", assuming that the labels hold no consistent mistakes"
_UNSEEN = "Consistent mistakes look like right labels to any model, and come on top."


def share(value: float, interval: Sequence[float] | None) -> str:
    if interval is None:
        return f"about {value:.1%}"
    return f"{value:.1%} (90% interval {interval[0]:.1%} to {interval[1]:.1%})"


def wrong_share(results: Mapping[str, Any]) -> str:
    """On the share of wrong labels in the content of `results.json`."""
    figure = share(results["wrong_share"], results["wrong_share_interval"])
    if results["wrong_share_interval"] is None:
        return (
            f"Wrong labels that this model can see: {figure}, counting small chances too. {_UNSEEN}"
        )
    checked = results["checked"]
    return (
        f"Wrong labels in all: {figure}. The audit found {checked['audited_wrong']:,} in "
        f"{checked['audited']:,} random rows."
    )


def crowd(figures: Mapping[str, Any]) -> str:
    """On the entry `crowd` of `results.json`, where items have several votes."""
    return (
        f"There are {figures['votes']:,} votes from {figures['annotators']:,} annotators. "
        "consensus.csv has each item's likeliest label, which differs from the plain majority on "
        f"{figures['differ_from_majority']:,} items. The labels that are judged here are the "
        "majority's, and T is that of all votes together."
    )


def gate(results: Mapping[str, Any], limit: float) -> str:
    """The verdict of `--max-wrong`."""
    value, interval = results["wrong_share"], results["wrong_share_interval"]
    figure = f"wrong_share is {value:.2%}, and the limit is {limit:.2%}."
    if value > limit:
        return f"Failed: {figure}"
    if interval is None:
        return f"Passed: {figure} Without an audit, only visible mistakes were counted."
    doubt = f" But the audit allows up to {interval[1]:.1%}." if interval[1] > limit else ""
    return f"Passed: {figure}{doubt}"
