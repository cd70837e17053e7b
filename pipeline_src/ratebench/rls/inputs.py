"""Checks of the estimators' parameters and data."""

from numbers import Integral
from typing import Any

import numpy as np
from dask.utils import parse_bytes
from sklearn.utils.validation import check_array

from ratebench.errors import InputError
from ratebench.kernels.inputs import check_choice, check_flag, check_kernel, check_positive, is_word
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.rls.solvers.auto import SOLVERS


def check_parameters(model: Any, kind: Any, gamma: Any) -> None:
    """Check the parameters that do not depend on the data, with this kernel and γ."""
    check_kernel(kind, gamma, model.degree, model.coef0, model.nu, (PRECOMPUTED,))
    unscaled = model.length_scale is None or is_word(model.length_scale, "auto")
    if kind == PRECOMPUTED and not unscaled:
        raise InputError("a precomputed kernel has no features to scale", ("length_scale",))
    check_choice("solver", model.solver, SOLVERS)
    check_flag("fit_intercept", model.fit_intercept)
    check_positive("tol", model.tol)
    check_positive("max_iter", model.max_iter, Integral)
    for name in ("chunk_size", "rank"):
        if getattr(model, name) is not None:
            check_positive(name, getattr(model, name), Integral)
    read_memory(model.memory_limit)


def read_memory(limit: Any) -> float | None:
    """Bytes, from a number or from text such as "4GB"."""
    if limit is None:
        return None
    try:
        size = parse_bytes(limit) if isinstance(limit, str) else limit
    except ValueError:
        problem = f"must be a size such as '4GB', not {limit!r}"
        raise InputError(problem, ("memory_limit",)) from None
    check_positive("memory_limit", size)
    return size


def as_numbers(targets: Any) -> np.ndarray:
    """Regression targets as float64, which text or objects could hide NaN from until now."""
    return check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
