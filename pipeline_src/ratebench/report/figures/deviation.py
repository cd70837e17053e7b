"""Where a constant step settles: mean square deviation, and disagreement between nodes."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import curve, log_axis, positive
from ratebench.report.figures.chart import DASHED, INK, Chart, Key, Panel
from ratebench.report.figures.curves import Series, panel_groups, series
from ratebench.report.figures.window import Window, window
from ratebench.report.sweep import Sweep, part_shown
from ratebench.report.words import sentences, span, when, whole

_QUANTITIES = {"msd": "mean square deviation", "disagreement": "disagreement"}


def steady_state(sweep: Sweep) -> list[Chart]:
    constant = sweep.cells[(sweep.cells.regime == "constant") & sweep.cells.stable]
    if constant.empty:
        return []
    groups = panel_groups(sweep, constant, 3)
    cells = pd.concat(groups)
    columns = ["msd", "msd_theory", "disagreement"]
    finals = sweep.curves(constant, columns).query("iteration == @sweep.horizon")
    curves = [rows for rows, _ in series(sweep, cells)]
    # Nodes that share one estimate disagree by rounding errors alone.
    apart = [rows for rows in curves if (rows.disagreement > 1e-20 * rows.msd).any()]
    windows = [window(curves, "msd", "msd_theory"), window(apart or curves, "disagreement")]
    ratios = (finals.msd / positive(finals.msd_theory)).dropna()
    return [
        Chart(
            "steady_state",
            "Where does a constant step settle, and do the nodes agree?",
            f"At iteration {whole(sweep.horizon)} the mean square deviation is {span(finals.msd)}"
            + when(len(ratios), f", or {span(ratios)} times the finite-time theory")
            + when(
                apart,
                f". Disagreement is {span(finals.disagreement.where(finals.disagreement > 0))}.",
            )
            + when(not apart, "."),
            sentences(
                "Above: the squared distance from a node's estimate to the optimum. Below: that to "
                "the mean of all nodes, which is zero, and not drawn, where they share an estimate.",
                sweep.means(),
                windows[0].note,
                part_shown(len(cells), len(constant), "curves"),
            ),
            [
                Panel(group.place.iloc[0], partial(_draw, series(sweep, group), windows))
                for group in groups
            ],
            [
                *sweep.legend(cells),
                *([Key("finite-time theory", INK, DASHED)] if len(ratios) else []),
            ],
            sweep.curves(cells, columns),
            (2.4, 1.9),
        )
    ]


def _draw(held: Series, windows: list[Window], above: Axes, below: Axes) -> None:
    for position, (rows, key) in enumerate(held):
        curve(above, rows.iteration, positive(rows.msd), key, position)
        above.plot(rows.iteration, positive(rows.msd_theory), **key.line(DASHED).style)
        curve(below, rows.iteration, positive(rows.disagreement), key, position)
    for axes, label, shown in zip((above, below), _QUANTITIES.values(), windows, strict=True):
        log_axis(axes, "y", label, shown.values)
        log_axis(axes, "x", when(axes is below, "iteration"), windows[0].iterations)
    above.tick_params(labelbottom=False)
