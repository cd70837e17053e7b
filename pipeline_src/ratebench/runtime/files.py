"""Writing a file so that readers see all of it or none of it."""

import os
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ratebench.errors import RunError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def write_atomically(path: Path, umask: int = 0) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole.

    It lacks the permissions in `umask`, as well as those in the process's own.
    """
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            created = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 & ~umask)
            with os.fdopen(created, "wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise RunError(
            f"cannot write {path}: {os.strerror(error.errno) if error.errno else error}. "
            "Finished cells are kept: free some space or choose another `output`, and run again"
        ) from error


def folded(name: str) -> str:
    """Some file systems ignore case, and how an accent is encoded."""
    return unicodedata.normalize("NFC", name).casefold()
