"""Strategies side by side at the horizon: a ranking for a few settings, a heat map for many."""

from functools import partial

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    Limits,
    batches,
    estimate,
    log_axis,
    log_limits,
    name_rows,
    positive,
    remark,
    rows_height,
    thinned,
)
from ratebench.report.figures.chart import INK, Chart, Panel
from ratebench.report.figures.rates import draw_theory_marks, theory_marks
from ratebench.report.sweep import KEY, WITHOUT_LINKS, Sweep, part_shown
from ratebench.report.words import named, number, sentences, shortened, span, when, whole

_COLUMNS = [*KEY, "status", "risk", "risk_low", "risk_high", "theory_finite", "theory_asymptotic"]
_ROWS, _WIDE, _PANELS = 25, 10, 9
_DARKEST = 30


def comparison(sweep: Sweep) -> list[Chart]:
    cells = sweep.cells
    if len(cells) < 2 or not cells.stable.any():
        return []
    few = cells.setting.nunique() <= 3 and cells.strategy.nunique() > 1
    return [_ranking(sweep) if few else _heat_map(sweep)]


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
    limits = log_limits(stable.risk, stable.risk_low, stable.risk_high, theory)
    return Chart(
        "comparison",
        "Which strategy ends lowest?",
        _spread(sweep),
        sentences(
            f"Excess risk at iteration {whole(sweep.horizon)}, lowest first.",
            sweep.means("bars"),
            when(
                sweep.seeds > 1,
                "Strategies share their random draws, so a difference can be real where bars overlap.",
            ),
            part_shown(len(shown), len(sweep.cells), "results"),
        ),
        [Panel(rows.place.iloc[0], partial(_draw_ranking, sweep, rows, limits)) for rows in groups],
        theory_marks(sweep, stable.theory_asymptotic, stable.theory_finite),
        sweep.cells[_COLUMNS],
        rows_height(max(map(len, groups))),
    )


def _draw_ranking(sweep: Sweep, cells: pd.DataFrame, limits: Limits, axes: Axes) -> None:
    theories = (cells.theory_asymptotic, cells.theory_finite)
    draw_theory_marks(sweep, axes, *(positive(each.where(cells.stable)) for each in theories))
    for row, cell in enumerate(cells.itertuples()):
        if cell.stable:
            values = np.maximum([cell.risk, cell.risk_low, cell.risk_high], limits[0])
            estimate(axes, row, list(values), sweep.keys[cell.strategy])
        else:
            remark(
                axes, row, f"grew to {number(cell.risk, 2)}" if cell.status == "ok" else "diverged"
            )
    name_rows(axes, list(cells.strategy))
    log_axis(axes, "x", "excess risk", limits)


def _spread(sweep: Sweep) -> str:
    """For each axis of the sweep, the most that it changes the risk with the others held fixed."""
    cells = sweep.cells[sweep.cells.stable & (sweep.cells.risk > 0)]
    nouns = {"strategy": "strategy", "topology": "network", "noise": "noise", "links": "links"}
    parts = []
    for axis, noun in nouns.items():
        # Working alone is the worst by far, and would hide the differences between the others.
        among = cells[cells.kind != "noncooperative"]
        if among[axis].nunique() > 1:
            risks = among.groupby([other for other in KEY if other != axis]).risk
            widest = (risks.max() / risks.min()).idxmax()
            high, low = (among.loc[pick[widest]] for pick in (risks.idxmax(), risks.idxmin()))
            if high.risk > low.risk:
                pair = f"{named(high[axis])} against {named(low[axis])}"
                parts.append(f"{noun} by up to {number(high.risk / low.risk)} times ({pair})")
    if not parts:
        return f"The final risk is {span(sweep.cells.risk[sweep.cells.stable])}."
    return f"Where nodes cooperate, the risk changes with the {'; with the '.join(parts)}."


