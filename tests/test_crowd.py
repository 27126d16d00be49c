"""The model of votes on crowds that mislead: rare classes, copies and shared mistakes."""

import crowds
import numpy as np
import pandas as pd
import problems
import pytest
from scipy.special import softmax
from sklearn.metrics import cohen_kappa_score

from trev_jax import consensus
from trev_jax.transition import copies
from trev_jax.transition.votes import Votes

RARE = (np.arange(2000) < 40).astype(int)


def right_and_claimed(found, truth):
    return (found.labels["label"] == truth).mean(), found.labels["label_quality"].mean()


def as_votes(wide):
    item, annotator = np.indices(wide.shape).reshape(2, -1)
    return Votes(item, annotator, wide.ravel(), *map(pd.RangeIndex, wide.shape), wide.max() + 1)


@pytest.mark.parametrize("pool", [5, 200, 1000])
def test_a_rare_class_gets_bayes_rule_and_nobody_is_blamed(pool):
    alike = dict.fromkeys(map(str, range(pool)), np.eye(2) * 0.6 + 0.2)
    frame = crowds.votes(RARE, 5, matrices=alike)
    found, best = consensus(frame), frame.groupby("item")["label"].sum() >= 4
    assert (found.labels["label"] != best).sum() <= 2
    right, claimed = right_and_claimed(found, RARE)
    assert right >= 0.985 and claimed == pytest.approx(right, abs=0.01)
    assert found.labels["label"][:40].mean() >= 0.5
    assert (found.annotators["pattern"] == "").all()


def test_a_guesser_and_a_lazy_annotator_show_beside_a_rare_class():
    rng = np.random.default_rng(0)
    wide = np.c_[crowds.noisy(rng, RARE, 0.85, 6), rng.integers(2, size=2000), np.ones(2000, int)]
    found = consensus(wide)
    assert found.annotators["pattern"].tolist() == [""] * 6 + ["guesses", "gives one label"]
    assert right_and_claimed(found, RARE)[0] > 0.99


@pytest.mark.parametrize(
    ("number", "classes", "missing"), [(4, 2, 0), (4, 10, 0), (4, 3, 0.3), (40, 2, 0)]
)
def test_near_copies_count_once(number, classes, missing):
    wide, truth = crowds.with_copies(number, classes, missing)
    order = np.random.default_rng(0).permutation(number + 3)
    found = consensus(wide[:, order])
    right, claimed = right_and_claimed(found, truth)
    assert right > 0.92 and claimed == pytest.approx(right, abs=0.025)
    people = found.annotators
    assert ((people["copy_of"] != "") == (order < number)).all()
    np.testing.assert_allclose(people["accuracy"], np.where(order < number, 0.63, 0.9), atol=0.06)


def test_near_copies_count_once_beside_probabilities():
    wide, truth = crowds.with_copies()
    logits = np.eye(2)[truth] + np.random.default_rng(1).normal(size=(1000, 2))
    assert right_and_claimed(consensus(wide, softmax(logits, axis=1)), truth)[0] > 0.96


def test_two_groups_of_copies_are_told_apart():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    first, second = crowds.noisy(rng, truth, 0.65, 2).T
    parts = (first, 0.96, 5), (second, 1.0, 3), (truth, 0.88, 3)
    found = consensus(np.hstack([crowds.noisy(rng, *part) for part in parts]))
    assert found.annotators["copy_of"].tolist() == [*"00000555", "", "", ""]
    assert right_and_claimed(found, truth)[0] > 0.94


def test_copies_of_a_rule_count_once():
    rng, targets = np.random.default_rng(0), np.tile([0, 1, 2], 3)
    truth = rng.integers(3, size=1500)
    good = rng.random((1500, 9)) < np.where(truth[:, None] == targets, 0.6, 0.04)
    poor = crowds.noisy(rng, rng.random(1500) < np.where(truth == 0, 0.5, 0.3), 0.98, 4)
    fires = np.c_[good, poor > 0]
    found = consensus(np.where(fires, np.r_[targets, [0] * 4], np.nan)[fires.any(1)])
    assert found.annotators["copy_of"].tolist() == [""] * 9 + ["9"] * 4
    assert right_and_claimed(found, truth[fires.any(1)])[0] > 0.92


def test_experts_who_agree_because_they_are_right_are_no_copies():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=2000)
    found = consensus(np.c_[crowds.noisy(rng, truth, 0.98, 3), crowds.noisy(rng, truth, 0.7, 4)])
    assert (found.annotators["copy_of"] == "").all()
    assert right_and_claimed(found, truth)[0] > 0.995


def test_an_audit_clears_experts_who_were_taken_for_copies():
    wide, seen = crowds.with_copies()
    truth = (wide[:, :4].mean(1) > 0.5).astype(int)
    assert right_and_claimed(consensus(wide), seen)[0] > 0.95
    assert right_and_claimed(consensus(wide, audit=problems.audit(truth, 100)), truth)[0] > 0.95


def test_hard_items_lower_the_claim():
    rng = np.random.default_rng(0)
    truth, hard = rng.integers(2, size=3000), rng.random((3000, 1)) < 0.3
    found = consensus(crowds.noisy(rng, truth, np.where(hard, 0.5, 0.9), 9))
    right, claimed = right_and_claimed(found, truth)
    assert right < 0.87 and claimed == pytest.approx(right, abs=0.05)


def test_kappa_is_cohens_and_vanishes_within_the_classes():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=5000)
    wide = crowds.noisy(rng, truth, 0.8, 2, 3)
    compared = copies.Comparisons.of(as_votes(wide))
    assert compared.kappa().value == pytest.approx([cohen_kappa_score(*wide.T)], abs=1e-3)
    assert compared.kappa(truth).value == pytest.approx([0], abs=0.03)


def test_comparisons_grow_with_the_votes_and_not_with_their_square():
    wide = np.random.default_rng(0).integers(2, size=(20, 500))
    assert wide.size < len(copies.Comparisons.of(as_votes(wide)).pair) <= 8 * wide.size


def test_a_group_casts_its_commonest_label_and_splits_a_tie():
    votes = as_votes(np.array([[0, 0, 0, 1, 1], [0, 0, 1, 1, 0]]))
    merged = copies.merged(votes, np.array([0, 0, 0, 0, 4]))
    assert merged.pairs.annotator.tolist() == [0, 0, 4, 4]
    np.testing.assert_allclose(
        merged.pairs.matrix.toarray(), [[1, 0, 0, 1], [0.5, 0.5, 1, 0]], 1e-6
    )
