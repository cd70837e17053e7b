"""Tiled Cholesky factorisation of the lower triangle.

Left-looking: one task makes a kernel tile, updates it in place and returns the factor's tile,

    Lⱼⱼ = chol(Aⱼⱼ − Σₖ LⱼₖLⱼₖᵀ),   Lᵢⱼ = (Aᵢⱼ − Σₖ LᵢₖLⱼₖᵀ) Lⱼⱼ⁻ᵀ,   k < j < i.

So the matrix is never stored, and no task reads more than two rows of tiles. Each row of tiles
stays on one worker. A tile of None means that the matrix is not positive definite.
"""

import numpy as np
from scipy.linalg import LinAlgError, solve_triangular

from ratebench.rls import blas
from ratebench.rls.solvers.system import System, sum_to_zero
from ratebench.rls.tiles import KernelMatrix
from ratebench.rls.workers import Handle, Workers

NEGLIGIBLE = 1e-15
"""In single precision such entries become zero: their products would be subnormal, and slow."""

Row = list[np.ndarray]


class Factor:
    """L with LLᵀ = K + α W⁻¹, held by the workers."""

    def __init__(self, system: System, workers: Workers, precision: type = np.float64) -> None:
        self._system, self._workers, self._precision = system, workers, precision
        self._slices = system.matrix.row_slices
        size = len(self._slices)
        # Later rows cost more. Dealing them out forwards, then backwards, evens out the work.
        turns = [*range(workers.count), *reversed(range(workers.count))]
        self._owners = [turns[(size - 1 - i) % len(turns)] for i in range(size)]
        self._rows: list[list[Handle]] = [[] for _ in range(size)]
        self._matrix = workers.share(system.matrix)

        pivot_row = self._finish_row(0)
        for j in range(size - 1):
            # Row j + 1 goes first, so that it is ready when the other workers need it.
            self._extend_row(j + 1, pivot_row)
            next_row = self._finish_row(j + 1)
            for i in range(j + 2, size):
                self._extend_row(i, pivot_row)
            pivot_row = next_row

    def _extend_row(self, i: int, pivot_row: Handle) -> None:
        row = self._rows[i]
        row.append(self._submit(i, factor_below, self._matrix, i, list(row), pivot_row))

    def _finish_row(self, i: int) -> Handle:
        """Add the diagonal tile. The row travels under a handle of its own, so that the other
        workers drop their copies once its column is done."""
        row = self._rows[i]
        ridge: np.ndarray = self._system.ridge[self._slices[i], 0].astype(self._precision)
        row.append(self._submit(i, factor_diagonal, self._matrix, list(row), ridge))
        return self._submit(i, bundle_row, row) if i + 1 < len(self._rows) else None

    def _submit(self, i: int, *call: Handle) -> Handle:
        return self._workers.submit(self._owners[i], *call)

    def solve(self, targets: np.ndarray) -> np.ndarray:
        """The coefficients (n, t) for these targets, under the intercept's constraint."""
        has_intercept = self._system.has_intercept
        vectors = np.column_stack([targets, np.ones(len(targets))]) if has_intercept else targets
        scale = np.abs(vectors).max(axis=0).clip(np.finfo(np.float64).tiny)
        vectors = (vectors / scale).astype(self._precision)
        sweep = list(zip(self._owners, self._rows, self._slices, strict=True))
        for step, order in ((substitute_forward, sweep), (substitute_backward, sweep[::-1])):
            for owner, row, own in order:
                (vectors,) = self._workers.exchange(step, {owner: (row, own, vectors)})
                if vectors is None:
                    raise LinAlgError("the matrix is not positive definite")
        solved = vectors * scale
        return sum_to_zero(solved[:, :-1], solved[:, -1:]) if has_intercept else solved


def _failed(*tiles: np.ndarray | None) -> bool:
    return any(tile is None for tile in tiles)


def _flush(tile: np.ndarray) -> np.ndarray:
    if tile.dtype == np.float32:
        tile *= np.abs(tile) > NEGLIGIBLE
    return tile


def factor_diagonal(matrix: KernelMatrix, row: Row, ridge: np.ndarray) -> np.ndarray | None:
    if _failed(*row):
        return None
    tile = _flush(matrix.tile(len(row), len(row)).astype(ridge.dtype, copy=False))
    tile.flat[:: len(tile) + 1] += ridge
    rounding = len(matrix.left) * np.finfo(np.float64).eps * tile.diagonal()
    for earlier in row:
        blas.subtract_square(tile, earlier)
    if not blas.factorise(tile) or (tile.diagonal() ** 2 <= rounding).any():
        return None
    return tile


def factor_below(matrix: KernelMatrix, i: int, row: Row, pivot_row: Row) -> np.ndarray | None:
    if _failed(*row, *pivot_row):
        return None
    tile = _flush(matrix.tile(i, len(row)).astype(pivot_row[-1].dtype, copy=False))
    for earlier, above in zip(row, pivot_row[:-1], strict=True):
        blas.subtract_product(tile, earlier, above)
    blas.divide_by_transpose(tile, pivot_row[-1])
    return _flush(tile)


def bundle_row(row: Row) -> Row:
    return list(row)


def substitute_forward(row: Row, own: slice, vectors: np.ndarray) -> np.ndarray | None:
    """One row of tiles in Lz = y: zᵢ = Lᵢᵢ⁻¹(yᵢ − Σₖ Lᵢₖzₖ)."""
    if _failed(*row):
        return None
    vectors = vectors.copy()
    for tile, block in _below_diagonal(row, own, vectors):
        vectors[own] -= tile @ block
    vectors[own] = solve_triangular(row[-1], vectors[own], lower=True, check_finite=False)
    return vectors


def substitute_backward(row: Row, own: slice, vectors: np.ndarray) -> np.ndarray:
    """One row of tiles in Lᵀc = z: cᵢ = Lᵢᵢ⁻ᵀzᵢ, then zₖ −= Lᵢₖᵀcᵢ."""
    vectors = vectors.copy()
    vectors[own] = solve_triangular(row[-1].T, vectors[own], lower=False, check_finite=False)
    for tile, block in _below_diagonal(row, own, vectors):
        block -= tile.T @ vectors[own]
    return vectors


def _below_diagonal(row: Row, own: slice, vectors: np.ndarray) -> list[tuple[np.ndarray, ...]]:
    """Each tile left of the diagonal, with a view of the rows of `vectors` that it multiplies."""
    blocks = np.split(vectors[: own.start], len(row) - 1) if own.start else []
    return list(zip(row[:-1], blocks, strict=True))
