"""A user's network is told whether it is training, in whichever way it listens."""

import flax.linen as nn
import jax
import numpy as np
import pytest

from tests.problems import NO_NNX
from trev_jax import models
from trev_jax.training.predictor import NetworkPredictor
from trev_jax.util import saved_model

INPUTS = np.random.default_rng(0).normal(5, 1, (16, 3)).astype(np.float32)


def bridged(style):
    nnx = pytest.importorskip("flax.nnx", reason=NO_NNX, exc_type=ImportError)

    class Layers(nnx.Module):
        def __init__(self, *, rngs):
            norm, drop = nnx.BatchNorm(3, momentum=0, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
            self.layers = nnx.Sequential(norm, drop, nnx.Linear(3, 3, rngs=rngs))

        def __call__(self, x):
            return self.layers(x)

    class Arguments(Layers):
        def __call__(self, x, train=False, *, rngs):
            norm, drop, head = self.layers.layers
            x = norm(x, use_running_average=not train)
            return head(drop(x, deterministic=not train, rngs=rngs))

    class Around(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nnx.bridge.to_linen(Layers)(x)

    return Around() if style == "inside linen" else nnx.bridge.to_linen(Arguments)


class WithField(nn.Module):
    train: bool = False

    @nn.compact
    def __call__(self, x):
        x = nn.BatchNorm(not self.train, momentum=0)(x)
        return nn.Dense(3)(nn.Dropout(0.5)(x, not self.train))


@pytest.mark.parametrize("style", ["arguments", "inside linen", "a linen field"])
def test_statistics_are_learned_and_dropout_is_only_for_training(style, tmp_path):
    network = models.build(WithField() if style == "a linen field" else bridged(style), 3)
    shapes = jax.eval_shape(lambda: network.init(0, INPUTS))
    state = jax.tree.map(lambda leaf: np.ones(leaf.shape, np.float32), shapes)
    params, train = state.pop("params"), jax.jit(network.train_logits)
    (first, state), (second, _) = (train(params, state, INPUTS, jax.random.key(n)) for n in (0, 1))
    assert np.abs(first - second).max() > 0.1
    mean, variance = jax.tree.leaves(state)
    np.testing.assert_allclose([mean, variance], [INPUTS.mean(0), INPUTS.var(0)], rtol=1e-4)

    predictor = NetworkPredictor({"name": network.module}, network, {"params": params, **state})
    saved_model.write(tmp_path / "model", predictor.stored())
    loaded = NetworkPredictor.restored(saved_model.read(tmp_path / "model"), 3, network.module)
    # Every scale, bias and weight is 1.
    expected = ((INPUTS[:2] - mean) / np.sqrt(variance) + 1) @ np.ones((3, 3)) + 1
    logits = jax.jit(network.logits)(loaded.variables, INPUTS[:2])
    np.testing.assert_allclose(logits, expected, atol=1e-3)
