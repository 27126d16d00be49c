"""The default `fit` beside cleanlab's `CleanLearning` on one thread, its quickest setting.

    python -m benchmarks.fit_speed --cifar DIR --real DIR [--cases 1000 letter_symmetric20]

Any case of the leaderboard will do. `1000` is 20,000 Gaussian points of 50 features around 1,000
random means, at symmetric 20% noise. Ours compiles afresh in each round.
"""

import argparse
import statistics
import warnings

import jax
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import cases, leaderboard, measure, real_cases
from trev_jax import TRevisionClassifier

CASES = (
    *(f"{table}_symmetric20" for table in real_cases.TABLES),
    *("cifar_aggregate", real_cases.FINER, real_cases.DOUBLE, "1000"),
)


def thousand_classes(seed: int) -> cases.Case:
    rng, size = np.random.default_rng(seed), 20_000
    means, truth = rng.normal(size=(1000, 50)), rng.integers(1000, size=size + 5000)
    inputs = np.float32(means[truth] + rng.normal(size=(len(truth), 50)))
    split = cases.Split(*np.split(inputs, [size]), *np.split(truth, [size]))
    noise = cases.noise_matrix("symmetric", 0.2, 1000, rng)
    return cases.Case(split, cases.corrupt(split.truth, noise, rng))


def load(name: str, args: argparse.Namespace) -> cases.Case:
    made = name == "1000"
    return thousand_classes(args.seed) if made else leaderboard.load(name, args.seed, args)


def compare(name: str, case: cases.Case, seed: int, rounds: int) -> str:
    """A row of the table."""
    model, outcomes = TRevisionClassifier(random_state=seed), {}

    def ours() -> None:
        jax.clear_caches()
        outcomes["ours"] = leaderboard.Outcome.of(
            model.fit(case.split.inputs, case.labels), model.predict
        )

    def peer() -> None:
        with threadpool_limits(1):
            outcomes["peer"] = leaderboard.on_features("cleanlab", name, case, seed)

    times = [(measure.timed(ours), measure.timed(peer)) for _ in range(rounds)]
    seconds, theirs = map(statistics.median, zip(*times, strict=True))
    right = " / ".join(f"{leaderboard.figures(case, each)[0]:.1f}" for each in outcomes.values())
    cells = ", ".join(model.learners_), f"{seconds:.1f} / {theirs:.1f}", f"{theirs / seconds:.2f}×"
    return f"| `{name}` | {' | '.join(cells)} | {right} |"


def main() -> None:
    parser = leaderboard.parser(__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    compare("few", cases.load("few", 0, args.cifar), 0, 1)  # Loads the libraries.
    print("| Case | Our learners | Seconds | Ratio | Accuracy |\n" + "|---" * 5 + "|")
    for name in args.cases or CASES:
        print(compare(name, load(name, args), args.seed, args.rounds), flush=True)


if __name__ == "__main__":
    main()
