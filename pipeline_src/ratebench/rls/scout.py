"""A cheap look along every α at one γ, which tells a walk of a minimum that it has not reached.

The kernel is replaced by Nyström's features Φ of a few centres. With VΛVᵀ = ΦᵀWΦ and Z = W½ΦV, the
fit at any α is Z(Λ + α)⁻¹Zᵀ W½y. A row's leverage is hᵢ = Σₖ Zᵢₖ²/(λₖ + α), and its leave-one-out
error is its residual over 1 − hᵢ. Groups are ignored, as no error from here is ever reported.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from ratebench.kernels.functions import loaded
from ratebench.rls.selection import ROUNDING, USUAL_TOL
from ratebench.rls.solvers.system import EPSILON, System

CENTRES = 400
MOST_ROWS = 20_000
SLACK = 3
"""A leave-one-out error may be so many times the residual of the fit."""


def mean_squares(system: System, scored: np.ndarray, powers: range) -> dict[int, np.ndarray]:
    """The approximate mean squared errors (t,) of the rows `scored`, by α's power of ten.

    An α that the search would refuse is left out: the coefficients are about the errors over α.
    """
    with np.errstate(all="ignore"):  # A row may decide its own prediction, and so have no error.
        found = dict(zip(powers, _squares(system, scored, [10.0**k for k in powers]), strict=True))
        spread = np.average(system.centred_targets**2, 0, system.weights)
        least = ROUNDING * system.trace / (SLACK * USUAL_TOL * np.sqrt(spread))
        return {k: own for k, own in found.items() if (10.0**k > least * np.sqrt(own)).any()}


def _squares(system: System, scored: np.ndarray, alphas: Sequence[float]) -> Iterator[np.ndarray]:
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(system.weights))[:MOST_ROWS]
    sample, judged = system.subset(chosen), np.isin(chosen, scored)
    rows, weights = loaded(sample.rows), sample.weights
    features = system.kernel(rows, rows[:CENTRES])
    values, vectors = np.linalg.eigh(features[:CENTRES])
    kept = values > EPSILON * CENTRES * values[-1]
    features = sample.centre(features @ (vectors[:, kept] / np.sqrt(values[kept])))
    features *= (scale := np.sqrt(weights)[:, None])
    targets = scale * sample.centred_targets
    values, vectors = np.linalg.eigh(features.T @ features)
    moments, rotated = vectors.T @ (features.T @ targets), features[judged] @ vectors
    shrinkage = 1 / np.add.outer(alphas, values.clip(0))
    leverages = shrinkage @ (rotated**2).T + system.has_intercept * weights[judged] / weights.sum()
    for own, leverage in zip(shrinkage, leverages, strict=True):
        residuals = targets[judged] - rotated @ (own[:, None] * moments)
        yield ((residuals / (1 - leverage[:, None])) ** 2).sum(axis=0) / weights[judged].sum()
