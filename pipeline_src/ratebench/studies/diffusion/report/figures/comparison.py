"""Strategies side by side at the horizon: a ranking for a few settings, a heat map for many."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from ratebench.report.figures.axes import (
    SMALLEST,
    AxisLimits,
    batches,
    draw_estimate,
    heat_map,
    log_axis,
    log_limits,
    name_rows,
    positive,
    remark,
    rows_height,
)
from ratebench.report.figures.chart import INK, Chart, Panel
from ratebench.report.ratios import with_interval
from ratebench.report.words import (
    capital,
    named,
    number,
    part_shown,
    sentences,
    shortened,
    span,
    when,
)
from ratebench.studies.diffusion.axes import AXES, KEY, SETTING
from ratebench.studies.diffusion.report import leaders
from ratebench.studies.diffusion.report.figures.panels import setting_panels
from ratebench.studies.diffusion.report.figures.rates import draw_theory_marks, theory_marks
from ratebench.studies.diffusion.report.sweep import Sweep

_COLUMNS = [*KEY, "status", "risk", "risk_low", "risk_high", "theory_finite", "theory_asymptotic"]
QUESTION = "Which strategy ends with the least error?"
_ROWS, _WIDE, _PANELS = 25, 10, 9
_SCALE_END = 30


def comparison(sweep: Sweep) -> Chart | None:
    cells = sweep.cells
    if len(cells) < 2 or not (cells.stable & (cells.risk > 0)).any():
        return None
    few = cells.setting.nunique() <= 3 and cells.strategy.nunique() > 1
    return _ranking(sweep) if few else _heat_maps(sweep)


def _ranking(sweep: Sweep) -> Chart:
    ranked = [cells.sort_values("rank", kind="stable") for cells in sweep.settings()]
    groups = [
        cells.iloc[list(rows)]
        for cells in ranked
        for rows in batches(range(min(len(cells), _ROWS * (_PANELS // len(ranked)))), _ROWS)
    ]
    shown = pd.concat(groups)
    stable = shown[shown.stable]
    theory = positive(stable.theory_asymptotic).clip(stable.risk / 30, stable.risk * 30)
    ends = stable[["risk_low", "risk_high"]].clip(stable.risk / 30, stable.risk * 30, axis=0)
    limits = log_limits(stable.risk, ends.stack(), theory)
    return Chart(
        "comparison",
        QUESTION,
        leaders.overall(sweep, sweep.cells[sweep.cells.stable]),
        sentences(
            f"{capital(sweep.full_risk)} {sweep.final}, lowest first.",
            sweep.means("bars"),
            when(
                sweep.seeds > 1,
                "Strategies share their draws, so a difference can be real where bars overlap.",
            ),
            part_shown(len(shown), len(sweep.cells), "results"),
        ),
        setting_panels(groups, partial(_draw_ranking, sweep, limits)),
        theory_marks(sweep, stable.theory_asymptotic, stable.theory_finite),
        sweep.cells[_COLUMNS],
        rows_height(max(map(len, groups))),
        table="summary",
    )


def _draw_ranking(sweep: Sweep, limits: AxisLimits, cells: pd.DataFrame, axes: Axes) -> None:
    theories = (cells.theory_asymptotic, cells.theory_finite)
    draw_theory_marks(sweep, axes, *(positive(each.where(cells.stable)) for each in theories))
    for row, cell in enumerate(cells.itertuples()):
        if cell.stable and cell.risk > 0:
            values = (cell.risk, cell.risk_low, cell.risk_high)
            draw_estimate(axes, row, values, sweep.keys[cell.strategy])
        else:
            remark(axes, row, f"ends at {number(cell.risk, 2)}" if cell.stable else cell.status)
    name_rows(axes, list(cells.strategy), "strategy")
    log_axis(axes, "x", sweep.full_risk, limits)


def _spread(sweep: Sweep) -> str:
    """The sentences on the most that each axis changes the risk, with the others held fixed."""
    cells = sweep.cells[sweep.cells.stable & (sweep.cells.risk > sweep.cells.risk_floor)]
    # Working alone is the worst by far, and would hide the differences between the others.
    among = cells[cells.cooperates]
    parts = []
    for axis, noun in ((each.column, each.noun) for each in AXES):
        if among[axis].nunique() > 1:
            risks = among.groupby(["has_optimum", *(other for other in KEY if other != axis)]).risk
            widest = (risks.max() / risks.min()).idxmax()
            high, low = (among.loc[pick[widest]] for pick in (risks.idxmax(), risks.idxmin()))
            if high.risk > low.risk:
                pair = f" times, from {named(low[axis])} to {named(high[axis])}"
                factor = with_interval(sweep.ratio(high, low), pair)
                parts.append(f"With the {noun}, the {sweep.risk} grows by up to {factor}.")
    if not parts:
        return f"The final {sweep.risk} is {span(sweep.cells.risk[sweep.cells.stable])}."
    return sentences(*parts, when(len(among) < len(cells), "This leaves out nodes alone."))


def _heat_maps(sweep: Sweep) -> Chart:
    cells = sweep.cells.assign(
        shown=sweep.cells.risk.clip(lower=sweep.cells.risk_floor + SMALLEST).where(
            sweep.cells.stable
        )
    )
    others = [axis for axis in sweep.axes if axis != "topology"]
    faceted = (
        len(sweep.axes) > 1 and cells.groupby(others).ngroups <= 4 and "topology" in sweep.axes
    )
    # Faults of the links are judged against the best that any links allow.
    conditions = [axis for axis in SETTING if axis != "links"]
    peers = conditions if cells.strategy.nunique() > 1 else ["strategy"]
    cells["ratio"] = cells.shown / cells.groupby(peers).shown.transform("min")
    blocks = []
    for labels, facet in cells.groupby(others, sort=False) if faceted else [((), cells)]:
        grid = facet.pivot(index="setting", columns="strategy", values="ratio")
        grid = grid[facet.strategy.unique()]
        grid.index = facet.groupby("setting")["topology" if faceted else "heading"].first()
        grid.index.name = "network" if faceted or sweep.axes == ["topology"] else "setting"
        grid = grid.T if grid.shape[1] > max(_WIDE, grid.shape[0]) else grid
        blocks += [
            (" · ".join(labels), grid.iloc[list(rows), list(columns)])
            for rows in batches(range(grid.shape[0]), _ROWS)
            for columns in batches(range(grid.shape[1]), _WIDE)
        ]
    shown = blocks[:_PANELS]
    longest = max(len(shortened(label, 18)) for _, grid in shown for label in grid.columns)
    scope = "on the same network with the same noise" if len(peers) > 1 else "in the study"
    return Chart(
        "comparison",
        "How does each strategy fare in each setting?",
        _spread(sweep),
        sentences(
            f"{capital(sweep.full_risk)} {sweep.final}, as a multiple of the lowest "
            f"{scope}. The lowest is framed, and the colour scale ends at {_SCALE_END}.",
            when(
                len(sweep.skipped) or not cells.stable.all(),
                "A cross marks a run that was skipped, or ended well above its start.",
            ),
            sweep.means(),
            part_shown(sum(grid.size for _, grid in shown), len(cells), "results"),
        ),
        [
            Panel(title, partial(_draw_grid, grid, f"{sweep.risk} ÷ the lowest"))
            for title, grid in shown
        ],
        [],
        cells[[*_COLUMNS, "ratio"]],
        (0.9 + 0.05 * longest + 0.25 * max(4, *(len(grid) for _, grid in shown)),),
        width=max(4.4, narrowest := 2.2 + 0.3 * max(grid.shape[1] for _, grid in shown)),
        narrowest=narrowest,
        table="summary",
    )


def _draw_grid(grid: pd.DataFrame, quantity: str, axes: Axes) -> None:
    heat_map(axes, grid, grid.map(_brief).to_numpy(), LogNorm(1, _SCALE_END), quantity)
    for row, column in np.argwhere(np.isclose(grid, 1, rtol=1e-9)):
        corner = (column + 0.03, row + 0.06)
        axes.add_patch(Rectangle(corner, 0.94, 0.88, linewidth=0.7, fill=False, edgecolor=INK))


def _brief(ratio: float) -> str:
    if np.isnan(ratio):
        return "×"
    return ">999" if ratio > 999 else f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}"
