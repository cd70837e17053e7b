"""Dask workers as batch jobs on Slurm, PBS, SGE or LSF."""

import math
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
import dask_jobqueue
import psutil
from dask_jobqueue.core import JobQueueCluster
from dask_jobqueue.lsf import LSFJob
from distributed import Security

from ratebench.errors import InputError, RunError, suggest
from ratebench.runtime.cells import Estimate
from ratebench.runtime.cluster_spec import Queue
from ratebench.runtime.job_size import size_options
from ratebench.runtime.limits import USUAL_MINUTES, slurm_limits
from ratebench.runtime.needs import requested_bytes, requested_minutes

# Dask's status pages bind every interface unless told otherwise, even under TLS.
LOOPBACK_ANY_PORT = "127.0.0.1:0"


class _LsfJob(LSFJob):
    """dask-jobqueue's own way to pipe the script to bsub discards the reason for a refusal."""

    submit_command = "sh -c 'bsub < \"$0\"'"


_CLUSTERS = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "sge": dask_jobqueue.SGECluster,
    "lsf": dask_jobqueue.LSFCluster,
}
_EXCLUSIVE = {
    "slurm": "--exclusive",
    "pbs": "-l place=exclhost",
    "sge": "-l exclusive=true",
    "lsf": "-x",
}


@contextmanager
def temporary_keys(shared_folder: Path) -> Iterator[Security]:
    """TLS keys for one cluster, in a folder that only their owner can read."""
    made = Security.temporary()
    with TemporaryDirectory(prefix=".keys-", dir=shared_folder.absolute()) as folder:
        cert, key = Path(folder, "cert.pem"), Path(folder, "key.pem")
        cert.write_text(made.tls_worker_cert)
        key.write_text(made.tls_worker_key)
        yield _security(str(cert), str(key))


def queue_cluster(spec: Queue, options: dict[str, Any], keys: Security | None) -> JobQueueCluster:
    """A scheduler in this process, with no job submitted yet."""
    if spec.interface and spec.interface not in (interfaces := psutil.net_if_addrs()):
        problem = f"this host has no '{spec.interface}'; {suggest(spec.interface, interfaces)}"
        raise InputError(problem, ("cluster", "interface"))
    if spec.kind == "lsf" and _of_site(spec, "use-stdin"):
        options = options | {"job_cls": _LsfJob, "use_stdin": False}
    status_page = {"dashboard": False, "dashboard_address": LOOPBACK_ANY_PORT}
    return _CLUSTERS[spec.kind](
        **options,
        interface=spec.interface,
        security=keys,
        scheduler_options=dict(_of_site(spec, "scheduler-options")) | status_page,
    )


def submit_workers(cluster: JobQueueCluster, spec: Queue, workers: int) -> None:
    """Submit full jobs, and one with fewer workers for any remainder."""
    options = dict(cluster.new_spec["options"])
    if keys := options["security"]:
        # dask-jobqueue joins a worker's arguments with spaces, these paths among them.
        options["security"] = _security(*map(shlex.quote, (keys.tls_ca_file, keys.tls_worker_key)))
    site_resources = _of_site(spec, "resource-spec") or ""
    for first in range(0, workers, spec.cores):
        count = min(spec.cores, workers - first)
        size = size_options(spec.kind, count, options["memory"], site_resources)
        job = {"cls": cluster.job_cls, "options": options | size}
        cluster.worker_spec[f"ratebench-{first}"] = job

    async def submit() -> None:
        await cluster  # unlike `scale`, this passes a refusal on

    try:
        cluster.sync(submit)
    except RuntimeError as error:
        reason = str(error).partition("stdout:")[2].replace("stderr:", "").strip() or error
        raise RunError(
            f"{spec.kind} refused a job for workers; check `cluster`:\n{reason}"
        ) from error


