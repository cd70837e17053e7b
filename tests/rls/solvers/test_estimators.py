"""The estimators as scikit-learn users meet them."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import KernelRLS, KernelRLSClassifier, KernelRLSClassifierCV, KernelRLSCV
from ratebench.rls.solvers import nystrom
from ratebench.rls.splitting import validation_split
from scipy.linalg import LinAlgWarning
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

ALPHAS = [1e-6, 1e-2, 1.0, 100.0]
pytestmark = pytest.mark.filterwarnings("ignore::ratebench.rls.search.GridEndWarning")


@pytest.mark.parametrize(
    "model",
    [
        KernelRLS(),
        KernelRLS(solver="cg"),
        KernelRLS(solver="nystrom"),
        KernelRLSCV(),
        KernelRLS(kernel="precomputed"),
        KernelRLSClassifier(),
        KernelRLSClassifierCV(alphas=[0.1, 1], gamma=None),
    ],
    ids=repr,
)
def test_scikit_learn_checks(model):
    check_estimator(model, on_skip=None)


def test_pipeline_grid_search_and_pickle(sample):
    X, y, at = sample(150)
    pipeline = make_pipeline(StandardScaler(), KernelRLS())
    search = GridSearchCV(pipeline, {"kernelrls__alpha": [0.1, 1000]}, cv=3).fit(X, y)
    assert search.best_params_ == {"kernelrls__alpha": 0.1}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(at), search.predict(at))


@pytest.mark.parametrize("solver", ["auto", "nystrom"])
@pytest.mark.parametrize(
    "wrap",
    [
        pd.DataFrame,
        np.asfortranarray,
        lambda X: da.from_array(X, chunks=(37, 2)),
        lambda X: da.from_array(X, chunks=37)[da.ones(len(X), chunks=37, dtype=bool)],
        lambda X: dd.from_pandas(pd.DataFrame(X, columns=list("abc")), npartitions=3),
    ],
    ids=["pandas", "fortran", "dask array", "unknown chunks", "dask frame"],
)
def test_every_kind_of_input_gives_the_same_fit(sample, solver, wrap):
    X, y, at = sample(120)
    weights = np.arange(120) % 3
    model = KernelRLS(gamma="median", solver=solver, rank=30, length_scale=[1, 2, 3])
    expected = model.fit(X, y, weights).predict(at)
    model.fit(wrap(X), da.from_array(y, chunks=50), pd.Series(weights))
    assert_allclose(np.asarray(model.predict(wrap(at))), expected, atol=1e-10)


def test_nystrom_streams_lazy_rows(as_if, sample, monkeypatch):
    X, y, _ = sample(2000)
    monkeypatch.setattr(nystrom, "TASK_ROWS", 100)
    with as_if(2) as ran:
        KernelRLS(solver="nystrom", rank=10, chunk_size=50).fit(da.from_array(X, chunks=250), y)
    assert sum(task.name == "sum_features" for task in ran) == 20
    assert max(len(task.result) for task in ran if isinstance(task.result, np.ndarray)) == 250


def test_lazy_rows_give_lazy_predictions():
    X, y = load_iris(return_X_y=True)
    model = KernelRLSClassifier().fit(X, np.array(list("abc"))[y])
    labels = model.predict(da.from_array(X, chunks=40))
    assert isinstance(labels, da.Array)
    assert_array_equal(labels.compute(), model.predict(X))


def test_length_scales_and_a_callable_kernel(sample, dense):
    X, y, at = sample(80)
    lengths = np.array([0.5, 1, 4])
    for kernel in ("rbf", rbf_kernel):
        model = KernelRLS(kernel=kernel, length_scale=lengths).fit(X, y)
        assert_allclose(model.predict(at), dense(X / lengths, y, at / lengths, 1.0))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_leave_one_out_equals_refitting_without_each_row(sample, dense, intercept, weighted):
    X, y, at = sample(25)
    y = np.column_stack([y, X[:, 0]])
    weights = np.linspace(0.2, 5, 25) if weighted else np.ones(25)
    model = KernelRLSCV(ALPHAS, gamma=None, fit_intercept=intercept).fit(X, y, weights)
    expected = []
    for alpha in ALPHAS:
        rests = ~np.eye(25, dtype=bool)
        held_out = [dense(X[k], y[k], X[~k], alpha, weights[k], intercept)[0] for k in rests]
        expected.append(np.average(((held_out - y) ** 2).mean(axis=1), weights=weights))
    assert_allclose(model.loo_mse_, expected, rtol=1e-7)
    assert (model.alpha_, model.selection_) == (ALPHAS[np.argmin(expected)], "leave-one-out")
    assert_allclose(model.predict(at), dense(X, y, at, model.alpha_, weights, intercept), atol=1e-7)


def test_leave_one_out_gives_no_number_for_a_singular_system(sample):
    X, y, _ = sample(50)
    with pytest.warns(LinAlgWarning, match=r"alphas \[0.0\]"):
        model = KernelRLSCV([0, 1], "linear").fit(X, y)
    assert np.isnan(model.loo_mse_[0])
    assert model.alpha_ == 1


@pytest.mark.parametrize("settings", [{"loo_limit": 99}, {"solver": "nystrom"}])
def test_above_the_limit_a_validation_split_is_used(sample, dense, settings):
    X, y, at = sample(100)
    model = KernelRLSCV(ALPHAS[1:], gamma=None, **settings).fit(X, y)
    fit, held = validation_split(np.arange(100), None, np.random.RandomState(0).randint(2**31))
    assert sorted([*fit, *held]) == list(range(100))
    errors = [np.mean((dense(X[fit], y[fit], X[held], a) - y[held]) ** 2) for a in ALPHAS[1:]]
    assert model.selection_ == "validation split"
    assert_allclose(model.loo_mse_, errors, rtol=1e-6)
    assert_allclose(model.predict(at), dense(X, y, at, model.alpha_), atol=1e-6)


def test_a_splitter_replaces_leave_one_out(sample):
    X, y, _ = sample(60)
    model = KernelRLSCV(ALPHAS[1:], gamma=None, cv=KFold(4)).fit(X, y)
    held_out = [cross_val_predict(KernelRLS(alpha), X, y, cv=KFold(4)) for alpha in ALPHAS[1:]]
    assert_allclose(model.loo_mse_, np.mean((held_out - y) ** 2, axis=1))


@pytest.mark.parametrize(
    "labels", [[False, True, True], [7, -1, 3], ["b", "é", "NA"], pd.Categorical(["x", "y", "z"])]
)
def test_the_classifier_matches_ridge_for_any_labels(labels):
    X, index = load_iris(return_X_y=True)
    y = pd.Series(labels).iloc[index]
    ours, ridge = KernelRLSClassifier(kernel="linear").fit(X, y), RidgeClassifier().fit(X, y)
    assert_allclose(ours.decision_function(X), ridge.decision_function(X), atol=1e-9)
    assert_array_equal(ours.predict(X), ridge.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha: must be finite and not negative"),
        ({"alpha": np.nan}, "alpha: must be finite"),
        ({"alpha": [1, 2]}, "alpha: .* each of the 1 targets"),
        ({"kernel": "rfb"}, "kernel: .* did you mean 'rbf'"),
        ({"kernel": lambda a, b: 1.0}, "kernel: returned shape .*pairwise_kernels"),
        ({"kernel": "poly", "degree": 9000}, "kernel: gave NaN or infinity"),
        ({"solver": "nystroem"}, "solver: .* did you mean 'nystrom'"),
        ({"gamma": 0}, "gamma: must be a positive"),
        ({"gamma": "scale"}, "gamma: unknown value"),
        ({"nu": 2}, "nu: must be 0.5, 1.5 or 2.5"),
        ({"chunk_size": 2.5}, "chunk_size: must be a positive whole"),
        ({"length_scale": [1, 2]}, "length_scale: .* each of the 3 features"),
        ({"length_scale": [1, 0, 1]}, "length_scale: must be positive"),
        ({"memory_limit": "plenty"}, "memory_limit: must be a size"),
    ],
)
def test_a_bad_parameter_is_named(sample, settings, message):
    with pytest.raises(ValueError, match=message):
        KernelRLS(**settings).fit(*sample(20)[:2])


@pytest.mark.parametrize("solver", ["auto", "nystrom"])
@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_bad_data_is_named(sample, solver, wrap):
    X, y, _ = sample(20)
    spoilt = np.arange(20) == 13
    for arguments, message in [
        ((np.where(spoilt[:, None], np.nan, X), y), "X contains NaN"),
        ((X, np.where(spoilt, np.inf, y)), "y contains infinity"),
        ((X, y[:-1]), r"inconsistent numbers of samples: \[20, 19\]"),
        ((X[:, 0], y), "Expected 2D array"),
        ((X, y, np.ones(1)), "sample_weight: .* each of the 20 rows"),
        ((X, y, -np.ones(20)), "sample_weight: must be finite and not negative"),
        ((X, y, np.zeros(20)), "sample_weight: every weight is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            KernelRLS(solver=solver).fit(*map(wrap, arguments))
    with pytest.raises(ValueError, match="has 2 features"):
        KernelRLS(solver=solver).fit(X, y).predict(wrap(X[:, :2]))


def test_whole_numbers_held_as_objects_are_labels():
    X, y = load_iris(return_X_y=True)
    assert KernelRLSClassifier().fit(X, y.astype(object)).score(X, y) > 0.95
