"""A progress bar for the workflow's jobs. Calls from Python stay silent."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_SECONDS_BETWEEN_LOG_LINES = 30

job_name: ContextVar[str] = ContextVar("job_name", default="")
"""Heads each bar, since several studies may share a terminal."""

logger = logging.getLogger(__name__)


@contextmanager
def progress_bar(description: str, cells: int, shown: bool) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of cells finished."""
    if not shown:
        yield lambda _: None
        return
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("cells"),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=2,
    )
    task = bar.add_task(f"[{job_name.get()}] {description}", total=cells)
    last_line = time.monotonic()

    def advance(finished: int) -> None:
        nonlocal last_line
        bar.advance(task, finished)
        # A batch job has no terminal to redraw, so its log gets a line now and then.
        if (
            not bar.console.is_terminal
            and time.monotonic() > last_line + _SECONDS_BETWEEN_LOG_LINES
        ):
            last_line = time.monotonic()
            logger.info("%s: %d/%d cells", description, bar.tasks[0].completed, cells)

    with bar:
        bar.console.show_cursor()  # a killed job could not bring it back
        yield advance
