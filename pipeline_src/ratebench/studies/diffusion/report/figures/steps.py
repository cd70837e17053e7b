"""Results against the step size: the search for the best one, and where constant ones settle."""

from functools import partial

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
from ratebench.report.figures.chart import DOTTED, INK, Chart, LegendKey
from ratebench.report.words import (
    count,
    listing,
    named,
    number,
    part_shown,
    sentences,
    span,
    unpadded,
    when,
)
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    keys_in_use,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.leaders import despite
from ratebench.studies.diffusion.report.sweep import Sweep

_CHOSEN = LegendKey("chosen", INK, None, "o", hollow=True)
_RANGE_SHOWN = 1e4
_LEVELS = [f"steady_msd_db{end}" for end in ("", "_low", "_high", "_theory", "_asymptotic")]
_THEORIES = {
    FINITE_LINE: "steady_msd_db_theory",
    LegendKey("small-step formula", INK, DOTTED): "steady_msd_db_asymptotic",
}
_ONE_METHOD = ["kind", "weights", "local_steps", "momentum", "clients", "compression", "averaged"]
_ONE_METHOD += ["local_epochs", "stragglers", "server", "probability"]


def step_search(sweep: Sweep) -> Chart | None:
    chosen = sweep.cells[(sweep.cells.mu_chosen_by != "") & sweep.cells.stable]
    if chosen.empty:
        return None
    groups = panel_groups(chosen, 6)
    cells = pd.concat(groups)
    by_risk = sweep.chosen_for == "risk"
    at_end, ways = (chosen.mu_at_end != "").sum(), sorted(set(chosen.mu_chosen_by))
    return Chart(
        "steps",
        "Which step is best for each strategy?",
        sentences(
            f"The chosen μ is {span(chosen.mu)}.",
            f"In {at_end:,} of {count(len(chosen), 'case')} it lies at the end of what was "
            "tried, so a better one may lie beyond."
            if at_end
            else "None lies at the end of what was tried.",
        ),
        sentences(
            f"The {_measure(sweep)} of each step that was tried, by {listing(ways)}.",
            when(set(chosen.chosen_keys) != {"step.mu"}, "All other keys are those chosen."),
            when("held-out seeds" in ways, "No reported result uses those seeds."),
            "Steps that diverge, or end far above the best, are cut off."
            if by_risk
            else "Steps that miss the target are left out.",
            part_shown(len(cells), len(chosen), "searches"),
        ),
        setting_panels(groups, partial(_draw_search, sweep)),
        [*sweep.legend(cells), _CHOSEN],
        sweep.tables["steps"],
        table="steps",
    )


def _measure(sweep: Sweep) -> str:
    return (
        f"final {sweep.full_risk}"
        if sweep.chosen_for == "risk"
        else f"{sweep.chosen_for} to the target"
    )


def _draw_search(sweep: Sweep, cells: pd.DataFrame, axes: Axes) -> None:
    tried = cells[KEY].merge(sweep.tables["steps"])
    if sweep.chosen_for != "risk":
        tried = tried.assign(risk=tried.cost)
    best = tried[tried.chosen]
    for position, (strategy, rows) in enumerate(tried.groupby("strategy", sort=False)):
        look = sweep.keys[str(strategy)].styled(markersize=nested(position, len(cells)))
        axes.plot(rows.mu, positive(rows.risk), **look)
    ring = _CHOSEN.styled(markersize=9, markerfacecolor="none")
    axes.plot(best.mu, positive(best.risk), **ring)
    near = tried[tried.risk <= _RANGE_SHOWN * best.risk.max()]
    log_axis(axes, "x", "step, μ", log_limits(tried.mu))
    log_axis(axes, "y", _measure(sweep), log_limits(near.risk))


def steady_levels(sweep: Sweep) -> Chart | None:
    """The chart of steady levels, if one method settles under three constant steps or more."""
    settled = sweep.cells[sweep.cells.stable & sweep.cells.steady_msd_db.notna()]
    steps = settled.groupby(["setting", *_ONE_METHOD], dropna=False).mu.transform("nunique")
    if (cells := settled[steps >= 3]).empty:
        return None
    groups = thinned([rows for _, rows in cells.groupby("setting")], 6)
    shown = pd.concat(groups)
    gaps = [
        f"{number((cells.steady_msd_db - cells[column]).abs().max(), 2)} dB of the {key.label}"
        for key, column in _THEORIES.items()
        if cells[column].notna().any()
    ]
    theories = keys_in_use({key: shown[column] for key, column in _THEORIES.items()})
    ends = shown[_LEVELS].stack()
    draw = partial(_draw_levels, sweep, log_limits(shown.mu), (ends.min() - 1, ends.max() + 1))
    return Chart(
        "steady_msd",
        "Which constant step settles nearest to the optimum?",
        sentences(
            *(_lowest(sweep, rows) for rows in thinned(groups, 2)),
            when(gaps, f"The simulation is within {', and within '.join(gaps)}."),
        ),
        sentences(
            "The mean square deviation is a node's squared distance from the optimum, "
            "here averaged over the second half of the run. Runs that are still falling there "
            "are left out.",
            when(shown.drift.any(), "Under drift, a small step lags behind the optimum."),
            sweep.means("bars"),
            part_shown(len(shown), len(settled), "results"),
        ),
        setting_panels(groups, draw),
        [*(key.points() for key in sweep.legend(shown)), *theories],
        settled[[*KEY, "mu", *_LEVELS]],
        table="steady_msd",
    )


def _lowest(sweep: Sweep, cells: pd.DataFrame) -> str:
    """The sentence on one setting's best step. Overlapping intervals or equal ends make a tie."""
    first, *others = cells.sort_values("steady_msd_db", kind="stable").itertuples()
    tied = [
        cell
        for cell in others
        if cell.steady_msd_db_low <= first.steady_msd_db_high or sweep.ratio(cell, first)[1] <= 1
    ]
    step = f"μ = {unpadded(first.mu)}"
    return (
        f"On {first.place}, {named(first.strategy)}{when(first.strategy != step, f' ({step})')} "
        f"settles lowest, at {number(first.steady_msd_db)} dB{despite(tied)}."
    )


def _draw_levels(
    sweep: Sweep, steps: AxisLimits, levels: AxisLimits, cells: pd.DataFrame, axes: Axes
) -> None:
    methods = cells.sort_values("mu").groupby(_ONE_METHOD, dropna=False)
    for position, (_, rows) in enumerate(methods):
        shifted = side_by_side(axes, position, methods.ngroups)
        for key, column in _THEORIES.items():
            axes.plot(rows.mu, rows[column], **key.style, transform=shifted)
        for cell in rows.itertuples():
            key, ends = sweep.keys[cell.strategy], [cell.steady_msd_db_low, cell.steady_msd_db_high]
            axes.plot([cell.mu] * 2, ends, color=key.colour, transform=shifted)
            axes.plot(cell.mu, cell.steady_msd_db, **key.points().style, transform=shifted)
    log_axis(axes, "x", "step, μ", steps)
    axes.set(ylabel="steady mean square deviation (dB)", ylim=levels)
