"""The store on disk: a folder of packs, shared by all studies and safe for several writers."""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ratebench.errors import RunError
from ratebench.runtime.cells import Record
from ratebench.runtime.files import PARTIAL, write_atomically
from ratebench.runtime.keys import digest
from ratebench.runtime.packs import DamagedPack, Entry, read_index, read_record, write_pack

FORMAT = 1
_ABANDONED_AFTER_SECONDS = 3600

logger = logging.getLogger(__name__)


class MissingRecord(RunError):
    """A record that a table needs is not in the store."""


class DiskStore:
    """Packs are never changed in place, so nothing needs a lock, on a network file system either.

    They are not synced to disk: what a power cut damages fails its checksum and is recomputed.
    """

    def __init__(self, directory: Path) -> None:
        self._folder = directory / f"v{FORMAT}"
        self._copies: defaultdict[str, list[Entry]] = defaultdict(list)
        self._intact: set[str] = set()
        self._packs: dict[Path, dict[str, Entry]] = {}
        self._warned_of: set[Path] = set()

    def missing(self, keys: Iterable[str]) -> list[str]:
        self._index_new_packs()
        return [key for key in keys if key not in self._intact and self._read(key) is None]

    def put(self, records: Mapping[str, Record]) -> None:
        if records:
            self._index(self._write(records))
            self._intact.update(records)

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
            for key, entry in index.items():
                if key in keys and key not in kept:
                    with suppress(DamagedPack):
                        records[key] = read_record(entry)
            kept.update(records)
            removed += len(index) - len(records)
            if not records or (len(records) < len(index) and self._write(records) != path):
                path.unlink()
        for partial in self._folder.glob(f".*{PARTIAL}"):
            if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                partial.unlink()
        self._copies.clear()
        self._intact.clear()
        self._packs.clear()
        return removed, size_before - self._size()

    def _size(self) -> int:
        return sum(path.stat().st_size for path in self._folder.glob("*"))

    def _write(self, records: Mapping[str, Record]) -> Path:
        # Named by its keys, so that recomputing a damaged pack replaces it.
        path = self._folder / f"{digest(sorted(records))}.pack"
        with write_atomically(path) as file:
            write_pack(file, records)
        return path

    def _index_new_packs(self) -> None:
        for path in sorted(set(self._folder.glob("*.pack")) - self._packs.keys()):
            self._index(path)

    def _index(self, path: Path) -> None:
        try:
            self._packs[path] = read_index(path)
        except FileNotFoundError:
            return
        except DamagedPack:
            self._packs[path] = {}
            self._warn(path)
        for key, entry in self._packs[path].items():
            self._copies[key].append(entry)

    def _read(self, key: str) -> Record | None:
        """The first intact copy of a record."""
        damaged = []
        for entry in self._copies.get(key, ()):
            try:
                record = read_record(entry)
            except DamagedPack:
                damaged.append(entry.path)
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
