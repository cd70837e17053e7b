"""One run of preconditioned conjugate gradients, as a chain of tasks. Each target has its own.

The vectors stay with the workers, and a task decides when the run ends. The caller sends one
graph for each iteration, and receives one truth value.

A run on products in single precision ends before their rounding, which makes its residual drift
from the true one, would matter. The next run starts afresh from the true residual.
"""

import math
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ratebench.kernels import progress
from ratebench.kernels.executor import Executor
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.kernels.symmetric_single import SingleProduct
from ratebench.kernels.tasks import Lazy, Sized, add_up
from ratebench.rls.solvers.preconditioner import Preconditioner, descent
from ratebench.rls.solvers.products import MARGIN
from ratebench.rls.solvers.system import Equations, Iterate, Solution, assess

WINDOW = 10
"""The fewest iterations from which a rate of convergence is judged."""


@dataclass(frozen=True)
class StoppingRule:
    tol: float
    done: int
    """The iterations of earlier runs."""
    max_iter: int
    patience: float
    """The run ends if its recent rate would need more iterations than this."""
    noise: float
    """An entry of the iterations' product Kv is off by about this times ‖v‖."""

    def goal(self, drift: float) -> float:
        """The residual at which to end: one that meets `tol` despite the drift, if any does."""
        room = self.tol**2 - 2 * drift**2
        return math.sqrt(room) if room > (self.tol / 3) ** 2 else MARGIN * drift


@dataclass(frozen=True, eq=False)
class CgState(Sized):
    start: np.ndarray
    """The coefficients with which the run began."""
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
    arrived: bool = False
    broke_down: bool = False


@dataclass(frozen=True, eq=False)
class CgOutcome(Sized):
    solution: Solution
    iterations: int
    needed: float
    """The further iterations that the run's recent rate would take."""
    arrived: bool
    """Whether the run's own residual reached its goal."""
    broke_down: bool
    """Whether the system or the preconditioner was indefinite, as far as rounding can tell."""
    noise: float
    """The noise of the products that would explain the run's drift."""


def run(
    iterate: Lazy[Iterate],
    equations: Lazy[Equations],
    products: tuple[SingleProduct | SymmetricProduct, SymmetricProduct],
    preconditioner: Preconditioner,
    rule: StoppingRule,
    executor: Executor,
) -> tuple[Lazy[Iterate], CgOutcome]:
    """Improve an `Iterate` with the first product, and find its true residual with the second."""
    delayed, (product, exact) = executor.delayed, products
    state = delayed(begin)(equations, iterate, rule.tol)
    for iteration in count(rule.done):
        vectors = delayed(turn)(equations, state, *preconditioner.explained(state))
        state, vectors, ongoing = executor.persist(state, vectors, state.wants_direction)
        # The answer comes before the preconditioner is applied, so the next graph is not late.
        if not executor.fetch(ongoing)[0]:
            break
        progress.note(f"cg, iteration {iteration + 1}")
        state = delayed(advance)(rule, equations, state, vectors, *product(vectors))
    iterate = delayed(assess)("cg", equations, vectors, *exact(vectors))
    iterate, outcome = executor.persist(
        iterate, delayed(outcome_of)(rule.tol, equations, state, iterate)
    )
    return iterate, executor.fetch(outcome)[0]


def first_iterate(equations: Equations, neighbour: Iterate | None) -> Iterate:
    """The best multiple of the solution c at another α: (yᵀc / cᵀAc) c. With none, zero."""
    if neighbour is None:
        return Iterate.zero(equations)
    c, fitted = neighbour.solution.coefficients, neighbour.fitted
    curvatures = np.vecdot(c.T, (fitted + equations.ridge * c).T)
    steps = np.vecdot(c.T, equations.centred_targets.T) / np.where(
        curvatures > 0, curvatures, np.inf
    )
    return assess("", equations, steps * c, steps * fitted)


def begin(equations: Equations, iterate: Iterate, tol: float) -> CgState:
    start, residuals = iterate.solution.coefficients, iterate.residuals
    active, zeros = equations.relative(residuals) > tol, np.zeros_like(residuals)
    return CgState(start, start, residuals, zeros, zeros, active)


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
    coefficients = state.coefficients + steps * directions
    relative = equations.relative(residuals)
    goal = rule.goal(rule.noise * _drift_per_noise(equations, coefficients - state.start))
    history = (*state.history, float(relative.max()))
    left, arrived = rule.max_iter - rule.done - len(history), history[-1] <= goal
    return replace(
        state,
        coefficients=coefficients,
        residuals=residuals,
        directions=directions,
        images=images / curvatures,
        active=relative > min(goal, rule.tol),
        history=history,
        wants_direction=not arrived and left > 0 and not _too_slow(history, rule, left),
        arrived=arrived,
    )


def _drift_per_noise(equations: Equations, steps: np.ndarray) -> float:
    """The relative residual from an error of ‖v‖ in each entry of Kv, for v = steps (n, t)."""
    errors = np.broadcast_to(np.linalg.norm(steps, axis=0), steps.shape)
    return float(equations.relative(errors).max())


def _too_slow(history: tuple[float, ...], rule: StoppingRule, left: int) -> bool:
    """Whether the recent rate needs more iterations than the patience, or than are `left`."""
    # The residual often stalls at first, so each run lasts for a part of what a change costs.
    if len(history) < max(WINDOW, rule.patience / 8):
        return False
    return _iterations_needed(history, rule.tol) > min(rule.patience, left)


def _iterations_needed(history: tuple[float, ...], tol: float) -> float:
    """How many more iterations the rate of the history's second half would take."""
    half = len(history) // 2
    if not half or min(history) <= tol:
        return 0.0
    earlier, now = min(history[:half]), min(history)
    rate = math.log(earlier / now) / (len(history) - half)
    return (math.log(now) - math.log(tol)) / rate if rate and tol else math.inf


def outcome_of(tol: float, equations: Equations, state: CgState, iterate: Iterate) -> CgOutcome:
    drift = float(equations.relative(iterate.residuals - state.residuals).max())
    reach = _drift_per_noise(equations, state.coefficients - state.start)
    noise = drift / reach if drift and reach else math.inf
    counts = len(state.history), _iterations_needed(state.history, tol)
    return CgOutcome(iterate.solution, *counts, state.arrived, state.broke_down, noise)
