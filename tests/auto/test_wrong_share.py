"""The range of wrong labels, and saying no more than can be known."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

from benchmarks import cases, leaderboard, noise_estimate_speed
from trev_jax import TRevisionClassifier, cli, estimate_noise
from trev_jax.noise import matrices
from trev_jax.report import claims

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def problem(distance, rate, size=600):
    rng = np.random.default_rng(0)
    split = cases.gaussians(rng, size, distance=distance)
    return split.inputs, cases.corrupt(split.truth, matrices.symmetric(4, rate), rng), split.truth


def with_a_consistent_mistake():
    """Most of one end of class 0 is labelled 1, beside some slips."""
    inputs, labels, truth = problem(3.0, 0.05)
    taken = (truth == 0) & (inputs[:, 5] > -0.3) & (np.arange(600) % 5 > 0)
    return inputs, np.where(taken, 1, labels), truth


def test_classes_that_lie_apart_give_a_narrow_range_that_is_saved(tmp_path):
    inputs, labels, truth = problem(4.0, 0.2, 2000)
    with warnings.catch_warnings(action="error"):
        model = TRevisionClassifier("linear").fit(inputs, labels)
    low, high = model.wrong_share_range_
    assert low < (labels != truth).mean() < high < low + 0.08
    assert low <= model.wrong_share_ <= high
    model.save(tmp_path / "model")
    assert TRevisionClassifier.load(tmp_path / "model").wrong_share_range_ == (low, high)


def test_overlap_gives_a_wide_range_and_a_gate_that_does_not_pass(tmp_path, capsys):
    inputs, labels, _ = problem(0.8, 0)
    pd.DataFrame(inputs).add_prefix("x").assign(label=labels).to_csv(
        tmp_path / "a.csv", index=False
    )
    workdir = tmp_path / "run"
    with pytest.raises(SystemExit, match="3"):
        cli.main(["check", str(tmp_path / "a.csv"), "--max-wrong=0.1", f"--workdir={workdir}"])
    printed, results = capsys.readouterr().out, json.loads((workdir / "results.json").read_text())
    low, high = results["wrong_share_range"]
    assert results["num_label_issues"] == low == 0 and high > 0.1

    headline = f"Wrong labels: none to {high:.1%}, if mistakes depend only on the class."
    page = (workdir / "report.html").read_text()
    assert headline in printed and f'"headline">{headline}' in page
    assert f"But the data allow up to {high:.2%}. To decide" in printed
    assert f"trev audit {workdir} --size 200" in printed
    for text in (printed, page):
        assert "cannot tell overlap" in text and "Agreement with the given labels" in text
        assert "% likely wrong" not in text and "Accuracy on held-out rows" not in text


@pytest.mark.parametrize("audited", [False, True])
def test_the_gate_passes_only_if_the_whole_range_is_within_its_limit(audited):
    results = {"wrong_share": 0.01, "wrong_share_range": (0, 0.04), "checked": {"audited": 200}}
    results |= {"workdir": "run", "num_examples": 700, "num_unlabelled": 100}
    results["wrong_share_interval"] = (0, 0.04) if audited else None
    passed, verdicts = zip(*(claims.gate(results, own) for own in (0.04, 0.03, 0.005)), strict=True)
    assert passed == (True, False, False)
    assert [own.partition(":")[0] for own in verdicts] == ["Passed", "Not passed", "Failed"]
    assert ("once, to about 600 rows" if audited else "trev audit run --size 200") in verdicts[1]
    results["checked"]["audited_unclear"] = 20
    assert ("settle the 20 answers" in claims.gate(results, 0.03)[1]) == audited


def test_with_an_audit_the_headline_is_its_estimate():
    inputs, labels, truth = with_a_consistent_mistake()
    audit = np.where(np.random.default_rng(0).permutation(600) < 150, truth, np.nan)
    model = TRevisionClassifier("linear").fit(inputs, labels, audit=audit)
    low, high = model.wrong_share_interval_
    assert model.wrong_share_range_ == (low, high)
    assert low + 0.01 < model.wrong_share_ < high - 0.01
    assert low < (labels != truth).mean() < high


def test_accepting_suggestions_unread_lifts_neither_accuracy_nor_flags():
    inputs, labels, _ = problem(1.5, 0)
    before = TRevisionClassifier("linear").fit(inputs, labels)
    issues = before.label_issues_
    accepted = issues["suggested_label"].where(issues["label_quality"].rank() <= 20)
    after = TRevisionClassifier("linear").fit(inputs, labels, corrections=accepted)
    assert after.held_out_accuracy_ == pytest.approx(before.held_out_accuracy_)
    assert after.held_out_agreement_ == before.held_out_agreement_
    assert after.label_issues_["is_label_issue"][accepted.isna()].mean() < 0.01


def test_a_review_from_the_top_teaches_how_wrong_the_next_rows_are():
    inputs, labels, truth = problem(1.5, 0.2, 500)
    model = TRevisionClassifier("linear").fit(inputs, labels)
    checked = model.label_issues_["label_quality"].rank().to_numpy() <= 40
    model.fit(inputs, labels, corrections=np.where(checked, truth, np.nan))
    chances = 1 - model.label_issues_["label_quality"].to_numpy()[~checked]
    worst = np.argsort(-chances)[:40]
    assert 1 / 1.5 < chances[worst].sum() / (labels != truth)[~checked][worst].sum() < 1.5


@pytest.mark.parametrize(("values", "kept"), [(2, 0.65), (2, 0.75), (3, 0.6), (4, 0.55)])
def test_a_category_that_only_hints_at_the_class_causes_no_flags(values, kept):
    rng = np.random.default_rng(0)
    kind = rng.integers(values, size=1000)
    labels = cases.corrupt(kind, matrices.symmetric(values, 1 - kept), rng)
    frame = pd.DataFrame({"kind": np.array(list("abcd"))[kind], "other": rng.normal(size=1000)})
    model = TRevisionClassifier().fit(frame, labels)
    assert not model.label_issues_["is_label_issue"].any()
    low, high = model.wrong_share_range_
    assert low == 0 and high > 0.9 * (1 - kept)


@pytest.mark.parametrize("extra", ["a typo", "an empty class"])
def test_a_label_that_hardly_occurs_does_not_hide_the_noise(extra):
    rng = np.random.default_rng(1)
    split = cases.gaussians(rng, 300, classes=3, distance=3.0)
    labels = cases.corrupt(split.truth, matrices.symmetric(3, 0.2), rng)
    labels[0] = 3 if extra == "a typo" else labels[0]
    model = TRevisionClassifier("linear", classes=np.arange(4)).fit(split.inputs, labels)
    assert model.wrong_share_ > 0.6 * (labels != split.truth).mean()


def test_a_few_slips_in_a_small_easy_table_are_found():
    truth = np.arange(100) % 2
    inputs = 5 * np.eye(2, 4)[truth] + np.random.default_rng(0).normal(size=(100, 4))
    model = TRevisionClassifier("linear").fit(inputs, truth ^ (np.arange(100) < 6))
    assert np.flatnonzero(model.label_issues_["is_label_issue"]).tolist() == list(range(6))


@pytest.mark.parametrize("field", ["corrections", "trusted"])
def test_once_every_row_is_checked_the_range_is_a_point(field):
    inputs, labels, truth = problem(1.5, 0.2 * (field == "corrections"), 300)
    checked = truth if field == "corrections" else np.ones(300, bool)
    model = TRevisionClassifier("linear").fit(inputs, labels, **{field: checked})
    assert model.wrong_share_range_ == pytest.approx([(labels != truth).mean()] * 2)


def test_with_few_rows_a_class_the_range_allows_for_pair_noise():
    rng, truth, transition = np.random.default_rng(0), np.arange(380) % 20, matrices.pair(20, 0.3)
    found = estimate_noise(cases.corrupt(truth, transition, rng), 0.98 * transition[truth] + 0.001)
    assert found.wrong_share_range[1] > 0.3


def test_the_exact_probabilities_of_many_noisy_classes_show_their_noise():
    case = noise_estimate_speed.probabilities(4000, 250)
    found = estimate_noise(case.labels, case.split.inputs)
    assert (
        leaderboard.f1(found.label_issues["is_label_issue"], case.labels != case.split.truth) > 0.9
    )
