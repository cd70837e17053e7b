"""Fitted estimators as plain arrays."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import ratebench
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import (
    InputError,
    KernelRLS,
    KernelRLSClassifier,
    KernelRLSClassifierCV,
    KernelRLSCV,
    KernelSVC,
)
from ratebench.kernels.formats import FORMAT
from ratebench.saved import from_arrays, to_arrays
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.metrics.pairwise import rbf_kernel

pytestmark = pytest.mark.filterwarnings("ignore::ratebench.rls.search.GridEndWarning")


@pytest.mark.parametrize(
    "model",
    [
        KernelRLS(np.float64(0.1), "matern", "median", nu=2.5, length_scale=np.array([1, 2, 3])),
        KernelRLS(kernel="linear", solver="nystrom", rank=np.int64(5)),
        KernelRLSCV(np.logspace(-2, 1, 4), "poly", random_state=np.random.RandomState(0)),
        KernelRLSCV(range(1, 3), cv=3),
        KernelRLSCV("auto", gamma="search", length_scale="learn", cv=[(range(30), range(30, 60))]),
        KernelRLSClassifier(kernel="laplacian", class_weight="balanced"),
        KernelRLSClassifierCV(gamma=[0.1, 1], class_weight={"low": 2}),
        KernelSVC(class_weight={"low": 2}),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_round_trip_through_a_file_needs_no_pickle(sample, tmp_path, model):
    X, y, at = sample(60)
    X, at = (pd.DataFrame(rows, columns=["a", "é", "1"]) for rows in (X, at))
    labels = pd.Series(np.where(y > 2, "high", "low"), dtype=object)
    model.fit(X, labels if is_classifier(model) else y)
    np.savez(tmp_path / "model.npz", **to_arrays(model), extra=np.ones(2))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        loaded = from_arrays(arrays)
    assert type(loaded) is type(model)
    assert_array_equal(loaded.predict(at), model.predict(at))
    for name in (name for name in vars(model) if name.endswith("_")):
        assert_array_equal(getattr(loaded, name, None), getattr(model, name))
    if not is_classifier(model):
        assert_array_equal(loaded.predict(at, True), model.predict(at, True))


@pytest.mark.parametrize("model", [KernelRLSClassifier(), KernelSVC(class_weight={1: 3})], ids=repr)
def test_sparse_rows_and_numbered_classes_are_saved_too(model):
    X, y = sparse.random_array((60, 200), density=0.02, rng=0).tocsr(), np.arange(60) % 3
    loaded = from_arrays(arrays := to_arrays(model.fit(X, y)))
    assert not any(array.dtype == object for array in arrays.values())
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    names = [name for name in arrays if name.endswith("indices")]
    assert names
    for name in names:
        with pytest.raises(InputError, match="not a model that ratebench saved"):
            from_arrays(arrays | {name: arrays[name] + 200})


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_every_format_still_loads(dense, version):
    """Each sample is KernelRLS(0.1, gamma=0.5) fitted to x² at x = 0, 1, 2, 3."""
    x = np.arange(4.0)[:, None]
    with np.load(Path(__file__).with_name(f"model_format_{version}.npz")) as arrays:
        model = from_arrays(arrays)
    assert_allclose(model.predict(x + 0.5), dense(x, x[:, 0] ** 2, x + 0.5, 0.1, gamma=0.5))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"estimator_format": np.array(FORMAT + 1)}, "upgrade ratebench"),
        ({"estimator": np.array("eval")}, "not a model that ratebench saved"),
        ({"estimator_parameters": np.array("{")}, "not a model that ratebench saved"),
        ({"dual_coef_": np.ones(3)}, "do not match in shape"),
    ],
)
def test_foreign_arrays_are_refused(sample, damage, message):
    with pytest.raises(InputError, match=message):
        from_arrays(to_arrays(KernelRLS().fit(*sample(10)[:2])) | damage)


def test_a_callable_kernel_cannot_be_saved(sample):
    with pytest.raises(InputError, match="kernel: a function cannot be saved"):
        to_arrays(KernelRLS(kernel=rbf_kernel).fit(*sample(10)[:2]))


def test_the_public_names_save_and_load(sample, tmp_path):
    X, y, at = sample(30)
    ratebench.save_estimator(model := KernelRLS().fit(X, y), path := tmp_path / "model")
    assert_array_equal(ratebench.load_estimator(path).predict(at), model.predict(at))
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="not an intact file"):
        ratebench.load_estimator(path)
