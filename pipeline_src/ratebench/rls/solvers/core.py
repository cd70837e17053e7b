"""The preconditioner's core, C = FᵀF + sI: its sum over the blocks of F, its factor and its solves.

The first columns of F carry the large eigenvalues, and need every digit. So C is split there,

    C = [A Bᵀ] = [L 0] [I 0] [Lᵀ Mᵀ]     LLᵀ = A,  M = BL⁻ᵀ,  S = D − MMᵀ,
        [B D ]   [M I] [0 S] [0  I ]

and S, which is nearly all of the work, is in the precision of F.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratebench.kernels import blas
from ratebench.kernels.chunks import chunk_slices
from ratebench.kernels.tasks import Sized, add_up
from ratebench.kernels.triangular import CACHED_ROWS, divide_by_transpose, solve_lower
from ratebench.rls.solvers.low_rank import FactorBlock

LEADING = 256
"""The order of A. No later eigenvalue exceeds the trace over this."""


@dataclass(frozen=True, eq=False)
class Gram(Sized):
    corner: np.ndarray
    """The leading part of FᵀF, in double precision."""
    strips: list[np.ndarray]
    """FᵀF up to its diagonal, as the rows that belong to each panel."""
    remainder: float
    """The trace that F leaves unexplained."""


@dataclass(frozen=True, eq=False)
class Core(Sized):
    leading: np.ndarray
    """L, the Cholesky factor of A."""
    coupling: np.ndarray
    """M = BL⁻ᵀ, which couples the later columns to the first."""
    rest: np.ndarray
    """The Cholesky factor of S."""


def gram_of(block: FactorBlock, known: int) -> Gram:
    """The block's term of FᵀF, without the strips of the first `known` columns."""
    strips, leading = [], [np.empty((len(block.rows), 0))]
    for panel, own in zip(block.panels, block.columns, strict=True):
        leading.append(panel[:, : max(LEADING - own.start, 0)])
        if own.start < known:
            continue
        strips.append(np.empty((panel.shape[1], own.stop), block.precision))
        for other, some in zip(block.panels, block.columns, strict=True):
            if some.stop <= own.stop:
                np.matmul(panel.T, other, out=strips[-1][:, some])
    corner = np.zeros((sum(part.shape[1] for part in leading),) * 2)
    for rows in chunk_slices(len(block.rows), CACHED_ROWS):
        columns = np.hstack([part[rows] for part in leading])
        corner += columns.T @ columns
    return Gram(corner, strips, float(block.remainder.sum()))


def add_grams(*grams: Gram) -> Gram:
    if len(grams) == 1:
        return grams[0]
    strips = zip(*(gram.strips for gram in grams), strict=True)
    corner = add_up(*(gram.corner for gram in grams))
    remainder = sum(gram.remainder for gram in grams)
    return Gram(corner, [add_up(*terms) for terms in strips], remainder)


def extend_gram(earlier: Gram | None, *terms: Gram) -> Gram:
    """FᵀF, from that of the earlier columns and the terms of the later ones."""
    gram = add_grams(*terms)
    return replace(gram, strips=earlier.strips + gram.strips) if earlier else gram


def factor_core(gram: Gram, alpha: float, n: int) -> Core | None:
    """The factors of C; None if rounding has left C indefinite."""
    # Rough kernels leave much on the diagonal. Counting part of it saves them up to a third of
    # the iterations, and would cost an iteration or two where little is left.
    part = gram.remainder / (2 * n)
    shift = alpha + part if part > alpha / 2 else alpha
    leading, strips = gram.corner.copy(), gram.strips
    split, rank = len(leading), sum(map(len, strips))
    below = np.zeros((rank - split, rank), strips[0].dtype if strips else float)
    for strip in strips:
        stop = max(strip.shape[1] - split, 0)
        rows = min(len(strip), stop)
        below[stop - rows : stop, : strip.shape[1]] = strip[len(strip) - rows :]
    coupling, rest = below[:, :split].astype(float, order="C"), below[:, split:]
    for matrix in (leading, rest):
        matrix[np.diag_indices_from(matrix)] += shift
    if split and not blas.factorise(leading):
        return None
    if rank > split:
        divide_by_transpose(coupling, leading)
        blas.subtract_square(rest, coupling)
        if not blas.factorise(rest):
            return None
    return Core(leading, coupling, np.ascontiguousarray(rest))


def solve_core(core: Core | None, *terms: np.ndarray) -> np.ndarray:
    """C⁻¹p for the terms' sum p (rank, t). cg takes NaN for a breakdown."""
    projected = add_up(*terms)
    if core is None or not projected.size:
        return projected * np.nan
    head, tail = np.split(projected, [len(core.leading)])
    head = solve_lower(core.leading, head)
    if len(tail):
        tail = solve_lower(core.rest, tail - core.coupling @ head)
        tail = solve_lower(core.rest, tail, transposed=True)
        head -= core.coupling.T @ tail
    return np.vstack([solve_lower(core.leading, head, transposed=True), tail])
