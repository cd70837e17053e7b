"""The tables of a diffusion study, arranged for claims, figures and sentences."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ratebench.diffusion.methods import METHODS
from ratebench.intervals import paired_ratio
from ratebench.report.inputs import StudyTables
from ratebench.report.words import count, listing, named, unpadded, when, whole
from ratebench.studies.diffusion.axes import KEY, SETTING, SKIPPED, is_fair

if TYPE_CHECKING:
    from ratebench.report.figures.chart import LegendKey
    from ratebench.report.figures.scores import Measure

CellRow = Any
"""One row of `Sweep.cells`, with its columns as attributes."""
TRAITS = (
    "cooperates",
    "has_centre",
    "is_centralized",
    "has_rounds",
    "draws_clients",
    "uses_links",
    "mixes",
    "diffuses",
    "adapts_first",
    "corrects_bias",
    "corrects_drift",
    "shortens_steps",
    "keeps_partial_work",
)
_TRUTHS = ("averaged", "theorem_extrapolated", "tied_with_best", "has_intervals", "has_optimum")
_TEXTS = (
    "chosen_keys",
    "chosen_for",
    "mu_chosen_by",
    "mu_at_end",
    "compression",
    "transient_against",
    "server",
    "regime",
)
_AT_ROUND_END = {
    "risk": "risk_round_end",
    "risk_low": "risk_round_end_low",
    "risk_high": "risk_round_end_high",
    "theory_finite": "theory_round_end",
}


def length_key(cell: CellRow) -> str:
    return "rounds" if cell.asked_rounds else "iterations"


def and_budget(cell: CellRow) -> str:
    """The words that follow a remedy of more iterations, if the budget is what ended the run."""
    return when(cell.limit != length_key(cell), ", with a `budget` to match")


def risk_of(cell: CellRow) -> str:
    """What a cell's `risk` holds, in a sentence."""
    return "risk" if cell.has_optimum else "training loss"


