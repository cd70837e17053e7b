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
    _call("gemm", target, b"T", b"N", b, a, k, -1.0, right, left, 1.0, target)


def subtract_square(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (a, a) −= rows (a, k) · rowsᵀ"""
    a, k = rows.shape
    _call("syrk", target, b"U", b"T", a, k, -1.0, rows, 1.0, target)


def add_gram(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (k, k) += rowsᵀ · rows (a, k)"""
    a, k = rows.shape
    _call("syrk", target, b"U", b"N", k, a, 1.0, rows, 1.0, target)


def factorise(target: np.ndarray) -> bool:
    """Overwrite the lower triangle of target (a, a) with its Cholesky factor, if there is one."""
    failure = ctypes.c_int()
    _call("potrf", target, b"U", len(target), target, ctypes.byref(failure))
    return not failure.value


def _call(name: str, target: np.ndarray, *arguments: Any) -> None:
    """Call a routine in the precision of `target`, the argument that it overwrites.

    Each matrix is followed by its leading dimension, so it may be a block of a larger one.
    """
    if not (target.flags.writeable and _has_contiguous_rows(target)):
        raise ValueError("BLAS can only overwrite a writable array with contiguous rows")
    prefix, real = _PRECISIONS[target.dtype.name]
    pointers: list[Any] = []
    for value in arguments:
        if isinstance(value, np.ndarray):
            if value.dtype != target.dtype or not _has_contiguous_rows(value):
                value = np.array(value, target.dtype, order="C")
            leading = max(value.strides[0] // value.itemsize, value.shape[1], 1)
            pointers += [value.ctypes.data_as(ctypes.c_void_p), ctypes.byref(ctypes.c_int(leading))]
        elif isinstance(value, int | float):
            number = real(value) if isinstance(value, float) else ctypes.c_int(value)
            pointers.append(ctypes.byref(number))
        else:
            pointers.append(value)
    _routine(prefix + name)(*pointers)


def _has_contiguous_rows(matrix: np.ndarray) -> bool:
    between, within = matrix.strides
    spaced = within == matrix.itemsize and between >= within * matrix.shape[1]
    return matrix.flags.aligned and (matrix.flags.c_contiguous or spaced)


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
