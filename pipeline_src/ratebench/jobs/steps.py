"""The workflow's steps: cells → tables → claims → report. Each imports only the stack it needs."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from ratebench.config import Config
from ratebench.errors import under_key
from ratebench.jobs import reporting
from ratebench.jobs.studies import ConfiguredStudy
from ratebench.runtime.store import DiskStore, MissingRecord

logger = logging.getLogger(__name__)


def compute(
    config: Config,
    study: ConfiguredStudy,
    cores: int,
    marker: Path,
    logs: Path,
    threaded: bool = False,
) -> None:
    """Compute what the store beside `marker` lacks."""
    from ratebench.runtime.clusters import Allocation, open_cluster, timing_on
    from ratebench.runtime.workers import OutOfTime

    store, keys = DiskStore(marker.parent), study.work.keys
    allocation = Allocation(config.cluster, cores, lambda: study.work.estimate, logs, threaded)
    while (missing := store.missing(keys)) or study.kind.is_timing:
        if not study.kind.is_timing:
            logger.info("%d of %d records to compute", len(missing), len(keys))
        cluster: AbstractContextManager[object]
        cluster = (timing_on if study.kind.is_timing else open_cluster)(allocation)
        try:
            with cluster, under_key(study.kind.name, study.label):
                study.work.compute(store)
            break
        except OutOfTime:
            if store.missing(keys) == missing:
                raise
            logger.info("the workers' jobs reached their time limit; going on with new ones")
    else:
        logger.info("every cell is already stored")
    marker.touch()


def tabulate(config: Config, study: ConfiguredStudy, marker: Path, directory: Path) -> None:
    try:
        reporting.tabulate(config, study, DiskStore(marker.parent), directory, study.fingerprint)
    except MissingRecord:
        marker.unlink()  # so that the next run computes before it tabulates
        raise
