"""Rows of no class: finding them, leaving them out, a person's word on them, and new rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from tests.commands import in_scratch, refused, rows, trev  # noqa: F401
from trev_jax import TRevisionClassifier, consensus, estimate_noise
from trev_jax.checks import outliers
from trev_jax.checks.centres import Centres

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CLASSES, WIDTH = 5, 24


def data(size=900, strays=60, noise=0.0, seed=0):
    """Blobs, and then rows far from all of them, whose true class is -1 and whose label is any."""
    rng = np.random.default_rng(seed)
    truth = np.r_[rng.integers(CLASSES, size=size), np.full(strays, -1)]
    X = 7 * np.eye(CLASSES, WIDTH)[truth] + rng.normal(size=(len(truth), WIDTH))
    X[truth < 0] = 3 * rng.normal(size=(strays, WIDTH))
    labels = np.where(rng.random(len(truth)) < noise, (truth + 1) % CLASSES, truth)
    return X, np.where(truth < 0, rng.integers(CLASSES, size=len(truth)), labels), truth


def marked(X, y, **arguments):
    return TRevisionClassifier("linear").fit(X, y, **arguments).label_issues_["is_outlier"]


def test_the_distances_are_mahalanobis_distances():
    X, y, _ = data(strays=0)
    X = (X @ np.random.default_rng(1).normal(size=(WIDTH, WIDTH))).astype(np.float32)
    centres = Centres.of(X, y)
    points, places = centres.whitened(X), centres.places @ centres.span
    squares, distances = centres.measure(X)
    assert_allclose(squares, cdist(points @ centres.span.T, centres.places) ** 2, atol=0.1)
    assert_allclose(distances[:, 1], cdist(points, places).min(1), rtol=1e-2)
    assert np.mean(squares.argmin(1) == y) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_they_are_told_from_wrong_labels_and_do_not_bend_t(seed):
    X, y, truth = data(strays=90, noise=0.15, seed=seed)
    model = TRevisionClassifier("linear").fit(X, y)
    issues, none = model.label_issues_, truth < 0
    assert issues["is_outlier"][none].mean() > 0.9 and issues["is_outlier"][~none].mean() < 0.005
    assert issues["is_label_issue"][issues["is_outlier"]].all()
    alone = TRevisionClassifier("linear").fit(X[~none], y[~none])
    assert_allclose(model.transition_, alone.transition_, atol=0.015)
    assert model.wrong_share_ == pytest.approx(np.mean(y != truth), abs=0.015)
    assert model.wrong_share_range_[0] <= np.mean(y != truth) <= model.wrong_share_range_[1]
    assert model.class_shares_["share"].sum() == pytest.approx(1 - issues["is_outlier"].mean())


def test_rows_beyond_the_sample_and_without_a_label_are_scored(monkeypatch):
    monkeypatch.setattr(outliers, "_SAMPLE", 400)
    X, y, truth = data()
    found = marked(X, np.where(np.arange(len(y)) % 10, y, np.nan))
    assert found[truth < 0].mean() > 0.85
    assert found[truth < 0][::10].any() and found[truth >= 0].mean() < 0.005


def test_far_rows_whose_labels_can_be_predicted_are_no_outliers():
    X, y, truth = data()
    assert not marked(X, np.where(truth < 0, CLASSES, y)).any()  # A class called "other".
    tails = np.random.default_rng(0).lognormal(0, 1.2, (1500, 4))
    assert marked(tails, tails.argmax(1)).mean() < 0.005


def test_a_second_vote_vouches_for_a_row():
    X, y, truth = data()
    second = np.where(np.arange(len(y)) % 2, y, np.nan)
    found = marked(X, None, votes=np.c_[y, second])[truth < 0]
    assert found[::2].mean() > 0.8 and not found[1::2].any()


def test_your_own_classifier_gets_the_check_and_cannot_mark_new_rows():
    X, y, truth = data()
    model = TRevisionClassifier(LogisticRegression()).fit(X, y)
    assert model.label_issues_["is_outlier"][truth < 0].mean() > 0.85
    with pytest.raises(ValueError, match="cannot tell outliers"):
        model.outlier_score(X)


def test_a_persons_word_overrules_the_check():
    X, y, _ = data()
    odd = np.flatnonzero(marked(X, y))[0]
    said = np.full(len(y), None)
    said[[0, odd]] = "None of these", y[odd]
    issues = TRevisionClassifier("linear").fit(X, y, corrections=said).label_issues_.loc[[0, odd]]
    assert issues["is_outlier"].tolist() == issues["is_label_issue"].tolist() == [True, False]
    assert issues["label_quality"].tolist() == [0, 1]
    with pytest.raises(ValueError, match="disagree on the rows of index 0"):
        estimate_noise(y, None, corrections=said, audit=[y[0], *[None] * (len(y) - 1)])


def test_an_audit_counts_them_as_wrong_labels_of_no_class():
    _, y, truth = data(strays=150, noise=0.1)
    answers, covered = np.where(truth < 0, "none of these", truth.astype(object)), []
    for seed in range(40):
        drawn = np.random.default_rng(seed).permutation(len(y)) < 200
        found = estimate_noise(y, None, audit=np.where(drawn, answers, None))
        (low, high), shares = found.wrong_share_interval, found.class_shares.iloc[0]
        covered.append(
            (low <= np.mean(y != truth) <= high, shares.low <= np.mean(truth == 0) <= shares.high)
        )
    assert (np.mean(covered, 0) >= 0.8).all()
    assert found.wrong_share == pytest.approx(np.mean((y != truth)[drawn]), abs=0.01)
    probs = np.where(truth[:, None] < 0, 0.2, 0.02 + 0.9 * np.eye(CLASSES)[truth])
    assert estimate_noise(y, probs, audit=np.where(drawn, answers, None)).wrong_share_interval
    assert not drawn[found.rows_to_check(0.01)].any()


def test_no_prediction_is_right_on_them():
    X, y, truth = data(strays=100)
    answers = np.where(truth < 0, "none of these", truth.astype(object))
    audit = np.where(np.random.default_rng(0).permutation(len(y)) < 300, answers, None)
    low, high = TRevisionClassifier("linear").fit(X, y, audit=audit).held_out_accuracy_interval_
    shown = np.mean(truth[audit != None] >= 0)  # noqa: E711
    assert shown - 0.04 < low < shown < high < shown + 0.04
    assert TRevisionClassifier("linear").fit(X, y).held_out_accuracy_ == pytest.approx(
        0.9, abs=0.02
    )


def test_they_have_no_label_in_a_consensus_and_two_classes_must_be_left():
    votes = np.tile(np.arange(40)[:, None] % 2, 3)
    items = consensus(votes, corrections={0: "none of these"}).labels
    assert items["label"].isna().tolist() == [True] + [False] * 39
    assert np.isnan(items["label_quality"][0]) and items["vote_priority"][0] == 40
    with pytest.raises(ValueError, match="fewer than two classes are left"):
        consensus(votes, corrections=dict.fromkeys(range(0, 40, 2), "none of these"))


def test_wrong_labels_in_wide_data_are_no_outliers():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=240)
    X = 0.4 * rng.normal(size=(3, 200))[truth] + rng.normal(size=(240, 200))
    assert not marked(X, (truth + (rng.random(240) < 0.2)) % 3).any()


def test_new_rows_are_marked_by_a_model_that_holds_no_row():
    X, y, _ = data(strays=0)
    X[0], y[0] = 9, CLASSES  # Alone in its class, it would be that class's centre.
    TRevisionClassifier("linear").fit(X, y).save("model.safetensors")
    new, _, truth = data(seed=1)
    found = TRevisionClassifier.load("model.safetensors").outlier_score(new) > 0.5
    assert found[truth < 0].mean() > 0.95 and found[truth >= 0].mean() < 0.02
    assert len(load_file("model.safetensors")["novelty/places"]) == CLASSES


def test_the_commands_list_them_take_the_answer_and_export_without_them(capsys):
    X, y, truth = data(300, 20)
    pd.DataFrame(X.round(2)).add_prefix("x").assign(label=y).to_csv("data.csv", index=False)
    trev("fit data.csv --model linear --workdir one")
    issues = rows("one/label_issues.csv")
    odd = issues["is_outlier"] == "True"
    assert odd.sum() >= 13 and (truth[issues["index"][odd].astype(int)] < 0).all()
    assert "none of the classes" in Path("one/report.html").read_text()
    assert pd.read_excel("one/review.xlsx")["suggested_label"][0] == "none of these"

    trev("export data.csv --corrections one/label_issues.csv --accept --out accepted.csv")
    places = issues["index"][odd].astype(int)
    assert (pd.read_csv("accepted.csv")["label"][places] == y[places]).all()
    issues.assign(corrected_label=np.where(odd, "No class", "")).to_csv("c.csv", index=False)
    trev("export data.csv --corrections c.csv --out fixed.csv")
    assert len(rows("fixed.csv")) == len(y) - odd.sum()
    trev("check data.csv --model linear --corrections c.csv --workdir two")
    assert json.loads(Path("two/results.json").read_text())["checked"]["corrected"] == odd.sum()
    assert (rows("two/label_issues.csv")["corrected_label"] == "none of these").sum() == odd.sum()
    issues[odd].assign(corrected_label="0").to_csv("other.csv", index=False)
    line = "export data.csv --corrections c.csv --corrections other.csv --out x.csv"
    assert "none of these in c.csv" in refused(line, capsys)

    trev("predict one data.csv")
    marks = pd.read_csv("predictions.csv")["is_outlier"]
    assert marks[truth < 0].mean() > 0.8 and marks[truth >= 0].mean() < 0.03


def test_where_labels_are_nearly_random_only_extreme_rows_are_marked():
    rng = np.random.default_rng(0)
    truth, spread = rng.integers(8, size=4000), rng.lognormal(0, 0.3, (4000, 1))
    X = np.eye(8)[truth] * 0.8 * (spread < 1.3) + spread * rng.normal(size=(4000, 8))
    X[0] = 60
    assert np.flatnonzero(marked(X, truth)).tolist()[:1] == [0] and marked(X, truth).sum() <= 4
