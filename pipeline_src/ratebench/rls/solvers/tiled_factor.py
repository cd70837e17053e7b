"""Tiled Cholesky factorisation of the lower chunks of a kernel array.

Each chunk of A = K + α W⁻¹ becomes a tile of the factor,

    Lⱼⱼ = chol(Aⱼⱼ − Σₖ LⱼₖLⱼₖᵀ),   Lᵢⱼ = (Aᵢⱼ − Σₖ LᵢₖLⱼₖᵀ) Lⱼⱼ⁻ᵀ,   k < j < i.

A task subtracts a few terms of one sum, so it reads few tiles, and need not wait for the columns
of the later terms. A tile of NaN means that A is not positive definite.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import chain
from typing import Any

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef

from ratebench.kernels import blas, thin
from ratebench.kernels.arrays import Chunked, from_tasks, new_name, tiles_of
from ratebench.kernels.chunks import chunk_slices, slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import flush
from ratebench.kernels.tasks import Lazy, OneThread, Sized
from ratebench.kernels.triangular import divide_by_transpose, solve_lower
from ratebench.rls.solvers.system import EPSILON, System, append_ones, constrain

TERMS = 4, 16
"""The fewest and the most products that a task subtracts, if the sum has so many."""
TASK_FLOPS = 2**33
"""The work that a task aims at, within TERMS: far more than the scheduler does for it."""
LAST_ROWS = 2
"""The rows of tiles that are cut into the shortest tasks, as no other work is left beside them."""

TILE_ROWS_PER_TASK = 2
"""The rows of tiles that one task of a triangular solve reads, if memory allows."""
MEMORY_SHARE = 1 / 8
"""The share of a worker's memory that those rows may take. Spilling or moving copies them whole."""
LEAST_SIDE = 64
"""Tiles that must shrink have a multiple of this for their side."""

Tile = np.ndarray


@dataclass(frozen=True, eq=False)
class FactorRows(Sized):
    """Consecutive rows of the factor's tiles, each up to the diagonal."""

    tiles: list[tuple[Tile, ...]]


Factor = Sequence[Lazy[FactorRows]]
"""L in the form that the triangular solves read: one task takes each group of rows."""


def with_safe_tiles(system: System, executor: Executor) -> System:
    """The system, with smaller tiles if one row of them would take over MEMORY_SHARE."""
    side = MEMORY_SHARE * executor.task_memory / (8 * system.n)
    if system.chunk_size <= max(side, LEAST_SIDE):
        return system
    return replace(system, chunk_size=LEAST_SIDE * max(int(side / LEAST_SIDE), 1))


def factorise(
    matrix: Chunked, system: System, precision: type, executor: Executor, memory: float
) -> Factor:
    """The rows of L with LLᵀ = A, given the system's K and the memory of all workers."""
    tiles = tiles_of(lower_factor(matrix, system, precision))
    row_bytes = system.n * system.chunk_size * np.dtype(precision).itemsize
    fit = TILE_ROWS_PER_TASK * row_bytes <= MEMORY_SHARE * memory / executor.threads
    rows, gather = [row[: i + 1] for i, row in enumerate(tiles)], executor.delayed(factor_rows)
    groups = [rows[some] for some in chunk_slices(len(rows), TILE_ROWS_PER_TASK if fit else 1)]
    return [gather(list(map(len, group)), *chain(*group)) for group in groups]


