"""One run of preconditioned conjugate gradients, as a chain of tasks. Each target has its own.

The vectors stay with the workers, and a task decides when the run ends. The caller sends one
graph for each iteration, and receives one truth value.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ratebench.kernels.executor import Executor
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.kernels.tasks import Lazy, Sized, add_up
from ratebench.rls.solvers.preconditioner import Preconditioner, descent
from ratebench.rls.solvers.system import Equations, Iterate, Solution, assess

WINDOW = 10
"""The fewest iterations from which a rate of convergence is judged."""


@dataclass(frozen=True)
class StoppingRule:
    tol: float
    iterations: int
    patience: float
    """The run ends if its recent rate would need more iterations than this."""


@dataclass(frozen=True, eq=False)
class CgState(Sized):
    coefficients: np.ndarray
    residuals: np.ndarray
    directions: np.ndarray
    images: np.ndarray
    """Ap / pᵀAp for the last directions p."""
    active: np.ndarray
    """The targets that have not converged."""
    history: tuple[float, ...] = ()
    """The largest relative residual after each iteration."""
    wants_direction: bool = True
    broke_down: bool = False


@dataclass(frozen=True, eq=False)
class CgOutcome(Sized):
    solution: Solution
    history: tuple[float, ...]
    broke_down: bool
    """Whether the system or the preconditioner was indefinite, as far as rounding can tell."""


def run(
    iterate: Lazy[Iterate],
    equations: Lazy[Equations],
    product: SymmetricProduct,
    preconditioner: Preconditioner,
    rule: StoppingRule,
    executor: Executor,
) -> tuple[Lazy[Iterate], CgOutcome]:
    """Improve an `Iterate`. The recurrence drifts, so the last product finds the true residual."""
    delayed = executor.delayed
    state = delayed(begin)(equations, iterate, rule.tol)
    while True:
        vectors = delayed(turn)(equations, state, *preconditioner.explained(state))
        state, vectors, ongoing = executor.persist(state, vectors, state.wants_direction)
        # The answer comes before the preconditioner is applied, so the next graph is not late.
        if not executor.fetch(ongoing)[0]:
            break
        state = delayed(advance)(rule, equations, state, vectors, *product(vectors))
    iterate = delayed(assess)("cg", equations, vectors, *product(vectors))
    iterate, outcome = executor.persist(iterate, delayed(outcome_of)(state, iterate))
    return iterate, executor.fetch(outcome)[0]


def begin(equations: Equations, iterate: Iterate, tol: float) -> CgState:
    residuals = iterate.residuals
    active = equations.relative(residuals) > tol
    zeros = np.zeros_like(residuals)
    return CgState(iterate.solution.coefficients, residuals, zeros, zeros, active)


def turn(equations: Equations, state: CgState, *explained: np.ndarray) -> np.ndarray:
    """The vectors to multiply next: the new directions, or the coefficients once the run ends."""
    if not state.wants_direction:
        return state.coefficients
    steepest = descent(equations, state.residuals, explained)
    # p = z − (zᵀAp / pᵀAp) p. Unlike the usual form, this bears a preconditioner's rounding.
    return (steepest - np.vecdot(steepest.T, state.images.T) * state.directions) * state.active


def advance(
    rule: StoppingRule,
    equations: Equations,
    state: CgState,
    directions: np.ndarray,
    *terms: np.ndarray,
) -> CgState:
    """One step along the directions p, given `terms` that add up to Kp."""
    images = add_up(*terms) + equations.ridge * directions
    alignments = np.where(state.active, np.vecdot(state.residuals.T, directions.T), 1)
    curvatures = np.where(state.active, np.vecdot(directions.T, images.T), 1)
    if not ((curvatures > 0) & (alignments > 0)).all():
        return replace(state, wants_direction=False, broke_down=True)
    steps = alignments / curvatures
    residuals = equations.centre(state.residuals - steps * images)
    relative = equations.relative(residuals)
    active, history = relative > rule.tol, (*state.history, float(relative.max()))
    left = rule.iterations - len(history)
    ongoing = active.any() and left > 0 and not _too_slow(history, rule, left)
    coefficients = state.coefficients + steps * directions
    images /= curvatures
    return CgState(coefficients, residuals, directions, images, active, history, bool(ongoing))


def _too_slow(history: tuple[float, ...], rule: StoppingRule, left: int) -> bool:
    """Whether the recent rate needs more iterations than the patience, or than are `left`."""
    # The residual often stalls at first, so each run lasts for a part of what a change costs.
    if len(history) < max(WINDOW, rule.patience / 8):
        return False
    half = len(history) // 2
    earlier, now = min(history[:half]), min(history)
    rate = math.log(earlier / now) / (len(history) - half)
    return math.log(now / rule.tol) > rate * min(rule.patience, left)


def outcome_of(state: CgState, iterate: Iterate) -> CgOutcome:
    return CgOutcome(iterate.solution, state.history, state.broke_down)
