"""Which strategy ends best in a quantity, and which reaches the target first, in words."""

from collections import Counter

import numpy as np
import pandas as pd

from ratebench.diffusion.methods import METHODS
from ratebench.intervals import mean_intervals, split_interval
from ratebench.report.ratios import with_interval
from ratebench.report.words import capital, listing, named, number, sentences, span, when
from ratebench.studies.diffusion.report.figures.across import Across
from ratebench.studies.diffusion.report.figures.own_optima import decibels
from ratebench.studies.diffusion.report.setup import SERVER_STEPS, WEIGHTS
from ratebench.studies.diffusion.report.sweep import CellRow, Sweep, risk_of
from ratebench.studies.diffusion.report.targets import cost_of_target, cost_text, score_to_reach

_SENT = ("bits", "messages", "rounds")


def quantity(sweep: Sweep, column: str) -> str:
    """The name in a sentence of a column of curves.csv."""
    if column == "test_score":
        return f"test {sweep.measure.name}"
    names = {"risk_of_mean": f"{sweep.risk} of the mean model", "msd": "mean square deviation"}
    return names.get(column, sweep.risk)


def answer(sweep: Sweep, cells: pd.DataFrame, column: str, across: Across) -> str:
    """The sentences on the first setting of these cells, its target, and how typical it is."""
    own = cells[cells.setting == cells.setting.min()]
    at_the_end = in_setting(sweep, own, column)
    at_target = _first_at_target(sweep, own, column, across)
    parts = [at_the_end, at_target, overall(sweep, cells, column) if _contests(cells)[1:] else ""]
    if sweep.aims_at_target:
        where = when(sweep.swept and at_target, f"This is on {own.place.iloc[0]}.")
        caveat = "The steps were chosen for reaching the target, and not for that."
        # Such steps leave every risk just under its target, in an order that means nothing.
        parts = [at_target, where] + [at_the_end, caveat] * (column != "risk" or not at_target)
    return sentences(
        *parts,
        when(
            (sweep.rounds or across.column == "rounds") and _do_unequal_work(own),
            "A round takes more gradients in some strategies than in others.",
        ),
    )


def overall(sweep: Sweep, cells: pd.DataFrame, column: str = "risk") -> str:
    """The sentences on who wins most often, if possible among those that need no fusion centre."""
    contests = _contests(cells)
    if len(contests) < 2:
        return in_setting(
            sweep, (*contests, cells[cells.setting == cells.setting.min()])[0], column
        )
    among_peers = cells.is_centralized.any() and all(c.uses_links.sum() > 1 for c in contests)
    rankings = [_ranked(sweep, c[c.uses_links] if among_peers else c, column) for c in contests]
    leaders = [[each[0], *_tied(sweep, each, column)] for each in rankings]
    wins = Counter(cell.strategy for each in leaders for cell in each)
    most, *fewer = sorted(set(wins.values()), reverse=True)
    names = {n: [named(label) for label in wins if wins[label] == n] for n in wins.values()}
    settings = f"{len(contests):,} settings"
    settings += when(len(contests) < sweep.cells.setting.nunique(), " with several results")
    share = f"{most:,} of {settings}" if most < len(contests) else f"all {settings}"
    is_measurable = column == "risk" and (cells.risk > cells.risk_floor).all()
    leads = [second.risk / first.risk for first, second, *_ in rankings if is_measurable]
    return sentences(
        f"{when(among_peers, 'Of those that use the links, ')}{listing(names[most])} "
        f"{'each have' if names[most][1:] else 'has'} the {best_end(sweep, column)} "
        f"{quantity(sweep, column)}{when(any(each[1:] for each in leaders), ', or a tie for it,')}"
        f" in {share.replace('all 2 ', 'both ')}.",
        *(f"That holds for {listing(names[n])} in {n:,} of {settings}." for n in fewer[:1]),
        when(leads and len(wins) == 1, f"The next strategy has {span(leads)} times as much."),
        _chance(sweep, rankings, column),
    )


