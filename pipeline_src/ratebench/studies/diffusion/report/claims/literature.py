"""Claims on compression, uneven data and changing graphs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ratebench.report.verdicts import Finding
from ratebench.report.words import unpadded
from ratebench.studies.diffusion.axes import SETTING
from ratebench.studies.diffusion.report.claims.comparisons import (
    SAME_BUT_TOPOLOGY,
    SAME_SETTING,
    compare,
    pairs,
)
from ratebench.studies.diffusion.report.claims.judging import (
    RISK_RATIO,
    Claim,
    Measurement,
    Regime,
    at_most,
    finding,
    quotient,
)
from ratebench.studies.diffusion.report.claims.remedies import lasting
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep

COMPRESSION = Claim(
    "compression",
    "Koloskova, Stich and Jaggi",
    "With compressed messages, CHOCO-SGD reaches the target risk on fewer bits.",
    RISK_RATIO,
)
BIAS_CORRECTION = Claim(
    "bias_correction",
    "the analyses of exact diffusion and gradient tracking",
    "On uneven data, bias correction beats plain diffusion, each at its best step.",
    RISK_RATIO,
)
EXPONENTIAL_GRAPHS = Claim(
    "exponential_graphs",
    "Ying et al.",
    "Exponential graphs, even with one peer at a time, end the transient sooner than a ring.",
    "ratio of the two transients",
)
CLIENT_DRIFT = Claim(
    "client_drift",
    "Karimireddy et al.",
    "On uneven data, SCAFFOLD beats FedAvg, each at its best step.",
    RISK_RATIO,
)
STRAGGLERS = Claim(
    "stragglers",
    "Li et al.",
    "With stragglers on uneven clients, FedProx, which keeps their partial work, ends at a lower "
    "training loss than FedAvg, which drops them.",
    RISK_RATIO,
)

_SAME_ROUNDS = ("local_steps", "local_epochs", "clients", "stragglers")
_SAME_EXTRAS = (*SETTING, "average_from", "momentum")
_EXPONENTIAL = ("exponential", "one_peer_exponential")
_SPARSER_RING_FROM = 8
"""The fewest nodes of a ring to compare with. On fewer, it is nearly an exponential graph."""
_DISAGREEING = 1.1


def _is_plain(cell: CellRow) -> bool:
    """Whether a cell is D-SGD, which adapts and then combines at every iteration."""
    is_atc = cell.diffuses and cell.adapts_first
    return is_atc and cell.local_steps == 1 and bool(cell.doubly_stochastic)


def _is_fedavg(cell: CellRow) -> bool:
    """Whether a cell is FedAvg as published, whose server takes the plain mean."""
    return cell.draws_clients and not (cell.corrects_drift or cell.shortens_steps or cell.server)


def _if_at_best_step(cell: CellRow, regime: Regime) -> Regime:
    """The regime of a claim on final risks, which needs steps that were chosen for those."""
    why = "The steps were chosen for reaching the target; remove that, or give a `budget`."
    return regime if cell.chosen_for == "risk" else Regime(False, why)


def _is_at_least(value: float, needed: float) -> bool | None:
    """None if the noise that decides what is needed was not calculated, as for a wide model."""
    return None if np.isnan(needed) else bool(value >= needed)


def _ratio_of_crossings(
    cells: tuple[CellRow, CellRow], column: str, runs: tuple[float, float]
) -> Measurement:
    """A ratio of costs, from their intervals' far ends. A cost that a run lacks lies past it."""
    above, below = (
        (
            getattr(cell, column),
            np.fmin(getattr(cell, f"{column}_low"), run),
            np.fmin(getattr(cell, f"{column}_high"), np.inf),
        )
        for cell, run in zip(cells, runs, strict=True)
    )
    if cells[0].seeds == 1:
        return quotient(above[0], below[0]), np.nan, np.nan
    return quotient(above[0], below[0]), quotient(above[1], below[2]), quotient(above[2], below[1])


def _paired_bits(above: CellRow, below: CellRow) -> Measurement | None:
    """The paired ratio of bits. summary.csv has it only against the strategy with the fewest."""
    if above.bits_against == below.strategy and above.bits_ratio_low >= 0:
        return above.bits_ratio, above.bits_ratio_low, above.bits_ratio_high
    if below.bits_against == above.strategy and below.bits_ratio_low >= 0:
        return 1 / below.bits_ratio, 1 / below.bits_ratio_high, quotient(1, below.bits_ratio_low)
    return None


def compression(sweep: Sweep) -> Iterator[Finding]:
    for cells in pairs(
        sweep, lambda c: c.compression not in ("", "none"), _is_plain, _SAME_EXTRAS, on_budget=True
    ):
        cell, exact = cells
        if exact.limit == "bits":  # A lower risk within as many bits takes fewer to reach.
            predicted = quotient(cell.theory_finite, exact.theory_finite)
            regime = Regime(
                cell.limit == "bits" or cell.risk <= exact.risk,
                f"Its {cell.limit} end the compressed run before its bits do; raise that limit.",
            )
            yield compare(sweep, COMPRESSION, cells, predicted, at_most(1), regime)
            continue
        sent, exact_sent = (sweep.column("curves", each, "bits")[-1] for each in cells)
        regime = Regime(
            bool(exact.iterations_to_target > 1),
            "Without compression the target is met at once or never; "
            f"try a `target_risk` of {unpadded(2 * exact.risk, 2)}.",
        )
        if not sweep.ranks_by("bits"):
            remedy = "give a `target_risk` with `cost: bits`, or a `budget` of bits"
            regime = Regime(False, f"The steps were chosen for something else; {remedy}.")
        yield finding(
            sweep,
            replace(COMPRESSION, quantity="ratio of the bits to the target"),
            cells,
            f"bits to the target of {cell.strategy} ÷ {exact.strategy}{sweep.where(cell)}",
            np.nan,
            _paired_bits(*cells)
            or _ratio_of_crossings(cells, "bits_to_target", (sent, exact_sent)),
            at_most(1),
            regime,
        )


