"""Sequence packing: several texts share a row, so that almost no work is spent on padding."""

import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

# A text takes up at least this many positions, which bounds the number of texts in a batch.
MIN_TOKENS = 4
# A row has one of these lengths, most of which fill a batch exactly. Each takes compiling.
_LENGTHS = (64, 96, 128, 192, 256, 384, 512)
# Attention spans a whole row. In a row of about this length it doubles the time of a token.
_DOUBLING_LENGTH = 1200
# Compiling for a new length takes about as long as encoding so many tokens on a CPU.
_COMPILING = 3000


class Batch(NamedTuple):
    """Several texts. The arrays hold its rows end to end, as (rows × length,).

    Attributes:
      rows: The number of rows, which all have the same length.
      texts: Their indices among all the texts.
      ids: Each token's number in the vocabulary.
      positions: Each token's position in its own text.
      segments: Each token's text, as an index into `texts`. It is -1 for padding.
    """

    rows: int
    texts: list[int]
    ids: np.ndarray
    positions: np.ndarray
    segments: np.ndarray


def pack(
    tokens: Sequence[Sequence[int]], max_tokens: int, longest: int, used: Counter[int]
) -> Iterator[Batch]:
    """Yields batches that together hold each text once.

    Each batch has the length of row that gives the least work for each real token.

    Args:
      tokens: The token ids of each text.
      max_tokens: The most tokens in a batch, unless one row alone is longer.
      longest: The most tokens that any text can have.
      used: The tokens that have been packed at each length. It is kept up to date.
    """
    lengths = [length for length in _LENGTHS if length < longest] + [max(longest, MIN_TOKENS)]
    remaining = sorted((max(len(ids), MIN_TOKENS), text) for text, ids in enumerate(tokens))
    # After many texts, as many again are likely to follow.
    expected = used.total() + sum(size for size, _ in remaining)
    while remaining:
        options = []
        for length in lengths[bisect.bisect_left(lengths, remaining[-1][0]) :]:
            rest = remaining.copy()
            rows = [_take_row(rest, length) for _ in range(max(max_tokens // length, 1))]
            real = sum(size for row in rows for size, _ in row)
            work = len(rows) * length * (1 + length / _DOUBLING_LENGTH) / real
            work += 0 if length in used else _COMPILING / expected
            options.append((work, length, real, rows, rest))
        _, length, real, rows, remaining = min(options)
        used[length] += real
        expected -= real
        yield _lay_out(tokens, rows, length)


def _take_row(remaining: list[tuple[int, int]], room: int) -> list[tuple[int, int]]:
    """Moves the longest text that fits from the sorted (size, text) pairs, until none does."""
    row = []
    while fitting := bisect.bisect_left(remaining, (room + 1,)):
        row.append(remaining.pop(fitting - 1))
        room -= row[-1][0]
    return row


def _lay_out(
    tokens: Sequence[Sequence[int]], rows: list[list[tuple[int, int]]], length: int
) -> Batch:
    ids, positions = np.zeros((2, len(rows) * length), np.int32)
    batch = Batch(len(rows), [], ids, positions, np.full_like(ids, -1))
    for number, row in enumerate(rows):
        start = number * length
        for _, text in row:
            size = len(tokens[text])
            span = slice(start, start + size)
            ids[span], positions[span] = tokens[text], np.arange(size)
            batch.segments[span] = len(batch.texts)
            batch.texts.append(text)
            start += size
    return batch
