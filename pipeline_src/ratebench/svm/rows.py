"""Some of the training rows, and the kernel's entries and products on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import dask.array as da
import numpy as np

from ratebench.kernels.arrays import Chunked, map_rows
from ratebench.kernels.chunks import even_lengths
from ratebench.kernels.executor import ClusterExecutor, Executor
from ratebench.kernels.functions import Kernel, loaded
from ratebench.kernels.matrix import multiply_rows
from ratebench.kernels.single import SingleKernel
from ratebench.svm import smo
from ratebench.svm.sizes import CLUSTER_ROUND, PARALLEL_COST

TILE = 1024
GRAPH_BYTES = 2**22
"""Rows of up to so many bytes travel inside a product's graph, which saves a round of sending."""
USEFUL_ERROR = 1e-4
"""With a larger error in each entry, single precision would not bring a fit near its end."""
WORST_ERROR = 4
"""The largest error of an entry, over the typical one among rows as far from the centre."""


@dataclass(frozen=True, eq=False)
class KernelRows:
    """The rows source[index], which go to the workers once a product with them is worth it."""

    kernel: Kernel | SingleKernel
    source: Any
    index: np.ndarray
    executor: Executor
    error: float = 0.0
    """The typical error of an entry, beyond that of double precision."""
    worst_error: float = 0.0

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, some: np.ndarray | slice) -> Self:
        return replace(self, index=self.index[some])

    @cached_property
    def values(self) -> Any:
        return self.source[self.index]

    @property
    def entry_cost(self) -> int:
        return self.kernel.entry_cost(self.source.shape[1])

    def in_single_precision(self) -> Self | None:
        """The same rows with a quicker kernel, if there is one that is exact enough to help."""
        assert isinstance(self.kernel, Kernel)
        single = self.kernel.in_single_precision(self.source)
        if single is None or single.error > USEFUL_ERROR:
            return None
        rounded = single.round(self.source)
        squares = np.vecdot(rounded, rounded)
        farthest = float(np.sqrt(squares.max() / (squares.mean() or 1)))
        worst = WORST_ERROR * max(farthest, 1) * single.error
        return replace(self, kernel=single, source=rounded, error=single.error, worst_error=worst)

    def diagonal(self) -> np.ndarray:
        if isinstance(self.kernel, SingleKernel) or self.kernel.is_radial:
            return np.ones(len(self))
        return self.kernel.diagonal(self.values)

    def matrix(self) -> np.ndarray:
        """K[rows, rows], made in this process, as doubles and with its columns padded for SMO."""
        return smo.padded(self.kernel(values := loaded(self.values), values))

    def columns(self, others: "KernelRows") -> np.ndarray:
        """K[rows, others], in the kernel's precision."""
        return self._map(self.kernel.__call__, others, len(others), "kernel_columns")

    def times(self, others: "KernelRows", v: np.ndarray) -> np.ndarray:
        """K[rows, others] v, for v (m,). Only the others where v is not zero cost anything."""
        if not (len(self) and len(used := np.flatnonzero(v))):
            return np.zeros(len(self))
        v = v[used, None]
        if isinstance(self.kernel, SingleKernel):
            multiply = partial(_multiply_rounded_rows, v=v, kernel=self.kernel)
        else:
            multiply = partial(multiply_rows, v=v, kernel=self.kernel, tile_size=TILE)
        return self._map(multiply, others[used], 1, "multiply_rows")[:, 0]

    def _centres(self) -> Any:
        if isinstance(self.kernel, SingleKernel):
            return self.values
        return loaded(self.kernel.as_centres(self.source)[self.index])

    def _map(
        self, function: Callable[..., np.ndarray], others: "KernelRows", columns: int, name: str
    ) -> np.ndarray:
        """function(rows, others), which computes the kernel between them."""
        executor, right = self.executor, others._centres()
        least = PARALLEL_COST * (CLUSTER_ROUND if isinstance(executor, ClusterExecutor) else 1)
        small = len(self) * len(others) * self.entry_cost < least
        if not isinstance(self.source, da.Array) and (small or executor.is_serial):
            return function(self.values, right)
        shared = [executor.share(right)] if right.nbytes > GRAPH_BYTES else []
        task = function if shared else partial(function, right=right)
        return executor.collect(map_rows(task, self._spread, *shared, name=name, columns=columns))

    @cached_property
    def _spread(self) -> Chunked:
        if isinstance(self.values, da.Array):
            return self.executor.settle(self.values)
        lengths = even_lengths(len(self), self.executor.threads)
        return self.executor.settle(self.executor.spread(self.values, lengths))


def _multiply_rounded_rows(
    left: np.ndarray, right: np.ndarray, v: np.ndarray, kernel: SingleKernel
) -> np.ndarray:
    """Kv, as the transpose's product: the compiled loop runs along its second, longer side."""
    return kernel.multiply(right, left, np.empty((len(left), 0)), v)[1]
