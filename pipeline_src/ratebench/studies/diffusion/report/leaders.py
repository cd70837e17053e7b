"""Which strategy ends best in a quantity, and which reaches the target first, in words."""

from collections import Counter

import numpy as np
import pandas as pd

from ratebench.intervals import mean_intervals, split_interval
from ratebench.report.ratios import with_interval
from ratebench.report.words import capital, listing, named, number, sentences, when
from ratebench.studies.diffusion.report.figures.across import Across
from ratebench.studies.diffusion.report.figures.own_optima import decibels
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
    """The sentences on the first setting of these cells, and on how typical it is."""
    settings = [rows for _, rows in cells.groupby("setting")]
    others = "" if sweep.aims_at_target else _elsewhere(sweep, settings, column)
    return sentences(in_setting(sweep, settings[0], column, across), others)


def in_setting(sweep: Sweep, cells: pd.DataFrame, column: str, across: Across) -> str:
    first, *others = _ranked(sweep, cells, column)
    time = sweep.final if column in ("risk", "msd") else sweep.last
    start = capital(time) + when(sweep.swept, f" on {first.place}")
    name = quantity(sweep, column).replace(sweep.risk, risk_of(first))
    value = _value(sweep, first, column)
    # A strategy that this axis cannot show may be better than all that it does show.
    rivals = sweep.cells[sweep.cells.stable & (sweep.cells.setting == first.setting)]
    is_part = _ranked(sweep, rivals, column)[0].strategy != first.strategy
    best = "highest" if _rises(sweep, column) else "lowest"
    at_the_end = (
        f"{start}, {named(first.strategy)} has the {best} {name}"
        f"{when(is_part, ' of those drawn')}, {value}{_margin(sweep, first, others, column)}."
        if others
        else f"{start}, the {name} of {named(first.strategy)} is {value}."
    )
    parts = [at_the_end, _first_at_target(sweep, cells, column, across)]
    if sweep.aims_at_target:
        where = when(sweep.swept and parts[1], f"This is on {first.place}.")
        caveat = "The steps were chosen for reaching the target, and not for that."
        # Such steps leave every risk just under its target, in an order that means nothing.
        parts = [parts[1], where] + [at_the_end, caveat] * (column != "risk" or not parts[1])
    return sentences(
        *parts,
        when(
            (sweep.rounds or across.column == "rounds") and _do_unequal_work(cells),
            "A round takes more gradients in some strategies than in others.",
        ),
    )


def _do_unequal_work(cells: pd.DataFrame) -> bool:
    cells = cells[cells.rounds > 0]
    gradients = cells.epochs if cells.epochs.notna().all() else cells.round_end * cells.clients
    work = gradients / cells.rounds
    return bool(work.max() > 1.1 * work.min())


def _rises(sweep: Sweep, column: str) -> bool:
    return column == "test_score" and sweep.measure.rises


def _ranked(sweep: Sweep, cells: pd.DataFrame, column: str) -> list[CellRow]:
    ranked = cells.sort_values(column, ascending=not _rises(sweep, column), kind="stable")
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
    if column == "risk":
        return bool(sweep.ratio(other, first)[1] > 1 + 1e-9)
    if column not in sweep.tables["replicates"]:
        return None
    ours, theirs = (sweep.per_seed(cell, column)[:, -1] for cell in (first, other))
    low, high = split_interval(ours - theirs, 0)[2:]
    return None if np.isnan(low) else bool(low > 0 or high < 0)


def _margin(sweep: Sweep, first: CellRow, others: list[CellRow], column: str) -> str:
    """The words that go on from the best result, and say whether its lead is more than chance."""
    apart = [_is_apart(sweep, first, other, column) for other in others]
    if None in apart:
        return ", though that order may be chance"
    if tied := [named(cell.strategy) for cell, far in zip(others, apart, strict=True) if not far]:
        return f", though it cannot be told apart from {listing(tied)}"
    return f". Next is {named(others[0].strategy)}, at {_value(sweep, others[0], column)}"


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


def _elsewhere(sweep: Sweep, settings: list[pd.DataFrame], column: str) -> str:
    contests = [cells for cells in settings if len(cells) > 1]
    if len(contests) < 2:
        return ""
    wins: Counter[str] = Counter()
    for cells in contests:
        first, *others = _ranked(sweep, cells, column)
        tied = [cell for cell in others if _is_apart(sweep, first, cell, column) is False]
        wins.update(cell.strategy for cell in (first, *tied))
    most = max(wins.values())
    names = [named(label) for label, times in wins.items() if times == most]
    share = f"{most:,} of {len(contests):,} settings" if most < len(contests) else "every setting"
    share += when(len(contests) < len(settings), " with several strategies")
    return (
        f"In {share}, {listing(names)} "
        f"{'are each' if names[1:] else 'is'} best or tied with the best."
    )
