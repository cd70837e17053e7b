"""95% intervals for means of positive numbers, their ratios, shares, and scores over splits.

Risks are skewed, so the intervals are studentised bootstraps of the logarithm. A resample takes
whole seeds: checkpoints of a curve, and strategies that shared their draws, stay paired.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtr, stdtrit

from ratebench.magnitudes import root_mean_square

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
    low, high = mean * np.exp(-_widths(pivots, excess.std(axis=0), seeds, _agree(values)))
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
    low, high = estimate - _widths(pivots, (relative @ weights).std(), seeds, _agree(values).all())
    return estimate, float(low), float(high)


@np.errstate(over="ignore")
def geometric(values: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """Π (mean of column j)^weights[j] with its low and high."""
    estimate, low, high = np.exp(log_contrast(values, weights)).tolist()
    return estimate, low, high


def paired_ratio(above: np.ndarray, below: np.ndarray, floor: float) -> tuple[float, float, float]:
    """The ratio of two means over the same seeds, with its low and high.

    Values under `floor` are rounding error, and count as equal.
    """
    return geometric(at_least(np.column_stack([above, below]), floor), np.array([1.0, -1.0]))


def resampled_means(values: np.ndarray) -> np.ndarray:
    """resamples × columns, from `values` (seeds × columns). Too few seeds give no resamples.

    Equal numbers of seeds are resampled alike, so the rows of two results are paired.
    """
    return np.concatenate([values[:0], *(shares @ values for shares in _resamples(len(values)))])


def percentile_interval(lows: np.ndarray, highs: np.ndarray, seeds: int) -> tuple[float, float]:
    """The interval of a statistic with no standard error, from its bounds in each resample.

    Plain percentiles are too narrow with few seeds, so they are widened to match Student's t.
    """
    if not len(lows):
        return np.nan, np.nan
    tail = ndtr(stdtrit(seeds - 1, 0.025) * np.sqrt(seeds / (seeds - 1)))
    rank = max(int(tail * (len(lows) + 1)), 1)
    return float(np.sort(lows)[rank - 1]), float(np.sort(highs)[-rank])


def share_interval(hits: np.ndarray) -> tuple[float, float, float]:
    """The share of true values, with the exact low and high of Clopper and Pearson (1934)."""
    k, n = int(hits.sum()), len(hits)
    low = float(betaincinv(k, n - k + 1, 0.025)) if k else 0.0
    high = float(betaincinv(k + 1, n - k, 0.975)) if k < n else 1.0
    return k / n, low, high


def at_least(values: np.ndarray, floor: float) -> np.ndarray:
    """The values raised to the floor, and above zero."""
    return np.maximum(values, floor + np.finfo(float).tiny)


def _agree(values: np.ndarray) -> np.ndarray:
    """Whether most seeds have one value, in each column."""
    return np.isclose(values, np.median(values, axis=0), rtol=1e-6, atol=0).mean(axis=0) > 0.5


def _widths(
    pivots: list[np.ndarray], spread: np.ndarray, seeds: int, agree: np.ndarray | np.bool
) -> np.ndarray:
    """How far the two ends lie below the estimate.

    Where most seeds `agree`, many resamples have no spread to divide by, and Student's t stands in.
    """
    student = stdtrit(seeds - 1, 0.975) / np.sqrt(seeds - 1)
    widths = np.multiply.outer([student, -student], spread)
    if pivots:
        # The copy puts each column's resamples side by side in memory for the sort.
        tails = np.sort(np.concatenate(pivots).T.copy()).T[_TAILS]
        widths = np.where(agree, widths, tails * spread)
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


def split_interval(values: np.ndarray, test_share: float) -> tuple[np.ndarray, ...]:
    """The mean, its usual standard error, low and high, of `values` (splits × …).

    Splits of one table share rows, so their scores vary less than those of new tables would.
    The interval allows for that as Nadeau and Bengio (2003) do: the variance of the mean is
    (1/splits + test_share) s², where `test_share` is the test rows over the training rows.
    Independent values have a share of zero.
    """
    mean, splits = values.mean(axis=0), len(values)
    with np.errstate(invalid="ignore"):
        spread = root_mean_square(values - mean) * np.sqrt(splits / (splits - 1 or np.nan))
        margin = stdtrit(splits - 1, 0.975) * spread * np.sqrt(1 / splits + test_share)
        return mean, spread / np.sqrt(splits), mean - margin, mean + margin
