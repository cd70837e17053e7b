"""How local processes start. It imports nothing heavy, so that it can act first."""

import gc
import os
from collections.abc import Sequence
from multiprocessing import forkserver

# BLAS reads these once, as it loads, so a process must have them before it imports NumPy.
ONE_THREAD = {
    f"{prefix}_THREADS": "1"
    for prefix in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM")
}


def collect_garbage_seldom() -> None:
    """Modules are never garbage, and searching them for it slows every import."""
    gc.set_threshold(100_000)


def preload_for_workers(modules: Sequence[str]) -> None:
    """Import modules once, in the background, in a process from which Dask forks every worker.

    Otherwise each worker spends seconds on its own imports. Call this before importing Dask.
    """
    os.environ["DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD"] = "forkserver"
    forkserver.set_forkserver_preload(["ratebench.runtime.tasks", *modules])
    forkserver.ensure_running()
