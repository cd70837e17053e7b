"""Close a cluster without failing the job or alarming the user.

Dask logs a traceback for any message that is in flight as a connection closes, such as a
worker's heartbeat. Its logs are therefore muted while it closes, and only then.
"""

import logging
import threading
from collections.abc import Callable

from distributed import Status, Worker, WorkerPlugin

TEARDOWN_SECONDS = 8.0

logger = logging.getLogger(__name__)


class QuietWhileClosing(WorkerPlugin):
    """For workers that share the user's terminal."""

    def setup(self, worker: Worker) -> None:
        for handler in logging.getLogger("distributed").handlers:
            handler.addFilter(lambda _: worker.status not in (Status.closing, Status.closed))


def close_leniently(close: Callable[[], object]) -> None:
    """Results are stored by now, so a teardown that fails or hangs is only worth a warning."""

    def attempt() -> None:
        try:
            close()
        except Exception as error:
            logger.warning("the cluster did not shut down cleanly (%r); results are kept", error)

    def not_from_dask(record: logging.LogRecord) -> bool:
        return not record.name.startswith("distributed")

    handlers = list(logging.getLogger("distributed").handlers)
    for handler in handlers:
        handler.addFilter(not_from_dask)
    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(TEARDOWN_SECONDS)
    for handler in handlers:
        handler.removeFilter(not_from_dask)
    if thread.is_alive():
        logger.warning("the cluster did not shut down in time; results are kept")
