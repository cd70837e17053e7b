"""One quantity over the run: a study's main figure, on the axes that `plot` chooses."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, band, curve, log_axis
from ratebench.report.figures.chart import DASHED, DOTTED, GREY, Chart, LegendKey
from ratebench.report.figures.scores import error_limits, score_axis
from ratebench.report.words import listing, named, number, part_shown, sentences, when
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report import leaders
from ratebench.studies.diffusion.report.figures.across import Across, chosen, usual
from ratebench.studies.diffusion.report.figures.own_optima import decibels
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import Sweep
from ratebench.studies.diffusion.report.targets import score_to_reach

LEARNING_CURVES = "Learning curves"
"""The heading on the first screen of curves that are not set beside theory."""
THEORIES = {"risk": "theory_finite", "risk_of_mean": "risk_of_mean_theory", "msd": "msd_theory"}
_PANELS, _CURVES = 6, 7


@dataclass(frozen=True)
class _View:
    """What the panels of one figure share."""

    sweep: Sweep
    column: str
    """The column of curves.csv that goes up."""
    shown: Window
    target: float


def main_quantity(sweep: Sweep) -> str:
    return sweep.plot.get("y") or _usual_quantity(sweep)


def _usual_quantity(sweep: Sweep) -> str:
    is_scored = sweep.is_federated and sweep.classifies
    return (
        "test_score" if is_scored or (sweep.aims_at_target and sweep.target_score > 0) else "risk"
    )


def main_figure(sweep: Sweep) -> tuple[Chart | None, list[str]]:
    """The figure that opens the section, with notes on what `plot` asks for in vain."""
    if not (sweep.is_federated or sweep.recommends or any(sweep.plot.values())):
        return None, []
    y, by_default, across = main_quantity(sweep), _usual_quantity(sweep), chosen(sweep)
    if chart := progress(sweep, y, across):
        return chart, []
    if not any(sweep.plot.values()):
        return progress(sweep, "risk", across), []
    why = "no run with a result has both"
    if y == "msd_db" and not sweep.cells.has_optimum.any():
        why = "the problem has no optimum to deviate from"
    note = f"The figure of `{y}` against {across.unit}s cannot be drawn, as {why}."
    return progress(sweep, by_default, across) or progress(sweep, by_default, usual(sweep)), [note]


def progress(sweep: Sweep, y: str, across: Across) -> Chart | None:
    """The chart of one of the quantities that `plot.y` names, if any run has it."""
    column = y.removesuffix("_db")
    if column not in sweep.cells:
        return None
    stable = sweep.cells[sweep.cells.stable]
    valued = sweep.scored if y == "test_score" else stable[stable[column] > 0]
    if (placed := across.placed(sweep, valued)).empty:
        return None
    groups = panel_groups(placed, _PANELS, _CURVES)
    cells = pd.concat(groups)
    curves = [across.curve(sweep, cell) for cell in cells.itertuples()]
    rows = pd.concat(curves, ignore_index=True)
    target = {"test_score": sweep.target_score, "risk": sweep.target}.get(y, np.nan)
    if y == "test_score":
        shown = _score_window(sweep, across, rows, cells, target)
    else:
        shown = window(curves, column, across=across)
        target = target if shown.values[0] < target < shown.values[1] else np.nan
    name = leaders.quantity(sweep, column)
    ends = [f"{column}_{end}" for end in ("low", "high") if f"{column}_low" in rows]
    theory = [THEORIES[column]] if column in THEORIES else []
    keys = sweep.legend(cells) + [FINITE_LINE] * bool(rows[theory].notna().any(axis=None))
    lacking = listing([named(label) for label in stable.drop(valued.index).problem.unique()])
    return Chart(
        y,
        _question(sweep, placed, column),
        leaders.answer(sweep, placed, column, across),
        sentences(
            _meaning(sweep, column, cells),
            sweep.means("bands" if rows[ends].notna().any(axis=None) else ""),
            sweep.estimates(cells) if column != "msd" else "",
            when(
                column != "risk" and not rows.is_at_round_end.all(),
                "A checkpoint between two rounds is drawn at the earlier one.",
            ),
            shown.note,
            across.note(sweep, valued),
            when(not sweep.cells.stable.all(), "Runs with no result are not drawn."),
            when(
                stable.problem.nunique() > valued.problem.nunique(),
                f"Not drawn, as they have no {name}: {lacking}.",
            ),
            part_shown(len(cells), len(placed), "curves"),
        ),
        setting_panels(groups, partial(_draw, _View(sweep, column, shown, target))),
        keys + [_target_key(sweep, column, target)] * bool(target > 0),
        rows[
            list(dict.fromkeys([*KEY, "iteration", across.column, column, *ends, *theory]))
        ].assign(estimated=rows.estimated),
        table="rounds_to_target" if y == "test_score" and target > 0 else "summary",
    )


def _question(sweep: Sweep, cells: pd.DataFrame, column: str) -> str:
    name, is_score = leaders.quantity(sweep, column), column == "test_score"
    if cells.strategy.nunique() > 1 and sweep.aims_at_target:
        return "Which strategy reaches the target first?"
    if cells.strategy.nunique() > 1:
        return f"Which strategy reaches the {leaders.best_end(sweep, column)} {name}?"
    return (
        "How well do the nodes predict held-out rows?"
        if is_score
        else f"How fast does the {name} fall?"
    )


def _meaning(sweep: Sweep, column: str, cells: pd.DataFrame) -> str:
    whose = "each node's own model, averaged over nodes"
    if cells.has_rounds.any():
        whose = "the server's model" + when(not cells.has_rounds.all(), f", or else of {whose}")
    return {
        "test_score": f"The score on the held-out rows of {whose}.",
        "risk": f"The {sweep.full_risk} of {whose}.",
        "risk_of_mean": f"The {sweep.full_risk} of the plain mean of the nodes' models.",
        "msd": f"The squared distance from the optimum of {whose}.",
    }[column]


def _score_window(
    sweep: Sweep, across: Across, rows: pd.DataFrame, cells: pd.DataFrame, target: float
) -> Window:
    if sweep.measure.rises:
        levels = pd.concat([rows.test_score, cells.test_score_high, pd.Series([target])])
        spare = 0.05 * (levels.max() - levels.min()) or 0.05
        limits = max(levels.min() - spare, 0), min(levels.max() + spare, 1)
    else:
        limits = error_limits(rows.test_score, cells.test_score, [target])
    note = when(rows.test_score.max() > limits[1], "Larger early errors are cut off.")
    return Window(across.limits(rows.x), limits, note, across)


def _target_key(sweep: Sweep, column: str, target: float) -> LegendKey:
    level = score_to_reach(sweep) if column == "test_score" else number(target)
    return LegendKey(f"target, {level}", GREY, DOTTED)


def _draw(view: _View, cells: pd.DataFrame, axes: Axes) -> None:
    sweep, column, shown = view.sweep, view.column, view.shown

    def visible(values: pd.Series) -> pd.Series:
        if column == "test_score":
            return values.clip(upper=100 * shown.values[1])
        return decibels(shown.visible(values)) if column == "msd" else shown.visible(values)

    if view.target > 0:
        axes.axhline(view.target, **_target_key(sweep, column, view.target).style)
    for position, cell in enumerate(cells.itertuples()):
        rows, key = shown.across.curve(sweep, cell), sweep.keys[cell.strategy]
        values = visible(rows[column])
        if f"{column}_low" in rows:
            high = rows[f"{column}_high"].where(values.notna())
            band(axes, rows.x, rows[f"{column}_low"], high, key)
        curve(axes, rows.x, values, key, position)
        if column in THEORIES:
            axes.plot(rows.x, visible(rows[THEORIES[column]]), **key.line(DASHED).style, zorder=3)
    shown.across.draw([axes], shown.extent)
    _label(view, axes, shown.values)


def _label(view: _View, axes: Axes, limits: AxisLimits) -> None:
    if view.column == "test_score":
        score_axis(axes, view.sweep.measure, limits)
    elif view.column == "msd":
        axes.set(ylabel="mean square deviation (dB)", ylim=decibels(np.array(limits)))
    else:
        whose = when(view.column == "risk_of_mean", " of the mean model")
        log_axis(axes, "y", view.sweep.full_risk + whose, limits)
