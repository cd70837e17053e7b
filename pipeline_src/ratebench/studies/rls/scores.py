"""Scores on held-out rows, with their 95% intervals.

The rows of one unit, such as a subject, err alike. So each variance grows by the design effect.
"""

from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import brentq

from ratebench.magnitudes import magnitude, root_mean_square
from ratebench.rls.observations import interval
from ratebench.runtime.cells import Record
from ratebench.studies.rls import metrics
from ratebench.studies.rls.metrics import Part

NORMAL_95 = stats.norm.ppf(0.975)


def design_effect(influence: np.ndarray, units: np.ndarray) -> float:
    """The variance from the units' sums over that from single rows, and at least 1.

    As in Korn and Graubard's method, it allows for the units' fewer degrees of freedom.
    """
    sums = np.bincount(np.unique(units, return_inverse=True)[1], influence)
    rows, count = len(units), len(sums)
    if count in (1, rows):
        return 1.0 if count == rows else np.nan
    # If no row differs from another, each unit counts as one row.
    ratio = sums @ sums / (influence @ influence) if influence.any() else rows / count
    fewer, more = (stats.t.ppf(0.975, n - 1) ** 2 * n / (n - 1) for n in (count, rows))
    return float(max(ratio, 1) * fewer / more)


def _margin(influence: np.ndarray, units: np.ndarray, sample: int) -> float:
    """Half of Student's interval, for an estimate that rests on `sample` rows."""
    if sample < 2:
        return np.nan
    variance = influence @ influence * sample / (sample - 1) * design_effect(influence, units)
    return float(stats.t.ppf(0.975, sample - 1) * np.sqrt(variance))


def rmse(errors: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The score, low and high: Student's interval for the mean square, under the square root."""
    squares = (errors / (size := magnitude(errors))) ** 2
    margin = _margin((squares - squares.mean()) / len(squares), units, len(squares))
    return size * np.sqrt(np.maximum(squares.mean() + np.array([0, -margin, margin]), 0))


def of_parts(parts: list[Part], units: np.ndarray) -> np.ndarray:
    """The mean of a metric's parts, and the low and high ends of its interval."""
    values = np.array([part.value for part in parts])
    widths = np.abs([_score_interval(part, units) for part in parts] - values[:, None])
    # Shares of hits are on different rows, and add in squares. Areas share their rows.
    joint = np.linalg.norm(widths, 2 if len(parts[0].sides) == 1 else 1, axis=0) / len(parts)
    return (values.mean() + np.array([0, -joint[0], joint[1]])).clip(0, 1)


def _score_interval(part: Part, units: np.ndarray) -> list[float]:
    """All θ within 1.96 of their own deviation: Wilson's for a share, Newcombe's for an area."""
    rows, sizes = np.any(part.sides, axis=0), [int(side.sum()) for side in part.sides]
    effect = np.nan_to_num(design_effect(part.influence[rows], units[rows]), nan=rows.sum())

    def excess(theta: float) -> float:
        variance = theta * (1 - theta) / np.prod(sizes, dtype=float)
        if len(sizes) == 2:
            variance *= 1 + (sum(sizes) / 2 - 1) * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return (theta - part.value) ** 2 - NORMAL_95**2 * effect * variance

    inner = min(max(part.value, 1e-12), 1 - 1e-12)
    return [brentq(excess, end, inner) for end in (0, 1)]


def _parts(metric: str, fit: Record) -> list[Part]:
    actual, predicted = (np.searchsorted(fit["classes"], fit[k]) for k in ("actual", "predicted"))
    return metrics.parts(metric, actual, predicted, fit["scores"])


def of_predictions(metric: str, fit: Record) -> dict[str, Any]:
    """A fit's score, and that of always guessing the mean or the commonest class."""
    if metric == "rmse":
        found = rmse(fit["actual"] - fit["predicted"], fit["units"])
        baseline = root_mean_square(fit["actual"] - fit["guess"])
    else:
        found = of_parts(_parts(metric, fit), fit["units"])
        constant = {**fit, "predicted": fit["guess"], "scores": np.zeros(fit["scores"].shape)}
        baseline = np.mean([part.value for part in _parts(metric, constant)])
    names = "score", "score_low", "score_high"
    return {"metric": metric, **dict(zip(names, found, strict=True)), "baseline": baseline}


@np.errstate(all="ignore")
def of_deviations(fit: Record) -> dict[str, float]:
    """The mean log density of the held-out targets, and the share within their 95% intervals.

    Each is taken as normal, with the variance of the function plus that of the noise.
    """
    if "std" not in fit:
        return {"log_likelihood": np.nan, "coverage": np.nan}
    errors, spread = fit["actual"] - fit["predicted"], np.hypot(fit["std"], fit["noise_std"])
    low, high = interval(fit["predicted"], fit["std"], fit["noise_std"])
    return {
        "log_likelihood": stats.norm.logpdf(errors, scale=spread).mean(),
        "coverage": np.mean((low <= fit["actual"]) & (fit["actual"] <= high)),
    }


def paired_margin(metric: str, fit: Record, other: Record) -> float:
    """Half the interval of one fit's score less the other's, from the rows of one split."""
    units = fit["units"]
    if metric == "rmse":
        errors = np.array([each["predicted"] - each["actual"] for each in (fit, other)])
        ours, theirs = (errors / (size := magnitude(errors))) ** 2
        # √a − √b = (a − b)/(√a + √b)
        gaps = (ours - theirs) / (np.sqrt(ours.mean()) + np.sqrt(theirs.mean()) or 1.0)
        return size * _margin((gaps - gaps.mean()) / len(gaps), units, len(gaps))
    both = _parts(metric, fit), _parts(metric, other)
    ours, theirs = (np.mean([part.influence for part in each], axis=0) for each in both)
    rarest = min(side.sum() for part in both[0] for side in part.sides)
    return _margin(ours - theirs, units, rarest)
