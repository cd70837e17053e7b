"""Tables of studies that a config no longer has. They move aside, and are never deleted."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from ratebench.runtime.files import folded
from ratebench.runtime.tables import holds_tables

logger = logging.getLogger(__name__)


def retire_others(tables_root: Path, current: Sequence[Path]) -> None:
    """Move every folder of our tables but those in `current` to `retired`, beside `tables_root`."""
    for folder in sorted(tables_root.iterdir()):
        # By identity, as a file system that ignores case may spell a folder unlike its label.
        if not holds_tables(folder) or any(map(folder.samefile, current)):
            continue
        # A label's own ~ is escaped in its folder's name, so these names are free.
        number = max(_retirements(folder), default=0) + 1
        target = _retired(folder) / (folder.name if number == 1 else f"{folder.name}~{number}")
        target.parent.mkdir(exist_ok=True)
        shutil.move(folder, target)
        logger.info("%s is no study of this config; moved it to %s", folder, target)


def latest_tables(folder: Path) -> Path | None:
    """A study's folder or, if another config's run retired it, where it last moved to."""
    if folder.exists():
        return folder
    moved = _retirements(folder)
    return moved[max(moved)] if moved else None


def _retired(folder: Path) -> Path:
    return folder.parent.parent / "retired"


def _retirements(folder: Path) -> dict[int, Path]:
    """The retired folders of this name by their number, which counts up from 1."""
    found = {}
    for path in _retired(folder).glob("*"):
        name, _, number = path.name.partition("~")
        if folded(name) == folded(folder.name) and (number or "1").isdecimal():
            found[int(number or "1")] = path
    return found
