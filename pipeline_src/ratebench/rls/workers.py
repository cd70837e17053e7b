"""Where the solvers' tasks run. A solver places each task itself, beside the tiles it reads."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import psutil
from distributed.system import MEMORY_LIMIT

from ratebench.rls.blas import run_alone

USABLE_MEMORY = 0.8
"""Dask pauses a worker at this fraction of its limit."""

Handle = Any
"""Stands for a task's result. Tasks take handles, or lists of them, as arguments."""


class Workers:
    """Runs each task at once, in the calling thread."""

    count = 1
    """The number of tasks that can run at a time, each with one BLAS thread."""

    @property
    def memory(self) -> float:
        """The bytes that a solver may use on all workers together."""
        return USABLE_MEMORY * min(psutil.virtual_memory().available, MEMORY_LIMIT)

    def share(self, value: Any) -> Handle:
        """Send a value once, for many tasks to use."""
        return value

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        return function(*arguments)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return list(handles)

    def exchange(self, function: Callable[..., Any], calls: Mapping[int, tuple]) -> list[Any]:
        """Call `function` on each of some workers, and wait for their small results."""
        return self.gather([self.submit(k, function, *call) for k, call in calls.items()])


class Threads(Workers):
    """Tasks start in the order of submission, so one that waits for its inputs cannot deadlock."""

    def __init__(self, pool: ThreadPoolExecutor, threads: int) -> None:
        self._pool = pool
        self.count = threads

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self._pool.submit(_run_when_ready, function, list(arguments))

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return _results(list(handles))


def _run_when_ready(function: Callable[..., Any], arguments: list[Any]) -> Any:
    return run_alone(function, *_results(arguments))


def _results(values: list[Any]) -> list[Any]:
    return substitute(values, Future, Future.result)


def substitute(values: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """Nested lists, with each member of the given kind converted."""
    if isinstance(values, list):
        return [substitute(value, kind, convert) for value in values]
    return convert(values) if isinstance(values, kind) else values
