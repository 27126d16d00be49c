"""Features kept on disk by the content they were made from."""

import hashlib
import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from trev_jax.io import storage


def cached(
    encoder: str, items: Iterable[bytes], encode: Callable[[list[bytes]], np.ndarray], chunk: int
) -> Iterator[np.ndarray]:
    """Yields each item's float32 features, computing only those that are not on disk.

    Each chunk is committed by itself, so an interrupted run keeps what it had encoded.

    Args:
      encoder: Names everything but the item that the features depend on.
      items: The content to encode. It is read a chunk at a time.
      encode: From at most `chunk` items to (items, features).
      chunk: How many items to look up together.
    """
    folder = storage.cache_dir()
    folder.mkdir(parents=True, exist_ok=True)
    path, items = folder / "features.sqlite", iter(items)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)")
            while batch := list(itertools.islice(items, chunk)):
                keys = [hashlib.sha256(encoder.encode() + item).digest() for item in batch]
                query = (
                    f"SELECT key, value FROM features WHERE key IN ({','.join('?' * len(keys))})"
                )
                known = dict(store.execute(query, keys))
                new = {k: item for k, item in zip(keys, batch, strict=True) if k not in known}
                if new:
                    features = encode(list(new.values())).astype(np.float32)
                    made = [(k, row.tobytes()) for k, row in zip(new, features, strict=True)]
                    with store:
                        store.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", made)
                    known.update(made)
                yield from (np.frombuffer(known[key], np.float32) for key in keys)
    except sqlite3.Error as error:
        raise ValueError(
            f"The feature cache {path} cannot be used: {error}. Delete it, or set TREV_CACHE_DIR "
            "to another folder."
        ) from None
