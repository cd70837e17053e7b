"""Where the solvers' tasks run: on the active Dask cluster, or in this process.

Solvers place their own tasks, so that a tile stays on the worker that made it. Tasks are pure,
and the scheduler holds their inputs: whatever a lost worker had is recomputed, bit for bit.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any
from uuid import uuid4

import dask
import distributed
import psutil
from dask.system import CPU_COUNT
from distributed.system import MEMORY_LIMIT

from ratebench.rls.blas import allowed_threads, one_thread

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
    return function(*_results(arguments))


def _results(value: Any) -> Any:
    if isinstance(value, list):
        return [_results(item) for item in value]
    return value.result() if isinstance(value, Future) else value


class Cluster(Workers):
    """One worker for each thread of a Dask cluster."""

    def __init__(self, client: distributed.Client) -> None:
        if not client.nthreads():
            client.wait_for_workers(1)
        self._client = client
        self._info = client.scheduler_info(n_workers=-1)["workers"]
        self._addresses = [at for at, info in self._info.items() for _ in range(info["nthreads"])]
        self._order = count()
        self._shared: dict[int, tuple[Any, Handle]] = {}
        self.count = len(self._addresses)

    @property
    def memory(self) -> float:
        per_thread = [
            (info["memory_limit"] or 0) / info["nthreads"] for info in self._info.values()
        ]
        return USABLE_MEMORY * min(per_thread) * self.count or super().memory

    def share(self, value: Any) -> Handle:
        # Scattered data would die with its worker; a task's argument stays with the scheduler.
        if id(value) not in self._shared:
            self._shared[id(value)] = value, self.submit(0, shared_input, value)
        return self._shared[id(value)][1]

    def submit(self, worker: int, function: Callable[..., Any], *arguments: Any) -> Handle:
        return self._client.submit(
            _run_alone,
            function,
            *arguments,
            key=f"{function.__name__}-{uuid4().hex}",
            workers=[self._addresses[worker]],
            allow_other_workers=True,
            priority=-next(self._order),
        )

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return self._client.gather(list(handles))


def shared_input(value: Any) -> Any:
    return value


def _run_alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with one_thread():
        return function(*arguments)


chosen_workers: ContextVar[Workers | None] = ContextVar("chosen_workers", default=None)
"""Overrides the choice that `active_workers` makes."""


@contextmanager
def active_workers(tiles: int) -> Iterator[Workers]:
    """The workers for a job of so many tiles. BLAS has one thread until the block ends."""
    threads = min(CPU_COUNT, allowed_threads() or CPU_COUNT)
    with one_thread(), ExitStack() as stack:
        if workers := chosen_workers.get():
            yield workers
        elif _inside_a_task():
            yield Workers()
        elif client := _active_client():
            quiet = {"distributed.admin.large-graph-warning-threshold": "1TB"}
            stack.enter_context(dask.config.set(quiet))
            yield Cluster(client)
        elif min(threads, tiles) > 1:
            pool = ThreadPoolExecutor(threads)
            stack.callback(pool.shutdown, cancel_futures=True)
            yield Threads(pool, threads)
        else:
            yield Workers()


def _inside_a_task() -> bool:
    """A fit that is itself a Dask task, as in a parallel grid search, has one core."""
    try:
        distributed.get_worker()
    except ValueError:
        return False
    return True


def _active_client() -> distributed.Client | None:
    try:
        return distributed.Client.current()
    except ValueError:
        return None
