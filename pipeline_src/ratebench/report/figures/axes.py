"""Scales, ticks and marks that many figures share."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator, NullLocator
from matplotlib.transforms import ScaledTranslation, Transform

from ratebench.report.figures.chart import GREY, INK, LegendKey
from ratebench.report.words import power_of_ten, scientific, shortened, unpadded

T = TypeVar("T")
AxisLimits = tuple[float, float]
SHIFTED = "Points are shifted a little sideways, so that none hides another."
# Matplotlib's arithmetic on a log axis overflows well before a float does.
SMALLEST, LARGEST = 1e-100, 1e100


def positive(values: pd.Series) -> pd.Series:
    """The values that a log axis can show, with NaN for the rest."""
    array = values.to_numpy(dtype=float, na_value=np.nan)
    shown = np.where((array > 0) & np.isfinite(array), array.clip(SMALLEST, LARGEST), np.nan)
    return pd.Series(shown, values.index, name=values.name)


def log_limits(*values: Iterable[float], margin: float = 0.06) -> AxisLimits:
    """Limits of a log axis around the positive values, with a share of their span to spare."""
    shown = positive(pd.Series([value for each in values for value in each], dtype=float)).dropna()
    low, high = (shown.min(), shown.max()) if len(shown) else (1.0, 1.0)
    spare = max((high / low) ** margin, 1.1) if margin or low == high else 1
    return low / spare, high * spare


def log_axis(
    axes: Axes,
    which: Literal["x", "y"],
    label: str,
    limits: AxisLimits,
    ticks: Sequence[float] = (),
) -> None:
    """Make an axis logarithmic, after drawing. Ticks are plain text, as mathtext is slow."""
    getattr(axes, f"set_{which}scale")("log", nonpositive="mask")
    axis = axes.xaxis if which == "x" else axes.yaxis
    if len(ticks):
        axis.set_ticks(ticks, [unpadded(tick) for tick in ticks])
    else:
        axis.set_ticks(*_log_ticks(*limits))
    axis.set_minor_locator(NullLocator())
    axes.set(**{f"{which}lim": limits, f"{which}label": label})


def linear_axis(axes: Axes, label: str, limits: AxisLimits, is_count: bool) -> None:
    """Give the horizontal axis round ticks, in plain text with no common factor set apart."""
    locator = MaxNLocator(6, integer=is_count, steps=[1, 2, 2.5, 5, 10])
    ticks = [tick for tick in locator.tick_values(*limits) if limits[0] <= tick <= limits[1]]
    axes.set_xticks(ticks, [unpadded(tick) for tick in ticks])
    axes.set(xlim=limits, xlabel=label)


def _log_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    first, last = math.ceil(math.log10(low) - 1e-9), math.floor(math.log10(high) + 1e-9)
    if last - first > 1:
        stride = math.ceil((last - first + 1) / 7)
        exponents = [each for each in range(first, last + 1) if each % stride == 0]
        plain = first >= -2 and last <= 4
        labels = [unpadded(10.0**e) if plain or e in (0, 1) else power_of_ten(e) for e in exponents]
        return [10.0**each for each in exponents], labels
    decades = 10.0 ** np.arange(first - 1, last + 1)
    choices = [(1, 3), (1, 2, 5)] if high / low > 25 else [(1, 2, 5)]
    finer = [np.outer(decades, steps).ravel() for steps in choices]
    for candidates in [*finer, MaxNLocator(4).tick_values(low, high)]:
        ticks = [tick for tick in candidates if low <= tick <= high]
        if len(ticks) >= 3:
            break
    extreme = ticks[0] < 1e-3 or ticks[-1] >= 1e6
    return ticks, [scientific(tick) if extreme else unpadded(tick) for tick in ticks]


def thinned(items: Sequence[T], most: int) -> list[T]:
    """At most `most` items, evenly spread, with the first and the last."""
    positions = np.linspace(0, len(items) - 1, min(most, len(items)))
    return [items[round(position)] for position in positions]


def batches(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few runs of consecutive items as hold at most `most` each, of near equal length."""
    parts = math.ceil(len(items) / most)
    ends = [math.ceil(part * len(items) / max(parts, 1)) for part in range(parts + 1)]
    return [items[ends[part] : ends[part + 1]] for part in range(parts)]


