"""Expectations of logistic functions of Gaussian variables."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.polynomial.laguerre import laggauss
from scipy.special import erf

_NORMAL_PEAK = 1 / np.sqrt(2 * np.pi)
_HERMITE = {0.15: hermegauss(8), 0.5: hermegauss(20), 1.0: hermegauss(48), 1.75: hermegauss(128)}
_LAGUERRE = {1e3: laggauss(96), np.inf: laggauss(8)}
"""The quadrature rule for spreads up to each key."""


def expected_even_softplus(mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """E[softplus(z) − z/2] = E[|z|/2 + ln(1 + e^−|z|)] for z ~ N(mean, spread²)."""
    result = np.empty_like(mean)
    band = np.searchsorted([*_HERMITE, *_LAGUERRE], spread)
    for index, (limit, (points, weights)) in enumerate((_HERMITE | _LAGUERRE).items()):
        if (chosen := band == index).any():
            rule = _smooth_rule if limit in _HERMITE else _kinked_rule
            result[chosen] = rule(mean[chosen], spread[chosen], points[:, None], weights)
    return result


def _smooth_rule(
    mean: np.ndarray, spread: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    size = np.abs(mean + spread * points)
    return _NORMAL_PEAK * weights @ (size / 2 + np.log1p(np.exp(-size)))


def _kinked_rule(
    mean: np.ndarray, spread: np.ndarray, points: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """A wide Gaussian sees a kink at zero: take E|z| in closed form and integrate the rest."""
    ratio, scaled = mean / spread, points / spread
    absolute = mean * erf(ratio / np.sqrt(2)) + 2 * _NORMAL_PEAK * spread * np.exp(-(ratio**2) / 2)
    density = np.exp(-((scaled - ratio) ** 2) / 2) + np.exp(-((scaled + ratio) ** 2) / 2)
    remainder = weights * (np.exp(points) * np.log1p(np.exp(-points)))[:, 0]
    return absolute / 2 + _NORMAL_PEAK * (remainder @ density) / spread


def gaussian_moments(
    function: Callable[..., np.ndarray],
    directions: np.ndarray,
    mean: np.ndarray,
    scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """E[f·h] and E[f·hhᵀ] for f = function(*(directions @ h)) and h ~ N(mean, diag(scales²)).

    f varies only in the span of one or two directions. The trapezoid rule there converges
    geometrically, as f is analytic; across the span, h is independent of f.
    """
    basis, slopes = np.linalg.qr((directions * scales).T)
    spacings = np.clip(0.5 / np.abs(slopes).max(axis=1).clip(1), 0.01, None)
    axes = [spacing * np.arange(-(9 // spacing), 9 // spacing + 1) for spacing in spacings]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    mass = np.exp(-(grid**2).sum(axis=1) / 2) * np.prod(spacings * _NORMAL_PEAK)
    weighted = mass * function(*(grid @ slopes + directions @ mean).T)
    total, span = weighted.sum(), scales[:, None] * basis
    first = span @ (weighted @ grid)
    within = (grid.T * weighted) @ grid - total * np.eye(len(axes))
    second = span @ within @ span.T + total * np.diag(scales**2)
    cross = np.outer(first, mean)
    return total * mean + first, second + cross + cross.T + total * np.outer(mean, mean)
