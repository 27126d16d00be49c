"""What each format version stored still opens. The folders `format*/` must never be made again.

`format1_default` is the workdir of `trev fit table.csv` when the default model was `linear`. The
models in `format2` and `format3` hold every learner, each made very small, and share one encoder.
`format3_tags` holds a model of tags with a forest, and what it gave for some rows.
`format2_solve` holds one checkpoint of the linear solver. `format2_checkpoints` holds the
`checkpoints=` of a fit that was stopped two epochs before its end, its data, and the posterior of
an unbroken fit. In `format2_pickles`, other libraries' objects were written as `portable.py` says.

The encoder knows no word of `format3`'s notes, so that model was fitted to its rounding errors,
which differ between machines. `format3_notes.npy` holds the features that it got.
"""

import copyreg
import json
import shutil
from inspect import signature

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import clone

from tests import portable
from tests.problems import ROOT
from trev_jax import TRevisionClassifier, cli, load_config, train_and_evaluate
from trev_jax.features.encoders import bert
from trev_jax.runs import pipeline
from trev_jax.training import solves
from trev_jax.training.checkpoint import Checkpoints

STORED = ROOT / "tests" / "format1"
FINISHED = json.loads((STORED / "finished" / "results.json").read_text())
PICKLES = STORED.with_name("format2_pickles")
X, Y, VOTES, POSTERIOR = np.load(STORED.with_name("format2_checkpoints") / "data.npz").values()
ROWS = np.arange(len(Y))
# Each of these is off its default, and so changes the name of the folder of checkpoints.
PARAMETERS = {
    "model": "mlp",
    "method": "forward",
    "random_state": 3,
    "reading": "noise",
    "zeros": np.eye(3, k=1),
    "prior": "sparse",
    "revisions": 2,
    "noise_rate": 0.1,
    "classes": [2, 1, 0],
    "categorical": [1],
}
ARGUMENTS = {
    "groups": ROWS // 2,
    "trusted": ROWS < 3,
    "sample_weight": 1 + ROWS,
    "audit": np.where(ROWS % 5 == 0, Y, np.nan),
    "corrections": np.where(ROWS == 7, Y, np.nan),
}


@pytest.fixture
def trained(monkeypatch):
    """The stage and the number of each epoch that is really trained."""
    epochs, save = [], Checkpoints.save

    def record(self, name, key, progress):
        epochs.append((name, len(progress.epochs)))
        save(self, name, key, progress)

    monkeypatch.setattr(Checkpoints, "save", record)
    return epochs


@pytest.fixture
def folder_name(monkeypatch):
    """A function that gives the name of a fit's folder of checkpoints, and trains nothing."""

    def stop(*arguments, checkpoints, **options):
        raise InterruptedError(checkpoints.name)

    def name(model, inputs=X, y=Y, **arguments):
        with pytest.raises(InterruptedError) as stopped:
            model.fit(inputs, y, **arguments, checkpoints="never made")
        return str(stopped.value)

    monkeypatch.setattr(pipeline, "learn", stop)
    return name


@pytest.mark.parametrize("pickled", [False, True])
def test_a_saved_model_predicts_as_it_did(pickled):
    if pickled:
        model = joblib.load(PICKLES / "network.pickle")
    else:
        model = TRevisionClassifier.load(STORED / "finished")
    expected = pd.read_csv(STORED / "predictions.csv")[[f"p_{name}" for name in model.classes_]]
    posterior = model.predict_proba(pd.read_csv(STORED / "table.csv"))
    np.testing.assert_allclose(posterior, expected, atol=1e-5)
    np.testing.assert_allclose(model.transition_, FINISHED["transition"])


def test_a_pickle_with_the_users_classifier_and_votes_predicts_as_it_did():
    model, table = joblib.load(PICKLES / "sklearn.pickle"), pd.read_csv(PICKLES / "predictions.csv")
    inputs, expected = table[["width", "height", "colour"]], table.filter(like="p_")
    np.testing.assert_allclose(model.predict_proba(inputs), expected, atol=1e-5)
    np.testing.assert_allclose(model.consensus_.transitions.sum(2), np.ones((3, 3)))
    assert vars(model).keys() == vars(clone(model).fit(inputs, Y)).keys()


def test_a_stopped_run_resumes(tmp_path, trained):
    workdir = shutil.copytree(STORED / "stopped", tmp_path / "run")
    config = load_config("custom:quick")
    config.method, config.batch_size, config.revise.epochs = "reweight_r", 8, 2
    config.data.path, config.model.name = str(STORED / "table.csv"), "linear"
    results = train_and_evaluate(config, workdir, progress=False)
    assert trained == [("revise", 2)]
    assert np.array(results["slack"]) == pytest.approx(np.array(FINISHED["slack"]), abs=1e-7)
    np.testing.assert_allclose(results["transition"], FINISHED["transition"], atol=1e-5)


