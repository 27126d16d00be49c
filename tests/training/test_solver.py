"""The linear solver: against references, on any number of devices and processes, and resumed."""

import functools
import json
import socket
import subprocess
import sys
import tracemalloc
import types

import jax
import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import minimize, rosen, rosen_der
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from benchmarks import cases
from tests import problems
from trev_jax import TRevisionClassifier
from trev_jax.core import limits
from trev_jax.noise import descent
from trev_jax.training import coordinates, full_batch, sharded
from trev_jax.util import scratch

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LEARNERS = [[1, 2], [0, 2], [0, 1]]
NOISE = np.array([[0.6, 0.4, 0, 0], [0, 0.9, 0.1, 0], [0.1, 0.1, 0.7, 0.1], [0, 0, 0, 1]])


def problem(size, width=20):
    rng = np.random.default_rng(0)
    examples = cases.gaussians(rng, size, features=width)
    return examples.inputs + 3, cases.corrupt(examples.truth, NOISE, rng)


def indicators(size, columns=4, values=100):
    """One-hot columns, standardised so that none of their values is zero."""
    rng = np.random.default_rng(0)
    codes = rng.integers(values, size=(size, columns))
    hot = np.eye(values, dtype="f")[codes].reshape(size, -1)
    return 2 * (hot - hot.mean(0)), cases.corrupt(codes[:, 0] % 4, NOISE, rng)


def sparse(size):
    inputs, labels = indicators(size)
    return scipy.sparse.csr_array((inputs > 0).astype("f")), labels


@pytest.fixture
def large(monkeypatch):
    """Takes any data for large, in blocks of 128 rows."""
    monkeypatch.setattr(full_batch, "MOST_ON_HOST", 0)
    monkeypatch.setattr(full_batch, "_ROWS", 128)


def test_descent_finds_the_minimum_of_rosenbrocks_valley():
    def objective(point):
        return rosen(point.astype(float)), rosen_der(point)

    found = descent.minimise(objective, np.array([-1.2, 1, -0.5, 2]), 200, lambda values: False)
    np.testing.assert_allclose(found.point, 1, atol=1e-3)


def test_descent_steps_back_from_where_the_objective_is_not_finite():
    def objective(point):
        with np.errstate(invalid="ignore"):
            return float((100 * point - np.log(point)).sum()), 100 - 1 / point

    found = descent.minimise(objective, np.array([0.5]), 60, lambda values: False)
    assert found.point[0] == pytest.approx(0.01, rel=0.01)


def test_it_minimises_the_forward_loss_of_evidence():
    inputs, labels = problem(700)
    known, features = NOISE.T[labels], full_batch.Features(inputs, np.zeros(700, int), 4)
    weights, _ = features.solve(np.zeros((1, 4, 21)), [[0]], known, False, 10)
    dense = features.coordinates.dense(weights[0])

    def objective(point):
        kernel, bias = point[4:].reshape(20, 4), point[:4]
        chance = (softmax(inputs @ kernel + bias, 1) * known).sum(1)
        return 10 * (kernel**2).sum() / 2 - np.log(chance).sum()

    found = objective(np.r_[dense["bias"], dense["kernel"].ravel()])
    assert found == pytest.approx(minimize(objective, np.zeros(84)).fun, abs=0.3)


@pytest.mark.parametrize(
    ("make", "settings", "kind"),
    [
        (functools.partial(problem, 7001), {}, (False, False)),
        (functools.partial(problem, 100, 150), {}, (False, False)),
        (functools.partial(problem, 500, 60), {"_MOST_AXES": 8, "_LEADING_AXES": 8}, (True, False)),
        (functools.partial(indicators, 900), {"_MOST_AXES": 8}, (True, True)),
        (functools.partial(sparse, 900), {}, (True, True)),
    ],
    ids=["tall", "few rows", "wide", "wide indicators", "sparse"],
)
@pytest.mark.parametrize("on_devices", [False, True])
def test_it_agrees_with_scikit_learn(make, settings, kind, on_devices, monkeypatch):
    monkeypatch.setattr(full_batch, "_TOLERANCE", 1e-8)
    monkeypatch.setattr(full_batch, "MOST_ON_HOST", 0 if on_devices else np.inf)
    for name, value in settings.items():
        monkeypatch.setattr(coordinates, name, value)
    inputs, labels = make()
    fold, counts = np.random.default_rng(0).integers(3, size=(2, len(labels)))
    features = full_batch.Features(inputs, fold, 4)
    assert (features.coordinates.partial, features.coordinates.sparse) == kind
    peer = LogisticRegression(C=0.1, tol=1e-7, solver="newton-cg")
    expected = peer.fit(inputs[fold != 1].astype(float), labels[fold != 1], counts[fold != 1])
    for soft in (True, False):  # Under T = I, the forward loss is the cross-entropy.
        start = np.zeros((3, 4, len(features.coordinates.scatter) + 1))
        weights, _ = features.solve(start, LEARNERS, np.eye(4)[labels], soft, 10, counts)
        dense = features.coordinates.dense(weights[1])
        found = softmax(inputs @ dense["kernel"] + dense["bias"], 1)
        np.testing.assert_allclose(found, expected.predict_proba(inputs), atol=0.01)
        held_out = softmax(features.held_out_logits(weights), 1)
        np.testing.assert_allclose(held_out[fold == 1], found[fold == 1], atol=1e-4)


