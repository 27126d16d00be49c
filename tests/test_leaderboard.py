import numpy as np

from benchmarks import cases, coverage, leaderboard


def test_scores_of_a_hand_worked_outcome():
    truth = np.array([0, 0, 1, 1])
    case = cases.Case(cases.Split(truth, truth, truth, truth), np.array([0, 1, 1, 1]))
    outcome = leaderboard.Outcome(np.eye(2), [False, True, True, False], np.zeros_like)
    assert leaderboard.cells(*leaderboard.figures(case, outcome)) == [
        "50.00",
        "0.500",
        "0.667",
        "50.00%",
    ]


def test_the_leaderboard_prints_a_row_a_method(capsys):
    leaderboard.main(["--cases", "two_classes", "--methods", "estimate_noise"])
    cells = capsys.readouterr().out.splitlines()[2].split("|")
    assert cells[1].strip() == "two_classes" and float(cells[4]) < 0.05
    assert float(cells[7]) > 0.9 and cells[9].strip() == "100%"


def test_intervals_cover_and_label_quality_is_calibrated(capsys):
    coverage.main(["--data-sets", "6", "--size", "3000"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    assert float(rows[2][1].rstrip("%")) >= 85
    for *_, mean, right in rows[-6:]:
        assert abs(float(mean) - float(right.rstrip(" |"))) < 0.1
