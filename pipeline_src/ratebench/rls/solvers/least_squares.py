"""The least-squares answer to a singular system."""

from dataclasses import replace

import numpy as np
from scipy.linalg import LinAlgError

from ratebench.rls.solvers import spectral
from ratebench.rls.solvers.low_rank import not_positive_error
from ratebench.rls.solvers.system import Options, Solution, System
from ratebench.rls.solvers.tiled_factor import Factor
from ratebench.rls.tiles import SymmetricProduct
from ratebench.rls.workers import Workers

DENSE_LIMIT = 2048
"""The most rows for an eigendecomposition: one tile of the largest default size."""
SHIFT = 1e-11
"""As a fraction of the trace."""
REFINEMENTS = 3


def solve(system: System, options: Options, workers: Workers) -> Solution:
    product = SymmetricProduct(system.matrix, workers)
    if system.n <= DENSE_LIMIT and spectral.bytes_needed(system.n) <= options.memory:
        coefficients = spectral.Spectrum(system).least_squares()
        method = "from the pseudo-inverse"
    else:
        shift = max(SHIFT * system.trace, system.alpha) or 1.0
        coefficients = _filtered(replace(system, alpha=shift), product, workers)
        method = f"leaving out the directions whose eigenvalues are below about {shift:.1g}"
    solution = system.solution("least_squares", coefficients, product(coefficients))
    return replace(solution, singular=method)


def _filtered(shifted: System, product: SymmetricProduct, workers: Workers) -> np.ndarray:
    """Iterate c += (K + ε)⁻¹ K (K + ε)⁻¹ (y − Kc).

    The filter λ/(λ + ε)² is near 1/λ for eigenvalues above ε, and near zero for those far below.
    """
    factor = Factor(shifted, workers)
    coefficients, residuals = np.zeros(shifted.targets.shape), shifted.centred_targets
    try:
        for _ in range(REFINEMENTS):
            step = factor.solve(product(factor.solve(residuals)))
            coefficients += step
            residuals = residuals - product(step)
    except LinAlgError:
        raise not_positive_error() from None
    return coefficients
