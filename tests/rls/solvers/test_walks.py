"""The search's short cuts on many rows, its choice of kernel, and its progress bar."""

import pickle
import warnings

import numpy as np
import pytest
import ratebench
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLS, KernelRLSClassifierCV, KernelRLSCV
from ratebench.kernels.functions import Kernel
from ratebench.kernels.grids import widen
from ratebench.rls import scout
from ratebench.rls.search import GridEndWarning
from ratebench.rls.solvers import inverse, spectral
from ratebench.rls.solvers.system import System
from ratebench.saved import from_arrays, to_arrays
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.model_selection import KFold

pytestmark = pytest.mark.filterwarnings("error")

TARGETS = {
    "smooth": lambda X: np.sin(2 * X[:, 0]) * X[:, 1],
    "two scales": lambda X: np.sin(2 * X[:, 0]) * X[:, 1] + np.sin(14 * X[:, 0]) / 2,
    "every scale": lambda X: sum(np.sin(2**k * X[:, k % 2]) / 1.6**k for k in range(9)),
    "noise": lambda X: 0 * X[:, 0],
}


def rows(target, n, noise=0.1):
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (n, 2))
    return X, TARGETS[target](X) + noise * random.standard_normal(n)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("gamma", "alpha", "single", "digits"),
    [(2, 1e-3, False, 8), (2, 1e-3, True, 4), (2, 1e-7, True, 3), (300, 1e-6, True, 7)],
)
def test_a_factor_leaves_out_rows_as_refitting_does(intercept, gamma, alpha, single, digits):
    X, y = rows("smooth", 397)
    X = X[order := X[:, 0].argsort()]
    targets, weights = np.column_stack([y[order], X[:, 1] ** 2]), np.geomspace(0.1, 10, len(X))
    units = np.append([0, 1, 1, 2, 2, 2], np.arange(3, len(X) - 3))[::-1]
    system = System(targets, weights, 0.0, intercept, Kernel("rbf", gamma), X, 512)
    found = inverse.Inverse(system, spectral.blocks_of(units)).leave_out(alpha, single)[1]
    matrix = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    for unit in (0, 1, 2, 100, 393):
        out, rest = units == unit, units != unit
        equations = matrix[rest][:, rest] + np.diag(alpha / weights[rest])
        equations = np.pad(equations, (0, 1), constant_values=intercept)
        equations[-1, -1] = not intercept
        solved = np.linalg.solve(equations, np.vstack([targets[rest], [0, 0]]))
        expected = targets[out] - matrix[out][:, rest] @ solved[:-1] - solved[-1]
        assert_allclose(found[out], expected, rtol=10.0**-digits, atol=1e-9)


@pytest.mark.parametrize(
    ("errors", "rival", "asked"),
    [
        ({1: 3, 0: 2, -1: 1, -2: 1.5}, np.inf, [0, 1, -1, -2]),
        ({0: 2, 1: 1, 2: 1.5}, np.inf, [0, 1, 2]),
        ({0: 2.1}, 1, [0]),
        ({0: 1.5, 1: 1.6}, 1, [0, 1]),
        ({0: 1.5, 1: 2, -1: 0.9, -2: 1}, 1, [0, 1, -1, -2]),
        ({0: np.nan, 1: np.nan, 2: 1, 3: 2}, np.inf, [0, 1, 2, 3]),
    ],
)
def test_a_walk_goes_downhill_while_it_could_win(errors, rival, asked):
    steps = []
    least = widen(
        lambda new: steps.extend(new) or [errors[k] for k in new], [0], range(-9, 9), rival
    )
    assert steps == asked
    assert least == np.nanmin(list(errors.values()))


@pytest.mark.parametrize(
    ("target", "settings"),
    [("two scales", {}), ("smooth", {"loo_limit": 1000}), ("noise", {"loo_limit": 1000})],
)
def test_the_walks_find_the_best_of_the_whole_grid_in_few_steps(target, settings):
    X, y = rows(target, 1010)
    model = KernelRLSCV(kernel="rbf", **settings).fit(X, y)
    tried = {(gamma, alpha): error for gamma, alpha, error, _ in model.candidates_.tolist()}
    grid = clone(model).set_params(
        alphas=10.0 ** np.arange(-5, 4),
        gamma=np.unique(model.candidates_["gamma"]),
        length_scale=model.length_scale_,
    )
    everything = grid.fit(X, y).candidates_
    assert model.loo_mse_.min() == pytest.approx(everything["error"].min(), rel=1e-3)
    assert len(tried) < len(everything) / 2
    shared = [(error, tried[g, a]) for g, a, error, _ in everything.tolist() if (g, a) in tried]
    assert_allclose(*np.transpose(shared), rtol=1e-4)


@pytest.mark.parametrize(
    ("features", "waves", "settings"),
    [(2, 7, {}), (2, 7, {"loo_limit": 1000}), (3, 3, {}), (1, 30, {})],
    ids=["behind a plateau", "the same on a split", "far from the last α", "at a far γ"],
)
def test_the_walks_find_a_wave_that_a_trend_hides(features, waves, settings):
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (1600, features))
    y = 9 * X[:, 0] + np.sin(2 * np.pi * waves * X[:, -1]) + 0.1 * random.standard_normal(1600)
    model = KernelRLSCV(kernel="rbf", **settings).fit(X[:1100], y[:1100])
    assert np.std(model.predict(X[1100:]) - y[1100:]) < 0.2  # Without the wave it is 0.7.


