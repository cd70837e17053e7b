"""Users' files, each read once: a key and a result then come from the same bytes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Inputs:
    """The files that a study has read."""

    copies: Mapping[str, str] = field(default_factory=dict)
    """The path of the copy to read in place of each file, by the file's own path."""
    contents: dict[Path, bytes] = field(default_factory=dict)

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)


_active: ContextVar[Inputs] = ContextVar("inputs")


def standing_in(path: Path) -> Path:
    """The copy that was made when the run began, or else the file itself."""
    return Path(_active.get(Inputs()).copies.get(str(path), path))


def read_input(path: Path) -> bytes:
    contents = _active.get(Inputs()).contents
    if path not in contents:
        contents[path] = standing_in(path).read_bytes()
    return contents[path]
