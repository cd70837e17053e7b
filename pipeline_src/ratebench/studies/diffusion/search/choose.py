"""Settle one strategy in one setting: its open keys, where its budget ends, and its frontier."""

from collections.abc import Iterator

import numpy as np

from ratebench.diffusion.held_out import TrialFailed
from ratebench.errors import InputError
from ratebench.runtime.cells import Failure, Record
from ratebench.studies.diffusion.search.climb import BRIEF, THOROUGH, Climber
from ratebench.studies.diffusion.search.judge import Judge
from ratebench.studies.diffusion.search.space import Branch, Design
from ratebench.studies.diffusion.search.task import Choice, Search, Trial

_UNSEEN = range(4, 8)
"""The held-out blocks that take no part in a choice, so that their estimate of it is fair."""


@np.errstate(all="ignore")
def choose(search: Search) -> Record | Failure:
    try:
        return _choice(Judge(search)).record
    except TrialFailed as failure:
        return failure.args[0]


def _choice(judge: Judge) -> Choice:
    search, climber = judge.search, Climber(judge)
    branches = climber.climbed(climber.started(search.space.branches), THOROUGH)
    design = branches[0].start
    if not judge.setting(design, 1.0):
        return Choice(best=judge.trial(design, 1.0))
    if search.space.is_open and not judge.trials[1.0]:  # Its lists have one entry each.
        judge.scores([design], range(1), 1.0)
    at_ends, tried = dict(_at_ends(judge, design)), list(judge.trials[1.0].values())
    best, reached = judge.trial(design, 1.0), 0
    if search.is_estimated:
        best = _estimated(judge, design, 1.0)
        reached = judge.reached(design, _UNSEEN) if search.goal.is_cost else 0
    frontier = {1.0: best} | dict(_frontier(judge, branches)) if search.limits else {}
    return Choice(best=best, tried=tried, at_ends=at_ends, reached=reached, frontier=frontier)


def _estimated(judge: Judge, design: Design, multiple: float) -> Trial:
    judge.scores([design], _UNSEEN[: 2 if multiple != 1 else None], multiple)
    return judge.trial(design, multiple)


def _frontier(judge: Judge, chosen: list[Branch]) -> Iterator[tuple[float, Trial]]:
    """The best design within other budgets. Each search starts from the next budget's results."""
    for multiples in judge.search.other_budgets:
        branches, earlier = chosen, 1.0
        for multiple in multiples:
            climber = Climber(judge, multiple)
            starts = [
                Branch(climber.carried(each, each.start, earlier), each.free) for each in branches
            ]
            branches, earlier = climber.climbed(starts, BRIEF), multiple
            yield multiple, _estimated(judge, branches[0].start, multiple)


def _at_ends(judge: Judge, design: Design) -> Iterator[tuple[str, str]]:
    """The keys whose value is the least or the greatest tried, though one beyond it could run."""
    tried = [trial.design for trial in judge.trials[1.0].values()]
    for key, value in design.items():
        values = {each[key] for each in tried if isinstance(each.get(key), int | float)}
        if len(values) > 1 and isinstance(value, int | float) and not isinstance(value, bool):
            beyond = 1 if isinstance(value, int) else 1e-3 * abs(value) or 1e-3
            for end, extreme, further in (("low", min, -beyond), ("high", max, beyond)):
                if value == extreme(values) and _can_run(judge, design | {key: value + further}):
                    yield key, end


def _can_run(judge: Judge, design: Design) -> bool:
    try:
        judge.search.check(judge.search.setting(design))
    except InputError:
        return False
    return True
