"""A fitted estimator as plain arrays, for `numpy.savez`. Loading them runs no stored code."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ratebench.errors import InputError
from ratebench.rls.base import KernelModel
from ratebench.rls.estimators import KernelRLS, KernelRLSClassifier, KernelRLSCV
from ratebench.rls.inputs import check_parameters

FORMAT = 1
"""Raise it when the meaning of a key changes, and keep reading the earlier formats."""

_ESTIMATORS = {kind.__name__: kind for kind in (KernelRLS, KernelRLSCV, KernelRLSClassifier)}
_COMMON = (
    *("X_fit_", "X_offset_", "dual_coef_", "intercept_", "gamma_", "n_features_in_"),
    *("solver_", "residual_", "converged_", "n_iter_", "rank_"),
)
_FITTED = {
    "KernelRLS": _COMMON,
    "KernelRLSCV": (*_COMMON, "alpha_", "loo_mse_", "selection_"),
    "KernelRLSClassifier": (*_COMMON, "classes_"),
}


def to_arrays(model: KernelModel) -> dict[str, np.ndarray]:
    """Numeric and text arrays. A splitter or a random generator among the parameters is dropped."""
    check_is_fitted(model)
    if callable(model.kernel):
        raise InputError("a function cannot be saved as arrays; pickle the model", ("kernel",))
    kind = next(cls.__name__ for cls in type(model).__mro__ if cls in _ESTIMATORS.values())
    parameters = {name: getattr(model, name) for name in _ESTIMATORS[kind]().get_params()}
    arrays = {
        "estimator_format": np.array(FORMAT),
        "estimator": np.array(kind),
        "estimator_parameters": np.array(json.dumps(parameters, default=_plain)),
    }
    for name in (*_FITTED[kind], "feature_names_in_"):
        if hasattr(model, name):
            array = np.asarray(getattr(model, name))
            arrays[name] = np.array(array.tolist()) if array.dtype == object else array
    return arrays


def _plain(value: Any) -> Any:
    return (
        np.asarray(value).tolist()
        if isinstance(value, range) or hasattr(value, "__array__")
        else None
    )


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Any:
    """The estimator that `to_arrays` was given. Keys that it did not write are ignored."""
    try:
        if (found := int(arrays["estimator_format"])) > FORMAT:
            raise InputError(
                f"the model has format {found}, and this version of ratebench reads up to "
                f"{FORMAT}; upgrade ratebench"
            )
        kind = str(arrays["estimator"])
        model = _ESTIMATORS[kind](**json.loads(str(arrays["estimator_parameters"])))
        for name in _FITTED[kind]:
            array = arrays[name]
            setattr(model, name, array if array.ndim else array.item())
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise InputError(f"not a model that ratebench saved ({error!r}); fit it again") from None
    if "feature_names_in_" in arrays:
        model.feature_names_in_ = arrays["feature_names_in_"].astype(object)
    check_parameters(model)
    shape = np.shape(model.dual_coef_)
    if (np.shape(model.X_fit_), np.shape(model.intercept_)) != (
        (*shape[:1], model.n_features_in_),
        shape[1:],
    ):
        raise InputError("the saved model's arrays do not match in shape; fit it again")
    return model
