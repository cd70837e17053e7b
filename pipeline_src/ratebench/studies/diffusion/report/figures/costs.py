"""What it takes to reach a target risk."""

from functools import partial
from typing import Any

import numpy as np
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
from ratebench.report.figures.chart import GREY, Chart, Panel
from ratebench.report.words import (
    count,
    named,
    number,
    part_shown,
    sentences,
    shortened,
    when,
    whole,
)
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.sweep import Sweep

_ROWS = 20


def cost_to_target(sweep: Sweep) -> Chart | None:
    unit = "rounds" if sweep.is_federated else "iterations"
    if not all(map(sweep.ranks_by, (unit, "messages"))):
        return None
    costs = [f"{each}_to_target" for each in (unit, "messages", "bits", "seconds")]
    rounds = [sweep.spent_on_target(cell, "rounds") for cell in sweep.rows]
    cells = sweep.cells.assign(rounds_to_target=rounds).astype(dict.fromkeys(costs, float))
    reached = cells[cells.stable].dropna(subset="iterations_to_target")
    if len(reached) < 2 or (counted := reached[reached[costs[0]] > 0]).empty:
        return None
    typical = reached.groupby("strategy", sort=False)[costs[0]].median().sort_values()
    strategies = list(dict.fromkeys([*typical.index, *cells.strategy]))
    several = cells.setting.nunique() > 1
    peers = reached[reached.uses_links & (reached.messages_to_target > 0)]
    cheapest = _least(peers, "messages_to_target", several) if len(peers) else ""
    aiming = cells.target_risk.count()
    missed = aiming - len(reached)
    return Chart(
        "cost",
        f"What does it cost to reach a {sweep.risk} of {number(sweep.target)}?",
        sentences(
            f"{_least(counted, costs[0], several)}.",
            when(cheapest, f"Of those that use the links, {cheapest}."),
            when(missed > 0, f"The target is not reached in {missed:,} of {aiming:,} cases."),
        ),
        sentences(
            when(
                several,
                "One point for each setting in which the target was reached. The "
                "cheapest is named above its row, and the dearest below.",
            ),
            "The cost is where the mean curve falls below the target for good.",
            sweep.means(),
            part_shown(min(len(strategies), _ROWS), len(strategies), "strategies"),
        ),
        [
            Panel("", partial(_draw, sweep, reached, strategies[:_ROWS], column))
            for column in costs
            if (reached[column] > 0).any() and (column != "bits_to_target" or sweep.compresses)
        ],
        [],
        cells[[*KEY, "target_risk", *costs]],
        (rows_height(min(len(strategies), _ROWS) * (2 if several else 1))[0] - 0.25,),
        table="mixing_and_cost",
    )


def _least(cells: pd.DataFrame, column: str, several: bool) -> str:
    """The words for the cheapest result, and for those whose intervals overlap with its own."""
    first = cells.loc[cells[column].idxmin()]
    # Costs grow in step with each other, so each has the relative interval of the bits.
    low = cells[column] * (cells.bits_to_target_low / cells.bits_to_target).fillna(1)
    high = first[column] * first.bits_to_target_high / (first.bits_to_target or np.nan)
    if pd.isna(high):  # An interval with only a low end reaches past the run.
        high = np.inf if first.bits_to_target_low > 0 else first[column]
    close = (low <= high).sum() - 1
    ties = when(close > 0, f", though it cannot be told apart from {count(close, 'other result')}")
    who = named(first.strategy) + when(several, f" on {first.place}")
    return (
        f"{who} takes the fewest {column.removesuffix('_to_target')}, {whole(first[column])}{ties}"
    )


def _draw(
    sweep: Sweep, cells: pd.DataFrame, strategies: list[str], column: str, axes: Axes
) -> None:
    for row, strategy in enumerate(strategies):
        costs = cells[column][cells.strategy == strategy]
        if (costs > 0).any():
            style = sweep.keys[strategy].points().styled(markersize=6, markeredgecolor="white")
            style["markeredgewidth"] = 0.4
            # A row's points sink with their costs, so that equal ones all show.
            rise = 0.2 * (costs.rank(method="first") - (len(costs) + 1) / 2) / len(costs)
            axes.plot(positive(costs), row + rise, **style)
            if sweep.swept:
                _label_ends(cells.loc[costs.index[costs > 0]], cells[column], row, axes)
        else:
            remark(axes, row, "sends none" if len(costs) else "not reached")
    name_rows(axes, strategies, "strategy")
    log_axis(axes, "x", column.replace("_to_", " to the "), log_limits(cells[column], margin=0.1))


def _label_ends(cells: pd.DataFrame, all_costs: pd.Series, row: int, axes: Axes) -> None:
    """Name the cheapest and the dearest setting of a strategy. Those between would collide."""
    column = str(all_costs.name)
    least, most = (cells.loc[at] for at in (cells[column].idxmin(), cells[column].idxmax()))
    if least[column] == most[column]:
        return
    everyone = positive(all_costs)
    middle = (everyone.min() * everyone.max()) ** 0.5
    for cell, rise in ((least, 8), (most, -8)):
        side = "right" if cell[column] > middle else "left"
        look: dict[str, Any] = {"size": 6.5, "color": GREY, "va": "center", "in_layout": False}
        place = cell[column], row
        axes.annotate(
            shortened(cell.heading, 22),
            place,
            (0, rise),
            textcoords="offset points",
            ha=side,
            **look,
        )