def job_minutes(spec: Queue, estimate: Estimate, timing: bool) -> int:
    """The time limit of a job for workers. A timing study also runs whole on one worker."""
    wanted = spec.minutes or requested_minutes(estimate, 1 if timing else spec.jobs * spec.cores)
    if spec.max_minutes:
        return min(wanted, spec.max_minutes)
    if spec.kind == "slurm":
        return int(
            min(wanted, slurm_limits(spec.partition or _of_site(spec, "queue") or "").minutes)
        )
    return spec.minutes or min(wanted, USUAL_MINUTES)


def _of_site(spec: Queue, *keys: str) -> Any:
    """A setting from the site's jobqueue.yaml, under the first of its names that is there."""
    values = (dask.config.get(f"jobqueue.{spec.kind}.{key}", None) for key in keys)
    return next(filter(None, values), [])


def job_options(spec: Queue, estimate: Estimate, logs: Path, timing: bool) -> dict[str, Any]:
    """The arguments of a dask-jobqueue job. Lists add to those of the site's jobqueue.yaml."""
    jobs = 1 if timing else spec.jobs
    estimated_gb = requested_bytes(estimate, jobs * spec.cores) / jobs / 1e9
    megabytes = math.ceil(1000 * (spec.memory_gb or estimated_gb))
    hours, minutes = divmod(job_minutes(spec, estimate, timing), 60)
    given = [*_of_site(spec, "job-extra-directives", "job-extra"), *spec.directives]
    directives = [*_directives(spec, megabytes, given), *[_EXCLUSIVE[spec.kind]] * timing, *given]
    skipped = ["#BSUB -M ", *_of_site(spec, "job-directives-skip", "header-skip")]  # -M has no unit
    if any(line.startswith("--mem-per-") for line in directives):
        skipped.append("--mem=")  # Slurm takes only one of them.
    return {
        "job_name": "ratebench",
        "cores": spec.cores,
        "processes": spec.cores,
        "memory": f"{megabytes}MB",
        "walltime": f"{hours:02}:{minutes:02}" + ("" if spec.kind == "lsf" else ":00"),
        "queue": spec.partition,
        "account" if spec.kind in ("slurm", "pbs") else "project": spec.account,
        "job_directives_skip": skipped,
        "job_extra_directives": directives,
        "job_script_prologue": [
            f"cd {shlex.quote(str(Path.cwd()))}",
            # Not a directive, since each system has its own way of quoting a path there.
            f'exec > {shlex.quote(str(logs.absolute()))}/"worker-$(hostname)-$$.log" 2>&1',
            *_of_site(spec, "job-script-prologue", "env-extra"),
        ],
        "python": f"{shlex.quote(sys.executable)} -P",
        "worker_extra_args": [
            *_of_site(spec, "worker-extra-args", "extra"),
            "--no-dashboard",
            "--dashboard-address",
            LOOPBACK_ANY_PORT,
        ],
    }


def _directives(spec: Queue, megabytes: int, given: list[str]) -> list[str]:
    """What dask-jobqueue leaves out of the header."""
    directives = ["-o /dev/null"]  # the script keeps its own log
    if spec.memory_per_cpu and not any(line.startswith("--mem") for line in given):
        directives.append(f"--mem-per-cpu={math.ceil(megabytes / spec.cores)}M")
    if spec.kind == "pbs":
        directives += ["-j oe", "-V"]
    if spec.kind == "sge":
        directives += ["-S /bin/bash", "-V", f"-l mem_free={math.ceil(megabytes / spec.cores)}M"]
        if spec.cores > 1 and not any(line.startswith("-pe ") for line in given):
            directives.append(f"-pe smp {spec.cores}")
    if spec.kind == "lsf":
        directives += [f"-M {megabytes}MB", f'-R "rusage[mem={megabytes}MB/job]"']
    return directives


def _security(cert: str, key: str) -> Security:
    """One self-signed certificate serves every role, and as their authority."""
    files = {
        f"tls_{role}_{part}": path
        for role in ("client", "scheduler", "worker")
        for part, path in (("cert", cert), ("key", key))
    }
    return Security(require_encryption=True, tls_ca_file=cert, **files)
