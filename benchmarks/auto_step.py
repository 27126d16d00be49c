"""An epoch of `auto` on a network, beside our own epoch of cross-entropy.

    python -m benchmarks.auto_step [--networks lenet convnet] [--rounds 3]

Both train on random pictures. `auto` keeps its state for 50,000 rows, and is past its warm-up.
LeNet takes all of those rows and so also revises T once; the slower network takes a part.
"""

import argparse
import functools

import jax
import numpy as np

from benchmarks import measure
from trev_jax import losses, models, online
from trev_jax.auto.deep import Memory, OnlineObjective
from trev_jax.core.noisy_data import NoisyData
from trev_jax.methods import Schedule, Stage
from trev_jax.training.trainer import Trainer

_ROWS = 50_000
# The shape of a picture, the batch of its config, and the rows in a round.
NETWORKS = {"lenet": ((28, 28, 1), 128, _ROWS), "convnet": ((32, 32, 3), 64, 3200)}


def compare(name: str, rounds: int) -> str:
    """A row of the table."""
    (shape, batch, size), rng = NETWORKS[name], np.random.default_rng(0)
    inputs, labels = (
        rng.integers(256, size=(_ROWS, *shape), dtype="u1"),
        rng.integers(10, size=_ROWS),
    )
    data = NoisyData(inputs, labels.astype(np.int32), 10, np.arange(size), np.arange(0))
    trainer = Trainer(models.build(name, 10), data, batch_size=batch)
    model, state = trainer.initial_model(), online.init(labels, 10, 30)
    memory = Memory(state._replace(epoch=state.warmup + 1), np.zeros_like(state.sums))

    def epoch(loss: object, memory: Memory | None) -> None:
        stage = Stage(str(len(trainer.stages)), loss, Schedule(1, 1e-3), keep="last")
        trainer.run(stage, model, memory=memory)

    runs = {"ce": functools.partial(epoch, losses.cross_entropy, None)}
    for views in (1, 2):
        runs[f"{views}"] = functools.partial(epoch, OnlineObjective(views == 2), memory)
    plain, one, two = measure.side_by_side(runs, rounds).values()
    step = 1e3 * plain * batch / size
    return f"| `{name}` | {step:.1f} ms | {one / plain - 1:+.0%} | {two / 2 / plain - 1:+.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    jax.config.update("jax_platforms", "cpu")
    print("| Network | Cross-entropy | `auto` | With two views, for each |\n" + "|---" * 4 + "|")
    for name in args.networks:
        print(compare(name, args.rounds), flush=True)


if __name__ == "__main__":
    main()
