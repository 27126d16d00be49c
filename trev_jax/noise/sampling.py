"""What a random sample of gold labels says about all rows. See docs/how-it-works.md.

Each figure is a model's mean over all rows, plus the model's mean error on the sample. That is
prediction-powered inference (Angelopoulos et al., 2023). The model must not have seen the row that
it predicts; if it is poor, the intervals are wider, and no less true.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from trev_jax.core import evidence, tuned
from trev_jax.core.diagnosis import Estimate
from trev_jax.core.gold import GoldLabels
from trev_jax.noise import randomness
from trev_jax.noise.intervals import Z


def doubt(
    gold: GoldLabels,
    labels: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray | None = None,
    kinds: np.ndarray | None = None,
) -> str:
    """Why the audit is plainly no random sample. Empty if it may be one.

    Args:
      gold: Holds the audit.
      labels: The given labels, of which none is missing.
      scores: How far a model that has not seen the audit believes each label.
      groups: Numbers that rows share if they belong together.
      kinds: Numbers whose mix the sample must share with the data. By default the labels.
    """
    if gold.proven or not gold.drawn.any():
        return ""
    wrong = gold.wrong(labels)[gold.sample]
    kinds = labels if kinds is None else kinds
    return randomness.doubt(gold.sample, wrong, kinds, scores.astype(float), groups)


def wilson(share: ArrayLike, size: ArrayLike) -> np.ndarray:
    """The low and high ends of Wilson's 90% interval. Unlike SciPy's, it takes fractional sizes."""
    share, pull = np.asarray(share, float), Z**2 / np.maximum(size, 1e-9)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    ends = np.stack([share + pull / 2 - half, share + pull / 2 + half]) / (1 + pull)
    return np.stack([np.minimum(ends[0], share), np.maximum(ends[1], share)]).clip(0, 1)


def share(chances: np.ndarray, sample: np.ndarray, seen: np.ndarray) -> Estimate:
    """The share of all rows of which something is true.

    Args:
      chances: (examples,), a model's probability that it is true of each.
      sample: The mask of the sample.
      seen: Whether it is true, for each row of the sample. NaN if the checker could not tell.
    """
    value, (low, high) = shares(chances[:, None], sample, seen[:, None])
    return Estimate(value.item(), (low.item(), high.item()))


def shares(chances: np.ndarray, sample: np.ndarray, seen: np.ndarray) -> Estimate:
    """`share` for each column of `chances` and `seen`.

    An unclear row counts as false for the low end, and as true for the high end (Manski, 1989).
    """
    means, expected = chances.mean(0, float), chances[sample].astype(float)
    if not sample.any():
        return Estimate(means, np.array([[0.0], [1.0]]) + 0 * means)
    unclear, rest = np.isnan(seen), 1 - sample.mean()
    value, ends = _corrected(means, expected, np.where(unclear, expected, seen), rest)
    if unclear.any():
        for end in (0, 1):
            ends[end] = _corrected(means, expected, np.where(unclear, end, seen), rest).interval[
                end
            ]
    return Estimate(value, including(ends, value))


def _corrected(means: np.ndarray, expected: np.ndarray, seen: np.ndarray, rest: float) -> Estimate:
    """A model's `means`, corrected by how what it `expected` on a sample differs from the truth."""
    size, centred = len(seen), expected - expected.mean(0)
    # The model counts only as far as it helps, so a useless one does no harm.
    trust = np.clip((seen * centred).mean(0) / (centred.var(0) + 1e-12), 0, 1) * (size > 2)
    errors = seen - trust * expected
    value = np.clip(trust * means + errors.mean(0), 0, 1)
    ends = _interval(value, size, size * errors.var(0), rest)
    plain = wilson(seen.mean(0), endless(size, rest))
    alike = np.ptp(seen, axis=0) == 0
    return Estimate(np.where(alike, seen[0], value), np.where(alike, plain, ends))


