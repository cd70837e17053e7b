"""Theorem 1's two rates: in the number of nodes, and in the iteration."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import SHIFTED, log_axis, log_limits, rows_height, thinned
from ratebench.report.figures.chart import DOTTED, GREY, INK, Chart, LegendKey, Panel
from ratebench.report.ratios import one_or_span, with_interval
from ratebench.report.words import count, named, number, part_shown, sentences, when, whole
from ratebench.studies.diffusion.axes import KEY, SETTING
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    draw_points,
    draw_rows,
    keys_in_use,
    setting_panels,
)
from ratebench.studies.diffusion.report.sweep import Sweep

FINITE_MARK = LegendKey("finite-time theory", INK, None, "|")
_IDEAL = LegendKey("N-fold gain", GREY, DOTTED)
_REGIMES = ["slow", "critical", "fast"]
_SLOPE = "slope of log risk against log iteration"
_GAINS = ["gain", "gain_low", "gain_high"]
_SLOPES = ["slope", "slope_low", "slope_high"]


def gain(sweep: Sweep) -> Chart | None:
    """The chart of the gain, if a kind of graph has several sizes and nodes also work alone."""
    gains = _gains(sweep)
    if gains.empty:
        return None
    families = [
        rows.sort_values("nodes")
        for _, rows in gains.groupby(
            ["graph", *(axis for axis in SETTING if axis != "topology")], sort=False
        )
        if rows.nodes.nunique() > 1
    ]
    if not families:
        return None
    shown = thinned(families, 6)
    data, first = pd.concat(families), shown[0]
    largest = first[first.nodes == first.nodes.max()].iloc[0]
    shares = data[_GAINS].div(data.nodes, axis=0).to_numpy().tolist()
    axes = ["graph", *(axis for axis in sweep.axes if axis != "topology")]
    draw = partial(_draw_gain, sweep, pd.concat(shown))
    return Chart(
        "gain",
        "Do N nodes together learn N times faster than one alone?",
        f"On {whole(largest.nodes)} nodes, {named(largest.strategy)} divides the risk of working "
        f"alone by {with_interval(list(largest[_GAINS]))}. "
        + when(len(families) > 1, f"That is on {largest.place}. ")
        + f"Over all sizes and strategies, the gain is {one_or_span(shares, ' times N')}.",
        sentences(
            f"The risk of nodes that work alone over that of each strategy, "
            f"{sweep.final}. The N-fold gain is a limit: a network that mixes slowly "
            "needs longer to reach it.",
            sweep.means("bars, which pair the seeds,"),
            when(data.strategy.nunique() > 1, SHIFTED),
            part_shown(len(shown), len(families), "families of networks"),
        ),
        [Panel(" · ".join(rows[axes].iloc[0]), partial(draw, rows)) for rows in shown],
        [
            *(key.points() for key in sweep.legend(data)),
            *keys_in_use({FINITE_LINE: data.gain_theory_finite}),
            _IDEAL,
        ],
        data.drop(columns=["graph", "place"]),
        table="summary",
    )


def _gains(sweep: Sweep) -> pd.DataFrame:
    rows = []
    for cells in sweep.settings():
        stable = list(cells[cells.stable & cells.has_optimum & (cells.risk > 0)].itertuples())
        alone = [cell for cell in stable if not cell.cooperates]
        for cell in stable:
            alike = [
                other
                for other in alone
                if sweep.step(other.strategy) == sweep.step(cell.strategy)
                and (other.averaged, other.iteration) == (cell.averaged, cell.iteration)
            ]
            if alike and cell.cooperates:
                graph = sweep.config["topologies"][cell.topology]["kind"].replace("_", " ")
                theory = alike[0].theory_finite / (cell.theory_finite or np.nan)
                labels = [getattr(cell, column) for column in KEY]
                measured = sweep.ratio(alike[0], cell)
                rows.append([*labels, graph, cell.place, cell.nodes, *measured, theory])
    return pd.DataFrame(
        rows, columns=[*KEY, "graph", "place", "nodes", *_GAINS, "gain_theory_finite"]
    )


def _draw_gain(sweep: Sweep, everything: pd.DataFrame, family: pd.DataFrame, axes: Axes) -> None:
    sizes = sorted(family.nodes.unique())
    axes.plot(sizes, sizes, **_IDEAL.style)
    draw_points(sweep, axes, family, "nodes", "gain", "gain_theory_finite")
    ends = (
        everything[["gain_low", "gain_high"]]
        .clip(everything.gain / 3, everything.gain * 3, axis=0)
        .stack()
    )
    log_axis(axes, "x", "nodes, N", log_limits(sizes), thinned(sizes, 7))
    log_axis(
        axes, "y", "gain over working alone", log_limits(everything.gain, everything.nodes, ends)
    )


def slopes(sweep: Sweep) -> Chart | None:
    """The chart of fitted and predicted slopes, if the steps should give different rates."""
    fitted = sweep.with_rounded_slopes[sweep.cells.stable & sweep.cells.slope.notna()]
    cells = fitted[fitted.setting == fitted.setting.min()]
    steps = {str(sweep.step(strategy)) for strategy in cells.strategy}
    if len(steps) < 2 or cells.slope_theory.round(2).nunique() < 2:
        return None
    known = cells.dropna(subset="slope_theory")
    cells = cells.iloc[thinned(range(len(cells)), 16)]
    theorem = cells[cells.regime.isin(_REGIMES) & ~cells.averaged]
    panels = setting_panels([cells], partial(_draw_slopes, sweep))
    if theorem.two_lambda_mu.nunique() > 1:
        panels.append(Panel("The three regimes", partial(_draw_regimes, sweep, theorem)))
    early = int(known.settled.eq(False).sum())
    steep, flat = (known.loc[pick] for pick in (known.slope.idxmin(), known.slope.idxmax()))
    return Chart(
        "rates",
        "Does the step set how fast the risk falls, as theory says?",
        sentences(
            "Theory predicts the slope at which the risk falls to within "
            f"{number((known.slope - known.slope_theory).abs().max(), 2)}.",
            f"The fitted slopes run from {number(steep.slope)} for {named(steep.strategy)} to "
            f"{number(flat.slope)} for {named(flat.strategy)}.",
            when(early, f"The run is too short for {count(early, 'slope')} to have settled."),
            when(fitted.setting.nunique() > 1, f"This is on {cells.place.iloc[0]}."),
        ),
        sentences(
            f"Slopes of log risk against log iteration, fitted {fitted_window(cells)}.",
            "A slope of −1 is the 1/i rate.",
            when(
                len(theorem),
                "λ is the Hessian's least eigenvalue. At 2λμ = 1 the rate is log(i)/i, a "
                "little slower than 1/i.",
            ),
            sweep.means("bars"),
            part_shown(len(cells), len(fitted), "slopes"),
        ),
        panels,
        [_asymptote_mark(sweep), FINITE_MARK]
        + ([LegendKey("limit, −min(2λμ, 1)", GREY, DOTTED)] if len(panels) > 1 else []),
        fitted[[*KEY, "regime", "two_lambda_mu", *_SLOPES, "slope_theory", "slope_finite"]],
        max(rows_height(len(cells)), (2.9,) if len(panels) > 1 else (0,)),
        table="slopes",
        showcase="Measured rates",
    )


def fitted_window(cells: pd.DataFrame) -> str:
    if cells.fit_to.nunique() > 1:
        return "over the last decade of its run"
    return f"from iteration {whole(cells.fit_from.min())} to {whole(cells.fit_to.max())}"


def _asymptote_mark(sweep: Sweep) -> LegendKey:
    return LegendKey(sweep.asymptote.removeprefix("the "), GREY, None, "o", hollow=True)


def draw_theory_marks(sweep: Sweep, axes: Axes, asymptotic: pd.Series, finite: pd.Series) -> None:
    """Mark both predictions on the rows of a dot plot."""
    ring = _asymptote_mark(sweep).styled(markersize=8)
    axes.plot(asymptotic, range(len(asymptotic)), **ring)
    axes.plot(finite, range(len(finite)), **FINITE_MARK.styled(markersize=11), zorder=4)


def theory_marks(sweep: Sweep, asymptotic: pd.Series, finite: pd.Series) -> list[LegendKey]:
    return keys_in_use({_asymptote_mark(sweep): asymptotic, FINITE_MARK: finite})


def _draw_slopes(sweep: Sweep, cells: pd.DataFrame, axes: Axes) -> None:
    draw_theory_marks(sweep, axes, cells.slope_theory, cells.slope_finite)
    draw_rows(sweep, axes, cells, cells[_SLOPES])
    axes.set_xlabel(_SLOPE)


def _draw_regimes(sweep: Sweep, cells: pd.DataFrame, axes: Axes) -> None:
    limits = log_limits(cells.two_lambda_mu, [0.5, 2], margin=0.1)
    grid = np.union1d(np.geomspace(*limits, 60), [1])
    axes.axvspan(limits[0], 1, color=GREY, alpha=0.08, linewidth=0)
    axes.plot(grid, -np.minimum(grid, 1), **LegendKey("", GREY, DOTTED).style)
    ring = _asymptote_mark(sweep).styled(markersize=8)
    axes.plot(cells.two_lambda_mu, cells.slope_theory, **ring)
    for cell in cells.itertuples():
        key = sweep.keys[cell.strategy]
        axes.vlines(cell.two_lambda_mu, cell.slope_low, cell.slope_high, color=key.colour, zorder=3)
        axes.plot(cell.two_lambda_mu, cell.slope, **key.points().style)
    log_axis(axes, "x", "twice the curvature times the step, 2λμ", limits)
    axes.set_ylabel(_SLOPE)
