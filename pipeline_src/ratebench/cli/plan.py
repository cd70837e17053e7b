"""What the rules need to know: the checked config, its paths, and which results are out of date."""

import sys
from pathlib import Path
from typing import Any

from ratebench.cli.requests import Requests
from ratebench.cli.rereading import reread
from ratebench.cli.run import WorkflowRun
from ratebench.errors import InputError, RunError
from ratebench.jobs.run_folder import STATE
from ratebench.jobs.snapshot import Snapshot
from ratebench.jobs.studies import store_directory
from ratebench.runtime.keys import digest, package_key
from ratebench.runtime.tables import stored_fingerprint

DEFAULT_CONFIG = "config/config.yaml"


class Plan:
    def __init__(self, run: WorkflowRun, given: dict[str, Any]) -> None:
        """Validate the whole config. `given` is Snakemake's reading of it."""
        self.snapshot = next(run.snapshot_numbers)
        self.stamp = (STATE / "began").absolute()
        try:
            if run.is_joined:
                snapshot = Snapshot.open(self.snapshot)
            else:
                settings = reread(given, run.options.configfiles or [DEFAULT_CONFIG])
                snapshot = Snapshot.take(settings, self.snapshot)
                self.stamp.touch()
        except (InputError, RunError, OSError) as error:
            sys.exit(f"error: {error}")
        self.config, self.studies = snapshot.config, snapshot.studies
        self.requests = Requests(run, self.config, self.studies)
        self.store = store_directory(self.config)
        self.tables = self.config.output / "tables"
        self.logs = self.config.output / "logs"

        # Snakemake sees neither the config nor imported code, so each result has a digest of both.
        timing = self.config.cluster.model_dump_json(), run.options.cores
        self._fingerprints = {
            name: digest(study.fingerprint, timing) if study.is_timing else study.fingerprint
            for name, study in self.studies.items()
        }
        labelled = [(self.studies[name].label, each) for name, each in self._fingerprints.items()]
        self.claims_fingerprint = digest(labelled, package_key(lambda path: path.suffix == ".py"))
        self.report_fingerprint = digest(
            self.claims_fingerprint, self.config.model_dump_json(), package_key(lambda path: True)
        )

    def study_fingerprint(self, wildcards: Any) -> str:
        return self._fingerprints[wildcards.study]

    def label(self, wildcards: Any) -> str:
        return self.studies[wildcards.study].label

    def study_files(self, wildcards: Any) -> list[str]:
        """The files that a study reads, by paths that a module's `prefix` leaves alone."""
        return [str(Path(path).absolute()) for path in self.studies[wildcards.study].copies]

    def marker(self, wildcards: Any) -> str:
        suffix = "measured" if self.studies[wildcards.study].is_timing else "computed"
        return str(self.store / f"{wildcards.study}.{suffix}")

    def holds_study(self, tables: Path, wildcards: Any) -> bool:
        return stored_fingerprint(tables / wildcards.study) == self.study_fingerprint(wildcards)

    def holds_claims(self, tables: Path) -> bool:
        return stored_fingerprint(tables) == self.claims_fingerprint

    def is_report(self, page: Path) -> bool:
        return page.is_file() and self.report_fingerprint.encode() in page.read_bytes()

    def outcome(self) -> str:
        """What a run that succeeded has left, which under --until or a target may be a part."""
        if self.is_report(self.config.report):
            return f"The report is {self.config.report}, and the tables are in {self.tables}."
        return "The steps that were asked for are done. They did not write the report."
