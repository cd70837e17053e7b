"""What a run spends to reach its target, and the table of rounds that federated papers print."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ratebench.report.content import Table
from ratebench.report.words import MISSING, count, number, shortened, unpadded, when, whole
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures.across import Across
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

_ENDS = ("", "_low", "_high")


class Cost(NamedTuple):
    """An estimate and its 95% interval. Each is NaN if it lies past the run, or is not known."""

    value: float
    low: float
    high: float
    run: float
    """What the whole run spends."""


def score_to_reach(sweep: Sweep) -> str:
    """The target as the user chose it: 75%, not 75.0%."""
    return unpadded(sweep.measure.points * sweep.target_score) + when(sweep.measure.is_share, "%")


def cost_of_target(sweep: Sweep, cell: CellRow, column: str, across: Across) -> Cost:
    """What it takes, in the units of an axis, for `risk` or `test_score` to reach its target."""
    rows, unit = sweep.curve(cell), across.column
    run = rows[unit].iloc[-1]
    if unit == "rounds" and (column == "test_score") == (cell.target_score > 0):
        return _rounds(cell)
    if column == "risk" and unit == "bits":
        return Cost(cell.bits_to_target, cell.bits_to_target_low, cell.bits_to_target_high, run)
    if column == "risk" and unit == "seconds":
        return Cost(cell.seconds_to_target, np.nan, np.nan, run)
    if column == "risk":
        return Cost(sweep.spent_on_target(cell, unit), np.nan, np.nan, run)
    # The better end of the score's interval reaches the target first.
    sign, ends = (1, ("", "_high", "_low")) if sweep.measure.rises else (-1, _ENDS)
    rows = across.curve(sweep, cell)
    value, low, high = (
        rows.x[sign * rows[f"test_score{end}"] >= sign * cell.target_score].min() for end in ends
    )
    return Cost(value, low, high, run)


def cost_text(cost: Cost, unit: str, has_interval: bool) -> str:
    """A cost as in "12 rounds (95% interval 10 to 14)"."""
    spread = when(has_interval and pd.notna(cost.low), f" (95% interval {_interval(cost)})")
    return f"{number(cost.value)} {unit}{when(cost.value != 1, 's')}{spread}"


def rounds_table(sweep: Sweep, cells: pd.DataFrame, labels: dict[str, list[str]]) -> Table:
    """Each strategy's rounds to the target, and its speedup over the baseline."""
    rows, baseline = list(cells.itertuples()), cells.baseline.iloc[0]
    references = {row.setting: row for row in rows if row.strategy == baseline and _aims(row)}
    speedups = [
        _speedup(_rounds(references[row.setting]), _rounds(row), row.strategy == baseline)
        if row.setting in references and _aims(row) and cells.strategy.nunique() > 1
        else (MISSING, MISSING)
        for row in rows
    ]
    numbers = {
        "Rounds": list(map(_outcome, rows)),
        "95% interval": [_interval(_rounds(row)) if _aims(row) else MISSING for row in rows],
        f"Speedup over {shortened(baseline, 24)}": [speedup for speedup, _ in speedups],
        "Speedup at the far ends": [ends for _, ends in speedups],
    }
    title = f"Rounds to reach a {sweep.risk} of {number(sweep.target)} for good"
    if sweep.target_score > 0:
        title = f"Rounds to first reach a test {sweep.measure.name} of {score_to_reach(sweep)}"
    columns = [f"rounds_to_target{end}" for end in _ENDS]
    data = cells[[*KEY, "baseline", "target_score", "target_risk", "rounds", *columns]]
    return Table("rounds_to_target", title, labels, numbers, data)


def _rounds(cell: CellRow) -> Cost:
    """The rounds to the study's target, as whole numbers even where they are means."""
    names = [*(f"rounds_to_target{end}" for end in _ENDS), "rounds"]
    return Cost(*(max(np.round(float(getattr(cell, name))), 1) for name in names))


def _aims(cell: CellRow) -> bool:
    """Whether a cell has a result, rounds to count, and a target."""
    has_target = cell.test_score >= 0 if cell.target_score > 0 else cell.target_risk > 0
    return cell.stable and cell.rounds > 0 and has_target


def _outcome(cell: CellRow) -> str:
    if not _aims(cell):
        return MISSING if cell.stable else cell.status
    if pd.isna(cell.rounds_to_target):
        return f"not in {count(round(cell.rounds), 'round')}"
    return whole(_rounds(cell).value)


def _interval(cost: Cost) -> str:
    if pd.isna(cost.low):
        return MISSING
    high = number(cost.high) if pd.notna(cost.high) else f"over {number(cost.run)}"
    return f"{number(cost.low)} to {high}"


def _speedup(baseline: Cost, own: Cost, is_baseline: bool) -> tuple[str, str]:
    """The baseline's rounds over a strategy's, and that ratio at the far ends of their intervals.

    A run that misses the target needs more than its rounds, which bounds the ratio on one side.
    """
    if pd.isna(own.value):
        is_bounded = pd.notna(baseline.value)
        return f"under {number(baseline.value / own.run)}" if is_bounded else MISSING, MISSING
    if is_baseline:
        return "1", MISSING
    speedup = number(np.fmin(baseline.value, baseline.run) / own.value)
    speedup = when(pd.isna(baseline.value), "over ") + speedup
    if pd.isna(own.low) or (pd.isna(baseline.low) and pd.notna(baseline.value)):
        return speedup, MISSING
    least, most = np.fmin(baseline.low, baseline.run) / own.high, baseline.high / own.low
    if pd.isna(least):
        return speedup, MISSING if pd.isna(most) else f"at most {number(most)}"
    if pd.isna(most):
        return speedup, f"at least {number(least)}"
    return speedup, f"{number(least)} to {number(most)}"
