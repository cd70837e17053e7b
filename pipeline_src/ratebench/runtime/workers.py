"""Waiting for workers on other hosts, and noticing when they are wrong or gone."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from ratebench.errors import RunError
from ratebench.runtime.provenance import installation, require_same_installation

_SECONDS_FOR_STRAGGLERS = 60
_SECONDS_PAUSED = 120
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

    for address, theirs in client.run(_installation_probe()).items():
        _require_ours(theirs, f"the worker at {address}")


def check_scheduler(client: Client) -> None:
    """Check the scheduler's host too, as a scheduler unpickles every graph that it is sent."""
    theirs = client.run_on_scheduler(_installation_probe())
    _require_ours(theirs, f"the scheduler at {client.scheduler.address}")


def _installation_probe() -> Callable[[], dict[str, str]]:
    # A nested function travels by value, so it runs where ratebench is not installed.
    def installed() -> dict[str, str]:
        try:
            from ratebench.runtime.provenance import installation

            return installation()
        except ImportError:
            return {}

    return installed


def _require_ours(theirs: dict[str, str], where: str) -> None:
    if not theirs:
        raise RunError(
            f"ratebench is not installed for {where}; install it there, and restart that"
        )
    require_same_installation(installation(), theirs, where)


class OutOfTime(RunError):
    """The batch jobs of the workers have reached their time limit."""


@contextmanager
def failing_without_workers(
    client: Client, timeout: float, remedy: str, lifetime: float = math.inf
) -> Iterator[None]:
    """Dask waits for ever when no worker can take a task; give up after `timeout` seconds.

    After `lifetime` seconds no worker is expected back, so the wait ends at once.
    """
    finished, start = threading.Event(), time.monotonic()
    causes: list[RunError] = []

    def watch() -> None:
        last_seen = start
        with suppress(Exception):  # a broken connection reaches the main thread by itself
            while not (causes or finished.wait(min(timeout / 4, 10))):
                workers = client.scheduler_info(n_workers=-1)["workers"].values()
                now, kept = time.monotonic(), "finished cells are kept"
                if any(map(_can_work, workers)):
                    last_seen = now
                elif not workers and now - start > lifetime:
                    causes.append(OutOfTime(f"the workers ran out of time; {kept}. {remedy}"))
                elif not workers and now - last_seen > timeout:
                    problem = f"every worker left, and none came in {timeout:g} s"
                    causes.append(RunError(f"{problem}; {kept}. {remedy}"))
                elif workers and now - last_seen > min(timeout, _SECONDS_PAUSED):
                    problem = "every worker is paused for lack of memory"
                    causes.append(RunError(f"{problem}; {kept}. Give each more, or start fewer"))
            if causes:
                client.close()  # cancels whatever the main thread is waiting for

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    except Exception as error:
        if causes:
            raise causes[0] from error
        raise
    finally:
        finished.set()


def _can_work(worker: dict[str, Any]) -> bool:
    """A paused worker starts no task, but may free its memory when one ends."""
    counts = worker["metrics"].get("task_counts", {})
    return worker["status"] != "paused" or bool(counts.get("executing"))


def _wait(client: Client, workers: int, seconds: float) -> int:
    deadline = time.monotonic() + seconds
    while (present := len(client.nthreads())) < workers and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    return present
