"""The file format of the store: many records in one file, each with its own checksum.

    b"pack" | index length: uint64 | index CRC-32: uint32 | index: JSON | the arrays' bytes

The index maps each key to [offset, length, CRC-32, [[name, dtype, shape], ...]]. It comes first,
so a file that was cut short still gives the records before the cut.
"""

import json
import math
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from ratebench.runtime.cells import Record

_PREAMBLE = struct.Struct("<4sQI")
_MAGIC = b"pack"
_ALIGNMENT = 16


class DamagedPack(Exception):
    """The bytes on disk are not those that were written."""


class Entry(NamedTuple):
    """Where one record lies."""

    path: Path
    offset: int
    length: int
    checksum: int
    arrays: list[tuple[str, str, list[int]]]


def write_pack(file: BinaryIO, records: Mapping[str, Record]) -> None:
    index, chunks, offset = {}, [], 0
    for key, record in records.items():
        start, checksum, layout = offset, 0, []
        for name, value in record.items():
            array = np.asarray(value)
            if array.dtype.kind not in "biufcSU":
                raise TypeError(f"'{name}' holds {array.dtype}; a record holds numbers or text")
            chunk = array.tobytes() + bytes(-array.nbytes % _ALIGNMENT)
            checksum = zlib.crc32(chunk, checksum)
            offset += len(chunk)
            chunks.append(chunk)
            layout.append((name, array.dtype.str, array.shape))
        index[key] = (start, offset - start, checksum, layout)
    encoded = json.dumps(index, separators=(",", ":")).encode()
    file.write(_PREAMBLE.pack(_MAGIC, len(encoded), zlib.crc32(encoded)) + encoded)
    file.writelines(chunks)


def read_index(path: Path) -> dict[str, Entry]:
    with path.open("rb") as file:
        magic, length, checksum = _PREAMBLE.unpack(file.read(_PREAMBLE.size).ljust(_PREAMBLE.size))
        if magic != _MAGIC or length > path.stat().st_size:
            raise DamagedPack(path)
        encoded = file.read(length)
    if not encoded or zlib.crc32(encoded) != checksum:
        raise DamagedPack(path)
    start = _PREAMBLE.size + length
    return {
        key: Entry(path, start + offset, *rest)
        for key, (offset, *rest) in json.loads(encoded).items()
    }


def read_record(entry: Entry) -> Record:
    """The record, as read-only arrays."""
    with entry.path.open("rb", buffering=_ALIGNMENT) as file:
        file.seek(entry.offset)
        content = file.read(entry.length)
    if len(content) != entry.length or zlib.crc32(content) != entry.checksum:
        raise DamagedPack(entry.path)
    record, offset = {}, 0
    for name, dtype, shape in entry.arrays:
        array = np.frombuffer(content, dtype, math.prod(shape), offset).reshape(shape)
        record[name] = array
        offset += array.nbytes + -array.nbytes % _ALIGNMENT
    return record
