"""The least-squares answer to a singular system."""

from dataclasses import replace

import numpy as np

from ratebench.kernels.executor import Executor
from ratebench.kernels.expansion import Expansion
from ratebench.kernels.tasks import Lazy, add_up
from ratebench.rls.solvers import spectral
from ratebench.rls.solvers.cholesky import Factored
from ratebench.rls.solvers.low_rank import not_positive_error
from ratebench.rls.solvers.system import Options, Solution, System, assess

DENSE_LIMIT = 2048
"""The most rows for an eigendecomposition: one tile of the largest default size."""
SHIFT = 1e-11
"""What is added to the diagonal so that the matrix factorises, as a fraction of its trace."""
REFINEMENTS = 3


def solve(system: System, options: Options, executor: Executor) -> Solution:
    if system.n <= DENSE_LIMIT and spectral.bytes_needed(system.n) <= options.memory:
        coefficients = spectral.Spectrum(system).coefficients(system.alpha)
        method = "from the pseudo-inverse"
    else:
        shift = max(SHIFT * system.trace, system.alpha) or 1.0
        coefficients = _filtered(replace(system, alpha=shift), options, executor)
        method = f"leaving out the directions whose eigenvalues are below about {shift:.1g}"
    zero = np.zeros(coefficients.shape[1])
    function = Expansion(system.kernel, system.centres(), coefficients, zero, system.chunk_size)
    iterate = assess("least_squares", system, coefficients, function.on(executor, system.rows))
    return replace(iterate.solution, singular=method)


def _filtered(shifted: System, options: Options, executor: Executor) -> np.ndarray:
    """Iterate c += (K + ε)⁻¹ K (K + ε)⁻¹ (y − Kc).

    The filter λ/(λ + ε)² is near 1/λ for eigenvalues above ε, and near zero for those far below.
    """
    factored = Factored(shifted, options, executor, np.float64)
    delayed = factored.executor.delayed

    def times_kernel(vectors: Lazy[np.ndarray]) -> Lazy[np.ndarray]:
        return delayed(add_up)(*factored.product(vectors))

    steps, residuals = [], factored.zero.residuals
    for _ in range(REFINEMENTS):
        steps.append(factored.solve(times_kernel(factored.solve(residuals))))
        residuals = delayed(np.subtract)(residuals, times_kernel(steps[-1]))
    coefficients = factored.executor.compute(delayed(add_up)(*steps))
    if np.isnan(coefficients).any():
        raise not_positive_error()
    return coefficients
