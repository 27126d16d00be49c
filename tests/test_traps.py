"""Data that would hide its wrong labels: copied rows, and columns that give the label away."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier
from test_blend import f1

from trev_jax import TRevisionClassifier
from trev_jax.data import copies
from trev_jax.features import featurisers, giveaways

RNG = np.random.default_rng(0)
TRUTH = np.arange(240) % 3
LABELS = np.where(RNG.random(240) < 0.15, (TRUTH + 1) % 3, TRUTH)
# Wide enough for a linear model to learn each row by heart.
WIDE = RNG.normal(size=(240, 200)) + np.eye(3)[TRUTH] @ RNG.normal(size=(3, 200))


@pytest.mark.parametrize("model", ["auto", "linear", DecisionTreeClassifier(min_samples_leaf=20)])
def test_tripled_rows_do_not_confirm_each_other(model):
    rows = np.random.default_rng(1).permutation(720) % 240
    with pytest.warns(UserWarning, match="720 rows are copies of each other, in 240 sets"):
        fitted = TRevisionClassifier(model).fit(WIDE[rows], LABELS[rows])
    assert f1(fitted, LABELS[rows], TRUTH[rows]) > (0.95 if isinstance(model, str) else 0.6)
    assert (rows[fitted.label_issues_.copy_of.to_numpy(int)] == rows).all()


def test_copies_whose_labels_conflict_are_listed():
    inputs, labels = np.r_[WIDE, WIDE[:3]], np.r_[LABELS, LABELS[0], LABELS[1] ^ 1, np.nan]
    with pytest.warns(UserWarning) as said:
        issues = TRevisionClassifier("linear").fit(inputs, labels).label_issues_
    assert any("conflict in 1 of them, such as index 1, 241." in str(w.message) for w in said)
    assert issues.index[issues.copies_conflict].tolist() == [1, 241]
    assert issues.copy_of.dropna().to_dict() == {0: 0, 1: 1, 2: 2, 240: 0, 241: 1, 242: 2}


def test_copies_join_the_users_groups():
    found = copies.Copies(np.array([0, -1, 0, -1, -1, -1]), np.zeros(6, bool))
    assert pd.factorize(found.merged(np.array([0, 0, 1, 1, 2, 2])))[0].tolist() == [0] * 4 + [1] * 2


def test_rows_that_are_equal_by_chance_or_by_kind_are_no_copies():
    rng, labels = np.random.default_rng(0), np.zeros(1500, int)
    assert copies.find(np.eye(150)[rng.integers(150, size=1500)], labels) is None
    assert copies.find(rng.integers(6, size=(1500, 4)), labels) is None
    assert copies.find(WIDE[rng.integers(12, size=1500)], labels) is None


def test_equal_sentences_are_copies_as_given():
    texts = np.array([f"sentence number {n % 50}" for n in range(100)], object)
    found = copies.find(copies.stand_in(texts), np.zeros(100, int))
    assert found.first.tolist() == [*range(50)] * 2


@pytest.mark.parametrize(
    "column",
    [
        lambda y: y * 10,
        lambda y: np.array(["b", "c", "a"])[y],
        lambda y: (3 * y + np.arange(len(y)) % 3) * 7 % 9,
        lambda y: 1.6e9 + np.random.default_rng(0).exponential(60, len(y)).cumsum(),
        lambda y: pd.date_range("2024-01-01", periods=len(y), freq="5h").astype(str),
    ],
    ids=["number", "text", "finer codes", "seconds", "dates"],
)
def test_a_column_that_gives_the_label_away_is_named(column):
    order = np.argsort(LABELS, kind="stable")
    labels, frame = LABELS[order], pd.DataFrame(WIDE[order, :3]).add_prefix("x")
    frame["gaps"], frame["kind"] = frame.x0.where(frame.x1 > 0), np.where(frame.x2 > 0, "u", "v")

    def notes(frame):
        featuriser, features, _ = featurisers.fit(frame)
        return giveaways.notes(featuriser.by_column(features), labels)

    assert "single column: 'leak'." in notes(frame.assign(leak=column(labels), last=frame.x1))[0]
    assert not notes(frame.assign(honest=TRUTH[order]))


def test_the_estimator_names_it_in_a_frame_of_numbers():
    frame = pd.DataFrame(WIDE[:, :3]).add_prefix("x").assign(answer=LABELS)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        TRevisionClassifier("linear").fit(frame, LABELS)
    assert any("single column: 'answer'" in str(warning.message) for warning in said)