def test_centring_many_classes_reaches_the_same_optimum(monkeypatch):
    monkeypatch.setattr(full_batch, "_TOLERANCE", 1e-8)
    monkeypatch.setattr(full_batch, "_MOST_PASSES", 300)
    monkeypatch.setattr(full_batch, "MOST_ON_HOST", 0)
    rng = np.random.default_rng(0)
    truth = rng.choice(30, 1500, p=rng.dirichlet(np.full(30, 5)))
    inputs = np.float32(rng.normal(size=(30, 40))[truth] + rng.normal(size=(1500, 40)))
    labels = np.where(rng.random(1500) < 0.2, rng.integers(30, size=1500), truth)
    peer = LogisticRegression(C=0.1, tol=1e-7, solver="newton-cg").fit(inputs.astype(float), labels)
    passes = []
    for known in (labels, None):
        features = full_batch.Features(inputs, np.zeros(1500, int), 30, labels=known)
        weights, count = features.solve(np.zeros((1, 30, 41)), [[0]], np.eye(30)[labels], True, 10)
        dense = features.coordinates.dense(weights[0])
        found = softmax(inputs @ dense["kernel"] + dense["bias"], 1)
        np.testing.assert_allclose(found, peer.predict_proba(inputs), atol=0.01)
        # From the optimum it has nowhere to go.
        again, _ = features.solve(weights, [[0]], np.eye(30)[labels], True, 10)
        np.testing.assert_allclose(again, weights, atol=0.02)
        passes.append(count)
    assert passes[0] < 1.5 * passes[1]  # No flat direction is stirred up.


def test_wide_features_need_no_square_of_their_width(monkeypatch):
    monkeypatch.setattr(coordinates, "_MOST_AXES", 100)
    monkeypatch.setattr(coordinates, "_SAMPLE", 100)
    inputs = np.random.default_rng(0).standard_normal((300, 6000), "f")
    tracemalloc.start()
    coordinates.of(inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 6000**2 / 3


def outcome(**options):
    inputs, labels = problem(3000)
    fitted = TRevisionClassifier("linear").fit(inputs, labels, **options)
    quality = fitted.label_issues_.label_quality
    return np.r_[fitted.transition_.ravel(), quality, fitted.predict_proba(inputs[:50]).ravel()]


def test_eight_devices_share_the_rows_and_give_the_result_of_one(large, monkeypatch):
    rows, gradient = dict.fromkeys(jax.devices(), 0), sharded._gradient

    def counted(weights, biases, inputs, *others):
        rows[inputs.device] += inputs.shape[1]
        return gradient(weights, biases, inputs, *others)

    monkeypatch.setattr(sharded, "_gradient", counted)
    eight = outcome()
    assert len(rows) == 8 and 0 < min(rows.values()) == max(rows.values())
    first = jax.devices()[:1]
    for name in ("devices", "local_devices"):
        monkeypatch.setattr(jax, name, lambda: first)
    np.testing.assert_allclose(eight, outcome(), atol=1e-6)
    monkeypatch.setattr(full_batch, "MOST_ON_HOST", np.inf)
    np.testing.assert_allclose(eight, outcome(), atol=0.01)


def test_blocks_on_disk_give_the_same_result(large, monkeypatch, tmp_path):
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path))
    held, kept, keep = outcome(), [], scratch.Scratch.keep
    monkeypatch.setattr(sharded, "_CPU_ROOM", 1)
    monkeypatch.setattr(scratch.Scratch, "keep", lambda *a: kept.append(1) or keep(*a))
    np.testing.assert_allclose(outcome(), held, atol=1e-6)
    assert kept and not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    monkeypatch.setenv("TREV_CACHE_DIR", str(tmp_path / "file" / "cache"))
    np.testing.assert_allclose(outcome(), held, atol=1e-6)


