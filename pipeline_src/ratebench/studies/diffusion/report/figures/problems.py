"""Final risks across the problems of a study."""

from functools import partial
from itertools import takewhile
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import SHIFTED, AxisLimits, log_axis, log_limits, thinned
from ratebench.report.figures.chart import Chart, Panel
from ratebench.report.ratios import with_interval
from ratebench.report.words import listing, named, part_shown, sentences, shortened, unpadded, when
from ratebench.studies.diffusion.axes import KEY, SETTING
from ratebench.studies.diffusion.report import leaders
from ratebench.studies.diffusion.report.figures.panels import FINITE_LINE, draw_points, keys_in_use
from ratebench.studies.diffusion.report.sweep import Sweep

_QUANTITIES = {"heterogeneity": "heterogeneity, ζ²", "drift": "drift"}
_RISKS = ["risk", "risk_low", "risk_high", "theory_finite"]


def across_problems(sweep: Sweep) -> Chart | None:
    stable = sweep.cells[sweep.cells.stable & (sweep.cells.risk > 0)]
    # A training loss is no multiple of an excess risk.
    stable = stable[stable.has_optimum == stable.has_optimum.any()]
    if stable.problem.nunique() < 2:
        return None
    others = [axis for axis in SETTING if axis != "problem"]
    groups = thinned([rows for _, rows in stable.groupby(others, sort=False)], 6)
    first, strategies = groups[0], thinned(list(stable.strategy.unique()), 8)
    groups = [rows[rows.strategy.isin(strategies)] for rows in groups]
    cells = pd.concat(groups)
    draw = partial(_draw, sweep, log_limits(cells.risk, cells.risk_high.clip(upper=3 * cells.risk)))
    theory = keys_in_use({FINITE_LINE: cells.theory_finite})
    titles = [axis for axis in sweep.swept if axis != "problem"]
    correction = _correction(sweep, first)
    winner = leaders.overall(sweep, first) if first.strategy.nunique() > 1 else ""
    return Chart(
        "problems",
        "From what heterogeneity does bias correction win?"
        if correction
        else "How does each strategy fare as the problem changes?",
        sentences(
            correction or sentences(winner, _growth(sweep, first)),
            when(titles, f"This is on {listing([named(first[axis].iloc[0]) for axis in titles])}."),
        ),
        sentences(
            f"The final {sweep.full_risk}.",
            when((cells.mu_chosen_by != "").all(), "Each point has its own best step."),
            when(
                _quantity(groups[0]) == "heterogeneity",
                "ζ² is the mean square of the nodes' gradients at the optimum.",
            ),
            sweep.means("bars"),
            when(len(strategies) > 1, SHIFTED),
            part_shown(len(cells), len(sweep.cells), "results"),
        ),
        [Panel(" · ".join(rows[titles].iloc[0]), partial(draw, rows)) for rows in groups],
        [*(key.points() for key in sweep.legend(cells)), *theory],
        sweep.cells[[*KEY, *_QUANTITIES, "mu", *_RISKS]],
        table="ratios" if len(strategies) > 1 else "summary",
    )


def _quantity(cells: pd.DataFrame) -> str:
    """The column that tells the problems apart on a log axis, if one does."""
    problems = cells.drop_duplicates("problem")
    for name in _QUANTITIES:
        if problems[name].is_unique and problems[name].max() > 2 * problems[name].min() > 0:
            return name
    return ""


def _correction(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The sentences on where the best strategy with bias correction beats the best without."""
    gains = {}
    for level, rows in cells[cells.uses_links].sort_values("rank").groupby("heterogeneity"):
        sides = [list(rows[rows.corrects_bias == each].itertuples()) for each in (False, True)]
        if all(sides):
            gains[float(cast(float, level))] = sweep.ratio(sides[0][0], sides[1][0])
    if len(gains) < 2 or _quantity(cells) != "heterogeneity":
        return ""
    tried = sweep.cells.merge(cells[[axis for axis in SETTING if axis != "problem"]].head(1))
    if set(tried.heterogeneity) - set(gains):  # A level with no result may hide a loss.
        return ""
    winning = list(takewhile(lambda level: gains[level][1] > 1, reversed(gains)))
    if not winning:
        level, gain = list(gains.items())[-1]
        return (
            f"Bias correction does not clearly win at the largest heterogeneity tried, "
            f"ζ² = {unpadded(level, 2)}. It divides the risk there by {with_interval(gain)}."
        )
    best = max(winning, key=lambda level: gains[level][0])
    below = [level for level in gains if level not in winning]
    return sentences(
        f"Bias correction wins from ζ² = {unpadded(winning[-1], 2)} up, among the levels tried.",
        f"At ζ² = {unpadded(best, 2)} it divides the risk by {with_interval(gains[best])}.",
        *(
            f"At ζ² = {unpadded(level, 2)} it "
            f"{'loses' if gains[level][2] < 1 else 'makes no clear difference'}."
            for level in below[-1:]
        ),
    )


def _growth(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The sentence on the strategy whose risk changes most from the first problem to the last."""
    ordered = cells.sort_values(name, kind="stable") if (name := _quantity(cells)) else cells
    first, last = ordered.problem.iloc[[0, -1]]
    measurable = cells[cells.risk > cells.risk_floor]
    before, after = (
        {cell.strategy: cell for cell in measurable[measurable.problem == label].itertuples()}
        for label in (first, last)
    )
    growth = {label: sweep.ratio(after[label], before[label]) for label in after if label in before}
    if not growth:
        return (
            f"No strategy is stable, with a {sweep.risk} above rounding error, on both "
            f"{named(first)} and {named(last)}."
        )
    label = max(growth, key=lambda label: abs(np.log(growth[label][0])))
    return (
        f"From {named(first)} to {named(last)}, the {sweep.risk} of {named(label)} "
        f"{when(len(growth) > 1, 'changes most: it ')}is multiplied by "
        f"{with_interval(growth[label])}."
    )


def _draw(sweep: Sweep, limits: AxisLimits, cells: pd.DataFrame, axes: Axes) -> None:
    name, labels = _quantity(cells), list(cells.problem.unique())
    cells = cells.assign(x=cells[name] if name else cells.problem.map(labels.index))
    draw_points(sweep, axes, cells.sort_values("x"), "x", "risk", "theory_finite")
    if name:
        log_axis(axes, "x", _QUANTITIES[name], log_limits(cells.x))
    else:
        ticks = thinned(range(len(labels)), 5)
        axes.set_xticks(ticks, [shortened(labels[tick], 48 // len(ticks)) for tick in ticks])
        axes.set(xlabel="problem", xlim=(-0.4, len(labels) - 0.6))
    log_axis(axes, "y", sweep.full_risk, limits)
