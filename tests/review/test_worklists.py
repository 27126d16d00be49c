"""The round of reviewing: the page in a real browser, the spreadsheet, and Label Studio."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from tests.commands import decided, refused, rows, trev
from tests.report.samples import HOSTILE
from tests.review.pages import (
    CHECK,
    GIVEN,
    NAMES,
    TRUTH,
    index_shown,
    look,
    run_shown,
    save,
    saved_labels,
    show,
    visit,
)
from trev_jax.report.cards import Card
from trev_jax.review import worklist_html
from trev_jax.review.worklist import Hint, NextSteps, Worklist


def test_only_a_deliberate_key_or_click_answers_a_row(tab):
    show(tab, ["lemon", "lime", "mandarin"], blind=False)
    tab.click("#by-confusion")
    tab.keyboard.type("lemon and")
    tab.keyboard.press("Escape")
    tab.select_option("#by-confusion", "")
    tab.focus("#by-class")
    tab.keyboard.type("mandarin")
    assert tab.inner_text("#progress") == "0 of 6 judged, and 2 match the filters"
    tab.keyboard.press("Enter")
    tab.keyboard.press("k")
    assert tab.inner_text("#progress").startswith("1 of 6")

    Path("other.html").write_text("<p>Elsewhere")
    visit(tab, "other.html")
    tab.go_back()
    assert (tab.input_value("#by-class"), tab.inner_text("#progress")) == ("", "1 of 6 judged")

    tab.dblclick("[data-key=a]")
    tab.keyboard.press("Space")
    assert tab.inner_text("#progress") == "2 of 6 judged"
    tab.focus("[data-key=k]")
    for _ in range(3):
        tab.keyboard.down("Enter")
    tab.keyboard.up("Enter")
    assert saved_labels(tab) == ["lime", "lime", "mandarin"]


def test_a_digit_gives_the_class_of_that_number(tab):
    show(tab, [*"0123"])
    tab.keyboard.type("1039")
    assert saved_labels(tab)[:4] == ["1", "0", "3", ""]
    show(tab, ["-1", "0", "1"])
    tab.keyboard.type("-1")
    tab.click("[data-class='1']")
    assert saved_labels(tab)[:2] == ["0", ""]
    assert worklist_html._keys([*"0123456789"]) == [*"0123456789"]
    assert worklist_html._keys(["3 stars", "1 star", "5 stars"]) == [*"315"]
    assert (
        worklist_html._keys(["other", "1", "3"]) == [*"213"]
        and worklist_html._keys(["10", "20"]) == []
    )


def test_an_answer_that_was_corrected_in_the_file_overrules_the_browsers(tab):
    show(tab, ["cat", "dog"], ["", "", ""])
    tab.keyboard.type("111")
    show(tab, ["cat", "dog"], ["dog", "cat", ""])
    assert tab.inner_text("#warning").endswith("had for index 0.")
    assert saved_labels(tab) == ["dog", "cat", "cat"]
    # A later answer on the page counts again, and Undo does not go back beyond the file's.
    tab.click("#queue li:nth-child(2) button")
    tab.keyboard.press("2")
    tab.reload()
    assert saved_labels(tab) == ["dog", "dog", "cat"]
    tab.keyboard.type("uuuu")
    assert saved_labels(tab) == ["dog", "cat", ""]
    # What the browser stored before it knew of the file's answers.
    tab.evaluate(
        """localStorage.setItem(data.key, '{"answers": {"0": 0, "2": 1}, "history": []}')"""
    )
    tab.reload()
    assert saved_labels(tab) == ["dog", "cat", "dog"]


def test_a_larger_audit_has_the_answers_that_the_page_saved(data, tab, capsys):
    trev("audit one --size 4")
    visit(tab, "one/audit.html")
    tab.keyboard.type("32")
    save(tab)
    tab.keyboard.type("1")
    rows("one/audit.csv")[::-1].to_csv("one/audit.csv", index=False)
    trev("audit one --size 6")
    assert "Kept 2 answers, from audit_answers.csv" in capsys.readouterr().out
    tab.reload()
    assert tab.inner_text("#progress") == "3 of 6 judged"
    tab.evaluate("localStorage.clear()")
    tab.reload()
    assert tab.inner_text("#progress") == "2 of 6 judged"
    assert rows("one/audit.csv")["corrected_label"].tolist() == ["", "", "'=1+1", "café", "", ""]


def test_the_whole_round_in_a_browser(data, tab):
    visit(tab, "one/report.html")
    against = tab.get_by_text("Against its label").all_inner_texts()
    assert against == ["Against its label: size"] * 12
    assert tab.evaluate(
        "[...document.querySelectorAll('dl')].every(e => e.scrollHeight <= e.clientHeight)"
    )
    look(tab, "report")
    tab.click(".next a")
    tab.wait_for_selector("#queue li")
    worst = rows("one/label_issues.csv")["index"].astype(int).tolist()
    assert index_shown(tab) == worst[0] and tab.locator("img").count() == 0
    assert f"onerror=alert(1)> row {worst[0]}" in tab.inner_text("#example")
    assert "200 least certain of 240" in tab.inner_text("#about")
    for key in "akdsd":
        tab.keyboard.press(key)
    tab.reload()
    tab.keyboard.press("u")
    assert index_shown(tab) == worst[4] and tab.inner_text("#progress") == "3 of 200 judged"
    tab.keyboard.type("/CAFE")
    look(tab, "review")
    tab.keyboard.press("Enter")

    tab.select_option("#by-annotator", "al")
    tab.select_option("#by-confusion", "café → =1+1")
    chosen = index_shown(tab)
    assert (chosen % 2, GIVEN[chosen]) == (1, 2)
    tab.click("[data-key=k]")
    save(tab)
    expected = {worst[0]: TRUTH[worst[0]], worst[1]: GIVEN[worst[1]], worst[4]: 2, chosen: 2}
    assert decided("corrections.csv") == (expected, [worst[2]])

    run_shown(tab, 1)
    fixed = rows("data_fixed.csv").set_index("key")["label"].str.lstrip("'")
    assert len(fixed) == 239 and f"k{worst[2]}" not in fixed
    assert fixed[f"k{worst[0]}"] == NAMES[TRUTH[worst[0]]]

    # The next round starts where this one ended, and its file holds both.
    run_shown(tab, 0, "--workdir", "two")
    visit(tab, "two/review.html")
    assert (following := index_shown(tab)) not in (*expected, worst[2])
    tab.keyboard.press("d")
    assert decided(save(tab)) == (expected, sorted([worst[2], following]))
    assert decided("two/label_issues.csv") == decided("two/review.xlsx") == (expected, [worst[2]])


def test_an_audit_of_pictures_is_blind_and_survives_an_extension(tab, capsys):
    for row in range(40):
        (folder := Path("photos", ("cat", "dog")[row % 2])).mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 30), 6 * row).save(folder / f"{row:02}.png")
    np.save("photos.npy", np.repeat([[0.8, 0.2], [0.2, 0.8]], 20, 0))
    trev("check photos --probabilities photos.npy --workdir pictures")
    trev("audit pictures --size 6")
    page = Path("pictures/audit.html").read_text()
    assert "cat/" not in page and '"given"' not in page.partition("</script>")[0]
    form = openpyxl.load_workbook("pictures/audit.xlsx").active
    assert [cell.value for cell in form[1]] == ["index", "picture", "corrected_label", "audit_draw"]
    assert len(form._images) == 6

    visit(tab, "pictures/audit.html")
    tab.keyboard.type("1212")
    look(tab, "audit")
    save(tab)
    assert "2 rows have no answer" in tab.inner_text("#warning")
    trev("audit pictures --size 8")
    tab.reload()
    assert tab.inner_text("#progress") == "4 of 8 judged"
    tab.keyboard.type("2222")
    save(tab)
    run_shown(tab, 0, "--workdir", "audited")
    truth = np.array([0, 1, 0, 1, 1, 1, 1, 1])
    wrong = (truth != rows("pictures/audit.csv")["index"].astype(int) // 20).sum()
    assert f"The audit found {wrong} in 8 random rows" in capsys.readouterr().out


def test_many_pictures_and_classes_draw_little_and_fit_a_phone(tab):
    classes = [*HOSTILE, *(f"class {number}" for number in range(100))][:100]
    card = Card.of(np.random.default_rng(0).integers(255, size=(24, 32, 3), dtype=np.uint8), 32)
    saved = pd.DataFrame({"index": range(2000), "corrected_label": "", "drop_row": ""}).astype(str)
    hints = [Hint(row % 100, (row + 1) % 100, 0.1, [classes[row % 9]], []) for row in range(2000)]
    worklist = Worklist(
        HOSTILE[0], classes, saved, [card] * 2000, hints, NextSteps(commands=["trev " + "x" * 200])
    )
    Path("many.html").write_text(worklist_html.render(worklist), "utf-8")
    visit(tab, "many.html")
    tab.set_viewport_size({"width": 360, "height": 740})
    for _ in HOSTILE:
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        tab.keyboard.press("a")
    assert tab.locator("img").count() <= 12 and tab.locator("bdi *").count() == 0
    tab.keyboard.type("/class 7")
    assert tab.locator("#matches button").all_inner_texts()[:2] == ["class 7", "class 70"]
    look(tab, "phone")


def test_the_lists_can_be_judged_in_a_spreadsheet(data, capsys):
    assert not Path("one/label_issues.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    first = rows("one/label_issues.csv").iloc[0]
    assert (
        f"row {first['index']}" in first["example_preview"] and first["columns_against"] == "size"
    )
    book = openpyxl.load_workbook("one/review.xlsx")
    header = [cell.value for cell in book.active[1]]
    assert header[:5] == ["index", "given_label", "suggested_label", "corrected_label", "drop_row"]
    assert {cell.value for cell in book.active["B"][1:]} == set(NAMES)
    assert all(cell.data_type != "f" for row in book.active for cell in row)
    book.active["D2"], book.active["D3"], book.active["E4"] = "Café", 7, "yes"
    book.save("one/review.xlsx")
    one, two, three = (int(book.active.cell(row, 1).value) for row in (2, 3, 4))
    assert decided("one/review.xlsx", id="key") == ({one: 2, two: 0}, [three])

    trev("audit one --size 5")
    book = openpyxl.load_workbook("one/audit.xlsx")
    assert "label" not in [cell.value for cell in book.active[1]]
    book.active["B2"] = "café"
    book.save("one/audit.xlsx")
    trev("audit one --size 7")
    assert rows("one/audit.csv")["corrected_label"].tolist() == ["café", *[""] * 6]
    assert openpyxl.load_workbook("one/audit.xlsx").active["B2"].value == "café"
    book.active["B2"] = "07"
    book.save("one/audit.xlsx")
    sample = Path("one/audit.csv")
    sample.write_bytes(sample.read_bytes().replace("café".encode(), b"'=1+1"))
    assert "'=1+1' in one/audit.csv, line 2; '07' in one/audit.xlsx" in refused(
        "audit one --size 9", capsys
    )


def test_an_audit_leaves_other_files_of_its_name_alone(data):
    for name in ("mine.html", "mine.xlsx"):
        Path(name).write_text("mine")
    trev("audit one --size 5 --out mine.csv")
    assert Path("mine.html").read_text() == Path("mine.xlsx").read_text() == "mine"


def choice(name, value, **more):
    result = {"from_name": name, "to_name": "shown_text", "type": "choices"}
    return {"result": [result | {"value": {"choices": [value]}}], **more}


def test_label_studio_there_and_back(data, capsys):
    trev("tasks one")
    tasks, layout = (
        json.loads(Path("one/tasks.json").read_text()),
        ElementTree.parse("one/tasks.xml"),
    )
    assert [element.get("value") for element in layout.iter("Choice")] == [
        *NAMES,
        "none of these",
        "can't tell",
        "drop",
    ]
    needed = {
        element.get("value")[1:] for element in layout.iter() if element.get("value", "")[:1] == "$"
    }
    assert needed and all(needed <= set(task["data"]) for task in tasks)
    one, two = (int(task["data"]["index"]) for task in tasks[:2])
    late, early = {"updated_at": "2024-02"}, {"updated_at": "2024-01"}
    tasks[0]["annotations"] = [
        choice("corrected_label", "07", **late),
        choice("corrected_label", "café", **early),
    ]
    tasks[1]["annotations"] = [choice("drop_row", "drop")]
    tasks[2]["annotations"] = [choice("corrected_label", "07", was_cancelled=True)]
    Path("export.json").write_text(json.dumps(tasks[:3]))
    assert decided("export.json") == ({one: 0}, [two])
    flat = tasks[0]["data"] | {"id": 1, "annotation_id": 5, "corrected_label": "07"}
    Path("min.json").write_text(json.dumps([flat]))
    pd.DataFrame([flat]).to_csv("export.csv", index=False)
    assert decided("min.json") == decided("export.csv") == ({one: 0}, [])

    trev("audit one --size 20")
    trev("tasks one --audit one/audit.csv")
    tasks = json.loads(Path("one/audit_tasks.json").read_text())
    assert not any(task["data"]["shown_hint"] or "given_label" in task["data"] for task in tasks)
    for task in tasks:
        task["annotations"] = [choice("corrected_label", NAMES[TRUTH[int(task["data"]["index"])]])]
    Path("export.json").write_text(json.dumps(tasks))
    trev(f"{CHECK} --audit export.json --workdir two")
    assert "in 20 random rows" in capsys.readouterr().out
    assert "never overwritten" in refused("tasks one", capsys)


@pytest.mark.parametrize("without", [["key"], ["row_key"]])
def test_corrections_follow_their_rows_when_the_data_loses_one(data, without):
    listed = rows("one/label_issues.csv").drop(columns=without)
    listed.loc[listed["index"].isin(["5", "8"]), "corrected_label"] = "07"
    listed.to_csv("list.csv", index=False)
    rows("data.csv")[1:].to_csv("short.csv", index=False)
    assert decided("list.csv", "short.csv") == ({4: 0, 7: 0}, [])
    rows("data.csv")[6:].to_csv("short.csv", index=False)
    with pytest.raises(ValueError, match=r"line \d+.*(is gone|an id that)"):
        decided("list.csv", "short.csv")


def test_data_that_changed_in_every_row_needs_the_id(data):
    listed = rows("one/label_issues.csv")
    listed.loc[listed["index"] == "5", "corrected_label"] = "07"
    rows("data.csv")[1:].assign(more=1).to_csv("other.csv", index=False)
    listed.to_csv("list.csv", index=False)
    assert decided("list.csv", "other.csv") == ({4: 0}, [])
    listed.drop(columns="key").to_csv("list.csv", index=False)
    with pytest.raises(ValueError, match="has changed since"):
        decided("list.csv", "other.csv")
    rows("data.csv").replace({"key": {"k5": "edited"}}).to_csv("other.csv", index=False)
    assert decided("list.csv", "other.csv") == ({5: 0}, [])
    listed[:0].to_csv("list.csv", index=False)
    assert decided("list.csv") == ({}, [])


def test_corrections_as_people_save_them(data, capsys):
    Path("list.csv").write_bytes("index;corrected_label\n3;café\n".encode("cp1252"))
    shutil.copy("data.csv", "utf8.csv")
    Path("data.csv").write_bytes(Path("data.csv").read_text("utf-8").encode("cp1252"))
    export = "export data.csv --encoding cp1252 --corrections"
    trev(f"{export} list.csv --out a.csv")
    assert pd.read_csv("a.csv", encoding="cp1252")["label"][3] == "café"
    trev(f"{export} one/label_issues.csv --out b.csv")
    assert "has no corrections" in capsys.readouterr().err
    Path("list.csv").write_text("index,corrected_label\n3,07\n\n9,cafe\n")
    assert "line 4 (index 9) has a corrected_label that is not a class: 'cafe'" in refused(
        f"{export} list.csv --out c.csv", capsys
    )
