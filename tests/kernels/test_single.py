"""Kernels in single precision, against the same kernels in double precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ratebench.kernels.executor import Executor
from ratebench.kernels.formulas import WIDE
from ratebench.kernels.functions import Kernel
from ratebench.kernels.sparse import SparseRows
from ratebench.kernels.symmetric_single import BLOCK, SingleProduct
from scipy.sparse import csr_array

KINDS = [("rbf", 1.5), ("laplacian", 1.5), ("matern", 0.5), ("matern", 1.5), ("matern", 2.5)]
SHAPES = [(1, 1, 1), (3, 33, 2), (259, 511, 8), (6, 1030, 17), (1027, 45, WIDE + 3), (0, 5, 3)]


@pytest.mark.parametrize(("kind", "nu"), KINDS)
@pytest.mark.parametrize(("a", "b", "d"), SHAPES)
def test_tiles_and_products_are_within_the_estimated_error(kind, nu, a, b, d):
    random = np.random.default_rng([a, b, d])
    rows, kernel = 1e6 + random.normal(size=(a + b, d)), Kernel(kind, 0.5 / d, nu=nu)
    single = kernel.in_single_precision(rows)
    left, right = np.split(single.round(rows), [a])
    expected = kernel(rows[:a], rows[a:])
    assert single.error < 2e-6
    assert_allclose(single(left, right), expected, rtol=0, atol=2 * single.error)

    sizes = np.array([1e-100, 1, 1e100])
    v, u = random.normal(size=(b, 3)), random.normal(size=(a, 2))
    direct, mirrored = single.multiply(left, right, v * sizes, u * [0, 1])
    assert_allclose(direct / sizes, expected @ v, rtol=0, atol=4 * single.error * b**0.5)
    assert_allclose(mirrored, expected.T @ u * [0, 1], rtol=0, atol=4 * single.error * a**0.5)


@pytest.mark.parametrize("features", [3, 2 * WIDE + 1])
@pytest.mark.parametrize(("kind", "nu"), KINDS)
def test_near_duplicates_and_outliers_cost_no_digits(kind, nu, features):
    random = np.random.default_rng(0)
    rows = random.normal(size=(40, features))
    rows = np.vstack([rows, rows + 1e-4 * random.normal(size=rows.shape), 1e9 * rows[:2]])
    kernel = Kernel(kind, 1 / features, nu=nu)
    single = kernel.in_single_precision(rows)
    tile = single(*2 * [single.round(rows)])
    assert_allclose(tile, kernel(rows, rows), rtol=0, atol=1e-6)
    assert (tile.diagonal() == 1).all()
    assert not tile[-1, :-1].any()


@pytest.mark.parametrize("lengths", [[1], [1, 1, 1], [700, 333, 9], [BLOCK + 1100], [BLOCK, 2100]])
def test_the_bands_add_up_to_the_symmetric_product(lengths):
    random, kernel, executor = np.random.default_rng(0), Kernel("rbf", 0.2), Executor()
    rows, v = random.normal(size=(2, sum(lengths), 2))
    single = kernel.in_single_precision(rows)
    terms = SingleProduct.of(single, executor.spread(rows, lengths), executor)(v)
    expected = kernel.multiply(rows, rows, v, v[:, :0])[0]
    tolerance = 4 * single.error * len(rows) ** 0.5
    assert_allclose(sum(map(executor.compute, terms)), expected, rtol=0, atol=tolerance)


def test_the_estimate_owns_up_to_clusters_that_lie_far_apart():
    rows = np.random.default_rng(0).normal(size=(300, 2)) + 1e4 * (np.arange(300) % 3)[:, None]
    single = Kernel("rbf").in_single_precision(rows)
    errors = single(*2 * [single.round(rows)]) - Kernel("rbf")(rows, rows)
    assert 1e-5 < errors.std() < single.error
    assert Kernel("rbf").in_single_precision(rows * 1e200).error == np.inf


def test_only_kernels_of_distance_on_dense_rows_have_a_single_precision():
    rows = np.eye(3)
    assert Kernel("linear").in_single_precision(rows) is None
    assert Kernel("rbf").in_single_precision(SparseRows.of(csr_array(rows))) is None
    with pytest.raises(TypeError, match="round"):
        Kernel("rbf").in_single_precision(rows)(rows, rows)
