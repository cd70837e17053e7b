"""Keep the kernel's columns where entries are costly, as they are with many features.

Only a row whose β moves needs its column, and most never move. So columns are made a batch at a
time, for the rows that most violate optimality. A column has a part in each class of its pair, and
the part in the row's own class serves every pair that the class is in.
"""

import numpy as np

from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import kernel
from ratebench.svm.dual import Dual
from ratebench.svm.rows import KernelRows

BATCH = 48
"""The columns that a round adds: enough for a quick matrix product, and few that go unused."""
KEPT_SHARE, ROW_SHARE = 0.25, 0.02
"""A batch is also at least these shares of the columns so far and of the rows, to save rounds."""


class ClassColumns:
    """The rows of a class, and up to `capacity` columns of the kernel among them."""

    def __init__(self, rows: KernelRows, capacity: int, precision: type) -> None:
        self.rows = rows
        self._table: np.ndarray = np.empty((min(capacity, len(rows)), len(rows)), precision)
        self._slots, self._used = np.full(len(rows), -1), 0

    def fill(self, out: np.ndarray, new: KernelRows, own: np.ndarray) -> None:
        """Write K[new, rows] to out. `own` is each new row's place in this class, or -1."""
        slots = np.where(own >= 0, self._slots[own], -1)
        out[slots >= 0] = self._table[slots[slots >= 0]]
        if len(missing := np.flatnonzero(slots < 0)):
            out[missing] = self.rows.columns(new[missing]).T
        stored = missing[own[missing] >= 0][: len(self._table) - self._used]
        self._slots[own[stored]] = self._used + np.arange(len(stored))
        self._table[self._slots[own[stored]]] = out[stored]
        self._used += len(stored)


class PairColumns:
    """Columns of the kernel among `rows`, which are those of two classes, kept in `memory`."""

    def __init__(
        self, rows: KernelRows, first: ClassColumns, second: ClassColumns, memory: np.ndarray
    ) -> None:
        self._rows, self._first, self._second = rows, first, second
        self._table = memory[: len(memory) - len(memory) % len(rows)].reshape(-1, len(rows))
        self.kept = np.zeros(0, int)
        """The row whose column is in each slot."""

    def add_violators(self, dual: Dual) -> bool:
        """Add the columns of the worst violators in each direction, unless they do not fit."""
        half = int(max(BATCH, KEPT_SHARE * len(self.kept), ROW_SHARE * len(dual))) // 2
        intercept, chosen = dual.intercept, []
        for violation in (dual.rising - intercept, intercept - dual.falling):
            violation[self.kept] = -np.inf
            wrong = np.flatnonzero(violation >= 0)
            chosen.append(wrong[np.argsort(-violation[wrong], kind="stable")[:half]])
        new, split = np.union1d(*chosen), len(self._first.rows)
        out = self._table[len(self.kept) :][: len(new)]
        if len(out) < len(new):
            return False
        self._first.fill(out[:, :split], self._rows[new], np.where(new < split, new, -1))
        self._second.fill(out[:, split:], self._rows[new], np.where(new < split, -1, new - split))
        self.kept = np.append(self.kept, new)
        return True

    def matrix(self, slots: np.ndarray) -> np.ndarray:
        """The kernel among the rows of these slots, in double precision and padded for SMO."""
        rows = np.pad(self.kept[slots], (0, -len(slots) % LANES)).astype(np.uintp)
        matrix = np.empty((len(slots), len(rows)))
        _gather(self._table, slots, rows, matrix)
        return matrix

    def times(self, slots: np.ndarray, v: np.ndarray) -> np.ndarray:
        """K[:, rows of these slots] v"""
        product = np.zeros(self._table.shape[1])
        _add_rows(self._table, slots, v, product)
        return product


@kernel
def _gather(table: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, target = table[rows[i]], out[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]


@kernel
def _add_rows(table: np.ndarray, rows: np.ndarray, factors: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(rows)):
        source, factor = table[rows[i]], factors[i]
        for j in range(len(out) if factor else 0):
            out[j] += factor * source[j]
