import numpy as np
import pytest

from benchmarks import cases
from trev_jax.core import evidence, priors
from trev_jax.noise import averaging, calibration, discriminant, intervals, likelihood, matrices
from trev_jax.noise.hypotheses import Hypothesis

PAIR = matrices.pair(4, 0.3)
START = matrices.symmetric(4, 0.3)


def true_logits(size=8000, distance=2.0, **settings):
    rng = np.random.default_rng(0)
    split = cases.gaussians(rng, size, distance=distance, **settings)
    return distance * split.inputs[:, :4], split.truth, rng


def test_calibration_finds_the_temperature_and_t():
    logits, truth, rng = true_logits(size=40_000)  # With 8,000, chance alone moves it by a tenth.
    labels = cases.corrupt(truth, PAIR, rng)
    calibrated, transition = logits / 3, START
    for _ in range(2):  # The first call takes its prior from the even start.
        calibrated, transition = calibration.calibrate(
            calibrated, labels, transition, priors.prior(4)
        )
    assert np.ptp(calibrated, axis=1).mean() == pytest.approx(
        np.ptp(logits, axis=1).mean(), rel=0.1
    )
    assert matrices.error(PAIR, transition) < 0.04


def test_the_discriminant_recovers_the_posterior_of_gaussians():
    logits, truth, rng = true_logits()
    labels, exact = cases.corrupt(truth, PAIR, rng), likelihood.softmax(logits)
    fitted = discriminant.fit(likelihood.softmax(logits / 4), labels, priors.prior(4))
    assert np.abs(likelihood.softmax(fitted.logits) - exact).mean() < 0.015


def inferred(logits, labels, reading="auto"):
    """The verdict, and each label's chance of being wrong."""
    verdict = averaging.infer(logits, [], labels, START, priors.prior(4), reading)
    return verdict, 1 - verdict.posterior[np.arange(len(labels)), labels]


def test_mistakes_on_look_alikes_are_read_as_noise():
    logits, truth, rng = true_logits(distance=4.0)
    # Like a hasty person, who draws a label from a much flatter posterior or now and then guesses.
    labels = (logits / 5 + rng.gumbel(size=logits.T.shape).T).argmax(1)
    labels = cases.corrupt(labels, matrices.symmetric(4, 0.08), rng)
    wrong = (labels != truth).mean()
    assert inferred(logits, labels, "overlap")[1].mean() < 0.6 * wrong
    assert inferred(logits, labels, "noise")[1].mean() > 0.7 * wrong


@pytest.mark.parametrize("seed", [6, 7])
def test_a_lean_with_a_pattern_of_its_own_does_not_win_on_right_labels(seed):
    # Rows come in fives that the classifier gets wrong together, so its mistakes form a pattern.
    rng, truth = np.random.default_rng(seed), np.arange(11).repeat(15)
    logits = 2.5 * (2.5 * np.eye(11)[truth] + rng.normal(size=(165, 11))).repeat(5, 0)
    probs = likelihood.softmax(np.float32(logits + 0.3 * rng.normal(size=logits.shape)) / 2)
    logits, labels = np.log(probs + np.float32(0.003)), truth.repeat(5)
    start = matrices.symmetric(11, 0.1)
    posterior = averaging.infer(logits, [logits], labels, start, priors.prior(11)).posterior
    assert (posterior[np.arange(len(labels)), labels] < 0.5).mean() < 0.01


def test_a_leaning_hypothesis_gives_bayes_posterior():
    logits, truth, rng = true_logits(distance=4.0)
    pulls = np.exp(0.35 * (logits - logits.max(1, keepdims=True))) + 0.1
    chances = pulls[:, None] * np.where(np.eye(4), 1, 0.5)  # (rows, true class, label)
    chances /= chances.sum(2, keepdims=True)
    rows = np.arange(len(truth))
    labels = (np.log(chances[rows, truth]) + rng.gumbel(size=pulls.shape)).argmax(1)
    joint = likelihood.softmax(logits) * chances[rows, :, labels]

    leaning = Hypothesis((1 - np.eye(4)) / 3, 0.6, np.r_[1, 0], np.zeros(4), 0.35, 0.1)
    found = leaning.e_step([logits], labels)
    np.testing.assert_allclose(found.posterior, joint / joint.sum(1, keepdims=True), atol=1e-4)
    np.testing.assert_allclose(found.log_likelihoods, np.log(joint.sum(1)), atol=1e-4)
    assert inferred(logits, labels)[1].mean() == pytest.approx((labels != truth).mean(), rel=0.2)


