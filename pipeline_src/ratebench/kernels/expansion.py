"""Evaluate a fitted function at new rows, one tile at a time."""

from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np

from ratebench.kernels.arrays import Chunked, map_rows
from ratebench.kernels.chunks import even_lengths
from ratebench.kernels.executor import Executor, InlineExecutor, active_executor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.matrix import multiply_rows

PARALLEL_COST = 3e9
"""Flops below which sending the work anywhere takes longer than doing it."""
TASK_BYTES = 2**25
"""The most bytes of rows that one task reads."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = Σⱼ k(x, centreⱼ) cⱼ + b"""

    kernel: Kernel
    centres: np.ndarray
    """The rows at which the kernels are centred, (m, d)."""
    coefficients: np.ndarray
    """The coefficient c of each centre for each target, (m, t)."""
    intercept: np.ndarray
    """The intercept b of each target, (t,)."""
    chunk_size: int

    def __call__(self, rows: Chunked) -> Chunked:
        """f at rows (n, d), as (n, t). The result is lazy if the rows are, and needs no cluster."""
        if isinstance(rows, da.Array):
            return self._product(rows, Executor()) + self.intercept
        if self._flops(rows) < PARALLEL_COST:
            return self._product(rows, InlineExecutor()) + self.intercept
        with active_executor() as executor:
            return self.on(executor, rows)

    def on(self, executor: Executor, rows: Chunked) -> np.ndarray:
        """f at rows (n, d), as (n, t), computed now by this executor."""
        if not isinstance(rows, da.Array):
            executor = executor.for_work(self._flops(rows))
            waves = -(-rows.nbytes // (TASK_BYTES * executor.threads))
            rows = executor.spread(rows, even_lengths(len(rows), waves * executor.threads))
        return executor.collect(self._product(rows, executor)) + self.intercept

    def _flops(self, rows: Chunked) -> float:
        return len(rows) * len(self.centres) * self.kernel.entry_cost(rows.shape[1])

    def _product(self, rows: Chunked, executor: Executor) -> Chunked:
        centres, v = executor.share(self.centres), executor.share(self.coefficients)
        multiply = partial(multiply_rows, kernel=self.kernel, tile_size=self.chunk_size)
        return map_rows(multiply, rows, centres, v, name="multiply_rows", columns=v.shape[1])
