"""Claims that compare settings, or nodes, which saw the same samples."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from ratebench.report.claims.evidence import (
    PAPER,
    Cell,
    Claim,
    Evidence,
    Regime,
    Tolerance,
    at_most,
    in_the_limit,
    paired_ratio,
    quotient,
    within_factor,
)
from ratebench.report.claims.verdicts import Finding

N_FOLD = Claim(
    "n_fold_gain", f"{PAPER}, section 3", "N cooperating nodes have 1/N of the risk of nodes alone."
)
MATCHES_CENTRALIZED = Claim(
    "matches_centralized",
    f"{PAPER}, equation (27)",
    "Diffusion with doubly stochastic weights matches a fusion centre.",
)
HASTINGS_GAIN = Claim(
    "hastings_gain",
    f"{PAPER}, equations (26) to (28)",
    "Hastings weights gain the ratio of the noise's arithmetic to its harmonic mean.",
)
NOISY_NODES = Claim("noisy_nodes", f"{PAPER}, Figure 2", "Noisy nodes converge with the rest.")
ANY_TOPOLOGY = Claim(
    "any_topology", f"{PAPER}, Theorem 1", "In the limit the topology does not matter."
)
ATC_BEST = Claim(
    "atc_best", f"{PAPER}, section 2", "Adapt-then-combine is no worse than CTA or consensus."
)
TUNED = Claim("tuned_weights", "ratebench", "Tuned weights are no worse than Hastings weights.")
ADAPTIVE = Claim(
    "adaptive_weights", "ratebench", "Nodes that estimate their noise come close to Hastings."
)

DIFFUSION = ("atc", "cta")
HASTINGS = ("hastings", "hastings_approximate")
SCHEDULE = ("mu", "offset", "decay", "average_from")
SAME_SETTING = ("topology", "noise", "links", *SCHEDULE)
NO_WORSE = 1.02
UNEVEN = 1.05
"""Noise counts as uneven from this ratio of its means, or of its extremes."""


def pairs(
    evidence: Evidence,
    subjects: Callable[[Cell], bool],
    references: Callable[[Cell], bool],
    same: tuple[str, ...] = SAME_SETTING,
) -> Iterator[tuple[Cell, Cell]]:
    """Each subject with the first other reference that agrees with it in the columns `same`."""
    candidates = defaultdict(list)
    for cell in filter(references, evidence.cells):
        candidates[tuple(getattr(cell, name) for name in same)].append(cell)
    for cell in filter(subjects, evidence.cells):
        matches = candidates[tuple(getattr(cell, name) for name in same)]
        if matches and matches[0] is not cell:
            yield cell, matches[0]


def _has_limit(cell: Cell) -> bool:
    return bool(np.isfinite(cell.theory_asymptotic))


def _even(*kinds: str) -> Callable[[Cell], bool]:
    """Settings of these kinds in which every node has the same influence."""
    return lambda cell: cell.kind in kinds and _has_limit(cell) and bool(cell.doubly_stochastic)


def _compare(
    evidence: Evidence,
    claim: Claim,
    cells: tuple[Cell, Cell],
    predicted: float,
    tolerance: Tolerance | None = None,
    regime: Regime | None = None,
) -> Finding:
    """The first risk over the second: by default, a claim on the limit within the usual factor."""
    above, below = cells
    subject = f"risk of {above.strategy} ÷ {below.strategy}{evidence.where(above)}"
    if above.topology != below.topology:
        where = evidence.where(above, but="topology")
        subject = f"risk on {above.topology} ÷ on {below.topology}, {above.strategy}{where}"
    return evidence.finding(
        claim,
        cells,
        subject,
        predicted,
        evidence.risk_ratio(above, below),
        tolerance or within_factor(predicted),
        regime or in_the_limit(*cells),
    )


def n_fold_gain(evidence: Evidence) -> Iterator[Finding]:
    cooperating = _even("centralized", "consensus", *DIFFUSION)
    for cell, alone in pairs(evidence, cooperating, lambda each: each.kind == "noncooperative"):
        if _has_limit(alone):
            yield _compare(evidence, N_FOLD, (alone, cell), cell.nodes)


def matches_centralized(evidence: Evidence) -> Iterator[Finding]:
    for cells in pairs(evidence, _even(*DIFFUSION), _even("centralized")):
        yield _compare(evidence, MATCHES_CENTRALIZED, cells, 1.0)


def hastings_gain(evidence: Evidence) -> Iterator[Finding]:
    powers = evidence.tables["noise"].groupby(["topology", "noise"]).noise_power

    def weighted(cell: Cell) -> bool:
        return cell.kind in DIFFUSION and cell.weights in HASTINGS and _has_limit(cell)

    for cell, even in pairs(evidence, weighted, _even("centralized", *DIFFUSION)):
        power = powers.get_group((cell.topology, cell.noise)).to_numpy()
        gain = power.mean() * (1 / power).mean()
        exact = even.theory_asymptotic / cell.theory_asymptotic
        if gain >= UNEVEN:
            regime = in_the_limit(cell, even)
            if abs(exact / gain - 1) > 0.1:
                regime = Regime(False, "The approximation (25) needs 2λμ well above one.")
            yield _compare(evidence, HASTINGS_GAIN, (even, cell), gain, regime=regime)


def noisy_nodes(evidence: Evidence) -> Iterator[Finding]:
    powers = evidence.tables["noise"].groupby(["topology", "noise"]).noise_power
    for cell in evidence.cells:
        if cell.kind not in DIFFUSION or not _has_limit(cell):
            continue
        power = powers.get_group((cell.topology, cell.noise)).to_numpy()
        if power.max() < UNEVEN * power.min():
            continue
        predicted = evidence.column("nodes", cell, "theory_finite").reshape(cell.nodes, -1)[:, -1]
        apart = quotient(predicted[power.argmax()], predicted[power.argmin()])
        why = "The finite-time theory shows that these nodes have not met by the horizon."
        yield evidence.finding(
            NOISY_NODES,
            [cell],
            f"risk of the noisiest ÷ the quietest node, {cell.strategy}{evidence.where(cell)}",
            1.0,
            paired_ratio(
                *(evidence.per_seed(cell, f"risk_{end}")[:, -1] for end in ("noisiest", "quietest"))
            ),
            within_factor(1.0),
            Regime(None if np.isnan(apart) else bool(abs(apart - 1) <= 0.1), why),
        )


def any_topology(evidence: Evidence) -> Iterator[Finding]:
    def comparable(cell: Cell) -> bool:
        # These rules give the same influence p on every graph.
        same_influence = cell.weights in ("metropolis", "adaptive", *HASTINGS)
        return cell.kind in (*DIFFUSION, "consensus") and same_influence and _has_limit(cell)

    same = ("strategy", "noise", "links", "nodes")
    for cells in pairs(evidence, comparable, comparable, same):
        if np.isclose(cells[0].theory_asymptotic, cells[1].theory_asymptotic, rtol=1e-6, atol=0):
            yield _compare(evidence, ANY_TOPOLOGY, cells, 1.0)


def atc_best(evidence: Evidence) -> Iterator[Finding]:
    def rival(cell: Cell) -> bool:
        return cell.kind in ("cta", "consensus") and cell.weights != "file"

    same = (*SAME_SETTING, "weights", "local_steps")
    for other, atc in pairs(evidence, rival, lambda cell: cell.kind == "atc", same):
        predicted = quotient(atc.theory_finite, other.theory_finite)
        yield _compare(evidence, ATC_BEST, (atc, other), predicted, at_most(NO_WORSE), Regime())


def better_weights(evidence: Evidence) -> Iterator[Finding]:
    same = (*SAME_SETTING, "kind", "local_steps")
    for cell, hastings in pairs(
        evidence,
        lambda each: each.weights in ("tuned", "adaptive"),
        lambda each: each.weights in HASTINGS,
        same,
    ):
        claim, limit = (TUNED, NO_WORSE) if cell.weights == "tuned" else (ADAPTIVE, 1.25)
        regime = Regime(
            bool(np.isfinite(hastings.finite_holds_from)),
            hastings.theory_note or "The start is not forgotten by the horizon.",
        )
        predicted = quotient(cell.theory_finite, hastings.theory_finite)
        yield _compare(evidence, claim, (cell, hastings), predicted, at_most(limit), regime)


COMPARISONS = (
    n_fold_gain,
    matches_centralized,
    hastings_gain,
    noisy_nodes,
    any_topology,
    atc_best,
    better_weights,
)
