"""The private folder of a run, and the locks by which others can tell that the run is alive.

The operating system releases a process's locks when it ends, even by `kill -9`.
"""

import fcntl
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from ratebench.errors import RunError

STATE = Path(".ratebench")
RUN_VARIABLE = "RATEBENCH_RUN"
"""Gives the path of the run's folder to its jobs, which may be on other hosts."""

logger = logging.getLogger(__name__)


class RunFolder:
    """A folder that only its owner can read. It is removed when this process exits."""

    def __init__(self, is_local: bool) -> None:
        self._temporary = TemporaryDirectory(prefix="run-", dir=state_folder())
        self.path = Path(self._temporary.name).absolute()
        self._alive = _lock(self.path / "alive")
        # A job in a queue outlives the run, and its host might not see the lock.
        self._awaited = _lock(self.path / "local") if is_local else None
        os.environ[RUN_VARIABLE] = str(self.path)

    def exclude_other_runs(self) -> None:
        """Refuse to run beside another run in this directory, and clear up after dead ones."""
        try:
            self._only_run = _lock(STATE / "lock")
        except BlockingIOError:
            raise RunError(
                f"another run is at work in {Path.cwd()}; wait for it to end, or stop it"
            ) from None
        for sign in STATE.glob("run-*/alive"):
            with suppress(OSError), sign.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(sign.parent)

    def stop_jobs(self) -> None:
        """Let the jobs on this host see the run as ended."""
        if self._awaited:
            self._awaited.close()


def state_folder() -> Path:
    """The folder of all runs' folders. They hold copies of data, so git is told to ignore it."""
    STATE.mkdir(exist_ok=True)
    if not (ignored := STATE / ".gitignore").exists():
        ignored.write_text("*\n")
    return STATE


def current_run() -> Path:
    return Path(os.environ[RUN_VARIABLE])


def wait_for_end_of_local_run() -> None:
    """Raises an OSError if the run's jobs are in a queue."""
    with (current_run() / "local").open() as file:
        fcntl.flock(file, fcntl.LOCK_SH)


def _lock(path: Path) -> IO[str]:
    """An open file, which is locked until it is closed."""
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise
    except OSError as error:  # Lustre, for one, may be mounted without locks.
        logger.warning("Warning: cannot lock %s (%s); start one run at a time", path, error)
    return file
