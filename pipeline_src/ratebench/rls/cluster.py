"""The solvers' workers on a Dask cluster, and the choice between that and this process.

Tasks are pure, and the scheduler holds their inputs: whatever a lost worker had is recomputed,
bit for bit.
"""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from typing import Any
from uuid import uuid4

import dask
import distributed
from dask.system import CPU_COUNT

from ratebench.rls.blas import allowed_threads, one_thread, run_alone
from ratebench.rls.workers import USABLE_MEMORY, Handle, Threads, Workers, substitute


class Cluster(Workers):
    """One worker for each thread of a Dask cluster."""

    def __init__(self, client: distributed.Client) -> None:
        if not client.nthreads():
            # Wait with a task, which also makes an adaptive cluster start a worker.
            client.submit(int, pure=False).result()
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
            run_alone,
            function,
            *arguments,
            key=f"{function.__name__}-{uuid4().hex}",
            workers=[self._addresses[worker]],
            allow_other_workers=True,
            priority=-next(self._order),
        )

    def gather(self, handles: Sequence[Handle]) -> list[Any]:
        return self._client.gather(list(handles))

    def exchange(self, function: Callable[..., Any], calls: Mapping[int, tuple]) -> list[Any]:
        """Each call goes straight to the worker that holds its inputs, or else becomes a task.

        A round of tasks takes about six times as long as a direct one, and cg needs three rounds
        in every iteration. The task is what recovers from a lost worker, or reports an error.
        """
        inputs: list[distributed.Future] = []

        def by_key(future: distributed.Future) -> _Held:
            inputs.append(future)
            return _Held(future.key)

        requests = {
            k: substitute(list(call), distributed.Future, by_key) for k, call in calls.items()
        }
        if unfinished := [future for future in inputs if not future.done()]:
            distributed.wait(unfinished)
        asked = None  # Every worker, unless fewer will do and none of those has been lost.
        if len(calls) < self.count:
            wanted = {self._addresses[k] for k in calls}
            asked = list(wanted) if wanted <= self._client.nthreads().keys() else None
        replies = self._client.run(_answer, function, requests, workers=asked, on_error="ignore")
        results = {k: result for reply in replies.values() for k, result in reply.items()}
        if missed := {k: call for k, call in calls.items() if k not in results}:
            results.update(zip(missed, super().exchange(function, missed), strict=True))
        return [results[k] for k in calls]


@dataclass(frozen=True)
class _Held:
    key: Any


async def _answer(
    function: Callable[..., Any], requests: dict[int, list], dask_worker: distributed.Worker
) -> dict[int, Any]:
    """Run, on this worker's task threads, the calls whose inputs it holds."""
    loop, running = asyncio.get_running_loop(), {}
    for k, request in requests.items():
        with suppress(KeyError):
            arguments = substitute(request, _Held, lambda held: dask_worker.data[held.key])
            running[k] = loop.run_in_executor(dask_worker.executor, run_alone, function, *arguments)
    return dict(zip(running, await asyncio.gather(*running.values()), strict=True))


def shared_input(value: Any) -> Any:
    return value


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
        client = distributed.Client.current()
    except ValueError:
        return None
    return None if client.asynchronous else client