def bias_correction(sweep: Sweep) -> Iterator[Finding]:
    for cell, plain in pairs(
        sweep,
        lambda each: each.corrects_bias and each.mu_chosen_by and each.heterogeneity > 0,
        lambda each: _is_plain(each) and each.mu_chosen_by,
        _SAME_EXTRAS,
        on_budget=True,
    ):
        # Nodes disagree by about μ²ζ²/gap² through their data, and μ²σ²/gap through noise.
        needed = sweep.noise_powers(plain).mean() * np.fmin(plain.spectral_gap, 1)
        regime = Regime(
            _is_at_least(plain.heterogeneity, needed),
            "Noise pulls the nodes further apart than their data do; "
            f"raise `problem.heterogeneity` to about {unpadded(2 * needed, 2)}.",
        )
        if plain.risk < _DISAGREEING * plain.risk_of_mean:
            regime = Regime(
                False,
                f"The nodes already agree without it; try {lasting(cell, cell.iteration // 10)}.",
            )
        predicted = quotient(cell.theory_finite, plain.theory_finite)
        yield compare(
            sweep,
            BIAS_CORRECTION,
            (cell, plain),
            predicted,
            at_most(1),
            _if_at_best_step(cell, regime),
        )


def exponential_graphs(sweep: Sweep) -> Iterator[Finding]:
    for cells in pairs(
        sweep,
        lambda each: _is_plain(each) and each.graph in _EXPONENTIAL and each.transient_against,
        lambda each: each.graph == "ring" and each.nodes >= _SPARSER_RING_FROM,
        SAME_BUT_TOPOLOGY,
    ):
        cell, ring = cells
        regime = Regime(
            not ring.transient_time <= 1,
            "Even the ring keeps up with the fusion centre from the start; "
            f"try {4 * ring.nodes:,} `nodes`, or raise `problem.heterogeneity`.",
        )
        yield finding(
            sweep,
            EXPONENTIAL_GRAPHS,
            cells,
            f"transient on {cell.topology} ÷ on {ring.topology}, "
            f"{cell.strategy}{sweep.where(cell, but='topology')}",
            quotient(cell.transient_time_theory, ring.transient_time_theory),
            _ratio_of_crossings(cells, "transient_time", (cell.iteration, ring.iteration)),
            at_most(1),
            regime,
        )


def client_drift(sweep: Sweep) -> Iterator[Finding]:
    def is_scaffold(cell: CellRow) -> bool:
        return cell.corrects_drift and cell.draws_clients and not cell.server

    for cell, plain in pairs(
        sweep,
        lambda each: is_scaffold(each) and each.mu_chosen_by and each.heterogeneity > 0,
        lambda each: _is_fedavg(each) and each.mu_chosen_by,
        (*_SAME_EXTRAS, *_SAME_ROUNDS),
        on_budget=True,
    ):
        regime = _clients_drift(sweep, cell)
        if cell.local_steps == 1 and cell.clients == cell.nodes:
            regime = Regime(
                False,
                "With one local step and all clients, the two are one method; "
                "try 10 `local_steps`.",
            )
        predicted = quotient(cell.theory_finite, plain.theory_finite)
        yield compare(
            sweep,
            CLIENT_DRIFT,
            (cell, plain),
            predicted,
            at_most(1),
            _if_at_best_step(cell, regime),
        )


def _clients_drift(sweep: Sweep, cell: CellRow) -> Regime:
    """Whether the clients' differences outweigh the noise of a round's steps."""
    noise, key, steps = sweep.noise_powers(cell).mean(), "local_steps", cell.local_steps
    if cell.local_epochs:  # `local_steps` is then that of the largest client.
        rows = sweep.of_nodes(cell, "rows")
        key, steps = "local_epochs", steps * rows.mean() / rows.max()
    needed = np.ceil(quotient(noise * getattr(cell, key), cell.heterogeneity * steps))
    return Regime(
        _is_at_least(cell.heterogeneity, noise / steps),
        f"A round's noise outweighs the clients' differences; "
        f"raise `{key}` to {needed:,.0f} or more.",
    )


def stragglers(sweep: Sweep) -> Iterator[Finding]:
    for cell, plain in pairs(
        sweep,
        lambda each: each.keeps_partial_work and each.stragglers > 0 and not each.server,
        _is_fedavg,
        (*SAME_SETTING, *_SAME_ROUNDS),
        on_budget=True,
    ):
        regime = Regime(
            not _has_even_clients(sweep, cell),
            "All clients' rows follow one law; try an uneven `problem.partition`, or no `iid`.",
        )
        if cell.risk == plain.risk:
            regime = Regime(False, "No client was late; raise `stragglers` or `clients`.")
        yield compare(sweep, STRAGGLERS, (cell, plain), np.nan, at_most(1), regime)


def _has_even_clients(sweep: Sweep, cell: CellRow) -> bool:
    problem = sweep.config.get("problems", {}).get(cell.problem, sweep.config.get("problem", {}))
    if not problem.get("data"):
        return cell.heterogeneity == 0
    partition = problem["partition"]
    is_shuffled = partition["kind"] == "random" or partition.get("similarity") == 1
    return is_shuffled or problem["data"].get("iid", False)


LITERATURE = (compression, bias_correction, exponential_graphs, client_drift, stragglers)
