"""Flags that are given twice, and answers that come in several files or in other spellings."""

import json
import re
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests import commands
from tests.commands import refused, rows, save_hugging_face, trev
from trev_jax import cli
from trev_jax.review import user_data, worklist_html, worklist_tasks
from trev_jax.review.worklist import Worklist
from trev_jax.runs import reviews, workdir
from trev_jax.runs.config import arguments, flags, keys

NAMES = np.array([*"abc"])
GIVEN = np.r_[0, 1, 2, 0, 1, 2, np.random.default_rng(0).integers(3, size=294)]
HEADER = "index,corrected_label,drop_row"


@pytest.fixture(autouse=True)
def table(in_scratch):
    frame = pd.DataFrame({"x": np.arange(300) * 7 % 300, "w": 1, "label": NAMES[GIVEN]})
    frame.to_csv("data.csv", index=False)
    return frame


def configured(line):
    return cli._config(cli._parser().parse_args(["check", *shlex.split(line)]))


def read(line, data="data.csv"):
    return user_data.read(reviews.files_of(configured(f"{data} {line}")))


def write(name, *lines):
    Path(name).write_text("\n".join(lines))


def decided(line, data="data.csv"):
    user = read(line, data)
    checked = np.flatnonzero(user.gold.classes >= 0)
    answers = dict(zip(checked.tolist(), NAMES[user.gold.classes[checked]], strict=True))
    return answers, np.flatnonzero(user.dropped).tolist()


def drawn(name, more="--size 40", data="data.csv"):
    """A new sample, answered as if every fifth row were wrong."""
    trev(f"audit {data} --out {name} {more}")
    index = (sample := rows(name))["index"].astype(int).to_numpy()
    return sample.assign(corrected_label=NAMES[(GIVEN[index] + (index % 5 == 0)) % 3])


def save(**frames):
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv", index=False)
    return " ".join(f"--audit {name}.csv" for name in frames)


def test_lists_are_joined_and_the_command_is_written_back():
    line = "d --ignore a,b --ignore c,a --audit 'x,y.csv' --audit z.csv --corrections c.csv"
    config = configured(f"{line} --encoder text --encoder eye --seed 1 --seed 1")
    assert (config.data.ignore, config.data.audit) == (("a", "b", "c"), ("x,y.csv", "z.csv"))
    assert (config.data.corrections, config.data.encoder, config.seed) == ("c.csv", "text,eye", 1)
    again = configured(reviews.command("check", config).removeprefix("trev check"))
    assert again.to_dict() == config.to_dict()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check d --label a --label b", "--label takes one value, and was given 'a' and 'b'"),
        ("fit d --votes a --votes b", "--votes takes one"),
        ("check d --max-wrong .1 --max-wrong .2", "--max-wrong takes one"),
        ("audit d --size 200 --size 5", "--size takes one"),
        ("predict m d --out a --out b", "--out takes one"),
        ("fit d --encoder a --encoder b --encoder c", "at most two"),
    ],
)
def test_two_values_for_one_are_refused(line, cause, capsys):
    assert cause in refused(line, capsys)


def test_config_keys_that_are_set_twice():
    def parse(*more):
        return flags.parse(arguments.Parser(), ["--config=custom", *more])[1]

    lists = [f"--config.data.{key}={name}" for key in ("text", "audit") for name in "ab"]
    assert parse(*lists).data.text == parse(*lists).data.audit == ("a", "b")
    assert parse("--config.data.audit=['a', 'b']").data.audit == ("a", "b")
    for more in (["--config.seed=1", "--config.seed=2"], ["--config=digits"]):
        with pytest.raises(ValueError, match="takes one value"):
            parse(*more)
    config = keys.own_data_config()
    config.data.corrections, config.data.audit = [Path("a"), "b"], ["c"]
    data = keys.complete(config).data
    assert (data.corrections, data.audit) == (("a", "b"), "c")


def test_a_workdir_remembers_all_its_files(monkeypatch):
    write("a.csv", HEADER, "0,b,")
    write("b.csv", HEADER, "1,,yes")
    with workdir.claim(
        Path("one"), configured("data.csv --corrections a.csv --corrections b.csv"), ""
    ):
        monkeypatch.chdir("one")
    user = user_data.read(reviews.files_of(workdir.own_config(Path())))
    assert user.gold.classes[0] == 1 and user.dropped[1] and user.stated.codes[1] == 1


