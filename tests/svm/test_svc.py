"""KernelSVC against scikit-learn's SVC, and against the conditions of optimality."""

import os
import signal
import tracemalloc
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from distributed import get_task_stream
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelSVC, kernel_matrix
from ratebench.kernels.executor import Executor, using
from ratebench.svm import decomposition
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process.kernels import Matern
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator


def sample(n, classes=2, seed=0, features=4):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, features))
    score = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * random.standard_normal(n)
    labels = np.digitize(score, np.quantile(score, np.linspace(0, 1, classes + 1)[1:-1] ** 0.8))
    return X, labels, random.standard_normal((50, features))


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        ({"kernel": "linear"}, {}),
        ({"kernel": "poly", "degree": 2, "coef0": 1, "gamma": "auto"}, {}),
        ({"kernel": "sigmoid", "gamma": 0.01}, {}),
        ({"kernel": "laplacian", "gamma": 0.25}, {"kernel": laplacian_kernel}),
        ({"kernel": "matern", "gamma": 0.5}, {"kernel": Matern(1.0, nu=1.5)}),
        ({"kernel": rbf_kernel}, {}),
        ({"class_weight": "balanced", "C": 10}, {}),
        ({"class_weight": {0: 0.2}, "decision_function_shape": "ovo"}, {}),
        ({"break_ties": True}, {}),
    ],
    ids=lambda settings: " ".join(settings),
)
def test_it_gives_the_solution_of_svc(ours, theirs, classes):
    X, y, at = sample(300, classes)
    labels = y if "class_weight" in ours else np.array(list("dcba"))[y]
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    with using(Executor()):
        model = KernelSVC(tol=1e-8, **ours).fit(X, labels, weights)
    peer = SVC(tol=1e-8, **ours | theirs).fit(X, labels, weights)
    # SVC keeps its kernel in single precision.
    assert_allclose(model.decision_function(at), peer.decision_function(at), atol=1e-4)
    assert_array_equal(model.predict(at), peer.predict(at))
    assert_array_equal(model.support_, peer.support_)
    assert_array_equal(model.n_support_, peer.n_support_)
    assert_allclose(model.dual_coef_, peer.dual_coef_, atol=5e-3 * np.abs(peer.dual_coef_).max())
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-4)
    if model.kernel == "linear":
        assert_allclose(model.coef_, peer.coef_, atol=1e-4)


@settings(max_examples=25)
@given(st.integers(4, 400), st.floats(-3, 2), st.integers(0, 99), st.booleans())
def test_the_gap_is_below_tol_by_a_fresh_kernel_matrix(shrink_sizes, n, log_cost, seed, coarse):
    X, y, _ = sample(n, seed=seed)
    X = X.round() if coarse else X  # Equal rows, with unequal labels too.
    with pytest.MonkeyPatch.context() as patch:
        shrink_sizes(patch, 32)
        model = KernelSVC(10**log_cost, gamma=0.25).fit(X, y)
    signs, beta = 2.0 * y - 1, np.zeros(n)
    beta[model.support_] = model.dual_coef_[0]
    gradient, bounds = signs - rbf_kernel(X) @ beta, signs * model.C
    assert abs(beta.sum()) < 1e-9
    assert ((signs * beta >= 0) & (signs * beta <= model.C)).all()
    gap = gradient[beta < bounds.clip(0)].max() - gradient[beta > bounds.clip(max=0)].min()
    assert max(gap, 0) == pytest.approx(model.gap_, abs=1e-9)
    assert gap < model.tol


def test_scikit_learn_checks():
    check_estimator(KernelSVC(gamma=0.5, tol=1e-10), on_skip=None)
    # As in SVC, `scale` takes the variance of the rows without their weights.
    expected = {
        f"check_sample_weight_equivalence_on_{kind}_data": "" for kind in ("dense", "sparse")
    }
    check_estimator(KernelSVC(), expected_failed_checks=expected, on_skip=None)


@pytest.mark.usefixtures("small_rounds")
@pytest.mark.parametrize("form", ["matrix", "lazy matrix", "sparse", "lazy"])
def test_every_form_of_the_rows_gives_the_same_machine(form):
    X, y, at = sample(150, 3)
    expected = SVC(gamma=0.25, tol=1e-8).fit(X, y).decision_function(at)
    wrap = {
        "matrix": lambda rows: rbf_kernel(rows, X),
        "lazy matrix": lambda rows: kernel_matrix(rows, X, chunk_size=100),
        "sparse": lambda rows: sparse.hstack([sparse.csr_matrix(rows), np.zeros((len(rows), 999))]),
        "lazy": lambda rows: da.from_array(rows, chunks=(40, 2)),
    }[form]
    kernel = "precomputed" if "matrix" in form else "rbf"
    model = KernelSVC(kernel=kernel, gamma=0.25, tol=1e-6).fit(wrap(X), y)
    scores = model.decision_function(wrap(at))
    assert isinstance(scores, da.Array) == isinstance(model.predict(wrap(at)), da.Array)
    assert isinstance(scores, da.Array) == ("lazy" in form)
    assert_allclose(np.asarray(scores), expected, atol=1e-4)


