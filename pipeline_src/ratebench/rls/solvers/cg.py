"""Preconditioned conjugate gradients, with a preconditioner that grows when convergence is slow.

Decisions compare flop counts, never clock times, so a fit is the same on every run.
"""

import math
from dataclasses import replace

import numpy as np

from ratebench.kernels.executor import Executor
from ratebench.kernels.tasks import Lazy
from ratebench.rls.solvers import recurrence
from ratebench.rls.solvers.forecast import Forecast
from ratebench.rls.solvers.low_rank import LowRank, block_lengths
from ratebench.rls.solvers.preconditioner import (
    LEAST_ROUNDINGS,
    Preconditioner,
    rank_range,
    suits_single_precision,
)
from ratebench.rls.solvers.products import Price, Products
from ratebench.rls.solvers.recurrence import CgOutcome, StoppingRule
from ratebench.rls.solvers.sizes import cg_bytes, cg_flops
from ratebench.rls.solvers.system import EPSILON, Iterate, Options, Solution, System

TILE_MEMORY = 0.5
"""The fraction of memory that kept tiles and the first preconditioner may fill."""
ROUNDING_FLOOR = 1e-6
"""Below this, a residual that restarts cannot lower is as small as a direct solver's would be."""
DOUBLE_PRECONDITIONER_LIMIT = 2048
"""Up to this many rows, the preconditioner is too cheap to be worth making in single precision."""
GREED = 2
"""Pivots are drawn by this power of the remainder's diagonal. It lowers the largest eigenvalue."""
ROUGHNESS = 0.5
"""A rough kernel's least eigenvalue over the remainder's mean diagonal entry, on real tables."""


def solve(system: System, options: Options, executor: Executor) -> Solution:
    return CgPath(system, options, executor).solve(system.alpha)


