"""Solve every pair of classes, with what the pairs can share."""

from functools import cached_property
from itertools import combinations

import numpy as np

from ratebench.kernels import progress
from ratebench.svm import small_pairs
from ratebench.svm.columns import ClassColumns, PairColumns
from ratebench.svm.machine import Machine, Settings
from ratebench.svm.rows import KernelRows
from ratebench.svm.sizes import COSTLY_ENTRY, SMALL_CLASS, WORKING_SET
from ratebench.svm.solutions import Solutions


def solve(rows: KernelRows, sizes: np.ndarray, costs: np.ndarray, settings: Settings) -> Solutions:
    """`rows` and their `costs` (n,) are sorted by class, and the classes have these sizes."""
    found = Solutions.unsolved(sizes)
    if len(small := np.flatnonzero((sizes > 0) & (sizes <= SMALL_CLASS))) > 1:
        for solved in small_pairs.solve(rows, costs, small, settings, found):
            progress.advance(solved)
    shared, places = _Shared(rows, found, settings.cache_bytes), np.arange(len(rows))
    for pair, (a, b) in enumerate(combinations(range(len(sizes)), 2)):
        if found.gaps[pair] >= 0:
            continue
        if sizes[a] and sizes[b]:
            first, second = found.rows_of(a), found.rows_of(b)
            both = np.concatenate([places[first], places[second]])
            machine = Machine(
                rows[both], np.repeat([1.0, -1.0], sizes[[a, b]]), costs[both], settings
            )
            shared.start(machine, a, b, both)
            solution = machine.solve()
            found.coefficients[b - 1, first] = solution.beta[: sizes[a]]
            found.coefficients[a, second] = solution.beta[sizes[a] :]
            found.intercepts[pair], found.gaps[pair] = solution.intercept, solution.gap
            found.steps[pair] = min(solution.steps, np.iinfo(np.int32).max)
        else:  # A class with no weight loses every vote.
            found.intercepts[pair], found.gaps[pair] = np.sign(sizes[a] - sizes[b]), 0
        progress.advance()
    return found


class _Shared:
    """The rows in single precision and the cache of columns, each made when first needed."""

    def __init__(self, rows: KernelRows, found: Solutions, cache_bytes: float) -> None:
        self._rows, self._found, self._cache_bytes = rows, found, cache_bytes
        self._sizes = np.diff(found.starts)

    def start(self, machine: Machine, a: int, b: int, both: np.ndarray) -> None:
        """Give the machine of classes a and b its quick start, if that is worth it."""
        if self._rows.entry_cost >= COSTLY_ENTRY and self._sizes[[a, b]].max() > SMALL_CLASS:
            rows = self._quick_rows[both]
            machine.start(rows, PairColumns(rows, self._classes[a], self._classes[b], self._memory))
        elif len(both) > WORKING_SET and self._quick_rows.error:
            machine.start(self._quick_rows[both], None)

    @cached_property
    def _quick_rows(self) -> KernelRows:
        return self._rows.in_single_precision() or self._rows

    @property
    def _precision(self) -> type:
        return np.float32 if self._quick_rows.error else np.float64

    @cached_property
    def _memory(self) -> np.ndarray:
        """Room for the columns of one pair at a time: up to half the cache, or all for one pair."""
        entries = self._entries // (1 if len(self._sizes) == 2 else 2)
        return np.empty(min(entries, int(np.sort(self._sizes)[-2:].sum()) ** 2), self._precision)

    @cached_property
    def _classes(self) -> list[ClassColumns]:
        """Each class may keep as many columns as any other, in the rest of the cache."""
        count = len(self._sizes)
        capacity = (self._entries - len(self._memory)) // len(self._rows) if count > 2 else 0
        members = (self._quick_rows[self._found.rows_of(own)] for own in range(count))
        return [ClassColumns(rows, capacity, self._precision) for rows in members]

    @property
    def _entries(self) -> int:
        return int(self._cache_bytes) // np.dtype(self._precision).itemsize
