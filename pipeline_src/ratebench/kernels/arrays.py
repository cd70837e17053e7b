"""Make dask arrays with no copy and no hash, and hand their chunks to `dask.delayed`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode
from numpy.typing import DTypeLike

from ratebench.kernels.chunks import slices
from ratebench.kernels.tasks import Lazy, OneThread

Chunked: TypeAlias = da.Array | np.ndarray
"""A matrix as a dask array, or in memory, where it counts as one chunk."""


def new_name(prefix: str) -> str:
    """A unique name for an array. Dask's own hash the inputs, which can outlast the tasks."""
    return f"{prefix}-{uuid4().hex}"


def from_tasks(
    name: str,
    tasks: Mapping[Any, Any],
    chunks: tuple[Sequence[int], Sequence[int]],
    inputs: Sequence[da.Array] = (),
    dtype: DTypeLike = np.float64,
) -> da.Array:
    """The matrix whose chunk (i, j) is the task (name, i, j)."""
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=inputs)  # type: ignore[arg-type]
    return da.Array(graph, name, tuple(map(tuple, chunks)), meta=np.empty((0, 0), dtype))


def from_rows(rows: np.ndarray, lengths: Sequence[int]) -> da.Array:
    """Float64 rows, dense or sparse, in chunks of these lengths."""
    name = new_name("input")
    views = {(name, i, 0): rows[some] for i, some in enumerate(slices(lengths))}
    nodes = {key: DataNode(key, view) for key, view in views.items()}
    return from_tasks(name, nodes, (lengths, rows.shape[1:]))


def map_rows(
    function: Callable[..., np.ndarray],
    rows: Chunked,
    *shared: Lazy[Chunked],
    name: str,
    columns: float,
    dtype: DTypeLike = np.float64,
) -> Chunked:
    """function(chunk, *shared) for each chunk of the rows. `columns` is NaN if not yet known."""
    if not isinstance(rows, da.Array):
        return function(rows, *shared)
    return rows.map_blocks(
        OneThread(function),
        *shared,
        name=new_name(name),
        chunks=(rows.chunks[0], (columns,)),
        meta=np.empty((0, 0), dtype),
    )


def row_lengths(matrix: Chunked) -> tuple[int, ...]:
    """The number of rows in each chunk."""
    return matrix.chunks[0] if isinstance(matrix, da.Array) else (len(matrix),)


def tiles_of(matrix: Chunked) -> list[list[Lazy[np.ndarray]]]:
    """The chunks, row by row."""
    if not isinstance(matrix, da.Array):
        return [[matrix]]
    return matrix.to_delayed(optimize_graph=False).tolist()


def chunks_of(rows: Chunked) -> list[Lazy[np.ndarray]]:
    """The chunks of a matrix that is cut only between rows."""
    return [chunk for (chunk,) in tiles_of(rows)]
