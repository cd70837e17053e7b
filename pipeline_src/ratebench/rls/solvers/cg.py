"""Preconditioned conjugate gradients, with a preconditioner that grows when convergence is slow.

Decisions compare flop counts, never clock times, so a fit is the same on every run.
"""

import math
from dataclasses import replace

import numpy as np

from ratebench.kernels.executor import Executor
from ratebench.kernels.matrix import kernel_array
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.rls.solvers import recurrence
from ratebench.rls.solvers.forecast import Forecast
from ratebench.rls.solvers.low_rank import LowRank, block_lengths
from ratebench.rls.solvers.preconditioner import Preconditioner, rank_range
from ratebench.rls.solvers.sizes import cg_bytes
from ratebench.rls.solvers.system import Iterate, Options, Solution, System

TILE_MEMORY = 0.5
"""The fraction of memory that kept tiles and the first preconditioner may fill."""
ROUNDING_FLOOR = 1e-6
"""Below this, a residual that restarts cannot lower is as small as a direct solver's would be."""
DOUBLE_PRECONDITIONER_LIMIT = 2048
"""Up to this many rows, the preconditioner is too cheap to be worth making in single precision."""


def solve(
    system: System, options: Options, executor: Executor, rival_cost: float = math.inf
) -> Solution:
    """The last iterate. It stops early if a rival of `rival_cost` flops would be quicker."""
    n, targets = system.targets.shape
    executor = system.executor_from(executor)
    single = _tries_single_precision(system)
    rank, most = rank_range(system, options, single)
    needed = cg_bytes(n, rank, targets)
    lengths = block_lengths(system, executor, needed / options.memory)
    rows, equations = executor.spread(system.rows, lengths), system.share_equations(executor)
    budget = max(TILE_MEMORY * options.memory - needed, 0)
    if system.kernel.is_precomputed:
        matrix = kernel_array(system.kernel, rows, rows)
        product = SymmetricProduct.of_array(system.kernel, rows, executor, matrix)
    else:
        product = SymmetricProduct.of(system.kernel, rows, executor, system.chunk_size)
        product = product.keeping(budget)
        while cg_bytes(n, most, targets) + 8 * product.kept_entries > options.memory:
            most -= 1
    factor = LowRank(system, rows, executor, options.seed, np.float32 if single else np.float64)
    forecast = Forecast(
        n=n,
        alpha=system.alpha,
        tol=options.tol,
        product_cost=product.cost + 6 * n**2 * (targets - 1),
        flop_cost=0.6 if single else 1.0,
        rank=rank,
        adapts=options.rank is None,
        rival_cost=rival_cost,
    )

    iterate, latest = executor.delayed(Iterate.zero)(equations), Iterate.zero(system).solution
    iterations, preconditioner, finished = 0, None, True
    while latest.residual > options.tol and iterations < options.max_iter:
        if preconditioner is None:
            factor.grow(forecast.rank, forecast)
            if forecast.loses(factor.history):
                break
            preconditioner = Preconditioner(system, factor, executor)
            if not iterations:
                product = replace(product, bands=executor.settle(product.bands))
        higher = min(2 * factor.rank, most) if factor.history[-1][1] > system.alpha else factor.rank
        growth_cost = forecast.building_cost(higher) - forecast.building_cost(factor.rank)
        # A higher rank is expected to save at least half of the remaining iterations.
        worth = 2 * growth_cost or math.inf
        patience = min(worth, rival_cost) / forecast.iteration_cost(factor.rank)
        rule = recurrence.StoppingRule(options.tol, options.max_iter - iterations, float(patience))
        iterate, outcome = recurrence.run(
            iterate, equations, product, preconditioner, rule, executor
        )
        iterations += len(outcome.history)
        before, latest = latest.residual, outcome.solution
        finished = bool(outcome.history) and outcome.history[-1] <= options.tol
        # From here on the observed convergence decides, and no longer the forecast.
        forecast = replace(forecast, adapts=False, rival_cost=math.inf)
        if finished:
            if not latest.residual < before / 2:
                break  # Rounding allows no better.
        elif factor.precision == np.float32 and outcome.broke_down:
            factor = LowRank(system, rows, executor, options.seed, np.float64)
            forecast, preconditioner = replace(forecast, flop_cost=1.0), None
        elif worth < rival_cost:
            forecast, preconditioner = replace(forecast, rank=higher), None
        else:
            break
    unfinished = not latest.residual <= max(options.tol, ROUNDING_FLOOR if finished else 0)
    return replace(
        latest, solver="cg", iterations=max(iterations, 1), rank=factor.rank, unfinished=unfinished
    )


def _tries_single_precision(system: System) -> bool:
    in_range = 1e-9 < system.alpha < 1e15
    large = system.n > DOUBLE_PRECONDITIONER_LIMIT
    return large and in_range and system.kernel.is_radial and system.suits_single_precision
