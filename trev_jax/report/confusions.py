"""The off-diagonal entries of T that matter most."""

import numpy as np


def largest(matrix: np.ndarray, count: int, floor: float = 0.0005) -> list[tuple[int, int]]:
    """(row, column) of up to `count` off-diagonal entries of at least `floor`, largest first."""
    rows, columns = np.nonzero((matrix >= floor) & ~np.eye(len(matrix), dtype=bool))
    order = np.argsort(-matrix[rows, columns], kind="stable")[:count]
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))
