"""Fits on which SMO alone crawls: unscaled features, a large C, polynomial kernels."""

from pathlib import Path

import numpy as np
import pytest
from ratebench import KernelSVC
from ratebench.svm import estimator
from sklearn.exceptions import ConvergenceWarning


def primal_and_dual(model, X, y):
    """The two objectives. The optimum lies between them."""
    beta, scores = model.dual_coef_[0], model.decision_function(X)
    assert abs(beta.sum()) < 1e-9 * model.C
    assert np.abs(beta).max() <= model.C
    if model.kernel == "linear":
        square = (model.coef_**2).sum()
    else:
        square = beta @ (scores[model.support_] - model.intercept_)
    hinges = np.maximum(0, 1 - (2 * y - 1) * scores)
    return square / 2 + model.C * hinges.sum(), np.abs(beta).sum() - square / 2


@pytest.mark.parametrize("seed", range(8))
def test_ages_and_incomes_in_any_order_reach_the_optimum(seed):
    """SVC takes 68 million steps here, and ends with an objective of 2,706."""
    table = np.loadtxt(Path(__file__).with_name("buyers.csv"), delimiter=",", skiprows=1)
    table = np.random.default_rng(seed).permutation(table)
    X, y = table[:, :2], table[:, 2]
    model = KernelSVC(kernel="linear").fit(X, y)
    assert primal_and_dual(model, X, y) == pytest.approx([6.22685] * 2, rel=1e-4)
    assert model.n_iter_[0] < 100_000


@pytest.mark.parametrize(
    ("settings", "units"),
    [
        ({"kernel": "linear"}, [10, 3000, 0.1]),
        ({"kernel": "linear", "C": 1e5}, [1, 1, 1]),
        ({"kernel": "poly", "degree": 2, "gamma": 1, "coef0": 1}, [1, 30, 3]),
        ({"kernel": "rbf", "gamma": 0.002, "C": 1e7}, [1, 1, 1]),
    ],
    ids=["unscaled", "large C", "polynomial", "smooth"],
)
def test_more_rows_than_a_working_set_reach_the_optimum_in_few_steps(settings, units):
    random = np.random.default_rng(0)
    X = random.standard_normal((1500, 3))
    y = X @ [1, 1, -1] + random.standard_normal(1500) > 0.5
    model = KernelSVC(**settings).fit(X := (X + 2) * units, y)
    primal, dual = primal_and_dual(model, X, y)
    assert model.converged_
    assert primal == pytest.approx(dual, rel=1e-3)
    assert model.n_iter_[0] <= 100_000


@pytest.mark.parametrize("settings", [(1000, "linear"), (1, "poly", "auto")], ids=str)
def test_a_fit_that_rounding_stops_still_classifies(settings):
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(18, 70, 1200), 1000 * random.integers(15, 150, 1200)])
    y = X @ [0.1, 2.5e-5] + 0.3 * random.standard_normal(1200) > 6.5
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = KernelSVC(*settings, degree=2).fit(X, y)
    assert model.score(X, y) > 0.93
    assert model.fit_status_ == 1


def test_every_fit_has_a_limit_on_its_steps(monkeypatch):
    monkeypatch.setattr(estimator, "MOST_STEPS", (10, 2))
    X = np.random.default_rng(0).standard_normal((100, 2))
    with pytest.warns(ConvergenceWarning, match="after 200 steps.*larger max_iter"):
        model = KernelSVC(1e4).fit(X, np.arange(100) % 2)
    assert model.n_iter_[0] == 200


def test_classes_that_the_features_do_not_tell_apart_end_soon():
    """The best f is zero, so every row of the larger class lies on the margin."""
    random = np.random.default_rng(0)
    X, y = random.standard_normal((1200, 2)).round(), random.random(1200) < 0.2
    model = KernelSVC(1e5, "poly", degree=2, coef0=1).fit(X, y)
    assert primal_and_dual(model, X, y) == pytest.approx([2e5 * y.sum()] * 2, rel=1e-3)
    assert model.n_iter_[0] <= 100_000
