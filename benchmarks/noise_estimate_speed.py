"""Times `estimate_noise` beside cleanlab on many classes, and measures their extra memory.

python -m benchmarks.noise_estimate_speed
"""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
from scipy.special import softmax

from benchmarks import cases, leaderboard
from trev_jax.transition import noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=200_000)
    parser.add_argument("--classes", type=int, default=1000)
    args = parser.parse_args()

    rng, transition = np.random.default_rng(0), noise.symmetric(args.classes, 0.2)
    truth = rng.integers(args.classes, size=args.size)
    probs = np.empty((args.size, args.classes), np.float32)
    for rows in np.array_split(np.arange(args.size), 100):
        # The exact noisy posterior of unit Gaussians with means 5 · eₖ.
        inputs = rng.standard_normal((len(rows), args.classes), np.float32)
        inputs[np.arange(len(rows)), truth[rows]] += 5
        floor = float(transition[0, 1])
        probs[rows] = softmax(5 * inputs, axis=1) * (0.8 - floor) + floor
    case = cases.Case(
        cases.Split(probs, probs, truth, truth), noise.corrupt(truth, transition, rng)
    )

    import cleanlab.filter  # noqa: F401  # So that importing it is not timed.

    print(f"The input takes {probs.nbytes / 1e6:.0f} MB.\n")
    print("| Method | Error of T | F1 | CPU seconds | Extra MB |\n|---|---|---|---|---|")
    for method in leaderboard.ON_PROBABILITIES:
        with warnings.catch_warnings(action="ignore"):
            began = time.process_time()
            outcome = leaderboard.run(method, "", case, probs, 0)
            seconds = time.process_time() - began
            # Tracing slows Python code, so memory has a run of its own.
            tracemalloc.start()
            leaderboard.run(method, "", case, probs, 0)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        _, error, f1 = leaderboard.scores(case, outcome)
        print(f"| {method} | {error} | {f1} | {seconds:.1f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    main()
