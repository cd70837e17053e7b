"""Claims that compare settings, or nodes, which saw the same samples."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ratebench.intervals import paired_ratio
from ratebench.report.verdicts import Finding
from ratebench.studies.diffusion.axes import KEY, SETTING
from ratebench.studies.diffusion.report.claims.judging import (
    PAPER,
    RISK_RATIO,
    Claim,
    Regime,
    Tolerance,
    at_most,
    finding,
    in_the_limit,
    quotient,
    within_factor,
)
from ratebench.studies.diffusion.report.claims.remedies import (
    lasting,
    run_longer,
    settle,
    small_step_gap,
    with_step,
)
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep, risk_of

N_FOLD = Claim(
    "n_fold_gain",
    f"{PAPER}, section 3",
    "N cooperating nodes have 1/N of the risk of nodes alone.",
    RISK_RATIO,
)
MATCHES_CENTRALIZED = Claim(
    "matches_centralized",
    f"{PAPER}, equation (27)",
    "Diffusion with doubly stochastic weights matches a fusion centre with equal weights.",
    RISK_RATIO,
)
HASTINGS_GAIN = Claim(
    "hastings_gain",
    f"{PAPER}, equations (26) to (28)",
    "Hastings weights gain the ratio of the noise's arithmetic to its harmonic mean.",
    RISK_RATIO,
)
NOISY_NODES = Claim(
    "noisy_nodes",
    f"{PAPER}, Figure 2",
    "Noisy nodes converge with the rest.",
    "risk of the noisiest ÷ the quietest node",
)
ANY_TOPOLOGY = Claim(
    "any_topology", f"{PAPER}, Theorem 1", "In the limit the topology does not matter.", RISK_RATIO
)
ATC_BEST = Claim(
    "atc_best",
    f"{PAPER}, section 2",
    "Adapt-then-combine is no worse than CTA or consensus.",
    RISK_RATIO,
)
TUNED = Claim(
    "tuned_weights", "ratebench", "Tuned weights are no worse than Hastings weights.", RISK_RATIO
)
ADAPTIVE = Claim(
    "adaptive_weights",
    "ratebench",
    "Nodes that estimate their noise come close to Hastings.",
    RISK_RATIO,
)

HASTINGS = ("hastings", "hastings_approximate")
SCHEDULE = ("mu", "offset", "decay", "average_from", "momentum")
SAME_SETTING = (*SETTING, *SCHEDULE)
SAME_BUT_TOPOLOGY = (*(axis for axis in KEY if axis != "topology"), "nodes")
NO_WORSE = 1.02
UNEVEN = 1.05
"""The ratio of the noise's two means, or of its extremes, from which it counts as uneven."""


def pairs(
    sweep: Sweep,
    subjects: Callable[[CellRow], bool],
    references: Callable[[CellRow], bool],
    same: tuple[str, ...] = SAME_SETTING,
    on_budget: bool = False,
) -> Iterator[tuple[CellRow, CellRow]]:
    """Each subject with the first other reference that agrees with it in the columns `same`.

    They also end at one iteration, which in a study of `rounds` not all strategies do. A claim
    `on_budget` is about a contest and not about a limit, and takes each where its budget ends.
    """
    same = same if on_budget and sweep.limits else (*same, "iteration")
    candidates = defaultdict(list)
    for cell in filter(references, sweep.rows):
        candidates[tuple(getattr(cell, name) for name in same)].append(cell)
    for cell in filter(subjects, sweep.rows):
        matches = candidates[tuple(getattr(cell, name) for name in same)]
        if matches and matches[0] is not cell:
            yield cell, matches[0]


def _has_limit(cell: CellRow) -> bool:
    return bool(np.isfinite(cell.theory_asymptotic))


def _even(*traits: str) -> Callable[[CellRow], bool]:
    """A test for cells whose method has any of these traits, and whose nodes weigh equally."""
    return lambda cell: (
        any(getattr(cell, trait) for trait in traits)
        and _has_limit(cell)
        and bool(cell.doubly_stochastic)
    )


def compare(
    sweep: Sweep,
    claim: Claim,
    cells: tuple[CellRow, CellRow],
    predicted: float,
    tolerance: Tolerance | None = None,
    regime: Regime | None = None,
) -> Finding:
    """A finding on one risk over another: by default in the limit, within the usual factor."""
    above, below = cells
    risk = risk_of(above)
    subject = f"{risk} of {above.strategy} ÷ {below.strategy}{sweep.where(above)}"
    if above.topology != below.topology:
        where = sweep.where(above, but="topology")
        subject = f"{risk} on {above.topology} ÷ on {below.topology}, {above.strategy}{where}"
    return finding(
        sweep,
        claim,
        cells,
        subject,
        predicted,
        sweep.ratio(above, below),
        tolerance or within_factor(predicted),
        regime or in_the_limit(*cells),
    )


