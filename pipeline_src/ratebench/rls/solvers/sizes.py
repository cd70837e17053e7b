"""The solvers' limits, work and memory, which a study can ask for without loading them."""

import math
from typing import Any

DIRECT_LIMIT = 3000
"""Up to this many rows, `auto` factorises."""
DOUBLE_LIMIT = 8192
"""Up to this many rows, Cholesky's refinement would cost about what single precision saves."""
POOL = 4
"""Nyström's centres are the pivots of a uniform sample of so many rows per centre."""
MOST_RANK = 10_000
"""The highest rank of the preconditioner, since one task factorises a matrix of this order."""
VECTORS = 12
"""The number of arrays of the targets' shape that are alive during an iteration of cg."""


def cholesky_flops(n: int, entry_cost: float, single: bool) -> float:
    """The time of a fit, in double-precision flops."""
    return n**3 / (4.5 if single else 2.6) + 2 * entry_cost * n**2


def cg_flops(n: int, entry_cost: float) -> float:
    """The usual time of a well-regularised fit, in double-precision flops."""
    return (280 + 3 * entry_cost) * n**2


def nystrom_flops(n: int, entry_cost: float, centres: int) -> float:
    centres = min(centres, n)
    return n * centres * (2.4 * centres + entry_cost + 40) + 10 * centres**3


def cholesky_bytes(n: int, chunk_size: int) -> int:
    """The memory for the lower tiles in double precision, and a row of them in transit."""
    return 4 * n * (n + 3 * min(chunk_size, n))


def nystrom_bytes(n: int, centres: int, chunk_size: int, workers: int) -> int:
    """The pool's factor and the final matrices; for each worker, a tile and its sums."""
    centres = min(centres, n)
    return 8 * centres * ((POOL + 4) * centres + workers * (3 * centres + min(chunk_size, n)))


def cg_bytes(n: int, rank: Any, targets: int) -> Any:
    """The memory that cg needs at one rank, or at each of an array of ranks."""
    return 8 * (n * (rank + VECTORS * targets) + 2 * rank**2)


def usual_rank(n: int, single: bool = False) -> int:
    """The rank at which the preconditioner's 2n·rank² flops cost as much as about 8 iterations."""
    return min(math.ceil((17 if single else 12) * math.sqrt(n)), n, MOST_RANK)
