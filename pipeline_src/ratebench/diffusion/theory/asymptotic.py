"""The risk as the iteration grows: Theorem 1 of Towfic, Chen and Sayed, and its relatives.

Each is linear in the noise G = Σ pₖ²·R_{v,k}: the risk is Σₘ responseₘ(i)·(ΦᵀGΦ)ₘₘ.
"""

import numpy as np
from scipy.special import poch, zeta

from ratebench.diffusion.strategy import Schedule

CRITICAL_WIDTH = 1e-9


def regime(step: Schedule, eigenvalues: np.ndarray) -> str:
    """The case of (22) that the slowest mode is in, or the kind of another schedule."""
    if step.decay < 1:
        return "polynomial" if step.decay else "constant"
    excess = 2 * eigenvalues.min() * step.mu - 1
    return "critical" if abs(excess) < CRITICAL_WIDTH else "fast" if excess > 0 else "slow"


def response(
    step: Schedule, eigenvalues: np.ndarray, iterations: np.ndarray, average_from: int | None = None
) -> np.ndarray:
    """iterations × modes: the excess risk per unit of gradient variance; NaN where unknown."""
    i, gain = iterations[:, None].astype(float), eigenvalues * step.mu
    if average_from is not None:
        return _averaged_response(step, eigenvalues, i, average_from)
    if step.decay < 1:  # (μᵢ/4)·Tr G
        return step.mu / (i + step.offset) ** step.decay / 4 * np.ones_like(eigenvalues)
    # (20) and (21): ½·λₘ·μ²·αₘ(i)
    rates = np.hstack([alpha(each, i, step.offset) for each in gain])
    return eigenvalues * step.mu**2 * rates / 2


def alpha(gain: float, i: np.ndarray, offset: float = 0.0) -> np.ndarray:
    """Equation (22), for gain = λμ."""
    if abs(2 * gain - 1) < CRITICAL_WIDTH:
        return np.log(i) / i
    if 2 * gain > 1:
        return 1 / ((2 * gain - 1) * i)
    return slow_constant(gain, offset) / i ** (2 * gain)


def slow_constant(gain: float, offset: float = 0.0) -> float:
    """Σⱼ (Γ(j + offset) / Γ(j + offset + 1 − λμ))² over j ≥ 1.

    With no offset this is ₃F₂(1, 1, 1; 2 − λμ, 2 − λμ; 1) / Γ(2 − λμ)². Far terms equal
    (j + offset − λμ/2)^(2λμ − 2) to second order, so the tail is a Hurwitz zeta.
    """
    j = np.arange(1, 4097) + offset
    return float((poch(j, 1 - gain) ** -2).sum() + zeta(2 - 2 * gain, j[-1] + 1 - gain / 2))


def best_response(eigenvalues: np.ndarray, iterations: np.ndarray) -> np.ndarray:
    """The best rate over step sizes, Tr(H⁻¹G)/(2i)."""
    return 1 / (2 * iterations[:, None] * eigenvalues)


def _averaged_response(
    step: Schedule, eigenvalues: np.ndarray, i: np.ndarray, average_from: int
) -> np.ndarray:
    """The response of the mean of n iterates, which attains the best rate for n when decay < 1."""
    averaged = np.where(i >= average_from, i - average_from + 1, np.nan)
    if step.decay < 1:
        return best_response(eigenvalues, averaged[:, 0])
    # With μ/i and a = λμ > ½, the noise of iteration x·i enters the mean over [r·i, i] with weight
    # μ·x^(a−1)·(max(x, r)^(1−a) − 1) / ((a − 1)(1 − r)·i). Integrate its square over x.
    a = eigenvalues * step.mu
    a = np.where(2 * a > 1 + CRITICAL_WIDTH, np.where(abs(a - 1) < 1e-4, 1 + 1e-4, a), np.nan)
    r = np.maximum(1 - averaged / i, 1e-300)
    before = (np.sqrt(r) - r ** (a - 0.5)) ** 2 / (2 * a - 1)
    within = (
        1 - r + 2 * np.expm1(a * np.log(r)) / a - np.expm1((2 * a - 1) * np.log(r)) / (2 * a - 1)
    )
    return eigenvalues * step.mu**2 * (before + within) / (2 * i * ((1 - r) * (a - 1)) ** 2)


def optimal_influence(levels: np.ndarray) -> np.ndarray:
    """Equation (24): p° = L⁻¹1 / 1ᵀL⁻¹1, for the diagonal of L."""
    return (1 / levels) / (1 / levels).sum()
