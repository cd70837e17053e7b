"""The kernels of distance in single precision, for callers who check their answer in double.

The rows are centred, scaled so that a distance s gives the entry 2⁻ˢ, and rounded once. So the
matrix is the kernel of slightly moved rows, to within the rounding of each entry.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ratebench.kernels import single_loops, thin
from ratebench.kernels.chunks import chunk_slices
from ratebench.kernels.formulas import WIDE
from ratebench.kernels.radial import GAUSSIAN, LAPLACIAN, MATERN_12
from ratebench.kernels.wide import MAGNIFICATION
from ratebench.simd.arrays import writable

ROUNDING = 2.0**-24
"""The largest relative error of rounding to single precision."""
SAMPLE = 255
"""About so many rows give the centre, which is their median so that outliers cannot move it."""
TILE = 1024
"""The side of the tiles in which wide rows are multiplied."""


@dataclass(frozen=True, eq=False)
class SingleKernel:
    """k(x, z) between blocks of rows that come from `round`."""

    kind: int
    centre: np.ndarray
    scale: float
    error: float
    """The typical error of an entry, at most. An entry of Kv is off by about this times ‖v‖."""

    @classmethod
    def of(cls, kind: int, gamma: float, rows: np.ndarray) -> Self:
        if kind == GAUSSIAN:
            scale = math.sqrt(gamma / math.log(2))
        elif kind == LAPLACIAN:
            scale = gamma / math.log(2)
        else:
            scale = math.sqrt((4 * (kind - MATERN_12) + 2) * gamma) / math.log(2)
        with np.errstate(over="ignore", invalid="ignore"):
            centre = np.median(rows[:: len(rows) // SAMPLE + 1], axis=0)
            blocks = (scale * (rows[some] - centre) for some in chunk_slices(len(rows), SAMPLE))
            spread = float(sum(np.vdot(block, block) for block in blocks)) / len(rows)
        # Rounding moves a row in proportion to its norm, and a matrix product loses its square.
        cancelled = min(2 * spread, MAGNIFICATION) * _is_wide(kind, rows.shape[1])
        error = ROUNDING * (2 + math.sqrt(spread) + cancelled)
        return cls(kind, centre, scale, error if error < 1 else math.inf)

    def round(self, rows: np.ndarray) -> np.ndarray:
        """The rows (n, d) in the form that this kernel reads."""
        rounded = np.empty(rows.shape, np.float32)
        for some in chunk_slices(len(rows), SAMPLE):
            np.multiply(rows[some] - self.centre, self.scale, out=rounded[some])
        return rounded

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A new C-ordered (a, b) tile in single precision, from rows left (a, d), right (b, d)."""
        wide = _is_wide(self.kind, left.shape[1])
        tile = single_loops.tile_by_product if wide else single_loops.tile
        return tile(_checked(left), _checked(right), self.kind)

    def multiply(
        self, left: np.ndarray, right: np.ndarray, v: np.ndarray, u: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tv and Tᵀu in double precision, for T = self(left, right), v (b, s) and u (a, t)."""
        left, right = _checked(left), _checked(right)
        if not _is_wide(self.kind, left.shape[1]):
            return single_loops.multiply(left, right, self.kind, v, u)
        direct, mirrored = np.zeros((len(left), v.shape[1])), np.zeros((len(right), u.shape[1]))
        for rows in chunk_slices(len(left), TILE):
            for columns in chunk_slices(len(right), TILE):
                tile = self(left[rows], right[columns])
                direct[rows] += thin.times(tile, v[columns])
                mirrored[columns] += thin.transposed_times(tile, u[rows])
        return direct, mirrored

    def entry_cost(self, features: int) -> int:
        """The time to compute one entry, as a number of double-precision matrix-product flops."""
        distance = features + 30 * _is_wide(self.kind, features)
        return distance + (14 if self.kind >= MATERN_12 else 8)


def load_loops(features: int) -> None:
    """Load the compiled code before a timing. A small fit might not choose single precision."""
    rows = np.zeros((1, features))
    kernel = SingleKernel.of(GAUSSIAN, 1.0, rows)
    kernel.multiply(kernel.round(rows), kernel.round(rows), rows[:, :1], rows[:, :1])


def _is_wide(kind: int, features: int) -> bool:
    return features >= WIDE and kind != LAPLACIAN


def _checked(rows: np.ndarray) -> np.ndarray:
    if rows.dtype != np.float32:
        raise TypeError("a kernel in single precision reads only rows from its own `round`")
    return writable(rows)
