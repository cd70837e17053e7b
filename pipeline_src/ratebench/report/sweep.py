"""The tables of a diffusion study, arranged for figures and sentences."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ratebench.intervals import log_contrast
from ratebench.report.figures.chart import Key
from ratebench.report.inputs import StudyTables
from ratebench.report.words import count, listing, named, when

SETTING = ["topology", "noise", "links"]
KEY = ["strategy", *SETTING]
WITHOUT_LINKS = ("noncooperative", "centralized")
GROWTH = 100


def came_back(first: Any, last: Any, theory: Any) -> Any:
    """Whether a curve ends below its start, or at least near its limit. Takes arrays too."""
    return last <= np.where(np.isnan(theory), GROWTH * first, np.fmax(first, GROWTH * theory))


class Sweep:
    """A setting is a topology, a noise profile and links; a cell is a strategy in a setting.

    `cells` is summary.csv with the fitted slopes and four more columns: `setting` (a number),
    `heading` and `place` (the setting's name, for a panel and for a sentence) and `stable` (it
    neither diverged nor ran away).
    """

    def __init__(self, study: StudyTables, keys: dict[str, Key]) -> None:
        self.config, self.tables, self.keys = study.config, study.tables, keys
        summary, rates = study.tables["summary"], study.tables["rates"]
        cells = summary.merge(rates[[*KEY, *rates.columns.difference(summary.columns)]], how="left")
        self.axes = [axis for axis in SETTING if cells[axis].nunique() > 1] or ["topology"]
        cells["setting"] = cells.groupby(SETTING, sort=False).ngroup()
        cells["heading"] = [" · ".join(labels) for labels in cells[self.axes].to_numpy()]
        cells["place"] = [self._place(cell) for cell in cells.itertuples()]
        self._curves = study.tables["curves"].groupby(KEY, sort=False)
        start = cells[KEY].join(self._curves.risk.first(), on=KEY).risk
        cells["stable"] = (cells.status == "ok") & came_back(
            start, cells.risk, cells.theory_asymptotic
        )
        # The fitted slope of a level line is a rounding error, which would read as 2.66×10⁻¹⁵.
        self.cells = cells.round({"slope_theory": 5, "slope_finite": 5})
        self.horizon, self.seeds = int(cells.iteration.max()), int(cells.seeds.max())
        replicates = study.tables["replicates"]
        self._finals = replicates[replicates.iteration == self.horizon].groupby(KEY, sort=False)

    def _place(self, cell: Any) -> str:
        swept = [f"{axis} {named(getattr(cell, axis))}" for axis in self.axes if axis != "topology"]
        return named(cell.topology) + when(swept, f" with {listing(swept)}")

    def settings(self) -> Iterator[pd.DataFrame]:
        """The cells of each setting in turn."""
        return (cells for _, cells in self.cells.groupby("setting"))

    def curve(self, cell: Any) -> pd.DataFrame:
        return self._curves.get_group(_key(cell))

    def curves(self, cells: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        return cells[KEY].merge(self.tables["curves"])[[*KEY, "iteration", *columns]]

    def step(self, strategy: str) -> dict[str, float]:
        return self.config["strategies"][strategy].get("step") or self.config["step"]

    def legend(self, cells: pd.DataFrame) -> list[Key]:
        return [self.keys[strategy] for strategy in cells.strategy.unique()]

    @np.errstate(over="ignore")
    def ratio(self, above: Any, below: Any) -> tuple[float, float, float]:
        """One cell's final risk over another's, with a 95% interval that pairs their seeds."""
        risks = [self._finals.get_group(_key(cell)).sort_values("seed") for cell in (above, below)]
        pair = np.column_stack([each.risk for each in risks])
        ratio, low, high = np.exp(log_contrast(pair, np.array([1.0, -1.0])))
        return ratio, low, high

    def means(self, marks: str = "") -> str:
        """The sentence that tells how many seeds a figure rests on, and what `marks` mean."""
        if self.seeds == 1:
            return "One seed, so there are no intervals."
        return f"Means over {count(self.seeds, 'seed')}" + (
            f"; {marks} are 95% intervals." if marks else "."
        )

    @property
    def asymptote(self) -> str:
        """What to call theory_asymptotic: Theorem 1 covers only steps μ/i, without averaging."""
        covered = self.cells.regime.isin(["fast", "critical", "slow"]) & ~self.cells.averaged
        return "Theorem 1" if covered.all() else "the asymptotic theory"


def _key(cell: Any) -> tuple[str, ...]:
    return tuple(getattr(cell, column) for column in KEY)


def part_shown(shown: int, total: int, noun: str) -> str:
    return when(
        shown < total, f"Shown: {shown:,} of {total:,} {noun}; the study's tables hold all."
    )
