"""Solve the whole problem at once, where the kernel matrix has low rank.

That is where SMO is at its worst: with a linear or polynomial kernel on unscaled features, or with
a smooth kernel and a large C. With K = LLᵀ for L (n, r), the primal problem has only the r + 1
unknowns w and b, and Newton's method does not mind how they are scaled. This is the augmented
Lagrangian method. A stage keeps β near the last stage's β₀, which rounds off the hinge's corner:

    β(w, b) = clip(β₀ + σ(y − Lw − b), lower, upper),   and it solves   w = Lᵀβ,  Σβ = 0.

Each stage has a larger σ, and β tends to the dual's solution.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, lstsq
from scipy.optimize import brentq

from ratebench.svm.dual import ROUNDING, Dual
from ratebench.svm.rows import KernelRows

HARMLESS = 1e-4
"""A factor is complete when C times what it leaves of each diagonal entry is below this."""
STAGES = 4.0 ** np.arange(9)
"""The σ of each stage, over the largest C."""
INDEPENDENT = 1e-10
"""Equations that are closer than this to depending on others are left out of a correction."""
MOST_NEWTON_STEPS = 50
USUAL_NEWTON_STEPS = 60
"""The usual number of steps in all stages together."""


def affordable_rank(rows: int, flops: float) -> int:
    """The rank r at which the method takes about these flops: 20nr², and r³ for each step."""
    return int(min((flops / (20 * rows)) ** 0.5, (flops / USUAL_NEWTON_STEPS) ** (1 / 3)))


def factorise(rows: KernelRows, cost: float, most_rank: int) -> np.ndarray | None:
    """Lᵀ (r, n) by Cholesky's method with pivots, or None if r would pass `most_rank`."""
    left = rows.diagonal()
    negligible = np.maximum(ROUNDING * np.abs(left), HARMLESS / cost)
    factor = np.empty((min(most_rank, len(rows)), len(rows)))
    for rank in range(len(factor) + 1):
        if not (needed := left > negligible).any():
            return factor[:rank]
        if rank < len(factor):
            pivot = int(np.where(needed, left, 0).argmax())
            column = rows.times(rows[pivot : pivot + 1], np.ones(1))
            factor[rank] = (column - factor[:rank, pivot] @ factor[:rank]) / np.sqrt(left[pivot])
            left = left - factor[rank] ** 2
            left[pivot] = 0
    return None


def solve(factor: np.ndarray, signs: np.ndarray, dual: Dual) -> np.ndarray:
    """β for the kernel LLᵀ and the bounds of `dual`, from the last stage that rounding spares."""
    # As Σβ = 0, centring L changes only b, and keeps b apart from w.
    features = np.vstack([factor - factor.mean(axis=1, keepdims=True), np.ones(len(signs))])
    unknowns, beta, solved = np.zeros(len(features)), np.zeros(len(signs)), dual.beta
    for sigma in STAGES * (dual.upper - dual.lower).max():
        try:
            beta = _stage(features, unknowns, beta + sigma * signs, sigma, dual)
        except LinAlgError:
            break
        if (balanced := _balanced(features, unknowns, beta, dual)) is not None:
            solved = balanced
    return solved


def _stage(
    features: np.ndarray, unknowns: np.ndarray, start: np.ndarray, sigma: float, dual: Dual
) -> np.ndarray:
    """Solve for the unknowns (w, b) in place, and return β. `start` is β₀ + σy."""
    penalty = np.append(np.ones(len(unknowns) - 1), 0)
    unclipped, last = start - sigma * (unknowns @ features), np.empty(0)
    for _ in range(MOST_NEWTON_STEPS):
        sides = (unclipped >= dual.upper).astype(int) - (unclipped <= dual.lower)
        if np.array_equal(sides, last):  # The equations are linear while no β changes its side.
            break
        residual = features @ unclipped.clip(dual.lower, dual.upper) - penalty * unknowns
        free = features[:, sides == 0]
        hessian = sigma * (free @ free.T) + np.diag(penalty)
        hessian[-1, -1] = hessian[-1, -1] or 1e-3 * sigma  # With no free β, nothing resists b.
        hessian.flat[:: len(hessian) + 1] *= 1 + ROUNDING
        direction = cho_solve(cho_factor(hessian, check_finite=False), residual)
        along, w = direction @ features, penalty * direction
        line = unclipped, along, sigma, w @ unknowns, w @ w, dual
        if _slope(0, *line) >= 0:
            break
        step = brentq(_slope, 0, 1, line, 1e-15, 1e-4, disp=False) if _slope(1, *line) > 0 else 1
        unknowns += step * direction
        unclipped, last = unclipped - step * sigma * along, sides if step > 0.99 else last[:0]
    return unclipped.clip(dual.lower, dual.upper)


def _slope(
    step: float,
    unclipped: np.ndarray,
    along: np.ndarray,
    sigma: float,
    slope: float,
    curvature: float,
    dual: Dual,
) -> float:
    """The derivative of a stage's objective along a line, from that of ‖w‖²/2 at its start."""
    beta = (unclipped - step * sigma * along).clip(dual.lower, dual.upper)
    return slope + step * curvature - along @ beta


def _balanced(
    features: np.ndarray, unknowns: np.ndarray, beta: np.ndarray, dual: Dual
) -> np.ndarray | None:
    """β with its free entries moved least so that Lᵀβ = w and Σβ = 0, as σ magnifies rounding."""
    free = (dual.lower < beta) & (beta < dual.upper)
    sizes, beta = np.linalg.norm(features, axis=1).clip(min=1e-300), beta.copy()
    residual = np.append(unknowns[:-1], 0) - features @ beta
    if free.any():
        equations = features[:, free] / sizes[:, None], residual / sizes
        beta[free] += lstsq(*equations, cond=INDEPENDENT, lapack_driver="gelsy")[0]
        beta = beta.clip(dual.lower, dual.upper)
        room = np.minimum(beta - dual.lower, dual.upper - beta)
        if abs(excess := beta.sum()) < room.sum():
            beta = (beta - excess * room / room.sum()).clip(dual.lower, dual.upper)
    return beta if abs(beta.sum()) <= ROUNDING * np.abs(beta).sum() else None
