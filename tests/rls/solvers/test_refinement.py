"""Conjugate gradients on products in single precision, and at several α in turn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ratebench import KernelRLS
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel
from ratebench.kernels.single import SingleKernel
from ratebench.rls.solvers import auto, cg, forecast, products
from ratebench.rls.solvers.system import Options, System
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

pytestmark = pytest.mark.filterwarnings("error")
N = 700
PROFILES = {
    "rbf": lambda X: np.exp(-0.3 * cdist(X, X, "sqeuclidean")),
    "laplacian": lambda X: np.exp(-0.3 * cdist(X, X, "cityblock")),
    "matern": lambda X: np.exp(-np.sqrt(0.6) * cdist(X, X)),
}


@pytest.fixture
def eager(monkeypatch):
    """Use single precision wherever the rule on accuracy allows it, as a large fit would."""
    monkeypatch.setattr(cg, "DOUBLE_PRECONDITIONER_LIMIT", 0)
    monkeypatch.setattr(forecast.Forecast, "cheapest", lambda self, _: self.prices[-1])


def _fit(as_if, X, y, weights=None, alpha=0.01, kernel="rbf", **settings):
    """The model, and the precision of each product with K: "s" or "d"."""
    model = KernelRLS(alpha, kernel, 0.3, solver="cg", chunk_size=256, nu=0.5, **settings)
    with as_if(2) as ran:
        model.fit(X, y, weights)
    letters = {"multiply_rounded_band": "s", "multiply_band": "d"}
    return model, "".join(letters.get(task.name, "") for task in ran)[::2]


def _true_residual(model, X, y, weights):
    """The largest over the targets, from a dense matrix."""
    c = model.dual_coef_
    misfit = y - PROFILES[model.kernel](X) @ c - model.alpha * (c.T / weights).T
    misfit, y = (values - np.average(values, 0, weights) for values in (misfit, y))
    return np.sqrt((weights @ misfit**2) / (weights @ y**2)).max()


CASES = {
    "plain": ({}, True),
    "far from the origin": ({"shift": 1e7}, True),
    "an outlier": ({"outlier": 300}, True),
    "a wild outlier": ({"outlier": 1e12}, False),
    "clusters far apart": ({"gap": 1e6}, False),
    "tiny alpha": ({"alpha": 1e-6, "tol": 1e-6}, False),
    "uneven weights": ({"unevenness": 1.5}, True),
    "very uneven weights": ({"unevenness": 4, "alpha": 0.1}, False),
    "laplacian": ({"kernel": "laplacian"}, True),
    "matern": ({"kernel": "matern"}, True),
    "wide": ({"kernel": "matern", "features": 70}, True),
    "a tight tol": ({"tol": 1e-12}, True),
}


@pytest.mark.parametrize(("case", "in_single"), CASES.values(), ids=CASES)
def test_refinement_meets_tol_and_reports_the_true_residual(eager, as_if, sample, case, in_single):
    case = dict(case)
    X, y, _ = sample(N, case.pop("features", 3))
    X[1] = X[2] + 1e-5
    X[0] += case.pop("outlier", 0)
    X += case.pop("shift", 0) + case.pop("gap", 0) * (np.arange(N) % 3)[:, None]
    y = np.column_stack([y, 1e6 * np.cos(np.arange(N))])
    weights = np.random.default_rng(0).lognormal(0, case.pop("unevenness", 0), N)
    model, used = _fit(as_if, X, y, weights, **case)
    assert ("s" in used) == in_single
    assert used.endswith("d")
    assert model.residual_ <= model.tol
    noise = 1e-14 / model.alpha
    assert _true_residual(model, X, y, weights) == pytest.approx(model.residual_, 0.01, noise)


def test_a_stalled_refinement_goes_on_in_double_precision(eager, as_if, sample, monkeypatch):
    monkeypatch.setattr(products, "TYPICAL_NOISE", 1e-9)
    X, y, _ = sample(N)
    X += 1e6 * (np.arange(N) % 3)[:, None]
    model, used = _fit(as_if, X, y)
    assert used.startswith("s")
    assert "ds" not in used
    assert _true_residual(model, X, y, np.ones(N)) <= 1e-8


def test_running_out_of_iterations_between_refinements_is_not_convergence(eager, as_if, sample):
    X, y, _ = sample(N)
    _, used = _fit(as_if, X, y, tol=1e-12)
    most = "d".join(used.split("d")[:2]).count("s")
    with pytest.warns(ConvergenceWarning, match=f"did not converge in {most} iterations"):
        _fit(as_if, X, y, tol=1e-12, max_iter=most)


def test_a_large_fit_needs_only_a_few_products_in_double_precision(as_if, sample):
    X, y, _ = sample(4000, features=8)
    model, used = _fit(as_if, X, y, alpha=0.1)
    assert used.count("d") <= 3 < model.n_iter_ / 4 == used.count("s") / 4


def test_a_factor_stopped_by_single_precision_is_made_again(eager, as_if, sample, monkeypatch):
    monkeypatch.setattr(cg, "suits_single_precision", lambda *_: True)
    with as_if(1) as ran:
        model = KernelRLS(3e-5, gamma=0.05, solver="cg").fit(*sample(N)[:2])
    precisions = [task.result.precision.name for task in ran if task.name == "add_panel"]
    assert (precisions[0], precisions[-1]) == ("float32", "float64")
    assert model.n_iter_ < 10


def test_sparse_rows_stay_in_double_precision(eager, as_if, sample, monkeypatch):
    monkeypatch.delattr(SingleKernel, "of")
    X, y, _ = sample(N)
    assert _fit(as_if, csr_array(X), y, alpha=1e-4)[0].converged_


def _path_of(sample, solver):
    X, y, _ = sample(N, features=5)
    targets, weights = np.column_stack([y, X[:, 0], 0 * y]), np.linspace(0.5, 2, N)
    system = System(targets, weights, 0.0, True, Kernel("rbf", 0.1), X, 256)
    return system, Options(solver, 100 if solver == "nystrom" else None, 1e-9, 1000, 1e9, 0)


@pytest.mark.parametrize("solver", auto.SOLVERS)
@pytest.mark.parametrize("alphas", [(10, 0.1, 1e-5), (1e-3, 1, 1)])
def test_a_path_gives_what_separate_fits_do(eager, sample, monkeypatch, solver, alphas):
    monkeypatch.setattr(auto, "_cg_may_win", lambda *_: True)
    system, options = _path_of(sample, solver)
    path = auto.Path(system, options, Executor())
    direct = options if solver == "nystrom" else replace(options, solver="cholesky")
    for alpha in alphas:
        found, expected = path.solve(alpha), auto.Path(system, direct, Executor()).solve(alpha)
        assert found.residual <= options.tol
        assert_allclose(alpha * found.coefficients, alpha * expected.coefficients, atol=1e-7)
        assert_allclose(found.intercept, expected.intercept, atol=1e-5)


def test_a_path_repeats_no_work_that_is_free_of_alpha(as_if, sample):
    system, options = _path_of(sample, "cg")
    with as_if(1) as ran:
        solutions = list(map(auto.Path(system, options, Executor()).solve, [100, 1e-4, 1]))
        list(map(auto.Path(system, _path_of(sample, "nystrom")[1], Executor()).solve, [1, 0.1]))
    ranks = [solution.rank for solution in solutions]
    strips = [strip for task in ran if task.name == "gram_of" for strip in task.result.strips]
    assert sum(map(len, strips)) == ranks[2] == ranks[1] > ranks[0]
    assert sum(task.name == "sum_features" for task in ran) == 1


def test_a_path_starts_from_its_last_solution(sample):
    path = auto.Path(*_path_of(sample, "cg"), Executor())
    assert path.solve(0.1).iterations > 3 * path.solve(0.1 + 1e-9).iterations


def test_a_cluster_prefers_a_higher_rank_to_more_rounds(sample, monkeypatch):
    X, y, _ = sample(2500, features=8)
    models = []
    for cost in (2e8, 2e10):
        monkeypatch.setattr(Executor, "round_cost", cost)
        models.append(KernelRLS(1, gamma=1 / 16, solver="cg").fit(X, y))
    assert models[1].rank_ > 1.5 * models[0].rank_
    assert models[1].n_iter_ < models[0].n_iter_