def _chance(sweep: Sweep, rankings: list[list[CellRow]], column: str) -> str:
    """The warning for a lead that has no paired interval."""
    return when(
        any(_is_apart(sweep, first, second, column) is None for first, second, *_ in rankings),
        f"With {'one seed' if sweep.seeds == 1 else 'no paired interval'}, that may be chance.",
    )


def _contests(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """The settings with several results. A strategy does not win where it has no rival."""
    return [rows for _, rows in cells.groupby("setting") if len(rows) > 1]


def in_setting(sweep: Sweep, cells: pd.DataFrame, column: str = "risk") -> str:
    """The sentences on the best of one setting's cells, on its ties, and on its runner-up."""
    ranked = _ranked(sweep, cells, column)
    first, time = ranked[0], sweep.final if column in ("risk", "msd") else sweep.last
    start = f"On {first.place}{when(sweep.is_federated, f' {time}')}" if sweep.swept else time
    name = quantity(sweep, column).replace(sweep.risk, risk_of(first))
    if len(ranked) == 1:
        value = _value(sweep, first, column)
        return f"{capital(start)}, the {name} of {named(first.strategy)} is {value}."
    # A strategy that a figure cannot show may be better than all that it does show.
    rivals = sweep.cells[sweep.cells.stable & (sweep.cells.setting == first.setting)]
    is_part = _ranked(sweep, rivals, column)[0].strategy != first.strategy
    # For a risk, the interval that matters is that of the margin.
    value = number(first.risk) if column == "risk" else _value(sweep, first, column)
    tied = _tied(sweep, ranked, column)
    behind = [cell for cell in ranked[1:] if cell.Index not in {each.Index for each in tied}]
    lead = "Next is"
    if first.is_centralized and (peers := [cell for cell in ranked if cell.uses_links]):
        lead, behind = "Best of those that use the links is", peers
    return sentences(
        f"{capital(start)}, {_described(first)} has the {best_end(sweep, column)} {name}"
        f"{when(is_part, ' of those drawn')}, {value}{despite(tied)}.",
        *(
            f"{lead} {named(cell.strategy)}, at {_margin(sweep, cell, first, column)}"
            f"{despite(_tied(sweep, behind, column), ', tied with')}."
            for cell in behind[:1]
        ),
        _chance(sweep, [ranked], column),
    )


def despite(tied: list[CellRow], words: str = ", though it cannot be told apart from") -> str:
    """The words that go on from a result, and name those that tie with it."""
    names = listing([named(cell.strategy) for cell in tied])
    return when(tied, f"{words} {names}")


def _described(cell: CellRow) -> str:
    """A strategy's label, and in brackets what the label leaves out of its method."""
    method = METHODS[cell.kind]
    parts = [
        when(cell.weights == "optimal" and method.is_centralized, "noise-weighted ") + method.title
    ]
    if method.uses_links and not method.pushes and pd.notna(cell.weights) and cell.weights:
        parts.append(f"{WEIGHTS.get(cell.weights, cell.weights)} weights")
    parts += [f"{SERVER_STEPS[cell.server]} at the server"] if cell.server else []
    parts += ["averaged"] * cell.averaged
    unsaid = ", ".join(part for part in parts if part.lower() not in cell.strategy.lower())
    return named(cell.strategy) + when(unsaid, f" ({unsaid})")


def _do_unequal_work(cells: pd.DataFrame) -> bool:
    cells = cells[cells.rounds > 0]
    gradients = cells.epochs if cells.epochs.notna().all() else cells.round_end * cells.clients
    work = gradients / cells.rounds
    return bool(work.max() > 1.1 * work.min())


def _rises(sweep: Sweep, column: str) -> bool:
    return column == "test_score" and sweep.measure.rises


def best_end(sweep: Sweep, column: str) -> str:
    return "highest" if _rises(sweep, column) else "lowest"


def _ranked(sweep: Sweep, cells: pd.DataFrame, column: str) -> list[CellRow]:
    order = "rank" if column == "risk" else column
    ranked = cells.sort_values(order, ascending=not _rises(sweep, column), kind="stable")
    return list(ranked.itertuples())


def _value(sweep: Sweep, cell: CellRow, column: str) -> str:
    ends = [getattr(cell, f"{column}_{end}", np.nan) for end in ("low", "high")]
    estimate = np.array([getattr(cell, column), *ends], float)
    if column == "msd":
        if cell.has_intervals and cell.round_end == cell.iteration:
            estimate = np.ravel(mean_intervals(sweep.per_seed(cell, "msd")[:, -1:]))
        return with_interval(decibels(estimate).tolist(), " dB")
    if column == "test_score":
        return sweep.measure.with_interval(*estimate)
    return with_interval(estimate.tolist())


def _is_apart(sweep: Sweep, first: CellRow, other: CellRow, column: str) -> bool | None:
    """Whether the paired interval tells two cells apart; None if there is no such interval."""
    if sweep.seeds == 1 or not (first.has_intervals and other.has_intervals):
        return None
    if column == "risk" and first.rank == 1:
        return not other.tied_with_best
    if column == "risk":
        return bool(other.risk > other.risk_floor and sweep.ratio(other, first)[1] > 1 + 1e-9)
    if column not in sweep.tables["replicates"]:
        return None
    ours, theirs = (sweep.per_seed(cell, column)[:, -1] for cell in (first, other))
    low, high = split_interval(ours - theirs, 0)[2:]
    return None if np.isnan(low) else bool(low > 0 or high < 0)


def _tied(sweep: Sweep, ranked: list[CellRow], column: str) -> list[CellRow]:
    """The cells that the seeds do not tell apart from the first."""
    return [cell for cell in ranked[1:] if _is_apart(sweep, ranked[0], cell, column) is False]


def _margin(sweep: Sweep, cell: CellRow, best: CellRow, column: str) -> str:
    if column != "risk" or best.risk <= best.risk_floor:
        return _value(sweep, cell, column)
    return with_interval(sweep.ratio(cell, best), f" times that {risk_of(best)}")


def _first_at_target(sweep: Sweep, cells: pd.DataFrame, column: str, across: Across) -> str:
    if not sweep.ranks_by(f"{across.unit}s", of_score=column == "test_score"):
        return ""
    if column == "test_score" and sweep.target_score > 0:
        goal = f"the target of {score_to_reach(sweep)}"
    elif column == "risk" and cells.target_risk.notna().all():
        goal = f"a {risk_of(cells.iloc[0])} of {number(sweep.target)} for good"
    else:
        return ""
    costs = {
        cell.strategy: cost_of_target(sweep, cell, column, across) for cell in cells.itertuples()
    }
    reached = {label: cost for label, cost in costs.items() if cost.value > 0}
    if not reached:
        return f"{'None reaches' if len(costs) > 1 else 'It does not reach'} {goal}."
    least = min(reached.values(), key=lambda cost: cost.value)
    firsts = [named(label) for label, cost in reached.items() if cost.value == least.value]
    close = [
        named(label)
        for label, cost in costs.items()
        if cost.value != least.value and cost.low <= np.fmin(least.high, least.run)
    ]
    missed = [named(label) for label in costs if label not in reached]
    cost = cost_text(least, across.unit, has_interval=len(firsts) == 1)
    if len(costs) == 1:
        return f"It reaches {goal} in {cost}."
    verb = "are" if firsts[1:] else "is"
    the = "Of those that communicate, the" if sweep.is_auto and across.column in _SENT else "The"
    return sentences(
        f"{the} first to reach {goal} {verb} {listing(firsts)}, in {cost}.",
        when(close, f"That interval overlaps with that of {listing(close)}.")
        if len(firsts) == 1
        else "",
        when(missed, f"That target is not reached by {listing(missed)}."),
    )
