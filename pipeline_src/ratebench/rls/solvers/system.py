"""The problem that every solver is given, and the answer that it returns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from dask import is_dask_collection
from dask.utils import format_bytes

from ratebench.errors import InputError
from ratebench.kernels.arrays import Chunked, chunks_of
from ratebench.kernels.executor import Executor, InlineExecutor
from ratebench.kernels.functions import Kernel, loaded
from ratebench.kernels.tasks import Lazy, Sized, add_up

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Options:
    solver: str
    rank: int | None
    tol: float
    max_iter: int
    memory: float
    """The bytes that the solver may use, on all workers together."""
    seed: int
    precision_rows: int | None = None
    """The precision is that of a fit of so many rows, if given. It makes timings comparable."""
    keeps_posterior: bool = False
    """Whether nystrom returns the factors from which its variance follows."""

    def require(self, needed: float, purpose: str, remedy: str) -> None:
        """Refuse, before any work, a job that needs more bytes than there are."""
        if needed > self.memory:
            raise InputError(
                f"{purpose} needs {format_bytes(int(needed))} ({needed:,.0f} bytes) of memory, "
                f"and {format_bytes(int(self.memory))} is available; {remedy}"
            )


@dataclass(frozen=True)
class Solution(Sized):
    solver: str
    coefficients: np.ndarray
    """The coefficient c of each centre for each target, (m, t)."""
    intercept: np.ndarray
    """The intercept b of each target, (t,)."""
    residual: float
    iterations: int = 1
    rank: int = 0
    centres: np.ndarray | None = None
    """Positions of the m rows that the coefficients belong to, if not all rows."""
    singular: str = ""
    """What was done about a singular system."""
    unfinished: bool = False
    """Whether cg stopped before it reached either the tolerance or the floor that rounding sets."""
    posterior: np.ndarray | None = None
    """The factors that give nystrom's variance, as `nystrom.pack_posterior` lays them out."""
    energy: np.ndarray | None = None
    """yᵀ(K + α W⁻¹)⁻¹y for each target (t,), with nystrom's approximation of K."""


@dataclass(frozen=True, eq=False)
class Equations(Sized):
    """Minimise Σᵢ wᵢ (yᵢ − f(xᵢ) − b)² + α‖f‖². With f = Σⱼ cⱼ k(·, xⱼ), that is

        (K + α W⁻¹) c + b = y,   Σᵢ cᵢ = 0.

    Without an intercept, b = 0 and the constraint goes. This class holds all of it but K.
    """

    targets: np.ndarray
    """The targets y, (n, t)."""
    weights: np.ndarray
    """The weight w of each row, (n,). All are positive."""
    alpha: float
    has_intercept: bool

    @property
    def n(self) -> int:
        return len(self.targets)

    @cached_property
    def ridge(self) -> np.ndarray:
        """The diagonal of α W⁻¹, as (n, 1)."""
        return self.alpha / self.weights[:, None]

    @cached_property
    def centred_targets(self) -> np.ndarray:
        return self.centre(self.targets)

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The part of each column of values (n, t) that the intercept can take up."""
        if not self.has_intercept:
            return np.zeros(values.shape[1])
        # Measured from the first row, so that the mean of a constant column is exact.
        return values[0] + self.weights @ (values - values[0]) / self.weights.sum()

    def centre(self, values: np.ndarray) -> np.ndarray:
        return values - self.mean(values)

    def relative(self, residuals: np.ndarray) -> np.ndarray:
        """‖r‖ / ‖y‖ for each column of centred residuals (n, t), in the weighted norm."""
        scale = self.weights @ self.centred_targets**2
        return np.sqrt(self.weights @ residuals**2 / np.where(scale > 0, scale, 1))


@dataclass(frozen=True, eq=False)
class Iterate(Sized):
    """A solution with its centred residuals (n, t), from which it can be improved."""

    solution: Solution
    residuals: np.ndarray
    fitted: np.ndarray
    """Kc for the solution's coefficients c, (n, t)."""

    @staticmethod
    def zero(equations: Equations) -> "Iterate":
        zeros = np.zeros(equations.targets.shape)
        return assess("", equations, zeros, zeros)


