"""Record the Dask graphs that a fit sends to a cluster, and what each of their tasks took."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from dask import is_dask_collection
from dask.core import flatten, get_dependencies
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from distributed import Client, Future, get_task_stream

from ratebench.kernels.executor import ClusterExecutor, Ts, using

TaskKey = Any


@dataclass(frozen=True)
class TimedTask:
    seconds: float
    result_bytes: int = 0
    needs: frozenset[TaskKey] = frozenset()


@dataclass(frozen=True)
class ClientStep:
    """The client works for some seconds. Then it sends a graph, or waits for some results."""

    seconds: float
    tasks: Mapping[TaskKey, TimedTask] = field(default_factory=dict)
    awaited: Sequence[TaskKey] = ()
    fetches: bool = True
    """Whether the awaited results then travel to the client."""


class RecordingExecutor(ClusterExecutor):
    """Records a fit's graphs, cut for so many workers, however many the cluster has."""

    def __init__(self, client: Client, workers: int) -> None:
        super().__init__(client)
        self.threads = workers
        self.steps: list[ClientStep] = []
        """The client's steps, once the recording ends; none if Dask has forgotten some tasks."""
        self._events: list[tuple[float, list, list[TaskKey], bool]] = []
        self._resumed = time.perf_counter()

    def persist(self, *values: *Ts) -> tuple[*Ts]:
        persisted = super().persist(*values)
        sent: Iterator[Any] = filter(is_dask_collection, flatten(values, list | tuple))
        graphs = [value.dask for value in sent if isinstance(value.dask, HighLevelGraph)]
        # Layers are read later, so as not to slow the fit. Futures would keep their data alive.
        layers = HighLevelGraph.merge(*graphs).layers.values()
        self._note([layer for layer in layers if not _holds_futures(layer)], [])
        return persisted

    def _gather(self, futures: list[Any]) -> list[Any]:
        self._note([], [future.key for future in futures])
        results = super()._gather(futures)
        self._resumed = time.perf_counter()
        return results

    def _wait(self, futures: list[Any]) -> None:
        self._note([], [future.key for future in futures], fetches=False)
        super()._wait(futures)
        self._resumed = time.perf_counter()

    def _note(self, layers: list, awaited: list[TaskKey], fetches: bool = True) -> None:
        now = time.perf_counter()
        self._events.append((now - self._resumed, layers, awaited, fetches))
        self._resumed = now

    def stop(self) -> None:
        self._note([], [])

    def read(self, stream: list[dict]) -> None:
        """Join the graphs with the task stream. Tasks that never ran were not needed."""
        ran = {task["key"]: task for task in stream}
        steps, sent, needed = [], dict[TaskKey, Any](), set[TaskKey]()
        for seconds, layers, awaited, fetches in self._events:
            nodes = {key: node for layer in layers for key, node in layer.items()}
            new = [key for key in nodes if key in ran and key not in sent]
            sent.update(nodes)
            tasks = {key: _timed(ran[key], frozenset(get_dependencies(sent, key))) for key in new}
            needed.update(awaited, *(task.needs for task in tasks.values()))
            steps.append(ClientStep(seconds, tasks, awaited, fetches))
        # The scheduler keeps only the latest tasks, and a replay of those alone would end too soon.
        self.steps = steps if needed & sent.keys() <= ran.keys() else []


def _holds_futures(layer: Any) -> bool:
    return isinstance(layer, MaterializedLayer) and isinstance(next(iter(layer.values())), Future)


def _timed(report: dict, needs: frozenset[TaskKey]) -> TimedTask:
    spans = (span for span in report["startstops"] if span["action"] == "compute")
    return TimedTask(sum(span["stop"] - span["start"] for span in spans), report["nbytes"], needs)


@contextmanager
def recording(client: Client, workers: int) -> Iterator[RecordingExecutor]:
    """Fits inside the block run on the client's cluster, with the graphs of so many workers."""
    with get_task_stream(client) as stream:
        recorder = RecordingExecutor(client, workers)
        with using(recorder):
            yield recorder
        recorder.stop()
    recorder.read(stream.data)
