"""A diffusion study's tables, arranged for judging claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratebench.intervals import log_contrast
from ratebench.report.claims.verdicts import INCONCLUSIVE, OUTSIDE_REGIME, REFUTED, Finding, judge
from ratebench.report.inputs import StudyTables

AXES = ["strategy", "topology", "noise", "links"]
MIN_SEEDS = 16
"""With fewer, an interval for so skewed a quantity cannot be trusted."""
PAPER = "Towfic, Chen and Sayed"

Cell = Any
"""One setting's row of summary.csv and rates.csv, with its columns as attributes."""
Measurement = tuple[float, float, float]
"""An estimate, and the low and high end of its 95% interval."""


@dataclass(frozen=True)
class Claim:
    name: str
    source: str
    statement: str


@dataclass(frozen=True)
class Tolerance:
    least: float
    most: float
    text: str


@dataclass(frozen=True)
class Regime:
    """Whether a claim's conditions are met: True, False, or None where nobody can tell."""

    holds: bool | None = True
    otherwise: str = ""


def within_factor(predicted: float, factor: float = 1.25) -> Tolerance:
    return Tolerance(predicted / factor, predicted * factor, f"within a factor of {factor}")


def at_most(limit: float) -> Tolerance:
    return Tolerance(0.0, limit, f"at most {limit}")


def in_the_limit(*cells: Cell) -> Regime:
    if any(cell.regime in ("slow", "critical") for cell in cells):
        return Regime(False, "With 2λμ ≤ 1 the starting error fades no faster than the noise.")
    return all_of(
        [cell.limit_reached for cell in cells],
        "The finite-time theory shows that the limit is not reached by the horizon.",
    )


def all_of(conditions: Sequence[Any], otherwise: str) -> Regime:
    if any(pd.notna(each) and not each for each in conditions):
        return Regime(False, otherwise)
    return Regime(None if any(map(pd.isna, conditions)) else True)


def key(cell: Cell) -> tuple[str, ...]:
    return cell.strategy, cell.topology, cell.noise, cell.links


class Evidence:
    def __init__(self, study: StudyTables) -> None:
        self.label, self.tables = study.label, study.tables
        summary = study.tables["summary"]
        rates = study.tables["rates"].drop(columns="status")
        self.cells: list[Cell] = list(summary.merge(rates, on=AXES).itertuples(index=False))
        self._swept = [axis for axis in AXES[1:] if summary[axis].nunique() > 1]
        self._rows: dict[str, dict] = {}

    def column(self, table: str, cell: Cell, name: str) -> np.ndarray:
        """A column's values in the rows of one setting."""
        frame = self.tables[table]
        if table not in self._rows:
            self._rows[table] = frame.groupby(AXES, observed=True, sort=False).indices
        return frame[name].to_numpy()[self._rows[table][key(cell)]]

    def per_seed(self, cell: Cell, name: str = "risk") -> np.ndarray:
        """seeds × the checkpoints of the last decade"""
        return self.column("replicates", cell, name).reshape(cell.seeds, -1)

    def risk_ratio(self, above: Cell, below: Cell) -> Measurement:
        return paired_ratio(self.per_seed(above)[:, -1], self.per_seed(below)[:, -1])

    def where(self, cell: Cell, but: str = "") -> str:
        """The labels that tell this setting from the study's others, the strategy aside."""
        labels = [getattr(cell, axis) for axis in self._swept if axis != but]
        return f" ({', '.join(labels)})" if labels else ""

    def finding(
        self,
        claim: Claim,
        cells: Sequence[Cell],
        subject: str,
        predicted: float,
        measurement: Measurement,
        tolerance: Tolerance,
        regime: Regime,
    ) -> Finding:
        verdict, note = judge(measurement[1:], (tolerance.least, tolerance.most)), ""
        if any(cell.status != "ok" for cell in cells):
            verdict, note = OUTSIDE_REGIME, "The simulation diverged."
        elif any(cell.risk <= cell.risk_floor for cell in cells):
            verdict, note = OUTSIDE_REGIME, "The risk has fallen to rounding error."
        elif regime.holds is False:
            verdict, note = OUTSIDE_REGIME, regime.otherwise
        elif cells[0].seeds < MIN_SEEDS:
            verdict, note = INCONCLUSIVE, f"A verdict needs at least {MIN_SEEDS} seeds."
        elif regime.holds is None and verdict == REFUTED:
            verdict = INCONCLUSIVE
            note = "With no finite-time theory, a miss may only mean that the horizon is short."
        elif verdict == INCONCLUSIVE:
            note = "The interval reaches past the tolerance; more seeds would narrow it."
        return Finding(
            claim.name,
            self.label,
            float(predicted),
            *measurement,
            verdict,
            claim.source,
            claim.statement,
            subject,
            tolerance.text,
            note,
        )


@np.errstate(all="ignore")
def quotient(above: float, below: float) -> float:
    return float(np.divide(above, below))


def paired_ratio(above: np.ndarray, below: np.ndarray) -> Measurement:
    """The ratio of two means over the same seeds."""
    return geometric(np.column_stack([above, below]), np.array([1.0, -1.0]))


@np.errstate(over="ignore")
def geometric(values: np.ndarray, weights: np.ndarray) -> Measurement:
    """Π (mean of column j)^weights[j]"""
    estimate, low, high = np.exp(log_contrast(values, weights)).tolist()
    return estimate, low, high
