"""The problem that every solver is given, and the answer that it returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import dask.array as da
import numpy as np
from dask.utils import format_bytes

from ratebench.errors import InputError
from ratebench.rls.kernels import Kernel
from ratebench.rls.tiles import KernelMatrix

EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Options:
    solver: str
    rank: int | None
    tol: float
    max_iter: int
    memory: float
    """Bytes, on all workers together."""
    seed: int

    def require(self, needed: float, purpose: str, remedy: str) -> None:
        """Refuse, before any work, a job that needs more bytes than there are."""
        if needed > self.memory:
            raise InputError(
                f"{purpose} needs {format_bytes(int(needed))} ({needed:,.0f} bytes) of memory, "
                f"and {format_bytes(int(self.memory))} is available; {remedy}"
            )


@dataclass(frozen=True)
class Solution:
    solver: str
    coefficients: np.ndarray
    """(m, t)"""
    intercept: np.ndarray
    """(t,)"""
    residual: float
    iterations: int = 1
    rank: int = 0
    centres: np.ndarray | None = None
    """Positions of the m rows that the coefficients belong to, if not all rows."""
    singular: str = ""
    """What was done about a singular system."""
    unfinished: bool = False
    """Whether cg stopped before it reached either the tolerance or the floor that rounding sets."""


@dataclass(frozen=True, eq=False)
class System:
    """Minimise Σᵢ wᵢ (yᵢ − f(xᵢ) − b)² + α‖f‖². With f = Σⱼ cⱼ k(·, xⱼ), that is

        (K + α W⁻¹) c + b = y,   Σᵢ cᵢ = 0.

    Without an intercept, b = 0 and the constraint goes.
    """

    kernel: Kernel
    rows: np.ndarray | da.Array
    """(n, d); lazy for nystrom alone."""
    targets: np.ndarray
    """(n, t)"""
    weights: np.ndarray
    """(n,), all positive."""
    alpha: float
    has_intercept: bool
    chunk_size: int

    @property
    def n(self) -> int:
        return len(self.targets)

    @cached_property
    def matrix(self) -> KernelMatrix:
        rows = np.asarray(self.rows)
        return KernelMatrix(self.kernel, rows, rows, (self.chunk_size, self.chunk_size))

    @cached_property
    def ridge(self) -> np.ndarray:
        """The diagonal of α W⁻¹, as (n, 1)."""
        return self.alpha / self.weights[:, None]

    @cached_property
    def trace(self) -> float:
        """Tr(WK), which bounds the largest eigenvalue."""
        return float(self.weights @ np.abs(self.kernel.diagonal(self.matrix.left)))

    @cached_property
    def centred_targets(self) -> np.ndarray:
        return self.centre(self.targets)

    def subset(self, chosen: np.ndarray) -> Self:
        """The same problem on some of the rows."""
        return replace(
            self, rows=self.rows[chosen], targets=self.targets[chosen], weights=self.weights[chosen]
        )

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

    def misfit(self, coefficients: np.ndarray, fitted: np.ndarray) -> np.ndarray:
        """y − (K + α W⁻¹) c for the centred targets, given c and Kc."""
        return self.centred_targets - fitted - self.ridge * coefficients

    def solution(self, solver: str, coefficients: np.ndarray, fitted: np.ndarray) -> Solution:
        """Find the intercept and the residual, given c and Kc."""
        misfit = self.misfit(coefficients, fitted)
        residual = float(self.relative(self.centre(misfit)).max())
        return Solution(solver, coefficients, self.mean(self.targets) + self.mean(misfit), residual)


def sum_to_zero(solved: np.ndarray, solved_ones: np.ndarray) -> np.ndarray:
    """A⁻¹(r − b), with b such that each column sums to zero, from A⁻¹r (n, t) and A⁻¹1 (n, 1)."""
    return solved - solved_ones * (solved.sum(axis=0) / solved_ones.sum())