def test_corrections_are_combined(table):
    write("a.csv", HEADER, "0,b,", "1,,yes", "2,a,", "999,,no")
    write("b.csv", HEADER, "2,A,", "3,c,no")
    both = "--corrections a.csv --corrections b.csv"
    assert decided(both) == ({0: "b", 2: "a", 3: "c"}, [1])
    write(
        "issues.csv",
        "index,given_label,predicted_label,is_label_issue,corrected_label",
        *("0,a,c,True,", "1,b,c,True,", "4,b,c,True,", "5,,a,False,"),
    )
    trev(f"export data.csv {both} --corrections issues.csv --accept --out new.csv")
    assert "".join(rows("new.csv")["label"][:5]) == "baccc"


def test_every_clash_is_listed(capsys):
    write("a.csv", HEADER, "0,b,", "1,,yes", "2,a,", "2,b,", "3,b,yes", "4,,x", "5,a,", "6,a,")
    write("b.csv", HEADER, "0,c,", "1,a,", "4,,no", "6,a,", "7,,yes")
    write("audit.csv", "index,corrected_label", "5,b", "6,a", "7,a")
    line = "check data.csv --corrections a.csv --corrections b.csv --audit audit.csv"
    assert [text.strip() for text in refused(line, capsys).splitlines()[1:]] == [
        "index 0: 'b' in a.csv, line 2; 'c' in b.csv, line 2",
        "index 1: drop in a.csv, line 3; 'a' in b.csv, line 3",
        "index 2: 'a' in a.csv, line 4; 'b' in a.csv, line 5",
        "index 3: 'b' in a.csv, line 6; drop in a.csv, line 6",
        "index 4: drop in a.csv, line 7; keep in b.csv, line 4",
        "index 5: 'b' in audit.csv, line 2; 'a' in a.csv, line 8",
    ]
    user = read("--corrections b.csv --audit audit.csv")
    assert user.dropped[7] and user.stated_gold.drawn[7]
    assert any("index 7, which your corrections drop" in note for note in user.notes)


@pytest.mark.parametrize(
    "lines",
    [
        ["Index,Corrected Label,Drop Row", "0,b,", "1,,Yes"],
        ["My review", "", "INDEX;corrected-label;DropRow?", "0;b;", "1;;x"],
        [f"{HEADER},Drop Row,Corrected Label", "0,,,,b", "1,,,yes,"],
        [f"{HEADER},Drop", "0,b,,", "1,,,yes"],
    ],
)
def test_columns_are_found_in_any_spelling(lines):
    write("a.csv", *lines)
    assert decided("--corrections a.csv") == ({0: "b"}, [1])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["index,corrected_label,To drop", "0,b,", "1,,yes"], "'To drop' that is not read"),
        (["index,corrected_label,Delete Row", "0,b,", "1,,x"], "'Delete Row' that is not read"),
        (["index,New Label,drop_row", "0,b,", "1,,yes"], "call it corrected_label"),
        (["index,corected_label,drop_row", "0,b,", "1,,yes"], "call it corrected_label"),
        (["index,corrected_label,Corrected Label", "0,b,b", "1,a,c"], "disagree, on line 3"),
    ],
)
def test_no_column_of_answers_is_passed_over(lines, cause):
    write("a.csv", *lines)
    with pytest.raises(ValueError, match=cause):
        read("--corrections a.csv")


def test_the_datas_own_columns_in_a_sample_are_no_answers(table):
    more = {"Drop Row": "yes", "Corrected Label": "a", "Label Quality": 1, "dropoff": 2}
    table.assign(**more).to_csv("data.csv", index=False)
    assert read(save(a=drawn("a.csv"))).gold.drawn.sum() == 40


def test_what_was_added_beside_an_earlier_answer_counts():
    for row in range(6):
        (folder := Path("photos", NAMES[row % 3])).mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), row).save(folder / f"{row}.png")
    write(
        "a.csv",
        "file,given_label,label_quality,corrected_label,drop_row",
        *("a/0.png,,,c,yes", "a/3.png,,,b,", "b/1.png,c,1.0,c,yes", "b/4.png,,,,yes"),
    )
    assert decided("--corrections a.csv", "photos") == ({0: "c", 1: "b"}, [2, 3])
    notes = " ".join(read("--corrections a.csv", "photos").notes)
    assert "brings back index 0." in notes and "drops index 2." in notes


