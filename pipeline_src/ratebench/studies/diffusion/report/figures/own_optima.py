"""Where each node has a truth of its own: how near it ends to its own optimum."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, rows_height, thinned
from ratebench.report.figures.chart import INK, Chart, LegendKey
from ratebench.report.words import named, number, part_shown, sentences, when
from ratebench.studies.diffusion.axes import KEY, OWN_DEVIATION
from ratebench.studies.diffusion.report.figures.panels import draw_rows, setting_panels
from ratebench.studies.diffusion.report.sweep import Sweep

_OWN_MARK = LegendKey("from the node's own optimum", INK, None, "o")
_COMMON_MARK = LegendKey("from the common optimum", INK, None, "|")
_PANELS, _ROWS = 6, 20


def decibels(values: Any) -> Any:
    with np.errstate(divide="ignore"):
        return 10 * np.log10(values)


def own_optima(sweep: Sweep) -> Chart | None:
    if "msd_own" not in sweep.cells:
        return None
    cells = sweep.cells[sweep.cells.stable & (sweep.cells.msd_own > 0) & (sweep.cells.msd > 0)]
    if cells.empty:
        return None
    settings = [rows.sort_values("msd_own", kind="stable") for _, rows in cells.groupby("setting")]
    groups = [rows.head(_ROWS) for rows in thinned(settings, _PANELS)]
    shown = pd.concat(groups)
    levels = decibels(shown[["msd_own", "msd"]].stack())
    margin = 1 + (levels.max() - levels.min()) / 20
    draw = partial(_draw, sweep, (levels.min() - margin, levels.max() + margin))
    return Chart(
        "own_optimum",
        "How near does each node end to its own optimum?",
        _answer(max(settings, key=_loss_of_the_common_best)),
        sentences(
            "Each node has a truth of its own. The risk elsewhere in this study is that of the "
            "common task, the mean of the nodes' tasks. Dots give a node's mean square "
            f"deviation from the optimum of its own task, {sweep.final}.",
            sweep.means("bars"),
            when(len(settings) > 1, "The sentence is on the setting where the two differ most."),
            part_shown(len(shown), len(cells), "results"),
        ),
        setting_panels(groups, draw),
        [_OWN_MARK, _COMMON_MARK],
        cells[[*KEY, "msd", *OWN_DEVIATION]],
        rows_height(max(map(len, groups))),
        table="own_optimum",
    )


def _loss_of_the_common_best(cells: pd.DataFrame) -> float:
    """The `msd_own` of the strategy with the lowest risk, over the least of any strategy."""
    return cells.msd_own[cells["rank"].idxmin()] / cells.msd_own.min()


def _answer(cells: pd.DataFrame) -> str:
    """The sentence on one setting's cells, of which the first is nearest to its own optima."""
    nearest, winner = cells.iloc[0], cells.loc[cells["rank"].idxmin()]
    start = f"Measured from each node's own optimum on {nearest.place}, {named(winner.strategy)}"
    level = f"ends at {number(decibels(winner.msd_own))} dB"
    if winner.strategy == nearest.strategy or winner.msd_own_low <= nearest.msd_own_high:
        return f"{start} {level}{when(len(cells) > 1, ', and none is clearly nearer')}."
    gap = decibels(winner.msd_own / nearest.msd_own)
    return f"{start} {level}, which is {number(gap)} dB worse than {named(nearest.strategy)}."


def _draw(sweep: Sweep, limits: AxisLimits, cells: pd.DataFrame, axes: Axes) -> None:
    draw_rows(sweep, axes, cells, decibels(cells[OWN_DEVIATION]))
    axes.plot(decibels(cells.msd), range(len(cells)), **_COMMON_MARK.styled(markersize=12))
    axes.set(xlabel="mean square deviation (dB)", xlim=limits)
