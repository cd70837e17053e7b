"""Evaluate a fitted function at new rows, one tile at a time."""

from dataclasses import dataclass

import dask.array as da
import numpy as np

from ratebench.rls.cluster import active_workers
from ratebench.rls.kernels import Kernel
from ratebench.rls.tiles import chunk_slices, even_slices
from ratebench.rls.workers import Workers

PARALLEL_COST = 2e9
"""Flops below which sending the work anywhere takes longer than doing it."""
TASK_BYTES = 2**25
"""The most rows that one task is sent."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = Σⱼ k(x, centreⱼ) cⱼ + b"""

    kernel: Kernel
    centres: np.ndarray
    """(m, d)"""
    coefficients: np.ndarray
    """(m, t)"""
    intercept: np.ndarray
    """(t,)"""
    chunk_size: int

    def __call__(self, rows: np.ndarray | da.Array) -> np.ndarray | da.Array:
        """f at rows (n, d), as (n, t). The result is lazy if the rows are."""
        if isinstance(rows, da.Array):
            return self.on(Workers(), rows)
        if len(rows) * len(self.centres) * self.kernel.entry_cost(rows.shape[1]) < PARALLEL_COST:
            return self.evaluate(rows)
        with active_workers(tiles=len(rows)) as workers:
            return self.on(workers, rows)

    def on(self, workers: Workers, rows: np.ndarray | da.Array) -> np.ndarray | da.Array:
        """The same, on the given workers. Lazy rows go wherever dask computes them."""
        if isinstance(rows, da.Array):
            chunks = rows.chunks[0], (len(self.intercept),)
            return rows.map_blocks(self.evaluate, chunks=chunks, meta=np.empty((0, 0)))
        shared = workers.share(self)
        waves = -(-rows.nbytes // (TASK_BYTES * workers.count))
        parts = [
            workers.submit(part % workers.count, Expansion.evaluate, shared, rows[some])
            for part, some in enumerate(even_slices(len(rows), waves * workers.count))
        ]
        return np.concatenate(workers.gather(parts))

    def evaluate(self, rows: np.ndarray) -> np.ndarray:
        values = np.zeros((len(rows), len(self.intercept)))
        for some in chunk_slices(len(rows), self.chunk_size):
            nothing = np.empty((some.stop - some.start, 0))
            for columns in chunk_slices(len(self.centres), self.chunk_size):
                centres, coefficients = self.centres[columns], self.coefficients[columns]
                values[some] += self.kernel.multiply(rows[some], centres, coefficients, nothing)[0]
        return values + self.intercept
