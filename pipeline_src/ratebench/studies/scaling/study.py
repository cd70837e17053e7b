"""The `scaling` study: time and memory against rows, and speedup against cores."""

import math
from functools import cached_property

import numpy as np
import pandas as pd

from ratebench.errors import InputError
from ratebench.runtime.cells import Estimate, Store
from ratebench.runtime.needs import USABLE_MEMORY
from ratebench.runtime.progress import progress_bar
from ratebench.runtime.provenance import hardware
from ratebench.studies import costs
from ratebench.studies.interface import Study
from ratebench.studies.scaling import sides, tables
from ratebench.studies.scaling.cells import Batch, counts, plan
from ratebench.studies.scaling.paired import BASELINE, MOST_ROUNDS
from ratebench.studies.scaling.spec import ScalingSpec

MAX_ENTRIES = 1_000_000_000
MAX_TILES_A_SIDE = 200
_CLUSTER_START_SECONDS = 15
_MARGIN = 1.5
_DASK_SETTINGS = {
    # A fit that kills its worker twice is recorded as failed; Dask would try it four times.
    "distributed.scheduler.allowed-failures": 1,
    # A lone worker sends no heartbeat while it fits.
    "distributed.scheduler.worker-ttl": None,
}
# No job should queue for a huge node on the peer's account: where it does not fit, it is skipped.
_LARGEST_PEER_BYTES = 32 * 10**9


class ScalingStudy(Study):
    def __init__(self, spec: ScalingSpec, seed: int) -> None:
        _check(spec)
        self.spec, self._seed = spec, seed

    @cached_property
    def _plans(self) -> dict[int, list[Batch]]:
        return {cores: plan(self.spec, self._seed, cores) for cores in counts(self.spec)}

    @property
    def keys(self) -> list[str]:
        """The keys of the batches on any number of cores, so most stay missing."""
        return list(dict.fromkeys(batch.key for each in self._plans.values() for batch in each))

    def used_keys(self, store: Store) -> list[str]:
        """With the timings that the batches name, and those of a stopped run on this host."""
        here, keys = hardware()["processor"], self.keys
        for batches in self._plans.values():
            for batch in batches:
                keys += [*batch.keys_on(here), *batch.keys_on(_last_processor(batch, store))]
        return keys

    @property
    def timed_workers(self) -> int:
        return max(self.spec.workers)

    @property
    def estimate(self) -> Estimate:
        return _estimate(self._plan_on(self.timed_workers))

    def outlook(self, cores: int, memory: float) -> tuple[list[str], Estimate]:
        batches = self._plan_on(cores)
        return [batch.key for batch in batches for _ in batch.cells], _estimate(batches, memory)

    def compute(self, store: Store) -> None:
        import dask

        from ratebench.runtime import clusters
        from ratebench.studies.scaling.bench import Bench

        batches = self._plan_on(clusters.measurable_workers())
        here = hardware()["processor"] if clusters.workers_are_local() else ""
        processors = {batch: here or _last_processor(batch, store) for batch in batches}
        todo = [batch for batch in batches if store.missing(batch.keys_on(processors[batch]))]
        total = sum(len(batch.cells) for batch in todo)
        with progress_bar("scaling", total, shown=bool(todo)) as advance:
            for batch in batches:
                if batch not in todo:
                    _name_processor(batch, processors[batch], store)
                    continue
                with (
                    dask.config.set(_DASK_SETTINGS),
                    clusters.open_workers(batch.workers) as client,
                ):
                    bench = Bench(client, batch.workers)
                    _name_processor(batch, bench.processor, store)
                    for cell in batch.cells:
                        if store.missing([key := cell.key_on(bench.processor)]):
                            store.put({key: bench.outcome(cell)})
                        advance(1)

    def tabulate(self, store: Store) -> dict[str, pd.DataFrame]:
        """The tables of the complete run that had the most cores."""

        def is_whole(batch: Batch) -> bool:
            return not store.missing(batch.keys_on(_last_processor(batch, store)))

        whole = (cores for cores, batches in self._plans.items() if all(map(is_whole, batches)))
        outcomes = [
            sides.Outcome(cell, processor, sides.split(store.get(cell.key_on(processor))))
            for batch in self._plans[max(whole, default=1)]
            for processor in [_last_processor(batch, store)]
            for cell in batch.cells
        ]
        return tables.tabulate(outcomes)

    def _plan_on(self, cores: int) -> list[Batch]:
        return self._plans[max(count for count in self._plans if count <= cores)]


def _last_processor(batch: Batch, store: Store) -> str:
    return "" if store.missing([batch.key]) else str(store.get(batch.key)["processor"])


def _name_processor(batch: Batch, processor: str, store: Store) -> None:
    if processor != _last_processor(batch, store):
        store.put({batch.key: {"processor": np.array(processor)}})


def _check(study: ScalingSpec) -> None:
    largest = max([*study.sizes, *study.given_sizes.values()])
    if largest * study.dimension > MAX_ENTRIES:
        problem = f"{largest:,} rows of {study.dimension:,} features pass {MAX_ENTRIES:,} numbers"
        raise InputError(f"{problem}; use fewer", ("sizes",))
    if study.chunk_size and largest > MAX_TILES_A_SIDE * study.chunk_size:
        least = -(-largest // MAX_TILES_A_SIDE)
        problem = f"tiles this small would make too many tasks at {largest:,} rows"
        raise InputError(f"{problem}; use {least:,} or more", ("chunk_size",))


def _estimate(batches: list[Batch], room: float = math.inf) -> Estimate:
    """A run's cost with `room` bytes at hand. Cells run in turn, so seconds are elapsed time."""
    seconds, memory, too_large = float(_CLUSTER_START_SECONDS * len(batches)), 0, 0
    for batch in batches:
        for cell in batch.cells:
            if (size := cell.case.fit_bytes) > USABLE_MEMORY * room:
                too_large += 1
                continue
            if cell.case.solver == costs.PEER and size > _LARGEST_PEER_BYTES:
                continue
            fits = sum(1 if side == BASELINE else batch.workers**-0.8 for side in cell.sides)
            each_round = fits * _MARGIN * cell.case.usual_seconds
            undecided = (
                min(cell.budget + each_round, MOST_ROUNDS * each_round) if cell.judged else 0
            )
            seconds += max(cell.repeats * each_round, undecided)
            # Weak cells run only where there are more cores, and with them more memory.
            memory = memory if cell.experiment == "weak" else max(memory, size)
    cells = sum(len(batch.cells) for batch in batches)
    return Estimate(cells, seconds, memory, costs.WORKER_BYTES, too_large)
