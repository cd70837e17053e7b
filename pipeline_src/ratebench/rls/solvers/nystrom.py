"""The Nyström approximation: f is a combination of m centres, fitted in one pass over the rows.

With LLᵀ = K[centres, centres] and features Φ = K[rows, centres] L⁻ᵀ, this is ridge regression,

    (ΦᵀWΦ + αI) β = ΦᵀWy,   c = L⁻ᵀβ.

Dividing by Lᵀ before squaring doubles the flops, and keeps the digits that small α needs.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import pinvh, solve, solve_triangular

from ratebench.rls import blas
from ratebench.rls.prediction import TASK_BYTES
from ratebench.rls.solvers.low_rank import LowRank
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System
from ratebench.rls.tiles import KernelMatrix, chunk_slices, even_slices
from ratebench.rls.workers import Workers

DEFAULT_CENTRES = 2000
POOL = 4
"""Centres are the pivots of a uniform sample of so many rows per centre."""
TASK_ROWS = 2**16


def bytes_needed(n: int, centres: int, chunk_size: int, workers: int) -> int:
    """The pool's factor and the client's matrices; for each worker, a tile and its sums."""
    centres = min(centres, n)
    return 8 * centres * ((POOL + 4) * centres + workers * (3 * centres + min(chunk_size, n)))


def solve_each(
    system: System, alphas: Sequence[float], options: Options, workers: Workers
) -> list[Solution]:
    """A solution for each α. The residual is that of the m × m system."""
    rank = min(options.rank or DEFAULT_CENTRES, system.n)
    options.require(
        bytes_needed(system.n, rank, system.chunk_size, workers.count),
        f"nystrom with {rank:,} centres",
        "lower rank, or add memory",
    )
    centres, lower = _choose_centres(system, rank, workers, options.seed)
    gram, moments = _accumulate(system, np.asarray(system.rows[centres]), lower, workers)
    rounding = len(gram) * EPSILON * gram.trace()
    # The intercept centres the features: ΦᵀWΦ loses (Σw) φ̄φ̄ᵀ.
    total = system.weights.sum()
    mean = moments[:, 0] / total * system.has_intercept
    gram -= total * np.outer(mean, mean)

    solutions = []
    for alpha in alphas:
        normal = gram + alpha * np.eye(len(gram))
        beta, singular = _solve_normal(normal, moments[:, 1:], alpha, rounding)
        errors = np.linalg.norm(normal @ beta - moments[:, 1:], axis=0)
        scale = np.linalg.norm(moments[:, 1:], axis=0)
        solutions.append(
            Solution(
                "nystrom",
                coefficients=solve_triangular(lower.T, beta),
                intercept=system.mean(system.targets) - mean @ beta,
                residual=float((errors / np.where(scale > 0, scale, 1)).max()),
                rank=len(centres),
                centres=centres,
                singular="from the pseudo-inverse" if singular else "",
            )
        )
    return solutions


def _solve_normal(
    normal: np.ndarray, moments: np.ndarray, alpha: float, rounding: float
) -> tuple[np.ndarray, bool]:
    """β, and whether the matrix was singular."""
    if alpha > rounding:
        return solve(normal, moments, assume_a="pos"), False
    inverse, rank = pinvh(normal, atol=rounding / len(normal), return_rank=True)
    return inverse @ moments, rank < len(normal)


def _choose_centres(
    system: System, rank: int, workers: Workers, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Up to `rank` positions, fewer if those span the rest, and L."""
    pool = np.random.default_rng(seed).choice(system.n, min(POOL * rank, system.n), replace=False)
    pool.sort()
    factor = LowRank(replace(system.subset(pool), weights=np.ones(len(pool))), workers, seed)
    factor.grow(rank)
    if not factor.rank:  # The kernel is zero on the pool; any one centre represents that.
        return pool[:1], np.ones((1, 1))
    return pool[factor.pivots], np.tril(factor.rows(factor.pivots))


def _accumulate(
    system: System, centres: np.ndarray, lower: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """ΦᵀWΦ (m, m) and ΦᵀW[1, y] (m, 1 + t). Only one wave of rows is in memory at a time."""
    gram, moments = np.zeros(lower.shape), np.zeros((len(lower), 1 + system.targets.shape[1]))
    shared = workers.share(lower)
    tile_shape = system.chunk_size, len(centres)
    task_rows = min(TASK_ROWS, TASK_BYTES // (8 * centres.shape[1]) + 1)
    for wave in chunk_slices(system.n, task_rows * workers.count):
        rows = np.asarray(system.rows[wave])
        targets, weights = system.centred_targets[wave], system.weights[wave]
        sums = []
        for worker, part in enumerate(even_slices(len(rows), workers.count)):
            matrix = KernelMatrix(system.kernel, rows[part], centres, tile_shape)
            sums.append(
                workers.submit(worker, sum_features, matrix, shared, targets[part], weights[part])
            )
        while sums:
            ((part_gram, part_moments),) = workers.gather([sums.pop(0)])
            gram += part_gram
            moments += part_moments
    return gram + np.tril(gram, -1).T, moments


def sum_features(
    matrix: KernelMatrix, lower: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    scale = np.sqrt(weights)[:, None]
    columns = scale * np.column_stack([np.ones(len(targets)), targets])
    gram, moments = np.zeros(lower.shape), np.zeros((len(lower), columns.shape[1]))
    for i, rows in enumerate(matrix.row_slices):
        features = matrix.tile(i, 0)
        blas.divide_by_transpose(features, lower)
        features *= scale[rows]
        blas.add_gram(gram, features)
        moments += features.T @ columns[rows]
    return gram, moments