@pytest.mark.parametrize("name", ["min.json", "min.csv", "full.json"])
def test_label_studios_latest_answer_counts_in_every_export(name):
    sample = drawn("a.csv", "--size 3")[["index", "audit_draw"]].to_dict("records")
    said = [(0, "b", "10:00:00.5Z"), (0, "a", "10:00:00Z"), (1, "c", "09:00:00Z")]
    said += [(1, "c", "11:00:00Z"), (2, "a", "09:00:00Z"), (2, None, "11:00:00Z")]
    flat, full = [], [{"data": task, "annotations": []} for task in sample]
    for number, (task, label, time) in enumerate(said):
        when = {"updated_at": f"2025-01-01T{time}"}
        flat.append(sample[task] | when | {"id": task, "annotation_id": number})
        flat[-1] |= {"corrected_label": label} if label else {}
        choice = {"from_name": "corrected_label", "type": "choices", "value": {"choices": [label]}}
        full[task]["annotations"].append(when | {"id": number, "result": [choice] * bool(label)})
    write("min.json", json.dumps(flat))
    write("full.json", json.dumps(full))
    save(min=pd.DataFrame(flat))
    expected = {int(task["index"]): label for task, label in zip(sample, "bca", strict=True)}
    assert decided(f"--audit {name}") == decided(f"--corrections {name}") == (expected, [])
    (note,) = (note for note in read(f"--audit {name}").notes if "latest" in note)
    assert re.findall(r"index (\d+)", note) == [sample[0]["index"]]


def test_no_class_is_a_variable_to_label_studio():
    classes = ["$50k", "<=US$5", "plain"]
    layout = worklist_tasks.configuration(Worklist("", classes, pd.DataFrame(), [], None))
    choices = list(ElementTree.fromstring(layout).iter("Choice"))
    assert [choice.get("alias", choice.get("value")) for choice in choices] == [
        *classes,
        "none of these",
        "can't tell",
    ]
    assert not any("$" in choice.get("value") for choice in choices)


@pytest.mark.parametrize(("names", "declared"), [("a,b,c", "c,a,b"), ("2,10,30", "30,2,10")])
def test_declared_classes_leave_the_columns_of_an_array_sorted(table, names, declared):
    table.assign(label=np.array(names.split(","))[GIVEN]).to_csv("data.csv", index=False)
    np.save("p.npy", np.eye(3)[GIVEN])
    save(p=pd.DataFrame(np.eye(3)[GIVEN], columns=["p", "q", "r"]))
    save(named=pd.DataFrame(np.eye(3)[GIVEN], columns=names.split(",")))
    for file in ("p.npy", "p.csv", "named.csv"):
        user = read(f"--classes {declared} --probabilities {file}")
        assert user.names == declared.split(",")
        assert (user.probabilities.argmax(axis=1) == user.given.codes).all()


def test_class_numbers_keep_their_meaning_where_the_file_names_them():
    save_hugging_face("d.parquet", {"x": range(300), "label": GIVEN}, [*"bca"])
    np.save("p.npy", np.eye(3)[GIVEN])
    write("a.csv", "index,given_label,corrected_label", "0,0,1", "1,1,2")
    user = read("--classes a,b,c --probabilities p.npy --corrections a.csv", "d.parquet")
    assert (user.probabilities.argmax(axis=1) == user.given.codes).all()
    assert NAMES[user.gold.classes[:2]].tolist() == ["c", "a"]


def test_parts_of_a_draw_and_other_draws_are_united():
    one, two = drawn("one.csv"), drawn("two.csv", "--size 60 --seed 1")
    blank = one.assign(corrected_label="")
    for files, expected in [
        ({"a": one[:15], "b": one[10:]}, [one]),
        ({"a": pd.concat([one[:9], blank[9:]]), "b": pd.concat([blank[:9], one[9:]])}, [one]),
        ({"a": blank, "b": one[["index", "corrected_label"]]}, [one]),
        ({"a": one, "b": two}, [one, two]),
        ({"a": one, "b": two.assign(corrected_label="")}, [one]),
        ({"a": one, "b": two[:9].drop(columns="audit_draw")}, [one]),
    ]:
        gold = read(save(**files)).gold
        assert gold.proven
        assert set(np.flatnonzero(gold.drawn)) == set(pd.concat(expected)["index"].astype(int))
    assert (gold.classes[two["index"][:9].astype(int)] >= 0).all()
    with pytest.raises(ValueError, match="30 rows of a draw of 60"):
        read(save(a=one, b=two[:30]))

    trev(f"audit data.csv {save(a=one, b=two)} --size 120 --out all.csv")
    whole = rows("all.csv")
    assert whole["index"].nunique() == 120 and (whole["corrected_label"] != "").sum() == 100
    assert read("--audit all.csv").gold.drawn.sum() == pd.concat([one, two])["index"].nunique()


