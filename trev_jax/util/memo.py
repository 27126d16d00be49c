"""Work that no checked row enters, kept so that a round with corrections need not repeat it."""

import contextlib
import copy
import functools
import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, Self

import joblib

from trev_jax.util import saved_model, storage
from trev_jax.util.saved_model import Stored

_MOST_FILES = 8


class Shelf(Protocol):
    """Holds the results of named steps, each under a hash of all that it depends on."""

    def get(self, step: str, key: str) -> Stored | None: ...

    def put(self, step: str, key: str, result: Stored) -> None: ...


class InMemory:
    """The last result of each step."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[str, Stored]] = {}

    def get(self, step: str, key: str) -> Stored | None:
        known, result = self._last.get(step, ("", None))
        return result if known == key else None

    def put(self, step: str, key: str, result: Stored) -> None:
        self._last[step] = key, result


class InCache:
    """The last few results, as files in the cache. One that cannot be written is not kept."""

    def get(self, step: str, key: str) -> Stored | None:
        path = self._path(step, key)
        return saved_model.read(path) if saved_model.is_whole(path) else None

    def put(self, step: str, key: str, result: Stored) -> None:
        path = self._path(step, key)
        with contextlib.suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)  # They tell of the user's data.
            # Another run may be writing the same result.
            saved_model.write(own := path.with_suffix(f".{os.getpid()}"), result)
            own.replace(path)
            files = sorted(path.parent.iterdir(), key=lambda file: file.stat().st_mtime_ns)
            for file in files[:-_MOST_FILES]:
                file.unlink()

    def _path(self, step: str, key: str) -> Path:
        return storage.cache_dir() / "rounds" / f"{step}-{key}-{_source_digest()}.safetensors"


@functools.cache
def _source_digest() -> str:
    """Changes with the package's code, whose earlier results may differ or have another form."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


@dataclass(frozen=True)
class Memo:
    """A shelf, and the hash of what the next step depends on.

    Attributes:
      shelf: Where results are kept.
      reads: Whether to look there. A first round only writes.
      key: The hash.
    """

    shelf: Shelf
    reads: bool
    key: str = ""

    def given(self, *inputs: object) -> Self:
        """For a step that depends on these too."""
        return replace(self, key=joblib.hash((self.key, *inputs), "sha1", coerce_mmap=True))

    def get(self, step: str) -> Stored | None:
        result = self.shelf.get(step, self.key) if self.reads else None
        return result and result._replace(header=copy.deepcopy(result.header))

    def put(self, step: str, result: Stored) -> None:
        self.shelf.put(step, self.key, result._replace(header=copy.deepcopy(result.header)))
