"""The direct solver.

A large, well-regularised system is factorised in single precision, at half the time and memory,
and its solution is refined against the double-precision kernel, as LAPACK's dsposv does.
Any other system, and any whose refinement stalls, is factorised in double precision.
"""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from scipy.linalg import LinAlgError

from ratebench.rls.solvers.system import Options, Solution, System
from ratebench.rls.solvers.tiled_factor import Factor
from ratebench.rls.tiles import SymmetricProduct
from ratebench.rls.workers import Workers

SINGULAR_RESIDUAL = 1e-3
"""Rounding can let a singular matrix factorise; the residual then gives it away."""
DOUBLE_LIMIT = 8192
"""Up to this many rows, refinement would cost about what single precision saves."""
REFINED_RESIDUAL = 1e-11
"""About what double precision leaves on the systems that are tried in single."""


def bytes_needed(n: int, chunk_size: int) -> int:
    """The lower tiles in double precision, and a row of them in transit."""
    return 4 * n * (n + 3 * min(chunk_size, n))


def cost(system: System) -> float:
    """The expected time, in double-precision flops."""
    return system.n**3 / (5 if _suits_single_precision(system) else 3)


def solve(system: System, options: Options, workers: Workers) -> Solution:
    """Raises LinAlgError if the system is singular or indefinite."""
    product = SymmetricProduct(system.matrix, workers)
    if _suits_single_precision(system):
        with suppress(LinAlgError):
            return _refine(system, Factor(system, workers, np.float32), product, options.tol)
    coefficients = Factor(system, workers).solve(system.centred_targets)
    solution = system.solution("cholesky", coefficients, product(coefficients))
    if not solution.residual < SINGULAR_RESIDUAL:
        raise LinAlgError("the factor does not solve the system")
    return solution


def _suits_single_precision(system: System) -> bool:
    """Whether the entries are in range, and each refinement should gain well over one digit."""
    if system.n <= DOUBLE_LIMIT:
        return False
    diagonal, ridge = np.abs(system.kernel.diagonal(system.matrix.left)), system.ridge
    if ridge.min() < 1e-9 or max(ridge.max(), diagonal.max()) > 1e15:
        return False
    # Independent rounding errors of size ε make a matrix of norm about ε√n.
    rounding = np.finfo(np.float32).eps * math.sqrt(system.n) * (system.weights * diagonal).max()
    return bool(100 * rounding < system.alpha)


def _refine(system: System, factor: Factor, product: SymmetricProduct, tol: float) -> Solution:
    """Iterate c += A⁻¹(y − Ac). Raises LinAlgError if a step fails to gain a factor of four."""
    coefficients, residuals, previous = np.zeros(system.targets.shape), system.centred_targets, 1e2
    for step in count(1):
        coefficients += factor.solve(residuals)
        fitted = product(coefficients)
        solution = system.solution("cholesky", coefficients, fitted)
        if solution.residual <= min(REFINED_RESIDUAL, tol):
            return replace(solution, iterations=step)
        if not solution.residual < previous / 4:
            break
        residuals, previous = system.centre(system.misfit(coefficients, fitted)), solution.residual
    raise LinAlgError("refinement has stalled")
