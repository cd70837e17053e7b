"""The kernel matrix as a dask array, and its products."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.blockwise import Blockwise
from numpy.testing import assert_allclose
from ratebench import KernelRLS, kernel_matrix
from ratebench.kernels.arrays import from_rows
from ratebench.kernels.chunks import even_lengths
from ratebench.kernels.executor import Executor, InlineExecutor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.symmetric import SymmetricProduct
from ratebench.kernels.tasks import add_up
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel

X, Z = np.split(np.random.default_rng(0).standard_normal((143, 3)), [103])


@pytest.fixture
def counted():
    """A kernel that lists the shapes of the tiles that it computes."""

    def kernel(left, right):
        kernel.calls.append((len(left), len(right)))
        return rbf_kernel(left, right)

    kernel.calls = []
    return kernel


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear", "poly"])
@pytest.mark.parametrize(
    "wrap",
    [
        np.asarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda rows: da.from_array(rows, chunks=(37, 2)),
        lambda rows: dd.from_pandas(pd.DataFrame(rows), npartitions=3),
    ],
    ids=["numpy", "lists", "pandas", "dask array", "dask frame"],
)
def test_it_is_scikit_learns_matrix_in_chunks(kernel, wrap):
    matrix = kernel_matrix(wrap(X), wrap(Z), kernel, chunk_size=30)
    assert matrix.chunks == ((30, 30, 30, 13), (30, 10))
    assert isinstance(matrix.dask.layers[matrix.name], Blockwise)
    assert_allclose(matrix.compute(), pairwise_kernels(X, Z, kernel), atol=1e-12)


def test_only_the_tiles_that_are_used_are_computed(counted):
    matrix = kernel_matrix(X, kernel=counted, chunk_size=50)
    assert not counted.calls
    assert_allclose(matrix[100:, 50:60].compute(), rbf_kernel(X)[100:, 50:60])
    assert counted.calls == [(3, 50)]


def test_dask_solves_with_it_what_the_estimator_solves(client):
    rows, y = X[:100], X[:100, 0]
    settings = {"kernel": "matern", "gamma": "median", "nu": 2.5}
    matrix = kernel_matrix(rows, chunk_size=25, **settings) + da.eye(100, chunks=25)
    solved = da.linalg.solve(matrix, da.from_array(y, 25), assume_a="pos")
    model = KernelRLS(fit_intercept=False, **settings).fit(rows, y)
    assert_allclose(solved.compute(), model.dual_coef_, atol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"Z": Z[:, :2]}, "Z: has 2 features, and X has 3"),
        ({"Z": Z * np.nan}, "Z contains NaN"),
        ({"Z": da.from_array(Z + np.inf)}, "Z contains infinity"),
        ({"Z": da.ones(3)}, "Z: Expected 2D array"),
        ({"kernel": "rfb"}, "kernel: .* did you mean 'rbf'"),
        ({"gamma": -1}, "gamma: must be a positive"),
        ({"chunk_size": 0}, "chunk_size: must be a positive whole"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        kernel_matrix(X, **arguments).compute()


def multiply(product, v):
    return product.executor.compute(product.executor.delayed(add_up)(*product(v)))


@pytest.mark.parametrize(("kept", "recomputed"), [(0, 10), (4, 6), (10, 0)])
def test_tiles_are_kept_within_the_budget_and_the_rest_recomputed(counted, kept, recomputed):
    product = SymmetricProduct.of(Kernel(counted), X[:80], InlineExecutor(), 20)
    product = product.keeping(kept * 8 * 20**2)
    assert len(counted.calls) == kept
    assert_allclose(multiply(product, X[:80]), rbf_kernel(X[:80]) @ X[:80])
    assert len(counted.calls) == kept + recomputed


@pytest.mark.parametrize("blocks", [1, 2, 7, 50])
@pytest.mark.parametrize("budget", [None, 0, 2e4])
def test_the_product_is_the_same_in_any_number_of_bands(blocks, budget):
    rows = from_rows(X, even_lengths(len(X), blocks))
    product = SymmetricProduct.of(Kernel(rbf_kernel), rows, Executor(), 20)
    product = product if budget is None else product.keeping(budget)
    assert_allclose(multiply(product, X), rbf_kernel(X) @ X)
