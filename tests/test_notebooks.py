"""Results as a notebook shows them, their plots, and the summary of the data's health."""

import html
import json
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests import problems
from tests.commands import in_scratch, trev  # noqa: F401
from trev_jax import TRevisionClassifier, consensus, estimate_noise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DATA, TRUTH = problems.blobs(size=300)
NAMES = np.array(["<b>x</b>", "$\\nocommand$", "z"])


@pytest.fixture(autouse=True)
def figures():
    plt.switch_backend("agg")
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def page_of(result):
    (text,) = re.fullmatch(
        r'<iframe sandbox [^>]*srcdoc="([^"]*)"></iframe>', result._repr_html_()
    ).groups()
    return html.unescape(text)


def test_each_result_shows_the_report_under_its_own_names():
    model = TRevisionClassifier("linear")
    assert "sk-container" in model._repr_html_()
    model.fit(DATA.inputs, NAMES[DATA.labels])
    assert model._repr_mimebundle_()["text/html"] == model._repr_html_()
    voted = consensus(NAMES[np.c_[DATA.labels, TRUTH, TRUTH]])
    found = estimate_noise(NAMES[DATA.labels], model.predict_proba(DATA.inputs))
    for result, name in ((model, "label_issues_"), (found, "label_issues"), (voted, "annotators")):
        page = page_of(result)
        assert f"<code>{name}</code>" in page and ".csv</code>" not in page
        assert "The data's health" in page and "&lt;b&gt;x" in page and "<b>x" not in page

    model.save("model.safetensors")
    loaded = TRevisionClassifier.load("model.safetensors")
    assert "sk-container" in loaded._repr_html_() and loaded.plot_transition().images
    with pytest.raises(ValueError, match="does not know its rows"):
        loaded.plot_examples(DATA.inputs)


def test_the_plots_draw_on_given_axes_or_on_new_ones():
    audit = np.where(np.isnan(problems.audit(TRUTH, 100)), None, NAMES[TRUTH])
    model = TRevisionClassifier("linear").fit(DATA.inputs, NAMES[DATA.labels], audit=audit)
    _, (left, right) = plt.subplots(1, 2)
    assert model.plot_transition(left) is left and model.plot_effort(ax=right) is right
    assert_array_equal(left.images[0].get_array(), model.transition_)
    assert [label.get_text() for label in left.get_yticklabels()] == model.classes_.tolist()
    for rows, wrong in right.lines[0].get_xydata():
        assert rows == len(model.rows_to_check(wrong))

    worst = model.label_issues_.nsmallest(5, "label_quality")["index"].tolist()
    pictures = np.random.default_rng(0).permuted(np.tile(np.arange(16), (300, 1)), axis=1)
    axes = model.plot_examples(pictures.reshape(-1, 4, 4), 5)
    assert_array_equal(axes[0, 4].images[0].get_array().ravel(), pictures[worst[4]] / 15)
    texts = [f"$ row {row} $" for row in range(300)]
    for X in (texts, pd.DataFrame({"a": texts, "b": 0.5}, index=range(300, 0, -1))):
        axes = model.plot_examples(X, axes=plt.subplots(1, 2)[1])
        assert texts[worst[1]] in axes[1].texts[0].get_text()
    with pytest.raises(ValueError, match="X lacks the row"):
        model.plot_examples(texts[:2])
    with pytest.raises(ValueError, match="without an audit"):
        estimate_noise(DATA.labels, None).plot_effort()


def test_the_rates_of_tags_are_drawn():
    _, given, truth = problems.tagged(300)
    found = estimate_noise(
        given, None, audit=np.where(problems.audit(truth[:, 0], 100)[:, None] >= 0, truth, np.nan)
    )
    widths = [bar.get_width() for bar in found.plot_transition().patches]
    assert widths[:6] == sorted(found.transition[:, 1, 0], reverse=True)
    assert "How each tag goes wrong" in page_of(found)


def test_the_summary_counts_each_kind_of_problem():
    rng = np.random.default_rng(0)
    truth = np.r_[np.arange(600) % 4, [4] * 8]
    X = 1.5 * rng.normal(size=(5, 20))[truth] + rng.normal(size=(608, 20))
    X[:20], labels = 4 * rng.normal(size=(20, 20)), truth.copy()
    labels[100:160] = (labels[100:160] + 1) % 4
    X[[300, 304]] = X[200]
    table = pd.DataFrame(X).add_prefix("x").assign(code=labels * 7, label=labels)
    table.to_csv("data.csv", index=False)
    trev("check data.csv --model linear --workdir one")
    health = json.loads(Path("one/results.json").read_text())["health"]
    assert health["copies"] == {"count": 2, "examples": [300, 304]}
    assert health["leaking_columns"] == {"count": 1, "examples": ["code"]}
    assert health["thin_classes"] == {"count": 1, "examples": ["4"]}
    assert 14 <= health["no_class"]["count"] <= 20 and max(health["no_class"]["examples"]) < 20
    assert health["wrong_labels"]["count"] == pytest.approx(60, abs=4)

    unchecked = page_of(estimate_noise(labels, None))
    assert unchecked.count("not checked") == 3
