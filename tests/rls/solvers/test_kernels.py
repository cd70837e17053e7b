"""Kernels and their tiles against scikit-learn and SciPy."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ratebench.rls.kernels import Kernel, median_gamma
from ratebench.rls.tiles import KernelMatrix, SymmetricProduct
from ratebench.rls.trace import Trace
from ratebench.rls.workers import Workers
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


@pytest.mark.parametrize("kind", ["rbf", "laplacian", "matern"])
def test_distant_rows_give_zero_even_when_distances_overflow(kind):
    rows = np.array([[0.0], [1e5], [1e300]])
    assert (Kernel(kind)(rows, rows) == np.eye(3)).all()


def test_two_clusters_far_apart_keep_their_digits():
    """Centring the data would not help here."""
    rows = np.random.default_rng(0).normal(size=(40, 50)) + np.repeat([[1e8], [-1e8]], 20, axis=0)
    expected = np.exp(-0.01 * cdist(rows, rows, "sqeuclidean"))
    assert_allclose(Kernel("rbf", 0.01)(rows, rows), expected, rtol=1e-13)


def test_the_matrix_is_a_chunked_dask_array(sample):
    X, _, at = sample(103)
    array = KernelMatrix(Kernel("rbf", 0.5), X, at, (50, 30)).array
    assert isinstance(array, da.Array)
    assert array.chunks == ((50, 50, 3), (30, 10))
    assert_allclose(array.compute(), rbf_kernel(X, at, 0.5))


@pytest.mark.parametrize(("kept", "recomputed"), [(0, 10), (4, 6), (10, 0)])
def test_tiles_are_kept_within_the_budget_and_the_rest_recomputed(sample, kept, recomputed):
    calls = []

    def counted(left, right):
        calls.append(1)
        return rbf_kernel(left, right)

    X, y, _ = sample(80)
    matrix = KernelMatrix(Kernel(counted), X, X, (20, 20))
    product = SymmetricProduct(matrix, Workers(), budget=kept * 8 * 20**2)
    assert len(calls) == kept
    assert_allclose(product(y[:, None])[:, 0], rbf_kernel(X) @ y)
    assert len(calls) == kept + recomputed


@pytest.mark.parametrize("workers", [2, 7, 50])
def test_the_product_is_the_same_on_any_number_of_workers(sample, workers):
    X, y, _ = sample(103)
    product = SymmetricProduct(KernelMatrix(Kernel("rbf", 0.5), X, X, (20, 20)), Trace(workers))
    assert_allclose(product(y[:, None])[:, 0], rbf_kernel(X, gamma=0.5) @ y)


def test_the_median_distance_becomes_the_length_scale(sample):
    X = sample(50)[0]
    assert median_gamma(X) == pytest.approx(0.5 / np.median(pdist(X)) ** 2)
    assert median_gamma(X, "laplacian") == pytest.approx(1 / np.median(pdist(X, "cityblock")))
    assert median_gamma(np.array([[0.0]] * 9 + [[2.0]])) == 1 / 8
