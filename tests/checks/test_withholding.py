"""Columns that would hide wrong labels are left out, and honest ones are not."""

import dataclasses
import functools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from trev_jax import TRevisionClassifier, cli
from trev_jax.checks import withholding
from trev_jax.checks.inspection import Inspection
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.features import featurisers
from trev_jax.methods import Recipe
from trev_jax.runs import pipeline
from trev_jax.runs.setup import Setup

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = 900
RNG = np.random.default_rng(0)
TRUTH = RNG.integers(3, size=ROWS)
SPREAD = RNG.normal(size=(ROWS, 3))
CLEAR, BLURRED = (pd.DataFrame(SPREAD + k * np.eye(3)[TRUTH]).add_prefix("x") for k in (3.5, 1))
NOISY = np.where(RNG.random(ROWS) < 0.2, (TRUTH + RNG.integers(1, 3, ROWS)) % 3, TRUTH)
DAY, PART = RNG.integers(42, size=ROWS), RNG.integers(3, size=ROWS)
DATE = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAY, "D")
SITE = pd.Series(DAY // 7).map("site {}".format)
SWAPPED = np.where((DAY >= 35) & (TRUTH < 2), 1 - TRUTH, TRUTH)
ONE_WAY = np.where((DAY >= 35) & (TRUTH == 0), 1, TRUTH)
NAMES = np.array(["b", "c", "a"])


def decided(frame, labels):
    featuriser, features, _ = featurisers.fit(frame)
    trial = functools.partial(pipeline._trial, Setup("auto", Recipe(), {}, 0, 0))
    dataset = Dataset(features, Annotations.of(labels, np.arange(labels.max() + 1)))
    return withholding.decide(Inspection(dataset, frame, featuriser, (), trial))


def recall(flags, labels):
    return flags[labels != TRUTH].mean()


@pytest.mark.parametrize(
    ("labels", "columns", "stretch"),
    [
        (SWAPPED, {"when": DATE.astype(str)}, "'when' is from 2024-02-05 to 2024-02-11"),
        (SWAPPED, {"n": DAY, "when": DATE}, "'n' is from 35 to 41"),
        (SWAPPED, {"site": SITE}, "'site' is 'site 5'"),
        (ONE_WAY, {"site": SITE}, "'site' is 'site 5'"),
        (np.minimum(ONE_WAY, 1), {"batch": DAY // 7}, "'batch' is '5'"),
        (
            np.where(DAY // 7 == 1, np.choose(TRUTH, [1, 0, 2]), SWAPPED),
            {"week": DAY},
            "'week' is from 7 to 13 and from 35 to 41",
        ),
        (
            np.where(DAY >= 35, PART, TRUTH),
            {"at": 1.7e9 + DAY},
            "'at' is from 1700000035 to 1700000041",
        ),
    ],
)
def test_the_stretch_where_mistakes_gather_is_named(labels, columns, stretch):
    notes, _, names, *_ = dataclasses.astuple(decided(CLEAR.assign(**columns), labels))
    assert names == list(columns)
    assert f"Wrong labels gather where {stretch}." in notes[0]


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        (np.where(TRUTH == 0, 0, 1 + (DAY >= 30)), DAY >= 30),
        (np.where(DAY >= 36, 3, TRUTH), DAY >= 36),
        ((TRUTH == 0) ^ (SPREAD[::-1, 0] > 0.6), SPREAD[::-1, 0]),
    ],
    ids=["splits a class", "has a class of its own", "interacts"],
)
def test_a_column_that_is_part_of_the_rule_stays(labels, column):
    assert not decided(CLEAR.assign(honest=column), labels.astype(int)).withheld


def test_a_category_that_overrules_the_rest_may_be_a_true_rule():
    notes, _, names, *_ = dataclasses.astuple(
        decided(CLEAR.assign(plan=SITE), np.where(DAY >= 35, 1, TRUTH))
    )
    assert not names
    assert "'plan' is 'site 5'" in notes[0]
    assert "taken for a true rule" in notes[0]


@pytest.mark.parametrize(
    "columns",
    [
        pd.DataFrame({"answer": np.where(DAY % 2, NOISY * 10, np.nan)}),
        pd.DataFrame({"answer": NAMES[np.where(DAY < 2, PART, NOISY)]}),
        pd.get_dummies(NOISY, prefix="is"),
        pd.get_dummies(NOISY, prefix="p") + 0.05 * SPREAD[::-1],
        pd.get_dummies(3 * NOISY + PART, prefix="is"),
        pd.DataFrame({"finer": (3 * NOISY + PART) * 7 % 9}),
        pd.DataFrame({"when": DATE + pd.to_timedelta(42 * NOISY, "D")}),
        pd.DataFrame({"fine": np.where(NOISY == 1, 50 + DAY, np.nan)}),
    ],
    ids=[
        "gaps",
        "edited",
        "one-hot",
        "scores",
        "finer one-hot",
        "finer",
        "sorted",
        "only for one class",
    ],
)
def test_what_was_made_from_the_label_is_left_out(columns):
    assert decided(CLEAR.join(columns)[:400], NOISY[:400]).withheld == list(columns)


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        (TRUTH, NAMES[TRUTH]),
        (TRUTH, 8 * TRUTH + SPREAD[::-1, 0]),
        (TRUTH, DATE + pd.to_timedelta(25 * TRUTH, "D")),
        (np.where(DAY < 2, NOISY, TRUTH), NAMES[TRUTH]),
        (NOISY, DATE),
    ],
    ids=["category", "measurement", "date", "beside a few mistakes", "date beside noise"],
)
def test_an_honest_feature_stays(labels, column):
    assert not decided(BLURRED.assign(honest=column)[:400], labels[:400]).withheld


