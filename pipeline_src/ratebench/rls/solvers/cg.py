"""Preconditioned conjugate gradients, with a preconditioner that grows when convergence is slow.

Decisions compare flop counts, never clock times, so a fit is the same on every run.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ratebench.rls.solvers.low_rank import LowRank
from ratebench.rls.solvers.preconditioner import Preconditioner, bytes_needed, rank_range
from ratebench.rls.solvers.system import Options, Solution, System
from ratebench.rls.tiles import READ_COST, SymmetricProduct
from ratebench.rls.workers import Workers

WINDOW = 10
"""The fewest iterations from which a rate of convergence is judged."""
TILE_MEMORY = 0.5
"""The fraction of memory that kept tiles and the first preconditioner may fill."""
ROUNDING_FLOOR = 1e-6
"""Below this, a residual that restarts cannot lower is as small as a direct solver's would be."""

Operator = Callable[[np.ndarray], np.ndarray]


def solve(
    system: System, options: Options, workers: Workers, rival_cost: float = math.inf
) -> Solution:
    """The last iterate. It stops early if a rival of `rival_cost` flops would be quicker."""
    n, targets = system.targets.shape
    rank, most = rank_range(system, options)
    budget = max(TILE_MEMORY * options.memory - bytes_needed(n, rank, targets), 0)
    product = SymmetricProduct(system.matrix, workers, budget)
    while bytes_needed(n, most, targets) + product.kept_bytes > options.memory:
        most -= 1
    factor = LowRank(system, workers, options.seed)

    coefficients, residuals = np.zeros((n, targets)), system.centred_targets
    latest = system.solution("cg", coefficients, fitted=coefficients)
    iterations, precondition, finished = 0, None, True
    while latest.residual > options.tol and iterations < options.max_iter:
        if precondition is None:
            # Once the remainder's trace is below α, the condition number is below 2.
            factor.grow(rank, until_trace=system.alpha)
            precondition = Preconditioner(system, factor)
        higher = min(2 * rank, most) if factor.rank == rank else rank
        step_cost = product.cost + 2 * n**2 * targets + READ_COST * n * factor.rank
        growth_cost = 2 * n * (higher**2 - rank**2) or math.inf
        # A higher rank is expected to save at least half of the remaining iterations.
        patience = min(2 * growth_cost, rival_cost) / step_cost

        history = []
        for residual in _iterate(system, product, precondition, coefficients, residuals, options):
            history.append(residual)
            left = options.max_iter - iterations - len(history)
            if not left or _too_slow(history, options.tol, patience, left):
                break
        iterations += len(history)

        # The recurrence drifts from the true residual, so the latter has the last word.
        fitted = product(coefficients)
        residuals = system.centre(system.misfit(coefficients, fitted))
        before, latest = latest.residual, system.solution("cg", coefficients, fitted)
        finished = bool(history) and history[-1] <= options.tol
        if finished:
            if not latest.residual < before / 2:
                break  # Rounding allows no better.
        elif 2 * growth_cost < rival_cost:
            rank, precondition = higher, None
        else:
            break
    unfinished = not latest.residual <= max(options.tol, ROUNDING_FLOOR if finished else 0)
    return replace(latest, iterations=max(iterations, 1), rank=factor.rank, unfinished=unfinished)


def _iterate(
    system: System,
    product: Operator,
    precondition: Operator,
    coefficients: np.ndarray,
    residuals: np.ndarray,
    options: Options,
) -> Iterator[float]:
    """Improve `coefficients` in place, each column by its own recurrence; yield the residual."""
    directions, previous = np.zeros_like(residuals), np.ones(residuals.shape[1])
    active = system.relative(residuals) > options.tol
    while active.any():
        descent = precondition(residuals)
        alignment = np.where(active, np.vecdot(residuals.T, descent.T), 1)
        directions = (descent + alignment / previous * directions) * active
        images = product(directions) + system.ridge * directions
        curvature = np.where(active, np.vecdot(directions.T, images.T), 1)
        if not ((curvature > 0) & (alignment > 0)).all():
            return  # The system is singular or indefinite, as far as rounding can tell.
        coefficients += alignment / curvature * directions
        residuals = system.centre(residuals - alignment / curvature * images)
        previous, relative = alignment, system.relative(residuals)
        active = relative > options.tol
        yield float(relative.max())


def _too_slow(history: list[float], tol: float, patience: float, left: int) -> bool:
    """Whether the recent rate needs more iterations than `patience`, or than are `left`."""
    # The residual often stalls at first, so each stage runs for a part of what a change costs.
    if len(history) < max(WINDOW, patience / 8) or history[-1] <= tol:
        return False
    half = len(history) // 2
    earlier, now = min(history[:half]), min(history)
    rate = math.log(earlier / now) / (len(history) - half)
    return math.log(now / tol) > rate * min(patience, left)
