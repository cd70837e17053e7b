"""Which strategy and weights are best on each network, in words."""

from collections import Counter
from typing import Any

import pandas as pd

from ratebench.diffusion.methods import METHODS
from ratebench.report.ratios import with_interval
from ratebench.report.words import capital, listing, named, number, sentences, when, whole
from ratebench.studies.diffusion.report.setup import SERVER_STEPS
from ratebench.studies.diffusion.report.sweep import Sweep, risk_of

WEIGHTS = {
    "hastings": "Hastings",
    "hastings_approximate": "approximate Hastings",
    "metropolis": "Metropolis",
    "file": "given",
    "topology": "the graph's own",
}


def overall(sweep: Sweep) -> str:
    """The sentence on who wins most often, among the strategies that need no fusion centre."""
    settings = [cells for cells in sweep.settings() if cells.stable.any()]
    # A strategy does not win a setting in which all the others were skipped.
    ranked = list(map(_ranked, [cells for cells in settings if len(cells) > 1] or settings[:1]))
    if len(ranked) == 1:
        return _verdict(sweep, ranked[0])
    peers = [_peers(cells) for cells in ranked]
    among_peers = all(len(cells) > 1 for cells in peers)
    contests = [list(cells.itertuples()) for cells in (peers if among_peers else ranked)]
    leaders = [[cells[0], *_tied(sweep, cells)] for cells in contests]
    (leader, wins), *others = Counter(
        cell.strategy for each in leaders for cell in each
    ).most_common()
    rest = [
        f"{named(strategy)} in "
        + (f"{whole(times)} of {len(ranked):,}" if times < len(ranked) else "every setting too")
        for strategy, times in others
    ]
    if len(rest) > 3:
        rest[2:] = [f"{len(rest) - 2:,} other strategies in as many or fewer"]
    share = f"{wins:,} of {len(ranked):,} settings" if wins < len(ranked) else "every setting"
    share += when(len(ranked) < len(settings), " with several strategies")
    centre = among_peers and sweep.cells.has_centre.any()
    ties = any(len(each) > 1 for each in leaders)
    return (
        f"{capital(sweep.final)}, {named(leader)} has the lowest {sweep.risk}"
        f"{when(centre, ' without a fusion centre')}"
        f"{when(ties, ', or cannot be told apart from it,')} in {share}"
        f"{when(rest, f'; {listing(rest)}')}."
    )


def _tied(sweep: Sweep, ranked: list[Any]) -> list[Any]:
    """The cells that tie with the first. summary.csv has ties only with the best of all."""
    first, *others = ranked
    if sweep.seeds == 1:
        return []
    if first.rank == 1:
        return [cell for cell in others if cell.tied_with_best]
    return [
        cell
        for cell in others
        if cell.risk <= cell.risk_floor or sweep.ratio(cell, first)[1] <= 1 + 1e-9
    ]


def _despite(tied: list[Any]) -> str:
    names = listing([named(cell.strategy) for cell in tied])
    return when(tied, f", though {names} cannot be told apart from it")


def by_setting(sweep: Sweep) -> list[str]:
    return [_verdict(sweep, _ranked(cells)) for cells in sweep.settings() if cells.stable.any()]


def _ranked(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells.stable].sort_values("rank", kind="stable")


def _peers(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells.uses_links]


def _verdict(sweep: Sweep, ranked: pd.DataFrame) -> str:
    first, *others = ranked.itertuples()
    start = f"On {first.place}{when(sweep.is_federated, f' {sweep.final}')}, {_method(first)}"
    if not others:
        return (
            f"{start} is the only one with a result; its {risk_of(first)} is {number(first.risk)}."
        )
    tied, peers = _tied(sweep, [first, *others]), list(_peers(ranked).itertuples())
    behind = [cell for cell in others if cell.Index not in {each.Index for each in tied}]
    if first.has_centre and peers:
        second = (
            f"Best without a fusion centre is {_method(peers[0])}"
            f"{_multiple(sweep, peers[0], first)}"
            f"{_despite(_tied(sweep, peers))}."
        )
    else:
        second = (
            f"Next is {named(behind[0].strategy)}{_multiple(sweep, behind[0], first)}."
            if behind
            else ""
        )
    return sentences(
        f"{start} has the lowest {risk_of(first)}, {number(first.risk)}{_despite(tied)}.",
        second,
        when(sweep.seeds == 1, "One seed cannot show whether that order is more than chance."),
        when(
            not ranked.has_intervals.all(),
            "A method's own draws leave no interval, so that order may be chance.",
        ),
    )


def _multiple(sweep: Sweep, cell: Any, best: Any) -> str:
    if best.risk <= best.risk_floor:
        return f", at {number(cell.risk)}"
    return f", at {with_interval(sweep.ratio(cell, best), ' times')} that {risk_of(best)}"


def _method(cell: Any) -> str:
    """A strategy's label, and in brackets the method that it stands for."""
    method = METHODS[cell.kind]
    kind = method.title
    if method.is_centralized:
        kind = f"a {when(cell.weights == 'optimal', 'noise-weighted ')}{kind}"
    elif method.uses_links and not method.pushes and pd.notna(cell.weights) and cell.weights:
        kind += f", {WEIGHTS.get(cell.weights, cell.weights)} weights"
    kind += f" with {SERVER_STEPS[cell.server]} at the server" if cell.server else ""
    kind += when(cell.averaged, ", averaged")
    return f"{named(cell.strategy)}{when(kind != cell.strategy, f' ({kind})')}"
