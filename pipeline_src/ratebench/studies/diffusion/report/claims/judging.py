"""From a measurement on some cells of a diffusion study to a finding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ratebench.report.verdicts import INCONCLUSIVE, OUTSIDE_REGIME, REFUTED, Finding, judge
from ratebench.report.words import unpadded, when
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep, and_budget, length_key

MIN_SEEDS = 16
"""The fewest seeds for a verdict. With fewer, an interval for so skewed a risk is unreliable."""
PAPER = "Towfic, Chen and Sayed"

Measurement = tuple[float, float, float]
"""An estimate, and the low and high end of its 95% interval."""


@dataclass(frozen=True)
class Claim:
    name: str
    source: str
    statement: str
    figure: str = "curves"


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
    for cell in cells:
        if cell.regime in ("slow", "critical"):
            cause = "With 2λμ ≤ 1 the starting error fades no faster than the noise"
            return Regime(False, f"{cause}; raise `step.mu` {larger_step(cell)}.")
    cause = "The finite-time theory shows that the run ends before the limit is reached"
    return all_of([cell.limit_reached for cell in cells], f"{cause}; {run_longer(*cells)}.")


def larger_step(cell: CellRow) -> str:
    """Words for the μ at which 2λμ is 2. Below 2λμ = 1, the slope in theory is −2λμ."""
    product = 1 if cell.regime == "critical" else -cell.slope_theory
    return f"to about {unpadded(2 * cell.mu / product, 2)}" if product > 0 else "until 2λμ > 1"


def lasting(cell: CellRow, iterations: float) -> str:
    """So many iterations in the study's own key, as in "2,000 `rounds`"."""
    return f"{_in_own_unit(cell, iterations):,.0f} `{length_key(cell)}`{and_budget(cell)}"


def moment(cell: CellRow, iteration: int) -> str:
    """An iteration in the study's own unit, as in "round 10"."""
    return f"{length_key(cell).removesuffix('s')} {_in_own_unit(cell, iteration):,.0f}"


def _in_own_unit(cell: CellRow, iterations: float) -> float:
    return max(iterations * (cell.asked_rounds or cell.iteration) // cell.iteration, 1)


def run_longer(*cells: CellRow, decades: int = 0) -> str:
    """The remedy for a run that ends too early, and must go on for so many decades after that."""
    short = [c for c in cells if decades or pd.isna(c.limit_reached) or not c.limit_reached]
    needed = np.array([cell.theorem_holds_from for cell in short], float)
    iterations = 10**decades * np.max(needed, initial=0)
    if iterations > cells[0].iteration:
        rounded = float(f"{_in_own_unit(cells[0], iterations):.2g}")
        return f"raise `{length_key(cells[0])}` to about {rounded:,.0f}{and_budget(cells[0])}"
    if cells[0].decay == 0:
        return (
            f"try a `step.mu` of {unpadded(cells[0].mu / 4, 2)}, with "
            f"{lasting(cells[0], 4 * cells[0].iteration)}"
        )
    return (
        f"try {lasting(cells[0], 10 * cells[0].iteration)}, though the theory cannot yet say "
        "if that is enough"
    )


def stop_sooner(sweep: Sweep, cells: Sequence[CellRow]) -> str:
    """The remedy that names the last checkpoint before these cells' risks are rounding error."""
    risks = np.array([sweep.column("curves", cell, "risk") for cell in cells])
    above = (risks > [[cell.risk_floor] for cell in cells]).all(axis=0)
    before = sweep.column("curves", cells[0], "iteration")[np.logical_and.accumulate(above)]
    length = _in_own_unit(cells[0], before.max(initial=0))
    lower = when(before.any(), f"lower `{length_key(cells[0])}` to {length:,.0f}, or ")
    return f"{lower}try `noise` with `variances: 1`"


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
        note = f"The simulation {how}; {sweep.remedy(failed[0])}."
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
        figure=claim.figure,
        # A share of seeds takes few values, so it is the risks that tell equal cases.
        basis=str([cell.risk for cell in cells]),
    )


@np.errstate(all="ignore")
def quotient(above: float, below: float) -> float:
    return float(np.divide(above, below))
