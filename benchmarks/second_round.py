"""A second `fit` with the 200 most doubted labels corrected, beside the first.

    python -m benchmarks.second_round --cifar DIR --real DIR [--cases letter_symmetric20]

Any case of the leaderboard will do. The first round compiles afresh.
"""

import statistics
import warnings

import jax
import numpy as np

from benchmarks import cases, fit_speed, leaderboard, measure
from trev_jax import TRevisionClassifier

_CORRECTED = 200


def rounds(case: cases.Case, seed: int) -> tuple[float, float]:
    """The seconds of the two."""
    jax.clear_caches()
    model, inputs = TRevisionClassifier(random_state=seed), case.split.inputs
    first = measure.timed(lambda: model.fit(inputs, case.labels))
    ranks = model.label_issues_["label_quality"].rank(method="first")
    checked = np.where(ranks <= _CORRECTED, case.split.truth, np.nan)
    return first, measure.timed(lambda: model.fit(inputs, case.labels, corrections=checked))


def main() -> None:
    parser = leaderboard.parser(__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    rounds(cases.load("few", 0, args.cifar), 0)  # Loads the libraries.
    print("| Case | First round | Second | Share |\n" + "|---" * 4 + "|")
    for name in args.cases or fit_speed.CASES:
        case = fit_speed.load(name, args)
        times = [rounds(case, args.seed) for _ in range(args.rounds)]
        first, second = map(statistics.median, zip(*times, strict=True))
        print(f"| `{name}` | {first:.1f} s | {second:.1f} s | {second / first:.0%} |", flush=True)


if __name__ == "__main__":
    main()
