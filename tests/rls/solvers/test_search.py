"""The choice of α, γ and length scales, and the classifier's probabilities."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLS, KernelRLSClassifier, KernelRLSClassifierCV, KernelRLSCV
from ratebench.kernels.functions import Kernel
from ratebench.kernels.median import median_gamma
from ratebench.rls import length_scales
from ratebench.rls.solvers.system import System
from scipy.optimize import approx_fprime
from scipy.special import softmax
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_predict

pytestmark = pytest.mark.filterwarnings("error")


def noisy(noise, n=150, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-1, 1, (n, 2))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + noise * random.standard_normal(n)


@pytest.mark.parametrize(("noise", "weight", "end"), [(1e-3, 1, "smallest"), (0.3, 1e5, "largest")])
def test_auto_goes_beyond_the_end_at_which_a_fixed_grid_warns(noise, weight, end):
    X, y = noisy(noise)
    with pytest.warns(UserWarning, match=f"best alpha, .* is the {end} of its grid"):
        fixed = KernelRLSCV(10.0 ** np.arange(-3, 2), gamma=None).fit(X, y, weight)
    model = KernelRLSCV(gamma=None).fit(X, y, weight)
    wide = KernelRLSCV(10.0 ** np.arange(-8, 9) * weight, gamma=None).fit(X, y, weight)
    assert model.alpha_ == pytest.approx(wide.alpha_)
    assert model.alphas_[0] < model.alpha_ < model.alphas_[-1]
    assert model.loo_mse_.min() < fixed.loo_mse_.min()


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_auto_follows_the_scale_of_a_linear_kernel(size):
    X, y = noisy(1, n=30)
    y += 2 * X[:, 0]
    plain, scaled = (
        KernelRLSCV("auto", "linear", length_scale=None).fit(X * each, y) for each in (1, size)
    )
    assert scaled.alpha_ == pytest.approx(plain.alpha_ * size**2, abs=0)


def test_gamma_is_searched_from_the_median_or_taken_from_a_list():
    X, y = noisy(0.05)
    y += np.sin(12 * X[:, 0])  # The median is then a local minimum, six times too high.
    model = KernelRLSCV(length_scale=None).fit(X, y)
    gammas = median_gamma(X) * 4.0 ** np.arange(-1, 4)
    errors = [KernelRLSCV("auto", gamma=gamma).fit(X, y).loo_mse_.min() for gamma in gammas]
    assert model.gamma_ == gammas[np.argmin(errors)] > gammas[1]
    assert model.candidates_["error"].min() == model.loo_mse_.min() == min(errors)
    assert_allclose(
        model.predict(X), KernelRLS(model.alpha_, gamma=model.gamma_).fit(X, y).predict(X)
    )
    assert KernelRLSCV("auto", gamma=gammas).fit(X, y).gamma_ == model.gamma_
    with pytest.warns(UserWarning, match="best gamma, .* is the largest"):
        KernelRLSCV("auto", gamma=[model.gamma_ / 4, model.gamma_]).fit(X, y)


def test_each_target_can_have_its_own_alpha():
    X, targets = noisy(0)[0], np.column_stack([noisy(1e-3)[1], noisy(0.5)[1]])
    model = KernelRLSCV(gamma=None, alpha_per_target=True).fit(X, targets)
    alone = [KernelRLSCV(gamma=None).fit(X, y) for y in targets.T]
    assert list(model.alpha_) == [each.alpha_ for each in alone]
    assert model.alpha_[0] < model.alpha_[1]
    assert_allclose(model.predict(X).T, [each.predict(X) for each in alone], atol=1e-8)


@pytest.mark.parametrize("cv", ["stratified", "lists", "masks", "groups", "groups alone"])
def test_cv_follows_scikit_learns_protocol(cv):
    X, y = noisy(0.2, n=60)
    y, groups = np.sign(y), np.arange(60) % 5 if "groups" in cv else None
    splitter = GroupKFold(5) if "groups" in cv else StratifiedKFold(3)
    splits = list(splitter.split(X, y, groups))
    given = {
        "lists": [(a.tolist(), b.tolist()) for a, b in splits],
        "masks": [[np.isin(np.arange(60), side) for side in split] for split in splits],
        "groups alone": None,
    }.get(cv, splitter)
    model = KernelRLSCV([0.1], gamma=None, cv=given).fit(X, y, groups=groups)
    expected = np.mean((cross_val_predict(KernelRLS(0.1), X, y, cv=splits) - y) ** 2)
    assert_allclose(model.loo_mse_, [expected])


@pytest.mark.parametrize(
    "settings",
    [
        {"alphas": "wide"},
        {"gamma": [1, 0]},
        {"gamma": "serch"},
        {"length_scale": "learn", "kernel": "linear"},
        {"cv": [([0, 1], [99])]},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}: "):
        KernelRLSCV(**settings).fit(*noisy(0.1, n=20))


@pytest.mark.parametrize(("intercept", "grouped"), [(False, False), (True, False), (True, True)])
@pytest.mark.parametrize(
    "kernel",
    [
        Kernel("rbf", 0.3),
        Kernel("laplacian", 0.3),
        *(Kernel("matern", nu=n) for n in (0.5, 1.5, 2.5)),
    ],
)
def test_the_likelihoods_gradient_is_that_of_differences(kernel, intercept, grouped):
    random = np.random.default_rng(0)
    X, targets = random.standard_normal((25, 3)), random.standard_normal((25, 2))
    system = System(targets, random.uniform(0.5, 2, 25), 0.0, intercept, kernel, X, 512)
    logs, groups = random.uniform(-1, 1, 4 + grouped), random.integers(6, size=25)
    same = np.equal.outer(groups, groups) if grouped else None
    measure = partial(length_scales.cost_and_gradient, system=system, same=same)
    expected = approx_fprime(logs, lambda at: measure(at)[0], 1e-7)
    assert_allclose(measure(logs)[1], expected, atol=1e-6)


def test_learned_scales_are_those_of_a_gaussian_process():
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (150, 2)) * [1, 100]
    y = np.sin(5 * X[:, 0]) * np.cos(X[:, 1] / 50) + 0.05 * random.standard_normal(150)
    model = KernelRLSCV("auto", gamma=0.5, fit_intercept=False, length_scale="learn").fit(X, y)
    peer = GaussianProcessRegressor(1.0 * RBF([0.5, 50]) + WhiteKernel(0.01)).fit(X, y)
    assert_allclose(model.length_scale_, peer.kernel_.k1.k2.length_scale, rtol=0.02)
    same = KernelRLS(model.alpha_, gamma=0.5, fit_intercept=False, length_scale=model.length_scale_)
    assert_allclose(same.fit(X, y).predict(X), model.predict(X))


def test_scales_from_a_sample_with_repeated_rows_set_idle_features_aside():
    random = np.random.default_rng(0)
    X = np.column_stack([random.standard_normal((400, 5)), np.ones(400)])
    y = np.sin(3 * X[:, 0]) + 0.1 * random.standard_normal(400)
    rows = np.arange(600) % 300
    learned, plain = (
        KernelRLSCV([0.01], gamma=None, length_scale=scale, learn_limit=200).fit(X[rows], y[rows])
        for scale in ("learn", None)
    )
    assert learned.length_scale_[1:5].min() > 20 * learned.length_scale_[0]
    errors = [np.std(model.predict(X[300:]) - y[300:]) for model in (learned, plain)]
    assert errors[0] < 0.2 < 0.5 < errors[1]


@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_are_calibrated_whatever_the_class_weights(classes):
    random = np.random.default_rng(0)
    X = random.standard_normal((4600, 2))
    truth = softmax(X @ [[1.5, -1, 0], [0, 0.5, -1.5]] + [2, 0, 0], axis=1)[:, :classes]
    truth /= truth.sum(axis=1, keepdims=True)
    y = (truth.cumsum(axis=1) < random.random((4600, 1))).sum(axis=1)
    recalls = []
    for class_weight in (None, "balanced"):
        model = KernelRLSClassifierCV(gamma=0.1, class_weight=class_weight).fit(X[:600], y[:600])
        found = model.predict_proba(X[600:])
        bins = np.digitize(found, [0.2, 0.5, 0.8])
        for which in range(4):
            assert found[bins == which].mean() == pytest.approx(
                truth[600:][bins == which].mean(), abs=0.07
            )
        assert_array_equal(model.predict(X[600:]), (found * model.class_weight_).argmax(axis=1))
        recalls.append((model.predict(X[y == 1]) == 1).mean())
    assert recalls[1] > recalls[0] + 0.1


def test_class_weights_are_sample_weights():
    X, y = noisy(0.2)
    labels = np.where(y > 0.3, "rare", "usual")
    by_class = KernelRLSClassifier(class_weight={"rare": 4}).fit(X, labels)
    by_row = KernelRLSClassifier().fit(X, labels, np.where(y > 0.3, 4, 1))
    assert_array_equal(by_class.decision_function(X), by_row.decision_function(X))
