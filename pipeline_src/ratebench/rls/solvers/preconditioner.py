"""The preconditioner of conjugate gradients, and the choice of its rank and precision."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.linalg.lapack import dpstrf

from ratebench.kernels import thin
from ratebench.kernels.executor import Executor
from ratebench.kernels.symmetric import FAN_IN
from ratebench.kernels.tasks import Lazy
from ratebench.rls.solvers.core import (
    Gram,
    add_grams,
    extend_gram,
    factor_core,
    gram_of,
    solve_core,
)
from ratebench.rls.solvers.low_rank import EXPLAINED, FactorBlock, LowRank
from ratebench.rls.solvers.sizes import MOST_RANK, cg_bytes, usual_rank
from ratebench.rls.solvers.system import Equations, Options, System, append_ones, constrain

LEAST_RANK = 32
LEAST_SHIFT = 1e-13
"""The least shift s, as a fraction of the trace. With less, the inverse could be indefinite."""
GRAM_FAN_IN = 4
LEAST_ROUNDINGS, AMPLE_ROUNDINGS = 5, 100
"""α over the rounding of a factor in single precision: the least, and enough for smooth kernels."""
SAMPLE = 512
"""The rows on which a kernel's smoothness is judged."""


def suits_single_precision(system: System) -> bool:
    """Whether a factor in single precision is likely to serve."""
    if not (system.kernel.is_radial and system.bears_rounding(LEAST_ROUNDINGS)):
        return False
    return system.bears_rounding(AMPLE_ROUNDINGS) or not _is_smooth(system)


def _is_smooth(system: System) -> bool:
    """Whether a few hundred columns explain K to within what single precision hides."""
    rows = system.rows[:: -(-system.n // SAMPLE)]
    return bool(dpstrf(system.kernel(rows, rows).T, tol=EXPLAINED[4])[2] < 0.9 * len(rows))


def rank_range(system: System, options: Options, single: bool) -> tuple[int, int]:
    """The rank to start with and the highest rank allowed, within the memory that there is."""
    n, targets = system.targets.shape
    least = min(options.rank or LEAST_RANK, n)
    options.require(
        cg_bytes(n, least, targets),
        f"cg on {n:,} rows with a preconditioner of rank {least:,}",
        "lower rank, add workers or memory, or use solver='nystrom'",
    )
    if options.rank:
        return least, least
    ranks = np.arange(least, min(n, MOST_RANK) + 1)
    most = int(ranks[cg_bytes(n, ranks, targets) <= options.memory].max())
    return min(usual_rank(n, single), most), most


class HasResiduals(Protocol):
    """What the preconditioner reads of the state of conjugate gradients."""

    @property
    def residuals(self) -> np.ndarray: ...
    @property
    def wants_direction(self) -> bool: ...


class Preconditioner:
    """The inverse of K + α W⁻¹ with K replaced by its low-rank approximation. By Woodbury,

    s (FFᵀ + sI)⁻¹ = I − F (FᵀF + sI)⁻¹ Fᵀ,

    where s is about α. The factor s in front makes no difference to cg.
    """

    def __init__(self, system: System, factor: LowRank, executor: Executor) -> None:
        self._system, self._factor, self._executor = system, factor, executor
        self._gram: Lazy[Gram] | None = None
        self._rank, self._alpha = 0, -1.0

    def prepare(self, alpha: float) -> None:
        """Catch up with this α, and with the columns that the factor has gained."""
        system, factor, executor = self._system, self._factor, self._executor
        if (factor.rank, alpha) == (self._rank, self._alpha):
            return
        if self._gram is None or factor.rank > self._rank:
            terms = [executor.delayed(gram_of)(block, self._rank) for block in factor.blocks]
            terms = executor.add_in_tree(terms, GRAM_FAN_IN, add_grams)
            self._gram = executor.delayed(extend_gram)(self._gram, *terms)
        least = max(alpha, LEAST_SHIFT * system.trace) or 1.0
        core = executor.delayed(factor_core)(self._gram, least, system.n)
        self._gram, self._core = executor.settle((self._gram, core))
        self._rank, self._alpha = factor.rank, alpha

    def explained(self, state: Lazy[HasResiduals]) -> list[Lazy[np.ndarray]]:
        """The blocks of F (FᵀF + sI)⁻¹ Fᵀ W½ r, for the residuals r that `state` wants solved."""
        delayed, blocks = self._executor.delayed, self._factor.blocks
        terms = [delayed(project)(block, state, self._system.has_intercept) for block in blocks]
        weights = delayed(solve_core)(self._core, *self._executor.add_in_tree(terms, FAN_IN))
        return [delayed(combine)(block, weights) for block in blocks]


def descent(
    equations: Equations, residuals: np.ndarray, explained: Sequence[np.ndarray]
) -> np.ndarray:
    """The preconditioned residuals (n, t), which keep to the intercept's constraint."""
    scale = np.sqrt(equations.weights)[:, None]
    vectors = scale * append_ones(residuals, equations.has_intercept) - np.concatenate(explained)
    return constrain(scale * vectors, equations.has_intercept)


def project(block: FactorBlock, state: HasResiduals, has_intercept: bool) -> np.ndarray:
    """This block's term of FᵀW½r. It has no columns if the state wants no direction."""
    vectors = block.scale[:, None] * append_ones(state.residuals[block.where], has_intercept)
    vectors = vectors[:, : vectors.shape[1] * state.wants_direction]
    return np.vstack([vectors[:0], *(thin.transposed_times(p, vectors) for p in block.panels)])


def combine(block: FactorBlock, weights: np.ndarray) -> np.ndarray:
    """This block's rows of Fu, for u (rank, t)."""
    out = np.zeros((len(block.rows), weights.shape[1]))
    # The panels that `project` read last may still be in the cache.
    for panel, some in zip(block.panels[::-1], block.columns[::-1], strict=True):
        out += thin.times(panel, weights[some])
    return out
