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

_PROBE_TASKS = 20
_PROBE_BYTES = 16_000_000
_PROBE_REPEATS = 5


@dataclass(frozen=True)
class Overheads:
    dispatch: float
    """Seconds for which each task keeps the client and the scheduler busy."""
    latency: float
    """Seconds from a task's end to the start of one that waits for it."""
    round_trip: float
    """Seconds to submit a task that does nothing and to fetch its result."""
    direct_call: float
    """Seconds that each further worker adds to an exchange, whose calls are not tasks."""
    direct_round_trip: float
    """Seconds of an exchange with one worker."""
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
    first = list(client.nthreads())[:1]
    round_trip = _typical(lambda: side_by_side(1))
    with_one, with_all = _typical(lambda: client.run(_nothing, workers=first)), _typical(exchange)
    moving = statistics.median(transfer() for _ in range(_PROBE_REPEATS))
    return Overheads(
        dispatch=_typical(lambda: side_by_side(_PROBE_TASKS)) / _PROBE_TASKS,
        latency=_typical(one_after_another) / _PROBE_TASKS,
        round_trip=round_trip,
        # A lone worker cannot show which part of an exchange is fixed, so none is taken to be.
        direct_call=max(with_all - with_one, 0) / (workers.count - 1)
        if workers.count > 1
        else with_all,
        direct_round_trip=with_one,
        bandwidth=_PROBE_BYTES / max(moving - round_trip, moving / 2),
    )


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _typical(action: Callable[[], object]) -> float:
    return statistics.median(_seconds(action) for _ in range(_PROBE_REPEATS))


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
            # Of a round trip, the dispatch has been counted already.
            if step.direct:
                clock += max(overheads.direct_round_trip - overheads.direct_call, 0)
            else:
                clock += max(overheads.round_trip - overheads.dispatch, 0)
        else:
            clock += step.seconds
    return clock


class _Workers:
    """Each worker runs one task at a time: of those that are ready, the earliest submitted.

    Meanwhile it fetches the inputs of its other tasks, one after another, and keeps the copies.
    """

    def __init__(self, steps: Sequence[Step], overheads: Overheads) -> None:
        self._steps, self._overheads = steps, overheads
        self.submitted: dict[int, float] = {}
        self.finished: dict[int, float] = {}
        self._free_at: defaultdict[int | None, float] = defaultdict(float)
        self._link_free_at: defaultdict[int | None, float] = defaultdict(float)
        self._arrived: dict[tuple[int, int | None], float] = {}

    def run_submitted(self) -> None:
        unmet = {i: set(self._steps[i].needs) - self.finished.keys() for i in self.submitted}
        dependents = defaultdict(list)
        for task, needs in unmet.items():
            for need in needs:
                dependents[need].append(task)
        # Ordered by the time from which a task could start, then by its place in the program.
        queue = sorted((self._assigned_at(i), i) for i, needs in unmet.items() if not needs)
        while queue:
            now, task = heapq.heappop(queue)
            step = self._steps[task]
            start = max(now, self._free_at[step.worker], self._fetch(step, now))
            if start > now:
                heapq.heappush(queue, (start, task))
                continue
            self.finished[task] = self._free_at[step.worker] = now + step.seconds
            for dependent in dependents[task]:
                unmet[dependent].remove(task)
                if not unmet[dependent]:
                    heapq.heappush(queue, (self._assigned_at(dependent), dependent))
        self.submitted.clear()

    def _assigned_at(self, task: int) -> float:
        """The scheduler hands a task to its worker once all that it needs has finished."""
        step = self._steps[task]
        latency = 0 if step.direct else self._overheads.latency
        return max([self.submitted[task], *(self.finished[need] + latency for need in step.needs)])

    def _fetch(self, step: Step, now: float) -> float:
        """Ask for the inputs that other workers made. Returns when the last of them arrives."""
        remote = [need for need in step.needs if self._steps[need].worker != step.worker]
        for need in remote:
            if (need, step.worker) not in self._arrived:
                moving = self._steps[need].result_bytes / self._overheads.bandwidth
                arrival = max(now, self._link_free_at[step.worker]) + moving
                self._arrived[need, step.worker] = self._link_free_at[step.worker] = arrival
        return max((self._arrived[need, step.worker] for need in remote), default=0.0)
