"""The scores of each pair of classes at new rows, and the classes' votes.

A positive score votes for the first class of its pair. Rows are taken a block at a time, so nothing
of the size rows × pairs is made unless it is the answer.
"""

from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from ratebench.kernels.arrays import Chunked, map_rows
from ratebench.kernels.chunks import chunk_slices, even_lengths, slices
from ratebench.kernels.executor import Executor, active_executor
from ratebench.kernels.expansion import PARALLEL_COST, TASK_BYTES
from ratebench.kernels.functions import Kernel
from ratebench.kernels.matrix import multiply_rows
from ratebench.simd.arrays import writable
from ratebench.simd.lanes import kernel

SCORES, RANKING, MOST_VOTES, BEST_RANKED = range(4)
"""The answers: each pair's score, each class's ranking, or the number of the winning class."""
BLOCK_ENTRIES = 2**20
"""About the most numbers that are held for a block of rows."""
TILE = 1024
OWN_PRODUCT = 64
"""With so many support vectors in the average class, each class has a product of its own."""


@dataclass(frozen=True, eq=False)
class Ballot:
    """The machines of all pairs of k classes, with their m support vectors sorted by class."""

    kernel: Kernel
    sizes: np.ndarray
    """The support vectors of each class, (k,)."""
    intercepts: np.ndarray
    answer: int

    def __call__(self, rows: Chunked, centres: Any, coefficients: np.ndarray) -> Chunked:
        """The answer (n, columns), lazy if the rows are. The coefficients are (m, k − 1)."""
        cost = len(rows) * len(centres) * (self.kernel.entry_cost(rows.shape[1]) + len(self.sizes))
        if isinstance(rows, da.Array):
            return self._lazily(rows, centres, coefficients, Executor())
        if cost < PARALLEL_COST:
            return self._count(rows, centres, coefficients)
        with active_executor() as active:
            executor = active.for_work(cost)
            waves = -(-rows.nbytes // (TASK_BYTES * executor.threads))
            rows = executor.spread(rows, even_lengths(len(rows), waves * executor.threads))
            return executor.collect(self._lazily(rows, centres, coefficients, executor))

    def _lazily(
        self, rows: Chunked, centres: Any, coefficients: np.ndarray, executor: Executor
    ) -> Chunked:
        shared = executor.share(centres), executor.share(coefficients)
        return map_rows(self._count, rows, *shared, name="vote", columns=self._columns)

    @property
    def _columns(self) -> int:
        return {SCORES: len(self.intercepts), RANKING: len(self.sizes)}.get(self.answer, 1)

    def _count(self, rows: Any, centres: Any, coefficients: np.ndarray) -> np.ndarray:
        out, count = np.empty((len(rows), self._columns)), len(self.sizes)
        coefficients, intercepts = writable(coefficients), writable(self.intercepts)
        for some in chunk_slices(len(rows), min(max(BLOCK_ENTRIES // count**2, 1), TILE)):
            terms = self._terms(rows[some], centres, coefficients)
            votes, sums = np.zeros((2, len(terms), count))
            scores = out[some] if self.answer == SCORES else np.empty((0, 0))
            _tally(terms, intercepts, votes, sums, scores)
            if self.answer in (RANKING, BEST_RANKED):
                votes += sums / (3 * (abs(sums) + 1))  # Within ±1/3, so it only settles ties.
            if self.answer != SCORES:
                out[some] = votes if self.answer == RANKING else votes.argmax(axis=1)[:, None]
        return out

    def _terms(self, rows: Any, centres: Any, coefficients: np.ndarray) -> np.ndarray:
        """What each class's vectors add to its score against each other class, (n, k, k − 1)."""
        count = len(self.sizes)
        terms = np.zeros((len(rows), count, count - 1))
        if self.sizes.mean() >= OWN_PRODUCT:
            for c, own in enumerate(slices(self.sizes.tolist())):
                terms[:, c] = multiply_rows(
                    rows, centres[own], coefficients[own], self.kernel, TILE
                )
        else:
            owners = np.arange(count).repeat(self.sizes)
            for some in chunk_slices(len(centres), TILE):
                tile = writable(self.kernel(rows, centres[some]))
                _add_terms(tile, coefficients[some], owners[some], terms)
        return terms


@kernel
def _add_terms(
    tile: np.ndarray, coefficients: np.ndarray, owners: np.ndarray, terms: np.ndarray
) -> None:
    for centre in range(len(owners)):
        own = coefficients[centre]
        for row in range(len(tile)):
            entry, target = tile[row, centre], terms[row, owners[centre]]
            for other in range(len(own)):
                target[other] += entry * own[other]


@kernel
def _tally(
    terms: np.ndarray,
    intercepts: np.ndarray,
    votes: np.ndarray,
    sums: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add up each class's votes and scores, and write the pairs' `scores` unless that is empty."""
    for row in range(len(terms)):
        pair = 0
        for first in range(terms.shape[1]):
            wins, total = 0.0, 0.0
            for second in range(first + 1, terms.shape[1]):
                score = terms[row, first, second - 1] + terms[row, second, first] + intercepts[pair]
                if len(scores):
                    scores[row, pair] = score
                wins, total, pair = wins + (score > 0), total + score, pair + 1
                votes[row, second] += score <= 0
                sums[row, second] -= score
            votes[row, first] += wins
            sums[row, first] += total
