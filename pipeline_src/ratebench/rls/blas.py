"""In-place BLAS on C-ordered tiles, and the limit of one BLAS thread per task.

`scipy.linalg.blas` holds the GIL, which would stall other threads and a worker's transfers, and
NumPy cannot accumulate in place. So these call SciPy's BLAS through ctypes. Fortran sees each
C-ordered array as its transpose.
"""

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController

_PRECISIONS = {"float64": ("d", ctypes.c_double), "float32": ("s", ctypes.c_float)}


def subtract_product(target: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """target (a, b) −= left (a, k) · right (b, k)ᵀ"""
    (a, b), k = target.shape, left.shape[1]
    _call("gemm", target, b"T", b"N", b, a, k, -1.0, right, k, left, k, 1.0, target, b)


def subtract_square(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (a, a) −= rows (a, k) · rowsᵀ"""
    a, k = rows.shape
    _call("syrk", target, b"U", b"T", a, k, -1.0, rows, k, 1.0, target, a)


def add_gram(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (k, k) += rowsᵀ · rows (a, k)"""
    a, k = rows.shape
    _call("syrk", target, b"U", b"N", k, a, 1.0, rows, k, 1.0, target, k)


def divide_by_transpose(target: np.ndarray, lower: np.ndarray) -> None:
    """target (a, b) ← target · lower⁻ᵀ, for a lower-triangular (b, b) matrix."""
    a, b = target.shape
    _call("trsm", target, b"L", b"U", b"T", b"N", b, a, 1.0, lower, b, target, b)


def factorise(target: np.ndarray) -> bool:
    """Overwrite the lower triangle of target (a, a) with its Cholesky factor, if there is one."""
    failure = ctypes.c_int()
    _call("potrf", target, b"U", len(target), target, len(target), ctypes.byref(failure))
    return not failure.value


def _call(name: str, target: np.ndarray, *arguments: Any) -> None:
    """Call a routine in the precision of `target`, the argument that it overwrites."""
    if not target.flags.carray:
        raise ValueError("BLAS can only overwrite a writable, C-ordered array")
    prefix, real = _PRECISIONS[target.dtype.name]

    def pointer(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ascontiguousarray(value, target.dtype).ctypes.data_as(ctypes.c_void_p)
        if isinstance(value, int | float):
            return ctypes.byref(real(value) if isinstance(value, float) else ctypes.c_int(value))
        return value

    _routine(prefix + name)(*map(pointer, arguments))


@cache
def _routine(name: str) -> Callable[..., None]:
    library = "cython_lapack" if name.endswith("potrf") else "cython_blas"
    return ctypes.CFUNCTYPE(None)(get_cython_function_address(f"scipy.linalg.{library}", name))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def allowed_threads() -> int | None:
    """The threads that BLAS may use, as OMP_NUM_THREADS or threadpoolctl set them, if known."""
    return min((library.num_threads for library in _libraries().lib_controllers), default=None)


def one_thread() -> AbstractContextManager:
    """Limit BLAS to one thread.

    The limit belongs to the thread in some builds, and to the process in others. Leaving a limit
    of one alone means that overlapping blocks cannot restore each other's setting.
    """
    return nullcontext() if allowed_threads() == 1 else _libraries().limit(limits=1)


def run_alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)
