"""What the rules need to know: the checked config, its paths, and what reruns a job."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from snakemake.utils import update_config
from snakemake.workflow import Workflow

from ratebench.cli.requests import Requests
from ratebench.config import STUDY_MODULES, parse_config
from ratebench.config_file import read_config
from ratebench.errors import InputError, RunError
from ratebench.jobs.studies import checked_studies, store_directory, studies_of
from ratebench.runtime.files import write_atomically
from ratebench.runtime.keys import digest, source_digest
from ratebench.runtime.provenance import COMMAND_VARIABLE

STATE = Path(".snakemake/ratebench")


def snapshot(settings: dict[str, Any]) -> Path:
    """The settings in a file of their own, which later edits to the config cannot change."""
    text = json.dumps(settings, default=str)
    path = STATE / f"{digest(text)}.json"
    with write_atomically(path) as file:
        file.write(text.encode())
    return path


class Plan:
    def __init__(self, workflow: Workflow, given: dict[str, Any]) -> None:
        """Validate the whole config. `given` is Snakemake's reading of it."""
        self._workflow = workflow
        try:
            settings = given if workflow.modifier.skip_configfile else self._read_settings()
            self._snapshot = snapshot(settings)
            self.config = parse_config(json.loads(self._snapshot.read_bytes()))
            # On a cluster each job parses the workflow again, after the checks have passed.
            self.studies = (checked_studies if workflow.is_main_process else studies_of)(
                self.config
            )
        except (InputError, RunError) as error:
            sys.exit(f"error: {error}")
        self.requests = Requests(workflow, self.config, self.studies)
        if workflow.is_main_process:
            os.environ[COMMAND_VARIABLE] = shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
        self.store = store_directory(self.config)
        self.tables = self.config.output / "tables"
        self.logs = self.config.output / "logs"

    def _read_settings(self) -> dict[str, Any]:
        """Read the files again: Snakemake's reading has lost repeated keys and misread values."""
        settings: dict[str, Any] = {}
        for path in self._workflow.configfiles:
            update_config(settings, read_config(Path(path)))
        update_config(settings, self._workflow.config_settings.config)
        return settings

    def command(self, wildcards: Any, threads: int) -> str:
        """How a rule starts its job. A parameter that takes `threads` never causes a rerun."""
        arguments = ["--config", str(self._snapshot), "--parent", str(os.getpid())]
        return shlex.join(["exec", sys.executable, "-P", "-m", "ratebench.jobs", *arguments])

    def preload(self, wildcards: Any, threads: int) -> str:
        """The option that prepares a study's workers, if they are to run beside its job."""
        module = STUDY_MODULES[self.studies[wildcards.study].kind]
        return f"--preload {module}" if self.config.cluster.kind == "local" else ""

    def input_files(self, wildcards: Any) -> list[str]:
        return [str(path) for path in self.studies[wildcards.study].input_files]

    def marker(self, wildcards: Any) -> str:
        suffix = "measured" if self.studies[wildcards.study].is_timing else "computed"
        return str(self.store / f"{wildcards.study}.{suffix}")

    # Snakemake sees neither the config nor imported code, so digests of both go into `params`.

    def study_fingerprint(self, wildcards: Any) -> str:
        study = self.studies[wildcards.study]
        if not study.is_timing:
            return study.fingerprint
        cluster = self.config.cluster.model_dump_json()
        return digest(study.fingerprint, cluster, self.requests.local_cores)

    def claims_fingerprint(self, wildcards: Any) -> str:
        labels = [study.label for study in self.studies.values()]
        return digest(labels, source_digest("report/claims/**/*"))

    def report_fingerprint(self, wildcards: Any) -> str:
        return digest(self.config.model_dump_json(), source_digest("report/**/*"))
