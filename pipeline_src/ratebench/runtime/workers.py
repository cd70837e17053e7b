"""Waiting for workers on other hosts, and noticing when they are wrong or gone."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from distributed import Client

from ratebench.errors import RunError
from ratebench.runtime.provenance import installation, require_same_installation

_SECONDS_FOR_STRAGGLERS = 60
_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


def await_workers(client: Client, needed: int, wanted: int, timeout: float, remedy: str) -> None:
    """Wait for `needed` workers, then briefly for `wanted`, and check what they have installed."""
    logger.info("waiting for workers to join %s", client.scheduler.address)
    if (present := _wait(client, needed, timeout)) < needed:
        raise RunError(
            f"timed out: {present} of {wanted} workers reached the scheduler at "
            f"{client.scheduler.address} within {timeout:g} s. {remedy}"
        )
    logger.info("starting with %d workers", _wait(client, wanted, _SECONDS_FOR_STRAGGLERS))

    # A nested function travels by value, so it runs where ratebench is not installed.
    def installed() -> dict[str, str]:
        try:
            from ratebench.runtime.provenance import installation
        except ImportError:
            return {}
        return installation()

    for address, theirs in client.run(installed).items():
        if not theirs:
            raise RunError(f"ratebench is not installed on the worker at {address}; install it")
        require_same_installation(installation(), theirs, f"the worker at {address}")


@contextmanager
def failing_without_workers(client: Client, timeout: float, remedy: str) -> Iterator[None]:
    """Dask waits for ever when its last worker is gone; give up after `timeout` seconds."""
    finished, abandoned = threading.Event(), threading.Event()

    def watch() -> None:
        last_seen = time.monotonic()
        with suppress(Exception):  # a broken connection reaches the main thread by itself
            while not finished.wait(min(timeout / 4, 10)):
                if client.nthreads():
                    last_seen = time.monotonic()
                elif time.monotonic() - last_seen > timeout:
                    abandoned.set()
                    client.close()  # cancels whatever the main thread is waiting for
                    return

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception as error:
        if abandoned.is_set():
            problem = f"every worker left, and none came in {timeout:g} s; finished cells are kept"
            raise RunError(f"{problem}. {remedy}") from error
        raise
    finally:
        finished.set()


def _wait(client: Client, workers: int, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while (present := len(client.nthreads())) < workers and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return present
