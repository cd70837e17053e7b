"""How local worker processes start. It imports nothing heavy, so that it can act first."""

import os
from multiprocessing import forkserver

# BLAS reads these once, as it loads, so a worker must have them before it starts.
ONE_THREAD = {
    f"{prefix}_THREADS": "1"
    for prefix in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "BLIS_NUM", "VECLIB_MAXIMUM")
}


def preload_for_workers(module: str) -> None:
    """Import `module` once, in the background, in a process from which every worker then forks.

    Otherwise each worker spends seconds on its own imports. Call this before importing Dask.
    """
    os.environ["DASK_DISTRIBUTED__WORKER__MULTIPROCESSING_METHOD"] = "forkserver"
    forkserver.set_forkserver_preload(["ratebench.runtime.tasks", module])
    before = dict(os.environ)
    os.environ.update(ONE_THREAD)
    forkserver.ensure_running()
    os.environ.clear()
    os.environ.update(before)
