"""The cores, memory and time that each job asks for, scaled to its study.

Snakemake passes each method the arguments that it names. `attempt` counts from 1 under --retries.
"""

import math
import os
import subprocess
from functools import cached_property
from typing import Any, NamedTuple

from dask.system import cpu_count
from snakemake.workflow import Workflow

from ratebench.config import Config
from ratebench.jobs.studies import Study
from ratebench.runtime.needs import PROCESS_BYTES, requested_bytes, requested_minutes

# A worker is worth its start on this host for a second of work, and a longer wait in a queue for
# two minutes of it.
_SECONDS_PER_LOCAL_WORKER = 1
_SECONDS_PER_QUEUED_WORKER = 120
_TABLE_BYTES_PER_CELL = 30_000
_CELLS_PER_MINUTE = 5_000
_USABLE_MEMORY = 0.9


class Node(NamedTuple):
    cores: float = math.inf
    megabytes: float = math.inf


class Requests:
    def __init__(self, workflow: Workflow, config: Config, studies: dict[str, Study]) -> None:
        self._workflow, self._cluster, self._studies = workflow, config.cluster, studies
        self.local_cores = min(workflow.resource_settings.cores or cpu_count(), cpu_count())

    def threads(self, wildcards: Any) -> int:
        study = self._studies[wildcards.study]
        if study.is_timing and not self._in_a_queue:
            return self._workflow.cores  # so that no other job runs beside it
        if study.is_timing and self._cluster.kind in ("local", "existing"):
            wanted = max(study.spec.model_dump()["workers"])
        elif self._cluster.kind == "local":
            seconds = _SECONDS_PER_QUEUED_WORKER if self._in_a_queue else _SECONDS_PER_LOCAL_WORKER
            wanted = max(1, math.ceil(study.estimate.cpu_seconds / seconds))
        else:
            return 1  # the workers are elsewhere
        if not self._in_a_queue:
            return min(wanted, self.local_cores)
        return int(min(wanted, self._workflow.resource_settings.max_threads or self._node.cores))

    def cores(self, wildcards: Any, threads: int, rulename: str) -> int:
        """Not `threads` in a queue, as `--cores all` caps that at the login node's cores."""
        if not self._in_a_queue:
            return threads
        if self._workflow.remote_exec and (granted := os.environ.get("SLURM_CPUS_PER_TASK")):
            return int(granted)  # Snakemake asks again once the job is on its node
        if (asked := self._workflow.resource_settings.overwrite_threads.get(rulename)) is None:
            return self.threads(wildcards)
        return int(asked.raw) if str(asked.raw).isdecimal() else threads

    def timing_cores(self, wildcards: Any, threads: int) -> str:
        """In a queue a timing job has its node to itself, and uses all of it."""
        return "" if self._in_a_queue else f"--cores {threads}"

    def compute_mb(self, wildcards: Any, threads: int, rulename: str, attempt: int) -> int:
        workers = self.cores(wildcards, threads, rulename)
        needed = requested_bytes(self._studies[wildcards.study].estimate, workers)
        return self._megabytes(attempt * (needed + 2 * PROCESS_BYTES))

    def compute_minutes(self, wildcards: Any, threads: int, rulename: str, attempt: int) -> int:
        study = self._studies[wildcards.study]
        workers = 1 if study.is_timing else self.cores(wildcards, threads, rulename)
        waiting = math.ceil(getattr(self._cluster, "timeout", 0) / 60)
        return attempt * requested_minutes(study.estimate, workers) + waiting

    def tables_mb(self, wildcards: Any, attempt: int) -> int:
        needed = 4 * PROCESS_BYTES + self._cells(wildcards) * _TABLE_BYTES_PER_CELL
        return self._megabytes(attempt * needed)

    def tables_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (15 + self._cells(wildcards) // _CELLS_PER_MINUTE)

    def _cells(self, wildcards: Any) -> int:
        """Of the job's study, or of all studies if it has none."""
        names = [wildcards.study] if wildcards else self._studies
        return sum(self._studies[name].estimate.cells for name in names)

    def _megabytes(self, needed_bytes: int) -> int:
        return math.ceil(min(needed_bytes / 1e6, _USABLE_MEMORY * self._node.megabytes))

    @property
    def _in_a_queue(self) -> bool:
        return self._workflow.non_local_exec or self._workflow.remote_exec

    @property
    def _node(self) -> Node:
        """Slurm refuses a job that is larger than its nodes, or leaves it waiting for ever."""
        plugin = self._workflow.executor_plugin
        return self._smallest_slurm_node if plugin and plugin.name == "slurm" else Node()

    @cached_property
    def _smallest_slurm_node(self) -> Node:
        defaults = self._workflow.resource_settings.default_resources
        chosen = str((defaults and defaults.get("slurm_partition").raw) or "").strip("'\"")
        command = ["sinfo", "--noheader", "--exact", "--format=%P %c %m"]
        lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
        nodes = [
            Node(int(cores), int(megabytes))
            for partition, cores, megabytes in map(str.split, lines)
            # sinfo marks the default partition with a star.
            if (partition.rstrip("*") in chosen.split(",") if chosen else "*" in partition)
        ]
        return Node(*map(min, zip(*nodes, strict=True)))
