"""`diagnose` with a linear model and with a network, on data whose T is known."""

import jax
import numpy as np
import pytest

from benchmarks import cases
from trev_jax import models
from trev_jax.auto import folds
from trev_jax.auto.deep import Deep
from trev_jax.auto.diagnose import diagnose
from trev_jax.auto.linear import Linear
from trev_jax.auto.stacking import LinearAlone
from trev_jax.auto.task import Task
from trev_jax.core.annotations import Annotations
from trev_jax.core.dataset import Dataset
from trev_jax.core.tuned import FOLDS
from trev_jax.features.bases import Plain
from trev_jax.methods import Recipe, Schedule
from trev_jax.noise import matrices
from trev_jax.training.checkpoint import Checkpoints
from trev_jax.training.plan import TrainingPlan
from trev_jax.training.trainer import Trainer

SIZE, CLASSES, FEATURES = 3000, 4, 20
LOPSIDED = np.array([[0.6, 0.4, 0, 0], [0, 0.9, 0.1, 0], [0.1, 0.1, 0.7, 0.1], [0, 0, 0, 1]])


def make(transition, seed=0, **settings):
    rng = np.random.default_rng(seed)
    examples = cases.gaussians(rng, SIZE, **settings)
    return cases.Case(examples, cases.corrupt(examples.truth, transition, rng).astype(np.int32))


def dataset_of(case, trusted=()):
    gold = np.where(np.isin(range(SIZE), trusted), case.split.truth, -1)
    return Dataset(case.split.inputs, Annotations.of(case.labels, np.arange(CLASSES), trusted=gold))


def linear(case, trusted=(), **settings):
    learner = LinearAlone(TrainingPlan({}, models.build("linear", CLASSES)))
    return diagnose(dataset_of(case, trusted), learner, Recipe(**settings).noise_model)


def flags(diagnosis):
    return diagnosis.label_issues["is_label_issue"].to_numpy()


def accuracy(diagnosis, case):
    logits = diagnosis.trained.predictor.logits(case.split.test_inputs)
    return (logits.argmax(1) == case.split.test_truth).mean()


def test_revision_repairs_a_wrong_first_estimate():
    case = make(LOPSIDED)
    result = linear(case)
    assert matrices.error(case.confusion, result.transition_initial) > 0.12
    assert matrices.error(case.confusion, result.transition) < 0.04
    assert accuracy(result, case) > 0.81  # The best possible is 0.825.
    low, high = result.transition_interval
    assert ((low <= LOPSIDED + 1e-9) & (high >= LOPSIDED - 1e-9)).mean() >= 0.85
    assert (high - low).max() < 0.15


def test_overlap_is_not_taken_for_noise_unless_the_user_says_so():
    case = make(np.eye(CLASSES))
    assert flags(linear(case)).mean() < 0.005
    assert flags(linear(case, reading="noise")).mean() > 0.04


def test_the_overall_scale_and_offset_of_the_features_do_not_matter():
    case = make(LOPSIDED)
    moved = case.split._replace(
        inputs=case.split.inputs * 1000 + 5000, test_inputs=case.split.test_inputs * 1000 + 5000
    )
    first, other = (linear(c) for c in (case, case._replace(split=moved)))
    np.testing.assert_allclose(first.transition, other.transition, atol=0.01)
    assert accuracy(other, case._replace(split=moved)) > 0.81


def test_known_zeros_stay_zero():
    zeros = LOPSIDED == 0
    result = linear(make(LOPSIDED), zeros=zeros)
    assert not result.transition[zeros].any() and not result.transition_interval[:, zeros].any()
    assert matrices.error(LOPSIDED, result.transition) < 0.04


def test_features_that_say_nothing_flag_nothing_and_say_so():
    case = make(np.eye(CLASSES), distance=0.0)
    result = linear(case)
    assert not flags(result).any()
    assert (result.transition_interval[1] - result.transition_interval[0]).min() == 1
    assert "barely predict" in result.notes[0]


def test_classes_of_one_example_and_of_none():
    case = make(np.array([[0.8, 0.2], [0.1, 0.9]]), classes=2, distance=3.0)
    case.labels[0] = 2
    result = linear(case)
    np.testing.assert_allclose(result.transition[:2, :2], [[0.8, 0.2], [0.1, 0.9]], atol=0.04)
    assert result.transition[3, 3] > 0.9
    assert result.transition_interval[0, 3, 3] < 0.3


def test_corrections_of_the_worst_labels_do_not_bias_t():
    case = make(LOPSIDED)
    before = linear(case)
    after = linear(case, trusted=before.label_quality.argsort()[:300])
    assert matrices.error(before.transition, after.transition) < 0.02


def test_trusted_labels_teach_the_classifier():
    # Nothing in the labels shows that classes 0 and 1 are mostly swapped.
    swapped = np.eye(CLASSES)
    swapped[:2, :2] = [[0.4, 0.6], [0.6, 0.4]]
    case = make(swapped)
    assert accuracy(linear(case), case) < 0.6
    assert accuracy(linear(case, trusted=range(2000)), case) > 0.78


