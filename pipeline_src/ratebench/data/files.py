"""From a path to bytes and text, within the limits on size."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4 import UnicodeDammit

from ratebench.errors import InputError, suggest

MAX_TABLE_BYTES = 500_000_000
MAX_NETWORK_BYTES = 100_000_000
MAX_CELLS = 100_000_000
MAX_COLUMNS = 20_000


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error.problem}", error.key) from None


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        if path.is_dir():
            raise InputError("this is a folder; name a file in it", ("path",))
        if not path.is_file():
            raise InputError(f"no such file{_nearby(path)}", ("path",))
        check_bytes(path.stat().st_size, limit)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", ("path",)) from None
    if not content:
        raise InputError("the file is empty", ("path",))
    return content


def _nearby(path: Path) -> str:
    remedy = suggest(path.name, (sibling.name for sibling in path.parent.glob("*")))
    if remedy.endswith("?"):
        return f"; {remedy}"
    return "" if path.is_absolute() else f" (relative paths start from {Path.cwd()})"


def check_bytes(size: int, limit: int) -> None:
    if size > limit:
        problem = f"it holds {size / 1e6:,.0f} MB and the limit is {limit / 1e6:,.0f} MB"
        raise InputError(f"{problem}; save a part of it", ("path",))


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {columns:,} columns exceed the limit of {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells; use fewer rows or columns"
        )


def decode(content: bytes, encoding: str | None) -> str:
    """The text, with every line end as \\n.

    Without `encoding`, a byte-order mark decides; a file that has none is UTF-8 or Windows-1252.
    """
    decoded = UnicodeDammit(
        content,
        known_definite_encodings=[encoding] if encoding else [],
        user_encodings=["utf-8", "cp1252"],
    )
    used = decoded.original_encoding or ""
    expected = used == encoding if encoding else used.startswith(("utf-", "cp1252", "ascii"))
    if not expected or decoded.contains_replacement_characters:
        raise InputError(
            f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; unpack it if it is "
            "compressed, or set encoding, for example to cp1250 or shift_jis",
            ("encoding",),
        )
    return (decoded.unicode_markup or "").replace("\r\n", "\n").replace("\r", "\n")
