"""The kernel matrix as a blockwise dask array."""

from functools import partial
from numbers import Integral
from typing import Any, cast

import dask
import dask.array as da
import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import check_array

from ratebench.errors import InputError
from ratebench.kernels.arrays import Chunked, from_rows, new_name
from ratebench.kernels.chunks import chunk_lengths, chunk_slices, default_chunk_size
from ratebench.kernels.functions import Kernel, KernelFunction
from ratebench.kernels.inputs import check_kernel, check_positive, checked_rows, lazy_rows
from ratebench.kernels.median import median_gamma
from ratebench.kernels.sparse import SparseRows
from ratebench.kernels.tasks import OneThread


def kernel_matrix(
    X: Any,
    Z: Any = None,
    kernel: str | KernelFunction = "rbf",
    gamma: float | str | None = None,
    chunk_size: int | None = None,
    *,
    degree: float = 3,
    coef0: float = 1.0,
    nu: float = 1.5,
) -> da.Array:
    """The lazy matrix K[i, j] = k(X[i], Z[j]), with one task for each tile.

    Parameters
    ----------
    X, Z : rows (n, d) and (m, d), as NumPy, pandas, SciPy sparse or dask objects. Z is X unless
        it is given.
    kernel, gamma, degree, coef0, nu : as in KernelRLS. "median" is measured on X.
    chunk_size : the rows and columns of a tile; None chooses from the larger of n and m.
    """
    check_kernel(kernel, gamma, degree, coef0, nu)
    if chunk_size is not None:
        check_positive("chunk_size", chunk_size, Integral)
    left = _read(X, "X")
    right = left if Z is None else _read(Z, "Z")
    if left.shape[1] != right.shape[1]:
        raise InputError(f"has {right.shape[1]} features, and X has {left.shape[1]}", ("Z",))
    if isinstance(gamma, str):
        gamma = median_gamma(left, kernel)
    function = Kernel(kernel, float(gamma or 1 / left.shape[1]), degree, coef0, nu)
    size = int(chunk_size or default_chunk_size(max(len(left), len(right))))
    return cast(da.Array, kernel_array(function, _chunked(left, size), _chunked(right, size)))


def _read(rows: Any, name: str) -> Any:
    if dask.is_dask_collection(rows):
        return lazy_rows(rows, name)
    if issparse(rows):
        return SparseRows.of(check_array(rows, accept_sparse="csr", input_name=name))
    return da.from_array(checked_rows(rows, name), chunks=-1)


def _chunked(rows: Any, size: int) -> da.Array:
    if isinstance(rows, da.Array):
        return rows.rechunk((size, -1))
    return from_rows(rows, chunk_lengths(len(rows), size))


def kernel_array(
    kernel: Kernel, left: Chunked, right: Chunked, precision: type = np.float64
) -> Chunked:
    """The (n, m) kernel between rows left (n, d) and right (m, d), in the chunks of those rows.

    It is a dask array, or one tile if the rows are not lazy.
    """
    if not isinstance(left, da.Array):
        return kernel(left, right, precision)
    return da.blockwise(
        OneThread(partial(make_tile, kernel, precision)),
        "ij",
        *(left, "ik", kernel.as_centres(right), "jk"),
        name=new_name("kernel"),
        align_arrays=False,
        meta=np.empty((0, 0), precision),
    )


def make_tile(
    kernel: Kernel, precision: type, left: list[np.ndarray], right: list[np.ndarray]
) -> np.ndarray:
    """One tile of `kernel_array`. Dask passes each side as a list of its one chunk of features."""
    return kernel(left[0], right[0], precision)


def multiply_rows(
    left: np.ndarray, right: np.ndarray, v: np.ndarray, kernel: Kernel, tile_size: int
) -> np.ndarray:
    """Kv for the kernel K between left (n, d) and right (m, d), and v (m, t). No tile is stored."""
    product = np.zeros((len(left), v.shape[1]))
    # The compiled loops round a tile's columns up to whole strips, so those get the longer side.
    mirrored = kernel.is_radial and len(right) < min(len(left), tile_size) and v.shape[1] == 1
    for rows in chunk_slices(len(left), tile_size):
        nothing, block = np.empty((rows.stop - rows.start, 0)), left[rows]
        if mirrored:
            product[rows] = kernel.multiply(right, block, nothing, v)[1]
            continue
        for columns in chunk_slices(len(right), tile_size):
            product[rows] += kernel.multiply(block, right[columns], v[columns], nothing)[0]
    return product
