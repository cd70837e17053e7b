"""In-place BLAS on C-ordered tiles, and the limit of one BLAS thread per task.

`scipy.linalg.blas` holds the GIL, which would stall other threads and a worker's transfers, and
NumPy cannot accumulate in place. So these call SciPy's BLAS through ctypes. Fortran sees each
C-ordered array as its transpose.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for it)
from numba.extending import get_cython_function_address
from threadpoolctl import ThreadpoolController


def subtract_product(target: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """target (a, b) −= left (a, k) · right (b, k)ᵀ"""
    (a, b), k = target.shape, left.shape[1]
    _call("dgemm", b"T", b"N", b, a, k, -1.0, _dense(right), k, _dense(left), k, 1.0, target, b)


def subtract_square(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (a, a) −= rows (a, k) · rowsᵀ"""
    a, k = rows.shape
    _call("dsyrk", b"U", b"T", a, k, -1.0, _dense(rows), k, 1.0, target, a)


def add_gram(target: np.ndarray, rows: np.ndarray) -> None:
    """The lower triangle of target (k, k) += rowsᵀ · rows (a, k)"""
    a, k = rows.shape
    _call("dsyrk", b"U", b"N", k, a, 1.0, _dense(rows), k, 1.0, target, k)


def divide_by_transpose(target: np.ndarray, lower: np.ndarray) -> None:
    """target (a, b) ← target · lower⁻ᵀ, for a lower-triangular (b, b) matrix."""
    a, b = target.shape
    _call("dtrsm", b"L", b"U", b"T", b"N", b, a, 1.0, _dense(lower), b, target, b)


def factorise(target: np.ndarray) -> bool:
    """Overwrite the lower triangle of target (a, a) with its Cholesky factor, if there is one."""
    failure = ctypes.c_int()
    arguments = map(_pointer, (b"U", len(target), target, len(target)))
    _routine("dpotrf", "lapack")(*arguments, ctypes.byref(failure))
    return not failure.value


def _dense(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array, dtype=np.float64)


def _call(name: str, *arguments: bytes | int | float | np.ndarray) -> None:
    _routine(name)(*map(_pointer, arguments))


@cache
def _routine(name: str, library: str = "blas") -> Callable[..., None]:
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None)(address)


def _pointer(value: bytes | int | float | np.ndarray) -> object:
    if isinstance(value, np.ndarray):
        if value.dtype != np.float64 or not value.flags.c_contiguous:
            raise TypeError("BLAS can only write to a C-ordered float64 array")
        return ctypes.c_void_p(value.ctypes.data)
    if isinstance(value, bytes):
        return value
    return ctypes.byref(ctypes.c_int(value) if isinstance(value, int) else ctypes.c_double(value))


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def allowed_threads() -> int | None:
    """The threads that BLAS may use, as OMP_NUM_THREADS or threadpoolctl set them, if known."""
    return min((library.num_threads for library in _libraries().lib_controllers), default=None)


class _SharedLimit:
    """The thread count belongs to the process: the first task lowers it, the last restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(_libraries().limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


one_thread = _SharedLimit()
