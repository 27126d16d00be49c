"""Setting JAX up for a command: its compilation cache, and the other processes of a run."""

import functools
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

from trev_jax.util import storage


def cache_compilations() -> None:
    """Keeps compiled code on disk, so that a second run of the same shapes does not compile."""
    folder = str(storage.cache_dir() / "compiled")
    if jax := sys.modules.get("jax"):
        folder = jax.config.values["jax_compilation_cache_dir"] or folder
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    else:  # JAX reads these when it is loaded, which a small table never needs.
        folder = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", folder)
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    show = warnings.showwarning

    # JAX never overwrites an entry. It warns of one that a kill cut off and then compiles the
    # function again, so deleting the entry at the warning lets it write a whole one.
    def delete_damaged_entry(message: Warning | str, *args: Any, **kwargs: Any) -> None:
        damaged = re.match(
            r"Error reading persistent compilation cache entry for '(\w+)'", str(message)
        )
        if not damaged:
            return show(message, *args, **kwargs)
        for entry in Path(folder).glob(f"{damaged[1]}-*"):
            entry.unlink(missing_ok=True)
        return None

    warnings.showwarning = delete_damaged_entry


def join(cluster: str) -> None:
    """Joins the processes at `HOST:PORT,PROCESSES,INDEX`; if empty, those that JAX can find."""
    import jax

    # The time until the others give up on a process that has died; JAX's own is 100 s.
    initialize = functools.partial(jax.distributed.initialize, heartbeat_timeout_seconds=30)
    # That service catches SIGTERM, and leaves it to the program to ask whether it should stop.
    jax.config.update("jax_enable_preemption_service", False)
    parts = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", cluster)
    if not cluster:
        initialize()
    elif parts and int(parts[3]) < int(parts[2]):
        initialize(parts[1], int(parts[2]), int(parts[3]), cluster_detection_method="deactivate")
    else:
        raise ValueError(
            f"--distributed takes HOST:PORT,PROCESSES,INDEX with the index from 0, not {cluster!r}."
        )
    # With jax 0.12, processes that load cached code hang in their first collective.
    jax.config.update("jax_enable_compilation_cache", False)


def is_alone() -> bool:
    """Whether this process has joined no others."""
    jax = sys.modules.get("jax")
    return jax is None or not jax.distributed.is_initialized()


def is_writer() -> bool:
    """Whether this process writes the files and prints. Of several, only the first does."""
    # Asking for the index would start JAX, and so settle the number of its devices.
    return is_alone() or sys.modules["jax"].process_index() == 0
