"""Each solver against a dense solve, and the choices that they make."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ratebench import InputError, KernelRLS
from ratebench.rls.solvers import auto, cholesky, nystrom, preconditioner
from ratebench.rls.trace import tracing
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
@settings(max_examples=25)
@given(
    n=st.integers(1, 90),
    chunk_size=st.integers(8, 100),
    workers=st.integers(1, 5),
    metric=st.sampled_from(["linear", "polynomial", "rbf", "laplacian"]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_any_size_chunks_and_workers(
    sample, dense, solver, n, chunk_size, workers, metric, intercept, weighted
):
    X, y, at = sample(n)
    y = np.column_stack([y, 1e4 * X[:, 0] ** 2, np.zeros(n)])
    weights = np.random.default_rng(n).lognormal(size=n) if weighted else np.ones(n)
    model = KernelRLS(0.1, metric, None, intercept, solver, chunk_size, tol=1e-10)
    with tracing(workers):
        model.fit(X, y, weights)
    expected = dense(X, y, at, 0.1, weights, intercept, metric)
    assert model.solver_ == solver
    assert_allclose(model.predict(at) / [1, 1e4, 1], expected / [1, 1e4, 1], atol=1e-6)


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
def test_parameters_mean_what_they_do_in_kernel_ridge(sample, kernel):
    X, y, at = sample(200)
    y, weights = np.column_stack([y, X[:, 1], -y]), np.linspace(0, 2, 200)
    shared = {"alpha": [3, 0.1, 1], "kernel": kernel, "gamma": 0.2, "degree": 2, "coef0": 0.5}
    ours = KernelRLS(**shared, fit_intercept=False, chunk_size=64).fit(X, y, weights)
    assert_allclose(
        ours.predict(at), KernelRidge(**shared).fit(X, y, weights).predict(at), atol=1e-9
    )


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_the_intercept_is_that_of_ridge_regression(sample, solver):
    X, y, at = sample(100)
    ours = KernelRLS(5.0, "linear", solver=solver).fit(X + 1e6, y)
    assert_allclose(ours.predict(at + 1e6), Ridge(5.0).fit(X, y).predict(at), atol=1e-7)


def test_the_reported_residual_is_the_true_one(sample):
    X, y, _ = sample(400)
    model = KernelRLS(0.01, fit_intercept=False, solver="cg", rank=20, tol=1e-4).fit(X, y)
    misfit = y - rbf_kernel(X) @ model.dual_coef_ - 0.01 * model.dual_coef_
    assert model.residual_ == pytest.approx(np.linalg.norm(misfit) / np.linalg.norm(y))
    assert 1e-6 < model.residual_ <= 1e-4


def test_a_higher_rank_takes_fewer_iterations(sample):
    X, y, _ = sample(500)
    low, high = (KernelRLS(0.01, solver="cg", rank=rank).fit(X, y) for rank in (10, 150))
    assert (low.rank_, high.rank_) == (10, 150)
    assert high.n_iter_ < low.n_iter_ / 4


def test_cg_raises_its_rank_when_it_converges_slowly(sample, dense):
    X, y, at = sample(900, features=6)
    model = KernelRLS(1e-4, solver="cg").fit(X, y)
    assert model.rank_ > preconditioner.usual_rank(900)
    assert_allclose(model.predict(at), dense(X, y, at, 1e-4), atol=1e-5)


def test_auto_turns_to_cholesky_when_cg_is_slow(sample, dense, monkeypatch):
    monkeypatch.setattr(auto, "DIRECT_LIMIT", 0)
    monkeypatch.setattr(auto, "_usual_cg_cost", lambda system: 0)
    X, y, at = sample(900, features=8)
    with tracing(1) as trace:
        model = KernelRLS(1e-6).fit(X, y)
    assert "project_panels" in {step.name for step in trace.steps}
    assert model.solver_ == "cholesky"
    assert_allclose(model.predict(at), dense(X, y, at, 1e-6), atol=1e-6)


def test_auto_warns_when_cg_fails_and_cholesky_does_not_fit(sample):
    X, y, _ = sample(900, features=8)
    with pytest.warns(ConvergenceWarning, match="did not converge in 20 iterations"):
        model = KernelRLS(1e-6, memory_limit="1MB", max_iter=20).fit(X, y)
    assert (model.solver_, model.converged_) == ("cg", False)


def _tile_bytes(trace):
    return {step.result_bytes for step in trace.steps if step.name == "factor_below"}


@pytest.mark.parametrize("magnitude", [1e-60, 1e60])
def test_single_precision_is_refined_to_double(sample, dense, monkeypatch, magnitude):
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 0)
    X, y, at = sample(600)
    weights = np.linspace(0.5, 2, 600)
    with tracing(2) as trace:
        model = KernelRLS(0.01, solver="cholesky", chunk_size=200).fit(X, magnitude * y, weights)
    assert _tile_bytes(trace) == {4 * 200**2}
    assert model.n_iter_ > 1
    assert_allclose(model.predict(at) / magnitude, dense(X, y, at, 0.01, weights), atol=1e-9)


@pytest.mark.parametrize("tried_in_single", [False, True])
def test_small_alpha_ends_in_double_precision(sample, dense, monkeypatch, tried_in_single):
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 0)
    if tried_in_single:
        monkeypatch.setattr(cholesky, "_suits_single_precision", lambda system: True)
    X, y, at = sample(600)
    with tracing(1) as trace:
        model = KernelRLS(1e-6, solver="cholesky", chunk_size=200).fit(X, y)
    assert (4 * 200**2 in _tile_bytes(trace)) == tried_in_single
    assert model.n_iter_ == 1
    assert_allclose(model.predict(at), dense(X, y, at, 1e-6), atol=1e-6)


def test_nystrom_is_ridge_regression_on_its_centres(sample, monkeypatch):
    monkeypatch.setattr(nystrom, "TASK_ROWS", 150)
    X, y, at = sample(1000)
    weights = np.linspace(0.1, 3, 1000)
    model = KernelRLS(0.01, solver="nystrom", rank=40, chunk_size=64).fit(X, y, weights)
    features = Nystroem(n_components=40).fit(model.X_fit_)
    ridge = Ridge(0.01).fit(features.transform(X), y, weights)
    assert model.X_fit_.shape == (40, 3)
    assert_allclose(model.predict(at), ridge.predict(features.transform(at)), atol=1e-8)


@pytest.mark.parametrize("solver", ["cg", "nystrom"])
def test_the_low_rank_solvers_refuse_an_indefinite_kernel(sample, solver):
    X, y, _ = sample(200)
    with pytest.raises(InputError, match="not positive semi-definite"):
        KernelRLS(kernel=lambda a, b: np.tanh(a @ b.T + 1), solver=solver).fit(X, y)


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_constant_targets_and_constant_rows(sample, solver):
    X, y, at = sample(30)
    assert (KernelRLS(solver=solver).fit(X, np.full(30, 0.1)).predict(at) == 0.1).all()
    for kernel in ("rbf", "linear"):
        model = KernelRLS(kernel=kernel, gamma="median", solver=solver).fit(0 * X, y)
        assert_allclose(model.predict(at), y.mean())


def test_a_trace_holds_the_graph_of_its_worker_count(sample):
    X, y, _ = sample(120)
    with tracing(3) as trace:
        KernelRLS(solver="cholesky", chunk_size=20).fit(X, y)
    tiles = [step for step in trace.steps if step.name.startswith("factor_")]
    assert len(tiles) == 6 * 7 // 2
    assert {step.worker for step in tiles} == {0, 1, 2}
    assert len(tiles[-1].needs) == 5
    assert all(need < i for i, step in enumerate(trace.steps) for need in step.needs)
