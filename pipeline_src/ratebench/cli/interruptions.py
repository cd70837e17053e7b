"""Make a local run stop when it is told to, and start again after it was killed.

Left alone, Snakemake answers SIGTERM by waiting for its jobs, which can take hours, and after
`kill -9` it refuses to run until it is given --unlock and then --rerun-incomplete.
"""

import base64
import json
import os
import shutil
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from snakemake.workflow import Workflow

from ratebench.cli.plan import STATE
from ratebench.runtime.files import write_atomically

_LOCKS = STATE.parent / "locks"
_INCOMPLETE = STATE.parent / "incomplete"


def prepare_for_interruption(workflow: Workflow) -> None:
    """Call once the run holds its locks. Jobs in a queue outlive Snakemake, and are left to it."""
    if workflow.non_local_exec:
        return
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _also_stopping_jobs(signal.getsignal(number)))
    locks = getattr(workflow.persistence, "_lockfile", {}).values()
    run = {
        "started": psutil.Process().create_time(),
        "locks": {Path(lock).name: Path(lock).stat().st_mtime_ns for lock in locks},
        "outputs": [str(path) for job in workflow.dag.jobs for path in job.output],
    }
    with write_atomically(STATE / f"{socket.gethostname()}.{os.getpid()}.run") as file:
        file.write(json.dumps(run).encode())


def clear_up_after_dead_runs() -> None:
    """Remove the locks and unfinished outputs of this host's runs that no longer exist."""
    for record in STATE.glob(f"{socket.gethostname()}.*.run"):
        with suppress(FileNotFoundError):  # another run is clearing up too
            run = json.loads(record.read_bytes())
            if _is_alive(int(record.suffixes[-2][1:]), run["started"]):
                continue
            for name, written in run["locks"].items():
                lock = _LOCKS / name
                if lock.exists() and lock.stat().st_mtime_ns == written:
                    lock.unlink()
            for output in map(Path, _unfinished() & set(run["outputs"])):
                shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
            record.unlink()


def _also_stopping_jobs(handler: Any) -> Callable[..., None]:
    def stop(*arguments: Any) -> None:
        threading.Thread(target=_keep_stopping_jobs, daemon=True).start()
        if callable(handler):
            handler(*arguments)

    return stop


def _keep_stopping_jobs() -> None:
    """Until Snakemake exits, since a job may be just about to start."""
    while True:
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if "ratebench.jobs" in " ".join(child.cmdline()):
                    child.terminate()
        time.sleep(0.5)


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        # The time tells it from a later process with the same id; a clock adjustment can shift it.
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < started + 60
    except psutil.NoSuchProcess:
        return False


def _unfinished() -> set[str]:
    """Snakemake marks each by a file named with its path in base 64, split if that is long."""
    marks = (path for path in _INCOMPLETE.rglob("[!.]*") if path.is_file())
    names = ("".join(mark.relative_to(_INCOMPLETE).parts).replace("@", "") for mark in marks)
    unfinished = set()
    for name in names:
        with suppress(ValueError):
            unfinished.add(base64.urlsafe_b64decode(name).decode())
    return unfinished
