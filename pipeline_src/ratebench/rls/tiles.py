"""The kernel matrix as a chunked dask.array, and its product with vectors."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from ratebench.rls.kernels import Kernel
from ratebench.rls.workers import Workers

READ_COST = 48
"""The time to read a stored entry from memory, in the units of Kernel.entry_cost."""


def default_chunk_size(n: int) -> int:
    """Large enough for BLAS's full speed, small enough to keep the workers busy."""
    return 512 if n <= 8192 else 1024 if n <= 65536 else 2048


def chunk_slices(n: int, chunk_size: int) -> list[slice]:
    return [slice(start, min(start + chunk_size, n)) for start in range(0, n, chunk_size)]


def even_slices(n: int, parts: int) -> list[slice]:
    """At most `parts` slices of nearly equal length, none of them empty."""
    parts = min(parts, n)
    return [slice(*ends) for ends in pairwise(n * part // parts for part in range(parts + 1))]


@dataclass(frozen=True, eq=False)
class KernelMatrix:
    """The kernel between rows left (n, d) and right (m, d). Only these travel to the workers."""

    kernel: Kernel
    left: np.ndarray
    right: np.ndarray
    tile_shape: tuple[int, int]

    @cached_property
    def row_slices(self) -> list[slice]:
        return chunk_slices(len(self.left), self.tile_shape[0])

    @cached_property
    def column_slices(self) -> list[slice]:
        return chunk_slices(len(self.right), self.tile_shape[1])

    @cached_property
    def array(self) -> da.Array:
        """The lazy (n, m) matrix, with one task for each tile."""
        name = f"kernel-{uuid4().hex}"
        lefts = [self.left[rows] for rows in self.row_slices]
        rights = [self.right[columns] for columns in self.column_slices]
        graph = {
            (name, i, j): Task((name, i, j), self.kernel, left, right)
            for i, left in enumerate(lefts)
            for j, right in enumerate(rights)
        }
        chunks = tuple(map(len, lefts)), tuple(map(len, rights))
        return da.Array(graph, name, chunks, meta=np.empty((0, 0)))

    def tile(self, i: int, j: int) -> np.ndarray:
        """Run the array's task for one chunk, inside the task that will overwrite or keep it."""
        return self.array.dask[self.array.name, i, j]()

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return KernelMatrix, (self.kernel, self.left, self.right, self.tile_shape)


class SymmetricProduct:
    """v ↦ Kv from the lower tiles of a symmetric K, at one task per worker.

    Each worker keeps its tiles while they fit its part of `budget` bytes, and recomputes the rest.
    Tiles that are quicker to recompute than to read from memory are never kept.
    """

    def __init__(self, matrix: KernelMatrix, workers: Workers, budget: float = 0) -> None:
        self._workers = workers
        shared = workers.share(matrix)
        sizes = [rows.stop - rows.start for rows in matrix.row_slices]
        tiles = np.transpose(np.tril_indices(len(sizes)))
        entries = np.take(sizes, tiles).prod(axis=1)
        owners = ((entries.cumsum() - entries / 2) * workers.count // entries.sum()).astype(int)
        entry_cost = matrix.kernel.entry_cost(matrix.left.shape[1])
        room = budget / workers.count / 8 if entry_cost > READ_COST else 0

        self._shares, kept_entries = {}, 0
        for worker in np.unique(owners).tolist():
            own = owners == worker
            kept = entries[own].cumsum() <= room
            kept_entries += entries[own][kept].sum()
            self._shares[worker] = workers.submit(worker, keep_tiles, shared, tiles[own], kept)
        self.kept_bytes = 8 * int(kept_entries)
        self.cost = float(entry_cost * (entries.sum() - kept_entries) + READ_COST * kept_entries)
        """Of one product, in flops."""

    def __call__(self, v: np.ndarray) -> np.ndarray:
        """Kv, for v (n, t)."""
        calls = {worker: (share, v) for worker, share in self._shares.items()}
        return np.sum(self._workers.exchange(multiply_tiles, calls), axis=0)


@dataclass(frozen=True, eq=False)
class Share:
    """One worker's tiles: their positions, and their entries if they are kept."""

    matrix: KernelMatrix
    tiles: list[tuple[int, int, np.ndarray | None]]

    def __sizeof__(self) -> int:
        return sum(tile.nbytes for _, _, tile in self.tiles if tile is not None)


def keep_tiles(matrix: KernelMatrix, tiles: np.ndarray, kept: np.ndarray) -> Share:
    pairs = zip(tiles.tolist(), kept, strict=True)
    return Share(matrix, [(i, j, matrix.tile(i, j) if keep else None) for (i, j), keep in pairs])


def multiply_tiles(share: Share, v: np.ndarray) -> np.ndarray:
    """The part of Kv that comes from these tiles and from their mirror images."""
    matrix, product = share.matrix, np.zeros(v.shape)
    for i, j, tile in share.tiles:
        rows, columns = matrix.row_slices[i], matrix.column_slices[j]
        if tile is None:
            left, right = matrix.left[rows], matrix.right[columns]
            direct, mirrored = matrix.kernel.multiply(left, right, v[columns], v[rows])
        else:
            direct, mirrored = tile @ v[columns], tile.T @ v[rows]
        product[rows] += direct
        if i != j:
            product[columns] += mirrored
    return product
