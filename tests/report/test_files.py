import csv
import json

import numpy as np
import pytest

from tests.report.samples import full, minimal
from trev_jax.report.files import write_results
from trev_jax.report.summary import summary
from trev_jax.util import storage


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_files(tmp_path):
    write_results(minimal(), tmp_path)
    assert rows(tmp_path / "transition.csv") == [
        ["true_class", "07", "'=dog"],
        ["07", "0.7", "0.3"],
        ["'=dog", "0.1", "0.9"],
    ]
    assert rows(tmp_path / "label_issues.csv") == [
        ["index", "given_label", "predicted_label", "label_quality", "is_label_issue", "id"],
        ["3", "07", "'=dog", "0.125", "True", "'@d"],
        ["2", "'=dog", "07", "0.25", "True", "c"],
        ["4", "'=dog", "'=dog", "0.75", "False", "e"],
        ["0", "07", "07", "0.9", "False", "a"],
        ["1", "", "'=dog", "", "False", "b"],
    ]


def test_results_json(tmp_path):
    stage = {"name": "revise", "epochs": 2, "best_epoch": np.int64(1), "seconds": 0.5}
    findings = minimal(stages=[stage], scores={"test_accuracy": np.float32(0.5)}, notes=["Few."])
    results = write_results(findings, tmp_path)
    assert results == json.loads((tmp_path / "results.json").read_bytes())
    assert results.pop("class_shares").keys() == {"07", "=dog"}
    assert results.pop("health") == {
        "wrong_labels": {"count": 2, "examples": [3, 2]},
        "no_class": {"count": None, "examples": []},
        "copies": {"count": None, "examples": []},
        "leaking_columns": {"count": None, "examples": []},
        "thin_classes": {"count": 2, "examples": ["07", "=dog"]},
    }
    assert results == {
        "format_version": 1,
        "title": "pets",
        "method": "auto",
        "seed": 3,
        "test_accuracy": 0.5,
        "num_examples": 5,
        "num_unlabelled": 1,
        "num_label_issues": 2,
        "wrong_share": pytest.approx(1 - findings.label_issues["label_quality"].mean()),
        "wrong_share_interval": None,
        "wrong_share_range": None,
        "checked": {},
        "check_next": [],
        "notes": ["Few."],
        "stages": [stage],
        "classes": ["07", "=dog"],
        "transition": [[0.7, 0.3], [0.1, 0.9]],
        "transition_initial": None,
        "slack": None,
        "transition_interval": None,
    }


def test_existing_files_are_kept_and_missing_ones_written(tmp_path):
    first = write_results(minimal(), tmp_path)
    (tmp_path / "label_issues.csv").write_text("edited")
    (tmp_path / "report.html").unlink()
    assert write_results(minimal(seed=4), tmp_path) == first
    assert (tmp_path / "label_issues.csv").read_text() == "edited"
    assert (tmp_path / "report.html").exists()


@pytest.mark.parametrize("name", ["transition.csv", "label_issues.csv", "report.html"])
def test_no_results_json_unless_the_rest_was_written(tmp_path, monkeypatch, name):
    write_whole = storage.write_whole

    def full_disk(path, content):
        if path.name == name:
            raise OSError("No space left on device")
        write_whole(path, content)

    monkeypatch.setattr(storage, "write_whole", full_disk)
    with pytest.raises(OSError, match="No space"):
        write_results(minimal(), tmp_path)
    assert not (tmp_path / "results.json").exists()


def test_summary_of_few_classes(tmp_path):
    scores = {"test_accuracy": 0.9876, "transition_error": 0.01, "transition_error_initial": 0.02}
    findings = minimal(classes=["猫", "a\x1b\nb"], scores=scores, notes=["Few."])
    lines = summary(write_results(findings, tmp_path), tmp_path).splitlines()
    assert lines[4:7] == ["        猫  a  b", "  猫  70.0  30.0", "a  b  10.0  90.0"]
    assert {
        "Test accuracy: 98.76%",
        "Error of T: 0.0100 (first estimate: 0.0200)",
        "Labels flagged: 2 of 4 (50.0%)",
        "Note: Few.",
        f"Open {tmp_path / 'report.html'}",
    } <= set(lines)


def test_summary_of_many_classes_lists_confusions(tmp_path):
    transition = np.eye(30)
    transition[4, [4, 9]] = 0.75, 0.25
    transition[20, [20, 1]] = 0.6, 0.4
    findings = full([f"c{number}" for number in range(30)], transition=transition, scores={})
    text = summary(write_results(findings, tmp_path), tmp_path)
    assert text.splitlines()[4:7] == [
        "  40.0% of c20 is labelled c1",
        "  25.0% of c4 is labelled c9",
        "",
    ]
    assert "Test accuracy" not in text
