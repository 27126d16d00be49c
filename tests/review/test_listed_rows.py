"""Which rows a review lists, how it counts them, and how they look on a phone."""

import dataclasses
import io
import json
from pathlib import Path

import pandas as pd
import pytest

from tests.commands import rows, trev
from tests.review.pages import CHECK, NAMES, look, visit
from trev_jax.report.cards import Card
from trev_jax.review import issue_list, user_data, worklist, worklist_html, worklist_xlsx
from trev_jax.review.worklist import Earlier, Hint, NextSteps, Worklist
from trev_jax.runs import reviews, workdir


def listed(**roles):
    """The review of the first round, from its list of issues as that is now."""
    data = user_data.read(reviews.files_of(workdir.own_config(Path("one"))))
    source = dataclasses.replace(data.source, roles=data.source.roles | roles)
    data = dataclasses.replace(data, source=source)
    return worklist.of_issues(
        issue_list.read(Path("one/label_issues.csv"), data), data, NextSteps()
    )


def mark(*places):
    """Sets `to_check` on these lines as a spreadsheet would, and returns their indices."""
    issues = rows("one/label_issues.csv").assign(to_check="FALSE")
    issues.loc[list(places), "to_check"] = "TRUE"
    issues.to_csv("one/label_issues.csv", index=False)
    return issues["index"][list(places)].tolist()


def opened(tab, review):
    Path("page.html").write_text(worklist_html.render(review), "utf-8")
    visit(tab, "page.html")


def test_the_flagged_rows_end_where_the_report_says(data, tab):
    Path("c.csv").write_text("index,corrected_label\n0,can't tell\n")
    trev(f"{CHECK} --corrections c.csv --workdir two")
    visit(tab, "two/report.html")
    assert tab.inner_text("#flagged").startswith("12 of 240")
    visit(tab, "two/review.html")
    assert "Of the 12 flagged, 11 are first on this page and 1 is among" in tab.inner_text("#about")
    options = tab.locator("#by-class option").all_inner_texts()[1:]
    assert {option.partition(",")[0] for option in options} == {
        f"{name} ({'3 of ' * (name == '=1+1')}4 flagged" for name in NAMES
    }
    tab.select_option("#by-class", "café")
    assert "and 4 flagged and" in tab.inner_text("#progress")
    tab.keyboard.type("aaa")
    assert tab.inner_text("#position") == "Flagged row 4 of 4"
    assert tab.locator("#queue li:nth-child(5) #flags-end").count() == 1
    tab.keyboard.press("a")
    assert tab.inner_text("#position").startswith("The flagged rows have ended. This is 1 of")
    look(tab, "flags_end")


def test_a_target_chooses_the_rows(data, tab, monkeypatch):
    wanted = mark(0, 5, 100, 239)
    trev("tasks one")
    assert [
        task["data"]["index"] for task in json.loads(Path("one/tasks.json").read_text())
    ] == wanted
    monkeypatch.setattr(worklist, "_MAX_ROWS", 2)
    review = listed()
    assert review.rows["index"].tolist() == wanted and "reach the target" in review.about
    monkeypatch.setattr(worklist, "_MAX_TO_CHECK", 3)
    review = listed()
    assert review.rows["index"].tolist() == wanted[:3] and "other 1 wait" in review.about

    mark()
    opened(tab, review := listed())
    tab.keyboard.type("akcdu")
    assert tab.inner_text("#example") == "There is no row to check."
    assert "no more rows" in tab.inner_text("#about")
    assert pd.read_excel(io.BytesIO(worklist_xlsx.render(review))).empty


def test_the_labellers_confidence_is_a_hint(data):
    review = listed(confidence=pd.Series([0.25, None] * 120, name="p"))
    for index, hint in zip(review.rows["index"].astype(int), review.hints, strict=True):
        assert ("labeller's confidence 0.25" in hint.remarks) == (index % 2 == 0)


@pytest.mark.parametrize("blind", [False, True], ids=["review", "audit"])
def test_wide_rows_and_long_classes_can_be_read_on_a_phone(tab, blind):
    stem = "Home & Garden > Kitchen & Dining > Kitchen Appliance Accessories > "
    classes = [f"{stem}Filters of size {number} for coffee makers" for number in range(248)]
    cells = {f"months_since_the_last_purchase_in_store_{n}": str(n) for n in range(40)}
    cells = {"title": "A permanent filter of stainless steel, for eight to twelve cups"} | cells
    saved = pd.DataFrame({"index": range(3), "corrected_label": "", "drop_row": ""}).astype(str)
    hints = None if blind else [Hint(row, row + 1, 0.1, [], []) for row in range(3)]
    tab.set_viewport_size({"width": 360, "height": 740})
    opened(tab, Worklist("products.csv", classes, saved, [Card([], cells)] * 3, hints))
    look(tab, f"phone_{blind}")
    assert tab.locator("dd").first.bounding_box()["width"] > 280
    assert blind or classes[1] in tab.inner_text("#question")
    assert blind or tab.inner_text("#suggested") == "…1 for coffee makers"
    tab.click("#whole")
    assert tab.evaluate("$('example').scrollHeight <= $('example').clientHeight")
    tab.click("#whole")
    tab.click("#all-classes")
    assert tab.locator("#matches button").count() == 250
    look(tab, f"phone_classes_{blind}")
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    tab.get_by_text("size 247 for").click()
    assert classes[247] in tab.inner_text("#queue .done")


def test_a_page_finds_the_answers_that_a_browser_kept_for_an_earlier_release(tab):
    lines = pd.DataFrame({"index": ["0", "1"], "corrected_label": ["", "dog"]})
    review = Worklist("pets", ["cat", "dog"], lines[:1], [Card([], {})], [Hint(0, 1, 0.1, [], [])])
    earlier = {"earlier": lines[1:], "earlier_details": [Earlier(0, False, None)]}
    opened(tab, dataclasses.replace(review, **earlier, trails={1: (1,)}))
    kept = {"answers": {"0": -1}, "history": [["0", None]], "filed": {}}
    tab.evaluate(
        "(kept) => localStorage.setItem('trev_jax e99c9b152a957e4c', kept)", json.dumps(kept)
    )
    tab.reload()
    assert tab.inner_text("#queue .done") == "✓ dropped"
    tab.keyboard.press("u")
    assert tab.inner_text("#progress") == "0 of 1 judged"
