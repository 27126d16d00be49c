"""Model averaging over hypotheses of the noise, "no noise" among them. See docs/how-it-works.md.

A hypothesis's score is its log-likelihood less a cost for its freedom, both in nats, and its weight
is the softmax of the scores. A "family" is a pattern of mistakes: even, or counted from the data.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import rel_entr, softmax

from trev_jax.core import evidence, tuned
from trev_jax.core.priors import Prior
from trev_jax.noise import calibration, intervals, likelihood
from trev_jax.noise.by_label import ByLabel
from trev_jax.noise.estimators import margins
from trev_jax.noise.hypotheses import Hypothesis, Sample
from trev_jax.noise.likelihood import Verdict
from trev_jax.util import threads

READINGS = ("auto", "noise", "overlap")
# The nats that a free parameter gains by chance, on average.
_NATS_A_PARAMETER = 0.5
# Hypotheses are compared on a sample of this many logits, and of at least this many rows.
_SAMPLE_VALUES, _SAMPLE_ROWS = 300_000, 2000
# A hypothesis with less weight than this changes no printed digit.
_NEGLIGIBLE = 1e-4
# The steps of expectation-maximisation on a pattern.
_EM_STEPS = 4
# With fewer logits in the sample, threads would mostly wait for the interpreter.
_LEAST_SHARED = 100_000


@dataclass(frozen=True)
class Average:
    """Hypotheses with weights that sum to 1.

    Attributes:
      weighted: The pairs of a weight and a hypothesis.
      allowed: Each T that the labels do not rule out.
      share_range: The lowest and the highest share of wrong labels under those.
    """

    weighted: list[tuple[float, Hypothesis]]
    allowed: list[np.ndarray]
    share_range: tuple[float, float]

    def explain(
        self, terms: Sequence[np.ndarray], labels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each true class given the example, and given its label too."""
        probs, posterior = (np.zeros(terms[0].shape, np.float32, "F") for _ in range(2))
        for run in likelihood.runs(probs):
            for weight, hypothesis in self.weighted:
                step = hypothesis.e_step([term[run] for term in terms], labels[run])
                probs[run] += weight * step.probs
                posterior[run] += weight * step.posterior
        return probs, posterior


def infer(
    logits: np.ndarray,
    plain: Sequence[np.ndarray],
    labels: np.ndarray,
    start: np.ndarray,
    prior: Prior,
    reading: str = "auto",
) -> Verdict:
    """Finds T and the wrong labels from cross-validated logits.

    Args:
      logits: (examples, classes), of a classifier of true classes, at any temperature.
      plain: The same of any classifiers that took the labels as given. Without these, "no noise"
        would have to make do with logits that were fitted on the assumption of noise.
      labels: The given labels.
      start: A rough T.
      prior: What is known about T.
      reading: One of `READINGS`.
    """
    # The logits are centred, so that a rare class is sometimes the prediction.
    if not intervals.beats_chance(likelihood.predictions(logits, logits.mean(0)), labels):
        # Only "no noise" is left. The rows are still ranked, by a signal too weak to prove.
        probs = likelihood.softmax(plain[0] if plain else logits) + np.float32(tuned.FLOOR)
        least_noise = np.eye(len(start)) + tuned.LEAST_RATE / len(start) * prior.allowed
        return Verdict(logits, likelihood.posterior(probs, labels, least_noise), np.eye(len(start)))
    logits, start = calibration.calibrate(logits, labels, start, prior)
    counts, rows = ByLabel.of(logits, labels).odds().counts(start), sampled(*logits.shape)
    terms = [logits, *plain]
    average = weigh(Sample.of(terms, labels, rows), counts, prior, reading)
    probs, posterior = average.explain(terms, labels)
    transition = prior.estimate(evidence.tally(posterior, labels))
    return Verdict(
        np.log(probs, out=probs), posterior, transition, average.allowed, average.share_range
    )


