"""The `scaling` study: time and memory against rows, and speedup against workers."""

import math
from itertools import groupby

import pandas as pd

from ratebench.errors import InputError
from ratebench.runtime.cells import Estimate, Store
from ratebench.runtime.needs import USABLE_MEMORY
from ratebench.runtime.progress import progress_bar
from ratebench.studies import costs
from ratebench.studies.interface import Study
from ratebench.studies.scaling import tables
from ratebench.studies.scaling.cells import ScalingCell, counts, overheads_key, plan
from ratebench.studies.scaling.spec import ScalingSpec

MAX_ENTRIES = 1_000_000_000
MAX_TILES_A_SIDE = 200
_CLUSTER_START_SECONDS = 15
_MARGIN = 1.5
# A fit that kills its worker twice is recorded as failed; Dask would try it four times.
_ONE_RETRY = {"distributed.scheduler.allowed-failures": 1}
# No job should queue for a huge node on the peer's account: where it does not fit, it is skipped.
_LARGEST_PEER_BYTES = 32 * 10**9


class ScalingStudy(Study):
    def __init__(self, spec: ScalingSpec, seed: int) -> None:
        _check(spec)
        self.spec, self.seed = spec, seed

    @property
    def keys(self) -> list[str]:
        """The keys of a run on any number of cores, so most stay missing."""
        keys = (key for cores in counts(self.spec) for key in self._keys_on(cores))
        return list(dict.fromkeys(keys))

    @property
    def timed_workers(self) -> int:
        return max(self.spec.workers)

    @property
    def estimate(self) -> Estimate:
        return _estimate(self.spec, self.timed_workers)

    def outlook(self, cores: int, memory: float) -> tuple[list[str], Estimate]:
        return self._keys_on(cores), _estimate(self.spec, cores, memory)

    def compute(self, store: Store) -> None:
        import dask

        from ratebench.runtime.clusters import measurable_workers, open_workers
        from ratebench.studies.scaling.bench import Bench

        cells = plan(self.spec, self.seed, measurable_workers())
        missing = set(store.missing(cell.key for cell in cells))
        todo = [cell for cell in cells if cell.key in missing]
        largest = max(cell.cores for cell in cells)
        with progress_bar("scaling", len(todo), shown=bool(todo)) as advance:
            for size in sorted({cell.cores for cell in cells}, reverse=True):
                wanted = any(_runs_on(cell, size, largest) for cell in todo)
                if not (wanted or store.missing([overheads_key()])):
                    continue
                with dask.config.set(_ONE_RETRY), open_workers(size) as client:
                    bench = Bench(client, size, store)
                    here = [c for c in todo if _runs_on(c, size, largest) or bench.has_room_for(c)]
                    for _, group in groupby(sorted(here, key=_order), key=_comparison):
                        store.put(records := bench.outcomes(list(group)))
                        advance(len(records))
                    todo = [cell for cell in todo if cell not in here]

    def tabulate(self, store: Store) -> dict[str, pd.DataFrame]:
        """The tables of the complete run that had the most cores."""
        whole = (cores for cores in counts(self.spec) if not store.missing(self._keys_on(cores)))
        cells = plan(self.spec, self.seed, max(whole, default=1))
        records = {cell: store.get(cell.key) for cell in cells}
        return tables.tabulate(records, store.get(overheads_key()))

    def _keys_on(self, cores: int) -> list[str]:
        return [overheads_key(), *(cell.key for cell in plan(self.spec, self.seed, cores))]


def _check(study: ScalingSpec) -> None:
    largest = max(*study.sizes, study.speedup_size or 0)
    if largest * study.dimension > MAX_ENTRIES:
        problem = f"{largest:,} rows of {study.dimension:,} features pass {MAX_ENTRIES:,} numbers"
        raise InputError(f"{problem}; use fewer", ("sizes",))
    if study.chunk_size and largest > MAX_TILES_A_SIDE * study.chunk_size:
        least = -(-largest // MAX_TILES_A_SIDE)
        problem = f"tiles this small would make too many tasks at {largest:,} rows"
        raise InputError(f"{problem}; use {least:,} or more", ("chunk_size",))


def _estimate(study: ScalingSpec, cores: int, room: float = math.inf) -> Estimate:
    """A run's cost with `room` bytes at hand. Cells run in turn, so seconds are elapsed time."""
    cells = plan(study, 0, cores)
    sizes = {cell.cores for cell in cells}
    seconds, memory, too_large = float(_CLUSTER_START_SECONDS * len(sizes)), 0, 0
    for cell in cells:
        problem = cell.case.solver, cell.case.n, cell.case.dimension, study.centers
        size = costs.fit_bytes(*problem)
        if size > USABLE_MEMORY * room:
            too_large += 1
            continue
        if cell.case.solver == costs.PEER and size > _LARGEST_PEER_BYTES:
            continue
        workers = max(sizes) if cell.experiment == "model" else cell.workers
        fits = cell.repeats + (cell.experiment == "size")
        seconds += fits * _MARGIN * costs.usual_seconds(*problem) / workers**0.8
        # Weak cells run only where there are more cores, and with them more memory.
        memory = memory if cell.experiment == "weak" else max(memory, size)
    return Estimate(len(cells), seconds, memory, costs.WORKER_BYTES, too_large)


def _runs_on(cell: ScalingCell, size: int, largest: int) -> bool:
    """Whether a cluster of this size times the cell. A lone worker also stands for a process."""
    return size == (largest if cell.experiment == "model" else cell.workers)


def _order(cell: ScalingCell) -> tuple[int, str, int]:
    return cell.case.n, cell.case.solver, cell.workers


def _comparison(cell: ScalingCell) -> tuple[object, bool]:
    """A key that groups the cells whose times are compared in a measured speedup."""
    return cell.case, cell.experiment == "model"