@dataclass(frozen=True, eq=False)
class System(Equations):
    """The equations with their kernel and rows."""

    kernel: Kernel
    rows: Chunked
    """The rows of X, (n, d). They are a dask array only for nystrom, or a precomputed kernel."""
    chunk_size: int

    @cached_property
    def diagonal(self) -> np.ndarray:
        """The diagonal of K, as (n,)."""
        return self.kernel.diagonal(self.rows)

    @cached_property
    def trace(self) -> float:
        """Tr(WK), which bounds the largest eigenvalue."""
        return float(self.weights @ np.abs(self.diagonal))

    def bears_rounding(self, times: float) -> bool:
        """Whether the entries are in single precision's range, and α is so many times its error."""
        diagonal = np.abs(self.diagonal)
        if self.ridge.min() < 1e-9 or max(self.ridge.max(), diagonal.max()) > 1e15:
            return False
        # Independent rounding errors of size ε make a matrix of norm about ε√n.
        rounding = np.finfo(np.float32).eps * math.sqrt(self.n) * (self.weights * diagonal).max()
        return bool(times * rounding < self.alpha)

    @property
    def is_one_tile(self) -> bool:
        """Whether K is a single tile, which is solved in the caller's thread with no graph."""
        return self.n <= self.chunk_size

    def subset(self, chosen: np.ndarray) -> Self:
        """The same problem on some of the rows."""
        return replace(
            self, rows=self.rows[chosen], targets=self.targets[chosen], weights=self.weights[chosen]
        )

    def centres(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """Some rows or all, in this process, as the kernel's second argument."""
        rows = self.kernel.as_centres(self.rows)
        return loaded(rows if chosen is None else rows[chosen])

    @property
    def entry_cost(self) -> int:
        return self.kernel.entry_cost(self.rows.shape[1])

    def executor_from(self, executor: Executor, flops: float, size: float) -> Executor:
        """The executor for a solve of so many flops and bytes. Lazy rows stay where they are."""
        if self.is_one_tile:
            return InlineExecutor()
        return executor if is_dask_collection(self.rows) else executor.for_work(flops, size)

    def share_equations(self, executor: Executor) -> Lazy[Equations]:
        """The equations without the rows, where tasks can use them."""
        if self.is_one_tile:
            return self
        (table,) = chunks_of(executor.share(np.column_stack([self.weights, self.targets])))
        equations = executor.delayed(read_equations)(table, self.alpha, self.has_intercept)
        return executor.persist(equations)[0]


def assess(
    solver: str, equations: Equations, coefficients: np.ndarray, *terms: np.ndarray
) -> Iterate:
    """The iterate with these coefficients c, given `terms` that add up to Kc."""
    fitted = add_up(*terms)
    misfit = equations.centred_targets - fitted - equations.ridge * coefficients
    residuals = equations.centre(misfit)
    intercept = equations.mean(equations.targets) + equations.mean(misfit)
    residual = float(equations.relative(residuals).max())
    return Iterate(Solution(solver, coefficients, intercept, residual), residuals, fitted)


def read_equations(table: np.ndarray, alpha: float, has_intercept: bool) -> Equations:
    return Equations(table[:, 1:].copy(), table[:, 0].copy(), alpha, has_intercept)


def append_ones(vectors: np.ndarray, has_intercept: bool) -> np.ndarray:
    """The right-hand sides from whose solutions `constrain` finds the coefficients."""
    return np.column_stack([vectors, np.ones(len(vectors))]) if has_intercept else vectors


def constrain(solved: np.ndarray, has_intercept: bool) -> np.ndarray:
    """A⁻¹(r − b), with b such that each column sums to zero, from A⁻¹[r, 1]."""
    if not has_intercept:
        return solved
    return solved[:, :-1] - solved[:, -1:] * (solved[:, :-1].sum(axis=0) / solved[:, -1].sum())
