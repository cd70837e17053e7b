"""Run the solver that was asked for, or choose an exact one; say so when a solve falls short."""

import math
import warnings
from dataclasses import replace
from functools import cached_property

from scipy.linalg import LinAlgError, LinAlgWarning
from sklearn.exceptions import ConvergenceWarning

from ratebench.kernels import progress
from ratebench.kernels.executor import Executor
from ratebench.kernels.symmetric import READ_COST
from ratebench.rls.solvers import cg, cholesky, least_squares, nystrom
from ratebench.rls.solvers.sizes import DIRECT_LIMIT, cholesky_bytes
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System

SOLVERS = ("auto", "cholesky", "cg", "nystrom")
FEW_ITERATIONS = 5


class Path:
    """Solves one system at any α, and keeps the work that does not depend on α for the next."""

    def __init__(self, system: System, options: Options, executor: Executor) -> None:
        self._system, self._options, self._executor = system, options, executor
        self._cg: cg.CgPath | None = None
        self._cg_lost_at = -math.inf
        """The largest α at which cg gave way to cholesky. A smaller one is harder still."""

    def solve(self, alpha: float) -> Solution:
        system, options = replace(self._system, alpha=alpha), self._options
        if options.solver == "nystrom":
            return self._nystrom.solve(alpha)
        needed = cholesky_bytes(system.n, system.chunk_size)
        negligible = alpha <= EPSILON * system.trace
        if options.solver == "cholesky":
            remedy = "use solver='auto' or 'nystrom', or add workers or memory"
            options.require(needed, f"cholesky on {system.n:,} rows", remedy)
        elif options.solver == "cg" or needed > options.memory:
            solution = self._iterate(system, math.inf)
            if not (solution.unfinished and negligible and needed <= options.memory):
                return solution
        elif not negligible and alpha > self._cg_lost_at and _cg_may_win(system, options):
            solution = self._iterate(system, cholesky.cost(system, options))
            if not solution.unfinished:
                return solution
            self._cg_lost_at = alpha
        if self._cg and 3 * needed + self._cg.bytes > options.memory:
            self._cg = None  # Cholesky may want this memory, for its factor and for K.
        return _factorise(system, options, self._executor)

    @cached_property
    def _nystrom(self) -> nystrom.NystromPath:
        return nystrom.NystromPath(self._system, self._options, self._executor)

    def _iterate(self, system: System, rival_cost: float) -> Solution:
        self._cg = self._cg or cg.CgPath(system, self._options, self._executor)
        return self._cg.solve(system.alpha, rival_cost)


def _cg_may_win(system: System, options: Options) -> bool:
    return system.n > DIRECT_LIMIT and _least_cg_cost(system) <= cholesky.cost(system, options)


def _least_cg_cost(system: System) -> float:
    n, targets = system.targets.shape
    return n**2 / 2 * (system.entry_cost + FEW_ITERATIONS * (READ_COST + 12 * targets))


def _factorise(system: System, options: Options, executor: Executor) -> Solution:
    progress.note("factorising")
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
