"""The quick paths: small pairs in one loop, kept columns, and single precision."""

import tracemalloc
from itertools import combinations

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import KernelSVC
from ratebench.kernels.executor import Executor, using
from ratebench.kernels.functions import Kernel
from ratebench.svm import decomposition, small_pairs, voting
from ratebench.svm.rows import KernelRows
from scipy import sparse
from sklearn.svm import SVC


def clouds(sizes, features, spread=1.0):
    random = np.random.default_rng(0)
    y = random.permutation(np.arange(len(sizes)).repeat(sizes))
    centres = spread * random.standard_normal((len(sizes), features))
    return centres[y] + random.standard_normal((len(y), features)), y


def assert_optimal(model, X, y):
    """Hold `gap_` and each intercept against a fresh kernel matrix in double precision."""
    matrix, gaps = Kernel(model.kernel, model.gamma_, coef0=0, nu=model.nu)(X, X), []
    flip = -1 if len(model.classes_) == 2 else 1
    coefficients = np.zeros((len(model.classes_) - 1, len(y)))
    coefficients[:, model.support_] = flip * sparse.csr_array(model.dual_coef_).toarray()
    for pair, (a, b) in enumerate(combinations(model.classes_, 2)):
        signs = 1.0 * (y == a) - (y == b)
        beta = coefficients[b - 1] * (y == a) + coefficients[a] * (y == b)
        gradient, bounds = signs - matrix @ beta, signs * model.C
        rises, falls = beta < bounds.clip(0), beta > bounds.clip(max=0)
        gaps.append(max(gradient[rises].max() - gradient[falls].min(), 0))
        assert abs(beta.sum()) < 1e-9 * model.C
        if (free := rises & falls).any():
            assert flip * model.intercept_[pair] == pytest.approx(gradient[free].mean(), abs=1e-8)
    assert max(gaps) == pytest.approx(model.gap_, abs=1e-8)
    assert model.gap_ < model.tol


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_many_uneven_classes_give_the_solution_of_svc(monkeypatch, shape):
    monkeypatch.setattr(small_pairs, "GROUP_ROWS", 30)
    monkeypatch.setattr(voting, "BLOCK_ENTRIES", 1000)
    monkeypatch.setattr(voting, "TILE", 50)
    X, y = clouds([3, 1, 24, 60, 7, 16, 2, 25, 9, 17, 5], 3)
    settings = {"C": 3, "tol": 1e-8, "decision_function_shape": shape}
    model, peer = (kind(**settings).fit(X, y) for kind in (KernelSVC, SVC))
    assert_optimal(model, X, y)
    assert_array_equal(model.support_, peer.support_)
    assert_allclose(model.decision_function(X + 0.1), peer.decision_function(X + 0.1), atol=1e-4)
    assert_array_equal(model.predict(X + 0.1), peer.predict(X + 0.1))


