"""Sparse rows, and their distances from the features that two rows share.

With φ(u) = u² or |u|, the distance is Σφ(xₖ) + Σφ(zₖ) less, for each feature that both rows have,
φ(xₖ) + φ(zₖ) − φ(xₖ − zₖ). A distance that is small beside those sums is summed again in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ratebench.kernels.radial import LAPLACIAN, apply_profile
from ratebench.kernels.wide import MAGNIFICATION
from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import inlined, kernel

DENSE_ENOUGH = 0.05
"""From this share of stored entries, a block of rows is quicker to work on as a dense one."""
FEW_FEATURES = 64


@dataclass(frozen=True, eq=False)
class SparseRows:
    """A CSR matrix (n, d) with sorted indices, which the solvers can cut as they cut dense rows."""

    matrix: sparse.csr_array

    @classmethod
    def of(cls, rows: Any) -> "SparseRows":
        matrix = sparse.csr_array(rows, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return cls(matrix)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @property
    def nbytes(self) -> int:
        return self.matrix.data.nbytes + self.matrix.indices.nbytes + self.matrix.indptr.nbytes

    @property
    def T(self) -> sparse.csc_array:
        return self.matrix.T

    def __sizeof__(self) -> int:
        return self.nbytes

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, some: slice | np.ndarray) -> "SparseRows":
        return SparseRows(self.matrix[some])

    def __matmul__(self, columns: sparse.csc_array) -> np.ndarray:
        return (self.matrix @ columns).toarray()

    def __truediv__(self, lengths: np.ndarray) -> "SparseRows":
        """Divide each feature by its own number."""
        matrix = self.matrix.copy()
        matrix.data /= lengths[matrix.indices]
        return SparseRows(matrix)

    @property
    def entry_cost(self) -> int:
        """The time for one kernel entry between such rows, in matrix-product flops."""
        if _better_dense(self):
            return 135 + 3 * self.shape[1]
        shares = np.unique(self.matrix.indices, return_counts=True)[1] / len(self)
        return int(400 + 100 * shares @ shares)


def wrap_sparse(matrix: Any) -> Any:
    """A SciPy matrix as SparseRows. Any other matrix stays as it is."""
    return SparseRows.of(matrix) if sparse.issparse(matrix) else matrix


def as_matrix(rows: Any) -> Any:
    """The SciPy matrix of sparse rows. Any others stay as they are, lazy ones included."""
    return rows.matrix if isinstance(rows, SparseRows) else rows


def dense(rows: Any) -> Any:
    return rows.matrix.toarray() if isinstance(rows, SparseRows) else rows


def join_rows(pieces: Sequence[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    if isinstance(pieces[0], SparseRows):
        return SparseRows(sparse.vstack([piece.matrix for piece in pieces], format="csr"))
    return np.concatenate(pieces)


def alike(*blocks: Any) -> list[Any]:
    """The blocks all dense or all sparse, whichever is quicker."""
    if not (thin := [block for block in blocks if isinstance(block, SparseRows)]):
        return list(blocks)
    if all(map(_better_dense, thin)):
        return list(map(dense, blocks))
    return [b if isinstance(b, SparseRows) else SparseRows.of(b) for b in blocks]


def _better_dense(rows: SparseRows) -> bool:
    n, features = rows.shape
    return features <= FEW_FEATURES or rows.matrix.nnz >= DENSE_ENOUGH * n * features


def tile(left: SparseRows, right: SparseRows, kind: int, gamma: float) -> np.ndarray:
    """The (a, b) tile of a radial kernel between sparse rows."""
    out = distances(left, right, kind == LAPLACIAN)
    _profile(out.base, kind, gamma)
    return out


def distances(left: SparseRows, right: SparseRows, manhattan: bool) -> np.ndarray:
    """The distances (a, b), squared unless `manhattan`, as a view of an array of whole vectors."""
    size = len(left) * len(right)
    out = np.zeros(size + -size % LANES)[:size].reshape(len(left), len(right))
    sizes = [
        (abs(rows.matrix) if manhattan else rows.matrix.power(2)).sum(axis=1)
        for rows in (left, right)
    ]
    parts = map(_parts, (left.matrix, right.matrix, right.matrix.tocsc()))
    _fill(out, *parts, *sizes, manhattan)
    return out


Compressed = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A CSR or CSC matrix: where each row or column starts, and each entry's position and value."""


def _parts(matrix: Any) -> Compressed:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.copy()


@kernel
def _profile(values: np.ndarray, kind: int, gamma: float) -> None:
    apply_profile(values, kind, gamma)


@inlined
def _size(value: float, manhattan: bool) -> float:
    return abs(value) if manhattan else value * value


@kernel
def _fill(
    out: np.ndarray,
    left: Compressed,
    right: Compressed,
    by_feature: Compressed,
    left_sizes: np.ndarray,
    right_sizes: np.ndarray,
    manhattan: bool,
) -> None:
    (starts, features, values), (firsts, others, theirs) = left, by_feature
    for i in range(len(out)):
        row = out[i]
        for entry in range(starts[i], starts[i + 1]):
            x, feature = values[entry], features[entry]
            for other in range(firsts[feature], firsts[feature + 1]):
                z = theirs[other]
                row[others[other]] += abs(x) + abs(z) - abs(x - z) if manhattan else 2 * x * z
        for j in range(len(row)):
            sizes = left_sizes[i] + right_sizes[j]
            row[j] = sizes - row[j]
            if not row[j] * MAGNIFICATION > sizes:
                row[j] = _summed(left, i, right, j, manhattan)


@inlined
def _summed(left: Compressed, i: int, right: Compressed, j: int, manhattan: bool) -> float:
    """The distance, by walking through both rows' features in order."""
    a, a_stop, b, b_stop, distance = left[0][i], left[0][i + 1], right[0][j], right[0][j + 1], 0.0
    while a < a_stop or b < b_stop:
        from_left = b == b_stop or (a < a_stop and left[1][a] <= right[1][b])
        from_right = a == a_stop or (b < b_stop and right[1][b] <= left[1][a])
        x, z = left[2][a] if from_left else 0.0, right[2][b] if from_right else 0.0
        distance += _size(x - z, manhattan)
        a, b = a + from_left, b + from_right
    return distance
