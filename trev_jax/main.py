"""Trains one method on one data set.

python -m trev_jax.main --config configs/mnist.py --config.noise.rate=0.5
"""

import argparse
import functools
import re
from collections.abc import Sequence

import jax

from trev_jax import command
from trev_jax.report.summary import summary
from trev_jax.runs.experiment import train_and_evaluate


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m trev_jax.main",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--workdir", help="where the results go; by default a folder under runs/")
    parser.add_argument(
        "--distributed",
        nargs="?",
        const="",
        metavar="HOST:PORT,PROCESSES,INDEX",
        help="be one of several processes. Under Slurm or Open MPI it needs no value",
    )
    with command.short_errors():
        arguments, config = command.parse(parser, argv)
        if arguments.distributed is not None:
            _join(arguments.distributed)
            # With jax 0.12, processes that load cached code hang in their first collective.
            jax.config.update("jax_enable_compilation_cache", False)
        command.cache_compilations()
        results = train_and_evaluate(config, arguments.workdir)
        if jax.process_index() == 0:
            print(summary(results, results["workdir"]))


def _join(cluster: str) -> None:
    # The time until the others give up on a process that has died; JAX's own is 100 s.
    initialize = functools.partial(jax.distributed.initialize, heartbeat_timeout_seconds=30)
    if not cluster:
        initialize()
        return
    parts = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", cluster)
    if not parts or int(parts[3]) >= int(parts[2]):
        raise ValueError(
            f"--distributed takes HOST:PORT,PROCESSES,INDEX with the index from 0, not {cluster!r}."
        )
    initialize(parts[1], int(parts[2]), int(parts[3]), cluster_detection_method="deactivate")


if __name__ == "__main__":
    main()
