"""An audit of pictures shows no path that gives a label away."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import Image

from tests.commands import decided, rows, trev
from trev_jax.files.source import Layout
from trev_jax.review import user_data

LABELS = np.repeat(["cat", "dog"], 10)


def write(pattern="photos/{label}/{row:02}.png"):
    """Each picture's shade is ten times its row."""
    paths = [pattern.format(label=label, row=row) for row, label in enumerate(LABELS)]
    for row, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 30), 10 * row).save(path)
    return paths


def judged(path="audit.csv"):
    """The sample, with the answers of a person who looks at the copies."""
    sample = rows(path)
    assert not sample.filter(regex="^(?!corrected|answers)").stack().str.contains("cat|dog").any()
    shades = [np.mean(Image.open(Path(path).parent / name)) for name in sample["picture_copy"]]
    seen = np.round(np.divide(shades, 10)).astype(int)
    assert sample.columns[-1] == "index"
    assert seen.tolist() == sample["index"].astype(int).tolist()
    return sample.assign(corrected_label=LABELS[seen])


def audited(data, path="audit.csv", **layout):
    files = user_data.Files(Path(data), Layout(**layout), audits=[Path(path)])
    return user_data.read(files).gold.drawn.sum()


@pytest.mark.parametrize("out", ["audit.csv", "photos/audit.csv"])
def test_a_folder_is_judged_by_copies(out):
    write()
    trev(f"audit photos --size 6 --out {out}")
    judged(out).to_csv(out, index=False)
    trev(f"audit photos --size 9 --out {out}")
    assert (rows(out)["corrected_label"] != "").sum() == 6
    judged(out).to_csv(out, index=False)
    assert audited("photos", out) == 9


def test_the_answers_find_their_pictures_after_one_is_added():
    write()
    trev("audit photos --size 6")
    (sample := judged()).to_csv("audit.csv", index=False)
    Image.new("L", (40, 30)).save("photos/cat/0.png")
    assert set(decided("audit.csv", "photos")[0]) == set(sample["index"].astype(int) + 1)


def test_a_sample_with_paths_loses_them_when_it_is_extended():
    paths = np.array(write("photos/{label}/{row:02}.png"))
    trev("audit photos --size 6")
    sample = judged()[["index", "corrected_label", "audit_draw"]]
    files = np.char.replace(paths[sample["index"].astype(int)], "photos/", "")
    sample.assign(file=files).to_csv("audit.csv", index=False)
    assert audited("photos") == 6
    trev("audit photos --size 9")
    assert (judged()["corrected_label"] == rows("audit.csv")["corrected_label"]).sum() == 6


@pytest.mark.parametrize("pattern", ["photos/{label}/{row}.png", "photos/{label}.{row}.png"])
def test_so_is_a_table_whose_ids_are_such_paths(pattern):
    pd.DataFrame({"picture": write(pattern), "label": LABELS}).to_csv("data.csv", index=False)
    trev("audit data.csv --id picture --size 6")
    answers = judged()["corrected_label"]
    assert "photos/" not in Path("audit.html").read_text()
    book = openpyxl.load_workbook("audit.xlsx")
    assert len(book.active._images) == 6
    assert book.active["A1"].value == "index" and book.active.column_dimensions["A"].hidden
    for line, answer in enumerate(answers, 2):
        book.active.cell(line, 3, answer)
    book.save("audit.xlsx")
    assert audited("data.csv", "audit.xlsx", id="picture") == 6


@pytest.mark.parametrize("flags", ["", "--id number"])
def test_a_table_that_shows_no_path_gets_copies_too(flags):
    columns = {"number": np.arange(20) + 100, "picture": write(), "label": LABELS}
    pd.DataFrame(columns).to_csv("data.csv", index=False)
    trev(f"audit data.csv --size 6 {flags}")
    judged().to_csv("audit.csv", index=False)
    assert audited("data.csv", **({"id": "number"} if flags else {})) == 6


def test_paths_that_tell_nothing_stay():
    pd.DataFrame({"file": write("photos/{row}.png"), "label": LABELS}).to_csv("d.csv", index=False)
    trev("audit d.csv --id file --size 6")
    assert list(rows("audit.csv")) == ["index", "file", "corrected_label", "audit_draw"]