class CgPath:
    """Solves a system at any α, and keeps the work that does not depend on α."""

    def __init__(self, system: System, options: Options, executor: Executor) -> None:
        """The system's own α is the first that will be asked for."""
        n, targets = system.targets.shape
        self._system, self._options = system, options
        # Kept tiles and the preconditioner never take more than K would.
        work = cg_flops(n, system.entry_cost) * math.sqrt(targets), 8 * n**2
        self._executor = executor = system.executor_from(executor, *work)
        single = _starts_in_single_precision(system, options)
        self._usual, self._most = rank_range(system, options, single)
        needed = cg_bytes(n, self._usual, targets)
        lengths = block_lengths(system, executor, needed / options.memory)
        self._rows = executor.spread(system.rows, lengths)
        budget = max(TILE_MEMORY * options.memory - needed, 0)
        self._products = Products(system, self._rows, executor, budget)
        kept = 0 if system.kernel.is_precomputed else self._products.kept_entries
        while cg_bytes(n, self._most, targets) + 8 * kept > options.memory:
            self._most -= 1
        self._start_factor(np.float32 if single else np.float64)
        self._saving = 1 / 4 if system.kernel.is_rough else 1 / 2
        """The share of the remaining iterations that twice the rank is expected to save."""
        self._last: Lazy[Iterate] | None = None

    @property
    def bytes(self) -> int:
        """The most memory that is held between solves."""
        n, targets = self._system.targets.shape
        return cg_bytes(n, self._factor.rank, targets) + 8 * self._products.kept_entries

    def solve(self, alpha: float, rival_cost: float = math.inf) -> Solution:
        """The last iterate. It stops early if a rival of `rival_cost` flops would be quicker."""
        options, executor, products = self._options, self._executor, self._products
        system = replace(self._system, alpha=alpha)
        if self._is_single and not system.bears_rounding(LEAST_ROUNDINGS):
            self._start_factor(np.float64)
        equations, latest = system.share_equations(executor), Iterate.zero(system).solution
        iterate = executor.delayed(recurrence.first_iterate)(equations, self._last)
        iterations, at_floor = 0, False
        while latest.residual > options.tol and iterations < options.max_iter:
            forecast = self._forecast(alpha, latest.residual, rival_cost)
            # After the first run the observed convergence decides, and no longer the forecast.
            if not iterations:
                forecast = self._grow_as_planned(forecast)
                if forecast.loses(self._factor.history):
                    break
            self._preconditioner.prepare(alpha)
            price = forecast.cheapest(self._factor.history)
            budget = min(self._worth_of_growth(forecast), rival_cost)
            patience = float(budget / forecast.iteration_cost(self._factor.rank, price))
            rule = StoppingRule(options.tol, iterations, options.max_iter, patience, price.noise)
            iterate, outcome = recurrence.run(
                iterate, equations, products.at(price), self._preconditioner, rule, executor
            )
            iterations += outcome.iterations
            gained = outcome.solution.residual <= max(latest.residual / 2, options.tol)
            latest, at_floor = outcome.solution, outcome.arrived and not price.noise
            if price.noise and (outcome.arrived or outcome.broke_down):
                # A refinement that has stalled goes on in double precision.
                products.noise = outcome.noise if outcome.arrived and gained else math.inf
            elif outcome.arrived:
                if not gained:
                    break  # Rounding allows no better.
            elif iterations == options.max_iter or not self._improve(forecast, price, outcome):
                break
        unfinished = not latest.residual <= max(options.tol, ROUNDING_FLOOR * at_floor)
        self._last = iterate if iterations and not unfinished else None
        solution = replace(latest, solver="cg", iterations=max(iterations, 1))
        return replace(solution, rank=self._factor.rank, unfinished=unfinished)

    @property
    def _is_single(self) -> bool:
        return self._factor.precision == np.float32

    def _higher_rank(self, alpha: float) -> int:
        rank, trace = self._factor.rank, self._factor.history[-1][1]
        return max(min(2 * rank, self._most), rank) if trace > alpha else rank

    def _worth_of_growth(self, forecast: Forecast) -> float:
        """The cost of the remaining iterations at which a higher rank would repay itself."""
        higher, building = self._higher_rank(forecast.alpha), forecast.building_cost
        return (building(higher) - building(self._factor.rank)) / self._saving or math.inf

    def _improve(self, forecast: Forecast, price: Price, outcome: CgOutcome) -> bool:
        """Make a better factor after a run that fell short, unless none would beat the rival."""
        rank, worth = self._higher_rank(forecast.alpha), self._worth_of_growth(forecast)
        iterating = outcome.needed * forecast.iteration_cost(rank, price)
        rest = self._saving * worth + (1 - self._saving) * iterating
        if self._is_single and (outcome.broke_down or forecast.is_stopped(self._factor.history)):
            rank = self._factor.rank
            self._start_factor(np.float64)
        elif rank == self._factor.rank or rest > forecast.rival_cost:
            return False
        plan = replace(forecast, single=self._is_single, adapts=False, rival_cost=math.inf)
        self._factor.grow(rank or 1, replace(plan, rank=rank))
        return True

    def _start_factor(self, precision: type) -> None:
        system, executor = self._system, self._executor
        self._factor = LowRank(system, self._rows, executor, self._options.seed, precision, GREED)
        self._preconditioner = Preconditioner(system, self._factor, executor)

    def _grow_as_planned(self, forecast: Forecast) -> Forecast:
        """Grow the factor, and return the forecast for the precision in which it ends."""
        self._factor.grow(forecast.rank, forecast)
        if not forecast.needs_double(self._factor.history):
            return forecast
        self._start_factor(np.float64)
        return self._grow_as_planned(replace(forecast, single=False))

    def _forecast(self, alpha: float, residual: float, rival_cost: float) -> Forecast:
        gain = residual / max(self._options.tol, EPSILON)
        return Forecast(
            n=self._system.n,
            alpha=alpha,
            roughness=ROUGHNESS * self._system.kernel.is_rough,
            gain=max(gain, 1),
            prices=self._products.prices(alpha, max(gain, 1)),
            round_cost=self._executor.round_cost,
            single=self._is_single,
            rank=self._usual,
            adapts=self._options.rank is None,
            rival_cost=rival_cost,
        )


def _starts_in_single_precision(system: System, options: Options) -> bool:
    n, in_range = options.precision_rows or system.n, 1e-9 < system.alpha < 1e15
    return n > DOUBLE_PRECONDITIONER_LIMIT and in_range and suits_single_precision(system)
