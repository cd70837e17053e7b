"""Learning curves, with both theories over the simulation and their ratio beneath."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, band, curve, log_axis, log_limits, positive
from ratebench.report.figures.chart import DASH_DOT, DASHED, DOTTED, GREY, INK, Chart, LegendKey
from ratebench.report.ratios import Ratio, extremes
from ratebench.report.words import count, part_shown, sentences, span, when
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    PanelCurves,
    keys_in_use,
    panel_curves,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.sweep import Sweep

RISKS = ["risk", "risk_low", "risk_high", "theory_finite", "theory_asymptotic"]
THEORIES = {"theory_finite": DASHED, "theory_asymptotic": DOTTED}
WITH_RATIO = (2.9, 1.25)
RATIO_READING = "Beneath: the simulation divided by each theory, where that ratio fits the panel."
_BEST_RATE = LegendKey("best rate over step sizes", GREY, DASH_DOT)
_PANELS = 6


def learning_curves(sweep: Sweep) -> Chart | None:
    groups = panel_groups(sweep.cells, _PANELS)
    cells = pd.concat(groups)
    data = sweep.curves(cells, [*RISKS, "theory_best"])
    if positive(data.risk).isna().all():
        return None
    predicted = data[list(THEORIES)].notna().any(axis=None)
    best = "theory_best" if cells.averaged.any() or len(groups) <= 2 else ""
    shown = window(sweep.each_curve(cells), "risk", "theory_asymptotic", best)
    draw = partial(draw_risks, sweep, shown, ratio_limits(data, shown), best)
    keys = [*sweep.legend(cells), *theory_keys(sweep, data)]
    has_best = bool(best) and data[best].notna().any()
    return Chart(
        "curves",
        "How fast does the risk fall, and does theory predict it?",
        agreement(sweep, sweep.cells),
        sentences(
            "Excess risk, averaged over nodes.",
            sweep.means("bands"),
            when(predicted, RATIO_READING),
            when(
                has_best,
                "The best rate, Tr(H⁻¹G)/(2i), is the limit that no step size improves on; "
                "each panel shows the lowest of its strategies.",
            ),
            shown.note,
            part_shown(len(cells), len(sweep.cells), "curves"),
        ),
        setting_panels(groups, draw),
        keys + ([_BEST_RATE] if has_best else []),
        data,
        WITH_RATIO if predicted else (3.1,),
        showcase="Predicted and measured risk",
    )


def theory_keys(sweep: Sweep, data: pd.DataFrame) -> list[LegendKey]:
    limit = LegendKey(sweep.asymptote.removeprefix("the "), INK, DOTTED)
    return keys_in_use({FINITE_LINE: data.theory_finite, limit: data.theory_asymptotic})


def agreement(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The sentences that compare the final risk with each theory, over the cells that it covers."""
    stable = cells[cells.stable]
    if stable.empty:
        return (
            "Every run ended well above its start, so there is no final risk to set beside theory."
        )
    exact = stable.risk <= stable.risk_floor
    finite, limit = (
        (stable.risk.mask(exact) / positive(stable[column])).dropna() for column in THEORIES
    )
    early = stable.finite_holds_from[finite.index].isna()
    compared = stable.loc[finite.index[~early]]
    bounded = compared.dropna(subset="risk_low")
    covered = bounded.theory_finite.between(bounded.risk_low, bounded.risk_high)
    parts = [
        f"{extremes(ratios)} times what {name} predicts"
        + when(len(ratios) < len(cells), f", for {len(ratios)} of {len(cells)} curves")
        for ratios, name in (
            (_over(compared, "theory_finite"), "the finite-time theory"),
            (_over(stable.loc[limit.index], "theory_asymptotic"), sweep.asymptote),
        )
        if ratios
    ]
    transient = _over(stable.loc[finite.index[early]], "theory_finite")
    return sentences(
        f"At {sweep.end} the simulated risk is {parts[0] if parts else span(stable.risk)}.",
        when(
            len(bounded),
            f"The 95% interval holds the finite-time prediction for {covered.sum():,} of "
            f"{count(len(bounded), 'curve')}.",
        ),
        *(f"The risk is {part}." for part in parts[1:]),
        when(exact.any(), f"{count(exact.sum(), 'curve')} fell to rounding error."),
        f"For {count(len(transient), 'curve')} still in the transient, it is "
        f"{extremes(transient)} times what the finite-time theory predicts."
        if transient
        else "",
        when(
            (stable.regime[limit.index] == "slow").any(),
            "Where 2λμ < 1, Theorem 1's term leaves out the starting error, which fades no faster.",
        ),
        when(
            stable[list(THEORIES)].isna().all(axis=None),
            "Neither theory applies; the study's notes say why.",
        ),
    )


def _over(cells: pd.DataFrame, theory: str) -> list[Ratio]:
    """Each risk over its prediction. That has no sampling error, so it divides the interval too."""
    return cells[["risk", "risk_low", "risk_high"]].div(cells[theory], axis=0).to_numpy().tolist()


def ratio_limits(data: pd.DataFrame, shown: Window) -> AxisLimits:
    """Limits for ratios: at least ½ to 2, and within reason wide enough for all but the start."""
    late = data[data.iteration >= min(100, shown.iterations[1] / 10)]
    late = late[(late.risk <= shown.values[1]) & ~(late.theory_finite > shown.values[1])]
    ratios = pd.concat([late.risk / positive(late[column]) for column in THEORIES])
    last = ratios[late.iteration[ratios.index].to_numpy() == late.iteration.max()]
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
    held = [(_visible(rows, shown), key) for rows, key in panel_curves(sweep, cells)]
    for position, (rows, key) in enumerate(held):
        band(axes, rows.iteration, rows.risk_low, rows.risk_high, key)
        curve(axes, rows.iteration, rows.risk, key, position)
        for column, dashes in THEORIES.items():
            axes.plot(rows.iteration, rows[column], **key.line(dashes).style, zorder=3)
    if best:
        lowest = pd.concat(rows for rows, _ in held).groupby("iteration")[best].min()
        axes.plot(lowest.index, positive(lowest), **_BEST_RATE.style)
    log_axis(axes, "y", "excess risk", shown.values)
    log_axis(axes, "x", "" if below else "iteration", shown.iterations)
    if below:
        axes.tick_params(labelbottom=False)
        _draw_ratios(below, held, ratios)
        log_axis(below, "x", "iteration", shown.iterations)


def _visible(rows: pd.DataFrame, shown: Window) -> pd.DataFrame:
    risk = shown.visible(rows.risk)
    return rows.assign(
        risk=risk,
        risk_high=rows.risk_high.where(risk.notna()),
        theory_finite=shown.visible(rows.theory_finite),
        theory_asymptotic=positive(rows.theory_asymptotic),
    )


def _draw_ratios(axes: Axes, held: PanelCurves, limits: AxisLimits) -> None:
    axes.axhline(1, color=INK, linewidth=0.7)
    for rows, key in held:
        finite = rows.theory_finite
        band(axes, rows.iteration, rows.risk_low / finite, rows.risk_high / finite, key)
        for column, dashes in THEORIES.items():
            style = key.line(dashes).styled(color=key.colour, linewidth=1.3)
            axes.plot(rows.iteration, positive(rows.risk / rows[column]), **style)
    steps = (0.5, 1, 2, 4) if limits[1] / limits[0] < 15 else (0.03, 0.1, 0.3, 1, 3, 10, 30)
    ticks = [tick for tick in steps if limits[0] < tick < limits[1]]
    log_axis(axes, "y", "÷ theory", limits, ticks if len(ticks) < 6 else [0.1, 1, 10])
