"""From a study's estimate to the workers that fit a host, and to what it asks of a batch system."""

import math

from ratebench.runtime.cells import Estimate

PROCESS_BYTES = 500 * 10**6
"""A Python process that has loaded the numerical libraries and compiled a kernel."""

USABLE_MEMORY = 0.8
"""Dask pauses a worker at this fraction of its limit."""

MOST_DRAWING_CORES = 4
"""The report draws its figures in at most so many processes."""

# Dask spills at 60% of a worker's memory and stops at 80%, and a job out of time is killed.
_MEMORY_MARGIN = 2
_TIME_MARGIN = 4
_START_MINUTES = 10


def memory_bytes(estimate: Estimate, workers: int) -> int:
    """What `workers` workers are predicted to hold together."""
    return estimate.shared_bytes + workers * (estimate.worker_bytes + PROCESS_BYTES)


def fitting_workers(estimate: Estimate, cores: int, memory: float) -> int:
    """The most workers, one for each core at best, that so many bytes hold. It may be none."""
    room = (memory - estimate.shared_bytes) / (estimate.worker_bytes + PROCESS_BYTES)
    return int(max(0, min(cores, room)))


def requested_bytes(estimate: Estimate, workers: int) -> int:
    return _MEMORY_MARGIN * memory_bytes(estimate, workers)


def requested_minutes(estimate: Estimate, workers: int) -> int:
    return _START_MINUTES + math.ceil(_TIME_MARGIN * estimate.seconds_on(workers) / 60)
