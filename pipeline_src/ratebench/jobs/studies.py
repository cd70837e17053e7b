"""One face for every kind of study."""

from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ratebench.config import STUDY_MODULES, Config
from ratebench.errors import InputError, under_key
from ratebench.runtime.cells import Estimate
from ratebench.runtime.keys import digest, source_digest
from ratebench.runtime.tables import study_directory
from ratebench.spec import Spec


@dataclass(frozen=True)
class Study:
    label: str
    kind: str
    spec: Spec
    seed: int

    @property
    def module(self) -> ModuleType:
        return import_module(STUDY_MODULES[self.kind])

    @property
    def name(self) -> str:
        """The label, made safe for paths."""
        return study_directory(Path(), self.label).name

    @property
    def is_timing(self) -> bool:
        """Whether it measures time, and so runs alone and starts its own clusters."""
        return self.kind == "scaling"

    @cached_property
    def keys(self) -> list[str]:
        with under_key(self.kind, self.label):
            return self.module.cell_keys(self.spec, self.seed)

    @cached_property
    def estimate(self) -> Estimate:
        with under_key(self.kind, self.label):
            return self.module.estimate(self.spec)

    @property
    def input_files(self) -> list[Path]:
        return self.module.input_files(self.spec)

    @property
    def fingerprint(self) -> str:
        """Changes whenever the study's tables would."""
        code = source_digest("runtime/tables.py", *self.module.TABLE_SOURCES)
        # As text, because the order of an axis decides the order of the rows.
        return digest(self.keys, self.spec.model_dump_json(), self.seed, code)


def studies_of(config: Config) -> dict[str, Study]:
    """By `Study.name`, in the order of the report."""
    studies = (
        Study(label, kind, spec, config.seed)
        for kind in STUDY_MODULES
        for label, spec in getattr(config, kind).items()
    )
    return {study.name: study for study in studies}


def checked_studies(config: Config) -> dict[str, Study]:
    """The studies, after all the checks that need their files and graphs."""
    _check_folder(config.output, "output")
    _check_folder(config.report.parent, "report")
    if config.report.is_dir():
        raise InputError(f"{config.report} is a folder; name a file", ("report",))
    with under_key("cluster"):
        config.cluster.check()
    studies = studies_of(config)
    for study in studies.values():
        with under_key(study.kind, study.label):
            study.module.check(study.spec, study.seed)
    return studies


def store_directory(config: Config) -> Path:
    return config.output / "cells"


def _check_folder(folder: Path, key: str) -> None:
    for path in (folder, *folder.parents):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, and a folder is needed there", (key,))
