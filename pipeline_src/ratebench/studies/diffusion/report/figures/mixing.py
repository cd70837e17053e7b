"""How far each network is from the limit, which is the same for all, against its spectral gap."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import (
    SHIFTED,
    log_axis,
    log_limits,
    positive,
    side_by_side,
    thinned,
)
from ratebench.report.figures.chart import INK, Chart, Panel
from ratebench.report.ratios import with_interval
from ratebench.report.words import named, number, part_shown, sentences
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.sweep import Sweep

_RATIO = ["ratio", "ratio_low", "ratio_high"]


def against_gap(sweep: Sweep) -> Chart | None:
    """The chart of the spectral gap, if there are enough networks to show a trend."""
    cells = sweep.cells[sweep.cells.stable & sweep.cells.uses_links]
    limit = positive(cells.theory_asymptotic)
    cells = cells.assign(
        ratio=positive(cells.risk / limit),
        ratio_low=cells.risk_low / limit,
        ratio_high=cells.risk_high / limit,
    )
    cells = cells[cells.ratio.notna() & (cells.spectral_gap > 0)]
    if cells.topology.nunique() < 4:
        return None
    data = cells[[*KEY, "spectral_gap", *_RATIO, "theorem_holds_from"]]
    cells = cells[cells.strategy.isin(thinned(list(cells.strategy.unique()), 9))]
    slow, fast = (cells.loc[pick] for pick in (cells.ratio.idxmax(), cells.spectral_gap.idxmax()))
    return Chart(
        "mixing",
        f"Does the network matter by this {'round' if sweep.rounds else 'iteration'}?",
        f"{named(slow.strategy)} on {slow.place} ends highest, at "
        f"{with_interval(list(slow[_RATIO]), ' times the limit for any network')}. "
        f"Its spectral gap is {number(slow.spectral_gap, 2)}. At the widest gap, "
        f"{number(fast.spectral_gap, 2)}, the risk is "
        f"{with_interval(list(fast[_RATIO]), ' times the limit')}.",
        sentences(
            f"The final risk over the limit that {sweep.asymptote} gives, with one point for each "
            "strategy and setting. "
            "The smaller the spectral gap of the weights, the more slowly estimates mix.",
            sweep.means(),
            SHIFTED,
            part_shown(len(cells), len(data), "points"),
        ),
        [Panel("", partial(_draw_mixing, sweep, cells))],
        [key.points() for key in sweep.legend(cells)],
        data,
    )


def _draw_mixing(sweep: Sweep, cells: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(1, color=INK, linewidth=0.7)
    for position, (strategy, rows) in enumerate(groups := cells.groupby("strategy", sort=False)):
        look = sweep.keys[strategy].points().styled(markeredgecolor="white", markeredgewidth=0.3)
        shifted = side_by_side(axes, position, len(groups))
        axes.plot(rows.spectral_gap, rows.ratio, **look, transform=shifted)
    log_axis(axes, "x", "spectral gap", log_limits(cells.spectral_gap))
    log_axis(axes, "y", f"risk ÷ {sweep.asymptote}", log_limits(cells.ratio, [0.8, 1.25]))
