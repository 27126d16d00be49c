from dataclasses import replace

import chex
import flax.linen as nn
import jax
import numpy as np
import optax
import pytest

from tests import problems
from tests.problems import LOPSIDED, NO_NNX
from trev_jax import losses
from trev_jax.core.noisy_data import NoisyData
from trev_jax.features.augment import Pipeline
from trev_jax.methods import Schedule, Stage
from trev_jax.training import step

ADAM = Schedule(1, 5e-7, "adam", weight_decay=0.0)


class Normalised(nn.Module):
    @nn.compact
    def __call__(self, x, train):
        x = nn.Dense(8, use_bias=False)(x.reshape(len(x), -1))
        return nn.Dense(3)(nn.relu(nn.BatchNorm(not train, axis_name="batch")(x)))


def pictures():
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(80, 6, 6, 1), dtype=np.uint8)
    return NoisyData(
        images, rng.integers(3, size=80, dtype="i4"), 3, np.arange(64), np.arange(64, 80)
    )


def test_1_2_and_8_devices_give_the_same_update_with_batch_norm_and_augmentation():
    sgd = Schedule(1, 0.1)
    stage = Stage("joint", losses.reweight, sgd, slack=sgd)
    trained = []
    for devices in (1, 2, 8):
        trainer = problems.trainer(
            pictures(), devices=devices, model=Normalised(), pipeline=Pipeline(flip=True, pad=1)
        )
        start = trainer.initial_model().with_transition(LOPSIDED)
        trained.append(trainer.run(stage, start))
    chex.assert_trees_all_close(*trained, atol=1e-5)
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), trained[0], start)
    assert min(jax.tree.leaves((moved.params, moved.state))) > 1e-3


@pytest.mark.parametrize("devices", [1, 8])
def test_the_step_is_traced_once_for_all_epochs_folds_and_seeds(devices):
    chex.clear_trace_counter()

    @chex.assert_max_traces(n=1)
    def loss(logits, labels, transition):
        return losses.forward(logits, labels, transition)

    data = problems.blobs()[0]
    for seed, rows, schedule in ((0, 1080, Schedule(3, 0.1)), (1, 700, Schedule(2, 0.01))):
        trainer = problems.trainer(
            replace(data, train=data.train[:rows]), devices=devices, seed=seed
        )
        trainer.run(Stage("train", loss, schedule), trainer.initial_model())
        assert trainer.stages[0]["epochs"] == schedule.epochs


def test_an_accelerators_loop_of_fixed_length_gives_the_same_update(monkeypatch):
    trainer = problems.trainer()
    on_cpu = trainer.run(Stage("train", losses.forward, problems.SGD), trainer.initial_model())
    monkeypatch.setattr(step, "_on_accelerator", lambda: True)
    trainer = problems.trainer()
    retraced = Stage("train", lambda *arguments: losses.forward(*arguments), problems.SGD)
    chex.assert_trees_all_close(trainer.run(retraced, trainer.initial_model()), on_cpu, atol=1e-6)


def one_step(stage):
    """A model before and after a stage of one step, and the gradient of that step."""
    data = problems.blobs()[0]
    data = replace(data, train=data.train[:32])
    trainer = problems.trainer(data)
    before = trainer.initial_model().with_transition(LOPSIDED)

    def loss(params):
        logits = trainer.network.module.apply(
            {"params": params["network"]}, data.inputs[data.train]
        )
        return stage.loss(logits, data.labels[data.train], LOPSIDED + params["slack"]).mean()

    return before, trainer.run(stage, before), jax.jit(jax.grad(loss))(before.params)


def test_initialisation_moves_only_the_network_by_sgd():
    before, after, gradient = one_step(Stage("initialise", losses.forward, Schedule(1, 0.1)))
    expected = jax.tree.map(
        lambda p, g: p - 0.1 * (g + 1e-4 * p), before.params["network"], gradient["network"]
    )
    chex.assert_trees_all_close(after.params["network"], expected, atol=1e-6)
    assert gradient["slack"].any() and not after.params["slack"].any()
    np.testing.assert_array_equal(after.transition, before.transition)


def test_revision_moves_the_network_and_the_slack_by_adam():
    before, after, gradient = one_step(Stage("revise", losses.reweight, ADAM, slack=ADAM))
    adam = optax.adam(5e-7)
    expected = optax.apply_updates(before.params, adam.update(gradient, adam.init(gradient))[0])
    chex.assert_trees_all_close(after.params, expected, rtol=0, atol=1.3e-7)
    # Raising any entry lowers the weighted loss, so Adam's first step raises all by its rate.
    np.testing.assert_allclose(after.params["slack"], 5e-7, rtol=1e-3)
    np.testing.assert_array_equal(after.transition, before.transition)


def bridged():
    nnx = pytest.importorskip("flax.nnx", reason=NO_NNX, exc_type=ImportError)

    class Bridged(nnx.Module):
        def __init__(self, *, rngs):
            self.hidden, self.head = nnx.Linear(3, 8, rngs=rngs), nnx.Linear(8, 3, rngs=rngs)

        def __call__(self, x):
            return self.head(nnx.relu(self.hidden(x)))

    return nnx.bridge.to_linen(Bridged)


class WithDropout(nn.Module):
    widths: list

    @nn.compact
    def __call__(self, x, deterministic):
        return nn.Dense(3)(nn.Dropout(0.2)(nn.Dense(self.widths[0])(x), deterministic))


@pytest.mark.parametrize("module", [lambda: WithDropout([8]), bridged])
def test_a_users_own_module_learns(module):
    data, clean = problems.blobs(np.eye(3))
    trainer = problems.trainer(data, model=module())
    model = trainer.run(Stage("train", losses.cross_entropy, problems.SGD), trainer.initial_model())
    assert (trainer.logits(model).argmax(axis=1) == clean).mean() > 0.95


def test_augmentation_only_shifts_and_mirrors():
    image = np.arange(1, 17, dtype=np.float32).reshape(4, 4)
    keys = jax.random.split(jax.random.key(0), 300)
    seen = Pipeline(flip=True, pad=1)(np.tile(image[None, :, :, None], (300, 1, 1, 1)), keys)
    shifts = [np.pad(image, 1)[i : i + 4, j : j + 4] for i in range(3) for j in range(3)]
    expected = {view.tobytes() for shift in shifts for view in (shift, shift[:, ::-1])}
    assert {np.asarray(picture).tobytes() for picture in seen} == expected


def test_evaluation_crops_the_centre_and_normalises():
    image = np.pad(np.full((2, 2), 255, np.uint8), 1)[None, :, :, None]
    np.testing.assert_allclose(Pipeline((0.5,), (0.25,), crop=2)(image), np.full((1, 2, 2, 1), 2))
