"""95% intervals for means of positive numbers, their ratios and their slopes.

Risks are skewed, so the intervals are studentised bootstraps of the logarithm. A resample takes
whole seeds: checkpoints of a curve, and strategies that shared their draws, stay paired.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 999
MIN_SEEDS_TO_RESAMPLE = 8
"""With fewer, resamples repeat one seed too often, and Student's t stands in."""
_TAILS = [RESAMPLES - 25, 24]  # order statistics 975 and 25


@np.errstate(all="ignore")
def mean_intervals(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, low and high of each column of `values` (seeds × columns)."""
    mean, seeds = values.mean(axis=0), len(values)
    excess = np.where(mean == 0, 0.0, values / mean - 1)
    pivots = []
    for shares in _resamples(seeds):
        shift = shares @ excess
        spread = np.sqrt(np.maximum(shares @ excess**2 - shift**2, 0)) / (1 + shift)
        pivots.append(np.log1p(shift) / spread)
    low, high = mean * np.exp(-_widths(pivots, excess.std(axis=0), seeds))
    return mean, low, high


@np.errstate(all="ignore")
def log_contrast(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Σ weights[j]·ln(mean of column j) with its low and high; `values` is seeds × columns."""
    mean, seeds = values.mean(axis=0), len(values)
    relative, pivots = values / mean, []
    for shares in _resamples(seeds):
        resampled = shares @ relative
        influence = (weights / resampled) @ relative.T - weights.sum()
        spread = np.sqrt(np.einsum("rs,rs,rs->r", shares, influence, influence))
        pivots.append(np.log(resampled) @ weights / spread)
    estimate = float(np.log(mean) @ weights)
    low, high = estimate - _widths(pivots, (relative @ weights).std(), seeds)
    return estimate, float(low), float(high)


def _widths(pivots: list[np.ndarray], spread: np.ndarray, seeds: int) -> np.ndarray:
    """How far the two ends lie below the estimate."""
    if pivots:
        # The copy puts each column's resamples side by side in memory for the sort.
        widths = np.sort(np.concatenate(pivots).T.copy()).T[_TAILS] * spread
    else:
        student = stdtrit(seeds - 1, 0.975) / np.sqrt(seeds - 1)
        widths = np.multiply.outer([student, -student], spread)
    return np.where((spread < 1e-13) & (seeds > 1), 0.0, widths)


def _resamples(seeds: int) -> Iterator[np.ndarray]:
    """Batches of resamples × seeds: each seed's share of a resample."""
    if seeds >= MIN_SEEDS_TO_RESAMPLE:
        counts = _counts(seeds)
        for batch in np.array_split(counts, 1 + counts.size // 2**20):
            yield batch / seeds


@lru_cache(maxsize=2)
def _counts(seeds: int) -> np.ndarray:
    random = np.random.default_rng(seeds)
    draws = (random.integers(seeds, size=seeds) for _ in range(RESAMPLES))
    return np.array([np.bincount(draw, minlength=seeds).astype(np.uint8) for draw in draws])
