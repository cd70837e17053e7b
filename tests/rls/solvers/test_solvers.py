"""Each solver against a dense solve, and the choices that they make."""

from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from ratebench import InputError, KernelRLS, kernel_matrix
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.rls.solvers import auto, cg, cholesky, core, forecast, nystrom, preconditioner
from ratebench.rls.solvers.system import System
from ratebench.rls.solvers.tiled_factor import lower_factor
from scipy.linalg import LinAlgWarning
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
    as_if, sample, dense, solver, n, chunk_size, workers, metric, intercept, weighted
):
    X, y, at = sample(n)
    y = np.column_stack([y, 1e4 * X[:, 0] ** 2, np.zeros(n)])
    weights = np.random.default_rng(n).lognormal(size=n) if weighted else np.ones(n)
    model = KernelRLS(0.1, metric, None, intercept, solver, chunk_size, tol=1e-10)
    with as_if(workers):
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


@pytest.mark.parametrize("foreseen", [True, False])
def test_auto_turns_to_cholesky_when_cg_is_slow(as_if, sample, dense, monkeypatch, foreseen):
    monkeypatch.setattr(auto, "DIRECT_LIMIT", 0)
    monkeypatch.setattr(auto, "_least_cg_cost", lambda system: 0)
    if not foreseen:
        monkeypatch.setattr(forecast.Forecast, "loses", lambda *_: False)
    X, y, at = sample(900, features=8)
    with as_if(1) as ran:
        model = KernelRLS(1e-6).fit(X, y)
    names = {task.name for task in ran}
    assert "add_panel" in names
    assert ("advance" in names) != foreseen
    assert model.solver_ == "cholesky"
    assert_allclose(model.predict(at), dense(X, y, at, 1e-6), atol=1e-6)


@pytest.mark.parametrize(("alpha", "solver"), [(1, "cg"), (1e-4, "cholesky")])
def test_auto_chooses_after_little_work_on_the_loser(as_if, sample, alpha, solver):
    X, y, _ = sample(4500, features=8)
    with as_if(1) as ran:
        model = KernelRLS(alpha, gamma="median").fit(X, y)
    assert model.solver_ == solver
    rank = sum(len(task.result.chosen) for task in ran if task.name == "pick_pivots")
    assert model.n_iter_ <= 6 if solver == "cg" else 2 * 4500 * rank**2 < 0.1 * 4500**3 / 3


def _panel_types(ran):
    return {task.result.precision.name for task in ran if task.name == "add_panel"}


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(("targets", "magnitude"), [(1, 1e-60), (12, 1e60)])
@pytest.mark.slow
def test_a_single_precision_preconditioner_costs_no_digit(
    as_if, sample, dense, monkeypatch, kernel, targets, magnitude
):
    monkeypatch.setattr(cg, "DOUBLE_PRECONDITIONER_LIMIT", 0)
    X, y, at = sample(900, features=6)
    y, weights = np.outer(y, np.arange(1, targets + 1)), np.linspace(0.5, 2, 900)
    model = KernelRLS(0.01, kernel, solver="cg", chunk_size=200, rank=400, tol=1e-11)
    with as_if(3) as ran:
        model.fit(X, magnitude * y, weights)
    assert _panel_types(ran) == {"float32"}
    expected = dense(X, y, at, 0.01, weights, metric=kernel)
    assert_allclose(model.predict(at) / magnitude, expected, atol=1e-8)
    single = model.n_iter_
    monkeypatch.setattr(cg, "DOUBLE_PRECONDITIONER_LIMIT", 900)
    assert single <= 1.1 * model.fit(X, y, weights).n_iter_ + 1


def test_a_broken_single_precision_preconditioner_is_made_again_in_double(
    as_if, sample, dense, monkeypatch
):
    def fails_in_single(gram, *shift):
        return None if gram.strips[0].itemsize == 4 else core.factor_core(gram, *shift)

    monkeypatch.setattr(cg, "DOUBLE_PRECONDITIONER_LIMIT", 0)
    monkeypatch.setattr(preconditioner, "factor_core", fails_in_single)
    X, y, at = sample(600)
    with as_if(2) as ran:
        model = KernelRLS(0.01, solver="cg").fit(X, y)
    assert _panel_types(ran) == {"float32", "float64"}
    assert_allclose(model.predict(at), dense(X, y, at, 0.01), atol=1e-6)


@pytest.mark.parametrize("solver", ["cholesky", "cg", "nystrom"])
def test_many_features_far_from_the_origin(as_if, sample, dense, solver):
    X, y, at = sample(300, features=100)
    with as_if(2):
        model = KernelRLS(0.1, solver=solver, chunk_size=128).fit(X + 1e6, y)
    assert_allclose(model.predict(at + 1e6), dense(X, y, at, 0.1), atol=1e-7)


