"""From the scores of each pair of classes to those of the classes. Arrays may be lazy.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and a positive score votes for the first.
"""

from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import csr_array


def add_by_pair(terms: list[Any]) -> Any:
    """The scores (n, pairs), from what each class's vectors add against the others (n, k − 1)."""
    count, joined = len(terms), np.hstack(terms)
    first, second = np.triu_indices(count, 1)
    return joined[:, first * (count - 1) + second - 1] + joined[:, second * (count - 1) + first]


def votes(scores: Any, count: int) -> Any:
    """The pairs that each class wins, (n, k)."""
    return _net((scores > 0) * 1.0, count) + np.arange(count)  # Class c is second in c pairs.


def ranking(scores: Any, count: int) -> Any:
    """The votes, plus the summed scores squeezed into ±1/3, which settle ties alone."""
    sums = _net(scores, count)
    return votes(scores, count) + sums / (3 * (abs(sums) + 1))


def _net(values: Any, count: int) -> Any:
    """For each class, the sum over the pairs in which it is first, less that over the others."""
    if isinstance(values, da.Array):
        chunks = values.chunks[0], (count,)
        return values.rechunk({1: -1}).map_blocks(_net, count, chunks=chunks, meta=np.empty((0, 0)))
    pairs = np.arange(values.shape[1])
    where = np.tile(pairs, 2), np.concatenate(np.triu_indices(count, 1))
    return values @ csr_array((np.repeat([1.0, -1.0], len(pairs)), where))
