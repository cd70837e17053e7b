"""The workflow's steps: cells → tables → claims → report. Each imports only the stack it needs."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from ratebench.config import Config
from ratebench.errors import under_key
from ratebench.jobs.studies import Study, studies_of
from ratebench.report.inputs import StudyTables
from ratebench.runtime.provenance import provenance
from ratebench.runtime.store import DiskStore, MissingRecord
from ratebench.runtime.tables import CLAIMS, read_tables, write_tables

logger = logging.getLogger(__name__)


def compute(config: Config, study: Study, cores: int, marker: Path, logs: Path) -> None:
    """Compute what the store beside `marker` lacks."""
    from ratebench.runtime.clusters import Allocation, open_cluster, timing_on

    store = DiskStore(marker.parent)
    allocation = Allocation(config.cluster, cores, lambda: study.estimate, logs)
    cluster: AbstractContextManager[object]
    if study.is_timing:
        cluster = timing_on(allocation)
    elif missing := store.missing(study.keys):
        logger.info("%d of %d records to compute", len(missing), len(study.keys))
        cluster = open_cluster(allocation)
    else:
        logger.info("every cell is already stored")
        marker.touch()
        return
    with cluster, under_key(study.kind, study.label):
        study.module.compute(study.spec, study.seed, store)
    marker.touch()


def tabulate(study: Study, marker: Path, directory: Path) -> None:
    try:
        files = study.module.tabulate(study.spec, study.seed, DiskStore(marker.parent))
    except MissingRecord:
        marker.unlink()  # so that the next run computes before it tabulates
        raise
    write_tables(directory, files)


def judge(config: Config, tables_root: Path) -> None:
    from ratebench.report.claims import compute_claims

    write_tables(tables_root, {CLAIMS: compute_claims(_read_studies(config, tables_root))})


def render(config: Config, tables_root: Path, page: Path) -> None:
    from ratebench.report.page import render

    claims = read_tables(tables_root)[Path(CLAIMS).stem]
    origin = provenance(config.model_dump(mode="json"))
    render(_read_studies(config, tables_root), claims, origin, page)


def _read_studies(config: Config, tables_root: Path) -> list[StudyTables]:
    return [
        StudyTables(
            study.label,
            study.kind,
            study.spec.model_dump(mode="json"),
            read_tables(tables_root / name),
        )
        for name, study in studies_of(config).items()
    ]