@pytest.mark.parametrize("intercept", [False, True])
def test_a_scout_is_exact_where_every_row_is_a_centre(intercept):
    X, y = rows("smooth", 60)
    weights, scored = np.linspace(0, 3, 60), np.arange(20, 50)
    system = System(
        np.column_stack([y, X[:, 0]]), weights, 0.0, intercept, Kernel("rbf", 5), X, 512
    )
    spectrum = spectral.Spectrum(system.subset(np.arange(1, 60)))
    found = scout.mean_squares(system, scored, range(-12, 2))
    assert -12 not in found
    for power in (-3, 0):
        errors = spectrum.leave_out(10.0**power, [])[scored - 1]
        assert_allclose(found[power], np.average(errors**2, 0, weights[scored]), rtol=1e-6)


@pytest.mark.parametrize("noise", [0.3, 1e-5])
def test_a_walk_stops_its_fits_early_only_where_their_errors_do_not_show_it(noise):
    X, y = rows("smooth", 1300, noise)
    walked = KernelRLSCV(gamma=20, solver="cg", loo_limit=1000).fit(X, y)
    with warnings.catch_warnings(action="ignore", category=GridEndWarning):
        exact = KernelRLSCV(walked.alphas_, gamma=20, solver="cholesky", loo_limit=1000).fit(X, y)
    assert_allclose(walked.loo_mse_, exact.loo_mse_, rtol=2e-4)
    assert walked.residual_ <= 1e-8


@pytest.mark.parametrize(("target", "kernel"), [("smooth", "rbf"), ("every scale", "matern")])
def test_the_default_search_takes_the_better_of_a_smooth_and_a_rough_kernel(target, kernel):
    X, y = rows(target, 500, noise=0.02)
    model = KernelRLSCV().fit(X[:200], y[:200])
    assert (model.kernel, model.kernel_) == ("auto", kernel)
    assert set(model.candidates_["kernel"]) == {"rbf", "matern"}
    errors = {
        kind: 1 - KernelRLSCV(kernel=kind, nu=0.5).fit(X[:200], y[:200]).score(X[200:], y[200:])
        for kind in ("rbf", "matern")
    }
    assert 1 - model.score(X[200:], y[200:]) == pytest.approx(min(errors.values()))
    same = KernelRLS(model.alpha_, model.kernel_, model.gamma_, nu=model.nu_)
    same.set_params(length_scale=model.length_scale_).fit(X[:200], y[:200])
    for other in (same, from_arrays(to_arrays(model)), pickle.loads(pickle.dumps(model))):
        assert_allclose(other.predict(X, True), model.predict(X, True), atol=1e-7)


@pytest.mark.parametrize("settings", [{"gamma": 2}, {"gamma": None}, {"length_scale": "learn"}])
def test_a_width_of_the_users_or_a_learned_one_is_the_gaussians(settings):
    model = KernelRLSCV(**settings).fit(*rows("every scale", 60))
    assert set(model.candidates_["kernel"]) == {"rbf"}


@pytest.mark.parametrize("kernels", [["linear", "laplacian"], ("laplacian", "linear")])
def test_each_listed_kernel_sees_the_same_splits_and_its_own_rows(kernels):
    X, y = rows("noise", 90)
    X, y = X * [1, 1e3] + 50, y + X[:, 0]
    splits = list(KFold(3, shuffle=True, random_state=0).split(X))
    model = KernelRLSCV(kernel=kernels, cv=iter(splits)).fit(X, y)
    alone = {kind: KernelRLSCV(kernel=kind, cv=splits).fit(X, y) for kind in kernels}
    assert_array_equal(model.candidates_, np.hstack([each.candidates_ for each in alone.values()]))
    assert model.kernel_ == "linear"
    assert_array_equal(model.predict(X), alone["linear"].predict(X))


def test_a_refit_leaves_nothing_of_the_kernel_before():
    X, y = rows("every scale", 200, noise=0.02)
    model = KernelRLSCV().fit(X, y)
    model.predict(X, return_std=True)
    X, y = rows("smooth", 150)
    assert_array_equal(model.fit(X, y).predict(X, True), KernelRLSCV().fit(X, y).predict(X, True))


def test_probabilities_come_from_the_winning_kernels_scores():
    X, y = rows("every scale", 200, noise=0)
    model = KernelRLSClassifierCV(kernel=["rbf", "linear"]).fit(X, y > 0)
    alone = KernelRLSClassifierCV(kernel=model.kernel_).fit(X, y > 0)
    assert_array_equal(model.predict_proba(X), alone.predict_proba(X))


@pytest.mark.parametrize("kernels", [[], ["rbf", "precomputed"], ["rbf", ["matern"]], ["auto"]])
def test_a_bad_list_of_kernels_is_named(kernels):
    with pytest.raises(InputError, match=r"^kernel: a list must hold one or more of rbf"):
        KernelRLSCV(kernel=kernels).fit(*rows("noise", 20))


@pytest.mark.parametrize(
    "name",
    ["KernelRLS", "KernelRLSCV", "KernelRLSClassifier", "KernelRLSClassifierCV", "KernelSVC"],
)
def test_only_a_verbose_estimator_shows_progress(name, capsys):
    X, y = rows("smooth", 40)
    model = getattr(ratebench, name)().fit(X, y > 0)
    assert capsys.readouterr() == ("", "")
    model.set_params(verbose=True).fit(X, y > 0)
    printed, shown = capsys.readouterr()
    assert "━" in shown
    assert not printed
    if name.endswith("CV"):
        assert f"{len(model.candidates_)} candidates" in shown
