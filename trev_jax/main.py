"""Trains one method on one data set.

    python -m trev_jax.main --config configs/mnist.py --config.noise.rate=0.5
"""

import argparse
from collections.abc import Sequence

from trev_jax import command
from trev_jax.experiment import train_and_evaluate
from trev_jax.report.summary import summary


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m trev_jax.main",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--workdir", help="where the results go; by default a folder under runs/")
    with command.short_errors():
        arguments, config = command.parse(parser, argv)
        command.cache_compilations()
        results = train_and_evaluate(config, arguments.workdir)
        print(summary(results, results["workdir"]))


if __name__ == "__main__":
    main()
