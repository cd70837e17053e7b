"""Ratios as they read in a sentence: each with its interval, its range, or why it has none."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ratebench.report.words import inside, interval, number, when

Ratio = Sequence[float]
"""An estimate, with its low and its high end."""


def with_interval(ratio: Ratio, unit: str = "", *, name: bool = True) -> str:
    """A ratio as in "2.48 times (95% interval 2.10 to 2.93)". `name` writes "95% interval"."""
    value, low, high = ratio
    if pd.isna(low) or pd.isna(high):
        return f"{number(value)}{unit} (no interval)"
    if low == high:
        return f"{number(value)}{unit} (the same in every seed)"
    return f"{inside(value, low, high)}{unit} ({when(name, '95% interval ')}{interval(low, high)})"


def with_intervals(ratios: Iterable[Ratio]) -> list[str]:
    """The ratios of one sentence, which says only once what its brackets hold."""
    ratios = list(ratios)
    first = next((i for i, (_, low, high) in enumerate(ratios) if low < high), None)
    return [with_interval(ratio, name=i == first) for i, ratio in enumerate(ratios)]


def extremes(ratios: Iterable[Ratio]) -> str:
    """The least and the greatest of some ratios, each with its own interval."""
    ordered = sorted(map(tuple, ratios))
    if ordered[0][0] == ordered[-1][0]:
        return with_interval(ordered[0])
    return "between {} and {}".format(*with_intervals([ordered[0], ordered[-1]]))


def with_range(ratio: Ratio, unit: str = "", over: str = "runs") -> str:
    """A ratio of timings with its range, as their few repeats give no confidence interval."""
    value, low, high = ratio
    if not low < high:
        return f"{number(value)}{unit} (timed once)"
    return f"{inside(value, low, high)}{unit} (range over {over} {interval(low, high)})"
