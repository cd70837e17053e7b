"""Learning curves, with both theories over the simulation and their ratio beneath."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, band, curve, log_axis, log_limits, positive
from ratebench.report.figures.chart import DASH_DOT, DASHED, DOTTED, GREY, INK, Chart, LegendKey
from ratebench.report.ratios import Ratio, one_or_span
from ratebench.report.words import capital, count, part_shown, sentences, span, when
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures.across import usual
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    PanelCurves,
    keys_in_use,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.progress import LEARNING_CURVES
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import Sweep

RISKS = ["risk", "risk_low", "risk_high", "theory_finite", "theory_asymptotic"]
THEORIES = {"theory_finite": DASHED, "theory_asymptotic": DOTTED}
WITH_RATIO = (2.9, 1.25)
RATIO_READING = "Beneath: the simulation divided by each theory, where that ratio fits the panel."
_BEST_RATE = LegendKey("best rate over step sizes", GREY, DASH_DOT)
_PANELS = 6


def learning_curves(sweep: Sweep) -> Chart | None:
    across = usual(sweep)
    if (placed := across.placed(sweep, sweep.cells)).empty:
        return None
    groups = panel_groups(placed, _PANELS)
    # A panel with no run that has a result would lie wholly above the axes of the others.
    groups = [each for each in groups if each.stable.any()] or groups
    cells = pd.concat(groups)
    curves = [across.curve(sweep, cell) for cell in cells.itertuples()]
    columns = dict.fromkeys([*KEY, "iteration", across.column, *RISKS, "theory_best"])
    data = pd.concat(curves, ignore_index=True)[list(columns)]
    if positive(data.risk).isna().all():
        return None
    predicted = data[list(THEORIES)].notna().any(axis=None)
    # The best rate is one for each iteration, and rounds differ in their iterations.
    best = when((cells.averaged.any() or len(groups) <= 2) and not across.by_round, "theory_best")
    shown = window(curves, "risk", "theory_asymptotic", best, across)
    draw = partial(draw_risks, sweep, shown, ratio_limits(data, shown), best)
    keys = [*sweep.legend(cells), *theory_keys(sweep, data)]
    has_best = bool(best) and data[best].notna().any()
    return Chart(
        "curves",
        question(sweep),
        agreement(sweep, sweep.cells),
        sentences(
            f"{capital(sweep.full_risk)}, averaged over nodes.",
            sweep.means("bands"),
            sweep.estimates(cells),
            when(predicted, RATIO_READING),
            when(
                has_best,
                "The best rate, Tr(H⁻¹G)/(2i), is the limit that no step size improves on; "
                "each panel shows the lowest of its strategies.",
            ),
            shown.note,
            across.note(sweep, sweep.cells),
            part_shown(len(cells), len(placed), "curves"),
        ),
        setting_panels(groups, draw),
        keys + ([_BEST_RATE] if has_best else []),
        data,
        WITH_RATIO if predicted else (3.1,),
        table="summary",
        showcase="Predicted and measured risk" if predicted else LEARNING_CURVES,
    )


def question(sweep: Sweep) -> str:
    predicted = when(sweep.has_theory, ", and does theory predict it")
    return f"How fast does the {sweep.risk} fall{predicted}?"


def theory_keys(sweep: Sweep, data: pd.DataFrame) -> list[LegendKey]:
    limit = LegendKey(sweep.asymptote.removeprefix("the "), INK, DOTTED)
    return keys_in_use({FINITE_LINE: data.theory_finite, limit: data.theory_asymptotic})


def agreement(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The sentences that compare the final risk with each theory, over the cells that it covers."""
    stable = cells[cells.stable]
    if stable.empty:
        return f"Every run ended well above its start, so there is no final {sweep.risk} to give."
    exact = stable.risk <= stable.risk_floor
    finite, limit = (
        (stable.risk.mask(exact) / positive(stable[column])).dropna() for column in THEORIES
    )
    early = stable.finite_holds_from[finite.index].isna()
    compared = stable.loc[finite.index[~early]]
    bounded = compared.dropna(subset="risk_low")
    covered = bounded.theory_finite.between(bounded.risk_low, bounded.risk_high)
    transient, limits = stable.loc[finite.index[early]], stable.loc[limit.index]
    parts = [
        f"{start} is {one_or_span(_over(rows, column), f' times what {name} predicts')}."
        for start, rows, column, name in (
            (_whose(compared, cells), compared, "theory_finite", "the finite-time theory"),
            (
                "In the runs that their start still dominates, the risk",
                transient,
                "theory_finite",
                "the finite-time theory",
            ),
            (_whose(limits, cells), limits, "theory_asymptotic", sweep.asymptote),
        )
        if len(rows)
    ]
    unpredicted = stable.theory_finite.isna().sum()
    return sentences(
        *(parts[:1] or [f"The final {sweep.risk} is {span(stable.risk)}."]),
        when(
            len(bounded),
            f"The 95% interval holds that prediction for {covered.sum():,} of "
            f"{count(len(bounded), 'curve')}.",
        ),
        when(
            len(finite) and unpredicted,
            f"That theory does not cover {count(unpredicted, 'other curve')}.",
        ),
        *parts[1:],
        when(exact.any(), f"The risk of {count(exact.sum(), 'curve')} fell to rounding error."),
        when(
            (stable.regime[limit.index] == "slow").any(),
            "Where 2λμ < 1, Theorem 1's term leaves out the starting error, which fades no faster.",
        ),
        when(
            stable[list(THEORIES)].isna().all(axis=None),
            "Neither theory applies.",
        ),
    )


