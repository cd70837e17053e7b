"""A fitted estimator as plain arrays, for `numpy.savez`. Loading them runs no stored code."""

import json
import os
import zipfile
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.utils.validation import check_is_fitted

from ratebench.errors import InputError
from ratebench.kernels.formats import FORMAT, FORMAT_KEY, check_format, upgrade
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.rls.classifiers import KernelRLSClassifier, KernelRLSClassifierCV
from ratebench.rls.estimators import KernelRLS, KernelRLSCV
from ratebench.runtime.files import write_atomically
from ratebench.runtime.permissions import OWNER_ONLY
from ratebench.svm.estimator import KernelSVC

_FUNCTION = ("dual_coef_", "intercept_", "gamma_", "n_features_in_", "converged_", "n_iter_")
_RLS = (*_FUNCTION, "X_fit_", "X_offset_", "solver_", "residual_", "rank_")
_SEARCH = ("alpha_", "loo_mse_", "selection_")
_NEEDED: dict[type, tuple[str, ...]] = {
    KernelRLS: _RLS,
    KernelRLSCV: (*_RLS, *_SEARCH),
    KernelRLSClassifier: (*_RLS, "classes_"),
    KernelRLSClassifierCV: (
        *(*_RLS, *_SEARCH, "classes_", "class_weight_"),
        *("calibration_slope_", "calibration_offsets_"),
    ),
    KernelSVC: (*_FUNCTION, "classes_", "support_", "support_vectors_", "n_support_", "gap_"),
}
_OPTIONAL = (
    *("feature_names_in_", "length_scale_", "class_weight_", "alpha_", "alphas_", "candidates_"),
    *("signal_std_", "noise_std_", "posterior_", "kernel_", "nu_", "n_samples_fit_"),
)
"""The attributes that only some fitted estimators have."""
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")


def to_arrays(model: Any) -> dict[str, np.ndarray]:
    """The estimator as numeric and text arrays, without any splits or random generator."""
    check_is_fitted(model)
    if callable(model.kernel):
        raise InputError("a function cannot be saved as arrays; pickle the model", ("kernel",))
    kind = next(cls for cls in type(model).__mro__ if cls in _NEEDED)
    parameters = {name: getattr(model, name) for name in kind().get_params()}
    if isinstance(weights := parameters.get("class_weight"), dict):
        parameters["class_weight"] = list(weights.items())  # JSON would make text of the labels.
    if not isinstance(parameters.get("cv"), Integral | None):
        parameters["cv"] = None
    arrays = {
        FORMAT_KEY: np.array(FORMAT),
        "estimator": np.array(kind.__name__),
        "estimator_parameters": np.array(json.dumps(parameters, default=_plain)),
    }
    for name in (*_NEEDED[kind], *_OPTIONAL):
        if issparse(value := getattr(model, name, None)):
            arrays |= {name + part: np.asarray(getattr(value, part)) for part in _SPARSE_PARTS}
        elif value is not None:
            array = np.asarray(value)
            arrays[name] = np.array(array.tolist()) if array.dtype == object else array
    return arrays


def _plain(value: Any) -> Any:
    """A parameter that JSON cannot write: an array as a list, and anything else as None."""
    is_array = isinstance(value, range) or hasattr(value, "__array__")
    return np.asarray(value).tolist() if is_array else None


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Any:
    """The estimator that `to_arrays` was given. Keys that it did not write are ignored."""
    try:
        check_format(found := int(arrays[FORMAT_KEY]), FORMAT)
        kind = {cls.__name__: cls for cls in _NEEDED}[str(arrays["estimator"])]
        parameters = json.loads(str(arrays["estimator_parameters"]))
        if isinstance(parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(parameters["class_weight"])
        model = kind(**parameters)
        names = {key.removesuffix("indptr") for key in arrays}
        stored = {name: _attribute(arrays, name) for name in names if name.endswith("_")}
        state = upgrade(kind, parameters | stored, found)
        if "X_fit_" in state:
            state.setdefault("length_scale_", None)  # No array stands for None.
        for name in (*_NEEDED[kind], *(name for name in _OPTIONAL if name in state)):
            vars(model)[name] = state[name]
    except InputError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"not a model that ratebench saved ({error!r}); fit it again") from None
    if "feature_names_in_" in arrays:
        model.feature_names_in_ = arrays["feature_names_in_"].astype(object)
    model._check_parameters()
    _check_shapes(model)
    return model


def _attribute(arrays: Mapping[str, np.ndarray], name: str) -> Any:
    if name + "indptr" not in arrays:
        array = arrays[name]
        return array if array.ndim else array.item()
    *parts, shape = (arrays[name + part] for part in _SPARSE_PARTS)
    matrix = csr_array(tuple(parts), shape=tuple(shape))
    matrix.check_format(full_check=True)  # Compiled loops trust its indices.
    return matrix


def _check_shapes(model: Any) -> None:
    shape = np.shape(model.dual_coef_)
    features = 1 if model.kernel == PRECOMPUTED else model.n_features_in_
    if isinstance(model, KernelSVC):
        count, rows = len(model.classes_), model.n_support_.sum()
        found = np.shape(model.support_vectors_), np.shape(model.intercept_), shape
        fits = found == ((rows, features), (count * (count - 1) // 2,), (count - 1, rows))
    else:
        found = np.shape(model.X_fit_), np.shape(model.intercept_), shape
        fits = found == ((*shape[:1], features), shape[1:], shape)
    if not fits:
        raise InputError("the saved model's arrays do not match in shape; fit it again")


def save_estimator(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to an .npz file, with no pickle.

    The file holds training rows, so only its owner may read it.
    """
    arrays = to_arrays(model)
    with write_atomically(Path(path).expanduser(), OWNER_ONLY) as file:
        np.savez(file, allow_pickle=False, **arrays)


def load_estimator(path: str | os.PathLike[str]) -> Any:
    """Read what `save_estimator` wrote. No code in the file can run."""
    try:
        with Path(path).expanduser().open("rb") as file, np.load(file) as stored:
            arrays = dict(stored)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None
    except (zipfile.BadZipFile, EOFError, TypeError, ValueError):
        raise InputError(f"{path}: it is not an intact file of a saved estimator") from None
    return from_arrays(arrays)
