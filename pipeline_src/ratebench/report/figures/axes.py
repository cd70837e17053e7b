"""Scales, ticks and marks that many figures share."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from ratebench.report.figures.chart import GREY, Key
from ratebench.report.words import power_of_ten, setting, shortened

T = TypeVar("T")
Limits = tuple[float, float]
# Matplotlib's arithmetic on a log axis overflows well before a float does.
SMALLEST, LARGEST = 1e-100, 1e100


def positive(values: pd.Series) -> pd.Series:
    """What a log axis can show; the rest becomes NaN."""
    values = values.astype(float)
    return values.where((values > 0) & np.isfinite(values)).clip(SMALLEST, LARGEST)


def log_limits(*values: Iterable[float], margin: float = 0.06) -> Limits:
    """Around the positive values, with a share of their span to spare."""
    shown = positive(pd.Series([value for each in values for value in each], dtype=float)).dropna()
    low, high = (shown.min(), shown.max()) if len(shown) else (1.0, 1.0)
    spare = max((high / low) ** margin, 1.1) if margin or low == high else 1
    return low / spare, high * spare


def log_axis(
    axes: Axes, which: Literal["x", "y"], label: str, limits: Limits, ticks: Sequence[float] = ()
) -> None:
    """Call it after drawing. Ticks are plain text: mathematical text is slow and not selectable."""
    getattr(axes, f"set_{which}scale")("log", nonpositive="mask")
    axis = axes.xaxis if which == "x" else axes.yaxis
    if len(ticks):
        axis.set_ticks(ticks, [setting(tick) for tick in ticks])
    else:
        axis.set_ticks(*_log_ticks(*limits))
    axis.set_minor_locator(NullLocator())
    axes.set(**{f"{which}lim": limits, f"{which}label": label})


def _log_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    first, last = math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9)
    if high / low > 40 and last > first:
        stride = math.ceil((last - first + 1) / 7)
        exponents = [each for each in range(first, last + 1) if each % stride == 0]
        plain = first >= -2 and last <= 4
        labels = [setting(10.0**e) if plain or e in (0, 1) else power_of_ten(e) for e in exponents]
        return [10.0**each for each in exponents], labels
    steps = [step * 10.0**each for each in range(first - 1, last + 1) for step in (1, 2, 5)]
    ticks = [tick for tick in steps if low <= tick <= high]
    if len(ticks) < 3:
        ticks = [tick for tick in MaxNLocator(4).tick_values(low, high) if low <= tick <= high]
    return ticks, [setting(tick) for tick in ticks]


def thinned(items: Sequence[T], most: int) -> list[T]:
    """At most `most` items, evenly spread, with the first and the last."""
    positions = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(position)] for position in positions]


def batches(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few runs of consecutive items as hold at most `most` each, of near equal length."""
    parts = math.ceil(len(items) / most)
    ends = [math.ceil(part * len(items) / max(parts, 1)) for part in range(parts + 1)]
    return [items[ends[part] : ends[part + 1]] for part in range(parts)]


def curve(axes: Axes, x: pd.Series, y: pd.Series, key: Key, stagger: int = 0) -> None:
    """A line with a few markers, which `stagger` shifts so that equal curves all show."""
    if y.notna().any():
        every = max(1, len(x) // 6)
        marks = {"markevery": (stagger * 2 % every, every)}
        sns.lineplot(
            x=x.to_numpy(), y=y.to_numpy(), estimator=None, sort=False, ax=axes, **key.style | marks
        )


def band(axes: Axes, x: pd.Series, low: pd.Series, high: pd.Series, key: Key) -> None:
    if high.notna().any():
        low = low.astype(float).clip(SMALLEST, LARGEST)
        axes.fill_between(x, low, positive(high), color=key.colour, alpha=0.16, linewidth=0)


def estimate(axes: Axes, row: float, values: Sequence[float], key: Key) -> None:
    """A point with its interval, on a row of a dot plot; `values` are the point, low and high."""
    axes.plot(values[1:], [row, row], color=key.colour, linewidth=1.5)
    axes.plot(values[0], row, **key.points().style | {"markersize": 5.5}, zorder=3)


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [shortened(label, 24) for label in labels])
    axes.set_ylim(len(labels) - 0.4, -0.6)


def rows_height(rows: int) -> tuple[float]:
    return (1.05 + 0.22 * max(rows, 3),)


def remark(axes: Axes, row: float, text: str) -> None:
    """Words in place of a missing point."""
    place = axes.get_yaxis_transform()
    axes.text(0.98, row, text, transform=place, ha="right", va="center", color=GREY)
