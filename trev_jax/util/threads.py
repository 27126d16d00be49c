"""Work on all cores, with one piece a core. On narrow arrays that beats BLAS's own threads."""

import collections
import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from trev_jax.util import progress

T = TypeVar("T")


@functools.cache
def _blas() -> ThreadpoolController:
    """Finding the BLAS libraries scans all that are loaded, so it waits for the first use."""
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Limits BLAS to the calling thread, since its idle threads would spin on our cores.

    The limit is process-wide: the first thread to enter sets it, and the last to leave lifts it.
    Entering gives the cores that BLAS had, which follow `OMP_NUM_THREADS`, `taskset` and joblib.
    """

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> int:
        with self._lock:
            if not self._inside:
                counts = (library["num_threads"] for library in _blas().info())
                self._cores = max(counts, default=os.cpu_count() or 1)
                self._limit = _blas().limit(limits=1)
            self._inside += 1
        return self._cores

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


def cores() -> int:
    with one_blas_thread as count:
        return count


@contextlib.contextmanager
def pool(size: int = 0) -> Iterator[ThreadPoolExecutor]:
    """A pool of `size` threads, by default one a core."""
    with one_blas_thread as count:
        threads = ThreadPoolExecutor(size or count)
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)  # So that Ctrl-C does not wait for the queue.


def each(job: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
    """`job` of each item, in order. Only a few are done ahead, so that results do not pile up."""
    if len(items) == 1 or cores() == 1:
        for result in map(job, items):
            progress.tick()
            yield result
        return
    with pool() as threads:
        ahead = 2 * cores()
        futures = collections.deque(threads.submit(job, item) for item in items[:ahead])
        for number in range(ahead, ahead + len(items)):
            result = futures.popleft().result()
            if number < len(items):
                futures.append(threads.submit(job, items[number]))
            progress.tick()
            yield result
