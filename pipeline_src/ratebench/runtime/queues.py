"""Dask workers as batch jobs on Slurm, PBS, SGE or LSF."""

import math
import shlex
import sys
from pathlib import Path
from typing import Any

import dask_jobqueue
import psutil
from dask_jobqueue.core import JobQueueCluster

from ratebench.errors import InputError, suggest
from ratebench.runtime.cells import Estimate
from ratebench.runtime.cluster_spec import Queue
from ratebench.runtime.needs import requested_bytes, requested_minutes

# Dask's status pages bind every interface unless told otherwise, even under TLS.
LOOPBACK_ANY_PORT = "127.0.0.1:0"

_CLUSTERS = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "sge": dask_jobqueue.SGECluster,
    "lsf": dask_jobqueue.LSFCluster,
}
_EXCLUSIVE = {
    "slurm": "--exclusive",
    "pbs": "-l place=excl",
    "sge": "-l exclusive=true",
    "lsf": "-x",
}


def queue_cluster(spec: Queue, estimate: Estimate, logs: Path, exclusive: bool) -> JobQueueCluster:
    """A scheduler in this process, with no job submitted yet."""
    interfaces = psutil.net_if_addrs()
    if spec.interface and spec.interface not in interfaces:
        problem = f"this host has no interface '{spec.interface}'"
        raise InputError(
            f"{problem}; {suggest(spec.interface, interfaces)}", ("cluster", "interface")
        )
    return _CLUSTERS[spec.kind](
        **job_options(spec, estimate, logs, exclusive),
        interface=spec.interface,
        security=spec.tls or None,
        # The workers' keys wait here, readable by their owner alone, until the cluster closes.
        shared_temp_directory=str(logs.absolute()),
        scheduler_options={"dashboard": False, "dashboard_address": LOOPBACK_ANY_PORT},
    )


def submit_workers(cluster: JobQueueCluster, workers: int, per_job: int) -> None:
    """Submit full jobs, and one with fewer workers for any remainder."""
    options = cluster.new_spec["options"]
    # dask-jobqueue joins a worker's arguments with spaces, and the keys' paths are among them.
    if security := options["security"]:
        for name in ("tls_ca_file", "tls_worker_cert", "tls_worker_key"):
            setattr(security, name, shlex.quote(getattr(security, name)))
    for first in range(0, workers, per_job):
        count = min(per_job, workers - first)
        job = {"cls": cluster.job_cls, "options": options | {"cores": count, "processes": count}}
        cluster.worker_spec[f"ratebench-{first}"] = job
    cluster.scale(jobs=len(cluster.worker_spec))


def job_options(spec: Queue, estimate: Estimate, logs: Path, exclusive: bool) -> dict[str, Any]:
    """The arguments of a dask-jobqueue job."""
    # A timing study also runs whole on one worker.
    jobs, workers = (1, 1) if exclusive else (spec.jobs, spec.jobs * spec.cores)
    estimated_gb = requested_bytes(estimate, jobs * spec.cores) / jobs / 1e9
    megabytes = math.ceil(1000 * (spec.memory_gb or estimated_gb))
    hours, minutes = divmod(spec.minutes or requested_minutes(estimate, workers), 60)
    directives = [_EXCLUSIVE[spec.kind]] * exclusive + spec.directives
    options: dict[str, Any] = {
        "job_name": "ratebench",
        "cores": spec.cores,
        "processes": spec.cores,
        "memory": f"{megabytes}MB",
        "walltime": f"{hours:02}:{minutes:02}" + ("" if spec.kind == "lsf" else ":00"),
        "queue": spec.partition,
        "account" if spec.kind in ("slurm", "pbs") else "project": spec.account,
        "python": shlex.quote(sys.executable),
        "worker_extra_args": ["--no-dashboard", "--dashboard-address", LOOPBACK_ANY_PORT],
        "job_script_prologue": [
            f"cd {shlex.quote(str(Path.cwd()))}",
            # Not a header directive, since each system has its own way of quoting a path there.
            f'exec > {shlex.quote(str(logs.absolute()))}/"worker-$(hostname)-$$.log" 2>&1',
        ],
    }
    if spec.kind == "sge":
        # dask-jobqueue asks SGE for neither cores nor memory. SGE counts memory per slot.
        options["resource_spec"] = f"h_vmem={math.ceil(megabytes / spec.cores)}M"
        if spec.cores > 1 and not any(line.startswith("-pe ") for line in directives):
            directives.append(f"-pe smp {spec.cores}")
    return options | {"job_extra_directives": _quiet(spec.kind) + directives}


def _quiet(kind: str) -> list[str]:
    """Directives that keep a batch system's own, empty, output files out of the user's folder."""
    return {
        "slurm": ["-o /dev/null"],
        "pbs": ["-j oe", "-o /dev/null"],
        "sge": ["-S /bin/bash", "-o /dev/null"],
        "lsf": ["-o /dev/null"],
    }[kind]
