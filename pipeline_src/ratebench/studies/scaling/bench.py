"""Time the cells of a scaling study on one cluster."""

import time
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np
from dask.system import cpu_count
from distributed import Client, Future, KilledWorker

from ratebench.errors import InputError
from ratebench.kernels.executor import ClusterExecutor
from ratebench.runtime.cells import Record
from ratebench.runtime.clusters import workers_are_local
from ratebench.runtime.provenance import hardware
from ratebench.studies.scaling import paired, sides, timing
from ratebench.studies.scaling.cases import Case
from ratebench.studies.scaling.cells import ScalingCell
from ratebench.studies.scaling.paired import BASELINE, CLUSTER, THREADS
from ratebench.studies.scaling.recording import ClientStep
from ratebench.studies.scaling.speedup_model import Overheads, measure_overheads, predict_seconds

T = TypeVar("T")

SAME_GRAPH_ON_ANY_CLUSTER = ("cholesky",)
"""The solvers whose timed fits also serve to predict every other worker count."""
_FOR_EACH_ROUND = ("seconds", "peak_bytes")
_UNRECORDED = (
    "its fit has more tasks than Dask keeps a record of, so the model gives no time; "
    "raise `chunk_size`, or use fewer `workers`"
)


class Bench:
    def __init__(self, client: Client, size: int) -> None:
        self._client, self._size = client, size
        self.processor = " and ".join(
            sorted({each["processor"] for each in client.run(hardware).values()})
        )
        self._graphs: dict[Case, list[list[ClientStep]]] = {}

    def outcome(self, cell: ScalingCell) -> Record:
        """The cell's record. A side that does not fit in memory, or that crashes, has one too."""
        case, is_model = cell.case, cell.experiment == "model"
        if is_model and self._has_graphs_for_any_cluster(case):
            records = {CLUSTER: _ended("ok")}
        else:
            self._graphs[case] = []
            records = self._rounds(cell)
        if (is_model or cell.experiment == "strong") and records[CLUSTER]["status"] == "ok":
            records[CLUSTER] |= self._modelled(cell, str(records[CLUSTER]["problem"]))
        return sides.joined(records)

    def _has_graphs_for_any_cluster(self, case: Case) -> bool:
        """A fit that was too small to send these workers a task would send none to more."""
        if not (graphs := self._graphs.get(case)) or not graphs[-1]:
            return False
        return case.solver in SAME_GRAPH_ON_ANY_CLUSTER or not any(s.tasks for s in graphs[-1])

    def _rounds(self, cell: ScalingCell) -> dict[str, Record]:
        if CLUSTER in cell.sides:
            timing.warm_up(cell.case, self._client)
        has_cores = THREADS in cell.sides and self._on_a_node(cpu_count) >= cell.workers
        records = {side: _ended("ok") for side in cell.sides if side != THREADS or has_cores}
        start, wanted = time.monotonic(), list(records)
        for done in count(1):
            running = [side for side in wanted if records[side]["status"] == "ok"]
            # Every other round runs backwards, so that a drift in speed favours no side.
            for side in running if done % 2 else reversed(running):
                records[side] = self._extended(records[side], cell, side)
            if done >= cell.repeats:
                undecided = _undecided(cell, records)
                if not undecided or time.monotonic() - start >= cell.budget:
                    break
                wanted = [BASELINE, *undecided]
        return records

    def _extended(self, record: Record, cell: ScalingCell, side: str) -> Record:
        try:
            latest = self._fit(cell, side)
        except InputError as error:
            return _ended("skipped", error.problem)
        except (KilledWorker, MemoryError):
            self._client.wait_for_workers(self._size, timeout=120)
            return _ended("failed", "its process crashed or ran out of memory")
        lists = (name for name in _FOR_EACH_ROUND if name in record)
        return record | latest | {name: np.append(record[name], latest[name]) for name in lists}

    def _fit(self, cell: ScalingCell, side: str) -> Record:
        if side == CLUSTER:
            record, steps = timing.time_on_cluster(cell.case, self._client, cell.workers)
            self._graphs[cell.case].append(steps)
            return record
        if CLUSTER not in cell.sides:  # A lone worker has all the memory, and may safely crash.
            future: Future = self._client.submit(_time_in_main_thread, cell.case, pure=False)
            return future.result()
        threads = 1 if side == BASELINE else cell.workers
        return self._on_a_node(timing.time_on_threads, cell.case, threads)

    def _on_a_node(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call it on the workers' processor, but not in one, as each has but a share of memory."""
        if workers_are_local():
            return function(*arguments)
        first = min(self._client.nthreads())
        return self._client.run(function, *arguments, workers=[first], nanny=True)[first]

    @cached_property
    def _overheads(self) -> Overheads:
        return measure_overheads(ClusterExecutor(self._client))

    def _modelled(self, cell: ScalingCell, problem: str) -> Record:
        graphs = self._graphs[cell.case]
        replays = [predict_seconds(steps, cell.workers, self._overheads) for steps in graphs]
        if np.isnan(seconds := paired.typical(np.array(replays))):
            return _ended("skipped" if cell.experiment == "model" else "ok", problem or _UNRECORDED)
        tasks = sum(len(step.tasks) for step in graphs[-1])
        numbers = asdict(self._overheads) | {"model_seconds": seconds, "tasks": tasks}
        return {name: np.array(value) for name, value in numbers.items()}


def _ended(status: str, problem: str = "") -> Record:
    return {"status": np.array(status), "problem": np.array(problem)}


def _undecided(cell: ScalingCell, records: dict[str, Record]) -> list[str]:
    seconds = {side: record["seconds"] for side, record in records.items() if "seconds" in record}
    return [
        side
        for side in cell.judged
        if {BASELINE, side} <= seconds.keys()
        and paired.needs_another_round(seconds[BASELINE], seconds[side])
    ]


async def _time_in_main_thread(case: Case) -> Record:
    """A worker runs a coroutine in its main thread, the only one whose freed pages can all go."""
    return timing.time_on_threads(case, 1)