def test_cholesky_computes_each_costly_tile_once_and_none_above_the_diagonal(as_if, sample):
    X, y, _ = sample(300, features=200)
    with as_if(2) as ran:
        KernelRLS(solver="cholesky", chunk_size=100).fit(X, y)
    assert sum(task.name == "kernel" for task in ran) == 6
    assert sum(len(task.result.kept) for task in ran if task.name == "keep_tiles") == 6


def test_auto_warns_when_cg_fails_and_cholesky_does_not_fit(sample):
    X, y, _ = sample(900, features=8)
    with pytest.warns(ConvergenceWarning, match="did not converge in 20 iterations"):
        model = KernelRLS(1e-6, memory_limit="1MB", max_iter=20).fit(X, y)
    assert (model.solver_, model.converged_) == ("cg", False)


def _tile_bytes(ran):
    return {task.result.nbytes for task in ran if task.name == "factor_tile"}


def test_tiles_shrink_until_a_row_of_them_is_an_eighth_of_a_workers_memory(
    as_if, sample, dense, monkeypatch
):
    monkeypatch.setattr(Executor, "task_memory", 8 * (8 * 640 * 150))
    X, y, at = sample(640)
    with as_if(2) as ran:
        model = KernelRLS(0.01, solver="cholesky").fit(X, y)
    assert _tile_bytes(ran) == {8 * 128**2}
    assert_allclose(model.predict(at), dense(X, y, at, 0.01), atol=1e-9)


@pytest.mark.parametrize("magnitude", [1e-60, 1e60])
def test_single_precision_is_refined_to_double(as_if, sample, dense, monkeypatch, magnitude):
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 0)
    X, y, at = sample(600)
    weights = np.linspace(0.5, 2, 600)
    with as_if(2) as ran:
        model = KernelRLS(0.01, solver="cholesky", chunk_size=200).fit(X, magnitude * y, weights)
    assert _tile_bytes(ran) == {4 * 200**2}
    assert model.n_iter_ > 1
    assert_allclose(model.predict(at) / magnitude, dense(X, y, at, 0.01, weights), atol=1e-9)


@pytest.mark.parametrize("tried_in_single", [False, True])
def test_small_alpha_ends_in_double_precision(as_if, sample, dense, monkeypatch, tried_in_single):
    monkeypatch.setattr(cholesky, "DOUBLE_LIMIT", 0)
    if tried_in_single:
        monkeypatch.setattr(cholesky, "_tries_single_precision", lambda *_: True)
    X, y, at = sample(600)
    with as_if(1) as ran:
        model = KernelRLS(1e-6, solver="cholesky", chunk_size=200).fit(X, y)
    assert (4 * 200**2 in _tile_bytes(ran)) == tried_in_single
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


@pytest.mark.parametrize(
    ("solver", "name"), [("cholesky", "kernel"), ("cg", "kernel"), ("nystrom", "sum_features")]
)
def test_one_tile_needs_no_graph(as_if, sample, solver, name):
    X, y, _ = sample(120)
    for chunk_size, has_graph in ((120, False), (119, True)):
        with as_if(3) as ran:
            KernelRLS(solver=solver, chunk_size=chunk_size).fit(X, y)
        assert bool(ran) == has_graph
        assert any(name in task.name for task in ran) == has_graph


@pytest.mark.parametrize("alpha", [0.1, 0])
def test_long_sums_of_the_factor_are_split_between_tasks(as_if, sample, dense, alpha):
    X, y, at = sample(200)
    X[1] = X[0]
    with as_if(2) as ran, nullcontext() if alpha else pytest.warns(LinAlgWarning):
        model = KernelRLS(alpha, "laplacian", solver="cholesky", chunk_size=5).fit(X, y)
    assert any(task.name == "update" for task in ran)
    assert_allclose(
        model.predict(at), dense(X, y, at, alpha or 1e-7, metric="laplacian"), atol=1e-4
    )


def test_the_factor_is_made_from_the_lower_chunks_of_the_kernel_array(as_if, sample):
    X, y, _ = sample(120)
    with as_if(3) as ran:
        KernelRLS(solver="cholesky", chunk_size=20).fit(X, y)
    chunks = [task.result for task in ran if task.name == "kernel"]
    lower = np.kron(np.tri(6), np.ones((20, 20))) * rbf_kernel(X)
    assert len(chunks) == 21
    assert sum(map(np.sum, chunks)) == pytest.approx(lower.sum())


def test_the_factor_is_a_dask_array_in_the_chunks_of_the_kernel(sample):
    X, y, _ = sample(50)
    system = System(y[:, None], np.ones(50), 0.1, False, Kernel("rbf", 1 / 3), X, 20)
    factor = lower_factor(kernel_matrix(X, chunk_size=20), system, np.float64)
    assert factor.chunks == ((20, 20, 10),) * 2
    expected = np.linalg.cholesky(rbf_kernel(X) + 0.1 * np.eye(50))
    assert_allclose(np.tril(factor.compute()), expected, atol=1e-12)
