"""A job as a process: its log, its one error message, and its end when it is no longer wanted."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import resource_tracker
from typing import NoReturn

from ratebench.errors import InputError, RunError
from ratebench.jobs.run_folder import wait_for_end_of_local_run
from ratebench.runtime.launch import ONE_THREAD, collect_garbage_seldom
from ratebench.runtime.progress import job_name

_SECONDS_TO_STOP = 9
_INTERRUPTED = 130

logger = logging.getLogger("ratebench")


@contextmanager
def as_job(name: str, log: str) -> Iterator[None]:
    """Wraps the whole of a rule's script, and ends the process.

    `name` heads each of its lines on the terminal. Import the numerical libraries only within it.
    """
    os.environ.update(ONE_THREAD)
    collect_garbage_seldom()
    job_name.set("".join(letter if letter.isprintable() else " " for letter in name))
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_Terminal(job_name.get()))
    try:
        _stop_when_asked_or_orphaned()
        _log_to_file(log)
        yield
    except KeyboardInterrupt:
        logger.warning("stopped; finished cells are kept")
        _exit(_INTERRUPTED)
    except (InputError, RunError, OSError) as error:
        logger.debug("the error's origin", exc_info=True)
        logger.error("%s", error)
        _exit(1)
    except Exception as error:
        logger.debug("the error's origin", exc_info=True)
        logger.error("%s: %s (the traceback is in %s)", type(error).__name__, error, log)
        _exit(1)
    _exit(0)


def _exit(status: int) -> NoReturn:
    """Leave without Dask's exit hooks, which would wait again for a teardown that hung.

    Local workers watch a pipe from this process, and end when it closes.
    """
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(status)


def _stop_when_asked_or_orphaned() -> None:
    # Ctrl-C reaches every process of the terminal's job, and each worker would print a traceback.
    # They inherit this mask instead, and a thread below acts on the signal for all.
    resource_tracker.ensure_running()  # which lifts the mask the first time
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # A second one would cut the teardown short.
        raise KeyboardInterrupt

    def stop_after(wait: Callable[[], object]) -> None:
        with suppress(OSError):  # The run is not local, or its file system has no locks.
            wait()
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(_SECONDS_TO_STOP)
            os._exit(_INTERRUPTED)

    signal.signal(signal.SIGTERM, stop)
    for wait in (partial(signal.sigwait, {signal.SIGINT}), wait_for_end_of_local_run):
        threading.Thread(target=stop_after, args=[wait], daemon=True).start()


class _Terminal(logging.Handler):
    """Looks up standard error for each line, as the progress bar swaps it while it is drawn."""

    def __init__(self, job: str) -> None:
        super().__init__(logging.INFO)
        self.job = job

    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        with suppress(OSError):
            print(f"[{self.job}] {level}{record.getMessage()}", file=sys.stderr)


def _log_to_file(log: str) -> None:
    logging.raiseExceptions = False  # on a full disk, the error is not buried under the log's own
    handler = logging.FileHandler(log, "w", encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logging.getLogger().addHandler(handler)
