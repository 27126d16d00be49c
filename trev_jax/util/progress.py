"""Progress bars, all of one look.

The loops that take the time often lie many calls below the place that wants a bar. So they `tick`
whichever bar is open, and need no argument for it.
"""

import contextlib
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from tqdm.auto import tqdm

_KNOWN_LENGTH = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"
_UNKNOWN_LENGTH = "{desc}: step {n}, {elapsed}"

_open_bar: ContextVar[tqdm | None] = ContextVar("bar", default=None)


def in_notebook() -> bool:
    """Whether this process is the kernel of Jupyter, Colab or their like."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


def track(
    items: Iterable[Any] | None,
    work: str,
    total: int | None,
    shown: bool,
    *,
    initial: int = 0,
    leave: bool = False,
) -> tqdm:
    """A bar named `work`, over `items` or advanced by its `update`. See tqdm for the options."""
    return tqdm(
        items,
        work,
        total,
        leave,
        initial=initial,
        disable=not shown,
        bar_format=_KNOWN_LENGTH if total else _UNKNOWN_LENGTH,
        miniters=1,
        mininterval=0.1 if shown and (sys.stderr.isatty() or in_notebook()) else 5,
    )


@contextlib.contextmanager
def bar(shown: bool) -> Iterator[None]:
    """Opens this thread's bar, for work whose length is not known beforehand."""
    with track(None, "prepare", None, shown) as opened:
        token = _open_bar.set(opened)
        try:
            yield
        finally:
            _open_bar.reset(token)


def begin(work: str) -> None:
    """Names what the next ticks are steps of."""
    if (opened := _open_bar.get()) is not None:
        opened.set_description_str(work, refresh=False)


def tick() -> None:
    if (opened := _open_bar.get()) is not None:
        opened.update()
