"""What a reader can explore of a diffusion study: every quantity and axis that `plot` offers."""

import numpy as np
import pandas as pd

from ratebench.report.explorer import Explorer, Quantity
from ratebench.studies.diffusion.axes import KEY
from ratebench.studies.diffusion.report.figures import across
from ratebench.studies.diffusion.report.figures.own_optima import decibels
from ratebench.studies.diffusion.report.figures.progress import THEORIES, main_quantity
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

_SENT = ["rounds", "messages", "bits", "seconds"]
_BETWEEN_ROUNDS = ["risk_of_mean", "risk_of_mean_theory", "msd", "msd_theory", "test_score"]


def explorer(sweep: Sweep) -> Explorer:
    data = sweep.tables["curves"].merge(sweep.cells[KEY])
    if (data.round_end < data.iteration).any():
        data = pd.concat((_points(sweep, cell) for cell in sweep.rows), ignore_index=True)
    data = data.assign(msd=decibels(data.msd), msd_theory=decibels(data.msd_theory))
    x = [
        Quantity(column, label, "log" if across.along(sweep, column).is_log else "linear")
        for column, label in across.LABELS.items()
        if (data[column] > 0).any()
    ]
    labels = {
        "risk": (sweep.full_risk, "log", sweep.target),
        "risk_of_mean": (f"{sweep.full_risk} of the mean model", "log", np.nan),
        "msd": ("mean square deviation (dB)", "dB", np.nan),
    }
    if len(sweep.scored):
        labels["test_score"] = f"test {sweep.measure.name}", "linear", sweep.target_score
        data["test_score"] = data.test_score.where(data.problem.isin(sweep.scored.problem))
    theories = {name: each for name, each in THEORIES.items() if data[each].notna().any()}
    y = [
        Quantity(column, label, scale, theories.get(column, ""), target if target > 0 else None)
        for column, (label, scale, target) in labels.items()
        if column == "risk" or np.isfinite(data[column].astype(float)).any()
    ]
    first_x, first_y = across.chosen(sweep).column, main_quantity(sweep).removesuffix("_db")
    x.sort(key=lambda each: each.column != first_x)
    y.sort(key=lambda each: each.column != first_y)
    return Explorer(data, "strategy", sweep.keys, sweep.swept, x, y)


def _points(sweep: Sweep, cell: CellRow) -> pd.DataFrame:
    """A cell's checkpoints and ends of rounds. Only the latter stand against what was sent."""
    rows = sweep.curve(cell)
    if not cell.rounds > 0:
        return rows
    ends = across.Across(by_round=True).curve(sweep, cell)
    ends = ends[~ends.iteration.isin(rows.iteration)].assign(epochs=np.nan)
    unknown = ends.columns.intersection(_BETWEEN_ROUNDS)
    ends = ends.assign(**ends[unknown].where(ends.is_at_round_end, axis=0))
    rows = rows.assign(**rows[_SENT].where(rows.round_end == rows.iteration, axis=0))
    return pd.concat([rows, ends]).sort_values("iteration")
