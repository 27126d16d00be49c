"""What is reported about several tags a row: the doubtful ones, and the figures with intervals."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from trev_jax.core import evidence
from trev_jax.core.annotations import Annotations
from trev_jax.core.diagnosis import Estimate
from trev_jax.core.gold import GoldLabels
from trev_jax.noise import issues, sampling

FORGOTTEN, ADDED = "forgotten", "added"


def settled(posterior: np.ndarray, annotations: Annotations) -> np.ndarray:
    """The chance of each true tag, which is 0 or 1 where a person has checked the row."""
    assert annotations.tags
    gold = annotations.certain
    return np.where(gold.known[:, None], annotations.tags.matrix(gold.classes), posterior)


def doubts(posterior: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Each row's chance of having any tag wrong, if tags err independently."""
    with np.errstate(divide="ignore"):
        return -np.expm1(np.log1p(-np.abs(posterior - given)).sum(1, float))


def of_posterior(
    posterior: np.ndarray, annotations: Annotations
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`Diagnosis.label_issues` and `tag_issues`, from the `settled` posterior.

    The suggestion changes every tag that is more likely wrong than right, or else the most doubted.
    """
    sets, given, labelled = annotations.tags, annotations.tag_matrix, annotations.labelled
    assert sets
    wrong, rows = np.abs(posterior - given), np.arange(len(given))
    quality, changed = np.where(labelled, 1 - doubts(posterior, given), np.nan), wrong > 0.5
    predicted = sets.named(given ^ changed)
    changed[rows, wrong.argmax(1)] |= labelled & ~annotations.certain.known
    by_row = {
        "index": rows,
        "given_label": issues.named(annotations.labels, sets.names),
        "predicted_label": predicted,
        "label_quality": quality,
        "is_label_issue": quality < 0.5,
        issues.SUGGESTION: sets.named(given ^ changed),
    }
    at = np.nonzero(changed & (quality < 0.5)[:, None])
    by_tag = {
        "index": at[0],
        "tag": sets.tags[at[1]],
        "problem": np.where(given[at], ADDED, FORGOTTEN),
        "tag_quality": 1 - wrong[at],
        "is_tag_issue": wrong[at] > 0.5,
    }
    ranked = pd.DataFrame(by_tag).sort_values("tag_quality", kind="stable", ignore_index=True)
    return pd.DataFrame(by_row), ranked


def estimates(
    blind: np.ndarray, annotations: Annotations, transition: np.ndarray
) -> dict[str, Estimate]:
    """T, the share of rows with a wrong tag, and each tag's true share, among the labelled rows.

    Only an audit gives intervals. `blind` is a posterior that has not seen any row's own answer.
    """
    if not (rows := annotations.labelled).all():
        blind, annotations = blind[rows], annotations.on(rows)
    assert annotations.tags
    gold, given = annotations.gold, annotations.tag_matrix
    if not gold.drawn.any():
        posterior = settled(blind, annotations)
        return {
            "transition": Estimate(transition),
            "wrong_share": Estimate(float(doubts(posterior, given).mean())),
            "class_shares": Estimate(posterior.mean(0)),
        }
    truth, wrong = annotations.tags.matrix(gold.classes), gold.wrong(annotations.labels)
    ends = [_interval(*columns, gold) for columns in zip(blind.T, given.T, truth.T, strict=True)]
    sample = gold.sample
    return {
        "transition": Estimate(transition, sampling.including(np.stack(ends, 1), transition)),
        "wrong_share": sampling.share(doubts(blind, given), sample, gold.seen(wrong[sample])),
        "class_shares": sampling.shares(blind, sample, gold.seen(truth[sample])),
    }


def _interval(
    chances: np.ndarray, given: np.ndarray, truth: np.ndarray, gold: GoldLabels
) -> np.ndarray:
    """That of one tag's T, which is a T of two classes."""
    answers = np.where(gold.known, truth, gold.answers)
    of_tag = GoldLabels.of(given.astype(int), np.where(gold.sample, answers, -1))
    labels = csr_array(evidence.one_hot(given.astype(int), 2))
    return sampling.transition(np.c_[1 - chances, chances], labels, of_tag)
