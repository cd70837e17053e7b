"""The preconditioner of conjugate gradients, and the choice of its rank."""

import math
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ratebench.rls import blas
from ratebench.rls.solvers.low_rank import LowRank, not_positive_error
from ratebench.rls.solvers.system import Options, System, sum_to_zero

LEAST_RANK = 32
MOST_RANK = 10_000
"""The client factorises a matrix of this order."""
LEAST_SHIFT = 1e-13
"""As a fraction of the trace. With a smaller shift, rounding makes the inverse indefinite."""
VECTORS = 12
"""Arrays of the targets' shape that are alive during an iteration."""


def bytes_needed(n: int, rank: Any, targets: int) -> Any:
    """For one rank, or for each of an array of ranks."""
    return 8 * (n * (rank + VECTORS * targets) + 2 * rank**2)


def usual_rank(n: int) -> int:
    """Building the preconditioner, at 2n·rank² flops, then costs as much as a dozen iterations."""
    return min(math.ceil(12 * math.sqrt(n)), n, MOST_RANK)


def rank_range(system: System, options: Options) -> tuple[int, int]:
    """The rank to start with and the highest rank allowed, within the memory that there is."""
    n, targets = system.targets.shape
    least = min(options.rank or LEAST_RANK, n)
    options.require(
        bytes_needed(n, least, targets),
        f"cg on {n:,} rows with a preconditioner of rank {least:,}",
        "lower rank, add workers or memory, or use solver='nystrom'",
    )
    if options.rank:
        return least, least
    ranks = np.arange(least, min(n, MOST_RANK) + 1)
    most = int(ranks[bytes_needed(n, ranks, targets) <= options.memory].max())
    return min(usual_rank(n), most), most


class Preconditioner:
    """The inverse of K + α W⁻¹ with K replaced by its low-rank approximation. By Woodbury,

    (FFᵀ + αI)⁻¹ = (I − F (FᵀF + αI)⁻¹ Fᵀ) / α.
    """

    def __init__(self, system: System, factor: LowRank) -> None:
        self._factor = factor
        self._scale = np.sqrt(system.weights)[:, None]
        self._shift = max(system.alpha, LEAST_SHIFT * system.trace) or 1.0
        self._core = factor.gram()
        self._core.flat[:: factor.rank + 1] += self._shift
        if factor.rank and not blas.factorise(self._core):
            raise not_positive_error()
        self._solved_ones = self._invert(np.ones((system.n, 1))) if system.has_intercept else None

    def __call__(self, residuals: np.ndarray) -> np.ndarray:
        """Search directions (n, t), which keep to the intercept's constraint."""
        solved = self._invert(residuals)
        return solved if self._solved_ones is None else sum_to_zero(solved, self._solved_ones)

    def _invert(self, vectors: np.ndarray) -> np.ndarray:
        vectors = self._scale * vectors
        if self._factor.rank:
            half = solve_triangular(
                self._core, self._factor.project(vectors), lower=True, check_finite=False
            )
            vectors -= self._factor.combine(
                solve_triangular(self._core.T, half, check_finite=False)
            )
        return vectors * (self._scale / self._shift)
