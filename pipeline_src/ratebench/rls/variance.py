"""The variance of the fitted function at new rows, in units of the signal's variance s².

Kernel RLS is the mean of a Gaussian process with covariance s²k and noise s²α/wᵢ. With
A = K + α W⁻¹ and the kernel k between a row x and the training rows, the function's variance is

    k(x, x) − kᵀA⁻¹k + (1 − 1ᵀA⁻¹k)² / 1ᵀA⁻¹1,

where the last term is that of the intercept, if there is one. New rows are taken a tile at a time.
"""

from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ratebench.kernels.arrays import chunks_of
from ratebench.kernels.chunks import chunk_lengths, chunk_slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.matrix import kernel_array
from ratebench.kernels.tasks import Lazy
from ratebench.rls.solvers import auto, cg, least_squares, tiled_factor
from ratebench.rls.solvers.low_rank import not_positive_error
from ratebench.rls.solvers.sizes import VECTORS
from ratebench.rls.solvers.system import Options, System, append_ones

TILE_ROWS = 512


@dataclass(frozen=True, eq=False)
class Factor:
    """The Cholesky factor of A and the training rows, both where the executor's tasks run."""

    tiles: tiled_factor.Factor
    training: Lazy[np.ndarray]


def factorise(system: System, options: Options, executor: Executor) -> Factor:
    """A singular A is shifted just enough to factorise."""
    system = tiled_factor.with_safe_tiles(system, executor)
    training = executor.spread(system.rows, chunk_lengths(system.n, system.chunk_size))
    (whole,) = chunks_of(executor.share(system.rows))
    matrix = kernel_array(system.kernel, training, training)
    for alpha in (system.alpha, system.alpha + least_squares.SHIFT * system.trace):
        shifted = replace(system, alpha=alpha)
        tiles = tiled_factor.factorise(matrix, shifted, np.float64, executor, options.memory)
        factor = Factor(executor.settle(tiles), whole)
        if not np.isnan(by_factor(system, factor, system.rows[:1], executor)).any():
            return factor
        del factor  # There may be no room for two.
    raise not_positive_error()


def by_factor(system: System, factor: Factor, rows: Any, executor: Executor) -> np.ndarray:
    """The variance at each row, from kᵀA⁻¹k = ‖L⁻¹k‖²."""
    tiles, delayed = chunk_slices(len(rows), TILE_ROWS), executor.delayed

    def explain(some: slice) -> Lazy[np.ndarray]:
        between = partial(kernel_columns, system.kernel, system.has_intercept, rows[some])
        columns = delayed(between)(factor.training)
        halves = reduce(delayed(tiled_factor.substitute_forward), factor.tiles, columns)
        return delayed(explained_by)(halves, halves, system.has_intercept)

    explained = []
    for wave in chunk_slices(len(tiles), executor.threads):
        explained += executor.fetch(*executor.persist(*map(explain, tiles[wave])))
    return (system.kernel.diagonal(rows) - np.concatenate(explained)).clip(0)


def by_cg(system: System, rows: Any, options: Options, executor: Executor) -> np.ndarray:
    """The variance at each row, from one solve for each tile of rows."""
    spare, explained = options.memory / 4 / (8 * VECTORS * system.n), []
    for some in chunk_slices(len(rows), int(np.clip(spare, 1, TILE_ROWS))):
        columns = kernel_columns(system.kernel, system.has_intercept, rows[some], system.rows)
        solution = cg.solve(
            replace(system, targets=columns, has_intercept=False), options, executor
        )
        auto.warn_if_short(solution, system.alpha, options.tol)
        explained.append(explained_by(columns, solution.coefficients, system.has_intercept))
    return (system.kernel.diagonal(rows) - np.concatenate(explained)).clip(0)


def factor_cost(system: System, count: int) -> float:
    """The flops of `factorise` and `by_factor` for so many new rows."""
    return system.n**3 / 3 + system.n**2 * count


def cg_cost(system: System, count: int, iterations: int) -> float:
    """The flops of `by_cg` for so many new rows, if each solve takes so many iterations."""
    return iterations * system.n**2 * (system.entry_cost / 2 * -(-count // TILE_ROWS) + 4 * count)


def kernel_columns(kernel: Kernel, has_intercept: bool, rows: Any, training: Any) -> np.ndarray:
    return append_ones(kernel(training, rows), has_intercept)


def explained_by(left: np.ndarray, right: np.ndarray, has_intercept: bool) -> np.ndarray:
    """k(x, x) less the variance, from any two matrices with leftᵀright = [k, 1]ᵀA⁻¹[k, 1]."""
    products = np.vecdot(left.T, right.T)
    if not has_intercept:
        return products
    return products[:-1] - (1 - right[:, -1] @ left[:, :-1]) ** 2 / products[-1]


def times(std: Any, factor: np.ndarray) -> np.ndarray:
    """std × factor, in which a factor of zero outweighs an infinite deviation."""
    return np.where(factor > 0, std, 0) * factor