def weighted_sum(parts: Sequence[Estimate], weights: np.ndarray) -> Estimate:
    """The weighted sum of independent estimates. Their margins add as squares (Newcombe, 1998)."""
    value = sum(weight * part.value for weight, part in zip(weights, parts, strict=True))
    margins = np.array([w * (p.interval - p.value) for w, p in zip(weights, parts, strict=True)])
    below, above = (np.linalg.norm(side, axis=0) for side in (margins.min(1), margins.max(1)))
    return Estimate(value, np.stack([value - below, value + above]))


def transition(posterior: np.ndarray, votes: csr_array, gold: GoldLabels) -> np.ndarray:
    """The 90% interval of each entry of T, (2, classes, classes). `votes` has a row's counts."""
    sample = gold.sample & (votes.sum(1) > 0)
    given, rest = votes[sample], 1 - sample.sum() / (votes.sum(1) > 0).sum()
    # An unclear row has no class here, and widens the intervals at the end.
    truth = evidence.one_hot(gold.classes[sample], posterior.shape[1]) * gold.known[sample, None]
    shown, unclear = truth.T @ given, gold.unclear[sample] @ given
    if shown.trace() == shown.sum():
        ends = wilson(np.eye(posterior.shape[1]), endless(truth.sum(0)[:, None], rest))
        return _widened(ends, shown.sum(1, keepdims=True), unclear, rest)
    errors, each = truth - posterior[sample], given.sum(1)[:, None]
    # The counts that a sample of this size would have on average.
    counts = np.maximum(posterior.T @ votes * (1 - rest) + errors.T @ given, 0)
    sizes = counts.sum(1, keepdims=True)
    shares = counts / np.maximum(sizes, 1e-9)
    # To first order, a row moves the entry (i, j) by its error in class i, times its labels j less
    # T times all its labels.
    squares = (errors**2).T @ given.power(2) - 2 * shares * ((errors**2 * each).T @ given)
    squares += shares**2 * ((errors * each) ** 2).sum(0)[:, None]
    # With several votes a row, the rows are the sample and not the votes.
    low, high = _interval(shares, sizes / each.mean(), squares / each.mean() ** 2, rest)
    # What the sample never shows may never happen, whatever the model says.
    ends = np.stack([low * (shown > 0), np.where(shown < shown.sum(1, keepdims=True), high, 1)])
    return _widened(ends, sizes, unclear, rest)


def _widened(ends: np.ndarray, sizes: np.ndarray, unclear: np.ndarray, rest: float) -> np.ndarray:
    """T's interval if the `unclear` labels, counted by label, may all be of any one class."""
    if not unclear.any():
        return ends
    same, other = (n + np.sqrt(rest * n) + 1e-9 for n in (unclear, unclear.sum() - unclear))
    return np.stack([ends[0] * sizes / (sizes + other), (ends[1] * sizes + same) / (sizes + same)])


def including(ends: ArrayLike, value: ArrayLike) -> np.ndarray:
    """The interval, stretched where need be to hold `value`."""
    low, high = np.asarray(ends)
    return np.stack([np.minimum(low, value), np.maximum(high, value)])


def _interval(value: ArrayLike, size: ArrayLike, squares: ArrayLike, rest: float) -> np.ndarray:
    """Wilson's interval, for a sample that the model makes larger by the variance that it saves.

    A small sample may show none of the model's rare errors, so some are added to `squares`.
    """
    plain = np.multiply(size, value) * np.subtract(1, value)
    gain = (plain + tuned.UNSEEN_ERRORS) / np.add(squares, tuned.UNSEEN_ERRORS)
    return wilson(value, endless(size * gain, rest))


def endless(size: ArrayLike, rest: float) -> np.ndarray:
    """The size of a sample from endless rows that says as much as this one, which left `rest`."""
    return np.divide(size, max(rest, 1e-12))