def _whose(covered: pd.DataFrame, cells: pd.DataFrame) -> str:
    return (
        "The final risk" if len(covered) == len(cells) else "For some of the curves, the final risk"
    )


def _over(cells: pd.DataFrame, theory: str) -> list[Ratio]:
    """Each risk over its prediction. That has no sampling error, so it divides the interval too."""
    return cells[["risk", "risk_low", "risk_high"]].div(cells[theory], axis=0).to_numpy().tolist()


def ratio_limits(data: pd.DataFrame, shown: Window) -> AxisLimits:
    """Limits for ratios: at least ½ to 2, and within reason wide enough for all but the start."""
    x = shown.across.column
    late = data[data[x] >= min(100, shown.extent[1] / 10)]
    late = late[(late.risk <= shown.values[1]) & ~(late.theory_finite > shown.values[1])]
    ratios = pd.concat([late.risk / positive(late[column]) for column in THEORIES])
    last = ratios[late[x][ratios.index].to_numpy() == late[x].max()]
    return log_limits([0.5, 2], ratios.clip(0.5, 12), last.clip(0.02, 50))


def draw_risks(
    sweep: Sweep,
    shown: Window,
    ratios: AxisLimits,
    best: str,
    cells: pd.DataFrame,
    axes: Axes,
    below: Axes | None = None,
) -> None:
    held = [
        (_visible(shown.across.curve(sweep, cell), shown), sweep.keys[cell.strategy])
        for cell in cells.itertuples()
    ]
    for position, (rows, key) in enumerate(held):
        band(axes, rows.x, rows.risk_low, rows.risk_high, key)
        curve(axes, rows.x, rows.risk, key, position)
        for column, dashes in THEORIES.items():
            axes.plot(rows.x, rows[column], **key.line(dashes).style, zorder=3)
    if best:
        lowest = pd.concat(rows for rows, _ in held).groupby("iteration")[best].min()
        axes.plot(lowest.index, positive(lowest), **_BEST_RATE.style)
    log_axis(axes, "y", sweep.full_risk, shown.values)
    if below:
        _draw_ratios(below, held, ratios)
    shown.across.draw(list(filter(None, [axes, below])), shown.extent)


def _visible(rows: pd.DataFrame, shown: Window) -> pd.DataFrame:
    risk = shown.visible(rows.risk)
    return rows.assign(
        risk=risk,
        risk_high=rows.risk_high.where(risk.notna()),
        theory_finite=shown.visible(rows.theory_finite),
        theory_asymptotic=positive(rows.theory_asymptotic),
    )


def _draw_ratios(axes: Axes, held: PanelCurves, limits: AxisLimits) -> None:
    ratios = pd.concat(rows.risk / rows[column] for rows, _ in held for column in THEORIES)
    if not ratios.between(*limits).any():
        axes.set_axis_off()
        return
    axes.axhline(1, color=INK, linewidth=0.7)
    for rows, key in held:
        finite = rows.theory_finite
        band(axes, rows.x, rows.risk_low / finite, rows.risk_high / finite, key)
        for column, dashes in THEORIES.items():
            style = key.line(dashes).styled(color=key.colour, linewidth=1.3)
            axes.plot(rows.x, positive(rows.risk / rows[column]), **style)
    steps = (0.5, 1, 2, 4) if limits[1] / limits[0] < 15 else (0.03, 0.1, 0.3, 1, 3, 10, 30)
    ticks = [tick for tick in steps if limits[0] < tick < limits[1]]
    log_axis(axes, "y", "risk ÷ theory", limits, ticks if len(ticks) < 6 else [0.1, 1, 10])
