"""Checks of the estimators' parameters and data."""

import math
from numbers import Integral, Real
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.utils import parse_bytes
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_consistent_length, validate_data

from ratebench.errors import InputError, suggest
from ratebench.rls.kernels import KINDS, MATERN
from ratebench.rls.solvers.auto import SOLVERS


def check_parameters(model: Any) -> None:
    """Check the parameters that do not depend on the data."""
    if not callable(model.kernel):
        _check_choice("kernel", model.kernel, KINDS)
    _check_choice("solver", model.solver, SOLVERS)
    if not isinstance(model.fit_intercept, bool | np.bool_):
        raise InputError(f"must be True or False, not {model.fit_intercept!r}", ("fit_intercept",))
    if not (isinstance(model.nu, Real) and model.nu in MATERN):
        raise InputError(f"must be 0.5, 1.5 or 2.5, not {model.nu!r}", ("nu",))
    if not _is_number(model.coef0):
        raise InputError(f"must be a finite number, not {model.coef0!r}", ("coef0",))
    if isinstance(model.gamma, str):
        _check_choice("gamma", model.gamma, ("median",))
    elif model.gamma is not None:
        check_positive("gamma", model.gamma)
    check_positive("degree", model.degree)
    check_positive("tol", model.tol)
    check_positive("max_iter", model.max_iter, Integral)
    for name in ("chunk_size", "rank"):
        if getattr(model, name) is not None:
            check_positive(name, getattr(model, name), Integral)
    read_memory(model.memory_limit)


def _check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown value {value!r}; {suggest(value, choices)}", (name,))


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and math.isfinite(value)  # type: ignore[arg-type]


def check_positive(name: str, value: Any, kind: type = Real) -> None:
    if not (_is_number(value, kind) and value > 0):
        noun = "whole number" if kind is Integral else "number"
        raise InputError(f"must be a positive {noun}, not {value!r}", (name,))


def read_memory(limit: Any) -> float | None:
    """Bytes, from a number or from text such as "4GB"."""
    if limit is None:
        return None
    try:
        size = parse_bytes(limit) if isinstance(limit, str) else limit
    except ValueError:
        raise InputError(
            f"must be a size such as '4GB', not {limit!r}", ("memory_limit",)
        ) from None
    check_positive("memory_limit", size)
    return size


def read_numbers(name: str, value: Any, length: int | None = None, each: str = "") -> np.ndarray:
    """Finite, non-negative numbers as a vector. Given `length`, a single number is repeated."""
    try:
        numbers = np.asarray(value, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"must be numeric, not {value!r:.60}", (name,)) from None
    if not numbers.size or numbers.shape not in ((), (length or numbers.size,)):
        wanted = f"one for each of the {length} {each}" if length else "a list of numbers"
        raise InputError(f"must be one number or {wanted}; its shape is {numbers.shape}", (name,))
    if (wrong := numbers[~np.isfinite(numbers) | (numbers < 0)]).size:
        raise InputError(f"must be finite and not negative, but holds {wrong[0]}", (name,))
    return np.broadcast_to(numbers, length or numbers.size)


def read_rows(model: BaseEstimator, X: Any, *, reset: bool, lazy: bool) -> np.ndarray | da.Array:
    """X as float64 rows (n, d). If `lazy`, a dask input stays so, and is checked as it is read."""
    if not (lazy and dask.is_dask_collection(X)):
        return validate_data(model, computed(X), reset=reset, dtype=np.float64, order="C")
    if isinstance(X, da.Array):
        rows = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
        stand_in = np.zeros((1, *rows.shape[1:]))
    else:
        rows, stand_in = X.to_dask_array(lengths=True), X.head(0)
    validate_data(model, stand_in, reset=reset, ensure_min_samples=0)
    return rows.rechunk({1: -1}).map_blocks(_checked_block, meta=np.empty((0, 0)))


def _checked_block(block: np.ndarray) -> np.ndarray:
    return check_array(block, dtype=np.float64, order="C", ensure_min_samples=0, input_name="X")


def computed(value: Any) -> Any:
    return value.compute() if dask.is_dask_collection(value) else value


def read_weights(sample_weight: Any, rows: Any, targets: np.ndarray) -> np.ndarray:
    """One weight for each row, after checking that the targets match the rows too."""
    check_consistent_length(rows, targets)
    if sample_weight is None:
        return np.ones(len(targets))
    weights = read_numbers("sample_weight", computed(sample_weight), len(targets), "rows")
    if not weights.any():
        raise InputError("every weight is zero; at least one must be positive", ("sample_weight",))
    return weights


def as_numbers(targets: Any) -> np.ndarray:
    """Regression targets as float64, which text or objects could hide NaN from until now."""
    return check_array(targets, dtype=np.float64, ensure_2d=False, input_name="y")
