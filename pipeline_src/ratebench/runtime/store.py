"""The store on disk: files of records (packs), shared by all studies and by several writers."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ratebench.errors import RunError
from ratebench.runtime.cells import Record
from ratebench.runtime.files import PARTIAL_SUFFIX, write_atomically
from ratebench.runtime.keys import digest
from ratebench.runtime.packs import DamagedPack, Pack, write_pack

FORMAT = 2
_OPEN_PACKS = 64
_ABANDONED_AFTER_SECONDS = 3600

logger = logging.getLogger(__name__)


class MissingRecord(RunError):
    """A record that a table needs is not in the store."""


class DiskStore:
    """Packs are never changed in place, so nothing needs a lock, on a network file system either.

    They are not synced to disk: what a power cut damages fails its checksum and is recomputed.
    """

    def __init__(self, directory: Path, umask: int = 0) -> None:
        """New packs lack the permissions in `umask`."""
        self._folder, self._umask = directory / f"v{FORMAT}", umask
        self._open = lru_cache(_OPEN_PACKS)(Pack)
        self._copies: defaultdict[str, list[Path]] = defaultdict(list)
        self._intact: set[str] = set()
        self._packs: dict[Path, list[str]] = {}
        self._warned_of: set[Path] = set()
        self.packs_written = 0

    def missing(self, keys: Iterable[str]) -> list[str]:
        self._index_new_packs()
        return [key for key in keys if key not in self._intact and self._read(key) is None]

    def put(self, records: Mapping[str, Record]) -> None:
        if records:
            self._index(self._write(records, self._umask))
            self._intact.update(records)
            self.packs_written += 1

    def get(self, key: str) -> Record:
        if (record := self._read(key)) is None:
            self._index_new_packs()
            record = self._read(key)
        if record is None:
            raise MissingRecord(f"a cell in {self._folder} is lost; run again to recompute it")
        return record

    def keep_only(self, keys: Collection[str]) -> tuple[int, int]:
        """Remove other, damaged and repeated records. Returns the records and bytes removed."""
        self._index_new_packs()
        size_before, removed = self._size(), 0
        kept: set[str] = set()
        for path, index in list(self._packs.items()):
            records = {}
            for key in index:
                if key in keys and key not in kept:
                    with suppress(DamagedPack):
                        records[key] = self._open(path).read(key)
            kept.update(records)
            removed += len(index) - len(records)
            umask = ~path.stat().st_mode
            if not records or (len(records) < len(index) and self._write(records, umask) != path):
                path.unlink()
        for partial in self._folder.glob(f".*{PARTIAL_SUFFIX}"):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                partial.unlink()
        self._copies.clear()
        self._intact.clear()
        self._packs.clear()
        self._open.cache_clear()
        return removed, size_before - self._size()

    def _size(self) -> int:
        return sum(path.stat().st_size for path in self._folder.glob("*"))

    def _write(self, records: Mapping[str, Record], umask: int) -> Path:
        # Named by its keys, so that it replaces a damaged pack, or an earlier interim record.
        path = self._folder / f"{digest(sorted(records))}.npz"
        with write_atomically(path, umask) as file:
            write_pack(file, records)
        self._open.cache_clear()
        return path

    def _index_new_packs(self) -> None:
        for path in sorted(set(self._folder.glob("*.npz")) - self._packs.keys()):
            self._index(path)

    def _index(self, path: Path) -> None:
        try:
            self._packs[path] = self._open(path).keys
        except (FileNotFoundError, PermissionError):  # It is gone, or closed by another user.
            return
        except DamagedPack:
            self._packs[path] = []
            self._warn(path)
        for key in self._packs[path]:
            self._copies[key].append(path)

    def _read(self, key: str) -> Record | None:
        """The first intact copy of a record."""
        damaged = []
        for path in self._copies.get(key, ()):
            try:
                record = self._open(path).read(key)
            except DamagedPack:
                damaged.append(path)
            except FileNotFoundError:
                continue
            else:
                self._intact.add(key)
                return record
        for path in damaged:
            self._warn(path)
        self._intact.discard(key)
        return None

    def _warn(self, path: Path) -> None:
        if path not in self._warned_of:
            self._warned_of.add(path)
            logger.warning(
                "%s is truncated or corrupt: its damaged cells are recomputed when needed, "
                "and `ratebench clean` removes the remains",
                path,
            )
