"""The `scaling` study: time and memory against rows, and speedup against workers."""

import warnings
from dataclasses import asdict
from pathlib import Path

import dask
import numpy as np
import pandas as pd
from distributed import Client, KilledWorker
from sklearn.exceptions import ConvergenceWarning

from ratebench.errors import InputError
from ratebench.rls.studies import costs, scaling_tables, timing
from ratebench.rls.studies.scaling_cells import SOURCES, Cell, overheads_key, plan
from ratebench.rls.studies.scaling_spec import Study
from ratebench.rls.studies.speedup_model import Overheads, measure_overheads, predict_seconds
from ratebench.runtime.cells import Estimate, Record, Store
from ratebench.runtime.clusters import measurable_workers, open_workers
from ratebench.runtime.progress import progress_bar
from ratebench.runtime.provenance import hardware

TABLE_SOURCES = (*SOURCES, "rls/studies/scaling_*.py")
MAX_ENTRIES = 1_000_000_000
MAX_TILES_A_SIDE = 200
_CLUSTER_START_SECONDS = 15
# A fit that kills its worker twice is recorded as failed; Dask would try it four times.
_ONE_RETRY = {"distributed.scheduler.allowed-failures": 1}
# No job should queue for a huge node on the peer's account: where it does not fit, it is skipped.
_LARGEST_PEER_BYTES = 32 * 10**9


def check(study: Study, seed: int) -> None:
    largest = max(*study.sizes, study.speedup_size or 0)
    if largest * study.dimension > MAX_ENTRIES:
        problem = f"{largest:,} rows of {study.dimension:,} features pass {MAX_ENTRIES:,} numbers"
        raise InputError(f"{problem}; use fewer", ("sizes",))
    if study.chunk_size and largest > MAX_TILES_A_SIDE * study.chunk_size:
        least = -(-largest // MAX_TILES_A_SIDE)
        problem = f"tiles this small would make too many tasks at {largest:,} rows"
        raise InputError(f"{problem}; use {least:,} or more", ("chunk_size",))


def input_files(study: Study) -> list[Path]:
    return []


def cell_keys(study: Study, seed: int) -> list[str]:
    """Cells with more workers than there are cores are listed too, and stay missing."""
    return [overheads_key(), *(cell.key for cell in plan(study, seed))]


def estimate(study: Study) -> Estimate:
    """The seconds are elapsed time, as one cell runs at a time; k workers count as √k."""
    cells = plan(study, 0)
    seconds, memory = float(_CLUSTER_START_SECONDS * len(study.workers)), 0
    for cell in cells:
        case = cell.case
        cpu, size = costs.of_fit(case.solver, case.n, case.dimension, study.centers)
        if case.solver == costs.PEER and size > _LARGEST_PEER_BYTES:
            continue
        seconds += (cell.repeats + 1) * cpu / cell.workers**0.5
        # Weak cells run only where there are more cores, and with them more memory.
        memory = memory if cell.experiment == "weak" else max(memory, size)
    return Estimate(len(cells), seconds, memory, costs.WORKER_BYTES)


def compute(study: Study, seed: int, store: Store) -> None:
    cells, most = plan(study, seed), measurable_workers()
    missing = set(store.missing(cell.key for cell in cells))
    todo = [cell for cell in cells if cell.key in missing and _cluster_size(cell) <= most]
    sizes = {_cluster_size(cell) for cell in todo}
    if not todo and store.missing([overheads_key()]):
        sizes = {1}
    with progress_bar("scaling", len(todo), shown=bool(todo)) as advance:
        # The largest cluster comes first, as transfers between workers are timed on it.
        for size in sorted(sizes, reverse=True):
            with dask.config.set(_ONE_RETRY), open_workers(size) as client:
                if store.missing([overheads_key()]):
                    measured = asdict(measure_overheads(client))
                    store.put({overheads_key(): {k: np.array(v) for k, v in measured.items()}})
                overheads = Overheads(
                    **{k: float(v) for k, v in store.get(overheads_key()).items()}
                )
                machine = np.array(client.submit(_machine).result())
                warm: set[str] = set()
                for cell in (cell for cell in todo if _cluster_size(cell) == size):
                    record = _outcome(cell, client, overheads, warm)
                    store.put({cell.key: record | {"machine": machine}})
                    advance(1)


def _cluster_size(cell: Cell) -> int:
    """A lone worker also serves as the process for all that runs without a cluster."""
    return cell.workers if cell.experiment in ("strong", "weak") else 1


def _machine() -> str:
    return hardware()["processor"]


def _outcome(cell: Cell, client: Client, overheads: Overheads, warm: set[str]) -> Record:
    """A size that does not fit, or that kills its process, is a result too."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The record says so.
            return _measure(cell, client, overheads, warm) | {"status": np.array("ok")}
    except InputError as error:
        status, problem = "skipped", error.problem
    except (KilledWorker, MemoryError):
        status, problem = "failed", "its process crashed or ran out of memory"
        client.wait_for_workers(_cluster_size(cell), timeout=120)
    return {"status": np.array(status), "problem": np.array(problem)}


def _measure(cell: Cell, client: Client, overheads: Overheads, warm: set[str]) -> Record:
    if cell.experiment == "size":
        return client.submit(timing.time_alone, cell.case, cell.repeats, pure=False).result()
    if cell.experiment == "model":
        steps = client.submit(timing.trace_fit, cell.case, cell.workers, pure=False).result()
        return {"seconds": np.array([predict_seconds(steps, overheads)]), "problem": np.array("")}
    record = timing.time_on_cluster(cell.case, cell.repeats, warm_up=cell.case.solver not in warm)
    warm.add(cell.case.solver)
    return record


def tabulate(study: Study, seed: int, store: Store) -> dict[str, pd.DataFrame | bytes]:
    cells = plan(study, seed)
    unmeasured = set(store.missing(cell.key for cell in cells if _cluster_size(cell) > 1))
    records = {cell: store.get(cell.key) for cell in cells if cell.key not in unmeasured}
    return dict(scaling_tables.tabulate(cells, records, store.get(overheads_key())))
