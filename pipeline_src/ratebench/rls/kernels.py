"""Kernel functions."""

import numpy as np
from scipy.spatial.distance import pdist


def median_gamma(X: np.ndarray, kind: str = "rbf") -> float:
    """The γ whose length scale is the median distance between distinct rows of X (n, d)."""
    sample = X[np.random.default_rng(0).permutation(len(X))[:1000]]
    distances = pdist(sample, "cityblock" if kind == "laplacian" else "euclidean")
    median = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return 1 / median if kind == "laplacian" else 1 / (2 * median**2)
