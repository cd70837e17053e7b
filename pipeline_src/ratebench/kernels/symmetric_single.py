"""The product of a symmetric kernel matrix with vectors, in single precision.

The lower triangle is cut between rows into bands of equal area, and one task multiplies each band
and its mirror image. No tile is kept: most are quicker to compute than to read.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Self

import numpy as np

from ratebench.kernels.arrays import Chunked, chunks_of
from ratebench.kernels.executor import Executor
from ratebench.kernels.single import SingleKernel
from ratebench.kernels.single_loops import STRIP
from ratebench.kernels.symmetric import FAN_IN
from ratebench.kernels.tasks import Lazy, Sized

BLOCK = 8 * STRIP
"""The rows that one call multiplies. Their triangle on the diagonal is cut finer, into strips."""


@dataclass(frozen=True, eq=False)
class RoundedBand(Sized):
    start: int
    """The band's first row."""
    rows: np.ndarray
    """The rounded rows of X, from the very first to the band's last."""


@dataclass(frozen=True, eq=False)
class SingleProduct:
    """v ↦ Kv for the kernel matrix of some rows with themselves, to about `kernel.error`·‖v‖."""

    kernel: SingleKernel
    executor: Executor
    bands: Sequence[Lazy[RoundedBand]]
    cost: float
    """The cost of one product, in flops."""

    @classmethod
    def of(cls, kernel: SingleKernel, rows: Chunked, executor: Executor) -> Self:
        """The product with a band for each chunk of the rows."""
        (n, features), chunks = rows.shape, chunks_of(rows)
        ends = [round(n * math.sqrt(k / len(chunks))) for k in range(len(chunks) + 1)]
        fill = executor.delayed(partial(round_band, kernel))
        bands = [fill(start, stop, *chunks) for start, stop in pairwise(ends)]
        cost = kernel.entry_cost(features) * n * (n + min(STRIP, n)) / 2
        return cls(kernel, executor, bands, cost)

    def __call__(self, v: Lazy[np.ndarray]) -> list[Lazy[np.ndarray]]:
        """A few terms (n, t) that add up to Kv, for v (n, t)."""
        multiply = self.executor.delayed(partial(multiply_rounded_band, self.kernel))
        return self.executor.add_in_tree([multiply(band, v) for band in self.bands], FAN_IN)


def round_band(kernel: SingleKernel, start: int, stop: int, *chunks: np.ndarray) -> RoundedBand:
    return RoundedBand(start, np.concatenate([kernel.round(chunk) for chunk in chunks])[:stop])


def multiply_rounded_band(kernel: SingleKernel, band: RoundedBand, v: np.ndarray) -> np.ndarray:
    """The part of Kv that comes from the band and from its mirror image."""
    product = np.zeros(v.shape)
    _add_rows(kernel, band.rows, band.start, v, product, BLOCK)
    return product


def _add_rows(
    kernel: SingleKernel, rows: np.ndarray, first: int, v: np.ndarray, out: np.ndarray, step: int
) -> None:
    """Add the terms of the lower triangle's rows from `first` on, `step` rows at a time."""
    for start in range(first, len(rows), step):
        own = slice(start, min(start + step, len(rows)))
        finer = own.stop - start > STRIP
        stop = start if finer else own.stop
        direct, mirrored = kernel.multiply(rows[:stop], rows[own], v[own], v[:stop])
        out[:start] += direct[:start]  # A square on the diagonal counts only once.
        out[own] += mirrored
        if finer:
            _add_rows(kernel, rows[own], 0, v[own], out[own], STRIP)
