"""`TRevisionClassifier(model="linear").fit` on 50,000 × 384, beside cleanlab's `CleanLearning`.

    python -m benchmarks.linear_fit --cifar DIR [--rounds 2]

The case is the leaderboard's `cifar_aggregate`. Ours compiles afresh in every round. The peer's
thread pools can hinder each other, so it also runs on one thread, and its better time counts.
"""

import argparse
import warnings
from pathlib import Path
from unittest import mock

import jax
from threadpoolctl import threadpool_limits

from benchmarks import cases, leaderboard, measure
from trev_jax.training import full_batch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cifar", type=Path, required=True, help="as for the leaderboard")
    parser.add_argument("--case", default="cifar_aggregate", choices=cases.NAMES, metavar="CASE")
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    case, passes, solve = cases.load(args.case, 0, args.cifar), [], full_batch.solve

    def counted(*arguments: object) -> tuple:
        weights, count = solve(*arguments)
        passes.append(count)
        return weights, count

    def ours(afresh: bool) -> None:
        passes.clear()
        if afresh:
            jax.clear_caches()
        with mock.patch.object(full_batch, "solve", counted):
            leaderboard.run("auto", args.case, case, None, 0)

    def peer(threads: int | None) -> None:
        with threadpool_limits(threads):
            leaderboard.run("cleanlab", args.case, case, None, 0)

    runs = {
        "trev_jax": lambda: ours(afresh=True),
        "trev_jax, compiled before": lambda: ours(afresh=False),
        "cleanlab": lambda: peer(None),
        "cleanlab, one thread": lambda: peer(1),
    }
    seconds = measure.side_by_side(runs, args.rounds)
    for name, time in seconds.items():
        print(f"{name:26}{time:6.1f} s")
    rate = measure.MATMUL_FLOPS / measure.side_by_side({"": measure.matmul()}, 3)[""]
    # A pass takes two models forward and back over each example.
    flops = sum(passes) * 2 * 2 * 2 * case.split.inputs.size * len(case.confusion)
    best = min(seconds["cleanlab"], seconds["cleanlab, one thread"])
    print(f"{sum(passes)} passes need {flops / rate:.2f} s at matmul's {rate / 1e9:.0f} GFLOP/s.")
    print(f"trev_jax runs at {best / seconds['trev_jax']:.2f} times cleanlab's speed.")


if __name__ == "__main__":
    main()
