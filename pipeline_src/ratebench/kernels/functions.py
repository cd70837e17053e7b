"""Kernel functions, with the parameters of scikit-learn's KernelRidge."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import issparse

from ratebench.errors import InputError
from ratebench.kernels import precomputed, radial, sparse, wide
from ratebench.kernels.formulas import FORMULAS, is_wide, parameters_of, radial_entry_cost
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.single import SingleKernel
from ratebench.kernels.sparse import SparseRows

MATERN = {0.5: radial.MATERN_12, 1.5: radial.MATERN_32, 2.5: radial.MATERN_52}
NEGLIGIBLE = 1e-15
"""In single precision, entries below this become zero: their products are subnormal, and slow."""
FUSED_COLUMNS = 24
"""Beyond so many vectors, it is quicker to store a tile and let BLAS multiply it."""

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Kernel:
    """k(x, z) between two blocks of rows, which are arrays or SparseRows.

    linear      xᵀz
    polynomial  (γ xᵀz + coef0)^degree
    sigmoid     tanh(γ xᵀz + coef0)
    rbf         exp(−γ‖x − z‖²)
    laplacian   exp(−γ‖x − z‖₁)
    matern      Matérn of smoothness ν and length 1/√(2γ), which tends to rbf as ν grows
    """

    kind: str | KernelFunction
    gamma: float = 1.0
    degree: float = 3
    coef0: float = 1.0
    nu: float = 1.5
    sparse_cost: int | None = None
    """The cost of an entry between sparse rows, which their number of features does not tell."""

    def on(self, rows: Any) -> "Kernel":
        """The same kernel, with the cost of its entries on these rows."""
        return replace(self, sparse_cost=rows.entry_cost if isinstance(rows, SparseRows) else None)

    def in_single_precision(self, rows: Any) -> SingleKernel | None:
        """A quicker and less exact kernel for these rows (n, d), with an estimate of its error.

        Only a kernel of distance has one, and only on dense rows in memory.
        """
        if self._radial is None or not isinstance(rows, np.ndarray) or not rows.size:
            return None
        return SingleKernel.of(self._radial, float(self.gamma), rows)

    def as_centres(self, rows: Any) -> Any:
        """The columns of these rows that the kernel reads when they are its second argument."""
        return rows[:, :1] if self.is_precomputed else rows

    def __call__(self, left: Any, right: Any, precision: DTypeLike = np.float64) -> np.ndarray:
        """A new C-ordered (a, b) tile, from rows left (a, d) and right (b, d).

        It is computed in double precision, and then rounded to `precision`.
        """
        if not (len(left) and len(right)):
            return np.empty((len(left), len(right)), precision)
        if not callable(self.kind):
            left, right = sparse.alike(left, right)
        if self.is_precomputed:
            tile = precomputed.tile(left, right)
        elif self._radial is None:
            tile = self._checked(left, right)
        elif isinstance(left, SparseRows):
            tile = sparse.tile(left, right, self._radial, float(self.gamma))
        elif is_wide(self.kind, left.shape[1]):
            left, right = _contiguous(left, right)
            tile = wide.tile(left, right, self._radial, float(self.gamma))
        else:  # The compiled loop rounds and flushes each entry as it writes it.
            left, right = _contiguous(left, right)
            tile = np.empty((len(left), len(right)), precision)
            least = NEGLIGIBLE if tile.dtype == np.float32 else 0.0
            radial.fill(tile, left, right, self._radial, float(self.gamma), least)
            return tile
        return flush(tile.astype(precision, copy=False))

    def _checked(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            if callable(self.kind):
                tile = self._from_function(sparse.as_matrix(left), sparse.as_matrix(right))
            else:
                own = {name: getattr(self, name) for name in parameters_of(self.kind)}
                tile = FORMULAS[self.kind](left, right, **own)
        if not np.isfinite(tile).all():
            remedy = "standardise the features or change the kernel's parameters"
            raise InputError(f"gave NaN or infinity; {remedy}", ("kernel",))
        return tile

    def multiply(
        self, left: Any, right: Any, v: np.ndarray, u: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tv and Tᵀu for the tile T = self(left, right), v (b, s) and u (a, t)."""
        if not callable(self.kind):
            left, right = sparse.alike(left, right)
        by_product = isinstance(left, SparseRows) or is_wide(self.kind, left.shape[1])
        if self._radial is None or by_product or v.shape[1] > FUSED_COLUMNS:
            tile = self(left, right)
            return tile @ v, tile.T @ u
        left, right, v, u = _contiguous(left, right, v, u)
        return radial.multiply(left, right, self._radial, float(self.gamma), v, u)

    def diagonal(self, rows: Any) -> np.ndarray:
        """k(x, x) for each of rows (n, d), which may be lazy."""
        if self._radial is not None:
            return np.ones(len(rows))
        if isinstance(rows, da.Array):
            return loaded(rows.map_blocks(self.diagonal, drop_axis=1, meta=np.empty(0)))
        if self.is_precomputed:
            return precomputed.diagonal(rows)
        blocks = (rows[start : start + 128] for start in range(0, len(rows) or 1, 128))
        return np.concatenate([self(block, block).diagonal().copy() for block in blocks])

    def entry_cost(self, features: int) -> int:
        """The time to compute one entry, as a number of matrix-product flops."""
        if self.is_precomputed:
            return precomputed.ENTRY_COST
        if self.sparse_cost:
            return self.sparse_cost
        if self._radial is None:
            return 200 + 2 * features
        return radial_entry_cost(self.kind, features)

    @property
    def is_radial(self) -> bool:
        """Whether it is a built-in function of distance: positive definite, with k(x, x) = 1."""
        return self._radial is not None

    @property
    def is_rough(self) -> bool:
        """Whether it has a corner where x = z, which keeps its matrices far from singular."""
        return self._radial in (radial.LAPLACIAN, radial.MATERN_12)

    @property
    def is_precomputed(self) -> bool:
        return self.kind == PRECOMPUTED

    @property
    def _radial(self) -> int | None:
        if self.kind == "matern":
            return MATERN[self.nu]
        if self.kind == "laplacian":
            return radial.LAPLACIAN
        return radial.GAUSSIAN if self.kind == "rbf" else None

    def _from_function(self, left: Any, right: Any) -> np.ndarray:
        assert callable(self.kind)
        a, b = left.shape[0], right.shape[0]
        tile: Any = self.kind(left, right)
        tile = np.array(tile.toarray() if issparse(tile) else tile, dtype=np.float64, order="C")
        if tile.shape != (a, b):
            raise InputError(
                f"returned shape {tile.shape} for blocks of {a} and {b} rows; "
                "it must return one value for each pair of rows. Wrap a function f of two single "
                "rows as functools.partial(sklearn.metrics.pairwise_kernels, metric=f)",
                ("kernel",),
            )
        return tile


def loaded(value: Any) -> Any:
    """The value in this process's memory: a dask array or frame is computed."""
    if isinstance(value, da.Array):
        # The solvers' graphs are not fused, and Dask can deadlock on one key with two definitions.
        return value.compute(optimize_graph=False)
    return value.compute() if dask.is_dask_collection(value) else value


def flush(tile: np.ndarray) -> np.ndarray:
    """Zero, in place, the negligible entries of a single-precision tile."""
    if tile.dtype == np.float32:
        for rows in np.array_split(tile, len(tile) // 64 + 1):  # Each part stays in the cache.
            rows[np.abs(rows) < NEGLIGIBLE] = 0
    return tile


def _contiguous(*arrays: np.ndarray) -> list[np.ndarray]:
    """The arrays as writable C-ordered doubles. Numba takes a read-only one for a new type."""
    return [np.require(array, np.float64, ["C", "A", "W"]) for array in arrays]