def test_a_stopped_fit_resumes(tmp_path, trained):
    folder = shutil.copytree(STORED.with_name("format2_checkpoints") / "stopped", tmp_path / "fit")
    model = TRevisionClassifier("linear", "reweight_r").fit(X, Y, checkpoints=folder)
    assert trained == [("revise", 9), ("revise", 10)]
    np.testing.assert_allclose(model.predict_proba(X), POSTERIOR, atol=1e-5)


def test_folders_of_checkpoints_keep_their_names(folder_name, monkeypatch):
    for kind, reducer in portable.REDUCERS.items():
        monkeypatch.setitem(copyreg.dispatch_table, kind, reducer)
    frame, sentences = pd.DataFrame(X, columns=["a", "b"]), [f"row {row}" for row in ROWS]
    assert folder_name(TRevisionClassifier(**PARAMETERS), **ARGUMENTS) == "d96132b68641d673"
    assert folder_name(TRevisionClassifier(), frame, None, votes=VOTES) == "ff6e66346c2030ab"
    assert folder_name(TRevisionClassifier(encoder="bert"), sentences) == "46b8defccb9154c6"
    assert folder_name(TRevisionClassifier(portable.NearestMean())) == "3fb0b9d9551f158f"


def test_other_data_or_settings_get_another_folder_of_checkpoints(folder_name):
    model, parameters = TRevisionClassifier(), PARAMETERS | {"encoder": "bert", "keep": [0]}
    later = {"confidence": np.arange(len(Y))}
    arguments = ARGUMENTS | later | {"inputs": X + 1, "y": Y[::-1]}
    # An argument that is added later must be hashed too, and be listed here.
    assert {*parameters, "verbose"} == set(model.get_params())
    listed = {*ARGUMENTS, *later, "X", "y", "votes", "checkpoints", "by"}  # `by` trains nothing.
    assert listed == set(signature(model.fit).parameters)
    names = [folder_name(TRevisionClassifier(**{key: value})) for key, value in parameters.items()]
    names += [folder_name(model, **{key: value}) for key, value in arguments.items()]
    names += [folder_name(model, y=None, votes=votes) for votes in (VOTES, VOTES[:, ::-1])]
    names += [folder_name(TRevisionClassifier(keep=[1])), folder_name(model)]
    assert len(set(names)) == len(names)
    assert folder_name(TRevisionClassifier(verbose=True)) == folder_name(model)


def test_a_stored_solve_is_found_and_not_repeated(tmp_path):
    folder = shutil.copytree(STORED.with_name("format2_solve"), tmp_path / "checkpoints")
    start = np.zeros((2, 3), np.float32)
    weights, passes = solves.kept(folder, "first", start, lambda: pytest.fail("It solved again."))
    assert weights.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert passes == 7


@pytest.mark.parametrize(
    ("folder", "separator", "pickled"),
    [("format2", ",", False), ("format2", ",", True), ("format3", ";", False)],
)
def test_a_saved_stack_predicts_as_it_did(folder, separator, pickled, tmp_path, monkeypatch):
    pytest.importorskip("tokenizers", reason="it is part of the pretrained extra")
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path))
    monkeypatch.chdir(ROOT / "tests" / folder)
    if folder == "format3":
        notes = np.load(ROOT / "tests" / "format3_notes.npy")
        monkeypatch.setattr(bert.TextEncoder, "__call__", lambda self, texts: iter(notes))
    if pickled:
        model = joblib.load(PICKLES / "ensemble.pickle")
    else:
        model = TRevisionClassifier.load("finished")
    assert set(model.learners_) == {"linear", "ngrams", "codes", "forest", "kernel"}
    expected = pd.read_csv("predictions.csv").filter(like="p_")
    table = pd.read_csv("table.csv", sep=separator)
    np.testing.assert_allclose(model.predict_proba(table), expected, atol=1e-4)


def test_a_workdir_of_the_old_default_opens_with_the_linear_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("trev_jax.training.process.cache_compilations", lambda: None)
    (workdir,) = shutil.copytree(STORED.with_name("format1_default"), tmp_path / "runs").iterdir()
    (workdir / "report.html").touch()
    before = {path: path.read_bytes() for path in workdir.iterdir()}
    command = ["fit", str(STORED / "table.csv")]
    cli.main([*command, "--model", "linear"])
    assert {path: path.read_bytes() for path in tmp_path.glob("runs/*/*")} == before
    with pytest.raises(SystemExit):
        cli.main([*command, "--workdir", str(workdir)])
    assert "model.name was 'linear'" in capsys.readouterr().err


def test_a_model_of_tags_predicts_and_marks_outliers_as_it_did():
    folder = STORED.with_name("format3_tags")
    model, then = TRevisionClassifier.load(folder), np.load(folder / "predictions.npz")
    assert model.classes_.tolist() == ["crossed", "wide", "high"] and "forest" in model.learners_
    np.testing.assert_allclose(model.predict_proba(then["X"]), then["posterior"], atol=1e-4)
    np.testing.assert_allclose(model.outlier_score(then["X"]), then["outlier_score"], atol=1e-4)
