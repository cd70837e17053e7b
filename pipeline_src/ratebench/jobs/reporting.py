"""The steps that write and read stored tables: tables → claims → report."""

import logging
import os
from pathlib import Path
from types import GenericAlias
from typing import Any

import pandas as pd

from ratebench.config import Config
from ratebench.config_file import read_config
from ratebench.errors import RunError
from ratebench.jobs.studies import ConfiguredStudy
from ratebench.report.inputs import StudyTables
from ratebench.runtime.cells import Store
from ratebench.runtime.needs import MOST_DRAWING_CORES
from ratebench.runtime.permissions import withheld_by, withholding
from ratebench.runtime.provenance import provenance
from ratebench.runtime.retired import latest_tables, retire_others
from ratebench.runtime.tables import CLAIMS, read_tables, study_directory, table_files, write_tables
from ratebench.spec import extend, parse
from ratebench.studies.findings import compute_claims, sections
from ratebench.studies.registry import KINDS
from ratebench.studies.stored import read_study

logger = logging.getLogger(__name__)


def tabulate(
    config: Config, study: ConfiguredStudy, store: Store, directory: Path, fingerprint: str
) -> None:
    """Write a study's tables, with the settings and the run that made them."""
    description = {
        "label": study.label,
        "kind": study.kind.name,
        "seed": study.seed,
        "settings": study.spec.model_dump(mode="json"),
        "provenance": provenance(config.model_dump(mode="json", exclude=set(KINDS))),
    }
    write_tables(directory, study.work.tabulate(store), fingerprint, description)


def judge(config: Config, tables_root: Path, fingerprint: str = "") -> None:
    """Write claims.csv, and set aside the tables of studies that the config does not have."""
    studies = _read_studies(config, tables_root)
    retire_others(tables_root, list(studies))
    write_tables(tables_root, {CLAIMS: compute_claims(list(studies.values()))}, fingerprint)


def render(
    config: Config, tables_root: Path, page: Path, cores: int = 1, fingerprint: str = ""
) -> None:
    """Draw the report of a run, from its tables and its claims.csv."""
    claims = read_tables(tables_root)[Path(CLAIMS).stem]
    for line in _draw(_read_studies(config, tables_root), claims, page, cores, fingerprint):
        logger.info("%s", line)


def redraw(file: Path) -> None:
    """Draw the report of a config's stored tables, without computing or changing any."""
    config = _outline(read_config(file))
    studies = _read_studies(config, config.output / "tables")
    cores = min(os.cpu_count() or 1, MOST_DRAWING_CORES)
    lines = _draw(studies, compute_claims(list(studies.values())), config.report, cores)
    print(*lines, f"The report is {config.report}.", sep="\n")


def _outline(raw: dict[str, Any]) -> Config:
    """A config with its studies left as written, since today's checks may refuse an old one."""
    unchecked: dict[str, Any] = dict.fromkeys(KINDS, (GenericAlias(dict, (str, Any)), {}))
    return parse(extend(Config, "Outline", None, unchecked | {"cluster": (Any, None)}), raw)


def _read_studies(config: Config, tables_root: Path) -> dict[Path, StudyTables]:
    """The config's studies, by the folders that hold their tables."""
    studies, entries = {}, config.model_dump(mode="json", include=set(KINDS))
    for kind in KINDS:
        for label, written in entries[kind].items():
            directory = study_directory(tables_root, label)
            if not (found := latest_tables(directory)):
                problem = f"{kind}.{label} has no tables in {directory}"
                raise RunError(f"{problem}; `ratebench run` makes them")
            studies[found] = read_study(found, label, kind, written, config.seed)
    return studies


def _draw(
    stored: dict[Path, StudyTables],
    claims: pd.DataFrame,
    path: Path,
    cores: int,
    fingerprint: str = "",
) -> list[str]:
    """Write the page, and return its main findings for the terminal."""
    from ratebench.report import overview, page

    studies = list(stored.values())
    shown = sections(studies)
    # The page embeds predictions for single rows, so it is as closed as the tables are.
    sources = [file for folder in stored for file in table_files(folder)]
    umask = withheld_by(sources, path.parent) | withheld_by(sources, page.files_directory(path))
    with withholding(umask):
        page.render(studies, shown, claims, path, cores, fingerprint)
    return overview.main_findings(studies, shown, claims)
