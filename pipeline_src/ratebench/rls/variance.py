"""The variance of the fitted function at new rows, in units of the signal's variance s².

Kernel RLS is the mean of a Gaussian process with covariance s²k and noise s²α/wᵢ. With
A = K + α W⁻¹ and the kernel k between a row x and the training rows, the function's variance is

    k(x, x) − kᵀA⁻¹k + (1 − 1ᵀA⁻¹k)² / 1ᵀA⁻¹1,

where the last term is that of the intercept, if there is one. New rows are taken a tile at a time.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from ratebench.kernels.arrays import chunks_of
from ratebench.kernels.chunks import chunk_lengths, chunk_slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.matrix import kernel_array
from ratebench.kernels.tasks import Lazy
from ratebench.rls.solvers import auto, cg, least_squares, nystrom, tiled_factor
from ratebench.rls.solvers.low_rank import not_positive_error
from ratebench.rls.solvers.sizes import VECTORS, cholesky_bytes
from ratebench.rls.solvers.system import Options, System, append_ones

TILE_ROWS = 512


def exact(
    system: System, rows: Any, iterations: int, options: Options, executor: Executor
) -> np.ndarray:
    """The variance at each row, by the cheaper solver. `iterations` is what cg took, or 0."""
    n, entry = system.n, system.kernel.entry_cost(rows.shape[1])
    by_factor = n**3 / 3 + n**2 * len(rows)
    by_cg = iterations * n**2 * (entry / 2 * -(-len(rows) // TILE_ROWS) + 4 * len(rows))
    fits = cholesky_bytes(n, system.chunk_size) <= options.memory
    if not fits or 0 < by_cg < by_factor:
        explained = np.concatenate(list(_by_cg(system, rows, options, executor)))
    else:
        explained = _by_factor(system, rows, options, executor)
    return (system.kernel.diagonal(rows) - explained).clip(0)


def _by_factor(system: System, rows: Any, options: Options, executor: Executor) -> np.ndarray:
    """kᵀA⁻¹k at each row, by Cholesky. A singular A is shifted just enough to factorise."""
    executor = system.executor_from(executor)
    training = executor.spread(system.rows, chunk_lengths(system.n, system.chunk_size))
    (whole,) = chunks_of(executor.share(system.rows))
    matrix = kernel_array(system.kernel, training, training)
    tiles, delayed = chunk_slices(len(rows), TILE_ROWS), executor.delayed

    def explain(factor: tiled_factor.Factor, some: slice) -> Lazy[np.ndarray]:
        between = partial(kernel_columns, system.kernel, system.has_intercept, rows[some])
        halves = reduce(delayed(tiled_factor.substitute_forward), factor, delayed(between)(whole))
        return delayed(explained_by)(halves, halves, system.has_intercept)

    for alpha in (system.alpha, system.alpha + least_squares.SHIFT * system.trace):
        shifted = replace(system, alpha=alpha)
        factor = tiled_factor.factorise(matrix, shifted, np.float64, executor, options.memory)
        factor, parts = executor.settle(factor), []
        for wave in chunk_slices(len(tiles), executor.threads):
            running = [explain(factor, some) for some in tiles[wave]]
            parts += executor.fetch(*executor.persist(*running))
        if not np.isnan(explained := np.concatenate(parts)).any():
            return explained
    raise not_positive_error()


def _by_cg(system: System, rows: Any, options: Options, executor: Executor) -> Iterator[np.ndarray]:
    spare = options.memory / 4 / (8 * VECTORS * system.n)
    for some in chunk_slices(len(rows), int(np.clip(spare, 1, TILE_ROWS))):
        columns = kernel_columns(system.kernel, system.has_intercept, rows[some], system.rows)
        solution = cg.solve(
            replace(system, targets=columns, has_intercept=False), options, executor
        )
        auto.warn_if_short(solution, system.alpha, options.tol)
        yield explained_by(columns, solution.coefficients, system.has_intercept)


def kernel_columns(kernel: Kernel, has_intercept: bool, rows: Any, training: Any) -> np.ndarray:
    return append_ones(kernel(training, rows), has_intercept)


def explained_by(left: np.ndarray, right: np.ndarray, has_intercept: bool) -> np.ndarray:
    """k(x, x) less the variance, from any two matrices with leftᵀright = [k, 1]ᵀA⁻¹[k, 1]."""
    products = np.vecdot(left.T, right.T)
    if not has_intercept:
        return products
    return products[:-1] - (1 - right[:, -1] @ left[:, :-1]) ** 2 / products[-1]


def approximate(system: System, rows: Any, options: Options, executor: Executor) -> np.ndarray:
    """The variance under Nyström's model of the system, with `options.rank` centres."""
    options = replace(options, keeps_posterior=True)
    (found,) = nystrom.solve_each(system, [system.alpha], options, executor)
    assert found.posterior is not None
    centres = system.centres(found.centres)
    return low_rank(system.kernel, centres, found.posterior, rows, system.has_intercept)


def times(std: Any, factor: np.ndarray) -> np.ndarray:
    """std × factor, in which a factor of zero outweighs an infinite deviation."""
    return np.where(factor > 0, std, 0) * factor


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
