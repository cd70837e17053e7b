"""Claims that set one setting's simulation beside a theory."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import binomtest

from ratebench.report.claims.evidence import (
    PAPER,
    Claim,
    Evidence,
    Regime,
    Tolerance,
    all_of,
    geometric,
    in_the_limit,
    within_factor,
)
from ratebench.report.claims.verdicts import Finding

RATE = Claim("rate", f"{PAPER}, Theorem 1", "With 2λμ > 1 the excess risk falls as 1/i.")
STEP_REGIMES = Claim(
    "step_regimes",
    f"{PAPER}, equation (22)",
    "The rate is 1/i, log(i)/i or i^(−2λμ) as 2λμ is above, at or below one.",
)
THEOREM_1 = Claim(
    "theorem_1", f"{PAPER}, Theorem 1", "The excess risk approaches pᵀLᵢp/2, constant included."
)
OTHER_STEPS = Claim(
    "other_steps",
    "stochastic approximation theory",
    "Constant steps, slower decay and averaging reach their predicted risk.",
)
MARKOV = Claim(
    "markov_bound",
    f"{PAPER}, section 3",
    "With probability 1 − δ a node's risk is below pᵀLᵢp/(2δ).",
)
FINITE_TIME = Claim(
    "finite_time", "ratebench", "The finite-time theory predicts the curve, network included."
)

SLOPE_TOLERANCE = 0.1
FINITE_FACTOR = 1.15
DELTA = 0.1


def rates(evidence: Evidence) -> Iterator[Finding]:
    regimes = ("fast", "critical", "slow")
    cells = [c for c in evidence.cells if c.regime in regimes and np.isfinite(c.slope_theory)]
    cells = [cell for cell in cells if not cell.averaged]
    varied = any(cell.regime != "fast" for cell in cells)
    for cell in cells:
        least, most = cell.slope_theory - SLOPE_TOLERANCE, cell.slope_theory + SLOPE_TOLERANCE
        tolerance = Tolerance(least, most, f"within {SLOPE_TOLERANCE}")
        regime = all_of([cell.settled], "The start or the network still shapes the fitted decade.")
        subject = f"slope of {cell.strategy}{evidence.where(cell)}"
        measured = cell.slope, cell.slope_low, cell.slope_high
        for claim in [RATE] * (cell.regime == "fast") + [STEP_REGIMES] * varied:
            yield evidence.finding(
                claim, [cell], subject, cell.slope_theory, measured, tolerance, regime
            )


def levels(evidence: Evidence) -> Iterator[Finding]:
    for cell in evidence.cells:
        if np.isfinite(cell.theory_asymptotic):
            yield evidence.finding(
                THEOREM_1 if cell.decay == 1 and not cell.averaged else OTHER_STEPS,
                [cell],
                f"final risk of {cell.strategy}{evidence.where(cell)}",
                cell.theory_asymptotic,
                (cell.risk, cell.risk_low, cell.risk_high),
                within_factor(cell.theory_asymptotic),
                in_the_limit(cell),
            )


def markov_coverage(evidence: Evidence) -> Iterator[Finding]:
    for cell in evidence.cells:
        cooperative = cell.kind != "noncooperative"
        if cooperative and cell.decay == 1 and np.isfinite(cell.theory_asymptotic):
            risks = evidence.per_seed(cell, "risk_noisiest")[:, -1]
            covered = binomtest(int((risks <= cell.theory_asymptotic / DELTA).sum()), len(risks))
            yield evidence.finding(
                MARKOV,
                [cell],
                f"share of seeds under the bound at the noisiest node, δ = {DELTA}, "
                f"{cell.strategy}{evidence.where(cell)}",
                1 - DELTA,
                (covered.statistic, *covered.proportion_ci()),
                Tolerance(1 - DELTA, 1.0, f"at least {1 - DELTA}"),
                in_the_limit(cell),
            )


def finite_time(evidence: Evidence) -> Iterator[Finding]:
    for cell in evidence.cells:
        if not np.isfinite(cell.theory_finite):
            continue
        risks = evidence.per_seed(cell)
        iterations, theory = (
            evidence.column("curves", cell, name)[-risks.shape[1] :]
            for name in ("iteration", "theory_finite")
        )
        trusted = iterations >= cell.finite_holds_from
        regime = Regime(
            bool(trusted.any()),
            "The start still dominates the risk, or the step is near instability.",
        )
        if cell.weights == "adaptive":
            regime = Regime(False, "The prediction is for the weights that this rule approaches.")
        trusted[-1] = True
        with np.errstate(all="ignore"):
            ratios = (risks / theory)[:, trusted]
        yield evidence.finding(
            FINITE_TIME,
            [cell],
            f"simulated ÷ predicted risk from iteration {iterations[trusted][0]:,}, "
            f"{cell.strategy}{evidence.where(cell)}",
            1.0,
            geometric(ratios, np.full(trusted.sum(), 1 / trusted.sum())),
            within_factor(1.0, FINITE_FACTOR),
            regime,
        )


PREDICTIONS = (rates, levels, markov_coverage, finite_time)
