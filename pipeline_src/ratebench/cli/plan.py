"""What the rules need to know: the checked config, what reruns a job, and what a job asks for."""

import json
import math
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from dask.system import cpu_count
from snakemake.utils import update_config
from snakemake.workflow import Workflow

from ratebench.config import parse_config
from ratebench.config_file import read_config
from ratebench.errors import InputError, RunError
from ratebench.jobs.studies import checked_studies, store_directory, studies_of
from ratebench.runtime.cluster_spec import Local
from ratebench.runtime.files import write_atomically
from ratebench.runtime.keys import digest, source_digest
from ratebench.runtime.needs import PROCESS_BYTES, requested_bytes, requested_minutes
from ratebench.runtime.provenance import COMMAND_VARIABLE

STATE = Path(".snakemake/ratebench")

# A worker is worth its start on this host for a second of work, and a longer wait in a queue for
# two minutes of it.
_SECONDS_PER_LOCAL_WORKER = 1
_SECONDS_PER_QUEUED_WORKER = 120
_DEFAULT_NODE_CORES = 16
_TABLE_BYTES_PER_CELL = 30_000
_CELLS_PER_MINUTE = 5_000


def snapshot(settings: dict[str, Any]) -> Path:
    """The settings in a file of their own, which later edits to the config cannot change."""
    text = json.dumps(settings, default=str)
    path = STATE / f"{digest(text)}.json"
    with write_atomically(path) as file:
        file.write(text.encode())
    return path


class Plan:
    def __init__(self, workflow: Workflow, given: dict[str, Any]) -> None:
        """Validate the whole config. `given` is Snakemake's reading of it."""
        self._workflow = workflow
        try:
            settings = given if workflow.modifier.skip_configfile else self._read_settings()
            self._snapshot = snapshot(settings)
            self.config = parse_config(json.loads(self._snapshot.read_bytes()))
            # On a cluster each job parses the workflow again, after the checks have passed.
            self.studies = (checked_studies if workflow.is_main_process else studies_of)(
                self.config
            )
        except (InputError, RunError) as error:
            sys.exit(f"error: {error}")
        self._local_cores = min(workflow.resource_settings.cores or cpu_count(), cpu_count())
        if workflow.is_main_process:
            os.environ[COMMAND_VARIABLE] = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        self.store = store_directory(self.config)
        self.tables = self.config.output / "tables"
        self.logs = self.config.output / "logs"

    def _read_settings(self) -> dict[str, Any]:
        """Read the files again: Snakemake's reading has lost repeated keys and misread values."""
        settings: dict[str, Any] = {}
        for path in self._workflow.configfiles:
            update_config(settings, read_config(Path(path)))
        update_config(settings, self._workflow.config_settings.config)
        return settings

    def command(self, wildcards: Any, threads: int) -> str:
        """How a rule starts its job. A parameter that takes `threads` never causes a rerun."""
        arguments = ["--config", str(self._snapshot), "--parent", str(os.getpid())]
        return shlex.join(["exec", sys.executable, "-P", "-m", "ratebench.jobs", *arguments])

    def input_files(self, wildcards: Any) -> list[str]:
        return [str(path) for path in self.studies[wildcards.study].input_files]

    def marker(self, wildcards: Any) -> str:
        suffix = "measured" if self.studies[wildcards.study].is_timing else "computed"
        return str(self.store / f"{wildcards.study}.{suffix}")

    # Snakemake sees neither the config nor imported code, so digests of both go into `params`.

    def study_fingerprint(self, wildcards: Any) -> str:
        study = self.studies[wildcards.study]
        if not study.is_timing:
            return study.fingerprint
        cluster = self.config.cluster.model_dump_json()
        return digest(study.fingerprint, cluster, self._local_cores)

    def claims_fingerprint(self, wildcards: Any) -> str:
        labels = [study.label for study in self.studies.values()]
        return digest(labels, source_digest("report/claims/**/*"))

    def report_fingerprint(self, wildcards: Any) -> str:
        return digest(self.config.model_dump_json(), source_digest("report/**/*"))

    # Resources. Each retry (--retries) asks for more memory and time.

    @property
    def _in_a_queue(self) -> bool:
        return self._workflow.non_local_exec or self._workflow.remote_exec

    def threads(self, wildcards: Any) -> int:
        study = self.studies[wildcards.study]
        if study.is_timing and not self._in_a_queue:
            return self._workflow.cores  # so that no other job runs beside it
        if study.is_timing and self.config.cluster.kind in ("local", "existing"):
            wanted = max(study.spec.model_dump()["workers"])
        elif isinstance(self.config.cluster, Local):
            seconds = _SECONDS_PER_QUEUED_WORKER if self._in_a_queue else _SECONDS_PER_LOCAL_WORKER
            wanted = max(1, math.ceil(study.estimate.cpu_seconds / seconds))
        else:
            return 1  # the workers are elsewhere
        node = self._workflow.resource_settings.max_threads or _DEFAULT_NODE_CORES
        return min(wanted, node if self._in_a_queue else self._local_cores)

    def cores(self, wildcards: Any, threads: int) -> int:
        """Not `threads` in a queue, as `--cores all` caps that at the login node's cores."""
        if not self._in_a_queue or self._workflow.resource_settings.overwrite_threads:
            return threads
        return self.threads(wildcards)

    def timing_cores(self, wildcards: Any, threads: int) -> str:
        """In a queue a timing job has its node to itself, and uses all of it."""
        return "" if self._in_a_queue else f"--cores {threads}"

    def compute_mb(self, wildcards: Any, threads: int, attempt: int) -> int:
        estimate = self.studies[wildcards.study].estimate
        needed = requested_bytes(estimate, self.cores(wildcards, threads))
        return attempt * math.ceil((needed + 2 * PROCESS_BYTES) / 1e6)

    def compute_minutes(self, wildcards: Any, threads: int, attempt: int) -> int:
        study = self.studies[wildcards.study]
        workers = 1 if study.is_timing else self.cores(wildcards, threads)
        waiting = math.ceil(getattr(self.config.cluster, "timeout", 0) / 60)
        return attempt * requested_minutes(study.estimate, workers) + waiting

    def tables_mb(self, wildcards: Any, attempt: int) -> int:
        needed = 4 * PROCESS_BYTES + self._cells(wildcards) * _TABLE_BYTES_PER_CELL
        return attempt * math.ceil(needed / 1e6)

    def tables_minutes(self, wildcards: Any, attempt: int) -> int:
        return attempt * (15 + self._cells(wildcards) // _CELLS_PER_MINUTE)

    def _cells(self, wildcards: Any) -> int:
        """Of the job's study, or of all studies if it has none."""
        names = [wildcards.study] if wildcards else self.studies
        return sum(self.studies[name].estimate.cells for name in names)
