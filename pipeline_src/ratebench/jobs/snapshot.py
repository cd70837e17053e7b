"""A run's config and input files as they were when it began.

Each table's fingerprint is settled before any job starts. Jobs read the snapshot, so that a table
belongs to its fingerprint whatever the user edits meanwhile.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ratebench.config import Config, parse_config
from ratebench.errors import RunError
from ratebench.jobs.run_folder import current_run
from ratebench.jobs.studies import ConfiguredStudy, checked_studies, studies_of
from ratebench.runtime.cells import Estimate
from ratebench.runtime.files import write_atomically
from ratebench.runtime.keys import content_digest
from ratebench.runtime.permissions import withheld_by

_BRIEF_SECONDS = 15
"""Less work does not repay workers, as each takes seconds to start and compiles its own kernels."""


@dataclass(frozen=True)
class PlannedStudy:
    """All that the rules need to know of a study."""

    label: str
    is_timing: bool
    timed_workers: int
    worker_modules: Sequence[str]
    fingerprint: str
    estimate: Estimate
    copies: dict[str, str]
    """The path of each file's copy, by the path of the file."""
    umask: int
    """The permissions that its files withhold, and so its results."""

    @property
    def is_brief(self) -> bool:
        """Whether its job's own process should compute it. A user's method might crash that."""
        has_user_code = any(path.endswith(".py") for path in self.copies)
        return self.estimate.cpu_seconds < _BRIEF_SECONDS and not (self.is_timing or has_user_code)


@dataclass(frozen=True)
class Snapshot:
    settings: dict[str, Any]
    studies: dict[str, PlannedStudy]
    """Each study, by the name of its folder."""

    @classmethod
    def take(cls, settings: dict[str, Any], number: int) -> Self:
        """Check the whole config, and copy all that the checks read into the run's folder.

        A run has several snapshots if an outer workflow uses this one several times.
        """
        settings = json.loads(json.dumps(settings, default=str))
        config = parse_config(settings)
        studies = checked_studies(config)
        snapshot = cls(settings, {name: _plan(study, config) for name, study in studies.items()})
        with write_atomically(_index(number)) as file:
            file.write(json.dumps(asdict(snapshot)).encode())
        return snapshot

    @classmethod
    def open(cls, number: int) -> Self:
        index = json.loads(_index(number).read_bytes())
        studies = {
            name: PlannedStudy(**study | {"estimate": Estimate(**study["estimate"])})
            for name, study in index["studies"].items()
        }
        return cls(index["settings"], studies)

    @cached_property
    def config(self) -> Config:
        return parse_config(self.settings)

    def study(self, name: str) -> ConfiguredStudy:
        """The study as it was planned. Code has no copy, so a change to it stops the job."""
        copies = {planned.label: planned.copies for planned in self.studies.values()}
        study = studies_of(self.config, copies)[name]
        if study.fingerprint != self.studies[name].fingerprint:
            raise RunError(
                "the code or libraries here are not those with which this run began; finished "
                "cells are kept, so run again"
            )
        return study


def _index(number: int) -> Path:
    return current_run() / f"snapshot-{number}.json"


def _plan(study: ConfiguredStudy, config: Config) -> PlannedStudy:
    copies = {}
    for path, content in study.inputs.contents.items():
        copy = current_run() / content_digest(content)
        copies[str(path)] = str(copy)
        if not copy.exists():
            with write_atomically(copy) as file:
                file.write(content)
    work = study.work
    return PlannedStudy(
        study.label,
        study.kind.is_timing,
        work.timed_workers,
        study.kind.worker_modules,
        study.fingerprint,
        work.estimate,
        copies,
        withheld_by(study.inputs.contents, config.output),
    )
