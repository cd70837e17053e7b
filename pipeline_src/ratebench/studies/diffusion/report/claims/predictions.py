"""Claims that set one setting's simulation beside a theory."""

from collections.abc import Iterator

import numpy as np

from ratebench.intervals import geometric, share_interval
from ratebench.report.verdicts import Finding
from ratebench.studies.diffusion.report.claims.judging import (
    PAPER,
    Claim,
    Regime,
    Tolerance,
    all_of,
    finding,
    in_the_limit,
    within_factor,
)
from ratebench.studies.diffusion.report.claims.remedies import (
    lasting,
    moment,
    run_longer,
    with_step,
)
from ratebench.studies.diffusion.report.sweep import Sweep

RATE = Claim(
    "rate",
    f"{PAPER}, Theorem 1",
    "With 2λμ > 1 the excess risk falls as 1/i.",
    "slope of log risk against log iteration",
)
STEP_REGIMES = Claim(
    "step_regimes",
    f"{PAPER}, equation (22)",
    "The rate is 1/i, log(i)/i or i^(−2λμ) as 2λμ is above, at or below one.",
    "slope of log risk against log iteration",
)
THEOREM_1 = Claim(
    "theorem_1",
    f"{PAPER}, Theorem 1",
    "The excess risk approaches pᵀLᵢp/2, constant included.",
    "final excess risk",
)
OTHER_STEPS = Claim(
    "other_steps",
    "stochastic approximation theory",
    "Constant steps, slower decay and averaging reach their predicted risk.",
    "final excess risk",
)
MARKOV = Claim(
    "markov_bound",
    f"{PAPER}, section 3",
    "With probability 1 − δ a node's risk is below pᵀLᵢp/(2δ).",
    "share of seeds under the bound",
)
FINITE_TIME = Claim(
    "finite_time",
    "ratebench",
    "The finite-time theory predicts the curve, network included.",
    "simulated ÷ predicted risk",
)
STEADY_STATE = Claim(
    "steady_state",
    "adaptive filter theory",
    "A small constant step settles at a mean square deviation of (μ/2) Tr(H⁻¹G).",
    "steady mean square deviation (dB)",
)
TRACKING = Claim(
    "tracking",
    "adaptive filter theory",
    "A drifting optimum adds a lag in proportion to 1/μ to that deviation.",
    "steady mean square deviation (dB)",
)

DECIBELS = 1.0
SLOPE_TOLERANCE = 0.1
FINITE_FACTOR = 1.15
DELTA = 0.1


def rates(sweep: Sweep) -> Iterator[Finding]:
    regimes = ("fast", "critical", "slow")
    cells = [c for c in sweep.rows if c.regime in regimes and np.isfinite(c.slope_theory)]
    cells = [cell for cell in cells if not cell.averaged]
    varied = any(cell.regime != "fast" for cell in cells)
    for cell in cells:
        least, most = cell.slope_theory - SLOPE_TOLERANCE, cell.slope_theory + SLOPE_TOLERANCE
        tolerance = Tolerance(least, most, f"within {SLOPE_TOLERANCE}")
        regime = all_of(
            [cell.settled],
            "The start or the network still shapes the fitted decade; "
            f"{run_longer([cell], margin=10)}.",
        )
        subject = f"slope of {cell.strategy}{sweep.where(cell)}"
        measured = cell.slope, cell.slope_low, cell.slope_high
        for claim in [RATE] * (cell.regime == "fast") + [STEP_REGIMES] * varied:
            yield finding(
                sweep, claim, [cell], subject, cell.slope_theory, measured, tolerance, regime
            )


def levels(sweep: Sweep) -> Iterator[Finding]:
    for cell in sweep.rows:
        if np.isfinite(cell.theory_asymptotic):
            yield finding(
                sweep,
                THEOREM_1 if cell.decay == 1 and not cell.averaged else OTHER_STEPS,
                [cell],
                f"final risk of {cell.strategy}{sweep.where(cell)}",
                cell.theory_asymptotic,
                (cell.risk, cell.risk_low, cell.risk_high),
                within_factor(cell.theory_asymptotic),
                in_the_limit(cell),
            )


def markov_coverage(sweep: Sweep) -> Iterator[Finding]:
    for cell in sweep.rows:
        if cell.cooperates and cell.decay == 1 and np.isfinite(cell.theory_asymptotic):
            risks = sweep.per_seed(cell, "risk_noisiest")[:, -1]
            yield finding(
                sweep,
                MARKOV,
                [cell],
                f"share of seeds under the bound at the noisiest node, δ = {DELTA}, "
                f"{cell.strategy}{sweep.where(cell)}",
                1 - DELTA,
                share_interval(risks <= cell.theory_asymptotic / DELTA),
                Tolerance(1 - DELTA, 1.0, f"at least {1 - DELTA}"),
                in_the_limit(cell),
            )


def finite_time(sweep: Sweep) -> Iterator[Finding]:
    for cell in sweep.rows:
        if not np.isfinite(cell.theory_finite):
            continue
        risks = sweep.per_seed(cell)
        iterations = sweep.per_seed(cell, "iteration")[0]
        rows = np.searchsorted(sweep.column("curves", cell, "iteration"), iterations)
        theory = sweep.column("curves", cell, "theory_finite")[rows]
        trusted = iterations >= cell.finite_holds_from
        gentler = "raise `step.offset`" if cell.decay else with_step([cell], cell.mu / 4)
        regime = Regime(
            bool(trusted.any()),
            "The start still dominates the risk, or the step is near instability; "
            f"run {lasting(cell, 10 * cell.iteration)}, or {gentler}.",
        )
        if cell.weights == "adaptive":
            regime = Regime(
                False,
                "The prediction is for the weights that this rule approaches; "
                "`weights: hastings` tests it.",
            )
        trusted[-1] = True
        with np.errstate(all="ignore"):
            ratios = (risks / theory)[:, trusted]
        yield finding(
            sweep,
            FINITE_TIME,
            [cell],
            f"simulated ÷ predicted risk from {moment(cell, iterations[trusted][0])}, "
            f"{cell.strategy}{sweep.where(cell)}",
            1.0,
            geometric(ratios, np.full(trusted.sum(), 1 / trusted.sum())),
            within_factor(1.0, FINITE_FACTOR),
            regime,
        )


def steady_states(sweep: Sweep) -> Iterator[Finding]:
    for cell in sweep.rows:
        if np.isfinite(predicted := cell.steady_msd_db_asymptotic):
            yield finding(
                sweep,
                TRACKING if cell.drift else STEADY_STATE,
                [cell],
                f"steady deviation in dB of {cell.strategy}{sweep.where(cell)}",
                predicted,
                (cell.steady_msd_db, cell.steady_msd_db_low, cell.steady_msd_db_high),
                Tolerance(predicted - DECIBELS, predicted + DECIBELS, f"within {DECIBELS:g} dB"),
                in_the_limit(cell),
            )


PREDICTIONS = (rates, levels, markov_coverage, finite_time, steady_states)
