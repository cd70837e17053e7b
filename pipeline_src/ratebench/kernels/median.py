"""The median heuristic for a kernel's γ."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

MEDIAN_ROWS = 1000


def median_gamma(X: Any, kind: object = "rbf") -> float:
    """The γ whose length scale is the median distance between unequal rows of X (n, d)."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(X))[:MEDIAN_ROWS])
    distances = _distances(X[chosen], manhattan := kind == "laplacian")
    median = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return 1 / median if manhattan else 1 / (2 * median**2)


def _distances(rows: Any, manhattan: bool) -> np.ndarray:
    if not isinstance(rows, np.ndarray):  # Only these need Dask or the compiler.
        from ratebench.kernels import functions, sparse

        (rows,) = sparse.alike(functions.loaded(rows))
        if isinstance(rows, sparse.SparseRows):
            return sparse.distances(rows, rows, manhattan) ** (1 if manhattan else 0.5)
    return pdist(rows, "cityblock" if manhattan else "euclidean")
