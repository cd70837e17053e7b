"""The steps that write and read stored tables: tables → claims → report."""

import logging
from pathlib import Path

from ratebench.config import Config, load_config
from ratebench.jobs.studies import ConfiguredStudy, studies_of
from ratebench.report.inputs import StudyTables
from ratebench.runtime.cells import Store
from ratebench.runtime.provenance import provenance
from ratebench.runtime.tables import CLAIMS, read_tables, write_tables
from ratebench.studies.findings import compute_claims, sections

logger = logging.getLogger(__name__)


def tabulate(
    config: Config, study: ConfiguredStudy, store: Store, directory: Path, fingerprint: str
) -> None:
    write_tables(directory, study.work.tabulate(store), fingerprint)


def judge(config: Config, tables_root: Path, fingerprint: str = "") -> None:
    claims = compute_claims(_read_studies(config, tables_root))
    write_tables(tables_root, {CLAIMS: claims}, fingerprint)


def render(
    config: Config, tables_root: Path, page: Path, cores: int = 1, fingerprint: str = ""
) -> None:
    from ratebench.report.overview import main_findings
    from ratebench.report.page import render

    claims = read_tables(tables_root)[Path(CLAIMS).stem]
    origin = provenance(config.model_dump(mode="json")) | {"fingerprint": fingerprint}
    shown = sections(_read_studies(config, tables_root))
    render(shown, claims, origin, page, cores)
    for line in main_findings(shown, claims):
        logger.info("%s", line)


def redraw(file: Path) -> None:
    """Draw the report of a config's stored tables, without computing or changing any."""
    from ratebench.report.page import render

    config = load_config(file)
    studies = _read_studies(config, config.output / "tables")
    origin = provenance(config.model_dump(mode="json"))
    render(sections(studies), compute_claims(studies), origin, config.report)


def _read_studies(config: Config, tables_root: Path) -> list[StudyTables]:
    return [
        StudyTables(
            study.label,
            study.kind.name,
            study.spec.model_dump(mode="json"),
            read_tables(tables_root / name),
        )
        for name, study in studies_of(config).items()
    ]
