"""The bias that uneven weights cause where nodes hold different data."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    AxisLimits,
    log_axis,
    log_limits,
    positive,
    rows_height,
    thinned,
)
from ratebench.report.figures.chart import INK, Chart, LegendKey
from ratebench.report.words import named, number, part_shown, sentences
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures.panels import (
    draw_rows,
    setting_panels,
)
from ratebench.studies.diffusion.report.sweep import Sweep

_BIAS = LegendKey("risk of the point that it converges to", INK, None, "|")
_NEGLIGIBLE = 1e-14


def bias(sweep: Sweep) -> Chart | None:
    """The chart of the bias, if a strategy converges to a point other than the pooled optimum."""
    cells = sweep.cells[sweep.cells.stable & (sweep.cells.risk > 0)].dropna(subset="bias_risk")
    cells = cells.assign(bias=cells.bias_risk.where(cells.bias_risk > _NEGLIGIBLE))
    biased = cells.dropna(subset="bias")
    if biased.empty:
        return None
    affected = [rows for _, rows in cells.groupby("setting") if rows.bias.notna().any()]
    groups = [rows.nlargest(20, "bias_risk").sort_index() for rows in thinned(affected, 3)]
    shown = pd.concat(groups)
    limits = log_limits(shown.risk, shown.risk_high, shown.bias)
    cooperating = biased[biased.cooperates]
    worst = (cooperating if len(cooperating) else biased).nlargest(1, "bias").iloc[0]
    return Chart(
        "bias",
        "Do the weights pull the nodes away from the optimum of the pooled data?",
        f"They do in {len(biased):,} of {len(cells):,} cases. {named(worst.strategy)} on "
        f"{worst.place} heads for a point whose excess risk is {number(worst.bias)}, "
        f"and ends at {number(worst.risk)}.",
        sentences(
            "Where nodes hold different data, weights that favour some nodes shift the point "
            "that they converge to, as does working alone, and more iterations do not remove "
            "that bias. Dots are final risks; a row with no upright mark has no such bias. A "
            "constant step can add one of its own, which is not marked.",
            sweep.means("bars"),
            part_shown(len(shown), len(cells), "results"),
        ),
        setting_panels(groups, partial(_draw_bias, sweep, limits)),
        [_BIAS],
        cells[[*KEY, "doubly_stochastic", "bias_risk", "risk", "risk_low", "risk_high"]],
        rows_height(max(map(len, groups))),
    )


def _draw_bias(sweep: Sweep, limits: AxisLimits, cells: pd.DataFrame, axes: Axes) -> None:
    draw_rows(sweep, axes, cells, cells[["risk", "risk_low", "risk_high"]])
    axes.plot(positive(cells.bias), range(len(cells)), **_BIAS.styled(markersize=12), zorder=4)
    log_axis(axes, "x", "excess risk", limits)
