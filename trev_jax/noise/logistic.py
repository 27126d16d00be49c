"""Small logistic regressions under the forward loss, one for each tag, by Fisher scoring."""

from typing import NamedTuple

import numpy as np

from trev_jax.util import progress

# The most steps, the nats that one must promise, and the most that one changes a weight by.
_STEPS, _TOLERANCE, _LONGEST = 30, 0.2, 1.5


class Fit(NamedTuple):
    """Each tag's likeliest weights, and their log-likelihood with the log-prior."""

    weights: np.ndarray
    value: np.ndarray


def fit(
    terms: np.ndarray,
    seen: np.ndarray,
    means: np.ndarray,
    precisions: np.ndarray,
    rates: np.ndarray | None = None,
    start: np.ndarray | None = None,
    floor: np.ndarray | None = None,
    offsets: np.ndarray | None = None,
) -> Fit:
    """Fits the log-odds that each tag is true.

    Args:
      terms: (tags, terms, rows), whose weighted sum the log-odds are.
      seen: (tags, rows), whether the tag was given.
      means: (tags, terms), of the weights' normal prior.
      precisions: The same or (terms,), of that prior.
      rates: (tags, 2), of forgetting and of adding. By default next to none.
      start: The first weights. By default `means`.
      floor: A tag's fit may stop once its value cannot reach this.
      offsets: (tags, rows), added to the log-odds.
    """
    rates = np.full((len(terms), 2), 1e-4) if rates is None else rates
    precisions = np.broadcast_to(precisions, means.shape)
    floor = np.full(len(terms), -np.inf) if floor is None else floor
    weights = np.array(means if start is None else start, float)
    peaks, reached = np.empty(len(terms)), np.full(len(terms), -np.inf)
    steps, live = np.zeros_like(weights), np.arange(len(terms))
    for _ in range(_STEPS):
        progress.tick()
        at = slice(None) if len(live) == len(terms) else live
        log_odds = (weights[at, None].astype(np.float32) @ terms[at])[:, 0]
        log_odds += 0 if offsets is None else offsets[at]
        value, gradient, information = _likelihood(log_odds, terms[at], seen[at], rates[at])
        off, curvature = (
            weights[at] - means[at],
            information + precisions[at, None] * np.eye(means.shape[1]),
        )
        value, gradient = (
            value - (off**2 * precisions[at]).sum(1) / 2,
            gradient - precisions[at] * off,
        )
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        gain, worse = (step * gradient).sum(1) / 2, value < reached[at]
        step /= np.maximum(np.abs(step).max(1, keepdims=True) / _LONGEST, 1)

        back, ahead = live[worse], live[~worse]
        steps[back] /= 2
        weights[back] -= steps[back]
        steps[ahead], reached[ahead] = step[~worse], value[~worse]
        weights[ahead] += steps[ahead]
        peak = value + gain.clip(max=_TOLERANCE)
        peaks[ahead] = peak[~worse]
        if not (live := live[worse | ((gain > _TOLERANCE) & (peak + 3 * gain > floor[at]))]).size:
            break
    return Fit(weights, peaks)


def _likelihood(
    log_odds: np.ndarray, terms: np.ndarray, seen: np.ndarray, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The log-likelihood of each tag, its gradient, and Fisher's information."""
    forgotten, added = rates.T[..., None].astype(np.float32)
    true = 1 / (1 + np.exp(-log_odds.clip(-30, 30)))
    kept = (1 - forgotten - added) * true
    present, slope = added + kept, kept * (1 - true)
    signed = present + (seen - np.float32(1))  # The chance of what was seen, negative if absent.
    gradient = (terms @ (slope / signed)[..., None])[..., 0]
    information = terms * (slope**2 / (present * (1 - present)))[:, None] @ terms.transpose(0, 2, 1)
    return np.log(np.abs(signed)).sum(1, float), gradient, information
