"""Inputs on which other kernel solvers have failed. Those of clusters are in test_cluster.py."""

import tracemalloc
import warnings

import numpy as np
import pytest
from dask.sizeof import sizeof
from numpy.testing import assert_allclose
from ratebench import InputError, KernelRLS, KernelRLSCV
from ratebench.kernels import blas
from ratebench.rls.solvers import auto, least_squares
from ratebench.rls.solvers.sizes import cholesky_bytes
from scipy.linalg import LinAlgWarning, lstsq
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel

pytestmark = pytest.mark.filterwarnings("error")
every_solver = pytest.mark.parametrize("solver", auto.SOLVERS)


@every_solver
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern"])
def test_rows_far_from_the_origin(base, solver, kernel):
    x, y, settings = base
    at = x[::7] + 0.003
    model = KernelRLS(**settings, kernel=kernel, solver=solver)
    assert_allclose(model.fit(x + 1e6, y).predict(at + 1e6), model.fit(x, y).predict(at), atol=1e-6)


@every_solver
def test_chunks_that_do_not_divide_n(sample, dense, solver):
    X, y, at = sample(503)
    model = KernelRLS(0.01, solver=solver, chunk_size=100).fit(X, y)
    assert_allclose(model.predict(at), dense(X, y, at, 0.01), atol=1e-6)


@every_solver
def test_targets_far_from_zero(base, solver):
    x, y, settings = base
    model = KernelRLS(**settings, solver=solver).fit(x, y + 1000)
    assert model.predict([[50]]) == pytest.approx(1000, abs=0.01)


@every_solver
@pytest.mark.parametrize("dense_limit", [0, least_squares.DENSE_LIMIT])
def test_a_singular_system_gets_the_least_squares_answer(sample, monkeypatch, solver, dense_limit):
    monkeypatch.setattr(least_squares, "DENSE_LIMIT", dense_limit)
    X, y, at = sample(60)
    X, y = np.vstack([X, X[:20]]), np.concatenate([y, y[:20] + 1])
    model = KernelRLS(0, "laplacian", fit_intercept=False, solver=solver, chunk_size=32)
    if solver == "nystrom":  # It drops the repeated centres, so its own system is regular.
        model.fit(X, y)
    else:
        with pytest.warns(LinAlgWarning, match="singular.*least-squares"):
            model.fit(X, y)
        assert model.solver_ == "least_squares"
    expected = laplacian_kernel(at, X) @ lstsq(laplacian_kernel(X), y, cond=1e-10)[0]
    assert_allclose(model.predict(at), expected, atol=1e-5)


@pytest.mark.parametrize("dense_limit", [0, least_squares.DENSE_LIMIT])
@pytest.mark.parametrize("n", [5, 6, 200])
def test_a_singular_system_with_weights_and_an_intercept(sample, monkeypatch, dense_limit, n):
    monkeypatch.setattr(least_squares, "DENSE_LIMIT", dense_limit)
    X, y, at = sample(n)
    weights = np.linspace(1, 9, n)
    with pytest.warns(LinAlgWarning):
        model = KernelRLS(0, "linear", chunk_size=64).fit(X, y, weights)
    design = np.column_stack([X, np.ones(n)]) * np.sqrt(weights)[:, None]
    line = lstsq(design, y * np.sqrt(weights))[0]
    assert_allclose(model.predict(at), at @ line[:3] + line[3], atol=1e-4)


def test_the_pseudo_inverse_keeps_a_feature_that_is_small_beside_another(sample):
    X, y, at = sample(300)
    units = np.array([1e-2, 1, 1e5])
    with pytest.warns(LinAlgWarning):
        model = KernelRLS(0, "linear").fit(X * units, y)
    assert_allclose(model.predict(at * units), LinearRegression().fit(X, y).predict(at), atol=0.1)


def test_above_twenty_thousand_rows_no_factorisation_is_large(sample, monkeypatch):
    orders, factorise = [], blas.factorise
    monkeypatch.setattr(blas, "factorise", lambda a: orders.append(len(a)) or factorise(a))
    X, y, _ = sample(21_000, features=1)
    tracemalloc.start()
    model = KernelRLS(0.01).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sum(orders) == model.rank_ < 2500
    assert peak < 8 * 21_000**2 / 20
    fitted = rbf_kernel(X[:50], X) @ model.dual_coef_ + model.intercept_
    assert_allclose(fitted + 0.01 * model.dual_coef_[:50], y[:50], atol=1e-6)


@pytest.mark.parametrize("solver", ["cholesky", "cg"])
def test_no_task_gathers_the_matrix_or_its_factor(as_if, sample, solver):
    X, y, _ = sample(1500)
    with as_if(8) as ran:
        KernelRLS(0.1, rbf_kernel, solver=solver, chunk_size=100).fit(X, y)
    assert max(task.input_bytes + sizeof(task.result) for task in ran) < 8 * 1500**2 / 4


def test_a_size_that_cannot_fit_is_refused_before_any_work(as_if):
    X = np.zeros((5_000_000, 1))
    needed = f"{cholesky_bytes(len(X), 2048):,} bytes"
    with as_if(1) as ran, pytest.raises(InputError, match=f"{needed}.*solver='auto'"):
        KernelRLS(solver="cholesky").fit(X, X[:, 0])
    assert not ran


@pytest.mark.parametrize(
    "model",
    [*(KernelRLS(solver=solver) for solver in auto.SOLVERS), KernelRLSCV()],
    ids=repr,
)
def test_every_solver_keeps_to_the_memory_limit(sample, model):
    with pytest.raises(InputError, match=r"needs .* bytes\) of memory"):
        model.set_params(memory_limit="10kB").fit(*sample(300)[:2])


def test_auto_gives_the_same_predictions_either_side_of_its_memory_switch(sample, dense):
    X, y, at = sample(601)
    limit = cholesky_bytes(600, 100)
    for n, solver in ((600, "cholesky"), (601, "cg")):
        model = KernelRLS(0.01, chunk_size=100, memory_limit=limit).fit(X[:n], y[:n])
        assert model.solver_ == solver
        assert_allclose(model.predict(at), dense(X[:n], y[:n], at, 0.01), atol=1e-6)


def test_auto_gives_the_same_predictions_either_side_of_its_size_switch(sample):
    X, y, at = sample(auto.DIRECT_LIMIT + 1)
    below = KernelRLS(0.01).fit(X[:-1], y[:-1])
    above = KernelRLS(0.01).fit(X, y, sample_weight=[1] * auto.DIRECT_LIMIT + [1e-12])
    assert (below.solver_, above.solver_) == ("cholesky", "cg")
    assert_allclose(above.predict(at), below.predict(at), atol=1e-6)


@pytest.mark.parametrize("alpha", [1e-8, 1e-10, 1e-12, 1e-14, 0])
@pytest.mark.parametrize("gamma", [1, 1000])
def test_cg_on_a_noise_free_chirp_converges_or_says_that_it_did_not(alpha, gamma):
    x = np.linspace(0, 1, 200)[:, None]
    y = np.sin(60 * x[:, 0] ** 4)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = KernelRLS(alpha, gamma=gamma, solver="cg").fit(x, y)
    if model.converged_:
        assert_allclose(model.predict(x) + alpha * model.dual_coef_, y, atol=1e-6)
    else:
        (warning,) = caught
        assert warning.category in (ConvergenceWarning, LinAlgWarning)
        assert f"{model.residual_:.2e}" in str(warning.message)