def lower_factor(matrix: Chunked, system: System, precision: type) -> Chunked:
    """A matrix in the chunks of K whose lower triangle is L, as from SciPy's `cho_factor`.

    The tasks are written as one layer, as in `dask.array.linalg.cholesky`. Each call of a delayed
    function copies the list of all earlier ones, which is too slow for thousands.
    """
    shifts: np.ndarray = system.ridge[:, 0].astype(precision)
    rounding = system.n * EPSILON * (system.diagonal + system.ridge[:, 0])
    if not isinstance(matrix, da.Array):
        return factor_diagonal(matrix, [], shifts, rounding)
    tasks, usual_run = {}, int(np.clip(TASK_FLOPS // (2 * system.chunk_size**3), *TERMS))
    name, updates, lengths = new_name("factor_tile"), new_name("update"), matrix.chunks[0]

    def add(key: tuple, function: Callable[..., Tile], *arguments: Any) -> TaskRef:
        tasks[key] = Task(key, OneThread(function), *arguments)
        return TaskRef(key)

    def tiles(i: int, columns: range) -> List:
        return List(*(TaskRef((name, i, k)) for k in columns))

    for i, own in enumerate(slices(lengths)):
        # A row's tiles wait for each other. In the last rows, short tasks give idle threads work.
        run = TERMS[0] if i >= len(lengths) - LAST_ROWS else usual_run
        for j in range(i + 1):
            *early, last = [range(k, min(k + run, j)) for k in range(0, j or 1, run)]
            chunk = TaskRef((matrix.name, i, j))
            for terms in early:
                others = tiles(j, terms) if j < i else None
                chunk = add((updates, i, j, terms.start), update, chunk, tiles(i, terms), others)
            key = (name, i, j)
            if j < i:
                add((name, j, i), np.zeros, (lengths[j], lengths[i]), precision)
                add(key, factor_below, chunk, tiles(i, last), tiles(j, range(last.start, j + 1)))
            else:
                add(key, factor_diagonal, chunk, tiles(i, last), shifts[own], rounding[own])
    return from_tasks(name, tasks, (lengths, lengths), [matrix], precision)


def _failed(*tiles: Tile) -> bool:
    return any(math.isnan(tile[0, 0]) for tile in tiles)


def _subtract(tile: np.ndarray, row: list[Tile], others: list[Tile] | None) -> np.ndarray:
    """tile −= Σₖ rowₖ · othersₖᵀ. On the diagonal there are no others, and half is enough."""
    for k, earlier in enumerate(row):
        if others is None:
            blas.subtract_square(tile, earlier)
        else:
            blas.subtract_product(tile, earlier, others[k])
    return tile


def _copy(chunk: np.ndarray, precision: np.dtype) -> np.ndarray:
    """A copy of the chunk in this precision. A task may run twice, so it overwrites no input."""
    tile = chunk.astype(precision, order="C")
    return tile if chunk.dtype == precision else flush(tile)


def update(chunk: Tile, row: list[Tile], others: list[Tile] | None) -> Tile:
    if _failed(chunk, *row, *(others or ())):
        return np.full(chunk.shape, np.nan, row[0].dtype)
    return _subtract(_copy(chunk, row[0].dtype), row, others)


def factor_below(chunk: Tile, row: list[Tile], pivot_row: list[Tile]) -> Tile:
    if _failed(chunk, *row, *pivot_row):
        return np.full(chunk.shape, np.nan, pivot_row[-1].dtype)
    tile = _subtract(_copy(chunk, pivot_row[-1].dtype), row, pivot_row)
    divide_by_transpose(tile, pivot_row[-1])
    return flush(tile)


def factor_diagonal(chunk: Tile, row: list[Tile], shifts: np.ndarray, rounding: np.ndarray) -> Tile:
    if _failed(chunk, *row):
        return np.full(chunk.shape, np.nan, shifts.dtype)
    tile = _copy(chunk, shifts.dtype)
    tile.flat[:: len(tile) + 1] += shifts
    if not blas.factorise(_subtract(tile, row, None)) or (tile.diagonal() ** 2 <= rounding).any():
        return np.full(chunk.shape, np.nan, shifts.dtype)
    return tile


def factor_rows(counts: list[int], *tiles: Tile) -> FactorRows:
    """The tiles, cut into rows of so many each."""
    return FactorRows([tiles[some] for some in slices(counts)])


def solve(
    factor: Factor, targets: Lazy[np.ndarray], has_intercept: bool, executor: Executor
) -> Lazy[np.ndarray]:
    """The coefficients (n, t) under the intercept's constraint, or NaN if there is no factor."""
    delayed = executor.delayed
    vectors = delayed(append_ones)(targets, has_intercept)
    vectors = reduce(delayed(substitute_forward), factor, vectors)
    vectors = reduce(delayed(substitute_backward), reversed(factor), vectors)
    return delayed(constrain)(vectors, has_intercept)


def substitute_forward(vectors: np.ndarray, rows: FactorRows) -> np.ndarray:
    """Some rows of tiles in Lz = y: zᵢ = Lᵢᵢ⁻¹(yᵢ − Σₖ Lᵢₖzₖ)."""
    vectors = vectors.copy()
    for *tiles, lower in rows.tiles:
        *earlier, own = _parts(vectors, *tiles, lower)
        for tile, part in zip(tiles, earlier, strict=True):
            own -= thin.times(tile, part)
        own[:] = solve_lower(lower, own)
    return vectors


def substitute_backward(vectors: np.ndarray, rows: FactorRows) -> np.ndarray:
    """Some rows of tiles in Lᵀc = z: cᵢ = Lᵢᵢ⁻ᵀzᵢ, then zₖ −= Lᵢₖᵀcᵢ."""
    vectors = vectors.copy()
    for *tiles, lower in reversed(rows.tiles):
        *earlier, own = _parts(vectors, *tiles, lower)
        own[:] = solve_lower(lower, own, transposed=True)
        for tile, part in zip(tiles, earlier, strict=True):
            part -= thin.transposed_times(tile, own)
    return vectors


def _parts(vectors: np.ndarray, *tiles: np.ndarray) -> list[np.ndarray]:
    """Views of the rows of `vectors` that each tile of a row multiplies."""
    return [vectors[some] for some in slices([tile.shape[1] for tile in tiles])]
