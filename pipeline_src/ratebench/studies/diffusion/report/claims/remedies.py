"""What to change so that a run meets a claim's conditions, and how long it would then take."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ratebench.report.words import listing, printable, unpadded, when
from ratebench.spec import MAX_ITERATIONS
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep, and_budget, length_key

_GAP = 0.05
"""The share of the limit that a remedy leaves to the corrections: half of what a regime allows."""
_START_LEFT = 0.002
"""The share of a steady risk that a remedy leaves to the start, halfway through the run."""


def with_step(cells: Sequence[CellRow], mu: float) -> str:
    """The remedy of a new step, as in "give 'ATC' a `step.mu` of 0.5"."""
    labels = dict.fromkeys(f"'{printable(cell.strategy)}'" for cell in cells)
    return f"give {listing(list(labels))} a `step.mu` of {unpadded(mu, 2)}"


def lasting(cell: CellRow, iterations: float) -> str:
    """So many iterations in the study's own key, with their time if it is over a minute."""
    seconds = cell.training_seconds * iterations / cell.iteration
    text = f"{_in_own_unit(cell, iterations):,.0f} `{length_key(cell)}`{and_budget(cell)}"
    if iterations > MAX_ITERATIONS:
        return f"{text}, which is more than a study may have"
    return f"{text} (roughly {_duration(seconds)} on one core)" if seconds > 60 else text


def _duration(seconds: float) -> str:
    units = {"days": 86_400, "hours": 3600, "minutes": 60}
    unit = next((name for name, size in units.items() if seconds >= 1.5 * size), "")
    return f"{unpadded(round(seconds / units[unit]), 2)} {unit}" if unit else "a minute"


def moment(cell: CellRow, iteration: int) -> str:
    """An iteration in the study's own unit, as in "round 10"."""
    return f"{length_key(cell).removesuffix('s')} {_in_own_unit(cell, iteration):,.0f}"


def _in_own_unit(cell: CellRow, iterations: float) -> float:
    # As a float, since the tables' 32-bit iterations would overflow in the product.
    return max(float(iterations) * (cell.asked_rounds or cell.iteration) // cell.iteration, 1)


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")


def run_longer(cells: Sequence[CellRow], margin: float) -> str:
    """The remedy for a decaying step: `margin` times the iterations at which the theories meet."""
    first, meetings = cells[0], np.array([cell.theorem_holds_from for cell in cells], float)
    if (needed := margin * meetings.max()) > first.iteration:
        return f"run {lasting(first, _two_digits(needed))}"
    longer = lasting(first, 10 * first.iteration)
    return f"run {longer}, though the theory cannot yet say if that is enough"


def small_step_gap(cell: CellRow) -> float:
    """By how much a constant step's steady risk is predicted to exceed the small-step formula."""
    has_settled = pd.notna(cell.steady_msd_db)
    # Until the start has faded, only the nodes' disagreement tells of the steady state.
    rest = cell.theory_asymptotic if has_settled else cell.risk_of_mean_theory
    own = cell.mu * cell.hessian_trace / 2
    return float(np.nanmax([0, own, (cell.theory_finite - rest) / cell.theory_asymptotic]))


def settle(cells: Sequence[CellRow], gap: float) -> str:
    """The remedy for a constant step, whose gap to the limit is in proportion to it."""
    first = cells[0]
    mu = _two_digits(first.mu * _GAP / max(gap, _GAP))
    risk = min(cell.theory_asymptotic for cell in cells) * mu / first.mu
    # The start fades as exp(−2λμi).
    fading = first.two_lambda_mu * mu / first.mu
    needed = 2 * np.log1p(first.starting_risk / (_START_LEFT * risk)) / fading
    parts = [with_step(cells, mu)] * bool(mu != first.mu or first.mu_chosen_by)
    if not (parts and needed <= first.iteration):
        longer = np.fmax(needed, 2 * first.iteration)
        parts.append(f"run {lasting(first, _two_digits(longer))}")
    return ", and ".join(parts)


def stop_sooner(sweep: Sweep, cells: Sequence[CellRow]) -> str:
    """The remedy that names the last checkpoint before these cells' risks are rounding error."""
    risks = np.array([sweep.column("curves", cell, "risk") for cell in cells])
    above = (risks > [[cell.risk_floor] for cell in cells]).all(axis=0)
    before = sweep.column("curves", cells[0], "iteration")[np.logical_and.accumulate(above)]
    length = _in_own_unit(cells[0], before.max(initial=0))
    lower = when(before.any(), f"lower `{length_key(cells[0])}` to {length:,.0f}, or ")
    return f"{lower}try `noise` with `variances: 1`"
