"""Run the solver that was asked for, or choose an exact one; say so when a solve falls short."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace

from scipy.linalg import LinAlgError, LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ratebench.kernels.executor import Executor
from ratebench.kernels.symmetric import READ_COST
from ratebench.rls.solvers import cg, cholesky, least_squares, nystrom
from ratebench.rls.solvers.sizes import DIRECT_LIMIT, cholesky_bytes
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System

SOLVERS = ("auto", "cholesky", "cg", "nystrom")
FEW_ITERATIONS = 5


def solve_each(
    system: System, alphas: Sequence[float], options: Options, executor: Executor
) -> list[Solution]:
    """A solution of the system at each α."""
    if options.solver == "nystrom":
        return nystrom.solve_each(system, alphas, options, executor)
    return [_solve_exactly(replace(system, alpha=alpha), options, executor) for alpha in alphas]


def _solve_exactly(system: System, options: Options, executor: Executor) -> Solution:
    needed = cholesky_bytes(system.n, system.chunk_size)
    if options.solver == "cholesky":
        remedy = "use solver='auto' or 'nystrom', or add workers or memory"
        options.require(needed, f"cholesky on {system.n:,} rows", remedy)
        return _factorise(system, options, executor)
    if needed > options.memory:
        return cg.solve(system, options, executor)

    direct_cost = cholesky.cost(system)
    negligible = system.alpha <= EPSILON * system.trace
    if options.solver == "auto" and (
        system.n <= DIRECT_LIMIT or negligible or direct_cost < _least_cg_cost(system)
    ):
        return _factorise(system, options, executor)
    rival_cost = direct_cost if options.solver == "auto" else math.inf
    solution = cg.solve(system, options, executor, rival_cost)
    if solution.unfinished and (options.solver == "auto" or negligible):
        return _factorise(system, options, executor)
    return solution


def _least_cg_cost(system: System) -> float:
    n, targets = system.targets.shape
    entry_cost = system.kernel.entry_cost(system.rows.shape[1])
    return n**2 / 2 * (entry_cost + FEW_ITERATIONS * (READ_COST + 12 * targets))


def _factorise(system: System, options: Options, executor: Executor) -> Solution:
    try:
        return cholesky.solve(system, options, executor)
    except LinAlgError:
        pass  # Leaving the handler frees the failed factor before the next is made.
    return least_squares.solve(system, options, executor)


def warn_if_short(solution: Solution, alpha: float, tol: float) -> None:
    if solution.singular:
        message = (
            f"The kernel system is singular or not positive definite at alpha={alpha:g}. "
            f"Returned the least-squares solution, {solution.singular}; its relative residual is "
            f"{solution.residual:.2e}. Raise alpha to avoid this."
        )
        warnings.warn(message, LinAlgWarning, stacklevel=4)
    elif not solution.residual <= tol:
        if solution.unfinished:
            cause = (
                f"cg did not converge in {solution.iterations} iterations at rank {solution.rank}"
            )
            remedy = "Raise alpha, rank, max_iter or memory_limit, or use solver='cholesky'."
        else:
            cause = f"The system is too ill-conditioned for {solution.solver} to converge"
            remedy = "Raise alpha or tol, or standardise the features."
        message = (
            f"{cause}: the relative residual at alpha={alpha:g} is {solution.residual:.2e}, "
            f"above tol={tol:g}. {remedy}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
