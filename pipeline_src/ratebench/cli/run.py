"""One run of Snakemake: its options, its folder, and how it starts and stops."""

import json
import logging
import os
import shlex
import signal
import sys
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

from ratebench.cli.options import SnakemakeOptions, read_options
from ratebench.errors import RunError
from ratebench.jobs.run_folder import RUN_VARIABLE, RunFolder, current_run
from ratebench.runtime.limits import Limits, slurm_limits
from ratebench.runtime.provenance import COMMAND_VARIABLE


class WorkflowRun:
    """A job in a queue reads the workflow again, and then joins the run that submitted it."""

    def __init__(self) -> None:
        # Snakemake puts this path into each job's shell command as it is, spaces and all.
        sys.executable = shlex.quote(sys.executable)
        self.snapshot_numbers = count()
        self.is_joined = RUN_VARIABLE in os.environ
        if self.is_joined:
            options, node = json.loads((current_run() / "run.json").read_bytes())
            self.options, self.node = SnakemakeOptions(*options), Limits(*node)
            return
        self.options = read_options()
        on_slurm = self.options.executor == "slurm"
        self.node = slurm_limits(self.options.partition) if on_slurm else Limits()
        self._folder = RunFolder(is_local=not self.options.in_a_queue)
        (current_run() / "run.json").write_text(json.dumps([self.options, self.node]))
        os.environ.setdefault(COMMAND_VARIABLE, command_line())

    def start(self, logger: logging.Logger) -> None:
        """Call before the first job starts. `logger` is Snakemake's."""
        try:
            self._folder.exclude_other_runs()
        except RunError as error:
            sys.exit(f"error: {error}")
        if self.options.in_a_queue:
            return
        for number in (signal.SIGINT, signal.SIGTERM):
            self._stop_jobs_on(number)
        # The jobs show their own progress, and Snakemake's log file still gets all.
        for handler in () if self.options.verbose else logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.setLevel(logging.WARNING)

    def _stop_jobs_on(self, number: int) -> None:
        """Snakemake answers a signal by waiting for its local jobs, which can take hours."""
        handler = signal.getsignal(number)

        def stop(*arguments: Any) -> None:
            os.write(2, b"Stopping. Run the same command again to go on from here.\n")
            logging.disable()  # From here on, the failures of jobs are no news.
            self._folder.stop_jobs()
            if callable(handler):
                handler(*arguments)

        signal.signal(number, stop)


@cache
def this_run() -> WorkflowRun:
    try:
        return WorkflowRun()
    except OSError as error:
        sys.exit(f"error: {error}")


def command_line() -> str:
    return shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])
