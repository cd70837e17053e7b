"""The step that computes a study's missing cells, on the cluster that the config describes."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from ratebench.errors import under_key
from ratebench.jobs.snapshot import Snapshot
from ratebench.runtime.launch import preload_for_workers
from ratebench.runtime.store import DiskStore

logger = logging.getLogger(__name__)


def compute(snapshot: Snapshot, name: str, store_folder: Path, cores: int, logs: Path) -> None:
    planned, cluster_spec = snapshot.studies[name], snapshot.config.cluster
    threaded = cores == 1 and planned.is_brief
    if cluster_spec.kind == "local" and not threaded:
        preload_for_workers(planned.worker_modules)
    import dask

    from ratebench.runtime.clusters import Allocation, open_cluster, timing_on
    from ratebench.runtime.workers import OutOfTime

    study, store = snapshot.study(name), DiskStore(store_folder, planned.umask)
    dask.config.set(num_workers=cores)  # A fit that is too small for the cluster runs on threads.
    keys = study.work.keys
    allocation = Allocation(cluster_spec, cores, planned.estimate, logs, threaded)
    while (missing := store.missing(keys)) or planned.is_timing:
        if not planned.is_timing:
            logger.info("%d of %d records to compute", len(missing), len(keys))
        written = store.packs_written
        cluster: AbstractContextManager[object]
        cluster = (timing_on if planned.is_timing else open_cluster)(allocation)
        try:
            with cluster, under_key(study.kind.name, study.label):
                study.work.compute(store)
            return
        except OutOfTime:
            if store.packs_written == written:
                raise
            logger.info("the workers' jobs reached their time limit; going on with new ones")
    logger.info("every cell is already stored")