@pytest.mark.parametrize(("size", "mistakes"), [(90, 0), (90, 1), (90, 5), (3000, 0), (3000, 30)])
def test_strays_between_classes_that_lie_apart_are_flagged(size, mistakes):
    logits, labels, _ = true_logits(size, distance=40.0)
    labels[:mistakes] = (labels[:mistakes] + 1 + np.arange(mistakes) % 3) % 4
    wrong = inferred(logits / 400, labels)[1]
    assert np.flatnonzero(wrong > 0.5).tolist() == list(range(mistakes))


def test_rare_classes_that_the_features_barely_show_are_seldom_flagged():
    sets_with_flags, shares = 0, [0.85, 0.05, 0.05, 0.05]
    for rng in map(np.random.default_rng, range(10)):
        labels = rng.choice(4, 400, p=shares)
        logits = 0.8 * (0.8 * np.eye(4)[labels] + rng.normal(size=(400, 4))) + np.log(shares)
        sets_with_flags += inferred(logits, labels)[1].max() > 0.5
    assert sets_with_flags <= 1


@pytest.mark.parametrize("transition", [START, PAIR])
def test_noise_that_ignores_the_example_gets_bayes_posterior(transition):
    logits, truth, rng = true_logits(distance=3.0)
    labels = cases.corrupt(truth, transition, rng)
    verdict, _ = inferred(logits / 2, labels)
    exact = likelihood.posterior(likelihood.softmax(logits), labels, transition)
    assert np.abs(verdict.posterior - exact).mean() < 0.005
    low, high = verdict.share_range
    assert low < (labels != truth).mean() < high < low + 0.06


@pytest.mark.parametrize("seed", range(8))
def test_overlap_alone_flags_nothing_and_still_ranks_the_rows(seed):
    split = cases.gaussians(np.random.default_rng(seed), 400, distance=0.8)
    logits, labels = 0.8 * split.inputs[:, :4], split.truth
    verdict, wrong = inferred(logits, labels)
    assert wrong.max() < 0.5 and verdict.share_range[0] == 0
    assert wrong[logits.argmax(1) != labels].mean() > 2 * wrong[logits.argmax(1) == labels].mean()


def test_one_glaring_mistake_among_many_rows_is_found():
    logits, labels, _ = true_logits(100_000, distance=6.0)
    labels[7] = logits[7].argmin()
    assert np.flatnonzero(inferred(logits, labels)[1] > 0.99).tolist() == [7]


def test_a_weak_signal_gives_wide_intervals():
    logits, truth, rng = true_logits(2000, distance=0.4)
    labels, prior = cases.corrupt(truth, matrices.symmetric(4, 0.2), rng), priors.prior(4)
    verdict, _ = inferred(logits, labels)
    counts = evidence.tally(verdict.posterior, labels)
    low, high = intervals.of_transition(verdict, labels, counts, prior)
    assert np.diag(high - low).min() > 0.2
    assert verdict.share_range[0] == 0 and verdict.share_range[1] > 0.2


def test_the_first_t_rules_out_no_confusion_by_chance():
    rng, truth = np.random.default_rng(0), np.arange(4000) % 100
    labels = cases.corrupt(truth, matrices.symmetric(100, 0.5), rng)
    assert priors.prior(100).count(np.eye(100)[truth], labels).min() > 0.5 / 99 / 3


def test_with_one_t_and_sure_classes_the_interval_is_wilsons():
    from scipy.stats import binomtest

    matrix, sizes = np.array([[0.8, 0.2], [0.0, 1.0]]), np.array([50, 50])
    interval = intervals.span([matrix], matrix * (1 - matrix) / 50, sizes, priors.prior(2))
    for entry, count in (((0, 1), 10), ((1, 0), 0)):
        wilson = binomtest(count, 50).proportion_ci(0.9, "wilson")
        np.testing.assert_allclose(interval[:, *entry], wilson, atol=1e-4)


def sampled_counts(transition):
    return np.random.default_rng(0).multinomial(40, transition).astype(float)


def test_shrinkage_helps_even_noise_and_spares_sparse_noise():
    even, sparse = matrices.symmetric(30, 0.4), matrices.pair(30, 0.4)
    for truth, most in ((even, 0.3), (sparse, 1.0)):
        counts = sampled_counts(truth)
        shrunk = priors.prior(30).estimate(counts)
        assert matrices.error(truth, shrunk) < most * matrices.error(truth, counts / 40)


def test_each_named_prior():
    counts = np.array([[70, 29.2, 0.8], [10, 80, 10], [0, 0, 100]])
    none, shared, sparse = (priors.prior(3, k).report(counts) for k in ("none", "shared", "sparse"))
    np.testing.assert_allclose(none, counts / 100, atol=1e-3)
    np.testing.assert_allclose(shared, matrices.symmetric(3, 1 / 6), atol=0.02)
    assert sparse[0, 2] < 1e-6 and sparse[0, 1] > 0.28
