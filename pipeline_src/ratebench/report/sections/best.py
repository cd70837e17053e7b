"""Which strategy and weights are best on each network, in words."""

from collections import Counter
from typing import Any

import pandas as pd

from ratebench.report.sweep import WITHOUT_LINKS, Sweep
from ratebench.report.words import count, listing, named, number, sentences, when, whole

_KINDS = {"atc": "ATC", "cta": "CTA", "extra": "EXTRA", "custom": "a custom method"}
_WEIGHTS = {
    "hastings": "Hastings",
    "hastings_approximate": "approximate Hastings",
    "metropolis": "Metropolis",
    "file": "given",
}


def overall(sweep: Sweep) -> str:
    """Who wins most often, among the strategies that a network could run by itself."""
    ranked = [cells for cells in map(_ranked, sweep.settings()) if len(cells)]
    if len(ranked) == 1:
        return _verdict(sweep, ranked[0])
    peers = [_peers(cells) for cells in ranked]
    contested = all(len(cells) > 1 for cells in peers)
    wins = Counter(cells.strategy.iloc[0] for cells in (peers if contested else ranked))
    counts = [f"{named(strategy)} in {times:,}" for strategy, times in wins.most_common()]
    among = when(
        contested and (sweep.cells.kind == "centralized").any(), " without a fusion centre"
    )
    return (
        f"Over {count(len(ranked), 'setting')}, the lowest risk{among} at iteration "
        f"{whole(sweep.horizon)} is that of {listing(counts, 4)}."
    )


def by_setting(sweep: Sweep) -> list[str]:
    return [_verdict(sweep, _ranked(cells)) for cells in sweep.settings() if cells.stable.any()]


def _ranked(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[cells.stable].sort_values("rank", kind="stable")


def _peers(cells: pd.DataFrame) -> pd.DataFrame:
    return cells[~cells.kind.isin(WITHOUT_LINKS)]


def _verdict(sweep: Sweep, ranked: pd.DataFrame) -> str:
    first, *others = ranked.itertuples()
    start = f"On {named(first.place)}, {_method(first)}"
    if not others:
        return f"{start} is the only strategy that converged, to a risk of {number(first.risk)}."
    tied = [named(cell.strategy) for cell in others if cell.tied_with_best and sweep.seeds > 1]
    behind = [cell for cell in others if not cell.tied_with_best or sweep.seeds == 1]
    peers = list(_peers(ranked).itertuples())
    needs_centre = first.kind == "centralized" and bool(peers)
    return sentences(
        f"{start} has the lowest risk, {number(first.risk)}"
        + when(tied, f", though {listing(tied)} cannot be told apart from it")
        + ".",
        _best_peer(sweep, first, peers) if needs_centre else "",
        f"Next is {named(behind[0].strategy)}{_multiple(behind[0], first)}."
        if behind and not needs_centre
        else "",
        when(sweep.seeds == 1, "One seed cannot show whether that order is more than chance."),
    )


def _best_peer(sweep: Sweep, centre: Any, peers: list[Any]) -> str:
    """summary.csv has ties only with the overall best, so this pair is compared here."""
    tied = len(peers) > 1 and sweep.ratio(peers[1], peers[0])[1] <= 1
    tie = f", though {named(peers[1].strategy)} cannot be told apart from it" if tied else ""
    return f"Best without a fusion centre is {_method(peers[0])}{_multiple(peers[0], centre)}{tie}."


def _multiple(cell: Any, best: Any) -> str:
    if best.risk <= 0:
        return f", at {number(cell.risk)}"
    return f", at {number(cell.risk / best.risk)} times that risk"


def _method(cell: Any) -> str:
    """The label, and what it stands for."""
    kind = _KINDS.get(cell.kind, cell.kind.replace("_", " "))
    if cell.kind == "centralized":
        kind = "a noise-weighted fusion centre" if cell.weights == "optimal" else "a fusion centre"
    elif (
        cell.kind not in ("noncooperative", "push_sum") and pd.notna(cell.weights) and cell.weights
    ):
        kind += f", {_WEIGHTS.get(cell.weights, cell.weights)} weights"
    return f"{named(cell.strategy)} ({kind}{when(cell.averaged, ', averaged')})"
