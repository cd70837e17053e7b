"""The direct solver.

A large, well-regularised system is factorised in single precision, at half the time and memory,
and its solution is refined against the double-precision kernel, as LAPACK's dsposv does.
Any other system, and any whose refinement stalls, is factorised in double precision.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.linalg import LinAlgError

from ratebench.kernels.chunks import chunk_lengths
from ratebench.kernels.executor import Executor
from ratebench.kernels.matrix import kernel_array
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.kernels.tasks import Lazy
from ratebench.rls.solvers import tiled_factor
from ratebench.rls.solvers.sizes import DOUBLE_LIMIT, cholesky_bytes, cholesky_flops
from ratebench.rls.solvers.system import Iterate, Options, Solution, System, assess

SINGULAR_RESIDUAL = 1e-3
"""A residual above this gives away a singular matrix that rounding has let factorise."""
REFINED_RESIDUAL = 1e-11
"""The residual that refinement aims at: about what double precision would leave."""
KEEP_COST = 250
"""K is kept for the residual where computing it twice would cost more than this for each entry."""


def cost(system: System, options: Options) -> float:
    """The expected time, in double-precision flops."""
    entries = system.n**2 / 2 * system.entry_cost
    return system.n**3 / (5 if _tries_single_precision(system, options) else 3) + 2 * entries


def solve(system: System, options: Options, executor: Executor) -> Solution:
    """Solve by factorising. Raises LinAlgError if the system is singular or indefinite."""
    if _tries_single_precision(system, options):
        with suppress(LinAlgError):
            return _refine(Factored(system, options, executor, np.float32), options.tol)
    factored = Factored(system, options, executor, np.float64)
    solution = factored.executor.compute(factored.improve(factored.zero).solution)
    if not solution.residual < SINGULAR_RESIDUAL:
        raise LinAlgError("the factor does not solve the system")
    return solution


def _tries_single_precision(system: System, options: Options) -> bool:
    n = options.precision_rows or system.n
    return n > DOUBLE_LIMIT and system.bears_rounding(times=100 * (n / system.n) ** 0.5)


class Factored:
    """The factor of K + α W⁻¹, the product with K and the equations, all held by the executor."""

    def __init__(
        self, system: System, options: Options, executor: Executor, precision: type
    ) -> None:
        flops = cholesky_flops(system.n, system.entry_cost, single=precision == np.float32)
        with_matrix = 3 * cholesky_bytes(system.n, system.chunk_size)
        self.executor = executor = system.executor_from(executor, flops, with_matrix)
        system = tiled_factor.with_safe_tiles(system, executor)
        lengths = chunk_lengths(system.n, system.chunk_size)
        kernel, rows = system.kernel, executor.spread(system.rows, lengths)
        self.equations, self._has_intercept = system.share_equations(executor), system.has_intercept
        costly = system.entry_cost > KEEP_COST
        roomy = with_matrix <= options.memory
        if kernel.is_precomputed or (costly and roomy):
            matrix = kernel_array(kernel, rows, rows)
            product = SymmetricProduct.of_array(kernel, rows, executor, matrix)
        else:
            matrix = kernel_array(kernel, rows, rows, precision)
            product = SymmetricProduct.of(kernel, rows, executor, system.chunk_size)
        factor = tiled_factor.factorise(matrix, system, precision, executor, options.memory)
        self._factor, bands = executor.persist(factor, product.bands)
        self.product = replace(product, bands=bands)

    @property
    def zero(self) -> Lazy[Iterate]:
        return self.executor.delayed(Iterate.zero)(self.equations)

    def solve(self, targets: Lazy[np.ndarray]) -> Lazy[np.ndarray]:
        return tiled_factor.solve(self._factor, targets, self._has_intercept, self.executor)

    def improve(self, iterate: Lazy[Iterate]) -> Lazy[Iterate]:
        """c += A⁻¹(y − Ac)"""
        delayed = self.executor.delayed
        coefficients = delayed(add_step)(iterate, self.solve(iterate.residuals))
        terms = self.product(coefficients)
        return delayed(assess)("cholesky", self.equations, coefficients, *terms)


def _refine(factored: Factored, tol: float) -> Solution:
    """Refine the solution. Raises LinAlgError if a step fails to gain a factor of four."""
    executor, iterate, previous = factored.executor, factored.zero, 1e2
    for step in count(1):
        iterate = factored.improve(iterate)
        iterate, size = executor.persist(iterate, executor.delayed(residual_size)(iterate))
        (residual,) = executor.fetch(size)
        if residual <= min(REFINED_RESIDUAL, tol):
            return replace(executor.compute(iterate.solution), iterations=step)
        if not residual < previous / 4:
            break
        previous = residual
    raise LinAlgError("refinement has stalled")


def add_step(iterate: Iterate, step: np.ndarray) -> np.ndarray:
    return iterate.solution.coefficients + step


def residual_size(iterate: Iterate) -> float:
    return iterate.solution.residual
