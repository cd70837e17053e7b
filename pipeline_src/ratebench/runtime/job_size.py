"""The cores and memory that a job for workers asks for, whatever a site's jobqueue.yaml says.

dask-jobqueue lets the site's sizes into the job's header, and still starts our number of workers.
"""

import math
import re
from typing import Any

from dask.utils import parse_bytes

_PBS_SIZE = re.compile(r"(select|nodes|ppn|ncpus|mpiprocs|ompthreads|p?mem)=.*")
_SGE_MEMORY = re.compile(r".*mem.*|[hs]_(rss|data)")


def size_options(kind: str, workers: int, memory: str, site_resources: str) -> dict[str, Any]:
    """The arguments of a dask-jobqueue job. `site_resources` is the site's `resource-spec`."""
    megabytes = math.ceil(parse_bytes(memory) / 1e6)
    requests = [each.strip() for each in site_resources.split(",") if each.strip()]
    own: dict[str, Any]
    match kind:
        case "slurm":
            own = {"job_cpu": workers, "job_mem": f"{megabytes}M"}
        case "lsf":
            own = {"ncpus": workers}  # Its memory is among our own directives.
        case "pbs":
            own = {"resource_spec": _for_pbs(requests, workers, megabytes)}
        case _:
            per_slot = math.ceil(megabytes / workers)
            own = {"resource_spec": ",".join(_for_sge(each, per_slot) for each in requests) or None}
    return {"cores": workers, "processes": workers, **own}


def _for_pbs(requests: list[str], workers: int, megabytes: int) -> str:
    """One chunk of our size, with the site's other wishes, such as a model of processor."""
    chunk = next((each for each in requests if each.startswith("select=")), "").partition("+")[0]
    wishes = [part for part in chunk.split(":") if part and not _PBS_SIZE.fullmatch(part)]
    select = ":".join([f"select=1:ncpus={workers}:mem={megabytes}MB", *wishes])
    return ",".join([select, *(each for each in requests if not _PBS_SIZE.fullmatch(each))])


def _for_sge(request: str, megabytes: int) -> str:
    """Sites name their own memory resources, so the site's name is kept with our amount."""
    name, _, amount = request.partition("=")
    # A process maps far more than it uses, so a site's larger limit on virtual memory stays.
    if not _SGE_MEMORY.fullmatch(name) or (
        "vmem" in name and parse_bytes(amount) > megabytes * 1e6
    ):
        return request
    return f"{name}={megabytes}M"
