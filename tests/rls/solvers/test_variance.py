"""`return_std` against dense Gaussian processes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from ratebench import InputError, KernelRLS, KernelRLSCV
from ratebench.rls import variance
from ratebench.rls.solvers import tiled_factor
from scipy.linalg import LinAlgWarning
from scipy.sparse import csr_array
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.metrics.pairwise import rbf_kernel


def bordered(K, cross, y, alpha, weights, intercept):
    """s² and the deviation, from the system that kriging solves."""
    n, A = len(y), K + np.diag(alpha / weights)
    if intercept:
        A = np.block([[A, np.ones((n, 1))], [np.ones(n), 0]])
        cross, y = np.column_stack([cross, np.ones(len(cross))]), np.append(y, 0)
    signal = y @ np.linalg.solve(A, y) / (n - intercept)
    return signal, np.sqrt(signal * (1 - np.vecdot(cross, np.linalg.solve(A, cross.T).T)))


def test_it_is_the_deviation_of_scikit_learns_process(sample):
    X, y, at = sample(80)
    model = KernelRLS(0.05, gamma=0.5, fit_intercept=False).fit(X, y)
    signal = y @ np.linalg.solve(rbf_kernel(X, gamma=0.5) + 0.05 * np.eye(80), y) / 80
    peer = GaussianProcessRegressor(signal * RBF(1.0), alpha=0.05 * signal, optimizer=None)
    assert_allclose(model.predict(at, return_std=True), peer.fit(X, y).predict(at, True), 1e-8)
    assert_allclose([model.signal_variance_, model.noise_variance_], [signal, 0.05 * signal])


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"solver": "cholesky", "chunk_size": 32},
        {"solver": "cg", "chunk_size": 150, "memory_limit": 3e5},
        {"solver": "nystrom", "rank": 150},
    ],
    ids=["one tile", "tiles", "cg with no room for a factor", "nystrom on every row"],
)
def test_every_solver_gives_it_for_weights_and_several_targets(
    sample, as_if, monkeypatch, settings, intercept
):
    monkeypatch.setattr(variance, "TILE_ROWS", 4)
    if "memory_limit" in settings:
        monkeypatch.delattr(tiled_factor, "factorise")
    (X, y, at), alphas = sample(150), [1.0, 0.1]
    at, weights, targets = 1.5 * at[:6], 1.0 + np.arange(150) % 3, np.column_stack([y, X[:, 0]])
    with as_if(2):
        model = KernelRLS(alphas, fit_intercept=intercept, **settings).fit(X, targets, weights)
        std = model.predict(at, return_std=True)[1]
    for t, alpha in enumerate(alphas):
        problem = rbf_kernel(X), rbf_kernel(at, X), targets[:, t], alpha, weights, intercept
        signal, expected = bordered(*problem)
        assert_allclose(model.signal_variance_[t], signal, 1e-5)
        assert_allclose(std[:, t], expected, 1e-5)


def test_nystrom_is_the_process_whose_kernel_goes_through_its_centres(sample):
    X, y, at = sample(300)
    model = KernelRLS(0.1, solver="nystrom", rank=25).fit(X, y)
    through = np.linalg.solve(rbf_kernel(model.X_fit_), rbf_kernel(model.X_fit_, X))
    K, cross = (rbf_kernel(rows, model.X_fit_) @ through for rows in (X, at))
    signal, expected = bordered(K, cross, y, 0.1, np.ones(300), True)
    assert_allclose(model.signal_variance_, signal, 1e-8)
    assert_allclose(model.predict(at, return_std=True)[1], expected, 1e-7)


def test_a_rank_approximates_it_and_a_cluster_gives_the_same(sample, client):
    X, y, at = sample(300, features=2)
    model = KernelRLS(0.1, chunk_size=100).fit(X, y)
    expected = bordered(rbf_kernel(X), rbf_kernel(at, X), y, 0.1, np.ones(300), True)[1]
    assert_allclose(model.predict(at, return_std=True)[1], expected, 1e-8)
    assert_allclose(model.predict(at, return_std=True, std_rank=100)[1], expected, 0.01)
    assert not np.allclose(model.predict(at, return_std=True, std_rank=10)[1], expected, 0.01)


def test_interpolated_and_repeated_rows_have_no_deviation():
    x = np.array([[0.0], [1], [1], [2]])
    with pytest.warns(LinAlgWarning):
        model = KernelRLS(0).fit(x, x[:, 0] ** 2)
    near, far = np.split(model.predict([*x, [9]], return_std=True)[1], [4])
    assert near.max() < 1e-4 < 1 < far


def test_it_is_refused_where_it_cannot_be_known(sample):
    X, y, _ = sample(20)
    with pytest.raises(InputError, match="precomputed"):
        KernelRLS(kernel="precomputed").fit(K := rbf_kernel(X), y).predict(K, return_std=True)
    stored = KernelRLS().fit(X, y)
    del stored.signal_std_
    with pytest.raises(InputError, match="fit it again"):
        stored.predict(X, return_std=True)
    with pytest.raises(InputError, match="fit it again"):
        stored.predict_interval(X)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan, "0.9", None])
def test_a_level_is_a_probability(sample, level):
    X, y, _ = sample(20)
    with pytest.raises(InputError, match="level: must lie between 0 and 1"):
        KernelRLS().fit(X, y).predict_interval(X, level)


def test_an_interval_has_the_noise_of_its_target_and_weight(sample):
    X, y, at = sample(60)
    targets, alphas, weights = np.column_stack([y, 50 * X[:, 0]]), [1.0, 0.1], 1.0 + np.arange(40)
    model = KernelRLS(alphas).fit(X, targets)
    for given in (None, weights):
        low, high = model.predict_interval(at, 0.8, sample_weight=given)
        for t, alpha in enumerate(alphas):
            problem = rbf_kernel(X), rbf_kernel(at, X), targets[:, t], alpha, np.ones(60), True
            signal, std = bordered(*problem)
            spread = np.sqrt(std**2 + signal * alpha / (1 if given is None else given))
            assert_allclose(
                [low[:, t], high[:, t]], norm.interval(0.8, model.predict(at)[:, t], spread)
            )


def test_intervals_hold_their_share_of_new_observations(sample):
    X, y, _ = sample(2200, features=1)
    low, high = KernelRLSCV().fit(X[:200], y[:200]).predict_interval(X[200:])
    assert np.mean((low < y[200:]) & (y[200:] < high)) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_a_rank_approximates_a_rough_kernel_too(sample, form):
    """The 200 centres alone would overstate the median deviation by 14%."""
    X, y, at = sample(600, features=2)
    model = KernelRLS(0.01, "matern", nu=0.5).fit(form(X), y, 1.0 + np.arange(600) % 3)
    exact, approximate = (model.predict(form(at), True, std_rank=m)[1] for m in (None, 200))
    assert_allclose(approximate, exact, 0.03)
