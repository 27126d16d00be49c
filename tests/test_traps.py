"""Data that would hide its wrong labels: copied rows, and columns that give the label away."""

import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.preprocessing import OneHotEncoder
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
    found = copies.Copies(np.array([0, -1, 0] + [-1] * 9), np.zeros(12, bool))
    pairs, halves = np.arange(12) // 2, np.arange(12) // 2 % 2
    assert pd.factorize(found.merged(pairs))[0].tolist() == np.maximum(pairs - 1, 0).tolist()
    assert "held out as one." in found.notes(pairs)[0]
    # Unless that would leave no folds.
    assert found.merged(halves).tolist() == halves.tolist()
    assert "link too many of your groups" in found.notes(halves)[0]


def test_texts_that_the_encoder_cannot_tell_apart_are_no_copies():
    texts = np.array([f"ሰላም {chr(0x1200 + n % 80)}" for n in range(240)], object)
    found = copies.find(WIDE[np.arange(240) % 2], LABELS, texts)
    assert found.first.tolist() == [*range(80)] * 3


def test_rows_that_are_equal_by_chance_or_by_kind_are_no_copies():
    rng, labels = np.random.default_rng(0), np.zeros(1500, int)
    assert copies.find(np.eye(150)[rng.integers(150, size=1500)], labels) is None
    assert copies.find(rng.integers(6, size=(1500, 4)), labels) is None
    assert copies.find(WIDE[rng.integers(12, size=1500)], labels) is None
    towns = pd.DataFrame(rng.integers(8, size=(1500, 3))).map("New Town {}".format)
    for given in (towns, OneHotEncoder().fit_transform(towns)):
        assert copies.find(copies.stand_in(given), labels) is None


def test_equal_sentences_are_copies_as_given():
    texts = np.array([f"sentence number {n % 50}" for n in range(100)], object)
    for given in (texts, scipy.sparse.csr_array(WIDE[np.arange(100) % 50].clip(2) - 2)):
        found = copies.find(copies.stand_in(given), np.zeros(100, int))
        assert found.first.tolist() == [*range(50)] * 2


@pytest.mark.parametrize(
    "column",
    [
        lambda y: y * 10,
        lambda y: np.array(["b", "c", "a"])[y],
        lambda y: (3 * y + np.arange(len(y)) % 3) * 7 % 9,
        lambda y: 1.6e9 + np.random.default_rng(0).exponential(60, len(y)).cumsum(),
        lambda y: pd.date_range("2024-01-01", periods=len(y), freq="5h").astype(str),
        lambda y: np.where(np.arange(len(y)) % 5, y, np.nan),
        lambda y: np.arange(len(y)) // 25,
    ],
    ids=["number", "text", "finer codes", "seconds", "dates", "gaps", "days"],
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


@pytest.mark.parametrize("model", ["linear", DecisionTreeClassifier()])
def test_the_estimator_names_it_in_a_frame_of_numbers(model):
    frame = pd.DataFrame(WIDE[:, :3]).add_prefix("x").assign(answer=LABELS)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        TRevisionClassifier(model).fit(frame, LABELS)
    assert any("single column: 'answer'" in str(warning.message) for warning in said)


def test_in_a_table_as_given_only_the_guilty_columns_are_named():
    labels = np.sort(LABELS)
    frame = pd.DataFrame({"note": [f"row {n}" for n in range(240)], "x": WIDE[:, 0]})
    frame["when"] = pd.date_range("2024-01-01", periods=240)
    frame["answer"] = pd.Categorical(np.array(["b", "c", "a"])[labels])
    assert (
        "single column: 'when', 'answer'." in giveaways.notes(giveaways.columns(frame), labels)[0]
    )