def test_a_killed_fit_resumes_and_other_labels_do_not(large, monkeypatch, tmp_path):
    solved, solve, most = [], full_batch.Features.solve, np.inf

    def counted(*arguments):
        if len(solved) == most:
            raise KeyboardInterrupt
        solved.append(1)
        return solve(*arguments)

    monkeypatch.setattr(full_batch.Features, "solve", counted)
    whole, total = outcome(), len(solved)
    most = total + 3
    with pytest.raises(KeyboardInterrupt):
        outcome(checkpoints=tmp_path)
    most = np.inf
    np.testing.assert_array_equal(outcome(checkpoints=tmp_path), whole)
    assert len(solved) == 2 * total

    inputs, labels = problem(3000)
    other = TRevisionClassifier("linear").fit(inputs, 3 - labels, checkpoints=tmp_path)
    np.testing.assert_allclose(other.transition_[::-1, ::-1].ravel(), whole[:16], atol=0.03)


def test_checkpoints_in_other_axes_are_not_used(large, monkeypatch, tmp_path):
    whole, of = outcome(checkpoints=tmp_path), coordinates.of
    monkeypatch.setattr(coordinates, "of", lambda own: of(own)._replace(axes=-of(own).axes))
    np.testing.assert_allclose(outcome(checkpoints=tmp_path), whole, atol=1e-3)


def test_processes_with_other_axes_are_refused(large, monkeypatch):
    monkeypatch.setattr(sharded, "_total", lambda own: own + np.array([7.0, 1]))
    with pytest.raises(ValueError, match="different features"):
        outcome()


def test_a_networks_fit_keeps_checkpoints_too(tmp_path):
    inputs, labels = problem(200)
    TRevisionClassifier("mlp", "ce").fit(inputs, labels, checkpoints=tmp_path)
    assert len(list(tmp_path.glob("*/*.msgpack"))) == 1


def test_two_processes_share_the_rows_and_give_the_result_of_one(tmp_path):
    inputs, labels = problem(3000)
    np.savez(tmp_path / "data.npz", X=inputs, label=labels)
    code = """
import sys
from trev_jax import main
from trev_jax.training import full_batch
full_batch.MOST_ON_HOST, full_batch._ROWS, deal = 0, 256, full_batch.Features._deal
def told(*arguments):
    lanes = deal(*arguments)
    print("rows", sum(len(block.rows) for lane in lanes for block in lane.blocks), flush=True)
    return lanes
full_batch.Features._deal = told
main.main(sys.argv[1:])
"""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"

    def start(*flags):
        config = ["--config", problems.ROOT / "configs/custom.py", "--config.data.path=data.npz"]
        environment = problems.environment(JAX_COORDINATOR_BIND_ADDRESS=address)
        command = [sys.executable, "-c", code, *config, *flags]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=-1, text=True)

    runs = [start("--workdir=two", f"--distributed={address},2,{index}") for index in (0, 1)]
    runs.append(start("--workdir=one"))
    try:
        printed = [process.communicate(timeout=300)[0] for process in runs]
    finally:
        for process in runs:
            process.kill()
    assert [process.returncode for process in runs] == [0, 0, 0]
    first, second, alone = (int(text.split("rows ")[1].split()[0]) for text in printed)
    assert first + second == alone == 3000 and abs(first - second) <= 256
    one, two = (json.loads((tmp_path / n / "results.json").read_text()) for n in ("one", "two"))
    np.testing.assert_allclose(two["transition"], one["transition"], atol=1e-6)
    assert list(tmp_path.glob("two/checkpoints/solve-*"))


def test_the_bar_counts_the_steps(monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.std.tqdm.update", lambda bar, n=1: shown.append(bar.desc))
    TRevisionClassifier(verbose=True).fit(*problem(300))
    assert {"estimate", "initialise", "forest", "read T"} <= set(shown)


@pytest.mark.parametrize(
    ("limit", "cause"),
    [
        ("SOLVED_LOGITS", "Examples times classes"),
        ("SOLVED_WEIGHTS", "Features times classes"),
        ("SAMPLED_VALUES", "The features of 100 examples"),
    ],
)
def test_what_the_solver_cannot_hold_is_refused(limit, cause, monkeypatch):
    monkeypatch.setattr(limits, limit, 79)
    limits.check_solver(100, 20, 4)  # This machine has the memory for more.
    monkeypatch.setattr("psutil.virtual_memory", lambda: types.SimpleNamespace(total=1000))
    with pytest.raises(ValueError, match=f"{cause} make.*more memory"):
        TRevisionClassifier().fit(*problem(100))


def test_a_program_without_a_console_can_fit(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert len(TRevisionClassifier("linear").fit(*problem(100)).classes_) == 4
