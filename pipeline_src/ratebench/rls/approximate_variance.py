"""Two approximations of the variance in `rls.variance`, for a model too large to factorise.

Nyström's sees every training row, but only through a few centres. That suits a smooth kernel, and
overstates the variance of a rough one, which the training rows nearest to x nearly settle alone.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ratebench.kernels import blas
from ratebench.kernels.chunks import chunk_slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.rls.solvers import least_squares, nystrom
from ratebench.rls.solvers.system import Options, System, append_ones
from ratebench.rls.variance import TILE_ROWS, explained_by

CENTRES_PER_NEIGHBOUR = 10
"""At this ratio, the two approximations cost about the same for each new row."""
MOST_NEIGHBOURS = 500
SEARCHED_ROWS = 32
"""The new rows whose kernel with all training rows is held at a time."""


@dataclass(frozen=True, eq=False)
class Centres:
    positions: np.ndarray | None
    """The centres' positions among the training rows."""
    posterior: np.ndarray
    """The factors L and R, as `nystrom.pack_posterior` lays them out."""


def choose_centres(system: System, rank: int, options: Options, executor: Executor) -> Centres:
    options = replace(options, rank=rank, keeps_posterior=True)
    found = nystrom.NystromPath(system, options, executor).solve(system.alpha)
    assert found.posterior is not None
    return Centres(found.centres, found.posterior)


def by_centres_and_neighbours(system: System, centres: Centres, rank: int, rows: Any) -> np.ndarray:
    """The lesser of the two variances at each row, as each errs by leaving information out."""
    kernel, chosen = system.kernel, system.centres(centres.positions)
    variance = low_rank(kernel, chosen, centres.posterior, rows, system.has_intercept)
    count = min(rank // CENTRES_PER_NEIGHBOUR, MOST_NEIGHBOURS, system.n)
    if not (kernel.is_radial and count):
        return variance
    return np.minimum(variance, by_neighbours(system, count, rows))


def by_neighbours(system: System, count: int, rows: Any) -> np.ndarray:
    """The variance given only so many nearest training rows, which is never below the exact one."""
    ridge, variances = np.maximum(system.ridge[:, 0], least_squares.SHIFT * count), []
    for some in chunk_slices(len(rows), SEARCHED_ROWS):
        for between in system.kernel(rows[some], system.rows):
            near = np.argpartition(between, -count)[-count:]
            matrix = system.kernel(neighbours := system.rows[near], neighbours)
            matrix.flat[:: count + 1] += ridge[near]
            if not blas.factorise(matrix):
                variances.append(np.inf)
                continue
            columns = append_ones(between[near, None], system.has_intercept)
            halves = solve_triangular(matrix, columns, lower=True, check_finite=False)
            variances.append(1 - explained_by(halves, halves, system.has_intercept)[0])
    return np.clip(variances, 0, None)


def low_rank(
    kernel: Kernel, centres: Any, posterior: np.ndarray, rows: Any, has_intercept: bool
) -> np.ndarray:
    """The variance under Nyström's model, k(x, x) − ‖φ‖² + ‖R⁻ᵀ[1, φ]‖², for φ = L⁻¹k.

    The first two terms are what the centres cannot express. `posterior` holds L and R.
    """
    variance, lower = kernel.diagonal(rows), np.tril(posterior[1:, :-1])
    for some in chunk_slices(len(rows), TILE_ROWS):
        features = solve_triangular(lower, kernel(rows[some], centres).T, lower=True)
        variance[some] = (variance[some] - (features**2).sum(axis=0)).clip(0)
        padded = np.pad(features, ((1, 0), (0, 0)), constant_values=has_intercept)
        variance[some] += (solve_triangular(posterior, padded, trans="T") ** 2).sum(axis=0)
    return variance
