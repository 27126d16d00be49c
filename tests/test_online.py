"""`trev_jax.online`: known answers, and the examples of its page."""

import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import serialization
from numpy.testing import assert_allclose
from scipy.special import softmax

from tests.problems import LOPSIDED, NO_NNX, ROOT
from trev_jax import losses, online
from trev_jax.noise import matrices

SETUP, *EXAMPLES = re.findall(
    r"^```python\n(.*?)^```", (ROOT / "docs/online.md").read_text("utf-8"), re.M | re.S
)
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=3000)
LABELS, ROWS = matrices.corrupt(TRUTH, LOPSIDED, RNG), np.arange(3000)
LOGITS = np.float32(12 * np.eye(3)[TRUTH] + RNG.normal(size=(3000, 3)))
CONFUSION = matrices.project(np.eye(3)[TRUTH].T @ np.eye(3)[LABELS])


def after(epochs, state, logits=LOGITS):
    for _ in range(epochs):
        targets, state = online.update(state, ROWS, logits)
    return targets, state


@pytest.mark.parametrize("example", EXAMPLES, ids=["optax", "nnx", "torch", "algorithm_1"])
def test_the_pages_examples_find_t_and_the_wrong_labels(example):
    if "torch" in example:
        pytest.importorskip("torch", reason="PyTorch is part of the benchmarks extra")
    if "nnx" in example:
        pytest.importorskip("flax.nnx", reason=NO_NNX, exc_type=ImportError)
    names = {}
    exec(SETUP + example, names)
    most = 0.08 if "online" in example else 0.25
    assert matrices.error(matrices.pair(3, 0.3), names["transition"]) < most
    assert np.mean(names["flagged"] == (names["labels"] != names["truth"])) > 0.97


def test_the_warm_up_gives_the_labels_and_then_the_forward_loss_takes_over():
    targets, state = after(1, online.init(LABELS, 3, epochs=4))
    assert_allclose(targets, np.eye(3)[LABELS])
    logits = RNG.normal(size=LOGITS.shape).astype("f")

    def ours(logits):
        return optax.softmax_cross_entropy(logits, online.update(state, ROWS, logits)[0]).sum()

    expected = jax.grad(lambda z: losses.forward(z, LABELS, state.transition).sum())(logits)
    assert_allclose(jax.grad(ours)(logits), expected, atol=1e-5)


def test_the_running_mean_counts_as_far_as_it_is_sure():
    earlier, now = (RNG.normal(size=LOGITS.shape).astype("f") for _ in range(2))
    state = after(1, after(2, online.init(LABELS, 3, epochs=4))[1], earlier)[1]
    mean = (0.7 * softmax(LOGITS, 1) + softmax(earlier, 1)) / 1.7
    held = mean ** (mean.max(1, keepdims=True) ** 8)
    joint = softmax(now, 1) * held * np.asarray(state.transition).T[LABELS]
    assert_allclose(after(1, state, now)[0], joint / joint.sum(1, keepdims=True), atol=1e-5)


def test_a_class_that_dwindles_is_lifted_and_no_other():
    swapped = np.array([[0.6, 0.4, 0], [0.4, 0.6, 0], [0, 0, 1]])
    labels = matrices.corrupt(TRUTH, swapped, np.random.default_rng(1))
    state = after(3, online.init(labels, 3, epochs=9, revisions=0))[1]
    assert not state.lift.any()
    # A network that takes most of class 0 for class 1.
    merged = np.log(np.array([[0.2, 0.8, 1e-6], [0.1, 0.9, 1e-6], [1e-6, 1e-6, 1]], "f"))[TRUTH]
    state = after(5, state, merged)[1]
    assert state.lift[0] > 0.4 and not state.lift[1:].any()
    lifted, plain = (after(1, s, merged)[0] for s in (state, state._replace(lift=0 * state.lift)))
    assert lifted[:, 0].mean() > 1.3 * plain[:, 0].mean()


def settled(labels, logits, rows=slice(None), epochs=4):
    rows = np.arange(len(labels))[rows]
    state = online.init(labels, logits.shape[1], epochs, epoch_size=len(rows))
    for _ in range(epochs):
        state = online.update(state, rows, np.float32(logits[rows]))[1]
    return state


