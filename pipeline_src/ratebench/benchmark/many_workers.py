"""Estimate a fit's speedup on more workers than there are cores, in two independent ways.

The first starts that many real workers and counts CPU seconds. With a core each, the fit would
take those of client and scheduler plus those of the busiest worker; waiting is left out. The
second is the scaling study's model. Both divide into the CPU seconds of a fit on two workers.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import psutil
from distributed import Client

from ratebench.benchmark.solver_runs import ALPHA, GAMMA, WARM_UP_ROWS, make_data
from ratebench.kernels.executor import ClusterExecutor, using
from ratebench.rls.estimators import KernelRLS
from ratebench.runtime.clusters import open_workers
from ratebench.studies.scaling.recording import recording
from ratebench.studies.scaling.speedup_model import measure_overheads, predict_seconds

IDLE_SECONDS, PAUSES = 2, 4


@dataclass(frozen=True)
class Seconds:
    whole: float
    """The CPU time of all processes in a fit on two workers."""
    serial: float
    """The CPU time of client and scheduler, in a fit on many workers."""
    busiest: float
    modelled: float
    """The model's elapsed time for the fit on many."""


def fit(solver: str, n: int) -> None:
    KernelRLS(ALPHA, gamma=GAMMA, solver=solver).fit(*make_data(n))


def measure(solver: str, n: int, workers: int) -> Seconds:
    with open_workers(2) as client:
        whole = _cpu_seconds(client, solver, n).sum()
        overheads = measure_overheads(ClusterExecutor(client))
        with recording(client, workers) as recorder:
            fit(solver, n)
    with open_workers(workers) as client:
        serial, *each = _cpu_seconds(client, solver, n)
    return Seconds(whole, serial, max(each), predict_seconds(recorder.steps, workers, overheads))


def _cpu_seconds(client: Client, solver: str, n: int) -> np.ndarray:
    """The CPU time of this process and then of each worker, less what they use while idle."""

    def send(rows: int) -> None:
        with using(ClusterExecutor(client)):
            fit(solver, rows)

    rows = min(n, WARM_UP_ROWS)
    warming = [
        client.submit(fit, solver, rows, workers=[at], pure=False) for at in client.nthreads()
    ]
    client.gather(warming)
    send(rows)
    processes = [
        psutil.Process(),
        *(psutil.Process(n.pid) for n in client.cluster.workers.values()),
    ]

    def used(action: Callable[[], object]) -> np.ndarray:
        def clocks() -> np.ndarray:
            return np.array([time.perf_counter(), *(sum(p.cpu_times()[:2]) for p in processes)])

        before = clocks()
        action()
        return clocks() - before

    # One-off work in a pause would be taken off many times over, so the quietest pause counts.
    pauses = [used(lambda: time.sleep(IDLE_SECONDS)) for _ in range(PAUSES)]
    idle = np.min([pause / pause[0] for pause in pauses], axis=0)
    busy = used(lambda: send(n))
    return (busy - idle * busy[0])[1:]
