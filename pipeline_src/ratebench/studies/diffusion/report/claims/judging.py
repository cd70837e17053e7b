"""From a measurement on some cells of a diffusion study to a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratebench.report.verdicts import INCONCLUSIVE, OUTSIDE_REGIME, REFUTED, Finding, judge
from ratebench.report.words import printable
from ratebench.studies.diffusion.report.claims.remedies import (
    run_longer,
    settle,
    small_step_gap,
    stop_sooner,
    with_step,
)
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

MIN_SEEDS = 16
"""The fewest seeds for a verdict. With fewer, an interval for so skewed a risk is unreliable."""
PAPER = "Towfic, Chen and Sayed"
RISK_RATIO = "ratio of the two final risks"

Measurement = tuple[float, float, float]
"""An estimate, and the low and high end of its 95% interval."""


@dataclass(frozen=True)
class Claim:
    name: str
    source: str
    statement: str
    quantity: str
    """What its cases measure, as an axis names it."""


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


def in_the_limit(*cells: CellRow) -> Regime:
    """The regime of a claim on long runs and small steps, judged from the finite-time theory."""
    short = [cell for cell in cells if pd.notna(cell.limit_reached) and not cell.limit_reached]
    for cell in cells:
        if cell.regime in ("slow", "critical"):
            remedy = with_step(cells, quotient(2 * cell.mu, cell.two_lambda_mu))
            return Regime(
                False, f"With 2λμ ≤ 1 the start fades no faster than the noise; {remedy}."
            )
    if not short:
        return all_of([cell.limit_reached for cell in cells], "")
    cause = "The run ends before the limit is reached"
    if cells[0].decay:
        return Regime(False, f"{cause}; {run_longer(short, margin=2)}.")
    gap = max(map(small_step_gap, short))
    if gap > 0.1 or all(pd.notna(cell.steady_msd_db) for cell in short):
        cause = "The step is too large for the formula, which is for small ones"
    return Regime(False, f"{cause}; {settle(cells, gap)}.")


def all_of(conditions: Sequence[Any], otherwise: str) -> Regime:
    if any(pd.notna(each) and not each for each in conditions):
        return Regime(False, otherwise)
    return Regime(None if any(map(pd.isna, conditions)) else True)


def finding(
    sweep: Sweep,
    claim: Claim,
    cells: Sequence[CellRow],
    subject: str,
    predicted: float,
    measurement: Measurement,
    tolerance: Tolerance,
    regime: Regime,
) -> Finding:
    verdict, note = judge(measurement[1:], (tolerance.least, tolerance.most)), ""
    if not all(cell.has_intervals for cell in cells):
        measurement, verdict = (measurement[0], np.nan, np.nan), INCONCLUSIVE
        note = "The seeds may share a method's own draws; draw from `net.random`, for each seed."
    elif failed := [cell for cell in cells if not cell.stable]:
        how = "diverged" if failed[0].status == "diverged" else "ended well above its start"
        verdict = OUTSIDE_REGIME
        note = f"'{printable(failed[0].strategy)}' {how}; {sweep.remedy(failed[0])}."
    elif exact := [cell for cell in cells if cell.risk <= cell.risk_floor]:
        verdict = OUTSIDE_REGIME
        note = f"The {sweep.risk} has fallen to rounding error; {stop_sooner(sweep, exact)}."
    elif regime.holds is False:
        verdict, note = OUTSIDE_REGIME, regime.otherwise
    elif cells[0].seeds < MIN_SEEDS:
        verdict, note = INCONCLUSIVE, f"Too few seeds for a verdict; raise `seeds` to {MIN_SEEDS}."
    elif regime.holds is None and verdict == REFUTED:
        verdict = INCONCLUSIVE
        note = "With no finite-time theory, a miss may only mean that the run is short."
    elif verdict == INCONCLUSIVE:
        note = (
            f"The interval reaches past the tolerance; {4 * cells[0].seeds:,} `seeds` "
            "would halve it."
        )
    return Finding(
        claim.name,
        sweep.label,
        float(predicted),
        *measurement,
        verdict,
        claim.source,
        claim.statement,
        subject,
        tolerance.text,
        note,
        quantity=claim.quantity,
        case=_case(sweep, cells),
        accepted_low=tolerance.least,
        accepted_high=tolerance.most,
        seeds=int(cells[0].seeds),
        # A share of seeds takes few values, so it is the risks that tell equal cases.
        basis=str([cell.risk for cell in cells]),
    )


def _case(sweep: Sweep, cells: Sequence[CellRow]) -> str:
    """The labels of one cell, or of one cell over another."""
    first = cells[0]
    if first.topology != cells[-1].topology:
        where = sweep.where(first, but="topology")
        return f"{first.topology} ÷ {cells[-1].topology}, {first.strategy}{where}"
    return " ÷ ".join(cell.strategy for cell in cells) + sweep.where(first)


@np.errstate(all="ignore")
def quotient(above: float, below: float) -> float:
    return float(np.divide(above, below))
