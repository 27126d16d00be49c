"""L-BFGS (Nocedal and Wright, Numerical Optimization, Algorithms 7.4 and 7.5), in float32.

SciPy's also serves bounds, and works in float64. With a thousand classes its own steps take longer
than the objective, and it needs 200 bytes for each unknown.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trev_jax.util import progress

# The steps that are remembered: the most, if together they fit the bytes, but at least the least.
_LEAST_STEPS, _MOST_STEPS, _BYTES = 3, 10, 1 << 29
# A step must gain this share of what its slope promised. It was too short if it ends on over
# this share of that slope.
_SUFFICIENT, _STILL_STEEP = 1e-3, 0.9
# A step that fails this often has met the rounding of the objective.
_MOST_TRIES = 5


class Minimum(NamedTuple):
    point: np.ndarray
    value: float
    evaluations: int


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    budget: int,
    is_flat: Callable[[list[float]], bool],
) -> Minimum:
    """Descends from `start`.

    Args:
      objective: Gives the value at a point, and the gradient in the point's shape.
      start: Scale the problem so that a step of length 1 from here is about a useful one.
      budget: The most evaluations.
      is_flat: Whether to stop, given the value at the start and after each step.
    """
    point = start.astype(np.float32)
    value, slope = objective(point)
    values, evaluations, tries = [value], 1, 0
    memory = int(np.clip(_BYTES // (2 * point.nbytes), _LEAST_STEPS, _MOST_STEPS))
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=memory)
    step = slope / -(float(np.linalg.norm(slope)) or 1)
    while evaluations < budget and tries < _MOST_TRIES and (promised := _dot(slope, step)) < 0:
        progress.tick()
        tried = point + step
        value, new_slope = objective(tried)
        evaluations += 1
        if not value <= values[-1] + _SUFFICIENT * promised:
            # To the lowest point of the parabola through what is known.
            share = promised / (2 * (promised + values[-1] - value)) if np.isfinite(value) else 0
            step *= min(max(share, 0.05), 0.5)
            tries += 1
            continue
        change = new_slope - slope
        point, slope, tries, bend = tried, new_slope, 0, _dot(step, change)
        values.append(value)
        if bend <= 1e-6 * -promised:  # The objective does not curve upward here: go on, farther.
            step = step * 4 if not history else _direction(slope, history) * 4
            continue
        if bend > (1 - _STILL_STEEP) * -promised and is_flat(values):
            break
        history.append((step, change, bend))
        step = _direction(slope, history)
    return Minimum(point, values[-1], evaluations)


def gains_under(share: float) -> Callable[[list[float]], bool]:
    """An `is_flat` for a step that gains at most this share of the value, or of 1."""
    return lambda values: values[-2] - values[-1] <= share * max(abs(values[-1]), 1)


def leeway(classes: int) -> float:
    """What to multiply a tolerance by. More classes have more unknowns, whose sampling error costs
    far more likelihood than stopping early does."""
    return min(max(classes / 10, 1), 10)


def _direction(slope: np.ndarray, history: deque) -> np.ndarray:
    """Newton's step, under the curvature that the remembered steps have shown."""
    direction, shares = -slope, []
    for step, change, bend in reversed(history):
        shares.append(_dot(step, direction) / bend)
        direction -= shares[-1] * change
    _, change, bend = history[-1]
    direction *= bend / _dot(change, change)
    for (step, change, bend), share in zip(history, reversed(shares), strict=True):
        direction += (share - _dot(change, direction) / bend) * step
    return direction


def _dot(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.vdot(first, second))