def test_folds_keep_groups_whole_and_spread_labels():
    labels, rng = make(LOPSIDED).labels, np.random.default_rng(0)
    fold = folds.stratified(labels, None, rng, FOLDS)
    sizes = np.array([np.bincount(labels[fold == k]) for k in range(FOLDS)])
    assert np.ptp(sizes, axis=0).max() <= 1
    fold = folds.stratified(labels, np.arange(SIZE) // 5, rng, FOLDS)
    assert not np.ptp(fold.reshape(-1, 5), axis=1).any() and len(set(fold)) == FOLDS


def test_a_label_does_not_reach_its_own_logits():
    case = make(LOPSIDED)
    task = Task.of(dataset_of(case), case.labels, 0, None)
    learner, fold = Linear(task, Plain()), task.fold
    targets = np.eye(CLASSES)[(case.split.truth + (fold == 0)) % CLASSES]
    right = learner.fit_posterior(targets, None).argmax(1) == case.split.truth
    assert right[fold == 0].mean() > 0.8 and right[fold != 0].mean() < 0.6


def test_a_network_is_out_of_fold_and_resumes(tmp_path):
    case = make(LOPSIDED, distance=3.0)
    recipe = Recipe(initialise=Schedule(6, 0.05))
    network = models.build("mlp", CLASSES, hidden=(16,))
    plan = TrainingPlan({}, network, checkpoints=Checkpoints(tmp_path))
    result = diagnose(dataset_of(case), Deep(plan, recipe))
    assert matrices.error(case.confusion, result.transition) < 0.05
    assert sum(stage["epochs"] for stage in result.trained.stages) == 6 * (1 + FOLDS)
    (tmp_path / "train_fold2.msgpack").unlink()
    resumed = diagnose(dataset_of(case), Deep(plan, recipe))
    np.testing.assert_array_equal(resumed.transition, result.transition)


@pytest.mark.parametrize("rate", [0.0, 0.45])
def test_a_network_without_folds_tells_heavy_pair_noise_from_none(rate, monkeypatch):
    monkeypatch.setattr("trev_jax.core.tuned.AFFORDABLE", 0)
    case = make(matrices.pair(CLASSES, rate), distance=6.0)
    plan = TrainingPlan({}, models.build("mlp", CLASSES, hidden=(16,)))
    result = diagnose(dataset_of(case), Deep(plan, Recipe()))
    assert [stage["name"] for stage in result.trained.stages] == ["train"]
    assert matrices.error(case.confusion, result.transition) < 0.05
    assert accuracy(result, case) > 0.97


def test_a_second_view_resumes_and_is_the_same_on_any_devices(tmp_path, monkeypatch):
    def stop(stage, number, epoch):
        if number == 3:
            raise InterruptedError

    def fitted(devices, **more):
        monkeypatch.setattr("trev_jax.models.devices.usual", lambda: jax.devices()[:devices])
        plan = TrainingPlan({}, models.build("mlp", CLASSES, hidden=(16,)), **more)
        recipe = Recipe(initialise=Schedule(5, 0.05), second_view=True)
        return diagnose(dataset_of(make(LOPSIDED)), Deep(plan, recipe)).fit.posterior

    monkeypatch.setattr("trev_jax.core.tuned.AFFORDABLE", 0)
    with pytest.raises(InterruptedError):
        fitted(1, checkpoints=Checkpoints(tmp_path), on_epoch=stop)
    np.testing.assert_array_equal(fitted(1, checkpoints=Checkpoints(tmp_path)), whole := fitted(1))
    np.testing.assert_allclose(fitted(4), whole, atol=0.02)


def test_the_final_classifier_gets_the_second_view_too(monkeypatch):
    stages, run = {}, Trainer.run

    def recorded(trainer, stage, *arguments, **more):
        stages[stage.name] = stage
        return run(trainer, stage, *arguments, **more)

    monkeypatch.setattr(Trainer, "run", recorded)
    case, plan = make(LOPSIDED), TrainingPlan({}, models.build("mlp", CLASSES, hidden=(16,)))
    recipe = Recipe(initialise=Schedule(5, 0.05), second_view=True)
    assert accuracy(diagnose(dataset_of(case), Deep(plan, recipe)), case) > 0.8
    assert stages["finish"].loss.second_view and stages["finish"].average


def test_a_bad_mask_of_zeros_is_refused():
    with pytest.raises(ValueError, match="diagonal"):
        linear(make(LOPSIDED), zeros=np.ones((CLASSES, CLASSES), bool))


def test_a_correction_belongs_to_its_own_row_among_equal_ones():
    codes, checked = np.array([-1, 0, 0, 1, 1, 1]), np.array([-1, 1, -1, -1, -1, -1])
    dataset = Dataset(np.zeros((6, 2)), Annotations.of(codes, np.arange(2), trusted=checked))
    assert dataset.for_learning().annotations.trusted.classes.tolist() == [1, -1, -1, -1, -1]
