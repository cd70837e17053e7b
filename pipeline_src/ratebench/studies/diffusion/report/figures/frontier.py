"""The best risk that each strategy reaches, against the budget."""

from fractions import Fraction
from functools import partial
from itertools import groupby

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    AxisLimits,
    log_axis,
    log_limits,
    nested,
    positive,
    side_by_side,
    thinned,
)
from ratebench.report.figures.chart import DASHED, DOTTED, GREY, INK, Chart, LegendKey
from ratebench.report.words import listing, named, number, part_shown, sentences, when
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures.panels import setting_panels
from ratebench.studies.diffusion.report.sweep import Sweep

_BUDGET = LegendKey("the budget", GREY, DOTTED)
_EXPECTED = LegendKey("predicted by the search", INK, DASHED, "o", hollow=True)
_CONFIRMED = LegendKey("on the reported seeds", INK, None, "o")
_PANELS, _CURVES = 6, 7
_CLOSE = 1.1
"""Estimates within this factor of the lowest are named with it."""


def frontier(sweep: Sweep) -> Chart | None:
    stable = sweep.cells[sweep.cells.stable]
    if "frontier" not in sweep.tables or stable.empty:
        return None
    data = sweep.tables["frontier"].merge(stable[[*KEY, "setting"]])
    data = data[positive(data.risk).notna()]
    if data.empty:
        return None
    unit, scale = next(iter(sweep.limits.items())) if len(sweep.limits) == 1 else ("", 1.0)
    data = data.assign(budget=scale * data.multiple)
    settings = [
        cells
        for _, cells in stable.groupby("setting")
        if cells.setting.iloc[0] in set(data.setting)
    ]
    groups = [_nearest_to_the_best(cells, data) for cells in thinned(settings, _PANELS)]
    shown = pd.concat(groups)
    drawn = data.merge(shown[KEY])
    limits = log_limits(drawn.budget), log_limits(drawn.risk, shown.risk)
    label = f"budget in {unit}" if unit else "multiple of the budget"
    ways = sorted(set(drawn.judged_by), reverse=True)
    return Chart(
        "frontier",
        "Would another budget change the answer?",
        _answer(sweep, data[data.setting == data.setting.min()], unit, groups[0].place.iloc[0]),
        sentences(
            f"The lowest {sweep.full_risk} that each strategy is predicted to reach within each "
            f"budget, by {listing(ways)}.",
            when(shown.chosen_for.ne("").any(), "Its design is chosen anew for each."),
            f"A line levels off where the {sweep.config['iterations']:,} iterations end first.",
            when((shown.weights == "tuned").any(), "Tuned weights have only the study's budget."),
            sweep.means("bars"),
            "Filled points are shifted a little sideways, so that none hides another.",
            part_shown(len(shown), len(stable), "strategies"),
        ),
        setting_panels(groups, partial(_draw, sweep, data, scale, label, limits)),
        [*sweep.legend(shown), _EXPECTED, _CONFIRMED, _BUDGET],
        data.drop(columns="setting"),
        showcase="What to deploy",
    )


def _nearest_to_the_best(cells: pd.DataFrame, data: pd.DataFrame) -> pd.DataFrame:
    """A setting's baseline, and the strategies that come nearest to the best within any budget."""
    rows = data[data.setting == cells.setting.iloc[0]]
    behind = (
        (rows.risk / rows.groupby("multiple").risk.transform("min")).groupby(rows.strategy).min()
    )
    order = cells.strategy.map(behind).fillna(cells.risk / cells.risk.min())
    return cells.loc[
        order.mask(cells.strategy == cells.baseline, 0).nsmallest(_CURVES).index.sort_values()
    ]


def _answer(sweep: Sweep, rows: pd.DataFrame, unit: str, place: str) -> str:
    leaders = {
        budget: tuple(each.strategy[each.risk <= _CLOSE * each.risk.min()])
        for budget, each in rows.groupby("budget")
    }
    parts = []
    for names, run in groupby(leaders, key=leaders.__getitem__):
        first, *later = (number(each) if unit else str(Fraction(each)) for each in run)
        where = f"From {first} to {later[-1]}" if later else f"At {first}"
        who = " or ".join(map(named, names[:3])) + when(names[3:], " among others")
        parts.append(f"{where} {unit or 'times the budget'}, {who} is predicted to end lowest.")
    return sentences(*parts, when(sweep.swept, f"This is on {place}."))


def _draw(
    sweep: Sweep,
    data: pd.DataFrame,
    budget: float,
    label: str,
    limits: tuple[AxisLimits, AxisLimits],
    cells: pd.DataFrame,
    axes: Axes,
) -> None:
    axes.axvline(budget, **_BUDGET.style)
    for position, cell in enumerate(cells.itertuples()):
        rows = data[(data.setting == cell.setting) & (data.strategy == cell.strategy)]
        key = sweep.keys[cell.strategy]
        look = key.styled(linestyle=(0, DASHED), linewidth=1.1, markerfacecolor="white")
        shifted = side_by_side(axes, position, len(cells))
        look["markersize"] = nested(position, len(cells))
        axes.plot(rows.budget, rows.risk, **look)
        ends = [cell.risk_low, cell.risk_high]
        axes.plot([budget, budget], ends, color=key.colour, zorder=3, transform=shifted)
        axes.plot(budget, cell.risk, **key.points().style, zorder=4, transform=shifted)
    log_axis(axes, "x", label, limits[0])
    log_axis(axes, "y", f"best {sweep.full_risk}", limits[1])
