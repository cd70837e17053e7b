"""Data, and plain dense references that share no code with the solvers."""

import numpy as np
import pytest
from scipy.linalg import solve
from sklearn.metrics.pairwise import pairwise_kernels
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session")
def sample():
    def make(n, features=3, seed=0):
        """Rows, noisy targets and rows to predict at."""
        random = np.random.default_rng(seed)
        X = random.standard_normal((n, features))
        y = 2 + np.sin(X.sum(axis=1)) + 0.1 * random.standard_normal(n)
        return X, y, random.standard_normal((40, features))

    return make


@pytest.fixture(scope="session")
def dense():
    @threadpool_limits.wrap(1)
    def predict(X, y, at, alpha, weights=1.0, intercept=True, metric="rbf", **parameters):
        """Solve the bordered system [[K + α/w, 1], [1ᵀ, 0]] [c; b] = [y; 0] with SciPy."""
        n = len(X)
        matrix = pairwise_kernels(X, metric=metric, **parameters) + np.eye(n) * alpha / weights
        cross = pairwise_kernels(at, X, metric=metric, **parameters)
        if not intercept:
            return cross @ solve(matrix, y)
        bordered = np.block([[matrix, np.ones((n, 1))], [np.ones((1, n)), 0]])
        solved = solve(bordered, np.concatenate([y, 0 * y[:1]]))
        return cross @ solved[:n] + solved[n]

    return predict


@pytest.fixture
def base():
    """The slides' function at 500 points, and the settings that fit it."""
    x = np.linspace(-5, 5, 500)[:, None]
    return x, np.sin(np.pi * x[:, 0]) ** 3, {"gamma": 8, "alpha": 1e-3}
