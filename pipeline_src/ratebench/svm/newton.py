"""An active-set method, for problems on which SMO zigzags.

SMO moves two variables at a time, so it crawls where the objective is nearly flat in a direction
that needs many: with a large C, or a linear kernel on unscaled features. With P the projection on
Σd = 0, and K and g those of the free variables, this step follows such a direction at once:

    d = (PKP + δI)⁻¹ Pg,   where δ is the size of K's rounding error.

A step that would cross a bound stops there, and the next is taken without that variable.
After a whole step, the variable that most violates optimality leaves its bound.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from ratebench.svm.dual import Dual

STEP_FLOPS = 2e6
"""The overhead of one step in flops, however small the step is."""
SHIFT = 1e-15
"""The shift δ, as a fraction of the trace."""


def improve(
    matrix: np.ndarray, dual: Dual, is_done: Callable[[Dual], bool], budget: float
) -> float:
    """Change β and its gradient in place, for K (q, q), and return the flops that it took.

    It starts only if `budget` could pay for taking a third of the free variables to a bound.
    """
    moving, flops = dual.is_free, 0.0
    if moving.sum() / 3 * _step_flops(moving.sum(), len(dual)) > budget:
        return flops
    while flops < budget and moving.any() and not is_done(dual):
        some = np.flatnonzero(moving)
        rows, part = matrix[some], dual[some]
        try:
            direction = _direction(rows[:, some], part.gradient)
        except LinAlgError:  # The kernel is not positive definite.
            return budget
        bounds = np.where(direction > 0, part.upper, part.lower)
        room = np.full(len(some), np.inf)
        np.divide(bounds - part.beta, direction, out=room, where=direction != 0)
        step = min(room.min(), 1)
        moved = np.where(room <= step, bounds, part.beta + step * direction)
        dual.beta[some] = moved.clip(part.lower, part.upper)
        dual.gradient[:] -= (dual.beta[some] - part.beta) @ rows
        moving[some[room <= step]] = False
        if step == 1:
            level = dual.gradient[some].mean()
            violations = np.maximum(dual.rising - level, level - dual.falling)
            moving[violations.argmax()] = True
        flops += _step_flops(*rows.shape)
    return flops


def _step_flops(moving: int, variables: int) -> float:
    return moving**3 / 3 + 100 * moving * variables + STEP_FLOPS


def _direction(block: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    centred = block - block.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    # The constant vector, which P removes, is given an eigenvalue that cannot magnify rounding.
    centred += block.trace() / len(block) ** 2
    centred.flat[:: len(block) + 1] += SHIFT * block.trace()
    factor = cho_factor(centred, overwrite_a=True, check_finite=False)
    direction = cho_solve(factor, gradient - gradient.mean(), check_finite=False)
    return direction - direction.mean()
