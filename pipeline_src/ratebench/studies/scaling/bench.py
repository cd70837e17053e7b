"""Time the cells of a scaling study on one cluster."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import zip_longest

import numpy as np
from distributed import Client, KilledWorker

from ratebench.errors import InputError
from ratebench.kernels.executor import ClusterExecutor
from ratebench.runtime.cells import Record, Store
from ratebench.runtime.provenance import hardware
from ratebench.studies import costs
from ratebench.studies.scaling import timing
from ratebench.studies.scaling.cells import ScalingCell, overheads_key
from ratebench.studies.scaling.recording import ClientStep
from ratebench.studies.scaling.speedup_model import Overheads, measure_overheads, predict_seconds

SAME_GRAPH_ON_ANY_CLUSTER = ("cholesky",)
"""The solvers whose timed fits also serve to predict every other worker count."""
_UNRECORDED = (
    "its fit has more tasks than Dask keeps a record of, so the model gives no time; "
    "raise `chunk_size`, or use fewer `workers`"
)


class Bench:
    def __init__(self, client: Client, size: int, store: Store) -> None:
        self._client, self._size = client, size
        executor = ClusterExecutor(client)
        self._worker_bytes = executor.memory / size
        if store.missing([overheads_key()]):
            measured = asdict(measure_overheads(executor))
            store.put({overheads_key(): {k: np.array(v) for k, v in measured.items()}})
        self._overheads = Overheads(**{k: float(v) for k, v in store.get(overheads_key()).items()})
        self._machine = np.array(client.submit(_machine).result())
        self._graphs: dict[timing.Case, list[list[ClientStep]]] = {}

    def has_room_for(self, cell: ScalingCell) -> bool:
        """Whether the cell is a fit in one process, and one of these workers has the memory."""
        needed = 2 * cell.case.fit_bytes + costs.WORKER_BYTES
        return cell.experiment == "size" and needed < self._worker_bytes

    def outcomes(self, cells: list[ScalingCell]) -> dict[str, Record]:
        """The records, by key. Cells take turns, one repeat each, as a machine's speed drifts."""
        records = {}
        for turn in zip_longest(*map(self._attempt, cells)):
            for cell, record in zip(cells, turn, strict=True):
                if record:
                    records[cell.key] = record | {"machine": self._machine}
        return records

    def _attempt(self, cell: ScalingCell) -> Iterator[Record]:
        """The record after each repeat. A size that does not fit, or that crashes, has one too."""
        repeats = self._alone(cell) if cell.experiment == "size" else self._on_cluster(cell)
        try:
            yield from (record | {"status": np.array("ok")} for record in repeats)
        except InputError as error:
            yield {"status": np.array("skipped"), "problem": np.array(error.problem)}
        except (KilledWorker, MemoryError):
            self._client.wait_for_workers(self._size, timeout=120)
            problem = "its process crashed or ran out of memory"
            yield {"status": np.array("failed"), "problem": np.array(problem)}

    def _alone(self, cell: ScalingCell) -> Iterator[Record]:
        def run(function: Callable[[timing.Case], Record]) -> Record:
            return self._client.submit(function, cell.case, pure=False).result()

        record = run(timing.weigh_alone)
        for _ in range(cell.repeats):
            yield (record := _extended(record, run(timing.time_alone)))

    def _on_cluster(self, cell: ScalingCell) -> Iterator[Record]:
        case, record = cell.case, {"problem": np.array("")}
        replay = partial(predict_seconds, workers=cell.workers, overheads=self._overheads)
        reusable = cell.experiment == "model" and case.solver in SAME_GRAPH_ON_ANY_CLUSTER
        if reusable and case in self._graphs:
            yield _with_prediction(cell, record, list(map(replay, self._graphs[case])))
            return
        timing.warm_up(case, self._client)
        graphs, replays = [], []
        for _ in range(cell.repeats):
            latest, steps = timing.time_on_cluster(case, self._client, cell.workers)
            graphs.append(steps)
            self._graphs[case], record = graphs, _extended(record, latest)
            if cell.experiment in ("strong", "model"):
                replays.append(replay(steps))
                record = _with_prediction(cell, record, replays)
            if cell.experiment == "model":
                del record["seconds"]  # They are those of a smaller cluster.
            yield record


def _with_prediction(cell: ScalingCell, record: Record, replays: list[float]) -> Record:
    if not np.isnan(seconds := np.median(replays)):
        return record | {"model_seconds": np.array(seconds)}
    if cell.experiment == "model":
        raise InputError(_UNRECORDED)
    problem = str(record["problem"]) or _UNRECORDED
    return record | {"model_seconds": np.array(seconds), "problem": np.array(problem)}


def _extended(record: Record, latest: Record) -> Record:
    return record | latest | {"seconds": np.append(record.get("seconds", []), latest["seconds"])}


def _machine() -> str:
    return hardware()["processor"]
