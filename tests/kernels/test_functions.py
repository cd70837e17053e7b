"""Kernels and their tiles against scikit-learn and SciPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ratebench.kernels.formulas import WIDE
from ratebench.kernels.functions import Kernel
from ratebench.kernels.median import median_gamma
from scipy.spatial.distance import cdist, pdist
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, linear_kernel, polynomial_kernel, rbf_kernel

REFERENCES = [
    (Kernel("linear"), linear_kernel),
    (Kernel("poly", 0.3, 4, 2), lambda a, b: polynomial_kernel(a, b, 4, 0.3, 2)),
    (Kernel("polynomial", 0.01, 1.5, 9), lambda a, b: polynomial_kernel(a, b, 1.5, 0.01, 9)),
    (Kernel("rbf", 0.3), lambda a, b: rbf_kernel(a, b, 0.3)),
    (Kernel("laplacian", 0.3), lambda a, b: laplacian_kernel(a, b, 0.3)),
    *((Kernel("matern", 0.125, nu=nu), Matern(2.0, nu=nu)) for nu in (0.5, 1.5, 2.5)),
    (Kernel(laplacian_kernel), laplacian_kernel),
]


@pytest.mark.parametrize(("kernel", "reference"), REFERENCES)
@settings(max_examples=12)
@given(a=st.integers(1, 11), b=st.sampled_from([1, 7, 255, 256, 257, 530]), d=st.integers(1, 9))
def test_tiles_products_and_diagonals(kernel, reference, a, b, d):
    random = np.random.default_rng([a, b, d])
    left, right, v, u = (random.normal(size=shape) for shape in [(a, d), (b, d), (b, 3), (a, 2)])
    expected = reference(left, right)
    assert_allclose(kernel(left, right), expected, rtol=1e-12, atol=1e-13)
    direct, mirrored = kernel.multiply(left, right, v, u)
    assert_allclose(direct, expected @ v, atol=1e-9)
    assert_allclose(mirrored, expected.T @ u, atol=1e-9)
    assert_allclose(kernel.diagonal(right), reference(right, right).diagonal(), rtol=1e-12)


def test_the_compiled_exponential_is_exact_to_rounding():
    s = np.linspace(0, 229, 100_001)
    assert_allclose(Kernel("laplacian")(np.zeros((1, 1)), s[:, None])[0], np.exp(-s), rtol=1e-15)


@pytest.mark.parametrize("features", [1, WIDE])
@pytest.mark.parametrize("kind", ["rbf", "laplacian", "matern"])
def test_distant_rows_give_zero_even_when_distances_overflow(kind, features):
    rows = np.tile([[0.0], [1e5], [1e300]], features)
    assert (Kernel(kind)(rows, rows) == np.eye(3)).all()


@pytest.mark.parametrize("nu", [0.5, 2.5, np.inf])
@settings(max_examples=25)
@given(
    features=st.sampled_from([50, WIDE, 77, 784]),
    shift=st.sampled_from([0, 1e8]),
    gap=st.sampled_from([0, 3, 30, 1e8]),
    spread=st.sampled_from([1e-7, 1e-2, 1]),
)
def test_no_digit_is_lost_far_from_the_origin_or_between_clusters(nu, features, shift, gap, spread):
    """Centring alone would not help two clusters, or rows that nearly repeat."""
    random = np.random.default_rng(features)
    rows = (
        spread * random.normal(size=(41, features)) + gap * random.choice([-1, 1], (41, 1)) + shift
    )
    rows[7] = rows[3]
    kernel = Kernel("rbf" if nu == np.inf else "matern", 0.5 / features, nu=nu)
    expected = Matern(1.0, nu=nu)(cdist(rows, rows).reshape(-1, 1) / features**0.5, [[0]])
    for left in (rows, rows.copy()):
        tile = kernel(left, rows)
        assert_allclose(tile.ravel(), expected.ravel(), rtol=2e-13, atol=1e-99)
        assert tile[7, 3] == tile[5, 5] == 1


@pytest.mark.parametrize("features", [2, WIDE])
def test_single_precision_tiles_are_rounded_and_hold_nothing_subnormal(features):
    rows = np.outer(np.linspace(0, 11, 300), np.ones(features))
    kernel = Kernel("rbf", 1 / features)
    single, double = kernel(rows, rows, np.float32), kernel(rows, rows)
    assert_allclose(single, double, rtol=1e-7, atol=1e-15)
    assert single[single > 0].min() > 9e-16


def test_the_median_distance_becomes_the_length_scale():
    X = np.random.default_rng(0).standard_normal((50, 3))
    assert median_gamma(X) == pytest.approx(0.5 / np.median(pdist(X)) ** 2)
    assert median_gamma(X, "laplacian") == pytest.approx(1 / np.median(pdist(X, "cityblock")))
    assert median_gamma(np.array([[0.0]] * 9 + [[2.0]])) == 1 / 8
