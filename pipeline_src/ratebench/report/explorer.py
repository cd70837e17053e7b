"""The data behind a section's interactive plot, as the page's script reads it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ratebench.report.figures.axes import LARGEST, SMALLEST, thinned
from ratebench.report.figures.chart import LegendKey
from ratebench.report.words import part_shown, printable

MOST_CURVES = 1500
"""The most curves that one report embeds, which keeps the page small."""
_POINTS_PER_CURVE = 60
"""A plot with fewer curves than it has room for gives each more points than this."""


class Quantity(NamedTuple):
    """What an axis can show."""

    column: str
    label: str
    scale: str
    """The scale that it opens with: "log", "linear", or "dB" for a column of decibels."""
    theory: str = ""
    """The column that is drawn dashed beside it."""
    target: float | None = None


@dataclass(frozen=True)
class Explorer:
    """Curves that a reader can choose among. It opens with the first of `x` and of `y`."""

    data: pd.DataFrame
    series: str
    """The column of the curves' labels."""
    keys: Mapping[str, LegendKey]
    facets: list[str]
    """Columns of which one value is shown at a time."""
    x: list[Quantity]
    y: list[Quantity]


def payload(explorer: Explorer, most_curves: int) -> dict[str, Any]:
    groups = list(
        explorer.data.groupby([*explorer.facets, explorer.series], sort=False, observed=True)
    )
    most_points = _POINTS_PER_CURVE * max(most_curves // len(groups), 1)
    curves = [
        {
            "facets": list(map(printable, labels[:-1])),
            "label": printable(labels[-1]),
            "colour": explorer.keys[labels[-1]].colour,
            "values": _values(rows.iloc[thinned(range(len(rows)), most_points)], explorer),
        }
        for labels, rows in groups[:most_curves]
    ]
    return {
        "facets": explorer.facets,
        "x": [each._asdict() for each in explorer.x],
        "y": [each._asdict() for each in explorer.y],
        "curves": curves,
        "note": part_shown(len(curves), len(groups), "curves"),
    }


def _values(rows: pd.DataFrame, explorer: Explorer) -> dict[str, list[float | None]]:
    """A curve's values by column. Counts keep their digits, and measurements four."""
    values = {each.column: _rounded(rows[each.column], 12, SMALLEST) for each in explorer.x}
    for each in explorer.y:
        for column in filter(None, [each.column, each.theory]):
            values[column] = _rounded(
                rows[column], 4, SMALLEST if each.scale == "log" else -LARGEST
            )
    return values


def _rounded(column: pd.Series, digits: int, least: float) -> list[float | None]:
    """The values, with null for those that their axis cannot show."""
    return [
        float(f"{value:.{digits}g}") if least <= value <= LARGEST else None
        for value in column.to_numpy(float, na_value=np.nan).tolist()
    ]