def test_an_honest_feature_is_used_and_causes_no_flags():
    frame = BLURRED.assign(honest=NAMES[TRUTH])[:300]
    with pytest.warns(UserWarning, match="read off 'honest'. No other column shows"):
        model = TRevisionClassifier("linear").fit(frame, TRUTH[:300])
    assert model.score(frame, TRUTH[:300]) == 1
    assert not model.label_issues_.is_label_issue.any()


@pytest.mark.parametrize("model", ["linear", ExtraTreesClassifier(20, min_samples_leaf=10)])
def test_a_withheld_column_of_numbers_changes_no_prediction(model):
    frame = CLEAR.assign(answer=NOISY)
    fitted = TRevisionClassifier(model).fit(frame, NOISY)
    assert fitted.withheld_columns_ == ["answer"]
    assert recall(fitted.label_issues_.is_label_issue, NOISY) > 0.9
    np.testing.assert_array_equal(
        fitted.predict_proba(frame), fitted.predict_proba(frame.assign(answer=PART))
    )


def test_the_user_can_keep_a_column():
    inputs = CLEAR.assign(answer=NOISY).to_numpy()
    assert TRevisionClassifier("linear", keep=[3]).fit(inputs, NOISY).score(inputs, NOISY) > 0.99
    with pytest.raises(ValueError, match="no column 'answr' to keep"):
        TRevisionClassifier("linear", keep=["answr"]).fit(inputs, NOISY)


def test_the_command_finds_a_bad_week_and_predicts_without_the_date(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLEAR.assign(when=DATE, label=SWAPPED).to_csv("weeks.csv", index=False)
    CLEAR.to_csv("new.csv", index=False)
    cli.main(["fit", "weeks.csv", "--workdir", "run"])
    issues = pd.read_csv("run/label_issues.csv").sort_values("index")
    assert recall(issues.is_label_issue.to_numpy(), SWAPPED) > 0.9
    assert json.loads((tmp_path / "run/results.json").read_text())["withheld_columns"] == ["when"]
    cli.main(["predict", "run", "new.csv"])
    assert np.mean(pd.read_csv("predictions.csv").predicted_label == TRUTH) > 0.95
