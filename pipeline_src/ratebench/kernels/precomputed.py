"""A kernel matrix that the user computed.

Training row i is then its own number followed by row i of the matrix. So a solver can take any
rows, in any order, and still look up the entries between them.
"""

from typing import Any

import dask.array as da
import numpy as np

from ratebench.errors import InputError

PRECOMPUTED = "precomputed"
ENTRY_COST = 120
_CHECKED_ROWS = 256
_ASYMMETRY = 1e-5
"""The asymmetry allowed, as a fraction of the largest entry. Single precision's rounding passes."""


def numbered(matrix: Any) -> Any:
    """The rows of a NumPy or dask matrix (a, n), each behind its number."""
    if isinstance(matrix, da.Array):
        numbers = da.arange(len(matrix), chunks=matrix.chunks[:1], dtype=float)[:, None]
        return da.hstack([numbers, matrix]).rechunk({1: -1})
    return np.column_stack([np.arange(len(matrix)), matrix])


def check_training_matrix(matrix: Any) -> None:
    """Refuse a matrix that is not square and symmetric, since the solvers read one triangle."""
    if matrix.shape[0] != matrix.shape[1]:
        problem = f"a precomputed kernel matrix must be square, and its shape is {matrix.shape}"
        raise InputError(f"{problem}; give k(x, z) for each pair of training rows", ("X",))
    some = slice(None, None, -(-len(matrix) // _CHECKED_ROWS))
    sample = np.asarray(matrix[some, some])
    if np.abs(sample - sample.T).max() > _ASYMMETRY * np.abs(sample).max():
        problem = "a precomputed kernel matrix must be symmetric"
        raise InputError(f"{problem}; give its rows and columns in the same order", ("X",))


def tile(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The kernel between two blocks of numbered rows. Of `right`, only the numbers are read."""
    return left.take(1 + right[:, 0].astype(np.intp), axis=1)


def diagonal(rows: np.ndarray) -> np.ndarray:
    return rows[np.arange(len(rows)), 1 + rows[:, 0].astype(np.intp)]
