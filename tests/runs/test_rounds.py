"""A round with checked rows takes over work from the last one, and gives a fresh fit's result."""

import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from tests.auto.test_stacking import rings
from tests.commands import in_scratch, trev  # noqa: F401
from tests.tiny_encoders import write_bert
from trev_jax import TRevisionClassifier
from trev_jax.auto import revision
from trev_jax.checks import outliers, table
from trev_jax.training import coordinates
from trev_jax.util import memo
from trev_jax.util.saved_model import Stored

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def work(monkeypatch):
    """How often the data has been checked, and how often cross-validated, since the last call."""
    spies = mock.Mock(wraps=outliers.check), mock.Mock(wraps=revision.cross_validate)
    monkeypatch.setitem(table.CHECKS, "outliers", spies[0])
    monkeypatch.setattr(revision, "cross_validate", spies[1])

    def counts():
        calls = tuple(spy.call_count for spy in spies)
        for spy in spies:
            spy.reset_mock()
        return calls

    return counts


def problem():
    """Rings with copies, a column that leaks the label, and the true classes of 60 rows."""
    inputs, labels, truth = rings(400)
    inputs[-6:] = inputs[:6]
    frame = pd.DataFrame(inputs, columns=["a", "b"]).assign(code=labels * 7.0)
    return frame, labels, np.where(np.arange(400) % 7 == 0, truth, np.nan)


def assert_same(model, fresh, inputs):
    pd.testing.assert_frame_equal(model.label_issues_, fresh.label_issues_, check_exact=True)
    np.testing.assert_array_equal(model.transition_, fresh.transition_)
    np.testing.assert_array_equal(model.predict_proba(inputs), fresh.predict_proba(inputs))
    np.testing.assert_array_equal(model.outlier_score(inputs), fresh.outlier_score(inputs))
    assert model.withheld_columns_ == fresh.withheld_columns_
    assert model.learners_ == fresh.learners_
    assert model.wrong_share_range_ == fresh.wrong_share_range_


def test_later_rounds_repeat_no_work_and_equal_a_fresh_fit(work):
    frame, labels, checked = problem()
    model = TRevisionClassifier().fit(frame, labels)
    assert model.withheld_columns_ == ["code"] and "kernel" in model.learners_
    model.transition_[:] = 0
    for kind in ("corrections", "audit"):
        work()
        model.fit(frame.copy(), labels.copy(), **{kind: checked})
        assert work() == (0, 0)
        assert_same(model, clone(model).fit(frame, labels, **{kind: checked}), frame)


@pytest.mark.parametrize("votes_a_row", [1, 3])
def test_a_round_on_votes_with_a_linear_model_does_so_too(votes_a_row, work):
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=300)
    inputs = 3 * np.eye(3)[truth] + rng.normal(size=(300, 3))
    item = np.arange(300).repeat(votes_a_row)
    label = np.where(rng.random(len(item)) < 0.25, rng.integers(3, size=len(item)), truth[item])
    votes = pd.DataFrame({"item": item, "annotator": np.arange(len(item)) % 5, "label": label})
    checked = np.where(np.arange(300) < 40, truth, np.nan)
    model = TRevisionClassifier("linear").fit(inputs, votes=votes)
    model.consensus_.probabilities[:] = 1 / 3
    work()
    model.fit(inputs, votes=votes, corrections=checked)
    assert work() == (0, 0)
    assert_same(model, clone(model).fit(inputs, votes=votes, corrections=checked), inputs)


@pytest.mark.parametrize("change", ["cell", "label", "groups", "trusted", "seed", "prior", "none"])
def test_any_other_change_and_a_round_without_checked_rows_are_fitted_afresh(change, work):
    inputs, labels, truth = rings(120)
    model = TRevisionClassifier("linear").fit(inputs, labels)
    more = {"corrections": np.where(np.arange(120) < 20, truth, np.nan)}
    match change:
        case "cell":
            inputs[[5, 6], 0] = inputs[[6, 5], 0]
        case "label":
            labels[5] = (labels[5] + 1) % 3
        case "groups":
            more["groups"] = np.arange(120) // 2
        case "trusted":
            more["trusted"] = np.arange(120) > 100
        case "seed":
            model.set_params(random_state=1)
        case "prior":
            model.set_params(prior="none")
        case "none":
            more = {}
    work()
    model.fit(inputs, labels, **more)
    assert work()[1] == 1


def test_a_round_on_texts_takes_over_the_ngrams_until_a_text_changes(work, tmp_path):
    # The encoder knows none of these words, so only their characters tell them apart.
    rng, truth = np.random.default_rng(0), np.arange(200) % 2
    texts = [f"the {('zorp', 'quux')[own]} sat on q{rng.integers(10**4)}x here" for own in truth]
    checked = np.where(np.arange(200) < 20, truth, np.nan)
    model = TRevisionClassifier(encoder=write_bert(tmp_path / "bert")).fit(texts, truth)
    assert "ngrams" in model.learners_
    work()
    model.fit(texts, truth, corrections=checked)
    assert work() == (0, 0)
    assert_same(model, clone(model).fit(texts, truth, corrections=checked), texts)
    work()
    model.fit([texts[0].replace("zorp", "quux"), *texts[1:]], truth, corrections=checked)
    assert work() == (1, 1)


def test_weights_are_not_taken_over_into_other_coordinates(work, monkeypatch):
    inputs, labels, truth = rings(120)
    model = TRevisionClassifier("linear").fit(inputs, labels)
    usual, checked = coordinates.of, np.where(np.arange(120) < 20, truth, np.nan)
    monkeypatch.setattr(coordinates, "of", lambda x: usual(x)._replace(axes=-usual(x).axes))
    work()
    model.fit(inputs, labels, corrections=checked)
    assert work() == (0, 1)


def test_a_pickle_does_not_carry_the_kept_work(work):
    inputs, labels, truth = rings(120)
    model = pickle.loads(pickle.dumps(TRevisionClassifier("linear").fit(inputs, labels)))
    work()
    model.fit(inputs, labels, corrections=np.where(np.arange(120) < 20, truth, np.nan))
    assert work() == (1, 1)


def test_the_command_takes_the_work_from_the_cache_unless_that_is_damaged(work):
    frame, labels, checked = problem()
    frame.assign(label=labels).to_csv("data.csv", index=False)
    rows = np.flatnonzero(checked >= 0)
    answers = pd.DataFrame({"index": rows, "corrected_label": checked[rows].astype(int)})
    answers.to_csv("answers.csv", index=False)
    trev("check data.csv --label label --workdir first")
    work()
    trev("check data.csv --label label --corrections answers.csv --workdir second")
    assert work() == (0, 0)
    for file in Path("cache/rounds").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    trev("check data.csv --label label --corrections answers.csv --workdir fresh")
    assert min(work()) > 0
    for name in ("label_issues.csv", "transition.csv"):
        assert Path("second", name).read_bytes() == Path("fresh", name).read_bytes()


def test_the_cache_keeps_a_few_results_and_need_not_be_writable(monkeypatch):
    shelf, result = memo.InCache(), Stored({}, {"a": np.zeros(1)})
    for key in range(12):
        shelf.put("step", str(key), result)
    assert len(list(Path("cache/rounds").iterdir())) == 8
    Path("file").touch()
    monkeypatch.setenv("TREV_CACHE_DIR", "file/cache")
    shelf.put("step", "key", result)
    assert shelf.get("step", "key") is None
