"""`model="auto"`: which learners it chooses, and that its model is saved whole."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.tree import ExtraTreeClassifier

from tests.tiny_encoders import write_bert
from trev_jax import TRevisionClassifier
from trev_jax.auto import folds, stacking, views
from trev_jax.auto.task import Task
from trev_jax.core import limits, tuned
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.features import bases
from trev_jax.methods import Recipe
from trev_jax.models.forest import Forest, classifying
from trev_jax.noise import calibration, matrices
from trev_jax.runs import pipeline
from trev_jax.runs.setup import Setup


def rings(size=900, rate=0.2, seed=0):
    """Three nested rings, which no line parts."""
    rng = np.random.default_rng(seed)
    truth, angle = rng.integers(3, size=size), rng.uniform(0, 2 * np.pi, size)
    radius = 1 + truth + 0.12 * rng.normal(size=size)
    labels = matrices.corrupt(truth, matrices.pair(3, rate), rng)
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)], labels, truth


def f1(model, labels, truth):
    flagged, wrong = model.label_issues_["is_label_issue"].to_numpy(), labels != truth
    return 2 * (flagged & wrong).sum() / (flagged.sum() + wrong.sum())


def assert_survives_saving(model, inputs, path):
    model.save(path)
    loaded = TRevisionClassifier.load(path)
    np.testing.assert_allclose(loaded.predict_proba(inputs), model.predict_proba(inputs), atol=1e-6)
    assert (loaded.learners_, loaded.get_params()) == (model.learners_, model.get_params())


def test_curved_classes_get_richer_learners(tmp_path):
    inputs, labels, truth = rings()
    model = TRevisionClassifier().fit(inputs, labels)
    assert model.learners_.get("linear", 0) < 0.4
    assert sum(model.learners_.values()) == pytest.approx(1)
    assert f1(model, labels, truth) > 0.95
    assert matrices.error(matrices.pair(3, 0.2), model.transition_) < 0.07
    assert model.score(*rings(seed=1)[::2]) > 0.98
    assert_survives_saving(model, inputs, tmp_path / "model")


@pytest.mark.filterwarnings("ignore:The data cannot tell")
def test_a_linear_model_cannot_win_by_keeping_its_confusions_in_t():
    # Eight pairs of small classes. Only the product of two signs tells those of a pair apart.
    rng, truth = np.random.default_rng(1), np.arange(16).repeat(24)
    pairs = 4 * np.eye(8)[truth // 2] + 0.7 * rng.normal(size=(384, 8))
    signs = rng.choice([-1, 1], 384)
    inputs = np.c_[pairs, signs, signs * (2 * (truth % 2) - 1)] + 0.2 * rng.normal(size=(384, 10))
    labels = matrices.corrupt(truth, matrices.symmetric(16, 0.2), rng)
    assert "forest" in TRevisionClassifier(random_state=1).fit(inputs, labels).learners_


def test_richer_learners_keep_within_the_limits_of_size(monkeypatch):
    rng, rows = np.random.default_rng(0), np.arange(600)
    inputs, texts = np.float32(rng.integers(8, size=(600, 4))), np.full(600, "a lemon", object)
    task = Task(inputs, texts, 2, rows, rows % 3, None, lambda *_: rng)
    monkeypatch.setattr(stacking, "Linear", lambda _, basis: basis)
    monkeypatch.setattr(limits, "or_more", lambda limit, _: limit)

    def made():
        kernel, codes, runs = (stacking.CHALLENGERS[n](task) for n in ("kernel", "codes", "ngrams"))
        return len(kernel.landmarks), len(codes.values), runs is not None

    assert made() == (400, 32, True)
    monkeypatch.setattr(limits, "FEATURE_VALUES", 600 * 20)
    monkeypatch.setattr(limits, "NGRAM_CHARACTERS", 600 * 7 - 1)
    assert made() == (20, 16, False)


def test_their_clean_labels_are_not_flagged():
    inputs, labels, _ = rings(rate=0)
    assert TRevisionClassifier().fit(inputs, labels).label_issues_.is_label_issue.mean() < 0.005


def test_a_trial_on_some_rows_leads_to_a_fit_on_all(monkeypatch):
    monkeypatch.setattr(tuned, "TRIAL_ROWS", 300)
    inputs, labels, truth = rings()
    model = TRevisionClassifier().fit(inputs, labels, groups=np.arange(900) // 2)
    assert model.learners_.get("linear", 0) < 0.4 and f1(model, labels, truth) > 0.95


def test_where_a_line_is_right_the_result_is_the_linear_models():
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=900)
    inputs = 2.5 * np.eye(3, 6)[truth] + rng.normal(size=(900, 6))
    labels = matrices.corrupt(truth, matrices.symmetric(3, 0.2), rng)
    with warnings.catch_warnings(action="error", category=UserWarning):
        chosen, linear = (
            TRevisionClassifier(model, reading="overlap").fit(inputs, labels)
            for model in ("auto", "linear")
        )
    assert (chosen.learners_, linear.learners_) == ({"linear": 1.0}, {})
    np.testing.assert_array_equal(chosen.transition_, linear.transition_)
    np.testing.assert_allclose(
        chosen.predict_proba(inputs), linear.predict_proba(inputs), atol=1e-5
    )


def test_the_linear_model_is_told_when_it_is_too_simple():
    with pytest.warns(UserWarning, match="clearly better with a forest"):
        TRevisionClassifier("linear").fit(*rings()[:2])


def test_to_other_methods_auto_is_the_linear_model():
    inputs, labels, _ = rings(300)
    with warnings.catch_warnings(action="ignore"):
        fits = [
            TRevisionClassifier(model, "ce").fit(inputs, labels) for model in ("auto", "linear")
        ]
    np.testing.assert_array_equal(*(model.predict_proba(inputs) for model in fits))


@pytest.mark.parametrize("model", ["auto", "linear"])
def test_a_flipped_label_does_not_reach_its_own_logits(model, monkeypatch):
    inputs, labels, truth = rings(600)
    if model == "linear":
        inputs = np.eye(3, 60)[truth] * 2.5 + np.random.default_rng(0).normal(size=(600, 60))
    monkeypatch.setattr(folds, "stratified", lambda *_: np.arange(600) % tuned.FOLDS)
    # Two sets of flips in one class. Each fit has as many, so that T stays the same.
    sets, gaps = np.flatnonzero((labels == 0) & (truth == 0))[:20].reshape(2, 10), []
    for rows in sets:
        given = np.where(np.isin(np.arange(600), rows), 1, labels)
        setup = Setup("auto", Recipe(reading="overlap"), {"name": model}, 0, 0)
        dataset = Dataset(inputs, Annotations.of(given, np.arange(3)))
        logits = pipeline.learn(dataset, setup).diagnosis.fit.logits
        gaps.append(logits[:, 1] - logits[:, 0])
    move = gaps[0] - gaps[1]
    leak = (move[sets[0]].mean() - move[sets[1]].mean()) / 2
    # A leak is positive. Holding a row out makes its label a little rarer, which is negative.
    assert -0.4 < leak < 0.1


@pytest.mark.parametrize("categorical", [None, ["code"]])
@pytest.mark.parametrize("codes", [12, 60])
def test_integer_codes_cause_no_false_flags(codes, categorical, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 6))).add_prefix("x")
    frame["code"] = 10 * rng.integers(codes, size=1500)
    truth = rng.permutation(codes)[frame["code"] // 10] % 3
    labels = matrices.corrupt(truth, matrices.symmetric(3, 0.15), rng)
    model = TRevisionClassifier("linear" if categorical else "auto", categorical=categorical)
    assert f1(model.fit(frame, labels), labels, truth) > 0.98
    assert_survives_saving(model, frame, tmp_path / "model")


def test_categorical_takes_an_arrays_positions_and_refuses_other_names():
    codes = np.arange(300) % 6
    inputs = np.c_[np.random.default_rng(0).normal(size=300), codes]
    with pytest.warns(UserWarning, match="read off '1'"):
        model = TRevisionClassifier("linear", categorical=[1]).fit(inputs, codes % 2)
    assert model.score(inputs, codes % 2) == 1
    with pytest.raises(ValueError, match="categorical names 'kind'"):
        TRevisionClassifier(categorical=["kind"]).fit(inputs, codes % 2)


def test_text_that_the_encoder_cannot_read_is_learned_from_its_characters(tmp_path, monkeypatch):
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path))
    rng, truth = np.random.default_rng(0), np.arange(450) % 3
    words = np.array([["ƙasa", "gwamnati"], ["健康", "医院"], ["футбол", "матч"]])
    filler = ["".join(rng.choice(list("abcdefgh"), 5)) for _ in truth]
    frame = pd.DataFrame({"text": words[truth, rng.integers(2, size=450)] + " " + filler})
    labels = np.where(
        np.arange(450) < 10, np.nan, matrices.corrupt(truth, matrices.pair(3, 0.2), rng)
    )
    with pytest.warns(UserWarning, match="No label on 10"):
        model = TRevisionClassifier(encoder=write_bert(tmp_path / "bert")).fit(frame, labels)
    assert model.learners_["ngrams"] > 0.7
    assert (model.label_issues_.predicted_label == truth).mean() > 0.98
    assert_survives_saving(model, frame, tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "method"), [("auto", "auto"), ("linear", "auto"), ("linear", "ce")]
)
def test_weights_decide_where_the_labels_are_split(model, method):
    inputs, truth = 4 * np.eye(3, 2)[np.arange(600) % 3], np.arange(600) % 3
    inputs += np.random.default_rng(0).normal(size=(600, 2)) / 2
    # Far from the three classes, one small cloud has two labels.
    inputs = np.r_[inputs, 8 + 1e-3 * np.random.default_rng(0).normal(size=(200, 2))]
    labels = np.r_[truth, np.arange(200) % 2]
    for favoured in (0, 1):
        weights = np.where((np.arange(800) >= 600) & (labels == favoured), 8, 1)
        with warnings.catch_warnings(action="ignore"):
            fitted = TRevisionClassifier(model, method).fit(inputs, labels, sample_weight=weights)
        assert fitted.predict_proba(inputs[600:])[:, favoured].mean() > 0.65


def test_rows_of_weight_zero_teach_nothing_and_are_still_judged():
    inputs, labels, truth = rings()
    model = TRevisionClassifier().fit(inputs, labels, sample_weight=np.arange(900) < 700)
    without = TRevisionClassifier().fit(inputs[:700], labels[:700])
    np.testing.assert_array_equal(model.predict_proba(inputs), without.predict_proba(inputs))
    assert (model.label_issues_.is_label_issue == (labels != truth))[700:].mean() > 0.95


@pytest.mark.parametrize("weights", [[1] * 5, [-1] + [1] * 29, [np.nan] * 30, [0] * 30])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match=r"sample.weight"):
        TRevisionClassifier().fit(*rings(30)[:2], sample_weight=weights)


def test_the_forests_arrays_predict_as_scikit_learns_trees():
    inputs, labels, _ = rings(300)
    inputs, labels = np.float32(inputs), 2 * labels  # Classes 1 and 3 are absent.
    trees = [ExtraTreeClassifier(min_samples_leaf=k, random_state=k) for k in (1, 4, 300)]
    forest = Forest.joined([Forest.of_tree(tree.fit(inputs, labels)) for tree in trees])
    # On the thresholds too, where rounding them would show.
    new = np.r_[inputs, np.float32(trees[0].tree_.threshold)[:, None].repeat(2, 1)]
    with mock.patch("trev_jax.models.forest._PATHS_AT_ONCE", 200):
        found = forest.probabilities(new, 5)
    expected = np.mean([tree.predict_proba(new) for tree in trees], axis=0)
    np.testing.assert_allclose(found[:, ::2], expected, atol=1e-6)
    with pytest.raises(ValueError, match="damaged"):
        forest._replace(children=0 * forest.children).probabilities(new, 5)


def test_a_tree_of_two_classes_votes_as_scikit_learns_classifier():
    inputs, labels, _ = rings(300)
    inputs, labels, settings = np.float32(inputs), labels % 2, {"min_samples_leaf": 20}
    ours = Forest.of_tree(classifying(inputs, labels, max_features=2, random_state=0, **settings))
    theirs = ExtraTreeClassifier(max_features=2, random_state=0, **settings).fit(inputs, labels)
    np.testing.assert_allclose(ours.probabilities(inputs, 2), theirs.predict_proba(inputs), 1e-6)


def test_a_member_that_is_sure_and_poor_does_not_hide_a_better_one():
    rng = np.random.default_rng(0)
    truth, transition = rng.integers(15, size=400), matrices.symmetric(15, 0.2)
    known = np.float32(transition.T[matrices.corrupt(truth, transition, rng)])
    good, poor = (np.float32(d * np.eye(15)[truth] + rng.normal(size=(400, 15))) for d in (3, 2))
    shares, loss = calibration.shares([1000 * poor, good], known)
    assert shares[1] > 0.99 and loss <= calibration.shares([good], known)[1] + 0.01


@pytest.mark.parametrize("columns", [15, 16, 61, 1000])
def test_the_nearest_rows_of_a_view_are_those_that_sorting_finds(columns):
    scores = np.random.default_rng(0).random((50, columns))
    expected = np.sort(scores.argsort()[:, -15:])
    np.testing.assert_array_equal(np.sort(views._highest(scores, 15)), expected)


def test_ngrams_are_scikit_learns_tf_idf():
    texts = np.array(["the cat sat", "a cat ran", "the dog sat down", "dogs ran"], object)
    ours = bases.Ngrams.of(texts, (2, 5), 1000)(None, texts)
    reference = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    theirs = reference.fit_transform(texts)
    np.testing.assert_allclose((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray(), atol=1e-6)


def test_shares_and_unmixing_recover_known_answers():
    rng, transition = np.random.default_rng(0), matrices.pair(3, 0.3)
    each = np.float32(3 * rng.normal(size=(3, 8000, 3)))
    clean = softmax(0.75 * each[0] + 0.25 * each[1], 1)
    labels = matrices.corrupt(
        (np.log(clean) + rng.gumbel(size=clean.shape)).argmax(1), transition, rng
    )
    found, _ = calibration.shares(each, np.float32(transition.T[labels]))
    np.testing.assert_allclose(found, [0.75, 0.25, 0], atol=0.03)
    undone = np.exp(calibration.unmix(np.float32(clean @ transition), transition))
    np.testing.assert_allclose(undone, clean, atol=0.03)


def test_a_forest_learns_nothing_from_constant_features():
    for seed in range(4):
        labels = np.random.default_rng(seed).integers(3, size=300)
        with pytest.warns(UserWarning, match="no better than chance"):
            assert TRevisionClassifier().fit(np.ones((300, 4)), labels).learners_ == {"linear": 1}
