"""Where a constant step settles: mean square deviation, and disagreement between nodes."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.intervals import mean_intervals
from ratebench.report.figures.axes import curve, log_axis, positive
from ratebench.report.figures.chart import DASHED, DOTTED, INK, Chart, LegendKey
from ratebench.report.ratios import Ratio, extremes
from ratebench.report.words import part_shown, sentences, span, when, whole
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    keys_in_use,
    panel_curves,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import Sweep

_AXIS_LABELS = ("mean square deviation", "disagreement")


def steady_state(sweep: Sweep) -> Chart | None:
    constant = sweep.cells[(sweep.cells.regime == "constant") & sweep.cells.stable]
    if constant.empty:
        return None
    groups = panel_groups(constant, 3)
    cells = pd.concat(groups)
    columns = ["msd", "msd_theory", "msd_asymptotic", "disagreement"]
    finals = sweep.curves(constant, columns).query("iteration == @sweep.horizon")
    curves = sweep.each_curve(cells)
    apart = [rows.assign(disagreement=_disagreement(rows)) for rows in curves]
    windows = [window(curves, "msd", "msd_theory"), window(apart, "disagreement")]
    ratios = _over_theory(sweep, constant)
    spread = _disagreement(finals).dropna()
    level = keys_in_use({LegendKey("steady state", INK, DOTTED): finals.msd_asymptotic})
    return Chart(
        "steady_state",
        "Where does a constant step settle, and do the nodes agree?",
        sentences(
            f"At iteration {whole(sweep.horizon)} the mean square deviation is "
            + span(finals.msd)
            + (f", or {extremes(ratios)} times the finite-time theory" if ratios else "")
            + ".",
            when(len(spread), f"The nodes' disagreement is {span(spread)}."),
        ),
        sentences(
            "Above: the squared distance from a node's estimate to the optimum. Below: that to "
            "the mean of all nodes, which is not drawn where they share one estimate.",
            sweep.means(),
            windows[0].note,
            part_shown(len(cells), len(constant), "curves"),
        ),
        setting_panels(groups, partial(_draw, sweep, windows)),
        [*sweep.legend(cells), *([FINITE_LINE] if ratios else []), *level],
        sweep.curves(cells, columns),
        (2.4, 1.9),
    )


def _over_theory(sweep: Sweep, cells: pd.DataFrame) -> list[Ratio]:
    """Each final mean square deviation over its prediction, unless it is rounding error."""
    return [
        (np.ravel(mean_intervals(sweep.per_seed(cell, "msd")[:, -1:])) / predicted).tolist()
        for cell in cells.itertuples()
        if (predicted := sweep.column("curves", cell, "msd_theory")[-1]) > 0
        and sweep.column("curves", cell, "risk")[-1] > cell.risk_floor
        and cell.has_intervals
    ]


def _disagreement(rows: pd.DataFrame) -> pd.Series:
    """The nodes' disagreement; empty if they share one estimate and differ only by rounding."""
    return rows.disagreement.where(rows.disagreement > 1e-20 * rows.msd + 1e-29)


def _draw(
    sweep: Sweep, windows: list[Window], cells: pd.DataFrame, above: Axes, below: Axes
) -> None:
    for position, (rows, key) in enumerate(panel_curves(sweep, cells)):
        curve(above, rows.iteration, windows[0].visible(rows.msd), key, position)
        above.plot(rows.iteration, windows[0].visible(rows.msd_theory), **key.line(DASHED).style)
        above.plot(rows.iteration, positive(rows.msd_asymptotic), **key.line(DOTTED).style)
        curve(below, rows.iteration, windows[1].visible(_disagreement(rows)), key, position)
    for axes, label, shown in zip((above, below), _AXIS_LABELS, windows, strict=True):
        log_axis(axes, "y", label, shown.values)
        log_axis(axes, "x", when(axes is below, "iteration"), windows[0].iterations)
    above.tick_params(labelbottom=False)
