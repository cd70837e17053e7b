"""What the figures of a diffusion study share: the cells of each panel, and how they are drawn."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    batches,
    draw_estimate,
    name_rows,
    positive,
    side_by_side,
    thinned,
)
from ratebench.report.figures.chart import DASHED, INK, LegendKey, Panel
from ratebench.studies.diffusion.report.sweep import Sweep

PanelCurves = list[tuple[pd.DataFrame, LegendKey]]
"""Rows of curves.csv for each cell of a panel, with its look."""

FINITE_LINE = LegendKey("finite-time theory", INK, DASHED)


def panel_groups(cells: pd.DataFrame, most: int, curves: int = 5) -> list[pd.DataFrame]:
    """The cells of each panel: a few strategies in one setting. Past `most`, an even sample."""
    settings = [group for _, group in cells.groupby("setting")]
    each = len(batches(range(len(settings[0])), curves))
    return [
        group.iloc[list(rows)]
        for group in thinned(settings, max(1, most // each))
        for rows in batches(thinned(range(len(group)), most * curves), curves)
    ]


def setting_panels(groups: Iterable[pd.DataFrame], draw: Callable[..., None]) -> list[Panel]:
    """A panel for each group of cells, under its setting's name. `draw` takes the cells first."""
    return [Panel(cells.heading.iloc[0], partial(draw, cells)) for cells in groups]


def panel_curves(sweep: Sweep, cells: pd.DataFrame) -> PanelCurves:
    return [(sweep.curve(cell), sweep.keys[cell.strategy]) for cell in cells.itertuples()]


def keys_in_use(drawn: dict[LegendKey, pd.Series]) -> list[LegendKey]:
    """The legend's keys that have a value to show."""
    return [key for key, values in drawn.items() if values.notna().any()]


def draw_rows(sweep: Sweep, axes: Axes, cells: pd.DataFrame, estimates: pd.DataFrame) -> None:
    """A dot plot with a row for each cell. `estimates` has its value, low and high as columns."""
    for row, (strategy, values) in enumerate(
        zip(cells.strategy, estimates.to_numpy(), strict=True)
    ):
        draw_estimate(axes, row, values, sweep.keys[strategy])
    name_rows(axes, list(cells.strategy), "strategy")


def draw_points(sweep: Sweep, axes: Axes, cells: pd.DataFrame, x: str, y: str, theory: str) -> None:
    """Each strategy's column `y` against `x`, as points with bars, on the dashes of `theory`."""
    for position, (strategy, rows) in enumerate(groups := cells.groupby("strategy", sort=False)):
        key, shifted = sweep.keys[strategy], side_by_side(axes, position, len(groups))
        axes.plot(rows[x], positive(rows[theory]), **key.line(DASHED).style, transform=shifted)
        ends = rows[[f"{y}_low", f"{y}_high"]].to_numpy(float).T
        axes.plot([rows[x]] * 2, ends, color=key.colour, linewidth=1.2, transform=shifted)
        axes.plot(rows[x], rows[y], **key.points().style, transform=shifted)
