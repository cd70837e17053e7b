"""A stored matrix times a few vectors, summed in double precision whatever the matrix is in.

BLAS would repack the matrix for two or more vectors, and sum in the matrix's own precision.
"""

import numpy as np

from ratebench.kernels.chunks import chunk_slices
from ratebench.simd.arrays import writable
from ratebench.simd.lanes import reordering

FEW = 8
"""With more vectors than this, BLAS is quicker all the same."""
_ROWS = 256


def times(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """matrix (a, b) · vectors (b, t)"""
    out = np.zeros((len(matrix), vectors.shape[1]))
    if vectors.shape[1] <= FEW:
        _add_product(writable(matrix), vectors.T.copy(), out)
    else:
        for rows in chunk_slices(len(matrix), _ROWS):
            out[rows] = matrix[rows] @ vectors
    return out


def transposed_times(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """matrixᵀ · vectors, for matrix (a, b) and vectors (a, t)"""
    out = np.zeros((vectors.shape[1], matrix.shape[1]))
    if vectors.shape[1] <= FEW:
        _add_transposed_product(writable(matrix), writable(vectors), out)
    else:
        for rows in chunk_slices(len(matrix), _ROWS):
            out += vectors[rows].T @ matrix[rows]
    return out.T


@reordering
def _add_transposed_product(panel: np.ndarray, vectors: np.ndarray, out: np.ndarray) -> None:
    """out (t, w) += vectorsᵀ · panel, for vectors (a, t) and panel (a, w). Four rows at a time."""
    whole = len(panel) - len(panel) % 4
    for i in range(0, whole, 4):
        p0, p1, p2, p3 = panel[i], panel[i + 1], panel[i + 2], panel[i + 3]
        for c in range(len(out)):
            v0, v1, v2, v3 = vectors[i, c], vectors[i + 1, c], vectors[i + 2, c], vectors[i + 3, c]
            sums = out[c]
            for j in range(len(sums)):
                sums[j] += v0 * p0[j] + v1 * p1[j] + v2 * p2[j] + v3 * p3[j]
    for i in range(whole, len(panel)):
        for c in range(len(out)):
            for j in range(panel.shape[1]):
                out[c, j] += vectors[i, c] * panel[i, j]


@reordering
def _add_product(panel: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out (a, t) += panel · weightsᵀ, for panel (a, w) and weights (t, w)."""
    for i in range(len(panel)):
        row = panel[i]
        for c in range(len(weights)):
            own, total = weights[c], 0.0
            for j in range(len(row)):
                total += row[j] * own[j]
            out[i, c] += total
