"""The means and deviations of features, by which a search makes their units irrelevant."""

from typing import Any

import numpy as np

from ratebench.data.sparse import deviations
from ratebench.kernels.sparse import SparseRows
from ratebench.magnitudes import magnitude

ROUNDING = 1e-14
"""A feature whose deviation is a smaller share of its size is constant."""


def means(rows: Any, weights: np.ndarray) -> np.ndarray:
    """Each feature's weighted mean (d,), for dense rows (n, d), which may be lazy."""
    return np.asarray((rows * (weights / weights.sum())[:, None]).sum(axis=0))


def scales(rows: Any, weights: np.ndarray) -> np.ndarray:
    """Each feature's weighted standard deviation (d,), or 1 if it is constant."""
    if not weights.all():
        rows, weights = rows[np.flatnonzero(weights)], weights[weights > 0]
    if isinstance(rows, SparseRows):
        found = deviations(rows.matrix, weights)
        return np.where(found > 0, found, 1.0)
    sizes = magnitude(np.asarray(abs(rows).max(axis=0))[None], axis=0)
    # Measured from the first row, so that the mean of a constant column is exact.
    shifted = rows / sizes - rows[0] / sizes
    found = np.sqrt(means((shifted - means(shifted, weights)) ** 2, weights))
    return np.where(found > ROUNDING, sizes * found, 1.0)
