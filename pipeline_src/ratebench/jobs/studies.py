"""A config's studies, each with its label, its files and its fingerprint."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ratebench.config import Config
from ratebench.errors import InputError, under_key
from ratebench.inputs import Inputs
from ratebench.runtime import tables
from ratebench.runtime.keys import code_key, content_digest, digest
from ratebench.spec import Spec
from ratebench.studies.interface import Kind, Study
from ratebench.studies.registry import KINDS

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ConfiguredStudy:
    label: str
    kind: Kind[Any]
    spec: Spec
    seed: int
    inputs: Inputs

    @property
    def name(self) -> str:
        """The label, made safe for paths."""
        return tables.study_directory(Path(), self.label).name

    @cached_property
    def work(self) -> Study:
        """The study's work. It is made on first use, which reads its files."""
        with under_key(self.kind.name, self.label), self.inputs.active():
            return self.kind.study(self.spec, self.seed)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes whenever the study's tables would."""
        code = code_key(type(self.work).__module__, tables.__name__)
        files = list(map(content_digest, self.inputs.contents.values()))
        # As text, because the order of an axis decides the order of the rows.
        return digest(self.work.keys, self.spec.model_dump_json(), self.seed, files, code)


def studies_of(
    config: Config, copies: Mapping[str, Mapping[str, str]] | None = None
) -> dict[str, ConfiguredStudy]:
    """Each study by the name of its folder, in the order of the report.

    `copies` has the copies of each label's files.
    """
    studies = (
        ConfiguredStudy(label, kind, spec, config.seed, Inputs(copies[label] if copies else {}))
        for name, kind in KINDS.items()
        for label, spec in config.studies(name).items()
    )
    return {study.name: study for study in studies}


def checked_studies(config: Config) -> dict[str, ConfiguredStudy]:
    """The studies, after all the checks that need their files and graphs."""
    for part in ("", "cells", "tables", "logs"):
        _check_folder(config.output / part, "output")
    _check_folder(config.report.parent, "report")
    if config.report.is_dir():
        raise InputError(f"{config.report} is a folder; name a file", ("report",))
    with under_key("cluster"):
        config.cluster.check()
    studies = studies_of(config)
    for study in studies.values():
        for text in study.work.cautions:
            logger.warning("Warning: %s.%s: %s", study.kind.name, study.label, text)
    return studies


def store_directory(config: Config) -> Path:
    return config.output / "cells"


def _check_folder(folder: Path, key: str) -> None:
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, and a folder is needed there", (key,))
    if not os.access(nearest, os.W_OK | os.X_OK):
        problem = f"you cannot write in {nearest.absolute()}"
        raise InputError(f"{problem}; choose another folder, or change its permissions", (key,))
