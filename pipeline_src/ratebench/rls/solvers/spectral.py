"""One dense eigendecomposition: leave-one-out errors at every α, and singular systems."""

import numpy as np
from scipy.linalg import eigh

from ratebench.kernels.functions import loaded
from ratebench.rls.solvers.system import EPSILON, System

CUTOFF = 16
"""Eigenvalues within this many times ε‖K‖ of zero are rounding error."""
THREE_DIGITS = 1e3
"""Errors have three digits left if the least eigenvalue is so many times ε‖K‖."""


def bytes_needed(n: int) -> int:
    """The memory for the matrix, which the eigenvectors overwrite, and LAPACK's workspace."""
    return 3 * 8 * n**2


def blocks_of(units: np.ndarray) -> list[np.ndarray]:
    """For each size k above 1, the positions of the rows of the m units of that size, as (m, k)."""
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)[units[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


class Spectrum:
    """QΛQᵀ = W½KW½, on the vectors that are orthogonal to W½1 if there is an intercept."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._scale = scale = np.sqrt(system.weights)[:, None]
        matrix = system.kernel(rows := loaded(system.rows), rows)
        matrix *= scale
        matrix *= scale.T
        norm = float(np.linalg.norm(matrix)) or 1.0
        if system.has_intercept:
            # Project the constant out, then give it the largest eigenvalue, where it is dropped.
            unit = scale / np.linalg.norm(scale)
            matrix -= (matrix @ unit) @ unit.T
            matrix -= unit @ (unit.T @ matrix - 2 * norm * unit.T)
        values, vectors = eigh(matrix.T, overwrite_a=True, check_finite=False, driver="evd")
        kept = system.n - system.has_intercept
        self._values, self._vectors = values[:kept], vectors[:, :kept]
        self._rounding = EPSILON * norm
        self._projected = self._vectors.T @ (scale * system.centred_targets)

    def coefficients(self, alpha: float) -> np.ndarray:
        """The coefficients (n, t) at this α, from the pseudo-inverse."""
        shifted = self._values + alpha
        kept = np.abs(shifted) > CUTOFF * self._rounding
        inverse = np.divide(1, shifted, out=np.zeros_like(shifted), where=kept)
        return self._scale * (self._vectors @ (inverse[:, None] * self._projected))

    def leave_out(self, alpha: float, blocks: list[np.ndarray]) -> np.ndarray:
        """The errors (n, t) of predicting each row from the others: the target less the prediction.

        With G = Q(Λ + α)⁻¹Qᵀ, the error on row i is (GW½y)ᵢ / (Gᵢᵢ √wᵢ). The rows B of one of the
        `blocks` are left out together, and their errors are W⁻½ G[B, B]⁻¹ (GW½y)[B].
        They are NaN where the system is indefinite, or too near singular for three digits.
        """
        shifted = self._values + alpha
        if shifted.min() < THREE_DIGITS * self._rounding:
            return np.full(self._system.targets.shape, np.nan)
        solved = self._vectors @ (self._projected / shifted[:, None])
        diagonal = np.einsum("ik,ik,k->i", self._vectors, self._vectors, 1 / shifted)
        errors = solved / diagonal[:, None]
        for rows in blocks:
            halves = self._vectors[rows]
            halves /= np.sqrt(shifted)
            errors[rows] = np.linalg.solve(halves @ halves.transpose(0, 2, 1), solved[rows])
        return errors / self._scale
