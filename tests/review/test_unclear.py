"""The answer "can't tell", and answers that replace earlier ones, in files of every kind."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from tests.commands import refused, rows, trev
from tests.review.pages import CHECK, GIVEN, NAMES, TRUTH
from trev_jax.review import user_data

pytestmark = pytest.mark.usefixtures("data")


def read(audits=(), corrections=(), data="data.csv"):
    audits, corrections = list(map(Path, audits)), list(map(Path, corrections))
    return user_data.read(user_data.Files(Path(data), audits=audits, corrections=corrections))


def write(name, *lines):
    """Each line has an index, a label or "drop", and any answers so far."""
    cells = [
        (index, *(("", "yes") if said == "drop" else (said, "")), json.dumps(trail))
        for index, said, *trail in lines
    ]
    header = ["index", "corrected_label", "drop_row", "answers_so_far"]
    pd.DataFrame(cells, columns=header).to_csv(name, index=False)
    return name


def audit(*first):
    """Answers 20 drawn rows, the `first` ones as told, and returns their indices."""
    trev("audit one --size 20")
    index = (sample := rows("one/audit.csv"))["index"].astype(int).tolist()
    answers = [*first, *NAMES[TRUTH[index[len(first) :]]]]
    sample.assign(corrected_label=answers).to_csv("one/audit.csv", index=False)
    return index


def where(mask):
    return set(np.flatnonzero(mask))


def test_an_unclear_row_leaves_the_audit_whole_until_a_class_settles_it():
    index = audit("Can’t tell", "cannot tell")
    user = read(["one/audit.csv"])
    assert user.gold.proven and where(user.gold.sample) == set(index)
    assert where(user.gold.unclear) == set(index[:2]) and where(user.gold.known) == set(index[2:])

    more = write("c.csv", (index[0], "07"), (index[1], "drop"), (index[2], "can't tell"))
    later = read(["one/audit.csv"], [more])
    assert where(later.gold.drawn) == {index[0], *index[2:]} and not later.gold.unclear.any()
    assert where(later.stated_gold.unclear) == {index[1]} and later.stated_gold.sample.sum() == 20

    sample = rows("one/audit.csv")
    sample.replace("cannot tell", "").to_csv("blank.csv", index=False)
    with pytest.raises(ValueError, match=r"on 1 of its 20 rows.* or \"can't tell\""):
        read(["blank.csv"], [write("c.csv", (index[1], "07"))])
    sample.assign(corrected_label="can't tell").to_csv("none.csv", index=False)
    nothing = read(["none.csv"])
    assert where(nothing.gold.sample) == where(nothing.gold.unclear) == set(index)
    assert len({data.fingerprint() for data in (nothing, read([], ["none.csv"]), read())}) == 3


def test_a_class_of_that_name_stays_a_class():
    rows("data.csv").replace("café", "Can't tell").to_csv("other.csv", index=False)
    user = read([], [write("c.csv", (0, "can't tell"), (1, "cannot tell"))], "other.csv")
    assert user.names[user.gold.classes[0]] == "Can't tell" and where(user.gold.unclear) == {1}
    trev("check other.csv --probabilities probs.npy --corrections c.csv --workdir two")
    assert where(read([], ["two/label_issues.csv"], "other.csv").gold.unclear) == {1}


def test_unclear_rows_are_kept_by_every_list_and_keep_their_labels(capsys):
    index = audit("can't tell")
    trev("audit one --size 22")
    assert "Kept 20 answers" in capsys.readouterr().out
    for kept in ("one/audit.csv", "one/audit.xlsx"):
        assert where(read([kept]).gold.unclear) == {index[0]}
    book = openpyxl.load_workbook("one/audit.xlsx")
    (rule,) = book.active.data_validations.dataValidation
    assert rule.formula1.endswith("$5") and book["Classes"]["A5"].value == "can't tell"

    flagged = next(row for row in range(12) if row not in index)
    write("c.csv", (flagged, "can't tell"))
    trev(f"{CHECK} --audit one/audit.csv --corrections c.csv --workdir two")
    trev("tasks two")
    for kept in ("two/label_issues.csv", "two/review.xlsx", "two/tasks.json"):
        assert where(read([], [kept]).gold.unclear) == {index[0], flagged}
    listed = pd.read_excel("two/review.xlsx")
    assert not {index[0], flagged} & set(listed["index"][listed["likely_wrong"].notna()])
    trev("export data.csv --corrections two/label_issues.csv --accept --out new.csv")
    wrong = rows("new.csv")["label"].str.lstrip("'") != NAMES[TRUTH]
    assert where(wrong) == {flagged, index[0]} & where(GIVEN != TRUTH)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ([("07",), ("café", "07")], 2),
        ([("07",), ("café", "07"), ("07", "07", "café")], 0),
        ([("07", "07"), ("café", "07")], 2),
        ([("drop",), ("café", "(drop)")], 2),
        ([("07",), ("can't tell", "07")], -1),
        ([("07",), ("café",), ("café", "07", "café", "café")], 2),
        ([("07",), ("café", "07"), ("=1+1", "07")], "'café' in 1.csv, line 2; '=1\\+1' in 2.csv"),
        ([("07", "café"), ("café", "07")], "disagree"),
        ([("07",), ("=1+1",), ("café", "07")], "'=1\\+1' in 1.csv"),
    ],
)
def test_an_answer_replaces_only_those_that_its_line_had(lines, expected):
    files = [write(f"{number}.csv", (20, *line)) for number, line in enumerate(lines)]
    for order in (files, files[::-1])[: 1 if isinstance(expected, str) else 2]:
        if isinstance(expected, str):
            with pytest.raises(ValueError, match=expected):
                read([], order)
        else:
            user = read([], order)
            assert user.gold.classes[20] == expected and not user.dropped.any()
            assert any("index 20 were changed later" in note for note in user.notes)


def test_an_audits_answer_can_be_changed_in_the_next_rounds_spreadsheet(capsys):
    first, second, *_ = audit("07", "07")
    trev(f"{CHECK} --audit one/audit.csv --workdir two")
    listed = pd.read_excel("two/review.xlsx", dtype=str).set_index("index")
    listed.loc[str(first), "corrected_label"], listed.loc[str(second), "drop_row"] = "café", "yes"
    listed.to_excel("edited.xlsx")
    user = read(["one/audit.csv"], ["edited.xlsx"])
    assert user.stated_gold.classes[[first, second]].tolist() == [2, 0] and user.dropped[second]
    assert user.stated_gold.drawn.sum() == 20
    assert any(f"changed the audit's answers to index {first}." in note for note in user.notes)

    listed.assign(answers_so_far="café").to_excel("edited.xlsx")
    assert "Empty that cell" in refused(f"{CHECK} --corrections edited.xlsx", capsys)
