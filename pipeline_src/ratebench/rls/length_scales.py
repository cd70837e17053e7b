"""Learn one length scale for each feature, as a Gaussian process does: by marginal likelihood.

With A = K + α W⁻¹, let P be A⁻¹ on the vectors that the intercept cannot take up, and m the rows
less one for an intercept. With each target's signal variance at its likeliest, the cost is

    Σₜ (m/2) ln(yₜᵀPyₜ) + (t/2) (ln det A + ln 1ᵀA⁻¹1),

whose gradient in A is M = (tP − Σₜ m Pyₜ yₜᵀP / yₜᵀPyₜ) / 2. What the rows of a group share is
no function of the features: with groups, A gains a variance τ between any two rows of one group.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dpotri
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

from ratebench.errors import InputError
from ratebench.kernels.functions import Kernel, loaded
from ratebench.kernels.median import median_gamma
from ratebench.kernels.sparse import dense
from ratebench.magnitudes import root_mean_square
from ratebench.rls import standard
from ratebench.rls.solvers.system import System

MOST_FEATURES = 2000
PRIOR_WIDTH = 3.0
"""The deviation of a normal prior on each ln ℓ, about the scale that the search starts from."""
LOG_RANGE = 7.0
ALPHA_RANGE = 1e-8, 0.1, 1e3
"""The least, the first and the greatest α, for weights of mean 1."""
ITERATIONS = 100


def learn(system: System, groups: np.ndarray | None, most_rows: int, seed: int) -> np.ndarray:
    """What each feature is divided by (d,), for the system's kernel as it stands."""
    if (features := system.rows.shape[1]) > MOST_FEATURES:
        problem = f"can be learned for at most {MOST_FEATURES:,} features, not {features:,}"
        raise InputError(problem, ("length_scale",))
    sample, chosen = _sample(system, most_rows, seed)
    start = standard.scales(sample.rows, np.ones(sample.n))
    ratio = system.kernel.gamma / median_gamma(sample.rows / start, system.kernel.kind)
    start *= ratio if system.kernel.kind == "laplacian" else np.sqrt(ratio)
    targets = sample.centred_targets[:, sample.centred_targets.any(axis=0)]
    if sample.n < 3 or not targets.size:
        return start
    targets = targets / root_mean_square(targets)
    same = None if groups is None else np.equal.outer(groups[chosen], groups[chosen])
    variances = 1 if same is None else 2
    rows = (sample.rows - sample.rows.mean(axis=0)) / start
    weights = sample.weights / sample.weights.mean()
    least, first, greatest = np.log(ALPHA_RANGE)
    found = minimize(
        cost_and_gradient,
        np.append(np.zeros(features), [first] * variances),
        args=(replace(sample, rows=rows, targets=targets, weights=weights), same),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-LOG_RANGE, LOG_RANGE)] * features + [(least, greatest)] * variances,
        options={"maxiter": ITERATIONS, "ftol": 1e-6},
    )
    return start * np.exp(found.x[:features])


def _sample(system: System, most_rows: int, seed: int) -> tuple[System, np.ndarray]:
    """Random rows, no two alike: a row that is repeated whole would make noise look impossible.

    They come with their positions.
    """
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(system.weights))
    sample = system.subset(chosen := np.sort(shuffled[:most_rows]))
    rows = dense(loaded(sample.rows))
    distinct = np.unique(np.column_stack([rows, sample.targets]), axis=0, return_index=True)[1]
    return replace(sample, rows=rows).subset(distinct), chosen[distinct]


def cost_and_gradient(
    logs: np.ndarray, system: System, same: np.ndarray | None = None
) -> tuple[float, np.ndarray]:
    """The cost per row and target at `logs`: ln ℓ for each feature, ln α, and ln τ with groups.

    `same` (n, n) tells which pairs of rows are of one group.
    """
    lengths, variances = np.split(logs, [system.rows.shape[1]])
    (n, t), ridge = system.targets.shape, np.exp(variances[0]) / system.weights
    rows = system.rows / np.exp(lengths)
    matrix = system.kernel(rows, rows)
    covariance = matrix + np.diag(ridge)
    if same is not None:
        covariance[same] += np.exp(variances[1])
    lower = cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
    volume = 2 * np.log(lower.diagonal()).sum()
    inverse = dpotri(lower, lower=1, overwrite_c=1)[0]
    inverse += np.tril(inverse, -1).T
    if system.has_intercept:
        ones = inverse.sum(axis=0)
        inverse -= np.outer(ones, ones / ones.sum())
        volume += np.log(ones.sum())
    solved, freedom = inverse @ system.targets, n - system.has_intercept
    energies = np.vecdot(solved.T, system.targets.T)
    cost = (freedom * np.log(energies / freedom).sum() + t * volume) / 2
    slopes = (t * inverse - (solved * (freedom / energies)) @ solved.T) / 2
    by_length = _length_gradient(system.kernel, rows, matrix, slopes)
    prior = lengths / PRIOR_WIDTH**2
    gradient = np.append(by_length + prior, slopes.diagonal() @ ridge)
    if same is not None:
        gradient = np.append(gradient, np.exp(variances[1]) * slopes[same].sum())
    return (cost + lengths @ prior / 2) / (n * t), gradient / (n * t)


def _length_gradient(
    kernel: Kernel, rows: np.ndarray, matrix: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Σᵢⱼ Mᵢⱼ ∂Kᵢⱼ/∂ln ℓ for each feature, at rows that are already scaled."""
    if kernel.kind == "laplacian":  # ∂K/∂ln ℓ = γ K |x − z|
        pairs = 2 * kernel.gamma * squareform(slopes * matrix, checks=False)
        return np.array([pairs @ pdist(column[:, None], "cityblock") for column in rows.T])
    # ∂K/∂ln ℓ = D (x − z)², with D = −2 ∂K/∂‖x − z‖².
    if kernel.kind == "rbf":
        decay = 2 * kernel.gamma * matrix
    else:
        scale = 4 * kernel.nu * kernel.gamma
        s = squareform(pdist(rows)) * np.sqrt(scale)
        factor = {0.5: 1 / np.where(s > 1e-6, s, np.inf), 1.5: 1.0, 2.5: (1 + s) / 3}[kernel.nu]
        decay = scale * factor * np.exp(-s)
    pairs = slopes * decay
    return 2 * (pairs.sum(axis=0) @ rows**2 - np.vecdot(rows.T, (pairs @ rows).T))
