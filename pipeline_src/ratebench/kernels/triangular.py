"""Division by a triangular matrix, by halving it until nearly all the work is matrix products.

OpenBLAS's own trsm substitutes in scalar code, and runs at a third to a half of its gemm's speed.
"""

import numpy as np
from scipy.linalg import solve_triangular

from ratebench.kernels.blas import subtract_product
from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.lanes import fma, kernel, load, splat, store

NARROW = 64
"""The most columns that are solved by substitution."""
CACHED_ROWS = 1024
"""The rows that are divided at a time: few enough to keep the narrow products in the cache."""


def solve_lower(lower: np.ndarray, vectors: np.ndarray, transposed: bool = False) -> np.ndarray:
    """L⁻¹v or L⁻ᵀv in the precision of L, with each column of v (b, t) scaled into its range."""
    scale = np.ldexp(0.5, np.frexp(np.abs(vectors).max(axis=0))[1])
    matrix, scaled = lower.T if transposed else lower, (vectors / scale).astype(lower.dtype)
    return scale * solve_triangular(matrix, scaled, lower=not transposed, check_finite=False)


def divide_by_transpose(target: np.ndarray, lower: np.ndarray) -> None:
    """C-ordered target (a, b) ← target · lower⁻ᵀ, for a lower-triangular (b, b) matrix."""
    scratch = aligned_zeros(NARROW, LANES)
    for start in range(0, len(target), CACHED_ROWS):
        _divide(target[start : start + CACHED_ROWS], lower, 0, len(lower), scratch)


def _divide(
    rows: np.ndarray, lower: np.ndarray, start: int, stop: int, scratch: np.ndarray
) -> None:
    if stop - start <= NARROW:
        corner = np.array(lower[start:stop, start:stop], np.float64, order="C")
        _substitute(rows, start, corner, scratch)
        return
    middle = start + -(-(stop - start) // (2 * NARROW)) * NARROW
    _divide(rows, lower, start, middle, scratch)
    subtract_product(rows[:, middle:stop], rows[:, start:middle], lower[middle:stop, start:middle])
    _divide(rows, lower, middle, stop, scratch)


@kernel
def _substitute(rows: np.ndarray, start: int, lower: np.ndarray, columns: np.ndarray) -> None:
    """xⱼ ← (xⱼ − Σₖ Lⱼₖxₖ) / Lⱼⱼ for the columns from `start`, with one row in each lane."""
    for first in range(0, len(rows), LANES):
        count = min(LANES, len(rows) - first)
        for lane in range(LANES):
            row = rows[first + min(lane, count - 1), start:]
            for j in range(len(lower)):
                columns[j, lane] = row[j]
        for j in range(len(lower)):
            weights, even, odd = lower[j], splat(0.0), splat(0.0)
            for pair in range(j // 2):
                even = fma(weights[2 * pair], load(columns, 2 * pair), even)
                odd = fma(weights[2 * pair + 1], load(columns, 2 * pair + 1), odd)
            if j % 2:
                even = fma(weights[j - 1], load(columns, j - 1), even)
            store(columns, j, (load(columns, j) - (even + odd)) * (1 / weights[j]))
        for lane in range(count):
            row = rows[first + lane, start:]
            for j in range(len(lower)):
                row[j] = columns[j, lane]
