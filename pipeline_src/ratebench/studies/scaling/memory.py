"""How the scaling study measures the memory of a fit: by the resident size, on Linux."""

import ctypes
import math
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def release_freed_pages() -> None:
    """A fit that used the pages of the last would look both smaller and faster than it is."""
    with suppress(AttributeError):  # Only glibc has this function.
        ctypes.CDLL(None).malloc_trim(0)


def with_peak_bytes(fit: Callable[[], T]) -> tuple[T, float]:
    """The fit's result, and the most memory that it added to this process."""
    release_freed_pages()
    try:
        Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    except OSError:
        return fit(), math.nan
    before = _resident_peak()
    return fit(), _resident_peak() - before


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
