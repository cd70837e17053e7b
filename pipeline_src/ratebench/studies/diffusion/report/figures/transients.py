"""When each network catches up with a fusion centre."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, curve, log_axis, log_limits, positive, thinned
from ratebench.report.figures.chart import DASHED, DOTTED, GREY, Chart, LegendKey, Panel
from ratebench.report.figures.theme import series_key
from ratebench.report.words import count, listing, named, part_shown, sentences, unpadded, when
from ratebench.studies.diffusion.axes import KEY, SETTING
from ratebench.studies.diffusion.report.figures.across import usual
from ratebench.studies.diffusion.report.figures.panels import FINITE_LINE, keys_in_use
from ratebench.studies.diffusion.report.sweep import Sweep

_PANELS, _TOPOLOGIES, _HIGHEST = 6, 6, 1e3


def transients(sweep: Sweep) -> Chart | None:
    """The chart of transients, if a fusion centre runs beside several networks."""
    cells = sweep.cells
    linked = cells[cells.stable & cells.uses_links & (cells.transient_against != "")]
    if sweep.is_federated:  # Only where a round is one iteration do both count the same.
        linked = linked[linked.rounds == linked.iteration]
    if linked.topology.nunique() < 2:
        return None
    topologies = thinned(list(linked.topology.unique()), _TOPOLOGIES)
    keys = {label: series_key(label, position) for position, label in enumerate(topologies)}
    others = [axis for axis in KEY if axis != "topology"]
    found = linked[linked.topology.isin(topologies)].groupby(others, sort=False)
    groups = thinned([rows for _, rows in found], _PANELS)
    ratios = [_ratios(sweep, rows) for rows in groups]
    data, factor = pd.concat(ratios), sweep.config["transient_factor"]
    limits = log_limits(data.ratio.clip(1 / _HIGHEST, _HIGHEST), [1, 1.2 * factor])
    titles = ["strategy", *(axis for axis in sweep.swept if axis != "topology")]
    level = LegendKey(f"{unpadded(factor)} times the centre's {sweep.risk}", GREY, DOTTED)
    draw = partial(_draw, sweep, keys, level, factor, limits)
    first = groups[0].iloc[0]
    slowest_first = groups[0].sort_values("transient_time", ascending=False, na_position="first")
    slowest, *rest = (
        (
            named(cell.topology),
            count(int(cell.transient_time), usual(sweep).unit)
            if pd.notna(cell.transient_time)
            else "more than this run",
        )
        for cell in thinned(list(slowest_first.itertuples()), 3)
    )
    return Chart(
        "transient",
        "How long until the network no longer matters?",
        sentences(
            f"On {slowest[0]}, {named(first.strategy)}{sweep.where(first, but='topology')} takes "
            f"{slowest[1]} to stay within a factor of {unpadded(factor)} of the risk of "
            f"{named(first.transient_against)}.",
            when(rest, f"It takes {listing([f'{time} on {place}' for place, time in rest])}."),
        ),
        sentences(
            f"Each network's {sweep.risk} over that of the fusion centre, on the same samples. "
            "The transient ends where it falls below the dotted line for good.",
            sweep.means(),
            when(not data.ratio.dropna().between(*limits).all(), "Extreme ratios are cut off."),
            part_shown(sum(map(len, groups)), len(linked), "curves"),
        ),
        [Panel(" · ".join(rows[titles].iloc[0]), partial(draw, rows)) for rows in ratios],
        [*keys.values(), *keys_in_use({FINITE_LINE: data.ratio_theory}), level],
        data,
        table="transients",
    )


def _ratios(sweep: Sweep, cells: pd.DataFrame) -> pd.DataFrame:
    """Each cell's risk over its fusion centre's, at the last end of a round by each checkpoint."""
    columns, shared = ["risk_round_end", "theory_round_end"], [*SETTING, "iteration"]
    centres = sweep.curves(cells.assign(strategy=cells.transient_against), columns)
    both = sweep.curves(cells, columns).merge(centres, on=shared, suffixes=("", "_centre"))
    ratio, theory = (positive(both[name] / both[f"{name}_centre"]) for name in columns)
    return both[[*KEY, "iteration"]].assign(ratio=ratio, ratio_theory=theory)


def _draw(
    sweep: Sweep,
    keys: dict[str, LegendKey],
    level: LegendKey,
    factor: float,
    limits: AxisLimits,
    ratios: pd.DataFrame,
    axes: Axes,
) -> None:
    axes.axhline(factor, **level.style)
    for position, (topology, rows) in enumerate(ratios.groupby("topology", sort=False)):
        key = keys[str(topology)]
        curve(axes, rows.iteration, rows.ratio, key, position)
        axes.plot(rows.iteration, rows.ratio_theory, **key.line(DASHED).style, zorder=3)
    usual(sweep).draw([axes], usual(sweep).limits(ratios.iteration))
    log_axis(axes, "y", f"{sweep.risk} ÷ the fusion centre's", limits)
