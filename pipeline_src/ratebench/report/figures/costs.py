"""What it takes to reach a target risk."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    log_axis,
    log_limits,
    name_rows,
    positive,
    remark,
    rows_height,
)
from ratebench.report.figures.chart import Chart, Panel
from ratebench.report.sweep import KEY, WITHOUT_LINKS, Sweep, part_shown
from ratebench.report.words import named, number, sentences, when, whole

_COSTS = {"iterations_to_target": "iterations", "messages_to_target": "messages"}
_ROWS = 20


def cost_to_target(sweep: Sweep) -> list[Chart]:
    cells = sweep.cells.astype(dict.fromkeys(_COSTS, float))
    reached = cells[cells.stable].dropna(subset="iterations_to_target")
    if len(reached) < 2:
        return []
    typical = reached.groupby("strategy", sort=False).iterations_to_target.median().sort_values()
    strategies = list(dict.fromkeys([*typical.index, *cells.strategy]))
    several = cells.setting.nunique() > 1
    peers = reached[~reached.kind.isin(WITHOUT_LINKS) & (reached.messages_to_target > 0)]
    cheapest = _least(peers, "messages_to_target", several) if len(peers) else ""
    missed = len(cells) - len(reached)
    return [
        Chart(
            "cost",
            f"What does it cost to reach a risk of {number(cells.target_risk.iloc[0])}?",
            sentences(
                f"Fewest iterations: {_least(reached, 'iterations_to_target', several)}.",
                f"Fewest messages without a fusion centre: {cheapest}." if cheapest else "",
                when(missed > 0, f"Not reached in {missed:,} of {len(cells):,} cases."),
            ),
            sentences(
                when(several, "One point for each setting in which the target was reached."),
                "The cost is where the mean curve falls below the target for good.",
                sweep.means(),
                "Set target_risk in the study to choose the target.",
                part_shown(min(len(strategies), _ROWS), len(strategies), "strategies"),
            ),
            [
                Panel("", partial(_draw, sweep, reached, strategies[:_ROWS], column))
                for column in _COSTS
                if (reached[column] > 0).any()
            ],
            [],
            sweep.cells[[*KEY, "target_risk", *_COSTS]],
            (rows_height(min(len(strategies), _ROWS))[0] - 0.25,),
        )
    ]


def _least(cells: pd.DataFrame, column: str, several: bool) -> str:
    least = cells[cells[column] == cells[column].min()]
    first = least.iloc[0]
    place = when(several, f" on {first.place}")
    ties = when(len(least) > 1, f", equalled by {len(least) - 1} more")
    return f"{whole(first[column])}, by {named(first.strategy)}{place}{ties}"


def _draw(
    sweep: Sweep, cells: pd.DataFrame, strategies: list[str], column: str, axes: Axes
) -> None:
    for row, strategy in enumerate(strategies):
        costs = cells[column][cells.strategy == strategy]
        if (costs > 0).any():
            style = sweep.keys[strategy].points().styled(markersize=5.5)
            axes.plot(positive(costs), [row] * len(costs), alpha=0.75, **style)
        else:
            remark(axes, row, "sends none" if len(costs) else "not reached")
    name_rows(axes, strategies)
    log_axis(axes, "x", f"{_COSTS[column]} to the target", log_limits(cells[column]))
