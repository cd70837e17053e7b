"""Ratios as they read in a sentence, whose clause ends with their interval or their range."""

from collections.abc import Sequence

import pandas as pd

from ratebench.report.words import inside, interval, number, span

Ratio = Sequence[float]
"""An estimate, with its low and its high end."""


def with_interval(ratio: Ratio, words: str = "") -> str:
    """A ratio and the words after it, as in "2.48 times that risk (95% interval 2.10 to 2.93)"."""
    value, low, high = ratio
    if pd.isna(low) or pd.isna(high):
        return f"{number(value)}{words} (no interval)"
    if low == high:
        return f"{number(value)}{words} (the same in every seed)"
    return f"{inside(value, low, high)}{words} (95% interval {interval(low, high)})"


def one_or_span(ratios: Sequence[Ratio], words: str = "") -> str:
    """One ratio with its interval, or the least and the greatest of several."""
    if len(ratios) == 1:
        return with_interval(ratios[0], words)
    return span(value for value, _, _ in ratios) + words


def with_range(ratio: Ratio, words: str = "", over: str = "runs") -> str:
    """A ratio of timings with its range, as their few repeats give no confidence interval."""
    value, low, high = ratio
    if not low < high:
        return f"{number(value)}{words} (timed once)"
    return f"{inside(value, low, high)}{words} (range over {over} {interval(low, high)})"
