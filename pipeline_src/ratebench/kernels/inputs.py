"""Checks of a kernel's parameters and rows."""

import math
from numbers import Integral, Real
from typing import Any

import dask.array as da
import numpy as np
from sklearn.utils.validation import check_array

from ratebench.errors import InputError, suggest
from ratebench.kernels.formulas import FORMULAS, RADIAL
from ratebench.kernels.functions import MATERN


def check_kernel(
    kind: Any,
    gamma: Any,
    degree: Any,
    coef0: Any,
    nu: Any,
    more_kinds: tuple[str, ...] = (),
    more_gammas: tuple[str, ...] = (),
) -> None:
    if not callable(kind):
        check_choice("kernel", kind, (*RADIAL, *FORMULAS, *more_kinds))
    if not (isinstance(nu, Real) and nu in MATERN):
        raise InputError(f"must be 0.5, 1.5 or 2.5, not {nu!r}", ("nu",))
    if not _is_number(coef0):
        raise InputError(f"must be a finite number, not {coef0!r}", ("coef0",))
    if isinstance(gamma, str):
        check_choice("gamma", gamma, ("median", *more_gammas))
    elif gamma is not None:
        check_positive("gamma", gamma)
    check_positive("degree", degree)


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not is_word(value, *choices):
        raise InputError(f"unknown value {value!r}; {suggest(value, choices)}", (name,))


def is_word(value: Any, *words: str) -> bool:
    """Whether a parameter, which may also be an array, is one of these words."""
    return isinstance(value, str) and value in words


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"must be True or False, not {value!r}", (name,))


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and math.isfinite(value)  # type: ignore[arg-type]


def check_positive(name: str, value: Any, kind: type = Real) -> None:
    if not (_is_number(value, kind) and value > 0):
        noun = "whole number" if kind is Integral else "number"
        raise InputError(f"must be a positive {noun}, not {value!r}", (name,))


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


def lazy_rows(X: Any, name: str = "X") -> da.Array:
    """A dask array or frame as float64 blocks of whole rows, each checked when it is computed."""
    if not isinstance(X, da.Array):
        X = X.to_dask_array(lengths=True)
    elif np.isnan(X.shape).any():
        X = X.copy().compute_chunk_sizes()
    if X.ndim != 2:
        raise InputError(f"Expected 2D array of rows, got the shape {X.shape}", (name,))
    return X.rechunk({1: -1}).map_blocks(checked_rows, name, meta=np.empty((0, 0)))


def checked_rows(rows: Any, name: str) -> np.ndarray:
    return check_array(rows, dtype=np.float64, order="C", ensure_min_samples=0, input_name=name)