def _heat_map(sweep: Sweep) -> Chart:
    cells = sweep.cells.assign(shown=positive(sweep.cells.risk).where(sweep.cells.stable))
    others = [axis for axis in sweep.axes if axis != "topology"]
    faceted = (
        len(sweep.axes) > 1 and cells.groupby(others).ngroups <= 4 and "topology" in sweep.axes
    )
    # Faults of the links are judged against the best that any links allow.
    peers = ["topology", "noise"] if cells.strategy.nunique() > 1 else ["strategy"]
    cells["ratio"] = cells.shown / cells.groupby(peers).shown.transform("min")
    blocks = []
    for labels, facet in cells.groupby(others, sort=False) if faceted else [((), cells)]:
        grid = facet.pivot(index="setting", columns="strategy", values="ratio")
        grid = grid[facet.strategy.unique()]
        grid.index = facet.groupby("setting")["topology" if faceted else "place"].first()
        grid = grid.T if grid.shape[1] > max(_WIDE, grid.shape[0]) else grid
        blocks += [
            (" · ".join(labels), grid.iloc[list(rows), list(columns)])
            for rows in batches(range(grid.shape[0]), _ROWS)
            for columns in batches(range(grid.shape[1]), _WIDE)
        ]
    shown = blocks[:_PANELS]
    longest = max(len(shortened(label, 20)) for _, grid in shown for label in grid.columns)
    scope = "on the same network with the same noise" if len(peers) > 1 else "in the study"
    return Chart(
        "comparison",
        "How does each strategy fare in each setting?",
        _spread(sweep),
        sentences(
            f"Excess risk at iteration {whole(sweep.horizon)}, as a multiple of the lowest {scope}: "
            "1 is best, and darker is worse.",
            when(not cells.stable.all(), "A cross marks a run that diverged or grew."),
            sweep.means(),
            "The summary table has the risks and their intervals.",
            part_shown(sum(grid.size for _, grid in shown), len(cells), "results"),
        ),
        [Panel(title, partial(_draw_heat_map, grid)) for title, grid in shown],
        [],
        cells[[*_COLUMNS, "ratio"]],
        (0.7 + 0.05 * longest + 0.25 * max(len(grid) for _, grid in shown),),
    )


def _draw_heat_map(grid: pd.DataFrame, axes: Axes) -> None:
    ratios = grid.to_numpy(dtype=float)
    darkness = np.log(ratios) / np.log(_DARKEST)
    colours = sns.light_palette("#14467d", as_cmap=True)
    axes.pcolormesh(darkness, cmap=colours, vmin=0, vmax=1, edgecolor="white", linewidth=0.8)
    for (row, column), ratio in np.ndenumerate(ratios):
        ink = "white" if darkness[row, column] > 0.55 else INK
        weight = "bold" if ratio == 1 else "normal"
        place = {"ha": "center", "va": "center", "size": 7.5}
        axes.text(column + 0.5, row + 0.5, _brief(ratio), color=ink, weight=weight, **place)
    columns = [shortened(label, 20) for label in grid.columns]
    slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    crowded = len(columns) * max(map(len, columns)) > 36
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **slanted if crowded else {})
    axes.set_yticks(np.arange(len(grid)) + 0.5, [shortened(label, 22) for label in grid.index])
    axes.invert_yaxis()
    axes.grid(False)
    sns.despine(ax=axes, left=True, bottom=True)


def _brief(ratio: float) -> str:
    if np.isnan(ratio):
        return "×"
    return ">999" if ratio > 999 else number(ratio, 2)


def mixing(sweep: Sweep) -> list[Chart]:
    """Drawn where there are enough networks to show a trend."""
    cells = sweep.cells[sweep.cells.stable & ~sweep.cells.kind.isin(WITHOUT_LINKS)]
    cells = cells.assign(ratio=positive(cells.risk / positive(cells.theory_asymptotic)))
    cells = cells[cells.ratio.notna() & (cells.spectral_gap > 0)]
    if cells.topology.nunique() < 4:
        return []
    data = cells[[*KEY, "spectral_gap", "ratio", "theorem_holds_from"]]
    cells = cells[cells.strategy.isin(thinned(list(cells.strategy.unique()), 9))]
    slow, fast = (cells.loc[pick] for pick in (cells.ratio.idxmax(), cells.spectral_gap.idxmax()))
    return [
        Chart(
            "mixing",
            "Does the network matter by this iteration?",
            f"The risk is at most {number(slow.ratio)} times the limit that {sweep.asymptote} "
            f"gives for any network: {named(slow.strategy)} on {named(slow.place)}, with a "
            f"spectral gap of {number(slow.spectral_gap, 2)}. At the widest gap, "
            f"{number(fast.spectral_gap, 2)}, it is {number(fast.ratio)} times.",
            sentences(
                f"One point for each strategy and setting, at iteration {whole(sweep.horizon)}. "
                "The smaller the spectral gap of the weights, the more slowly estimates mix.",
                sweep.means(),
                part_shown(len(cells), len(data), "points"),
            ),
            [Panel("", partial(_draw_mixing, sweep, cells))],
            [key.points() for key in sweep.legend(cells)],
            data,
        )
    ]


def _draw_mixing(sweep: Sweep, cells: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(1, color=INK, linewidth=0.7)
    for strategy, rows in cells.groupby("strategy", sort=False):
        key = sweep.keys[strategy]
        look = {"color": key.colour, "marker": key.marker, "s": 26, "linewidth": 0.4}
        sns.scatterplot(x=rows.spectral_gap, y=rows.ratio, ax=axes, **look)
    log_axis(axes, "x", "spectral gap", log_limits(cells.spectral_gap))
    log_axis(axes, "y", f"simulated ÷ {sweep.asymptote}", log_limits(cells.ratio, [0.8, 1.25]))
