"""Close a cluster without failing the job or alarming the user.

Dask logs a traceback for any message that is in flight as a connection closes, such as a
worker's heartbeat. Its logs are therefore muted while it closes, and only then. A worker's peer
may close first, so workers never log a closed connection; the scheduler reports a lost worker.
"""

import logging
import threading
from collections.abc import Callable

from distributed import Status, Worker, WorkerPlugin
from distributed.comm import CommClosedError

TEARDOWN_SECONDS = 8.0

logger = logging.getLogger(__name__)


class QuietWhileClosing(WorkerPlugin):
    """Keeps a closing worker's logs off the user's terminal, which local workers share."""

    def setup(self, worker: Worker) -> None:
        def is_news(record: logging.LogRecord) -> bool:
            peer_left = record.exc_info and isinstance(record.exc_info[1], CommClosedError)
            return not peer_left and worker.status not in (Status.closing, Status.closed)

        for handler in logging.getLogger("distributed").handlers:
            handler.addFilter(is_news)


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
