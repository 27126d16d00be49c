"""The notes that say how far a diagnosis can be trusted."""

import numpy as np

from trev_jax.core import labels
from trev_jax.core.annotations import Annotations
from trev_jax.core.diagnosis import Diagnosis, is_undecided

NOT_RANDOM = (
    "The audit does not look like a random sample: {}. Its rows were used as corrections, and give "
    "no interval. Draw the rows at random, and fill in the true label of every one, also where "
    "the given label is right."
)
NO_ANSWERS = "The audit gives no labelled row a class, so there are no intervals. Audit more rows."
LEFT_OUT = (
    "The class shares leave out the {:,} rows without a label, since the audit has none of them. "
    "If those are unlike the other {:,}, the shares of all rows differ."
)
UNAUDITED_TAGS = (
    "Without an audit, the tags' rates show only the mistakes that the features and the other tags "
    "give away, and may be far too low. label_quality still ranks the rows."
)
_NO_FLAGS = (
    "No label is flagged, which does not mean that none is wrong: this model may be unable to see "
    "the mistakes. Look at the rows of lowest label_quality and their suggested_label, and audit "
    "a random sample to know the share."
)
_UNDECIDED = (
    "The data cannot tell overlap between classes from wrong labels: anything from {:.0%} to "
    "{:.0%} of the labels may be wrong. {}Audit a random sample to know the share."
)
_TOO_FEW = "So the flags may be far too few, but label_quality still ranks the rows. "
_TOO_MANY = "So many of the flagged labels may be right. "


def on_classes(annotations: Annotations, predicted: np.ndarray) -> list[str]:
    """A note on the classes that have labels, and are never `predicted`."""
    absent = np.setdiff1d(np.arange(len(annotations.classes)), annotations.labels)
    return labels.never_predicted(annotations.classes, np.r_[predicted, absent])


def on_flags(diagnosis: Diagnosis) -> list[str]:
    """Notes on flags that are too few, too many or unsafe."""
    annotations, allowed = diagnosis.annotations, diagnosis.wrong_share_range
    flags = diagnosis.label_issues["is_label_issue"].to_numpy()
    audited = annotations.gold.drawn.any()
    notes = [] if flags.any() or audited else [_NO_FLAGS]
    if allowed and not audited and is_undecided(*allowed):
        advice = _TOO_FEW if flags[annotations.labelled].mean() < np.mean(allowed) else _TOO_MANY
        ranks = np.ptp(diagnosis.label_quality[annotations.labelled & ~annotations.gold.known])
        notes = [_UNDECIDED.format(*allowed, advice if ranks else "")]
    if (unsafe := _mostly_flagged(flags, annotations)).any():
        notes.append(
            f"Most of the labels {labels.listed(annotations.classes[unsafe])} are flagged. Those "
            "flags are unsafe: a model that fails to learn a class flags all of it. Check some "
            "before you change any."
        )
    return notes


def _mostly_flagged(flags: np.ndarray, annotations: Annotations) -> np.ndarray:
    """The mask of the classes whose labels are mostly flagged, unless the audit agrees."""
    given, gold = annotations.labels, annotations.gold

    def mostly(wrong: np.ndarray, among: np.ndarray) -> np.ndarray:
        sizes = np.bincount(given[among], minlength=len(annotations.classes))
        wrongs = np.bincount(given[among], wrong[among], len(sizes))
        return (sizes >= labels.RARE) & (2 * wrongs > sizes)

    return mostly(flags, annotations.labelled) & ~mostly(gold.classes != given, gold.drawn)
