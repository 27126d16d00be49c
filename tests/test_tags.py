"""Several tags a row in Python: reading them, the noise model, audits, and the classifier."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.multiclass import OneVsRestClassifier

from tests import problems
from trev_jax import TRevisionClassifier, estimate_noise, evaluate, noisy_scorer
from trev_jax.core import tags, tuned
from trev_jax.noise import logistic
from trev_jax.training import full_batch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
MATRIX = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 0, 1]])
LISTS = [["blue", "round"], [], ["red"], ["Round ", "blue", "blue"]]
NAMES = ["blue", "red", "round"]


@pytest.mark.parametrize(
    ("y", "declared"),
    [
        (LISTS, None),
        (pd.Series(map(set, LISTS)), None),
        (np.array([*map(np.array, LISTS)], object), NAMES),
        (MATRIX, NAMES),
        (MATRIX.tolist(), NAMES),
        (list(MATRIX.astype(bool)), NAMES),
        (scipy.sparse.csr_matrix(MATRIX), NAMES),
        (pd.DataFrame(MATRIX, columns=NAMES).astype("boolean"), None),
        (pd.DataFrame(MATRIX, columns=NAMES).iloc[:, ::-1], NAMES),
    ],
)
def test_every_form_gives_the_same_tags(y, declared):
    assert tags.are_tags(y)
    given = tags.encode(y, declared)
    assert given.tags.tags.tolist() == NAMES
    assert_array_equal(given.tags.matrix(given.codes), MATRIX)
    assert given.classes[given.codes].tolist() == ["blue;round", "(no tags)", "red", "blue;round"]


def test_lists_of_one_length_and_of_numbers_are_lists_and_a_column_is_classes():
    assert tags.encode([["a", "b"], ["b", "c"], None]).codes.tolist() == [0, 1, -1]
    assert tags.encode([[10, 2], [2, 3]]).tags.tags.tolist() == [2, 3, 10]
    assert tags.encode([[1, 0], [np.nan, np.nan], [0, 1]]).codes.tolist() == [0, -1, 1]
    assert not any(map(tags.are_tags, ([[1], [2]], np.ones((3, 1)), ["a;b", "a"], None)))
    assert tags.are_tags([None, ["a"], ["b"]]) and tags.are_tags(pd.Series([["a"], ["b"]]))


def test_columns_are_never_matched_in_part():
    given = pd.DataFrame(MATRIX, columns=NAMES)
    misnamed = given.iloc[:, ::-1].rename(columns={"red": "rot"})
    for arguments in ({"pred_probs": misnamed}, {"pred_probs": None, "audit": misnamed}):
        with pytest.raises(ValueError, match="No column is called 'red'"):
            estimate_noise(given, **arguments)


@pytest.mark.parametrize(
    "text",
    [
        "a;b c",
        " a ; b c;",
        '["a", "b c"]',
        "['a', 'b c']",
        "['a' 'b c']",
        "[a, b c]",
        "{'a', 'b c'}",
    ],
)
def test_a_cell_is_split_however_it_was_written(text):
    assert tags.split(text, None if tags.is_list(text) else ";") == ["a", "b c"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.array([[0, 2], [1, 0]]), "only 0 and 1, and holds 2"),
        (np.array([[0, np.nan], [1, 0]]), "gaps in row 0"),
        ([["a", "b"], "a"], "a list of tags for each row"),
        ([[1, -1, -1], [1, 1, -1]], "only 0 and 1, and holds -1"),
        ([[], []], "No row has a tag"),
        ([["a", "b"], ["b", "a"]], "No two rows differ"),
        (pd.DataFrame({"a": ["x", "y"], "b": ["x", "y"]}), "holds 0 or 1"),
        (np.eye(1001), "1,001 tags, and the limit is 1,000"),
    ],
)
def test_bad_tags_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        tags.encode(y)


def test_the_link_is_the_likeliest_under_the_forward_loss():
    rng = np.random.default_rng(0)
    terms = np.float32(np.c_[np.ones(800), rng.normal(size=(800, 2))].T)
    seen = rng.random(800) < 0.05 + 0.65 * expit([-1, 2, 0.5] @ terms)

    def loss(weights):
        present = 0.05 + 0.65 * expit(weights @ terms)
        return weights @ weights / 8 - np.log(np.where(seen, present, 1 - present)).sum()

    rates = np.array([[0.3, 0.05]])
    fit = logistic.fit(terms[None], seen[None], np.zeros((1, 3)), np.full(3, 0.25), rates)
    assert loss(fit.weights[0]) == pytest.approx(minimize(loss, np.zeros(3)).fun, abs=0.05)


@pytest.mark.parametrize("on_devices", [False, True])
def test_the_solver_gives_a_logistic_regression_for_each_tag(monkeypatch, on_devices):
    monkeypatch.setattr(full_batch, "MOST_ON_HOST", 0 if on_devices else 10**9)
    monkeypatch.setattr(full_batch, "_TOLERANCE", 1e-8)
    X, given, _ = problems.tagged(400)
    features = full_batch.Features(X, np.zeros(len(X), int), given.shape[1], tags=True)
    start = np.zeros((1, given.shape[1], X.shape[1] + 1), np.float32)
    weights, _ = features.solve(start, [[0]], np.float32(given), True, 2.0)
    expected = [LogisticRegression(C=0.5, tol=1e-8).fit(X, tag).coef_[0] for tag in given.T]
    assert_allclose(features.coordinates.dense(weights[0])["kernel"].T, expected, atol=0.01)


@pytest.mark.parametrize("seed", range(2))
def test_it_finds_the_rates_the_wrong_tags_and_a_better_classifier(seed):
    X, given, truth = problems.tagged(3000, seed=seed)
    model = TRevisionClassifier("linear").fit(X[:2000], given[:2000])
    assert model.transition_.shape == (6, 2, 2)
    assert_allclose(model.transition_.sum(2), 1)
    assert_allclose(model.transition_[:, 1, 0], 0.25, atol=0.07)
    assert_allclose(model.transition_[:, 0, 1], 0.02, atol=0.015)
    assert_allclose(model.class_shares_["share"], truth[:2000].mean(0), atol=0.035)
    wrong, issues, by_tag = (given != truth)[:2000], model.label_issues_, model.tag_issues_
    assert average_precision_score(wrong.any(1), -issues["label_quality"]) > 0.9
    assert model.wrong_share_ == pytest.approx(wrong.any(1).mean(), abs=0.04)
    assert set(by_tag["index"]) == set(np.flatnonzero(issues["is_label_issue"]))
    assert wrong[by_tag["index"], by_tag["tag"]].mean() > 0.8
    assert_array_equal(by_tag["problem"] == "added", given[by_tag["index"], by_tag["tag"]])
    plain = OneVsRestClassifier(LogisticRegression()).fit(X[:2000], given[:2000])
    ours, theirs = (
        f1_score(truth[2000:], m.predict(X[2000:]), average="macro") for m in (model, plain)
    )
    assert ours > theirs + 0.1


@pytest.mark.parametrize("blur", [0.0, 1.0])
def test_clean_tags_are_left_alone(blur):
    X, _, truth = problems.tagged(1500, blur=blur)
    assert TRevisionClassifier("linear").fit(X, truth).label_issues_["is_label_issue"].mean() < 0.01


@pytest.mark.parametrize("signal", [0.0, 0.5, 1.0])
def test_clean_tags_that_the_features_hardly_predict_are_left_alone(signal):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(400, 6))
    given = rng.random((400, 20)) < expit(signal * X @ rng.normal(size=(6, 20)) / 6**0.5 - 1.8)
    assert not TRevisionClassifier("linear").fit(X, given).label_issues_["is_label_issue"].any()
    assert estimate_noise(given, None).wrong_share < 0.05


def test_the_other_tags_alone_give_a_forgotten_one_away():
    rng = np.random.default_rng(0)
    truth = (rng.random((1500, 2)) < 0.3).repeat(3, axis=1)
    given = truth & (rng.random(truth.shape) > 0.15)
    flags = estimate_noise(given, None).label_issues["is_label_issue"]
    assert f1_score((given != truth).any(1), flags) > 0.9


def test_richer_learners_join_and_are_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(tuned, "TRIAL_ROWS", 500)
    X = np.random.default_rng(0).normal(size=(1200, 4))
    truth = np.c_[X[:, 0] * X[:, 1] > 0, np.abs(X[:, 2]) > 1, X[:, 3] > 1]
    model = TRevisionClassifier(classes=["z", "a;b", "m"]).fit(X[:900], truth[:900])
    assert model.learners_.get("forest", 0) > 0.1 and model.score(X[900:], truth[900:]) > 0.85
    model.save(tmp_path / "model.safetensors")
    for copy in (
        TRevisionClassifier.load(tmp_path / "model.safetensors"),
        pickle.loads(pickle.dumps(model)),
    ):
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert_array_equal(copy.transition_, model.transition_)
        assert copy.classes_.tolist() == ["z", "a;b", "m"]
        assert copy.outlier_score(X[:2] + np.c_[[0, 30]]).round().tolist() == [0, 1]


def test_an_audit_covers_mistakes_that_no_model_sees():
    X, given, truth = problems.tagged(1500)
    given[:, 0] &= X[:, 1] > 0  # This tag is never given in half of the space.
    probs = cross_val_predict(
        OneVsRestClassifier(LogisticRegression()), X, given, method="predict_proba"
    )
    rates = [(~given & truth).sum(0) / truth.sum(0), (given & ~truth).sum(0) / (~truth).sum(0)]
    wrong, covered, shares, reached = (given != truth).any(1), [], [], []
    for seed in range(20):
        drawn = np.random.default_rng(seed).permutation(len(X)) < 200
        found = estimate_noise(given, probs, audit=np.where(drawn[:, None], truth, np.nan))
        low, high = found.transition_interval[:, :, [1, 0], [0, 1]].transpose(0, 2, 1)
        covered.append((low <= rates) & (rates <= high))
        shares.append(
            found.wrong_share_interval[0] <= wrong.mean() <= found.wrong_share_interval[1]
        )
        left = np.delete(wrong & ~drawn, found.rows_to_check(0.1))
        reached.append(left.sum() <= 0.1 * len(X))
    assert np.mean(covered) >= 0.87 and np.mean(covered, 0).min() >= 0.7
    assert np.mean(shares) >= 0.8 and np.mean(reached) >= 0.8
    assert found.transition[0, 1, 0] == pytest.approx(rates[0][0], abs=0.15)
    assert (high - low)[0].mean() < 0.25


def test_gold_tags_in_any_form_unlabelled_rows_and_weights():
    X, given, truth = problems.tagged(400)
    names = np.array(list("abcdef"))
    y, said = [names[row].tolist() for row in given], [None] * 400
    y[3], y[4], y[5] = None, np.nan, None
    said[:4] = [list("fedcba"), "A; b", "can't tell", []]
    said[7] = " "
    weights = np.arange(400) != 7
    model = TRevisionClassifier("linear").fit(X, y, corrections=said, sample_weight=weights)
    issues = model.label_issues_
    assert issues["predicted_label"][[0, 1, 3]].tolist() == ["a;b;c;d;e;f", "a;b", "(no tags)"]
    assert issues["label_quality"][0] == 0 and 0 < issues["label_quality"][7] < 1
    assert issues["label_quality"].isna().tolist() == [row in (3, 4, 5) for row in range(400)]
    assert not {0, 1, 2} & set(model.check_next_)
    assert model.score(X, [names[row].tolist() for row in truth]) == model.score(X, truth)
    assert model.score(X[:2], [[*names[model.predict(X[:1])[0] > 0], "new"], None]) == 0
    with pytest.raises(ValueError, match="corrections holds 'g', and the known tags are 'a'"):
        model.fit(X, y, corrections=[["g"], *said[1:]])
    assert model.fit(X, given[:, 0]).tag_issues_ is None


def test_scikit_learns_tools_take_it():
    X, given, _ = problems.tagged(300)
    model = TRevisionClassifier("linear")
    assert cross_val_score(model, X, given, cv=2, scoring="f1_macro").min() > 0.5
    assert cross_val_predict(model, X, given, cv=2, method="predict_proba").shape == given.shape
    pairs = [np.c_[1 - column, column] for column in model.fit(X, given).predict_proba(X).T]
    assert estimate_noise(given, pairs).transition.shape == (6, 2, 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: TRevisionClassifier("mlp").fit(X, y),
        lambda X, y: TRevisionClassifier(LogisticRegression()).fit(X, y),
        lambda X, y: TRevisionClassifier(method="reweight_r").fit(X, y),
        lambda X, y: TRevisionClassifier(reading="noise").fit(X, y),
        lambda X, y: TRevisionClassifier().fit(X, y, confidence=X[:, 0]),
        lambda X, y: TRevisionClassifier().fit(X, y, by=X[:, 0] > 0),
        lambda X, y: estimate_noise(y, None, prior="sparse"),
        lambda X, y: evaluate(y, y),
        lambda X, y: noisy_scorer(None, X, y),
    ],
)
def test_what_does_not_go_with_tags_is_refused(call):
    with pytest.raises(ValueError, match="does not go with several tags a row"):
        call(*problems.tagged(60)[:2])
