"""Predict a fit's time on any number of workers by replaying its real task graph.

Nothing is fitted to the measured speedups: tasks are timed one by one, and the cluster's
overheads are timed on tasks that do nothing. So the error on measured counts is a fair test.
Every worker is taken to have a core, and memory bandwidth, to itself.
"""

import heapq
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from distributed import Client

from ratebench.rls.cluster import Cluster
from ratebench.rls.trace import Step

_PROBE_TASKS = 30
_PROBE_BYTES = 16_000_000
_PROBE_REPEATS = 3


@dataclass(frozen=True)
class Overheads:
    dispatch: float
    """Seconds for which each task keeps the client and the scheduler busy."""
    latency: float
    """Seconds from a task's end to the start of one that waits for it."""
    round_trip: float
    """Seconds to submit a task that does nothing and to fetch its result."""
    direct_call: float
    """Seconds for each call of an exchange, which reaches its worker without becoming a task."""
    bandwidth: float
    """Bytes per second between two processes."""


def _nothing(*_: object) -> None:
    return None


def measure_overheads(client: Client) -> Overheads:
    """Time empty tasks and one large transfer, sent as the solvers send theirs."""
    workers = Cluster(client)
    held = [workers.submit(k, _nothing) for k in range(workers.count)]

    def side_by_side(count: int) -> None:
        workers.gather([workers.submit(i % workers.count, _nothing) for i in range(count)])

    def one_after_another() -> None:
        handle = None
        for _ in range(_PROBE_TASKS):
            handle = workers.submit(0, _nothing, handle)
        workers.gather([handle])

    def exchange() -> None:
        workers.exchange(_nothing, {k: (handle,) for k, handle in enumerate(held)})

    def transfer() -> float:
        block = workers.submit(0, np.ones, _PROBE_BYTES // 8)
        workers.gather([workers.submit(0, _nothing, block)])
        if workers.count == 1:
            return _seconds(lambda: workers.gather([block]))
        return _seconds(lambda: workers.gather([workers.submit(1, _nothing, block)]))

    workers.gather(held)
    return Overheads(
        dispatch=_median(lambda: _seconds(lambda: side_by_side(_PROBE_TASKS))) / _PROBE_TASKS,
        latency=_median(lambda: _seconds(one_after_another)) / _PROBE_TASKS,
        round_trip=_median(lambda: _seconds(lambda: side_by_side(1))),
        direct_call=_median(lambda: _seconds(exchange)) / workers.count,
        bandwidth=_PROBE_BYTES / _median(transfer),
    )


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _median(measure: Callable[[], float]) -> float:
    return statistics.median(measure() for _ in range(_PROBE_REPEATS))


def predict_seconds(steps: Sequence[Step], overheads: Overheads) -> float:
    """Follow the client through its steps; at each gather, let the workers catch up."""
    workers, clock = _Workers(steps, overheads), 0.0
    for index, step in enumerate(steps):
        if step.worker is not None:
            clock += overheads.direct_call if step.direct else overheads.dispatch
            clock += step.sent_bytes / overheads.bandwidth
            workers.submitted[index] = clock
        elif step.needs:
            workers.run_submitted()
            clock = max(clock, *(workers.finished[need] for need in step.needs))
            clock += sum(steps[need].result_bytes for need in step.needs) / overheads.bandwidth
            clock += 0 if step.direct else max(overheads.round_trip - overheads.dispatch, 0)
        else:
            clock += step.seconds
    return clock


class _Workers:
    """Each worker runs one task at a time: of those that are ready, the earliest submitted."""

    def __init__(self, steps: Sequence[Step], overheads: Overheads) -> None:
        self._steps, self._overheads = steps, overheads
        self.submitted: dict[int, float] = {}
        self.finished: dict[int, float] = {}
        self._free_at: defaultdict[int | None, float] = defaultdict(float)
        self._copies: set[tuple[int, int | None]] = set()

    def run_submitted(self) -> None:
        unmet = {i: set(self._steps[i].needs) - self.finished.keys() for i in self.submitted}
        dependents = defaultdict(list)
        for task, needs in unmet.items():
            for need in needs:
                dependents[need].append(task)
        # Ordered by the time from which a task could start, then by its place in the program.
        queue = sorted((self._ready_at(task), task) for task, needs in unmet.items() if not needs)
        while queue:
            start, task = heapq.heappop(queue)
            worker = self._steps[task].worker
            if start < self._free_at[worker]:
                heapq.heappush(queue, (self._free_at[worker], task))
                continue
            self.finished[task] = self._free_at[worker] = start + self._duration(task)
            for dependent in dependents[task]:
                unmet[dependent].remove(task)
                if not unmet[dependent]:
                    heapq.heappush(queue, (self._ready_at(dependent), dependent))
        self.submitted.clear()

    def _ready_at(self, task: int) -> float:
        step = self._steps[task]
        latency = 0 if step.direct else self._overheads.latency
        return max([self.submitted[task], *(self.finished[need] + latency for need in step.needs)])

    def _duration(self, task: int) -> float:
        """The task's own time, after its worker has fetched the inputs that it does not hold."""
        step = self._steps[task]
        absent = {(need, step.worker) for need in step.needs} - self._copies
        self._copies |= {*absent, (task, step.worker)}
        fetched = sum(self._steps[need].result_bytes for need, _ in absent)
        return step.seconds + fetched / self._overheads.bandwidth
