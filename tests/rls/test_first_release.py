"""What earlier releases (format 1: commit 2e43672; format 2: 5c1b4d7) fitted is the same today."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLS, KernelSVC
from ratebench.kernels import formats
from ratebench.kernels.executor import Executor, using
from ratebench.saved import from_arrays, to_arrays
from sklearn.base import clone, is_classifier

SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickled_estimators_predict_as_they_did():
    samples = pickle.loads((SAMPLES / "estimators_format_1.pickle").read_bytes())
    assert len(samples) == 8
    for model, rows, predicted in samples.values():
        assert clone(model).get_params().keys() == type(model)().get_params().keys()
        if not callable(model.kernel):
            assert_array_equal(from_arrays(to_arrays(model)).predict(rows), model.predict(rows))
        if predicted.dtype.kind == "f":
            assert_allclose(model.predict(rows), predicted, rtol=1e-12, atol=1e-13)
        else:
            assert_array_equal(model.predict(rows), predicted)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_estimators_of_format_2_keep_their_predictions_and_deviations():
    """They are all five estimators, and one of format 1 that 5c1b4d7 loaded and stored again."""
    samples = pickle.loads((SAMPLES / "estimators_format_2.pickle").read_bytes())
    assert len(samples) == 8
    for pickled, arrays, rows, expected, noise in samples.values():
        for model in (pickled, from_arrays(arrays), from_arrays(to_arrays(pickled))):
            scores = model.decision_function if is_classifier(model) else model.predict
            found = scores(rows) if noise is None else model.predict(rows, True)
            assert_allclose(found, expected, rtol=1e-9)
            if noise is not None:
                assert_allclose(model.noise_variance_, noise)
    assert samples["search"][0].get_params()["gamma"] is None


def test_a_pickle_of_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(formats, "FORMAT", formats.FORMAT + 1)
        later = pickle.dumps(KernelSVC())
    with pytest.raises(InputError, match="upgrade ratebench"):
        pickle.loads(later)


@pytest.mark.parametrize(
    ("n", "rank", "seed", "workers"), [(300, 20, 0, 1), (3000, 700, 1, 5), (9000, 1200, 2, 2)]
)
def test_a_seed_draws_the_same_centres(n, rank, seed, workers):
    X = np.random.default_rng(n).standard_normal((n, 8))
    with using(Executor(workers)):
        model = KernelRLS(0.1, solver="nystrom", rank=rank, random_state=seed).fit(X, X[:, 0])
    with np.load(SAMPLES / "centres_format_1.npz") as positions:
        assert_array_equal(model.X_fit_, X[positions[f"{n} {rank} {seed}"]])