@pytest.mark.parametrize("edited", ["a.csv", "a.xlsx"])
def test_a_kept_answer_can_be_corrected_in_one_file(edited, capsys):
    sample = drawn("a.csv", "--size 4").assign(corrected_label="a")
    sample.to_csv("audit_answers.csv", index=False)
    trev("audit data.csv --out a.csv --size 5")
    if edited == "a.csv":
        Path(edited).write_text(Path(edited).read_text().replace(",a,", ",b,", 1))
    else:
        form = pd.read_excel(edited, dtype=str)
        form.loc[0, "corrected_label"] = "b"
        form.to_excel(edited, index=False)
    trev("audit data.csv --out a.csv --size 6")
    assert (
        f"{sample['index'][0]} in {edited}, 'b' replaces the earlier 'a'" in capsys.readouterr().out
    )
    assert rows("a.csv")["corrected_label"].tolist() == [*"baaa", "", ""]
    trev("audit data.csv --out a.csv --size 7")
    assert rows("a.csv")["corrected_label"][0] == "b"
    # An answer that the row never had is somebody else's opinion.
    sample.assign(corrected_label=[*"caaa"]).to_csv("audit_answers.csv", index=False)
    assert "'c' in audit_answers.csv" in refused("audit data.csv --out a.csv --size 8", capsys)


def test_samples_of_ones_own_must_be_alike():
    def sample(index, wrong):
        return pd.DataFrame({"index": index, "corrected_label": NAMES[(GIVEN[index] + wrong) % 3]})

    first = sample(np.arange(0, 300, 3), np.arange(100) < 10)
    assert read(save(a=first, b=sample(np.arange(1, 300, 30), 0))).gold.drawn.sum() == 110
    gold = read(save(a=first, b=sample(np.arange(1, 300, 30), 1))).gold
    assert not gold.drawn.any() and (gold.classes >= 0).sum() == 110


def test_what_is_left_of_a_draw_gives_no_interval():
    sample = drawn("a.csv")
    easy = sample[sample["index"].astype(int) % 5 > 0]
    for edited, cause in [
        (easy.drop(columns="audit_draw"), f"{len(easy)} of at least"),
        (easy.assign(audit_draw=""), "lost their audit_draw"),
        (pd.concat([easy, easy])[:40], f"{len(easy)} rows of a draw of 40"),
        (sample.assign(**{"Drop Row": ["yes", *[""] * 39]}), "drops index"),
        (sample[["index", "corrected_label"]].assign(given_label="", drop_row=""), "of issues"),
    ]:
        with pytest.raises(ValueError, match=cause):
            read(save(a=edited))


def test_a_draw_belongs_to_its_data(table):
    audit = save(a=drawn("a.csv").replace({"c": "a"}))
    save(wider=table.assign(x=0, z=1), longer=pd.concat([table, table[:5]]))
    assert read(audit, "wider.csv").gold.proven and read(f"{audit} --unlabelled c").gold.proven
    # Sorted labels do not tell one table from another.
    save(train=table.assign(label=sorted(table["label"])))
    save(test=table.assign(label=sorted(table["label"]), w=2))
    of_train = save(b=drawn("b.csv", data="train.csv"))
    assert read(of_train, "train.csv").gold.proven
    without_c = save(c=drawn("c.csv", "--size 40 --unlabelled c").replace({"c": "a"}))
    assert read(f"{without_c} --unlabelled c").gold.proven
    for line, data in [(audit, "longer.csv"), (of_train, "test.csv"), (without_c, "data.csv")]:
        with pytest.raises(ValueError, match="other data"):
            read(line, data)


@pytest.mark.parametrize(
    "row",
    ["1,a,0.1,1.23457E+11,c", "1,b,1.0,123456789001,c"],
    ids=["rounded id", "corrected again"],
)
def test_corrections_after_a_spreadsheet_or_an_earlier_round(row, tmp_path):
    data = pd.DataFrame({"key": 123456789000 + np.arange(30), "x": 1.5, "label": list("bac") * 10})
    data.to_csv(tmp_path / "data.csv", index=False)
    (tmp_path / "list.csv").write_text(
        f"index,given_label,label_quality,key,corrected_label\n{row}\n"
    )
    assert commands.decided("list.csv", id="key") == ({1: 2}, [])


def test_an_audits_command_fits_the_method_and_holds_in_another_folder(monkeypatch):
    Path("eye").mkdir()
    config = configured("data.csv --encoder eye,some/id --model net.py:Net --method ce")
    origin = Path.cwd()
    with workdir.claim(Path("one"), config, ""):
        monkeypatch.chdir("one")
    trev("audit . --size 5")
    (line,) = worklist_html._data(Path("audit.html").read_text("utf-8"))["steps"]["commands"]
    again = configured(line.removeprefix("trev check"))
    assert again.data.encoder == f"{origin / 'eye'},some/id"
    assert (again.model.name, again.method) == (f"{origin / 'net.py'}:Net", "auto")