class Sweep:
    """A setting is a topology, noise, links and a problem; a cell is a strategy in a setting.

    `cells` is summary.csv with rates.csv, each method's TRAITS and more columns: `setting`
    (a number), `heading` and `place` (the setting's name, for a panel and for a sentence),
    `stable` (its status is `ok`), `is_users` and `asked_rounds` (the study's `rounds`, or 0). Its
    risks are those at the end of the last round. The rows that were skipped are in `skipped`.
    """

    def __init__(self, study: StudyTables, keys: dict[str, LegendKey] | None = None) -> None:
        self.label, self.config, self.keys = study.label, study.config, keys or {}
        self.tables = study.tables
        summary, rates = self.tables["summary"], self.tables["rates"]
        cells = summary.merge(rates[[*KEY, *rates.columns.difference(summary.columns)]], how="left")
        cells = cells.copy()  # This joins the columns in blocks; pandas warns of too many apart.
        self.swept = [axis for axis in SETTING if cells[axis].nunique() > 1]
        self.axes = self.swept or ["topology"]
        cells["place"] = [self._place(cell) for cell in cells.itertuples()]
        self.skipped = cells[cells.status == SKIPPED]
        cells = cells.drop(self.skipped.index).reset_index(drop=True)
        cells["tied_with_best"] = cells.tied_with_best.fillna(False)
        # Skipped rows leave gaps, for which whole numbers and truth values take other types.
        cells = cells.astype(
            dict.fromkeys(cells.select_dtypes("Int64"), int) | dict.fromkeys(_TRUTHS, bool)
        ).copy()
        for trait in TRAITS:
            cells[trait] = [getattr(METHODS[kind], trait) for kind in cells.kind]
        for column, at_round_end in _AT_ROUND_END.items():
            cells.loc[cells.round_end < cells.iteration, column] = cells[at_round_end]
        for column in _TEXTS:
            cells[column] = cells[column].astype(object).fillna("")
        # With no Hessian to go by, a slow approach to a far optimum passes for a steady state.
        cells.loc[cells.regime == "", cells.columns.str.startswith("steady_msd")] = np.nan
        cells["setting"] = cells.groupby(SETTING, sort=False).ngroup()
        cells["heading"] = [" · ".join(labels) for labels in cells[self.axes].to_numpy()]
        cells["stable"] = cells.status == "ok"
        cells["is_users"] = [METHODS[kind].step is None for kind in cells.kind]
        self.rounds = cells["asked_rounds"] = self.config.get("rounds") or 0
        self.cells, self.seeds = cells, int(cells.seeds.max())
        self.plot: dict[str, str | None] = self.config.get("plot", {})
        self.recommends = "finalists" in self.tables
        self.is_auto = self.config.get("strategies") == "auto"
        has_servers = (cells.has_rounds & (cells.rounds > 0)).any() and not self.is_auto
        self.is_federated = bool(self.rounds or has_servers)
        budget = self.config.get("budget") or {}
        self.limits: dict[str, float] = {cost: most for cost, most in budget.items() if most}
        self._positions: dict[str, dict] = {}

    @cached_property
    def rows(self) -> list[CellRow]:
        return list(self.cells.itertuples(index=False))

    @property
    def with_rounded_slopes(self) -> pd.DataFrame:
        """The cells with rounded slopes in theory, as a level line's would read as 2.66×10⁻¹⁵."""
        return self.cells.round({"slope_theory": 5, "slope_finite": 5})

    def _place(self, cell: CellRow) -> str:
        swept = [f"{axis} {named(getattr(cell, axis))}" for axis in self.axes if axis != "topology"]
        return named(cell.topology) + when(swept, f" with {listing(swept)}")

    def settings(self) -> Iterator[pd.DataFrame]:
        """The cells of each setting in turn."""
        return (cells for _, cells in self.cells.groupby("setting"))

    def curve(self, cell: CellRow) -> pd.DataFrame:
        return self.tables["curves"].iloc[self._rows_of("curves", cell)].assign(stable=cell.stable)

    def each_curve(self, cells: pd.DataFrame) -> list[pd.DataFrame]:
        return [self.curve(cell) for cell in cells.itertuples()]

    def curves(self, cells: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        return cells[KEY].merge(self.tables["curves"])[[*KEY, "iteration", *columns]]

    def step(self, strategy: str) -> dict[str, Any]:
        own = {} if self.is_auto else self.config["strategies"][strategy].get("step") or {}
        return self.config["step"] | {key: value for key, value in own.items() if value is not None}

    def remedy(self, cell: CellRow) -> str:
        """What to try for a run whose status is not `ok`."""
        # On least squares, a constant step is stable in mean square up to 2/(3 Tr H).
        stable = 0.3 / cell.hessian_trace if cell.decay == 0 else np.nan
        lower = f"give it a `step.mu` of {unpadded(np.fmin(cell.mu / 4, stable), 2)}"
        if cell.status == "unrecovered":
            return f"{lower}, or more `{length_key(cell)}`{and_budget(cell)}"
        faults = self.config["links"][cell.links]
        is_distorted = cell.uses_links and (faults["noise"] or faults["quantization"])
        if is_distorted and cell.status == "ran away":
            return "errors in its messages may build up, so try less `noise` or `quantization`"
        return lower

    def legend(self, cells: pd.DataFrame) -> list[LegendKey]:
        return [self.keys[strategy] for strategy in cells.strategy.unique()]

    def column(self, table: str, cell: CellRow, name: str) -> np.ndarray:
        """A column's values in the rows of one cell."""
        return self.tables[table][name].to_numpy()[self._rows_of(table, cell)]

    def per_seed(self, cell: CellRow, name: str = "risk") -> np.ndarray:
        """A cell's column of `replicates`, as seeds × the checkpoints of the last decade."""
        return self.column("replicates", cell, name).reshape(cell.seeds, -1)

    def ratio(self, above: CellRow, below: CellRow) -> tuple[float, float, float]:
        """One cell's final risk over another's, with a 95% interval that pairs their seeds."""
        floor = max(above.risk_floor, below.risk_floor)
        ratio = paired_ratio(self._final_risks(above), self._final_risks(below), floor)
        return ratio if above.has_intervals and below.has_intervals else (ratio[0], np.nan, np.nan)

    def _final_risks(self, cell: CellRow) -> np.ndarray:
        name = "risk_round_end" if cell.round_end < cell.iteration else "risk"
        return self.per_seed(cell, name)[:, -1]

    def noise_powers(self, cell: CellRow) -> np.ndarray:
        """The noise power Tr Rₖ of each node in a cell's setting."""
        return self.of_nodes(cell, "noise_power")

    def of_nodes(self, cell: CellRow, name: str) -> np.ndarray:
        """A column of noise.csv, for the nodes of a cell's setting."""
        return self._nodes[name].get_group((cell.topology, cell.noise, cell.problem)).to_numpy()

    @cached_property
    def _nodes(self) -> Any:
        return self.tables["noise"].groupby(["topology", "noise", "problem"])

    def _rows_of(self, table: str, cell: CellRow) -> np.ndarray:
        if table not in self._positions:
            self._positions[table] = self.tables[table].groupby(KEY, observed=True).indices
        return self._positions[table][tuple(getattr(cell, column) for column in KEY)]

    def where(self, cell: CellRow, but: str = "") -> str:
        """In brackets, the labels that tell this cell's setting from the study's others."""
        labels = [getattr(cell, axis) for axis in self.swept if axis != but]
        return f" ({', '.join(labels)})" if labels else ""

    def means(self, marks: str = "") -> str:
        """The sentence that tells how many seeds a figure rests on, and what `marks` mean."""
        if self.seeds == 1:
            return "One seed, so there are no intervals."
        return f"Means over {count(self.seeds, 'seed')}" + (
            f"; {marks} are 95% intervals." if marks else "."
        )

    @property
    def target(self) -> float:
        """The study's target risk; NaN if every start meets it."""
        return self.cells.target_risk.max()

    @property
    def chosen_for(self) -> str:
        """What the open keys were chosen for: `risk`, or a cost; empty if there were none."""
        return next(filter(None, self.cells.chosen_for), "")

    @property
    def aims_at_target(self) -> bool:
        """Whether open keys were chosen for the cost of a target, and not for the last risk."""
        return self.chosen_for not in ("", "risk")

    def ranks_by(self, cost: str, of_score: bool = False) -> bool:
        """Whether the strategies may be ranked by a cost of the target risk, or `of_score`."""
        aim = when((self.target_score > 0) == of_score, self.chosen_for)
        return all(is_fair(cost, keys.split(), aim) for keys in set(self.cells.chosen_keys))

    def spent_on_target(self, cell: CellRow, column: str) -> float:
        """A column of curves.csv where the risk reaches its target for good; NaN if it does not."""
        if pd.isna(cell.iterations_to_target):
            return np.nan
        if column == "rounds" and not cell.target_score > 0:
            return cell.rounds_to_target
        at = "iteration" if column in ("iteration", "epochs") else "round_end"
        passed, counted = (self.column("curves", cell, name).astype(float) for name in (at, column))
        spent = float(np.interp(cell.iterations_to_target, passed, counted))
        return np.ceil(spent - 1e-9) if column == "rounds" else spent

    @cached_property
    def scored(self) -> pd.DataFrame:
        """The cells with a result and a test score, in the metric of the first of them."""
        cells = self.cells[self.cells.stable & self.cells.test_score.notna()]
        return cells[cells.metric == self._metric]

    @property
    def _metric(self) -> str:
        return next(filter(None, self.cells.metric.dropna()), "")

    @property
    def measure(self) -> Measure:
        """How test scores are named and written, in a study that has them."""
        from ratebench.report.figures.scores import MEASURES

        return MEASURES[self._metric]

    @property
    def classifies(self) -> bool:
        return self._metric == "accuracy"

    @property
    def target_score(self) -> float:
        """The study's target for the test score; NaN if it has none."""
        return self.cells.target_score.max() if self._metric else np.nan

    def estimates(self, cells: pd.DataFrame) -> str:
        """The sentence for a caption, if some of these cells' checkpoints are not exact."""
        return when(
            self.curves(cells, ["estimated"]).estimated.any(),
            f"Before the last point, the {self.risk}{when(self._metric, ' or the test score')} is "
            "estimated from a sample of the rows.",
        )

    @property
    def risk(self) -> str:
        """What the column `risk` holds, in a sentence."""
        if self.cells.has_optimum.all():
            return "risk"
        return when(self.cells.has_optimum.any(), "risk or ") + "training loss"

    @property
    def full_risk(self) -> str:
        """What the column `risk` holds, on an axis."""
        return self.risk.replace("risk", "excess risk")

    @property
    def has_theory(self) -> bool:
        theories = self.tables["curves"][["theory_finite", "theory_asymptotic"]]
        return bool(theories.notna().any(axis=None))

    @property
    def budget(self) -> str:
        """The limits as in "3×10⁶ bits and 20 seconds"."""
        return listing([f"{unpadded(most)} {cost}" for cost, most in self.limits.items()])

    @property
    def length(self) -> str:
        """How long the runs are, as in "100 rounds", which may be unequal in iterations."""
        if self.limits:
            return f"a budget of {self.budget}"
        if self.rounds:
            return count(self.rounds, "round")
        return count(int(self.cells.iteration.max()), "iteration")

    @property
    def final(self) -> str:
        """When the final results are taken, as in "at iteration 1,000" or "after 100 rounds"."""
        cells = self.cells
        if self.limits:
            return "at the end of the budget"
        if self.rounds:
            are_random = (cells.rounds[cells.cooperates] != self.rounds).any()
            return f"after {when(are_random, 'about ')}{self.length}"
        if self.is_federated and cells.rounds.nunique(dropna=False) == 1:
            return f"after {count(round(cells.rounds.iloc[0]), 'round')}"
        early = when((cells.round_end < cells.iteration).any(), "the last end of a round by ")
        return f"at {early}iteration {whole(cells.iteration.max())}"

    @property
    def last(self) -> str:
        """When the final test scores are taken. Nodes move on after their last round has ended."""
        cells = self.cells
        moved = cells[(cells.round_end < cells.iteration) & ~cells.has_rounds]
        return (
            f"at iteration {whole(moved.iteration.max())}"
            if len(moved) and not self.limits
            else self.final
        )

    def last_rows(self, cells: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        """The last checkpoint of each cell's curve."""
        return self.curves(cells, columns).drop_duplicates(KEY, keep="last")

    @property
    def compresses(self) -> bool:
        """Whether a strategy names a compressor, or sends far shorter messages than another."""
        last = self.last_rows(self.cells, ["messages", "bits"]).query("messages > 0")
        sizes = (last.bits / last.messages).groupby(last.problem)
        is_named = not self.cells.compression.isin(["", "none"]).all()
        return is_named or bool((sizes.min() < sizes.max() / 2).any())

    @property
    def asymptote(self) -> str:
        """The name of theory_asymptotic. Theorem 1 covers only steps μ/i, without averaging."""
        covered = self.cells.regime.isin(["fast", "critical", "slow"]) & ~self.cells.averaged
        return "Theorem 1" if covered.all() else "the asymptotic theory"
