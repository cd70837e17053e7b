"""The Nyström approximation: f is a combination of m centres, fitted in one pass over the rows.

With LLᵀ = K[centres, centres] and features Φ = K[rows, centres] L⁻ᵀ, this is ridge regression,

    (ΦᵀWΦ + αI) β = ΦᵀWy,   c = L⁻ᵀβ.

Dividing by Lᵀ before squaring doubles the flops, and keeps the digits that small α needs.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, pinvh, solve_triangular

from ratebench.kernels import blas, progress
from ratebench.kernels.arrays import chunks_of
from ratebench.kernels.chunks import chunk_slices, even_lengths
from ratebench.kernels.executor import Executor, InlineExecutor
from ratebench.kernels.expansion import TASK_BYTES
from ratebench.kernels.functions import Kernel, loaded
from ratebench.kernels.tasks import Lazy, add_up
from ratebench.kernels.triangular import divide_by_transpose
from ratebench.rls.solvers import low_rank
from ratebench.rls.solvers.sizes import POOL, nystrom_bytes, nystrom_flops
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System

DEFAULT_CENTRES = 2000
CANDIDATES = 512
"""The most rows that a round draws. The centres that a seed gives depend on it."""
POOL_BLOCK = 1024
"""The largest chunk of the sample, which is cut finer than the rows to keep more workers busy."""
SMALL_CHOICE = 4e9
"""The flops up to which the centres are chosen in the calling thread."""
TASK_ROWS = 2**16
FAN_IN = 3
"""The most m × m sums that one task adds."""


class NystromPath:
    """Solves a system at any α, from one choice of centres and one pass over the rows."""

    def __init__(self, system: System, options: Options, executor: Executor) -> None:
        rank = min(options.rank or DEFAULT_CENTRES, system.n)
        size = nystrom_bytes(system.n, rank, system.chunk_size, executor.threads)
        options.require(size, f"nystrom with {rank:,} centres", "lower rank, or add memory")
        flops = nystrom_flops(system.n, system.entry_cost, rank)
        self._executor = executor = system.executor_from(executor, flops, size)
        self._centres, centre_rows, lower = _choose_centres(system, rank, options, executor)
        self._system, self._keeps_posterior = system, options.keeps_posterior
        sums = _sum_over_rows(system, centre_rows, lower, executor)
        progress.note(f"summing over the rows, with {len(self._centres):,} centres")
        self._lower, self._sums = executor.persist(lower, executor.delayed(add_up)(*sums))

    def solve(self, alpha: float) -> Solution:
        """The residual is that of the m × m system."""
        system, executor = self._system, self._executor
        total = float(system.weights.sum())
        squares = system.weights @ system.centred_targets**2 if self._keeps_posterior else None
        solve = partial(solve_reduced, alpha, total, system.has_intercept, squares)
        solution = executor.compute(executor.delayed(solve)(self._lower, self._sums))
        intercept = system.mean(system.targets) + solution.intercept
        return replace(solution, intercept=intercept, centres=self._centres)


def solve_reduced(
    alpha: float,
    total: float,
    has_intercept: bool,
    squares: np.ndarray | None,
    lower: np.ndarray,
    sums: np.ndarray,
) -> Solution:
    """The solution for the centred targets. `total` is the sum of the weights.

    Given yᵀWy for each target as `squares`, it carries what its variance needs.
    """
    gram, moments = np.split(sums, [len(lower)])
    gram, moments = gram + np.tril(gram, -1).T, moments.T
    rounding = len(gram) * EPSILON * gram.trace()
    # The intercept centres the features: ΦᵀWΦ loses (Σw) φ̄φ̄ᵀ.
    mean = moments[:, 0] / total * has_intercept
    gram -= total * np.outer(mean, mean)

    normal = gram.copy()
    normal.flat[:: len(normal) + 1] += alpha
    beta, singular = _solve_normal(normal, moments[:, 1:], alpha, rounding)
    errors = np.linalg.norm(normal @ beta - moments[:, 1:], axis=0)
    scale = np.linalg.norm(moments[:, 1:], axis=0)
    solution = Solution(
        "nystrom",
        coefficients=solve_triangular(lower.T, beta),
        intercept=-mean @ beta,
        residual=float((errors / np.where(scale > 0, scale, 1)).max()),
        rank=len(lower),
        singular="from the pseudo-inverse" if singular else "",
    )
    if squares is None:
        return solution
    # By Woodbury, yᵀ(ΦΦᵀ + αW⁻¹)⁻¹y = (yᵀWy − βᵀΦᵀWy) / α.
    ridge = max(alpha, rounding) or EPSILON
    energy = (squares - np.vecdot(beta.T, moments[:, 1:].T)).clip(0) / ridge
    posterior = pack_posterior(lower, gram / ridge, mean, total / ridge)
    return replace(solution, energy=energy, posterior=posterior)


def pack_posterior(
    lower: np.ndarray, gram: np.ndarray, mean: np.ndarray, total: float
) -> np.ndarray:
    """Two triangles in one (m + 1, m + 1) array: L below the diagonal, and R from it upwards.

    RᵀR is the precision of (b, β), in units of the signal's variance. `gram` is that of the
    centred features and `total` the sum of the weights, both over α.
    """
    packed = np.zeros((len(lower) + 1,) * 2)
    packed[0] = np.sqrt(total) * np.append(1, mean)
    gram.flat[:: len(gram) + 1] += 1
    packed[1:, 1:] = cholesky(gram, overwrite_a=True, check_finite=False)
    packed[1:, :-1] += np.tril(lower)
    return packed


def _solve_normal(
    normal: np.ndarray, moments: np.ndarray, alpha: float, rounding: float
) -> tuple[np.ndarray, bool]:
    """The solution β of the normal equations, and whether their matrix was singular."""
    if alpha > rounding:
        return cho_solve(cho_factor(normal.T, check_finite=False), moments), False
    inverse, rank = pinvh(normal, atol=rounding / len(normal), return_rank=True)
    return inverse @ moments, rank < len(normal)


def _choose_centres(
    system: System, rank: int, options: Options, executor: Executor
) -> tuple[np.ndarray, np.ndarray, Lazy[np.ndarray]]:
    """The centres' positions, their rows and L. Fewer than `rank` do if they span the rest."""
    size = min(POOL * rank, system.n)
    pool = np.sort(np.random.default_rng(options.seed).choice(system.n, size, replace=False))
    sample = system.subset(pool)
    chunk_size = min(system.chunk_size, POOL_BLOCK)
    sample = replace(sample, rows=loaded(sample.rows), weights=np.ones(size), chunk_size=chunk_size)
    # Each round of pivots is a chain of tasks, for which a small choice would mostly wait.
    is_small = size * rank * (rank + system.entry_cost) < SMALL_CHOICE or sample.is_one_tile
    chooser = InlineExecutor() if is_small else executor
    lengths = low_rank.block_lengths(sample, chooser, 8 * size * rank / options.memory)
    rows = chooser.spread(sample.rows, lengths)
    factor = low_rank.LowRank(sample, rows, chooser, options.seed, np.float64)
    factor.grow(rank, partial(_plan_round, rank))
    if not factor.rank:  # The kernel is zero on the pool; any one centre represents that.
        return pool[:1], sample.centres(np.arange(1)), np.ones((1, 1))
    (lower,) = chooser.persist(factor.pivot_rows())
    if chooser is not executor:
        (lower,) = chunks_of(executor.share(*chooser.fetch(lower)))
    return pool[factor.pivots], sample.centres(factor.pivots), lower


