"""The part of some learning curves that is worth showing.

A large first step can throw the estimates past 1e50 before they converge. Drawn whole, such a
curve would flatten all that follows into one line.
"""

from dataclasses import dataclass

import pandas as pd

from ratebench.report.figures.axes import Limits, log_limits, positive
from ratebench.report.sweep import GROWTH
from ratebench.report.words import count, number, sentences, when


@dataclass(frozen=True)
class Window:
    iterations: Limits
    values: Limits
    note: str
    """What the window cuts off; empty if nothing."""


def window(curves: list[pd.DataFrame], column: str, theory: str = "", floor: str = "") -> Window:
    """Limits for `column` in all the curves. `theory` and `floor` name columns drawn with it."""
    shown = [curve.assign(value=positive(curve[column])).dropna(subset="value") for curve in curves]
    shown = [curve for curve in shown if len(curve)]
    horizon = max(curve.iteration.max() for curve in curves)
    if not shown:
        return Window(log_limits([1, horizon], margin=0), log_limits(), "")
    falling = [curve for curve in shown if _came_back(curve, horizon, theory)]
    top = max(_top(curve, theory) for curve in falling) if falling else _peak(shown)
    lows = [curve.value.min() for curve in shown]
    lows += [positive(each[name]).iloc[-1] for each in falling for name in (theory, floor) if name]
    # Theory far below the simulation, as for a method that is still biased, is no reason to shrink.
    bottom = max(pd.Series(lows).min(), min(curve.value.min() for curve in shown) / 300)
    limits = log_limits([bottom, top], margin=0.04)

    peak = max(curve[column].max() for curve in shown)
    returns = [curve.iteration[curve.value > limits[1]].max() for curve in falling]
    start = 1 if not returns or pd.isna(returns).any() else max(1, min(returns) / 1.5)
    risen = len(shown) - len(falling) if falling else 0
    note = sentences(
        when(
            peak > limits[1],
            f"Values rise as high as {number(peak, 2)}, and the axes cut that off.",
        ),
        when(risen > 0, f"{count(risen, 'curve')} never came back."),
    )
    return Window(log_limits([start, horizon], margin=0), limits, note)


def _came_back(curve: pd.DataFrame, horizon: int, theory: str) -> bool:
    last = curve.iloc[-1]
    expected = pd.Series([curve.value.iloc[0], last.get(theory)], dtype=float).max()
    return last.iteration == horizon and last.value <= GROWTH * expected


def _peak(curves: list[pd.DataFrame]) -> float:
    return max(curve.value.max() for curve in curves)


def _top(curve: pd.DataFrame, theory: str) -> float:
    first, last = curve.value.iloc[0], curve.value.iloc[-1]
    if curve.value.max() <= GROWTH * first:
        return curve.value.max()
    # From its peak on, a curve that overshot is worth seeing once it nears what theory predicts.
    after_peak = curve.loc[curve.value.idxmax() :]
    expected = positive(after_peak[theory]).max() if theory else float("nan")
    return max(pd.Series([first, 3 * expected]).min(), 10 * last)


def error_limits(errors: pd.Series, finals: pd.Series, references: list[float]) -> Limits:
    """For a test error on a linear axis: from the least up to twice the ordinary final values."""
    known = pd.concat([positive(errors), pd.Series(references, dtype=float)]).dropna()
    ends = pd.concat([finals.astype(float), pd.Series(references, dtype=float)]).dropna()
    if known.empty or ends.empty:
        return 0, 1
    low = min(known.min(), ends.min())
    ordinary = ends[ends <= 10 * ends.min()].max() if ends.min() > 0 else ends.median()
    high = min(known.max(), 2 * ordinary or known.max())
    spare = 0.06 * (high - low) or 0.05 * high or 1
    return low - spare, high + spare
