"""Where a constant step settles: mean square deviation, and disagreement between nodes."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.intervals import mean_intervals
from ratebench.report.figures.axes import curve, log_axis, positive
from ratebench.report.figures.chart import DASHED, DOTTED, INK, Chart, LegendKey
from ratebench.report.ratios import Ratio, one_or_span
from ratebench.report.words import part_shown, sentences, span, when
from ratebench.studies.diffusion.report.figures.across import usual
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    keys_in_use,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import Sweep

_AXIS_LABELS = ("mean square deviation", "disagreement")


def steady_state(sweep: Sweep) -> Chart | None:
    settled = sweep.cells[(sweep.cells.regime == "constant") & sweep.cells.stable]
    across = usual(sweep)
    if (constant := across.placed(sweep, settled)).empty:
        return None
    groups = panel_groups(constant, 3)
    cells = pd.concat(groups)
    columns = ["msd", "msd_theory", "msd_asymptotic", "disagreement"]
    finals = sweep.last_rows(constant, columns)
    curves = [across.curve(sweep, cell) for cell in cells.itertuples()]
    apart = [rows.assign(disagreement=_disagreement(rows)) for rows in curves]
    windows = [window(curves, "msd", "msd_theory", across=across)]
    if can_differ := any(rows.disagreement.notna().any() for rows in apart):
        windows.append(window(apart, "disagreement", across=across))
    ratios = _over_theory(sweep, constant)
    spread = _disagreement(finals).dropna()
    level = keys_in_use({LegendKey("steady state", INK, DOTTED): finals.msd_asymptotic})
    return Chart(
        "steady_state",
        f"Where does a constant step settle{when(can_differ, ', and do the nodes agree')}?",
        sentences(
            f"The final mean square deviation is {span(finals.msd)}.",
            f"That is {one_or_span(ratios, ' times what the finite-time theory predicts')}."
            if ratios
            else "",
            when(len(spread), f"The nodes' disagreement is {span(spread)}."),
        ),
        sentences(
            "Above: the squared distance from a node's estimate to the optimum. Below: that to "
            "the mean of all nodes, which is not drawn where they share one estimate."
            if can_differ
            else "The squared distance from the nodes' common estimate to the optimum.",
            sweep.means(),
            windows[0].note,
            across.note(sweep, settled),
            part_shown(len(cells), len(constant), "curves"),
        ),
        setting_panels(groups, partial(_draw, sweep, windows)),
        [*sweep.legend(cells), *([FINITE_LINE] if ratios else []), *level],
        sweep.curves(cells, ["rounds", *columns]),
        (2.4, 1.9) if can_differ else (3.1,),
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


def _draw(sweep: Sweep, windows: list[Window], cells: pd.DataFrame, *stack: Axes) -> None:
    above, first = stack[0], windows[0]
    for position, cell in enumerate(cells.itertuples()):
        rows, key = first.across.curve(sweep, cell), sweep.keys[cell.strategy]
        curve(above, rows.x, first.visible(rows.msd), key, position)
        above.plot(rows.x, first.visible(rows.msd_theory), **key.line(DASHED).style)
        above.plot(rows.x, positive(rows.msd_asymptotic), **key.line(DOTTED).style)
        for below in stack[1:]:
            curve(below, rows.x, windows[1].visible(_disagreement(rows)), key, position)
    for axes, label, shown in zip(stack, _AXIS_LABELS, windows, strict=False):
        log_axis(axes, "y", label, shown.values)
        if not axes.lines:
            axes.set_axis_off()
    first.across.draw(stack, first.extent)