def sampled(size: int, classes: int) -> np.ndarray:
    """The rows on which hypotheses are compared: all, or else a fixed random choice."""
    most = max(_SAMPLE_VALUES // classes, _SAMPLE_ROWS)
    return np.sort(np.random.default_rng(0).permutation(size)[:most])


def weigh(
    sample: Sample, counts: np.ndarray, prior: Prior, reading: str, derived: bool = False
) -> Average:
    """Fits the hypotheses to `sample`, and gives each its weight.

    Args:
      sample: Its first term is the one that `counts` were found with.
      counts: Of (true class, given label) on all rows. They give the counted pattern.
      prior: What is known about T.
      reading: One of `READINGS`.
      derived: Whether the first term was made from the others. Those then hold all that it knows,
        and the lean besides, so a lean shows only without them.
    """
    terms = len(sample.terms)
    offsets = np.log(counts.sum(0) + 1, dtype=np.float32)
    offsets = (offsets - offsets.mean()) / (offsets.std() + 1e-3)
    initial = Hypothesis(counts, 0, np.eye(terms + 1)[0], offsets)
    counted = sample.fit(initial.with_odds(prior.estimate(counts), prior))
    # A label that hardly occurs, such as a typo, cannot have got its share of the mistakes.
    frequencies = counts.sum(0) / counts.sum(0).mean()
    pattern = prior.allowed * (frequencies / tuned.RARE_LABEL).clip(0.01, 1)
    even = replace(counted, pattern=pattern / np.maximum(pattern.sum(1, keepdims=True), 0.01))
    equal_weights = np.r_[np.full(terms, 1 / terms), 0]
    no_noise = sample.fit(replace(even, weights=equal_weights), tuned.LEAST_RATE)
    # The likelihood of the rate may have a peak near each of these.
    even = max(sample.fit(even), sample.fit(no_noise), key=lambda fitted: fitted.log_likelihood)

    cost = _noise_cost(sample.labels, max(no_noise.log_likelihood, counted.log_likelihood))
    pattern_cost = _pattern_cost(sample, no_noise, even, counted, counts, prior)
    families = [(cost, even), (cost + pattern_cost, counted)]
    scored, allowed = _without_lean(sample, no_noise, families)
    shares = [0.0 if each is no_noise else _wrong_share(sample, each) for each in allowed]
    scored += [*_separated(sample, *families[0]), *_separated(sample, *families[1])]
    if reading == "auto":
        used = np.r_[1, np.full(terms - 1, not derived)]
        floor = max(score for score, _ in scored) + np.log(_NEGLIGIBLE)
        jobs = [(*families[0], None, floor), (*families[1], prior, floor)]
        lean = functools.partial(_with_lean, sample, used, len(sample.labels) / counts.sum())
        for leaning in _each(sample, lambda job: list(lean(*job)), jobs):
            scored += [pair for pair in leaning if pair[1].log_likelihood > no_noise.log_likelihood]
    elif reading == "noise":
        best = max(families, key=lambda family: family[1].log_likelihood - family[0])[1]
        scored, allowed = [(0, _without_overlap(sample, best, prior))], []
        shares = [_wrong_share(sample, best), _wrong_share(sample, scored[0][1])]

    weights = softmax([score for score, _ in scored])
    kept = np.flatnonzero(weights > _NEGLIGIBLE)
    weighted = [(float(weights[i] / weights[kept].sum()), scored[i][1]) for i in kept]
    return Average(weighted, [each.transition for each in allowed], (min(shares), max(shares)))


def _each(sample: Sample, job: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    return threads.each(job, items) if sample.terms[0].size >= _LEAST_SHARED else map(job, items)


def _wrong_share(sample: Sample, hypothesis: Hypothesis) -> float:
    return 1 - float(sample.joint(hypothesis).trace())


def _noise_cost(labels: np.ndarray, log_likelihood: float) -> float:
    """The cost of any noise, in nats.

    With few rows and a weak classifier, the spread of its probabilities is largely chance, and may
    mimic noise.
    """
    explained = log_likelihood - np.log(np.bincount(labels)[labels] / len(labels)).sum()
    return _NATS_A_PARAMETER + tuned.CAUTION / float(np.sqrt(len(labels) * max(explained, 1)))


def _pattern_cost(
    sample: Sample,
    no_noise: Hypothesis,
    even: Hypothesis,
    counted: Hypothesis,
    counts: np.ndarray,
    prior: Prior,
) -> float:
    """The nats that the counted pattern must gain to be as likely as the even one."""
    size, joint = len(sample.labels), sample.joint(counted)
    evened = replace(even, rate=max(1 - joint.trace(), tuned.LEAST_RATE)).transition
    uneven = np.abs(joint - joint.sum(1, keepdims=True) * evened).sum() / 2
    overfit = prior.pattern_cost(counts) * size / counts.sum()
    # Once even noise is beyond doubt, the pattern no longer decides whether there is any.
    if even.log_likelihood - no_noise.log_likelihood > tuned.BEYOND_DOUBT:
        size = min(size, tuned.TRUSTED_ROWS)
    return _NATS_A_PARAMETER * (len(counts) - 1) + overfit + tuned.MISFIT * size * uneven


def _without_lean(
    sample: Sample, no_noise: Hypothesis, families: list[tuple[float, Hypothesis]]
) -> tuple[list[tuple[float, Hypothesis]], list[Hypothesis]]:
    """No noise, and each pattern at its likeliest, lowest and highest rates.

    Returns:
      Those hypotheses with their scores, and the ones that the labels allow.
    """
    # No model is exact, so rows beyond `TRUSTED_ROWS` do not narrow the range.
    drop = likelihood.DROP * max(len(sample.labels) / tuned.TRUSTED_ROWS, 1)
    peaks = [(0.0, no_noise), *families]
    best_cost, best = max(peaks, key=lambda peak: peak[1].log_likelihood - peak[0])
    scored, allowed = [], []
    for cost, peak in peaks:
        hypotheses = [peak]
        # Its cost makes a hypothesis unlikely. Only the labels can rule it out.
        if peak.log_likelihood + max(best_cost - cost, 0) >= best.log_likelihood - drop:
            if peak is not no_noise:
                end = functools.partial(_interval_end, sample, peak, drop=drop)
                hypotheses += _each(sample, end, (0, peak.highest_rate))
            allowed += hypotheses
        scored += [(hypothesis.log_likelihood - cost, hypothesis) for hypothesis in hypotheses]
    return scored, allowed


def _interval_end(sample: Sample, peak: Hypothesis, bound: float, drop: float) -> Hypothesis:
    """The rate toward `bound` at which the profile likelihood has fallen by `drop`."""
    # The square root of the fall is nearly linear in that of the rate, so it is interpolated there.
    first, last = np.sqrt([peak.rate, max(bound, tuned.LEAST_RATE)])
    inner, fallen, step = peak, 0.0, np.copysign(0.02, last - first)
    while True:
        root = last if abs(step) >= abs(last - first) else first + step
        outer = sample.fit(inner, root**2)
        if (fall := np.sqrt(max(peak.log_likelihood - outer.log_likelihood, 0) / drop)) >= 1:
            return sample.fit(inner, np.interp(1, (fallen, fall), (inner.rate**0.5, root)) ** 2)
        if root == last:
            return outer
        inner, fallen, step = outer, fall, 2 * step


def _separated(sample: Sample, cost: float, peak: Hypothesis) -> Iterator[tuple[float, Hypothesis]]:
    """`peak` with confident logits, and its score, if the examples leave a gap between the classes.

    Where all examples are equally far from the boundary, unsure logits explain a stray label as
    well as noise does. Only the gap tells them apart: classes that overlap have examples between.
    """
    logits, usual = peak.logits(sample.terms), tuned.BETWEEN
    centred = margins(logits - logits.mean(0))  # Or else one large class would pass for a gap.
    between = float(np.mean(centred <= np.median(centred) / 2))
    strays = np.mean(logits.argmax(1) != sample.labels)
    if between >= usual or (strays > tuned.MOST_STRAYS and sample.is_categorical):
        return
    gap = len(logits) * rel_entr([between, 1 - between], [usual, 1 - usual]).sum()
    sure = replace(
        peak,
        weights=peak.weights * max(tuned.SURE_MARGIN / (np.median(margins(logits)) + 1e-3), 1),
        rate=float(np.clip(strays, tuned.LEAST_RATE, peak.highest_rate)),
    )
    log_likelihoods = sure.e_step(sample.terms, sample.labels).log_likelihoods
    yield log_likelihoods.sum(dtype=float) - cost + min(gap, tuned.GAP_WORTH), sure


def _with_lean(
    sample: Sample,
    used: np.ndarray,
    share: float,
    cost: float,
    peak: Hypothesis,
    prior: Prior | None,
    floor: float,
) -> Iterator[tuple[float, Hypothesis]]:
    """`peak` under each lean, with its score. With a `prior`, EM fits the pattern again.

    The gain of a lean is measured on the terms in the mask `used`. EM stops once the score could
    not reach `floor`, even if each further step gained as much as the last. `sample` has this
    `share` of all rows.
    """
    if not used.all():
        terms = [term * np.float32(on) for term, on in zip(sample.terms, used, strict=True)]
        sample, weights = Sample(terms, sample.labels), np.r_[used, 0.0]
        peak = replace(peak, weights=weights)

    # EM gains even without a lean, and that gain must not count for one.
    baselines, start = [sample.fit(peak)], peak.log_likelihood - cost - tuned.LEAN_COST
    charged = _overfit(sample, peak, prior) if prior else 0
    for slips in tuned.SLIPS:
        leaning = sample.fit(sample.with_lean(peak, tuned.LEAN, slips))
        gain = leaning.log_likelihood - baselines[0].log_likelihood
        for step in range(1, 1 + _EM_STEPS):
            if not prior:
                break
            if step == len(baselines):
                baselines.append(sample.fit(sample.em_step(baselines[-1], prior)))
            leaning = sample.fit(sample.em_step(leaning, prior))
            before, gain = gain, leaning.log_likelihood - baselines[step].log_likelihood
            if start + gain + (_EM_STEPS - step) * abs(gain - before) < floor:
                break
        # With more mistakes to place, the pattern has more to overfit than `cost` allows for.
        more = _overfit(sample, leaning, prior) - charged if prior else 0
        yield start + gain - share * max(more, 0), leaning
        if gain < -2 * likelihood.DROP:
            return


def _overfit(sample: Sample, hypothesis: Hypothesis, prior: Prior) -> float:
    posterior = hypothesis.e_step(sample.terms, sample.labels).posterior
    return prior.pattern_cost(evidence.tally(posterior, sample.labels))


def _without_overlap(sample: Sample, peak: Hypothesis, prior: Prior) -> Hypothesis:
    """`peak` with sharper logits, and the larger noise that then explains the labels."""
    sharper = replace(peak, weights=tuned.SHARPNESS * peak.weights)
    sharper = sharper.with_odds(prior.allowed / len(prior.allowed) + peak.odds, prior)
    for _ in range(2 * _EM_STEPS):
        sharper = sample.em_step(sharper, prior)
    return sharper