def _plan_round(rank: int, history: low_rank.History) -> tuple[int, int]:
    room = rank - history[-1][0]
    return min(CANDIDATES, 2 * room), room


def _sum_over_rows(
    system: System, centres: np.ndarray, lower: Lazy[np.ndarray], executor: Executor
) -> list[Lazy[np.ndarray]]:
    """A few terms that add up to the lower triangle of ΦᵀWΦ (m, m), stacked on [1, y]ᵀWΦ."""
    task_rows = min(TASK_ROWS, TASK_BYTES * system.n // int(system.rows.nbytes) + 1)
    waves, tiles = -(-system.n // (task_rows * executor.threads)), -(-system.n // system.chunk_size)
    lengths = even_lengths(system.n, min(waves * executor.threads, tiles))
    rows = executor.spread(system.rows, lengths)
    table = executor.spread(np.column_stack([system.weights, system.centred_targets]), lengths)
    (shared,) = chunks_of(executor.share(centres))
    term = executor.delayed(partial(sum_features, system.kernel, system.chunk_size))
    pairs = zip(chunks_of(rows), chunks_of(table), strict=True)
    return executor.add_in_tree([term(*pair, shared, lower) for pair in pairs], FAN_IN)


def sum_features(
    kernel: Kernel,
    tile_size: int,
    rows: np.ndarray,
    table: np.ndarray,
    centres: np.ndarray,
    lower: np.ndarray,
) -> np.ndarray:
    """One block's term of `_sum_over_rows`. `table` holds its weights, and then its targets."""
    scale = np.sqrt(table[:, :1])
    columns = scale * np.column_stack([np.ones(len(table)), table[:, 1:]])
    sums = np.zeros((len(lower) + columns.shape[1], len(lower)))
    gram, moments = np.split(sums, [len(lower)])
    for some in chunk_slices(len(rows), tile_size):
        features = kernel(rows[some], centres)
        divide_by_transpose(features, lower)
        features *= scale[some]
        blas.add_gram(gram, features)
        moments += columns[some].T @ features
    return sums
