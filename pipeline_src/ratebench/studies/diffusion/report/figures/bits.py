"""Risk against the bits sent, where messages are compressed."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.intervals import MIN_SEEDS_TO_RESAMPLE
from ratebench.report.figures.axes import AxisLimits, band, curve, log_axis, log_limits, thinned
from ratebench.report.figures.chart import DASHED, DOTTED, GREY, Chart, LegendKey
from ratebench.report.ratios import Ratio, with_interval
from ratebench.report.words import capital, listing, named, number, part_shown, sentences, when
from ratebench.studies.diffusion.report.figures.panels import (
    FINITE_LINE,
    keys_in_use,
    panel_curves,
    panel_groups,
    setting_panels,
)
from ratebench.studies.diffusion.report.figures.window import Window, window
from ratebench.studies.diffusion.report.leaders import despite
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

_TARGET = LegendKey("target", GREY, DOTTED)


def against_bits(sweep: Sweep) -> Chart | None:
    senders = sweep.cells[sweep.cells.cooperates & sweep.cells.stable & (sweep.cells.risk > 0)]
    if senders.empty or not sweep.compresses:
        return None
    groups = panel_groups(senders, 6, curves=6)
    cells = pd.concat(groups)
    data = sweep.curves(cells, ["bits", "risk", "risk_low", "risk_high", "theory_finite"])
    shown = window(sweep.each_curve(cells), "risk")
    draw = partial(_draw, sweep, shown, log_limits(data.bits, margin=0))
    theory = keys_in_use({FINITE_LINE: data.theory_finite})
    return Chart(
        "bits",
        "Which strategy learns on the fewest bits?",
        _answer(sweep, senders[senders.setting == senders.setting.min()]),
        sentences(
            f"{capital(sweep.full_risk)} against the bits that the whole network has sent. A "
            "number that is not compressed counts as 32 bits.",
            sweep.means("bands"),
            sweep.estimates(cells),
            when(
                1 < sweep.seeds < MIN_SEEDS_TO_RESAMPLE,
                f"The ratio of bits needs {MIN_SEEDS_TO_RESAMPLE} seeds for an interval.",
            ),
            shown.note,
            part_shown(len(cells), len(senders), "curves"),
        ),
        setting_panels(groups, draw),
        [*sweep.legend(cells), *theory, *[_TARGET] * bool(sweep.target > 0)],
        data,
        table="bits",
    )


def _answer(sweep: Sweep, cells: pd.DataFrame) -> str:
    if not sweep.ranks_by("bits"):
        aim = "the lowest risk" if sweep.chosen_for == "risk" else "another target or cost"
        return (
            f"Each curve is of the design that was chosen for {aim}, so it may not be that "
            "strategy's cheapest way to a risk that it passes."
        )
    if cells.target_risk.isna().all():
        return f"There is no target below the starting {sweep.risk}, so no cost can be given."
    reached = cells[cells.bits_to_target > 0].sort_values("bits_to_target", kind="stable")
    goal = f"a {sweep.risk} of {number(cells.target_risk.iloc[0])}"
    goal += when(sweep.swept, f" on {cells.place.iloc[0]}")
    if reached.empty:
        return f"No strategy reaches {goal}."
    missed = cells.strategy.drop(reached.index)
    least, *others = reached.itertuples()
    tied = [cell for cell in others if _over(cell, least)[1] <= 1]
    behind = [cell for cell in others if not _over(cell, least)[1] <= 1]
    return sentences(
        f"{named(least.strategy)} reaches {goal} on the fewest bits, "
        f"{number(least.bits_to_target)}{despite(tied)}.",
        *(
            f"{lead} {named(cell.strategy)}, with "
            f"{with_interval(_over(cell, least), ' times as many')}."
            for lead, cell in zip(
                ("Next is", "Last to get there is"), thinned(behind, 2), strict=False
            )
        ),
        when(others and sweep.seeds == 1, "With one seed, that may be chance."),
        when(
            len(missed),
            f"That risk is not reached by {listing(list(map(named, missed)))}.",
        ),
    )


def _over(cell: CellRow, least: CellRow) -> Ratio:
    """A cell's bits over the fewest, with the paired interval if summary.csv has that."""
    is_paired = cell.bits_against == least.strategy
    ends = (cell.bits_ratio_low, cell.bits_ratio_high) if is_paired else (np.nan, np.nan)
    return cell.bits_to_target / least.bits_to_target, *ends


def _draw(sweep: Sweep, shown: Window, bits: AxisLimits, cells: pd.DataFrame, axes: Axes) -> None:
    axes.axhline(sweep.target, **_TARGET.style)
    for position, (rows, key) in enumerate(panel_curves(sweep, cells)):
        rows = rows[rows.bits > 0].drop_duplicates("bits")
        risk = shown.visible(rows.risk_round_end)
        if (rows.round_end == rows.iteration).all():
            band(axes, rows.bits, rows.risk_low, rows.risk_high.where(risk.notna()), key)
        curve(axes, rows.bits, risk, key, position)
        axes.plot(rows.bits, shown.visible(rows.theory_round_end), **key.line(DASHED).style)
    log_axis(axes, "x", "bits sent", bits)
    log_axis(axes, "y", sweep.full_risk, shown.values)
