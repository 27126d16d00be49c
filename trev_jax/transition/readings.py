"""Two readings of a label that disagrees with the features, and the choice between them.

The overlap reading believes the likelihood: whatever the features can predict is overlap between
the classes. That is right for noise that ignores the example. People's mistakes do not: they fall
on look-alikes, and pass for overlap. The noise reading also looks at how far apart the classes
lie.
"""

import numpy as np
from scipy.special import expit

from trev_jax.transition import tuned
from trev_jax.transition.calibration import calibrate
from trev_jax.transition.evidence import tally
from trev_jax.transition.intervals import beats_chance
from trev_jax.transition.likelihood import Reading, Verdict, posterior, settle, softmax
from trev_jax.transition.priors import Prior

READINGS = ("auto", "noise", "overlap")


def read(
    logits: np.ndarray,
    labels: np.ndarray,
    start: np.ndarray,
    prior: Prior,
    reading: str = "auto",
    *,
    revised: bool = False,
) -> Verdict:
    """Finds T from a classifier's clean logits, best made without each example's own label.

    Args:
      logits: (examples, classes), at any temperature.
      labels: The given labels.
      start: A rough T.
      prior: What is known about T.
      reading: One of `READINGS`.
      revised: Whether the classifier was fitted to an earlier reading's posterior.
    """

    def settled(logits: np.ndarray, start: np.ndarray) -> Reading:
        return Reading.of(logits, labels, settle(logits, labels, start, prior))

    # Centred, so that a rare class is sometimes the prediction.
    if not beats_chance((logits - logits.mean(0)).argmax(1), labels):
        return Verdict(Reading.of(logits, labels, np.eye(len(start))), ())
    overlap = settled(*calibrate(logits, labels, start, prior))
    if reading == "overlap":
        return Verdict(overlap, (overlap,))
    # Real classes have heavier tails than Gaussians, so the mixture is believed only in part.
    fitted = mixture(overlap.logits, labels, overlap.posterior, prior, tuned.MIXTURE_STEPS)
    shift = tuned.MIXTURE_SHARE * (fitted - overlap.logits)
    if revised:
        # The mixture both sharpens the logits and moves their boundaries, and repeated moves
        # drift. They are kept by the odds of a wrong label, since those skewed the classifier.
        points = _centred(overlap.logits)
        along = np.vdot(points.T, shift.T) / np.vdot(points.T, points.T)
        sharpening = overlap.logits * np.float32(along)
        moved = min(overlap.noise, 0.5) / (1 - min(overlap.noise, 0.5))
        shift = moved * shift + (1 - moved) * sharpening
    if reading == "noise":
        noise = settled(tuned.NOISE_SHARPNESS * overlap.logits + shift, overlap.transition)
        return Verdict(noise, (noise,))
    noise = settled(overlap.logits + shift, overlap.transition)
    hidden = noise.noise - overlap.noise
    most = (
        tuned.MOST_HIDDEN * overlap.noise * float(np.interp(overlap.noise, tuned.BLUNDERS, (0, 1)))
    )
    if min(hidden, most) <= 0:
        return Verdict(overlap, (overlap,))
    if hidden > most:
        shift *= most / hidden
        noise = settled(overlap.logits + shift, overlap.transition)
    weight = lean_chance(overlap.logits, labels) * _apart(fitted, overlap.logits)
    between = (1 - weight) * overlap.transition + weight * noise.transition
    return Verdict(Reading.of(overlap.logits + weight * shift, labels, between), (overlap, noise))


def mixture(
    scores: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    prior: Prior,
    steps: int,
) -> np.ndarray:
    """The logits of one Gaussian a class with a shared covariance, fitted to `scores` by EM.

    `weights` is the posterior to start from, and each label is taken to be drawn through T.
    """
    points = _centred(scores)
    scatter = (points.T @ points).astype(float)
    scatter += (1e-4 * scatter.trace() / len(scatter) + 1e-6) * np.eye(len(scatter))
    for _ in range(steps):
        sizes = weights.sum(0, dtype=float) + 1e-3
        means = weights.T @ points / sizes[:, None]
        slopes = np.linalg.solve((scatter - means.T * sizes @ means) / len(labels), means.T).T
        offsets = np.log(sizes) - (slopes * means).sum(1) / 2
        logits = (slopes.astype(np.float32) @ points.T).T + offsets.astype(np.float32)
        weights = posterior(softmax(logits), labels, prior.estimate(tally(weights, labels)))
    return logits


def lean_chance(logits: np.ndarray, labels: np.ndarray) -> float:
    """The probability that wrong labels lean toward the classes that their examples resemble.

    It looks at the labels of another class in the surest half of each predicted class. If noise
    ignores the example, that other class's logit is no higher there than on the rest of the half.
    """
    predicted = logits.argmax(1)
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    margin, log_odds = first - second, 0.0
    for top in np.unique(predicted):
        rows = np.flatnonzero(predicted == top)
        rows = rows[margin[rows] >= np.quantile(margin[rows], 1 - tuned.LEAN_SHARE)]
        gaps = logits[rows] - logits[rows, top, None]
        scores = (gaps - gaps.mean(0)) / (gaps.std(0) + 1e-6)
        wrong = np.flatnonzero(labels[rows] != top)
        leans = scores[wrong, labels[rows[wrong]]]
        log_odds += float((tuned.LEAN * leans - tuned.LEAN**2 / 2).sum())
    return float(expit(log_odds))


def _apart(fitted: np.ndarray, logits: np.ndarray) -> float:
    """From 1 if the classes of the mixture `fitted` lie clearly apart, down to 0 if they overlap.

    A weak model's mistakes fall on look-alikes just as people's do. Only this tells them apart.
    A mixture on probabilities is too sure of itself, so it must also predict as the `logits` do.
    """
    doubt = 1 - softmax(fitted).max(1).mean()
    dissent = (fitted.argmax(1) != logits.argmax(1)).mean()
    pairs = (doubt, tuned.APART_BETWEEN), (dissent, tuned.AGREE_BETWEEN)
    return min(float(np.interp(share, between, (1, 0))) for share, between in pairs)


def _centred(scores: np.ndarray) -> np.ndarray:
    points = scores - scores.mean(1, keepdims=True)
    return points - points.mean(0)