def test_rows_and_classes_of_no_weight_are_left_out():
    X, y, at = sample(200, 3)
    weights = (y != 1) * (np.arange(200) % 4)
    model = KernelSVC(gamma=1, tol=1e-8).fit(X, y, weights)
    assert_array_equal(model.classes_, [0, 1, 2])
    assert weights[model.support_].all()
    peer = SVC(gamma=1).fit(X.repeat(weights, 0), y.repeat(weights))
    assert_array_equal(model.predict(at), peer.predict(at))


@pytest.mark.parametrize(
    ("settings", "cause"), [({"max_iter": 20}, "max_iter=20"), ({"tol": 1e-300}, "rounding")]
)
def test_an_early_stop_warns_with_its_gap(settings, cause):
    with pytest.warns(ConvergenceWarning, match=cause) as caught:
        model = KernelSVC(**settings).fit(*sample(200)[:2])
    assert f"gap is {model.gap_:.3g}" in str(caught[0].message)
    assert model.gap_ > model.tol
    assert not model.converged_


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_an_infinite_cost_gives_the_hard_margin(kernel):
    X, _, at = sample(100)
    y, weights = X[:, 0] > X[:, 1], np.arange(100) % 3
    model = KernelSVC(np.inf, kernel, gamma=0.25, tol=1e-8).fit(X, y, weights)
    peer = SVC(C=1e9, kernel=kernel, gamma=0.25, tol=1e-8).fit(X[weights > 0], y[weights > 0])
    assert model.converged_
    assert_allclose(model.decision_function(at), peer.decision_function(at), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("cost", [1e15, np.inf])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_classes_that_no_margin_separates_end_unconverged(kernel, cost):
    X, y, at = sample(40)
    with pytest.warns(ConvergenceWarning, match="finite C" if cost == np.inf else "rounding"):
        model = KernelSVC(cost, kernel).fit(np.vstack([X, X[:1]]), np.append(y, 1 - y[0]))
    assert not model.converged_
    assert np.isfinite(model.decision_function(at)).all()


@pytest.mark.filterwarnings("ignore:KernelSVC stopped early")
@pytest.mark.parametrize(("unit", "converges"), [(1e2, True), (1e4, True), (1e6, False)])
def test_unscaled_features_end_and_the_gap_covers_the_exact_one(unit, converges):
    X, y, _ = sample(60, features=2)
    X = (X * [10, unit] + [40, 3 * unit]).round()
    model = KernelSVC(kernel="linear").fit(X, y)
    signs, beta = 2 * y - 1, np.zeros(60)
    beta[model.support_] = model.dual_coef_[0]
    exact = np.vectorize(Fraction, [object])
    gradient = signs - exact(X) @ (exact(X).T @ exact(beta))
    gap = gradient[beta < signs.clip(0)].max() - gradient[beta > signs.clip(max=0)].min()
    assert gap <= model.gap_
    assert model.converged_ == converges


@pytest.mark.parametrize(
    "settings",
    [
        {"C": 0},
        {"C": np.nan},
        {"gamma": "scaled"},
        {"class_weight": [1]},
        {"max_iter": 0},
        {"kernel": "rbg"},
        {"cache_size": 0},
        {"shrinking": "no"},
        {"verbose": "yes"},
        {"random_state": "seed"},
    ],
)
def test_a_bad_parameter_is_named(settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}: "):
        KernelSVC(**settings).fit(*sample(20)[:2])


def test_memory_is_linear_in_the_rows():
    X, y, _ = sample(12_000, features=2)
    KernelSVC().fit(X[:50], y[:50])
    tracemalloc.start()
    with using(Executor()):
        KernelSVC().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * decomposition.WORKING_SET**2 + 500 * len(X) < 8 * len(X) ** 2 / 30


@pytest.mark.usefixtures("small_rounds")
def test_workers_share_the_products_and_the_loss_of_one_changes_nothing(client, tmp_path):
    caller, marker = os.getpid(), tmp_path / "killed"

    def kernel(left, right):
        if os.getpid() != caller and not marker.exists():
            with (tally := tmp_path / str(os.getpid())).open("a") as file:
                file.write(".")
            if tally.stat().st_size == 3:
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return np.exp(-((left[:, None] - right) ** 2).sum(axis=2) / 4)

    X, y, at = sample(400)
    interrupted = KernelSVC(kernel=kernel).fit(X, y)
    assert marker.exists()
    client.wait_for_workers(2, timeout=60)
    with get_task_stream(client) as stream:
        model = KernelSVC(kernel=kernel).fit(X, y)
    products = [task for task in stream.data if "multiply_rows" in str(task["key"])]
    assert {task["worker"] for task in products} == set(client.nthreads())
    assert_array_equal(interrupted.dual_coef_, model.dual_coef_)
    peer = SVC(gamma=0.25).fit(X, y)
    assert_allclose(model.decision_function(at), peer.decision_function(at), atol=5e-3)
