"""How many wrong labels are left after checking the most doubted. See docs/how-it-works.md.

Walk through all rows from the least doubted. The audit's rows are a random part of them, so each
wrong label that it found stands for a known number of others. The idea is that of "probably
approximately correct labels" (Candès, Ilyas and Zrnic, 2025), here for a finite set of rows.
"""

import numpy as np
from scipy.special import betaincinv

from trev_jax.core.annotations import Annotations
from trev_jax.core.checklist import Checklist

_CONFIDENCE = 0.9


def checklist(annotations: Annotations, doubts: np.ndarray) -> Checklist:
    """From an audit, and `doubts` about each label that have not seen its gold label."""
    gold, labels = annotations.certain, annotations.labels
    rows = np.random.default_rng(0).permutation(np.flatnonzero(annotations.labelled))
    confidence = np.zeros(len(labels)) if annotations.confidence is None else annotations.confidence
    rows = rows[np.lexsort((-confidence[rows], doubts[rows]))]
    kept, sample, unclear = ~annotations.dropped[rows], gold.sample[rows], gold.unclear[rows]
    wrong, unchecked = gold.wrong(labels)[rows], kept & (gold.answers[rows] == -1)

    # Stop before each of the audit's wrong or unclear labels, and at the end.
    stops = np.r_[np.flatnonzero(sample & (wrong | unclear)), len(rows)]
    skipped, mended = (np.r_[0, mask.cumsum()][stops] for mask in (unchecked, wrong & ~sample))
    bounds = most_missed(np.arange(len(stops)), int(sample.sum()), len(rows)) - mended
    return Checklist(
        rows[unchecked][::-1],
        skipped,
        np.maximum.accumulate(bounds.clip(0)),
        int((unclear & kept).sum()),
        int(kept.sum()),
    )


def most_missed(found: np.ndarray, sampled: int, size: int) -> np.ndarray:
    """The most wrong labels outside a sample, up to where it shows one more than those `found`.

    That number is beta-binomial. Its quantile is taken from the beta distribution of the same mean,
    stretched to the same variance, since the exact one takes time in proportion to `size`.
    """
    others, first, second = size - sampled, found + 1, np.maximum(sampled - found, 1e-9)
    mean = first / (sampled + 1)
    margin = (betaincinv(first, second, _CONFIDENCE) - mean) * np.sqrt(others * (size + 1))
    return np.minimum(np.ceil(others * mean + margin - 1e-6), others).astype(int)