def test_a_rare_class_that_gets_a_common_ones_wrong_labels_is_not_lifted():
    rng, shares = np.random.default_rng(0), np.array([20, 1] * 3) / 63
    truth = rng.choice(6, 6000, p=shares)
    logits = 3 * (3 * np.eye(6)[truth] + rng.normal(size=(6000, 6))) + np.log(shares)
    assert not settled(matrices.corrupt(truth, matrices.pair(6, 0.4), rng), logits).lift.any()


def test_rows_that_are_never_seen_do_not_change_the_first_t():
    rng = np.random.default_rng(0)
    logits = 2 * np.eye(3)[TRUTH] + rng.normal(size=(len(TRUTH), 3))
    half = len(TRUTH) // 2
    alone = settled(LABELS[:half], logits[:half], epochs=1).transition_initial
    assert_allclose(settled(LABELS, logits, slice(half), 1).transition_initial, alone, atol=1e-6)


def test_many_small_clean_classes_show_no_noise():
    labels = np.arange(2000) // 20
    assert np.diag(settled(labels, 30 * np.eye(100)[labels]).transition).min() > 0.99


def test_a_perfect_network_gives_the_labels_own_confusion():
    state = after(3, online.init(LABELS, 3, epochs=4))[1]
    assert matrices.error(CONFUSION, state.transition) < 0.08
    assert np.array_equal(state.label_quality < 0.5, LABELS != TRUTH)


def test_known_zeros_and_no_revisions():
    start = online.init(LABELS, 3, epochs=4, zeros=LOPSIDED == 0, revisions=0)
    state = after(4, start)[1]
    assert not np.asarray(state.transition)[LOPSIDED == 0].any()
    assert np.array_equal(state.transition, state.transition_initial)
    assert matrices.error(LOPSIDED, state.transition) < 0.12


def test_gold_labels_evidence_and_missing_labels_set_the_targets():
    logits, rows = np.log([[0.2, 0.8]] * 3), np.arange(3)
    state = online.init([0, -1, 0], 2, 4, gold=[1, -1, -1])
    assert_allclose(online.update(state, rows, logits)[0], [[0, 1], [0.2, 0.8], [1, 0]], 1e-5)
    assert np.isnan(state.label_quality[1])
    state = online.init([0, 0, 0], 2, 4, evidence=[[4, 1], [1, 1], [0, 1]])
    assert_allclose(online.update(state, rows, logits)[0], [[0.5, 0.5], [0.2, 0.8], [0, 1]], 1e-5)


def test_saturated_logits_and_a_class_without_examples_stay_finite():
    logits = jnp.asarray(np.c_[1e4 * LOGITS, np.full(3000, -1e6)], jnp.bfloat16)
    targets, state = after(4, online.init(LABELS, 4, epochs=4), logits)
    chex.assert_tree_all_finite((targets, state, state.label_quality))
    assert state.transition[3, 3] > 0.9


def test_the_state_survives_a_checkpoint():
    start = online.init(LABELS, 3, epochs=4)
    state = after(2, start)[1]
    restored = serialization.from_bytes(start, serialization.to_bytes(state))
    chex.assert_trees_all_equal(after(2, restored), after(2, state))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: online.init([0, 3], 3, 5), "from 0 to 2"),
        (lambda: online.init(["cat", "dog"], 2, 5), "whole numbers"),
        (lambda: online.init(np.eye(2, dtype=int), 2, 5), "one for each example"),
        (lambda: online.init([0, 1], 2, 0), "epochs"),
        (lambda: online.init([0, 1], 2, 5, gold=[0]), "gold needs"),
        (lambda: online.update(online.init([0, 1], 2, 5), ROWS[:2], LOGITS[:2]), "logits"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_one_rows_overflow_spoils_no_other():
    logits = np.float32([[np.inf, 0], [1, 0], [0, 1]])
    _, state = online.update(online.init(np.array([0, 0, 1]), 2, 5), np.arange(3), logits)
    assert np.isfinite(state.sums[1:]).all()
