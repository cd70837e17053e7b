"""KernelSVC in the place of scikit-learn's SVC: its parameters and attributes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelSVC
from ratebench.saved import from_arrays, to_arrays
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC

X = np.random.default_rng(0).standard_normal((60, 3))
SCORE = X[:, 0] + X[:, 1] ** 2


def fitted_names(model):
    return [name for name in dir(model) if name[-1] == "_" != name[0] and hasattr(model, name)]


@pytest.mark.filterwarnings("ignore:Attribute `prob:FutureWarning")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csr_array])
def test_it_has_every_attribute_of_svc(form, kernel, classes):
    y = np.digitize(SCORE, [0.8] if classes == 2 else [0, 0.8, 2])
    settings = {"kernel": kernel, "tol": 1e-9, "class_weight": "balanced"}
    model, peer = (kind(**settings).fit(form(X), y) for kind in (KernelSVC, SVC))
    assert {"fit_status_", "shape_fit_"} < set(fitted_names(peer))
    assert from_arrays(to_arrays(model)).shape_fit_ == peer.shape_fit_
    for name in fitted_names(peer):
        ours, theirs = getattr(model, name), getattr(peer, name)
        assert type(ours) is type(theirs), name
        ours, theirs = (v.toarray() if sparse.issparse(v) else np.array(v) for v in (ours, theirs))
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        if name != "n_iter_":
            assert_allclose(ours, theirs, atol=1e-3, err_msg=name)


def test_an_unfitted_model_has_no_fitted_attribute():
    assert not fitted_names(KernelSVC(kernel="linear"))
    with pytest.raises(NotFittedError):
        KernelSVC().predict(X)


def test_it_takes_every_parameter_of_svc_with_its_default():
    defaults, theirs = KernelSVC().get_params(), SVC().get_params()
    assert theirs | {"probability": False} == {name: defaults[name] for name in theirs}
    expected = KernelSVC().fit(X, SCORE > 1).dual_coef_
    for settings in (theirs, {"random_state": np.random.RandomState(3), "shrinking": 0}):
        assert_array_equal(KernelSVC(**settings).fit(X, SCORE > 1).dual_coef_, expected)


def test_probabilities_are_refused_with_a_remedy_that_works():
    with pytest.raises(InputError, match=r"^probability: .*CalibratedClassifierCV\(KernelSVC"):
        KernelSVC(probability=True).fit(X, SCORE > 1)
    ours, theirs = (
        CalibratedClassifierCV(kind(), ensemble=False).fit(X, SCORE > 1).predict_proba(X)
        for kind in (KernelSVC, SVC)
    )
    assert_allclose(ours, theirs, atol=5e-3)
