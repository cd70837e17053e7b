"""Kernel functions, with the parameters of scikit-learn's KernelRidge."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import pdist

from ratebench.errors import InputError
from ratebench.rls import radial

KINDS = ("linear", "poly", "polynomial", "rbf", "laplacian", "matern")
MATERN = {0.5: radial.MATERN_12, 1.5: radial.MATERN_32, 2.5: radial.MATERN_52}
MEDIAN_ROWS = 1000

KernelFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Kernel:
    """k(x, z) between two blocks of rows.

    linear      xᵀz
    polynomial  (γ xᵀz + coef0)^degree
    rbf         exp(−γ‖x − z‖²)
    laplacian   exp(−γ‖x − z‖₁)
    matern      Matérn of smoothness ν and length 1/√(2γ), which tends to rbf as ν grows
    """

    kind: str | KernelFunction
    gamma: float = 1.0
    degree: float = 3
    coef0: float = 1.0
    nu: float = 1.5

    def __call__(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """A new C-ordered (a, b) tile, from rows left (a, d) and right (b, d)."""
        if self._radial is not None:
            tile = np.empty((len(left), len(right)))
            left, right = _contiguous(left, right)
            radial.fill_tile(left, right, self._radial, self.gamma, tile)
            return tile
        with np.errstate(over="ignore", invalid="ignore"):
            tile = self._from_function(left, right) if callable(self.kind) else left @ right.T
            if self.kind in ("poly", "polynomial"):
                tile *= self.gamma
                tile += self.coef0
                tile = _power(tile, self.degree)
        if not np.isfinite(tile).all():
            remedy = "standardise the features or change the kernel's parameters"
            raise InputError(f"gave NaN or infinity; {remedy}", ("kernel",))
        return tile

    def multiply(
        self, left: np.ndarray, right: np.ndarray, v: np.ndarray, u: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Tv and Tᵀu for the tile T = self(left, right), v (b, s) and u (a, t)."""
        if self._radial is None:
            tile = self(left, right)
            return tile @ v, tile.T @ u
        left, right, v, u = _contiguous(left, right, v, u)
        return radial.multiply_tile(left, right, self._radial, self.gamma, v, u)

    def diagonal(self, rows: np.ndarray) -> np.ndarray:
        """k(x, x) for each of rows (n, d)."""
        if self._radial is not None:
            return np.ones(len(rows))
        blocks = np.split(rows, range(128, len(rows), 128))
        return np.concatenate([self(block, block).diagonal().copy() for block in blocks])

    def entry_cost(self, features: int) -> int:
        """The time to compute one entry, as a number of matrix-product flops."""
        fixed = 200 if self._radial is None else 50 if self.kind == "matern" else 30
        return fixed + 2 * features

    @property
    def _radial(self) -> int | None:
        if self.kind == "matern":
            return MATERN[self.nu]
        if self.kind == "laplacian":
            return radial.LAPLACIAN
        return radial.GAUSSIAN if self.kind == "rbf" else None

    def _from_function(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        assert callable(self.kind)
        tile = np.array(self.kind(left, right), dtype=np.float64, order="C")
        if tile.shape != (len(left), len(right)):
            raise InputError(
                f"returned shape {tile.shape} for blocks of {len(left)} and {len(right)} rows; "
                "it must return one value for each pair of rows. Wrap a function f of two single "
                "rows as functools.partial(sklearn.metrics.pairwise_kernels, metric=f)",
                ("kernel",),
            )
        return tile


def median_gamma(X: np.ndarray, kind: str | KernelFunction = "rbf") -> float:
    """The γ whose length scale is the median distance between unequal rows of X (n, d)."""
    chosen = np.sort(np.random.default_rng(0).permutation(len(X))[:MEDIAN_ROWS])
    distances = pdist(np.asarray(X[chosen]), "cityblock" if kind == "laplacian" else "euclidean")
    median = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    return 1 / median if kind == "laplacian" else 1 / (2 * median**2)


def _contiguous(*arrays: np.ndarray) -> list[np.ndarray]:
    return [np.require(array, np.float64, ["C", "A"]) for array in arrays]


def _power(base: np.ndarray, degree: float) -> np.ndarray:
    """base ** degree. For small whole degrees, products are many times faster than pow."""
    if degree not in range(2, 9):
        return base**degree
    power = base * base
    for _ in range(int(degree) - 2):
        power *= base
    return power
