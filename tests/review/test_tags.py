"""Several tags a row on the command line: files of every form, the pages, audits and export."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tests import problems
from tests.commands import read, refused, rows, trev
from tests.review.pages import index_shown, look, open_files, run_shown, save, visit

NAMES = np.array(["=red", "big, heavy", "café", "round"])
X, GIVEN, TRUTH = problems.tagged(300, len(NAMES))
FEATURES = pd.DataFrame(X.round(3)).add_prefix("x")
EACH = " ".join(f"--tags t{number}" for number in range(len(NAMES)))


def joined(matrix, mark=";"):
    return [mark.join(NAMES[row]) for row in matrix]


def lists(matrix):
    return [NAMES[row].tolist() for row in matrix]


def columns(yes, no):
    return {f"t{n}": pd.Series(np.where(tag, yes, no).tolist()) for n, tag in enumerate(GIVEN.T)}


def write(name, **more):
    frame = FEATURES.assign(**more)
    writers = {
        ".csv": lambda: frame.to_csv(name, index=False),
        ".jsonl": lambda: frame.to_json(name, orient="records", lines=True),
        ".parquet": lambda: frame.to_parquet(name),
        ".xlsx": lambda: frame.to_excel(name, index=False),
    }
    writers[Path(name).suffix]()


def matrix_in(path, names=("tags",), **layout):
    given = read(path, tags=names, **layout).labels()
    return given.tags.matrix(given.codes)


@pytest.fixture
def first():
    write("data.csv", tags=joined(GIVEN))
    trev("fit data.csv --tags tags --model linear --workdir one")


@pytest.mark.parametrize(
    ("name", "out", "more"),
    [
        ("a.csv", "b.csv", {"tags": joined(GIVEN)}),
        ("a.csv", "b.parquet", {"tags": joined(GIVEN, " | ")}),
        ("a.csv", "b.csv", {"tags": lists(GIVEN)}),
        ("a.xlsx", "b.xlsx", {"tags": [json.dumps(row) for row in lists(GIVEN)]}),
        ("a.jsonl", "b.jsonl", {"tags": lists(GIVEN)}),
        ("a.parquet", "b.parquet", {"tags": lists(GIVEN)}),
        ("a.parquet", "b.csv", {"tags": lists(GIVEN)}),
        ("a.parquet", "b.parquet", {"tags": [*map(np.flatnonzero, GIVEN)]}),
        ("a.csv", "b.csv", columns("x", "")),
        ("a.csv", "b.jsonl", columns("Yes", "No")),
        ("a.xlsx", "b.xlsx", columns(1, 0)),
        ("a.xlsx", "b.xlsx", columns("x", None)),
        ("a.jsonl", "b.jsonl", columns(True, False)),
        ("a.parquet", "b.parquet", columns(True, False)),
        ("a.parquet", "b.parquet", columns(1.0, None)),
    ],
)
def test_every_form_is_read_and_exported_as_it_is(name, out, more, capsys):
    write(name, **more)
    assert_array_equal(matrix_in(name, tuple(more)), GIVEN)
    known = read(name, tags=tuple(more)).labels().tags.tags.astype(str)
    answers = [";".join(known[row][::-1]).upper() or "no tags" for row in ~GIVEN[:30]]
    pd.DataFrame({"index": range(31), "corrected_label": [*answers, ""]}).assign(
        drop_row=[""] * 30 + ["yes"]
    ).to_csv("c.csv", index=False)
    trev(
        f"export {name} {EACH if len(more) > 1 else '--tags tags'} --corrections c.csv --out {out}"
    )
    assert "30 of 300 labels changed and 1 rows dropped" in capsys.readouterr().out
    assert_array_equal(matrix_in(out, tuple(more)), np.r_[~GIVEN[:30], GIVEN[31:]])
    if out == "b.parquet" and name == "a.parquet":
        assert pd.read_parquet(out).dtypes.equals(pd.read_parquet(name).dtypes)
    if out == "b.csv" and name == "a.csv":
        assert Path(out).read_text().splitlines()[31:] == Path(name).read_text().splitlines()[32:]


@pytest.mark.parametrize(
    ("cells", "answer", "written"),
    [
        (["[ui];[bug]", "[a b]", "x"], "x;[bug];[ui]", "[ui];[bug];x"),
        (["[3, 2]", "[0]", "[]"], "0;2;3", "[3, 2, 0]"),
        (["{'b', 'a'}", "{'c'}", "set()"], "c;b", '["b", "c"]'),
        (["60 ℃;m²", "x", ""], "x;m²", "m²;x"),
        (["Smith, J.", "Lee", ""], "Lee;J.;Smith", "Smith, J., Lee"),
    ],
)
def test_a_corrected_cell_keeps_its_form_and_order(cells, answer, written):
    write("a.csv", tags=cells * 100)
    pd.DataFrame({"index": [0], "corrected_label": answer}).to_csv("c.csv", index=False)
    trev("export a.csv --tags tags --corrections c.csv --out b.csv")
    assert rows("b.csv")["tags"][0] == written


def test_a_changed_answer_in_an_opened_file_replaces_the_old_one(first, tab):
    line = {"index": [6], "corrected_label": "round"}
    pd.DataFrame(line).to_csv("a.csv", index=False)
    pd.DataFrame(line | {"corrected_label": "café", "answers_so_far": '["round"]'}).to_csv(
        "b.csv", index=False
    )
    visit(tab, "one/review.html")
    assert "disagree" not in open_files(tab, "a.csv", "b.csv")
    assert rows(save(tab))["corrected_label"].tolist() == ["café"]


def test_rows_that_nobody_tagged():
    write("a.csv", tags=["?", *joined(GIVEN[1:])])
    assert read("a.csv", tags=("tags",), unlabelled=("?",)).labels().codes[0] == -1
    write("b.csv", **{name: cells[1:] for name, cells in columns(1, 0).items()})
    assert np.flatnonzero(read("b.csv", tags=("t0", "t1")).labels().codes < 0).tolist() == [0]


def test_the_results_and_the_saved_model(first, capsys):
    results = json.loads(Path("one/results.json").read_text())
    assert results["classes"] == NAMES.tolist() and np.shape(results["transition"]) == (4, 2, 2)
    assert list(rows("one/transition.csv")) == ["tag", "forgotten", "added"]
    by_tag = pd.read_csv("one/tag_issues.csv")
    assert (GIVEN != TRUTH).any(1)[by_tag["index"]].mean() > 0.7
    assert "How each tag goes wrong" in Path("one/report.html").read_text()
    trev("predict one data.csv --all-classes")
    predicted = read("predictions.csv", tags=("predicted_label",)).labels()
    assert (predicted.tags.matrix(predicted.codes) == TRUTH).mean() > 0.88
    trev("export data.csv --tags tags --corrections one/label_issues.csv --accept --out b.csv")
    assert (matrix_in("b.csv") != TRUTH).sum() < 0.7 * (GIVEN != TRUTH).sum()

    trev("check data.csv --tags tags --probabilities predictions.csv --workdir two")
    assert len(rows("two/tag_issues.csv")) > 20
    assert "Label Studio does not go with" in refused("tasks one", capsys)
    assert "trev evaluate does not go with" in refused("evaluate one data.csv", capsys)


def test_an_audit_is_extended_and_gives_intervals_and_a_target(first, capsys):
    for size in (60, 100):
        trev(f"audit one --size {size}")
        sample = rows("one/audit.csv")
        assert (sample["corrected_label"] != "").sum() == (
            size == 100
        ) * 60 and "tags" not in sample
        answers = [
            cell or "none of these" for cell in joined(TRUTH[sample["index"].astype(int)], "; ")
        ]
        blank = sample["corrected_label"] == ""
        sample.loc[blank, "corrected_label"] = np.array(answers)[blank]
        sample.to_csv("one/audit.csv", index=False)
    line = "check data.csv --tags tags --model linear --audit one/audit.csv"
    trev(f"{line} --target-wrong 0.1 --workdir two")
    results = json.loads(Path("two/results.json").read_text())
    low, high = results["wrong_share_interval"]
    assert results["checked"]["audited"] == 100 and low < (GIVEN != TRUTH).any(1).mean() < high
    assert 0 < results["rows_to_check"]["count"] < 200
    assert "forgotten_low" in rows("two/transition.csv")
    sample.assign(corrected_label="round;blue").to_csv("one/audit.csv", index=False)
    assert "line 2 has 'round;blue' in corrected_label" in refused(line, capsys)


def test_other_answers_make_another_run():
    write("data.csv", tags=joined(GIVEN & (GIVEN.sum(1) < 3)[:, None]))
    for answer in (NAMES[:3], NAMES[1:]):  # No row has either set.
        pd.DataFrame({"index": [0], "corrected_label": ";".join(answer)}).to_csv(
            "c.csv", index=False
        )
        trev("check data.csv --tags tags --model linear --corrections c.csv")
    assert len(list(Path("runs").iterdir())) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--tags tags --label t0", "--label does not go with"),
        ("--tags tags --annotator t0", "--annotator does not go with"),
        ("--tags tags --method ce", "The method ce does not go with"),
        ("--tags tags --by t0", "by does not go with"),
        ("--tags t0", "Name the column of each tag"),
        ("--tags t0,x0", "'x0' holds"),
        ("--tags tags --classes round,café", "and the known tags are 'round', 'café'"),
    ],
)
def test_bad_flags_are_refused(flags, message, capsys):
    write("a.csv", tags=joined(GIVEN), **columns(1, 0))
    assert message in refused(f"check a.csv {flags}", capsys)


def test_the_page_takes_suggestions_and_new_sets_through_two_rounds(first, tab):
    visit(tab, "one/review.html")
    look(tab, "tags")
    issues, seen = rows("one/label_issues.csv").set_index("index"), []
    for keys in ("a", "k", "1234t", "d"):
        seen.append(index_shown(tab))
        for key in keys:
            tab.keyboard.press(key)
    seen.append(index_shown(tab))
    tab.fill("#search", "cafe")
    tab.keyboard.press("Enter")
    tab.click("#tags button:has-text('round')")
    tab.click("[data-key=t]")
    tab.reload()
    name = save(tab)
    expected = GIVEN.copy()
    expected[seen[0]] = np.isin(
        NAMES, issues["suggested_label"][str(seen[0])].lstrip("'").split(";")
    )
    expected[seen[2]] ^= True
    expected[seen[4], 2:] ^= True
    run_shown(tab, 1)
    assert_array_equal(matrix_in("data_fixed.csv"), np.delete(expected, seen[3], 0))

    run_shown(tab, 0, "--workdir", "two")
    visit(tab, "two/review.html")
    assert "has 5 answers" in open_files(tab, name) and not tab.is_visible("[data-view=disputes]")
    tab.click("[data-view=earlier]")
    while index_shown(tab) != seen[2]:
        tab.keyboard.press("ArrowRight")
    tab.keyboard.press("k")
    save(tab)
    run_shown(tab, 1)
    assert_array_equal(matrix_in("data_fixed_2.csv")[seen[2] - (seen[3] < seen[2])], GIVEN[seen[2]])


def test_an_audits_page_shows_no_tags_of_the_data(first, tab):
    trev("audit one --size 3")
    visit(tab, "one/audit.html")
    assert not tab.locator("#tags [aria-pressed=true]").count()
    for key in "14ttc":
        tab.keyboard.press(key)
    assert rows(save(tab))["corrected_label"].tolist() == ["'=red;round", "(no tags)", "can't tell"]
