"""The wall time and peak memory of one run from the command line, with nothing compiled before.

python -m benchmarks.whole_run --config configs/mnist.py
"""

import os
import resource
import subprocess
import sys
import tempfile
import time


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "trev_jax.main", "--workdir", f"{folder}/run"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": f"{folder}/compiled"}
        began = time.perf_counter()
        subprocess.run([*command, *sys.argv[1:]], env=environment, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024  # Linux counts in KiB.
    print(f"{time.perf_counter() - began:.0f} s, peak memory {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