def test_the_memory_of_many_classes_is_that_of_the_model():
    X, y = clouds([4] * 150, 3)
    KernelSVC().fit(X, y % 3).predict(X[:1])
    tracemalloc.start()
    with using(Executor()):
        model = KernelSVC().fit(X, y)
        model.predict(X), model.decision_function(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6 + 4 * model.dual_coef_.nbytes < 8 * len(X) * len(model.intercept_) / 2


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("cache_size", [200, 0.08, 1e-6])
@pytest.mark.parametrize("form", ["rbf", "linear", "sparse"])
def test_wide_rows_reach_the_optimum_with_any_cache(form, cache_size):
    X, y = clouds([90, 10, 61, 120], 100, spread=0.15)
    model = KernelSVC(2, "linear" if form == "linear" else "rbf", cache_size=cache_size)
    with using(Executor()):
        model.fit(sparse.csr_array(X) if form == "sparse" else X, y)
    assert_optimal(model, X, y)


@pytest.mark.usefixtures("small_rounds")
def test_no_kept_entry_is_computed_twice_and_the_cache_is_bounded(monkeypatch):
    entries, columns = [], KernelRows.columns

    def counted(rows, others):
        entries.append(len(rows) * len(others))
        return columns(rows, others)

    monkeypatch.setattr(KernelRows, "columns", counted)
    X, y = clouds([100] * 5, 100, spread=0.05)
    with using(Executor()):
        assert len(KernelSVC().fit(X, y).support_) == len(X)
        assert sum(entries) <= len(X) ** 2
        entries.clear()
        KernelSVC(cache_size=0.1).fit(X, y < 2)
    assert 0 < 4 * sum(entries) <= 0.1 * 2**20


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("features", [3, 80])
@pytest.mark.parametrize(
    ("settings", "move"),
    [
        ({"tol": 1e-9}, lambda X: X),
        ({"C": 1e4}, lambda X: X),
        ({}, lambda X: X + 1e7),
        ({}, lambda X: X + 300 * (np.arange(len(X)) < 20)[:, None]),
        ({}, lambda X: X + 1e6 * (np.arange(len(X)) % 2)[:, None]),
        ({"kernel": "matern", "nu": 0.5, "C": 100}, lambda X: X[np.arange(len(X)) // 2] + 1e-4 * X),
        ({"kernel": "laplacian", "shrinking": False}, lambda X: X),
    ],
    ids=["small tol", "large C", "far", "outliers", "two far groups", "near twins", "laplacian"],
)
def test_the_gap_is_that_of_double_precision(settings, move, features):
    X, y = clouds([110, 90], features, spread=features**-0.5)
    with using(Executor()):
        model = KernelSVC(gamma=1 / features, **settings).fit(X := move(X), y)
    assert_optimal(model, X, y)


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("shrinking", [True, False])
def test_shrinking_can_be_turned_off(monkeypatch, shrinking):
    calls, active = [], decomposition._active
    monkeypatch.setattr(decomposition, "_active", lambda dual: calls.append(1) or active(dual))
    with using(Executor()):
        KernelSVC(shrinking=shrinking).fit(*clouds([100, 100], 2))
    assert bool(calls) == shrinking


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("features", [3, 100])
def test_threads_give_the_solution_too(monkeypatch, features):
    monkeypatch.setattr("ratebench.svm.rows.PARALLEL_COST", 2e5)
    monkeypatch.setattr("ratebench.svm.rows.CLUSTER_ROUND", 1)
    monkeypatch.setattr("ratebench.svm.rows.GRAPH_BYTES", 2000)
    monkeypatch.setattr(voting, "PARALLEL_COST", 0)
    X, y = clouds([130, 100, 70], features, spread=features**-0.5)
    with using(Executor(2)):
        model = KernelSVC().fit(X, y)
        scores = model.decision_function(X)
    assert_optimal(model, X, y)
    assert_allclose(scores, SVC().fit(X, y).decision_function(X), atol=5e-3)


@pytest.mark.parametrize("verbose", [False, True, 2])
def test_verbose_counts_the_pairs(capsys, verbose):
    KernelSVC(verbose=verbose).fit(*clouds([5, 300, 5, 5], 2))
    shown = capsys.readouterr()
    assert not shown.out
    assert "6/6" in shown.err if verbose else not shown.err


@pytest.mark.parametrize("form", ["matrix", "lazy matrix", "sparse"])
def test_small_pairs_read_every_form_of_the_rows(monkeypatch, form):
    monkeypatch.setattr(small_pairs, "GROUP_ROWS", 20)
    X, y = clouds([9, 4, 12, 7, 1], 3)
    matrix = Kernel("rbf", 0.3)(X, X)
    rows = {
        "matrix": matrix,
        "lazy matrix": da.from_array(matrix, 20),
        "sparse": sparse.csr_array(X),
    }[form]
    model = KernelSVC(kernel="rbf" if form == "sparse" else "precomputed", gamma=0.3, tol=1e-8)
    expected = SVC(gamma=0.3, tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(np.asarray(model.fit(rows, y).decision_function(rows)), expected, atol=1e-4)
