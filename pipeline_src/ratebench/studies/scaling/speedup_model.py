"""Predict a fit's time on any number of workers by replaying its real Dask graphs.

Nothing is fitted to the measured times: each task takes what it took on the cluster, and the
overheads are timed on tasks that do nothing. Each worker, and the scheduler, has a core to itself.
"""

import heapq
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import count

import numpy as np

from ratebench.kernels.executor import Executor
from ratebench.kernels.tasks import Lazy
from ratebench.runtime.stopwatch import seconds_of
from ratebench.studies.scaling.recording import ClientStep, TaskKey, TimedTask

_PROBE_TASKS = 30
_PROBE_BYTES = 16_000_000
_PROBE_REPEATS = 5


@dataclass(frozen=True)
class Overheads:
    dispatch: float
    """Seconds for which each task keeps the scheduler busy."""
    latency: float
    """Seconds from a task's end to the start of one that waits for it on the same worker."""
    submission: float
    """Seconds that a graph adds, from being sent until the client hears that it has ended."""
    request: float
    """Seconds to fetch a small result from another process."""
    bandwidth: float
    """Bytes per second between two processes."""


def nothing(*_: object) -> None:
    return None


def measure_overheads(executor: Executor) -> Overheads:
    """Time empty tasks and one large transfer, sent as the solvers send theirs."""
    idle = executor.delayed(nothing)
    one, large = executor.persist(idle(), executor.delayed(np.ones)(_PROBE_BYTES // 8))

    def chain(length: int) -> Lazy[None]:
        return reduce(lambda value, _: idle(value), range(length), one)

    def side_by_side() -> Lazy[None]:
        return idle(*(idle() for _ in range(_PROBE_TASKS)))

    request = _typical(executor.fetch, lambda: one)
    transfer = _typical(executor.fetch, lambda: large)
    short = _typical(executor.compute, lambda: chain(1))
    long = _typical(executor.compute, lambda: chain(1 + _PROBE_TASKS))
    return Overheads(
        dispatch=max(_typical(executor.compute, side_by_side) - short, 0) / _PROBE_TASKS,
        latency=max(long - short, 0) / _PROBE_TASKS,
        submission=max(short - request, 0),
        request=request,
        bandwidth=_PROBE_BYTES / max(transfer - request, transfer / 2),
    )


def _typical(action: Callable[[Lazy], object], build: Callable[[], Lazy]) -> float:
    return statistics.median(seconds_of(partial(action, build())) for _ in range(_PROBE_REPEATS))


def predict_seconds(steps: Sequence[ClientStep], workers: int, overheads: Overheads) -> float:
    """Follow the client through its steps, and let the cluster catch up whenever it waits."""
    if not steps:
        return np.nan
    replay, clock = _Replay(workers, overheads), 0.0
    for step in steps:
        clock += step.seconds
        replay.receive(step.tasks, clock + overheads.submission)
        if awaited := [key for key in step.awaited if key in replay.tasks]:
            size = sum(replay.tasks[key].result_bytes for key in awaited)
            clock = max(clock, replay.finish(awaited))
            clock += step.fetches * (overheads.request + size / overheads.bandwidth)
    return clock


class _Replay:
    """A simulated cluster. Like Dask, it gives a ready task to the worker that can start first."""

    def __init__(self, workers: int, overheads: Overheads) -> None:
        self._workers, self._overheads = workers, overheads
        self.tasks: dict[TaskKey, TimedTask] = {}
        self._order = count()
        self._ready: list[tuple[float, int, TaskKey]] = []
        self._sent: dict[TaskKey, tuple[float, int]] = {}
        self._unmet: dict[TaskKey, set[TaskKey]] = {}
        self._dependents: defaultdict[TaskKey, list[TaskKey]] = defaultdict(list)
        self._ended: dict[TaskKey, float] = {}
        self._holders: dict[TaskKey, list[int]] = {}
        self._scheduler_free_at = 0.0
        self._free_at, self._link_free_at = np.zeros(workers), np.zeros(workers)
        self._given = np.zeros(workers)

    def receive(self, tasks: Mapping[TaskKey, TimedTask], now: float) -> None:
        self.tasks.update(tasks)
        for key, task in tasks.items():
            self._sent[key] = now, next(self._order)
            self._unmet[key] = {n for n in task.needs if n in self.tasks and n not in self._ended}
            for need in self._unmet[key]:
                self._dependents[need].append(key)
            self._queue_if_ready(key)

    def finish(self, keys: list[TaskKey]) -> float:
        """Run tasks, in the order in which they become ready, until these have ended."""
        for key in keys:
            while key not in self._ended:
                now, _, task = heapq.heappop(self._ready)
                self._run(task, now)
        return max(self._ended[key] for key in keys)

    def _needs(self, key: TaskKey) -> list[TaskKey]:
        return sorted((need for need in self.tasks[key].needs if need in self._ended), key=str)

    def _queue_if_ready(self, key: TaskKey) -> None:
        if not self._unmet[key]:
            sent, position = self._sent[key]
            inputs = (self._ended[need] + self._overheads.latency for need in self._needs(key))
            heapq.heappush(self._ready, (max([sent, *inputs]), position, key))

    def _run(self, key: TaskKey, now: float) -> None:
        now = max(now, self._scheduler_free_at)
        self._scheduler_free_at = now + self._overheads.dispatch
        needs, missing = self._needs(key), np.zeros(self._workers)
        for need in needs:
            missing += self.tasks[need].result_bytes
            missing[self._holders[need]] -= self.tasks[need].result_bytes
        starts = np.maximum(self._free_at, now) + missing / self._overheads.bandwidth
        worker = int(np.lexsort((self._given, starts))[0])
        arrivals = [self._fetch(need, worker, now) for need in needs]
        start = max(now, self._free_at[worker], *arrivals)
        self._ended[key] = self._free_at[worker] = start + self.tasks[key].seconds
        self._holders[key] = [worker]
        self._given[worker] += 1
        for dependent in self._dependents.pop(key, []):
            self._unmet[dependent].remove(key)
            self._queue_if_ready(dependent)

    def _fetch(self, key: TaskKey, worker: int, now: float) -> float:
        """When a result is on the worker. Each end of a transfer does one at a time."""
        if worker in self._holders[key]:
            return now
        ends = [min(self._holders[key], key=self._link_free_at.__getitem__), worker]
        moving = self.tasks[key].result_bytes / self._overheads.bandwidth
        self._link_free_at[ends] = moved = max(now, *self._link_free_at[ends]) + moving
        self._holders[key].append(worker)
        return moved + self._overheads.request
