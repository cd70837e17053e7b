"""Results can hold rows of the data, so nobody may read them who cannot read the data."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

OWNER_ONLY = stat.S_IRWXG | stat.S_IRWXO
"""The umask of a file that is closed to all but its owner."""


def withheld_by(files: Iterable[Path], destination: Path) -> int:
    """The umask under which what is written in `destination` is as closed as each of the files."""
    destination = destination.resolve()
    shared = [folder for folder in (destination, *destination.parents) if folder.exists()]
    nearest = shared[0].stat()
    group = nearest.st_gid if nearest.st_mode & stat.S_ISGID else os.getegid()
    umask = 0
    for file in map(Path.resolve, files):
        # A closed folder shields a file too, unless the destination lies behind the same one.
        for path in (file, *(folder for folder in file.parents if folder not in shared)):
            status, needed = path.stat(), stat.S_IROTH if path == file else stat.S_IXOTH
            # Its group bits open the file to our group only if that is its own.
            to_others = status.st_mode & needed
            to_group = status.st_mode & needed << 3 if status.st_gid == group else to_others
            umask |= (0 if to_group else stat.S_IRWXG) | (0 if to_others else stat.S_IRWXO)
    return umask


@contextmanager
def withholding(umask: int) -> Iterator[None]:
    """Withhold these permissions too from every file and folder that this process creates."""
    before = os.umask(OWNER_ONLY)
    os.umask(before | umask)
    try:
        yield
    finally:
        os.umask(before)
