"""Scores on held-out rows: their names, their digits and their axis."""

import math

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from ratebench.report.figures.axes import AxisLimits, positive
from ratebench.report.words import number, percent, when

METRICS = {"rmse": "RMSE", "accuracy": "accuracy", "error_rate": "error rate"}


def score(metric: str, value: float) -> str:
    return number(value) if metric == "rmse" else percent(value)


def with_error(metric: str, value: float, error: float) -> str:
    """A score as in "4.82 ± 0.13": the error has two digits, and the value ends with it."""
    scale, unit = (100, "%") if metric in ("accuracy", "error_rate") else (1, "")
    value, error = scale * value, scale * error
    if not (1e-5 < error < 1e6 and abs(value) < 1e9):
        shown = percent(value / scale) if unit else number(value)
        return shown + when(error >= 0, f" ± {number(error, 2)}")
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:,.{decimals}f} ± {error:,.{decimals}f}{unit}".replace("-", "−")


def score_axis(axes: Axes, metric: str, limits: AxisLimits) -> None:
    axes.set(ylim=limits, ylabel=f"test {METRICS[metric]}")
    if metric != "rmse":
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))


def error_limits(errors: pd.Series, finals: pd.Series, references: list[float]) -> AxisLimits:
    """Linear limits for a test error: from the least up to twice the ordinary final values."""
    known = pd.concat([positive(errors), pd.Series(references, dtype=float)]).dropna()
    ends = pd.concat([finals.astype(float), pd.Series(references, dtype=float)]).dropna()
    if known.empty or ends.empty:
        return 0, 1
    low = min(known.min(), ends.min())
    ordinary = ends[ends <= 10 * ends.min()].max() if ends.min() > 0 else ends.median()
    high = min(known.max(), 2 * ordinary or known.max())
    spare = 0.06 * (high - low) or 0.05 * high or 1
    return low - spare, high + spare
