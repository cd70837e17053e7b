"""How rows are cut into chunks."""

from collections.abc import Sequence
from itertools import accumulate, pairwise


def default_chunk_size(n: int) -> int:
    """A tile's side: large enough for BLAS's full speed, small enough to keep workers busy."""
    return 512 if n <= 8192 else 1024 if n <= 65536 else 2048


def chunk_lengths(n: int, chunk_size: int) -> list[int]:
    """The lengths that cut n rows into whole chunks, and then what is left."""
    return [min(chunk_size, n - start) for start in range(0, n, chunk_size)]


def even_lengths(n: int, parts: int) -> list[int]:
    """At most `parts` nearly equal lengths, none of them zero."""
    parts = max(min(parts, n), 1)
    return [stop - start for start, stop in pairwise(n * k // parts for k in range(parts + 1))]


def slices(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def chunk_slices(n: int, chunk_size: int) -> list[slice]:
    return slices(chunk_lengths(n, chunk_size))
