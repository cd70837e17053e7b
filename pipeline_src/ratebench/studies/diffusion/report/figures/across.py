"""What runs across a learning curve: iterations, rounds, epochs, messages, bits or seconds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ratebench.report.figures.axes import AxisLimits, linear_axis, log_axis, log_limits, positive
from ratebench.report.words import listing, named, sentences, when
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

LABELS = {
    "iteration": "iteration",
    "rounds": "communication rounds",
    "epochs": "epochs",
    "messages": "messages sent",
    "bits": "bits sent",
    "seconds": "simulated seconds",
}
_SPENT = ("messages", "bits", "seconds")


@dataclass(frozen=True)
class Across:
    column: str = "iteration"
    """The column of curves.csv."""
    is_log: bool = True
    by_round: bool = False
    """Whether a curve has one point for a round, and none before the first."""

    @property
    def unit(self) -> str:
        """The noun after a number, in the singular."""
        return self.column.removesuffix("s")

    def curve(self, sweep: Sweep, cell: CellRow) -> pd.DataFrame:
        """A cell's rows of curves.csv that have a place on this axis, which is their column `x`."""
        rows = sweep.curve(cell).assign(is_at_round_end=True)
        if (self.by_round or self.column in _SPENT) and cell.rounds > 0:
            rows = _at_ends_of_rounds(rows)
        rows = rows.assign(x=rows[self.column].astype(float))
        return rows[rows.x > 0]

    def placed(self, sweep: Sweep, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells that have a curve on this axis."""
        return cells.loc[[not self.curve(sweep, cell).empty for cell in cells.itertuples()]]

    def note(self, sweep: Sweep, cells: pd.DataFrame) -> str:
        """The sentences on the cells that have no curve here, and on why some curves are short."""
        placed = self.placed(sweep, cells)
        absent = cells.drop(placed.index)
        names = [named(label) for label in absent.strategy.unique()]
        by_problem = set(absent.strategy) & set(placed.strategy)
        places = when(by_problem, f" on {listing(list(absent.place.unique()))}")
        is_uneven = (
            self.column == "rounds"
            and not (sweep.rounds or sweep.limits)
            and placed.rounds.nunique() > 1
        )
        return sentences(
            when(names, f"Not drawn, with no {self.unit}s to count: {listing(names)}{places}."),
            when(is_uneven, "All runs take as many iterations, so longer rounds end sooner."),
        )

    def limits(self, values: Iterable[float]) -> AxisLimits:
        return log_limits(values, margin=0) if self.is_log else (0, 1.01 * max(values))

    def draw(self, stack: Sequence[Axes], limits: AxisLimits) -> None:
        """Give a panel's axes this scale. The lowest that is in use names it."""
        used = [axes for axes in stack if axes.axison]
        for axes in used:
            label = when(axes is used[-1], LABELS[self.column])
            axes.tick_params(labelbottom=axes is used[-1])
            if self.is_log:
                log_axis(axes, "x", label, limits)
            else:
                linear_axis(axes, label, limits, self.column not in ("epochs", "seconds"))


ITERATIONS = Across()


def usual(sweep: Sweep) -> Across:
    """The axis of a study's figures, unless `plot` chooses another."""
    return Across("rounds", is_log=False, by_round=True) if sweep.is_federated else ITERATIONS


def chosen(sweep: Sweep) -> Across:
    """The axis of a study's main figure."""
    column = sweep.plot.get("x") or _cost(sweep) or usual(sweep).column
    return along(sweep, column.replace("iterations", "iteration"))


def _cost(sweep: Sweep) -> str:
    """The first limit of the study's budget, or else the cost that its keys were chosen for."""
    return next(iter(sweep.limits), sweep.chosen_for.removeprefix("risk"))


def along(sweep: Sweep, column: str) -> Across:
    """The axis of a column of curves.csv, on the scale that suits it or that `plot` asks for."""
    is_log = column in _SPENT or (column in ("iteration", _cost(sweep)) and not sweep.is_federated)
    if scale := sweep.plot.get("x_scale"):
        is_log = scale == "log"
    return Across(column, is_log, sweep.is_federated or column == "rounds")


def _at_ends_of_rounds(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each round that has a checkpoint, with the risk at the end of that round."""
    rows = rows[rows.rounds > 0].drop_duplicates("round_end")
    if (rows.round_end == rows.iteration).all():
        return rows
    # A server's model stands still within a round, and keeps its interval. Nodes' models do not.
    is_same = rows.risk == rows.risk_round_end
    limit = np.log(positive(rows.theory_asymptotic))
    return rows.assign(
        is_at_round_end=is_same,
        iteration=rows.round_end,
        risk=rows.risk_round_end,
        risk_low=rows.risk_low.where(is_same),
        risk_high=rows.risk_high.where(is_same),
        theory_finite=rows.theory_round_end,
        theory_asymptotic=np.exp(np.interp(np.log(rows.round_end), np.log(rows.iteration), limit)),
    )
