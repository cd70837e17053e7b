"""Sequential minimal optimisation (SMO) of a dual problem whose kernel matrix is stored.

Each step moves two variables. The first has the largest gradient among those that may rise. The
second, among those that may fall, gains most by the second-order rule of Fan, Chen and Lin (2005):

    j = argmax (gᵢ − gⱼ)² / aᵢⱼ over gⱼ < gᵢ,   aᵢⱼ = Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ,   step = (gᵢ − gⱼ) / aᵢⱼ.
"""

import numpy as np

from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.functions import minimum
from ratebench.simd.lanes import fma, if_less, inlined, kernel, load, splat, store
from ratebench.svm.dual import Dual

LEAST_CURVATURE = 1e-12
"""The value of aᵢⱼ between equal rows, and where the kernel is not positive definite."""


def padded(matrix: np.ndarray) -> np.ndarray:
    """A square matrix as doubles, with columns added until its rows are whole vectors."""
    if not (padding := -len(matrix) % LANES):
        return matrix.astype(float, copy=False)
    out = np.empty((len(matrix), len(matrix) + padding))
    out[:, :-padding], out[:, -padding:] = matrix, 0
    return out


def solve(matrix: np.ndarray, dual: Dual, tol: float, most_steps: int) -> tuple[np.ndarray, int]:
    """The new β (q,), and the steps taken. `matrix` is K (q, q), with its columns padded."""
    q = len(dual)
    # The padding has both bounds at zero, so it is never chosen.
    table = aligned_zeros(7, matrix.shape[1])
    table[:5, :q] = dual.beta, dual.gradient, dual.lower, dual.upper, matrix.diagonal()
    steps = iterate(matrix, table, aligned_zeros(2, LANES), q, tol, most_steps)
    return table[0, :q], steps


@inlined
def _best(scratch: np.ndarray) -> tuple[int, float]:
    """Position and value of the largest, from each lane's largest and the vector that held it."""
    lane = 0
    for other in range(1, LANES):
        if scratch[0, other] > scratch[0, lane]:
            lane = other
    return int(scratch[1, lane]) * LANES + lane, scratch[0, lane]


@inlined
def _set_barriers(table: np.ndarray, i: int) -> None:
    """Added to the gradient, these put a variable at a bound out of the running."""
    table[5, i] = 0.0 if table[0, i] < table[3, i] else -np.inf
    table[6, i] = 0.0 if table[0, i] > table[2, i] else np.inf


@kernel
def iterate(
    matrix: np.ndarray, table: np.ndarray, scratch: np.ndarray, q: int, tol: float, most_steps: int
) -> int:
    """Improve the first q columns of the table, which `solve` lays out, and return the steps."""
    beta, gradient, lower, upper, diagonal = table[0], table[1], table[2], table[3], table[4]
    no_rise, no_fall, vectors = table[5], table[6], (q + LANES - 1) // LANES
    for k in range(vectors * LANES):
        _set_barriers(table, k)
    i, j, step = 0, 0, 0.0
    for steps in range(most_steps):
        # g ← g − step·(Kᵢ − Kⱼ) for the last step, and the first variable of the next.
        row_i, row_j, best, where = matrix[i], matrix[j], splat(-np.inf), splat(0.0)
        least = splat(np.inf)
        for v in range(vectors):
            g = fma(load(row_j, v) - load(row_i, v), step, load(gradient, v))
            store(gradient, v, g)
            rising, least = g + load(no_rise, v), minimum(g + load(no_fall, v), least)
            where, best = if_less(best, rising, v, where), if_less(best, rising, rising, best)
        store(scratch, 0, 0.0 - least)
        bottom = -_best(scratch)[1]
        store(scratch, 0, best)
        store(scratch, 1, where)
        i, top = _best(scratch)
        if not top - bottom >= tol:
            return steps

        row_i, own, best = matrix[i], diagonal[i], splat(-1.0)
        for v in range(vectors):
            slope = top - (load(gradient, v) + load(no_fall, v))
            curvature = fma(load(row_i, v), -2.0, load(diagonal, v) + own)
            curvature = if_less(curvature, LEAST_CURVATURE, LEAST_CURVATURE, curvature)
            gain = if_less(0.0, slope, slope * slope / curvature, -1.0)
            where, best = if_less(best, gain, v, where), if_less(best, gain, gain, best)
        store(scratch, 0, best)
        store(scratch, 1, where)
        j = _best(scratch)[0]

        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        free = (top - gradient[j]) / max(own + diagonal[j] - 2 * row_i[j], LEAST_CURVATURE)
        step = min(free, room_i, room_j)
        beta[i] = upper[i] if step == room_i else min(beta[i] + step, upper[i])
        beta[j] = lower[j] if step == room_j else max(beta[j] - step, lower[j])
        _set_barriers(table, i)
        _set_barriers(table, j)
    return most_steps
