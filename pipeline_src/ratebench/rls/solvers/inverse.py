"""Leave-one-out errors at one α, from the inverse of a Cholesky factor.

That takes 2n³/3 flops, and about a tenth of the time of the eigendecomposition in `spectral`.
A = K + αW⁻¹ is split after its first rows, and its inverse is HHᵀ for an upper triangular H:

    A = [P Qᵀ]    H = [H₁  −H₁MᵀH₂]    H₁H₁ᵀ = P⁻¹,  M = QH₁,  H₂H₂ᵀ = (R − MMᵀ)⁻¹.
        [Q R ]        [0    H₂    ]

A few rows explain most of a smooth kernel. So the entries of R − MMᵀ are small, and H₂, which is
nearly all of the work, can be in single precision.
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, get_blas_funcs, get_lapack_funcs

from ratebench.kernels import blas, thin
from ratebench.kernels.functions import flush, loaded
from ratebench.rls.solvers.system import System

LEADING = 256
"""The order of P."""
MOST_ROUNDING = 1e-2
"""The share of α that rounding may reach. The mean squared error then keeps four digits or more."""


class Inverse:
    def __init__(self, system: System, blocks: list[np.ndarray]) -> None:
        """The rows of each of the `blocks`, as from `spectral.blocks_of`, are left out together."""
        order = np.random.default_rng(0).permutation(system.n)  # P must not be of one region.
        self._system, self._places = system.subset(order), np.argsort(order)
        self._blocks = [self._places[rows] for rows in blocks]
        self._matrix = system.kernel(rows := loaded(self._system.rows), rows)

    def leave_out(self, alpha: float, single: bool) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients and the errors, both (n, t), as `Spectrum` gives them.

        The intercept takes ggᵀ from A⁻¹, where g = Hz/‖z‖ and z = Hᵀ1. With G = HHᵀ − ggᵀ, the
        coefficients are c = Gy, and rows B that are left out have the errors G[B, B]⁻¹ c[B].
        """
        system, ridge = self._system, alpha / self._system.weights
        halves = self._halves(ridge, single)
        wanted = np.column_stack([system.centred_targets, np.ones(system.n)])
        solved = np.zeros(wanted.shape)
        for _ in range(2):  # The second pass refines the first.
            residuals = wanted - self._matrix @ solved - ridge[:, None] * solved
            solved += thin.transposed_times(halves.T, thin.times(halves.T, residuals))
        taken = solved[:, -1] * system.has_intercept / np.sqrt(solved[:, -1].sum())
        coefficients = solved[:, :-1] - np.outer(taken, taken @ system.centred_targets)
        diagonal = np.einsum("ij,ij->i", halves, halves, dtype=float) - taken**2
        errors = coefficients / diagonal[:, None]
        for rows in self._blocks:
            own = halves[rows].astype(float, copy=False)
            block = own @ own.transpose(0, 2, 1) - taken[rows, None] * taken[rows][:, None]
            errors[rows] = np.linalg.solve(block, coefficients[rows])
        return coefficients[self._places], errors[self._places]

    def _halves(self, ridge: np.ndarray, single: bool) -> np.ndarray:
        if single and ridge.max() < 1e15:
            with suppress(LinAlgError):
                return self._mixed_halves(ridge)
        return _inverse_factor(_shifted(self._matrix, ridge))

    def _mixed_halves(self, ridge: np.ndarray) -> np.ndarray:
        """H in single precision. Raises LinAlgError if that is too coarse."""
        head, tail = slice(LEADING), slice(LEADING, None)
        first = _inverse_factor(_shifted(self._matrix[head, head], ridge[head]))
        coupling = self._matrix[tail, head] @ first
        rest = _shifted(self._matrix[tail, tail], ridge[tail])
        blas.subtract_square(rest, coupling)
        if np.finfo(np.float32).eps * np.linalg.norm(rest.diagonal() / ridge[tail]) > MOST_ROUNDING:
            raise LinAlgError("single precision would round α away")
        rest = flush(rest.astype(np.float32))
        second = _inverse_factor(rest)
        halves = np.zeros(self._matrix.shape, np.float32, order="F")
        halves[head, head], halves[tail, tail] = first, second
        multiply = get_blas_funcs("trmm", [second])
        halves[head, tail] = multiply(-1, second, first @ coupling.T, side=1)
        return halves


def _shifted(matrix: np.ndarray, ridge: np.ndarray) -> np.ndarray:
    shifted = matrix.copy()
    shifted.flat[:: len(shifted) + 1] += ridge
    return shifted


def _inverse_factor(matrix: np.ndarray) -> np.ndarray:
    """The upper triangular H with HHᵀ = matrix⁻¹, from its lower triangle, which is overwritten."""
    factorise, invert = get_lapack_funcs(("potrf", "trtri"), [matrix])
    upper, failure = factorise(matrix.T, overwrite_a=1)
    if failure:
        raise LinAlgError("the kernel system is not positive definite")
    return invert(upper, overwrite_c=1)[0]
