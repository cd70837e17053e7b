"""The cores, memory and time that each job asks for, scaled to its study.

Snakemake passes each method the arguments that it names. `attempt` counts from 1 under --retries.
"""

import math
from functools import cached_property
from typing import Any

from ratebench.cli.run import WorkflowRun
from ratebench.config import Config
from ratebench.jobs.snapshot import PlannedStudy
from ratebench.runtime.needs import (
    MOST_DRAWING_CORES,
    PROCESS_BYTES,
    requested_bytes,
    requested_minutes,
)

# A worker is worth its start on this host for a second of work, and a longer wait in a queue for
# two minutes of it.
_SECONDS_PER_LOCAL_WORKER = 1
_SECONDS_PER_QUEUED_WORKER = 120
_TABLE_BYTES_PER_CELL = 30_000
_CELLS_PER_MINUTE = 5_000
_SHARE_OF_NODE_MEMORY = 0.9
_MOST_CONTINUATIONS = 100
_EVERY_CORE = 1_000_000
"""Snakemake cuts a job's threads down to --cores."""


class Requests:
    def __init__(self, run: WorkflowRun, config: Config, studies: dict[str, PlannedStudy]) -> None:
        self._options, self._node, self._is_job = run.options, run.node, run.is_joined
        self._cluster, self._studies = config.cluster, studies
        self._in_a_queue = run.options.in_a_queue
        self.drawing_cores = 1 if self._in_a_queue else min(run.options.cores, MOST_DRAWING_CORES)

    def threads(self, wildcards: Any) -> int:
        return self._threads(self._studies[wildcards.study])

    def _threads(self, study: PlannedStudy) -> int:
        if study.is_timing and not self._in_a_queue:
            return _EVERY_CORE  # so that no other job runs beside it
        if study.is_timing and self._cluster.kind in ("local", "existing"):
            wanted = study.timed_workers
        elif self._cluster.kind == "local" and not study.is_brief:
            seconds = _SECONDS_PER_QUEUED_WORKER if self._in_a_queue else _SECONDS_PER_LOCAL_WORKER
            wanted = max(1, math.ceil(study.estimate.cpu_seconds / seconds))
        else:
            return 1  # the workers are elsewhere, or not worth their start
        if not self._in_a_queue:
            return min(wanted, self._options.cores)
        return int(min(wanted, self._options.max_threads or self._node.cores))

    def cores(self, wildcards: Any, threads: int, rulename: str) -> int:
        """The job's cores. In a queue `threads` will not do, as the login node's cores cap it."""
        if not self._in_a_queue:
            return threads
        return self._options.set_threads.get(rulename) or self.threads(wildcards)

    def compute_mb(self, wildcards: Any, threads: int, rulename: str, attempt: int) -> int:
        workers = self.cores(wildcards, threads, rulename)
        needed = requested_bytes(self._studies[wildcards.study].estimate, workers)
        # An attempt that only continues a long study needs no more than the last.
        return self._megabytes(
            (1 if self.continuations else attempt) * (needed + 2 * PROCESS_BYTES)
        )

    def compute_minutes(self, wildcards: Any, threads: int, rulename: str, attempt: int) -> int:
        study, workers = self._studies[wildcards.study], self.cores(wildcards, threads, rulename)
        return self._minutes(attempt * self._wanted_minutes(study, workers))

    @cached_property
    def continuations(self) -> int | None:
        """How often a job is started again, if a study may need longer than one job is given."""
        if not self._in_a_queue or self._is_job:
            return None
        wanted = (
            self._wanted_minutes(each, self._threads(each)) for each in self._studies.values()
        )
        jobs = max(math.ceil(minutes / self._minutes(minutes)) for minutes in wanted)
        return min(jobs - 1, _MOST_CONTINUATIONS) or None

    def _wanted_minutes(self, study: PlannedStudy, workers: int) -> int:
        waiting = math.ceil(getattr(self._cluster, "timeout", 0) / 60)
        return requested_minutes(study.estimate, 1 if study.is_timing else workers) + waiting

    def _minutes(self, wanted: int) -> int:
        return int(min(wanted, self._cluster.max_minutes or self._node.minutes))

    def tables_mb(self, wildcards: Any, attempt: int) -> int:
        needed = 4 * PROCESS_BYTES + self._cells(wildcards) * _TABLE_BYTES_PER_CELL
        return self._megabytes(attempt * needed)

    def tables_minutes(self, wildcards: Any, attempt: int) -> int:
        return self._minutes(attempt * (15 + self._cells(wildcards) // _CELLS_PER_MINUTE))

    def _cells(self, wildcards: Any) -> int:
        """The cells of the job's study, or of all studies if it has none."""
        names = [wildcards.study] if wildcards else self._studies
        return sum(self._studies[name].estimate.cells for name in names)

    def _megabytes(self, needed_bytes: int) -> int:
        return math.ceil(min(needed_bytes / 1e6, _SHARE_OF_NODE_MEMORY * self._node.megabytes))
