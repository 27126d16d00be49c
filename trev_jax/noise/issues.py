"""Which labels are wrong, by the posterior of the true class."""

import numpy as np
import pandas as pd

from trev_jax.core.annotations import Annotations
from trev_jax.noise import likelihood

SUGGESTION = "suggested_label"


def of_posterior(
    posterior: np.ndarray, annotations: Annotations, columns: np.ndarray | None = None
) -> pd.DataFrame:
    """A row for each example, in input order, with cleanlab's column names.

    A label is an issue when it is more likely wrong than right. `suggested_label` is the likeliest
    other class. `predicted_label` is that for an issue, and otherwise the given label.

    Args:
      posterior: (rows, classes).
      annotations: The labels to judge. Gold labels overrule the posterior.
      columns: As in `NoiseFit`.
    """
    labels, names, gold = annotations.labels, annotations.classes, annotations.certain
    quality, rivals = np.empty(len(labels)), np.empty(len(labels), int)
    for run in likelihood.runs(posterior):
        # In float64, so that labels which are all but certain can still be ranked.
        chances = posterior[run].astype(float, order="C")
        classes = (
            np.broadcast_to(np.arange(len(names)), chances.shape)
            if columns is None
            else columns[run]
        )
        given = classes == labels[run, None]
        quality[run] = chances.sum(1, where=given) / chances.sum(1)
        chances[given] = -1
        rivals[run] = classes[np.arange(len(chances)), chances.argmax(1)]
    right = gold.classes == labels
    if annotations.outlying is not None:
        quality *= 1 - annotations.outlying
    quality = np.where(gold.known | gold.classless, right, quality)
    quality[~annotations.labelled] = np.nan
    rivals = np.where(gold.known & ~right, gold.classes, rivals)
    return pd.DataFrame(
        {
            "index": np.arange(len(labels)),
            "given_label": named(labels, names),
            "predicted_label": names[np.where(quality >= 0.5, labels, rivals)],
            "label_quality": quality,
            "is_label_issue": quality < 0.5,
            SUGGESTION: names[rivals],
        }
    )


def with_gold_labels(issues: pd.DataFrame, gold: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """The list of issues with the `gold` class numbers as its labels, and those marked as right."""
    if not (known := gold >= 0).any():
        return issues
    issues = issues.copy()
    for column in ("given_label", "predicted_label", SUGGESTION):
        issues.loc[known, column] = classes[gold[known]]
    issues.loc[known, ["label_quality", "is_label_issue"]] = 1.0, False
    return issues


def named(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The class of each class number, and None for -1."""
    names, labelled = classes[labels], labels >= 0
    return names if labelled.all() else np.where(labelled, names.astype("O"), np.array(None))