def n_fold_gain(sweep: Sweep) -> Iterator[Finding]:
    cooperating = _even("is_centralized", "mixes")
    for cell, alone in pairs(sweep, cooperating, lambda each: not each.cooperates):
        if _has_limit(alone):
            yield compare(sweep, N_FOLD, (alone, cell), cell.nodes)


def matches_centralized(sweep: Sweep) -> Iterator[Finding]:
    for cells in pairs(sweep, _even("diffuses"), _even("is_centralized")):
        yield compare(sweep, MATCHES_CENTRALIZED, cells, 1.0)


def hastings_gain(sweep: Sweep) -> Iterator[Finding]:
    def weighted(cell: CellRow) -> bool:
        return cell.diffuses and cell.weights in HASTINGS and _has_limit(cell)

    for cell, even in pairs(sweep, weighted, _even("is_centralized", "diffuses")):
        power = sweep.noise_powers(cell)
        gain = power.mean() * (1 / power).mean()
        exact = even.theory_asymptotic / cell.theory_asymptotic
        if gain >= UNEVEN:
            regime = in_the_limit(cell, even)
            if abs(exact / gain - 1) > 0.1:
                regime = Regime(
                    False,
                    "The approximation (25) needs 2λμ well above one; "
                    f"{with_step([even, cell], 4 * cell.mu)}.",
                )
            yield compare(sweep, HASTINGS_GAIN, (even, cell), gain, regime=regime)


def noisy_nodes(sweep: Sweep) -> Iterator[Finding]:
    for cell in sweep.rows:
        if not cell.diffuses or not _has_limit(cell):
            continue
        power = sweep.noise_powers(cell)
        if power.max() < UNEVEN * power.min():
            continue
        predicted = sweep.column("nodes", cell, "theory_finite").reshape(cell.nodes, -1)[:, -1]
        apart = quotient(predicted[power.argmax()], predicted[power.argmin()])
        noisy, quiet = (sweep.per_seed(cell, f"risk_{end}") for end in ("noisiest", "quietest"))
        if cell.decay:
            why = f"These nodes have not yet met; {run_longer([cell], margin=2)}."
        else:
            # Where the nodes' disagreement is most of their risks, it hides how far apart they are.
            gap = max(small_step_gap(cell), abs(apart - 1))
            why = f"The step keeps these nodes apart; {settle([cell], gap)}."
        yield finding(
            sweep,
            NOISY_NODES,
            [cell],
            f"risk of the noisiest ÷ the quietest node, {cell.strategy}{sweep.where(cell)}",
            1.0,
            paired_ratio(noisy[:, -1], quiet[:, -1], cell.risk_floor),
            within_factor(1.0),
            Regime(None if np.isnan(apart) else bool(abs(apart - 1) <= 0.1), why),
        )


def any_topology(sweep: Sweep) -> Iterator[Finding]:
    def comparable(cell: CellRow) -> bool:
        # These rules give the same influence p on every graph.
        same_influence = cell.weights in ("metropolis", "adaptive", *HASTINGS)
        return cell.mixes and same_influence and _has_limit(cell)

    for cells in pairs(sweep, comparable, comparable, SAME_BUT_TOPOLOGY):
        if np.isclose(cells[0].theory_asymptotic, cells[1].theory_asymptotic, rtol=1e-6, atol=0):
            yield compare(sweep, ANY_TOPOLOGY, cells, 1.0)


def atc_best(sweep: Sweep) -> Iterator[Finding]:
    def rival(cell: CellRow) -> bool:
        return cell.mixes and not cell.adapts_first and cell.weights != "file"

    same = (*SAME_SETTING, "weights", "local_steps")
    for other, atc in pairs(sweep, rival, lambda c: c.diffuses and c.adapts_first, same, True):
        predicted = quotient(atc.theory_finite, other.theory_finite)
        yield compare(sweep, ATC_BEST, (atc, other), predicted, at_most(NO_WORSE), Regime())


def better_weights(sweep: Sweep) -> Iterator[Finding]:
    same = (*SAME_SETTING, "kind", "local_steps")
    for cell, hastings in pairs(
        sweep,
        lambda each: each.weights in ("tuned", "adaptive"),
        lambda each: each.weights in HASTINGS,
        same,
        on_budget=True,
    ):
        claim, limit = (TUNED, NO_WORSE) if cell.weights == "tuned" else (ADAPTIVE, 1.25)
        regime = Regime(
            bool(np.isfinite(hastings.finite_holds_from)),
            hastings.theory_note
            or f"The start is not yet forgotten; try {lasting(cell, 10 * cell.iteration)}.",
        )
        if cell.weights == "tuned" and sweep.aims_at_target:
            regime = Regime(False, "The weights were tuned for reaching the target; remove that.")
        predicted = quotient(cell.theory_finite, hastings.theory_finite)
        yield compare(sweep, claim, (cell, hastings), predicted, at_most(limit), regime)


COMPARISONS = (
    n_fold_gain,
    matches_centralized,
    hastings_gain,
    noisy_nodes,
    any_topology,
    atc_best,
    better_weights,
)
