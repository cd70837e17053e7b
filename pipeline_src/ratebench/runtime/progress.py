"""A progress bar on standard error, for the workflow's jobs and for estimators that ask."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column

_SECONDS_BETWEEN_LINES = 30

job_name: ContextVar[str] = ContextVar("job_name", default="")
"""Heads each bar, since several studies may share a terminal."""

logger = logging.getLogger(__name__)


class Bar:
    """Counts finished units, out of a total if that is known, beside a note on the present one."""

    def __init__(self, description: str, total: int | None, unit: str) -> None:
        self._description, self._total, self._unit = description, total, unit
        self._finished, self._note, self._last_line = 0, "", time.monotonic()
        rest = Column(ratio=1, no_wrap=True)  # A long status is cut, and squeezes nothing else.
        self.display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=12),
            TimeRemainingColumn(elapsed_when_finished=True) if total else TimeElapsedColumn(),
            TextColumn("{task.fields[status]}", markup=False, table_column=rest),
            expand=True,
            console=Console(stderr=True),
            refresh_per_second=2,
        )
        head = f"[{job_name.get()}] " if job_name.get() else ""
        self._write = logger.info if head else self.display.console.out
        self._task = self.display.add_task(head + description, total=total, status=self._status)

    @property
    def _status(self) -> str:
        count = f"{self._finished}/{self._total}" if self._total else self._finished
        return "; ".join(filter(None, [self._unit and f"{count} {self._unit}", self._note]))

    def update(self, finished: int = 0, note: str | None = None) -> None:
        self._finished += finished
        self._note = self._note if note is None else note
        self.display.update(self._task, completed=self._finished, status=self._status)
        console = self.display.console
        if console.is_terminal or console.is_jupyter:
            return
        # A batch job has no terminal to redraw, so its log gets a line now and then.
        if time.monotonic() > self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = time.monotonic()
            self._write(f"{self._description}: {self._status}")

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self.display:
            self.display.console.show_cursor()  # a killed job could not bring it back
            yield
            if not self._total:  # The total is known at last, so the bar fills.
                self.display.update(self._task, total=1, completed=1)


@contextmanager
def progress_bar(description: str, cells: int, shown: bool) -> Iterator[Callable[..., None]]:
    """Yields a function to call with each number of cells finished, and perhaps a note."""
    if not shown:
        yield lambda *_: None
        return
    with (bar := Bar(description, cells, "cells")).shown():
        yield bar.update
