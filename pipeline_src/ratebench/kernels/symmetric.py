"""The product of a symmetric kernel matrix with vectors, from its lower tiles alone.

The lower tiles are dealt into bands of equal area, and one task multiplies each band and its
mirror image. It computes a tile as it goes, unless that tile was kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from ratebench.kernels import thin
from ratebench.kernels.arrays import Chunked, chunks_of, row_lengths, tiles_of
from ratebench.kernels.chunks import chunk_lengths, slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.tasks import Lazy, Sized

READ_COST = 45
"""The time to read a stored entry from memory, in the units of Kernel.entry_cost."""
KEEP_COST = 84
"""Entries that cost no more than this are never worth their memory."""
FAN_IN = 16
"""The most vectors that one task adds."""


@dataclass(frozen=True)
class Bands:
    """Which tiles each band has. A tile's rows lie within one chunk of the rows."""

    lengths: tuple[int, ...]
    """The number of rows in each chunk of X."""
    tile_size: int
    count: int

    @cached_property
    def _cuts(self) -> list[list[int]]:
        return [chunk_lengths(length, self.tile_size) for length in self.lengths]

    @cached_property
    def _sides(self) -> list[int]:
        return [side for cut in self._cuts for side in cut]

    @property
    def slices(self) -> list[slice]:
        return slices(self._sides)

    def split(self, chunks: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The rows of X that belong to each row of tiles."""
        pairs = zip(chunks, self._cuts, strict=bool(chunks))
        return [chunk[some] for chunk, cut in pairs for some in slices(cut)]

    def tiles(self, band: int, room: float = np.inf) -> list[tuple[int, int, int]]:
        """Row, column and entries of the band's first tiles, up to `room` entries in all."""
        positions = np.transpose(np.tril_indices(len(self._sides)))
        entries = np.take(self._sides, positions).prod(axis=1)
        own = (entries.cumsum() - entries / 2) * self.count // entries.sum() == band
        table = np.column_stack([positions[own], entries[own]])
        return list(map(tuple, table[entries[own].cumsum() <= room].tolist()))


@dataclass(frozen=True, eq=False)
class Band(Sized):
    number: int
    kept: Sequence[np.ndarray] = ()
    """The band's first tiles, which it stores and need not compute again."""
    chunks: Sequence[np.ndarray] = ()
    """The rows of X, in chunks, if this band keeps a copy."""


@dataclass(frozen=True, eq=False)
class SymmetricProduct:
    """v ↦ Kv for the kernel matrix of `rows` with themselves."""

    kernel: Kernel
    rows: Chunked
    executor: Executor
    layout: Bands
    bands: Sequence[Lazy[Band]]
    kept_entries: int = 0
    self_contained: bool = False
    """Whether the bands hold all that their tasks read."""

    @classmethod
    def of(cls, kernel: Kernel, rows: Chunked, executor: Executor, tile_size: int) -> Self:
        """The product for a few uses: a band for each chunk of the rows, with nothing stored."""
        layout = Bands(lengths := row_lengths(rows), tile_size, len(lengths))
        return cls(kernel, rows, executor, layout, [Band(k) for k in range(layout.count)])

    def keeping(self, budget: float) -> Self:
        """The product for many uses: bands keep the rows, and up to `budget` bytes of tiles."""
        layout, chunks, kept = self.layout, chunks_of(self.rows), self.entries_within(budget)
        fill = self.executor.delayed(partial(fill_band, self.kernel, layout, self._room(budget)))
        bands = [fill(number, *chunks) for number in range(layout.count)]
        return replace(self, bands=bands, kept_entries=kept, self_contained=True)

    def entries_within(self, budget: float) -> int:
        """The number of entries that `keeping` would keep."""
        layout, room = self.layout, self._room(budget)
        return sum(size for k in range(layout.count) for _, _, size in layout.tiles(k, room))

    def _room(self, budget: float) -> float:
        costly = self.kernel.entry_cost(self.rows.shape[1]) > KEEP_COST
        return budget / self.layout.count / 8 if costly else 0

    @classmethod
    def of_array(cls, kernel: Kernel, rows: Chunked, executor: Executor, matrix: Chunked) -> Self:
        """The product that keeps every lower chunk of K, for a caller who computes K anyway."""
        lengths, tiles = row_lengths(matrix), tiles_of(matrix)
        layout, bands, kept = Bands(lengths, max(lengths), len(lengths)), [], 0
        for number in range(layout.count):
            own = layout.tiles(number)
            bands.append(executor.delayed(keep_tiles)(number, *(tiles[i][j] for i, j, _ in own)))
            kept += sum(size for _, _, size in own)
        return cls(kernel, rows, executor, layout, bands, kept, True)

    @property
    def cost(self) -> float:
        """The cost of one product, in flops."""
        n, features = self.rows.shape
        computed = max(n * (n + min(self.layout.tile_size, n)) / 2 - self.kept_entries, 0)
        return self.kernel.entry_cost(features) * computed + READ_COST * self.kept_entries

    def __call__(self, v: Lazy[np.ndarray]) -> list[Lazy[np.ndarray]]:
        """A few terms (n, t) that add up to Kv, for v (n, t)."""
        chunks = [] if self.self_contained else chunks_of(self.rows)
        multiply = self.executor.delayed(partial(multiply_band, self.kernel, self.layout))
        terms = [multiply(band, v, *chunks) for band in self.bands]
        return self.executor.add_in_tree(terms, FAN_IN)


def fill_band(kernel: Kernel, layout: Bands, room: float, number: int, *chunks: np.ndarray) -> Band:
    rows = layout.split(chunks)
    kept = [kernel(rows[i], rows[j]) for i, j, _ in layout.tiles(number, room)]
    return Band(number, kept, chunks)


def keep_tiles(number: int, *tiles: np.ndarray) -> Band:
    return Band(number, tiles)


def multiply_band(
    kernel: Kernel, layout: Bands, band: Band, v: np.ndarray, *chunks: np.ndarray
) -> np.ndarray:
    """The part of Kv that comes from the band's tiles and from their mirror images."""
    rows, where, product = layout.split(chunks or band.chunks), layout.slices, np.zeros(v.shape)
    for position, (i, j, _) in enumerate(layout.tiles(band.number)):
        across, down = v[where[j]], v[where[i], : v.shape[1] * (i != j)]
        if position < len(band.kept):
            tile = band.kept[position]
            direct, mirrored = thin.times(tile, across), thin.transposed_times(tile, down)
        else:
            direct, mirrored = kernel.multiply(rows[i], rows[j], across, down)
        product[where[i]] += direct
        if i != j:
            product[where[j]] += mirrored
    return product
