"""What a fit reports as it goes. Nothing shows unless a caller has opened a `bar`."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ratebench.runtime.progress import Bar

_bar: ContextVar[Bar | None] = ContextVar("bar", default=None)
_subject: ContextVar[str] = ContextVar("subject", default="")


@contextmanager
def bar(name: str, shown: object, total: int | None = None, unit: str = "") -> Iterator[None]:
    """Show the block's progress if `shown` is true. Within another bar, that one shows it."""
    if not shown or _bar.get():
        yield
        return
    token = _bar.set(opened := Bar(name, total, unit))
    try:
        with opened.shown():
            yield
    finally:
        _bar.reset(token)


def advance(finished: int = 1) -> None:
    """Count finished units, unless they are only parts of a `step`."""
    if (current := _bar.get()) and not _subject.get():
        current.update(finished)


def note(text: str) -> None:
    """Say what is going on, such as the number of an iteration."""
    if current := _bar.get():
        current.update(note=": ".join(filter(None, [_subject.get(), text])))


@contextmanager
def step(subject: str, units: int = 1) -> Iterator[None]:
    """Work that counts as so many units when it ends. Its `subject` heads the notes within it."""
    token = _subject.set(subject)
    try:
        note("")
        yield
    finally:
        _subject.reset(token)
    advance(units)
