"""The solutions of all pairs of classes, laid out as scikit-learn's SVC has them.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and the first class of a pair is its +1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ratebench.simd.lanes import inlined


@inlined
def pair_number(first: int, second: int, classes: int) -> int:
    return first * (2 * classes - first - 3) // 2 + second - 1


@dataclass(frozen=True, eq=False)
class Solutions:
    starts: np.ndarray
    """Where each of the k classes starts among the n rows, which are sorted by class; and n."""
    coefficients: np.ndarray
    """Each row's β against each other class, (k − 1, n)."""
    intercepts: np.ndarray
    gaps: np.ndarray
    """The gap of each pair, or NaN until it is solved."""
    steps: np.ndarray

    @classmethod
    def unsolved(cls, sizes: np.ndarray) -> Self:
        """For classes of these sizes."""
        pairs = len(sizes) * (len(sizes) - 1) // 2
        starts, coefficients = np.append(0, sizes.cumsum()), np.zeros((len(sizes) - 1, sizes.sum()))
        return cls(
            starts, coefficients, np.zeros(pairs), np.full(pairs, np.nan), np.zeros(pairs, np.int32)
        )

    def rows_of(self, own: int) -> slice:
        return slice(self.starts[own], self.starts[own + 1])
