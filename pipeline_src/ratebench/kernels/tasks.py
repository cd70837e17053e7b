"""What the solvers' tasks share: the type of their results, their size and their BLAS thread."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeAlias, TypeVar

import numpy as np
from dask.delayed import Delayed
from dask.sizeof import sizeof
from dask.utils import funcname

from ratebench.kernels.blas import one_thread

T = TypeVar("T")

Lazy: TypeAlias = Delayed | T
"""A `dask.delayed` result of type T. The `InlineExecutor` gives the T itself.

An attribute of a delayed result is delayed too: a small task reads it on the worker."""


class OneThread:
    """A function that runs with one BLAS thread, under its own name in Dask's dashboard."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.__name__ = function, funcname(function)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        with one_thread():
            return self._function(*arguments, **keywords)


class Sized:
    """A dataclass that tells Dask its bytes, by which the scheduler places tasks and spills."""

    def __sizeof__(self) -> int:
        return _bytes([getattr(self, field.name) for field in fields(self)])  # type: ignore[arg-type]


def _bytes(value: Any) -> int:
    # Of a long list, Dask would weigh a random sample.
    return sum(map(_bytes, value)) if isinstance(value, list | tuple) else sizeof(value)


def add_up(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    total = first.copy()
    for term in others:
        total += term
    return total