def curve(axes: Axes, x: pd.Series, y: pd.Series, key: LegendKey, stagger: int = 0) -> None:
    """A line with a few markers, which `stagger` shifts so that equal curves all show."""
    if y.notna().any():
        # Eight curves take turns, in an order that keeps neighbours apart.
        points = int(y.notna().sum())
        gap = max(1, points // 48)
        style = key.styled(markevery=(3 * stagger % 8 * gap % points, 8 * gap))
        sns.lineplot(x=x.to_numpy(), y=y.to_numpy(), estimator=None, sort=False, ax=axes, **style)


def band(axes: Axes, x: pd.Series, low: pd.Series, high: pd.Series, key: LegendKey) -> None:
    if high.notna().any():
        low = low.astype(float).clip(SMALLEST, LARGEST)
        axes.fill_between(x, low, positive(high), color=key.colour, alpha=0.16, linewidth=0)


def draw_estimate(axes: Axes, row: float, values: Sequence[float], key: LegendKey) -> None:
    """A point with its interval, on a row of a dot plot; `values` are the point, low and high."""
    axes.plot(values[1:], [row, row], color=key.colour, linewidth=1.5)
    axes.plot(values[0], row, **key.points().styled(markersize=5.5), zorder=3)


def side_by_side(axes: Axes, position: int, total: int) -> Transform:
    """The transform that shifts one of several series by a few points, so that equal ones show."""
    points = (position - (total - 1) / 2) * min(4, 12 / total)
    return axes.transData + ScaledTranslation(points / 72, 0, axes.figure.dpi_scale_trans)


def nested(position: int, total: int) -> float:
    """The marker size of one of several series. Later ones are smaller, so that equal ones show."""
    return 6.5 - 3.5 * position / total


def name_rows(axes: Axes, labels: Sequence[str], noun: str) -> None:
    axes.set_yticks(range(len(labels)), [shortened(label, 24) for label in labels])
    axes.set(ylim=(len(labels) - 0.4, -0.6), ylabel=noun)


def heat_map(axes: Axes, grid: pd.DataFrame, texts: np.ndarray, scale: Normalize, of: str) -> None:
    """Cells with their texts, and a colour scale `of` a quantity. The frame names the axes."""
    values = grid.to_numpy(dtype=float)
    colours = sns.light_palette("#14467d", as_cmap=True)
    mesh = axes.pcolormesh(values, cmap=colours, norm=scale, edgecolor="white", linewidth=0.8)
    bar = axes.figure.colorbar(
        mesh, cax=axes.inset_axes((1.03, 0, 0.035, 1)), format="%g", label=of
    )
    bar.set_ticks(_log_ticks(*bar.ax.get_ylim())[0] if scale.vmin else MaxNLocator(4, integer=True))
    bar.minorticks_off()
    bar.outline.set_visible(False)
    for (row, column), text in np.ndenumerate(texts):
        ink = "white" if values[row, column] > scale.inverse(0.55) else INK
        axes.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", size=7.5)
    axes.set(xlabel=grid.columns.name, ylabel=grid.index.name)
    rows = [shortened(label, 22) for label in grid.index]
    columns = [shortened(label, 18) for label in grid.columns]
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns)
    axes.invert_yaxis()
    axes.grid(False)
    sns.despine(ax=axes, left=True, bottom=True)


def rows_height(rows: int) -> tuple[float]:
    return (1.05 + 0.22 * max(rows, 3),)


def remark(axes: Axes, row: float, text: str) -> None:
    """Write words on a row of a dot plot, in place of its missing point."""
    place = axes.get_yaxis_transform()
    axes.text(0.98, row, text, transform=place, ha="right", va="center", color=GREY)
