"""Record the task graph that a fit would have on any number of workers, with each task's time."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from dask.sizeof import sizeof

from ratebench.rls.cluster import chosen_workers
from ratebench.rls.workers import Handle, Workers, substitute


@dataclass(frozen=True)
class Step:
    """A task on a worker or, where `worker` is None, what the client does between tasks.

    The client's steps are "client", its own work, and "gather", a wait for the steps in `needs`.
    """

    name: str
    worker: int | None
    seconds: float
    needs: tuple[int, ...] = ()
    """Positions of the steps whose results this one reads."""
    sent_bytes: int = 0
    result_bytes: int = 0
    direct: bool = False
    """Part of an exchange, which on a cluster is one `Client.run` and not a task for each."""


@dataclass(frozen=True)
class _Result:
    step: int
    value: Any


class Trace(Workers):
    """Runs the tasks of `count` workers one after another, and keeps them in `steps`."""

    def __init__(self, workers: int) -> None:
        self.count = workers
        self.steps: list[Step] = []
        self._resumed = time.perf_counter()

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        self.record_client()
        leaves = [leaf for item in arguments for leaf in (item if type(item) is list else [item])]
        needs = sorted({leaf.step for leaf in leaves if isinstance(leaf, _Result)})
        sent = sum(sizeof(leaf) for leaf in leaves if not isinstance(leaf, _Result))
        values = _values(list(arguments))
        start = time.perf_counter()
        value = function(*values)
        seconds = time.perf_counter() - start
        self.steps.append(Step(function.__name__, worker, seconds, (*needs,), sent, sizeof(value)))
        self._resumed = time.perf_counter()
        return _Result(len(self.steps) - 1, value)

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        self.record_client()
        self.steps.append(Step("gather", None, 0.0, tuple(handle.step for handle in handles)))
        return _values(list(handles))

    def exchange(self, function: Callable[..., Any], calls: Mapping[int, tuple]) -> list[Any]:
        self.record_client()
        first = len(self.steps)
        results = super().exchange(function, calls)
        self.steps[first:] = [replace(step, direct=True) for step in self.steps[first:]]
        return results

    def record_client(self) -> None:
        """Record the time since the last step as the client's own work."""
        now = time.perf_counter()
        self.steps.append(Step("client", None, now - self._resumed))
        self._resumed = now


def _values(items: list[Any]) -> list[Any]:
    return substitute(items, _Result, lambda result: result.value)


@contextmanager
def tracing(workers: int) -> Iterator[Trace]:
    """Fits inside the block run in this thread, as if on so many workers."""
    trace = Trace(workers)
    token = chosen_workers.set(trace)
    try:
        yield trace
    finally:
        chosen_workers.reset(token)
        trace.record_client()
