"""The tables of what the searches tried, and of the best that they found within other budgets."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ratebench.studies.diffusion.outcomes import Outcome
from ratebench.studies.diffusion.search.space import MU
from ratebench.studies.diffusion.search.task import Trial, judged_by


def search_tables(results: list[Outcome]) -> dict[str, pd.DataFrame]:
    kinds = {"search.csv": _tried, "steps.csv": _steps, "frontier.csv": _frontier}
    tables = {
        name: pd.DataFrame(each.labels | row for each in results for row in rows(each))
        for name, rows in kinds.items()
    }
    return {name: table for name, table in tables.items() if len(table)}


def _tried(outcome: Outcome) -> Iterator[dict[str, Any]]:
    if outcome.choice and outcome.search.space.is_open:
        for trial in outcome.choice.tried:
            is_chosen = trial.design == outcome.choice.best.design
            yield _described(outcome, trial) | {"chosen": is_chosen, "reason": trial.reason}


def _steps(outcome: Outcome) -> Iterator[dict[str, Any]]:
    """The steps that were tried with the chosen values of all other keys."""
    if outcome.choice and MU in outcome.search.space.open_keys:
        best = outcome.choice.best.design
        alike = (each for each in outcome.choice.tried if each.design | {MU: best[MU]} == best)
        for trial in sorted(alike, key=lambda each: each.design[MU]):
            found = {"mu": trial.design[MU], "risk": trial.risk, "chosen": trial.design == best}
            yield found | {"cost": trial.cost}


def _frontier(outcome: Outcome) -> Iterator[dict[str, Any]]:
    """Weights are tuned for one budget only, so a strategy with such weights has no frontier."""
    if outcome.choice and not outcome.search.space.tunes_weights:
        for multiple, trial in sorted(outcome.choice.frontier.items()):
            if not trial.reason:
                yield {"multiple": multiple} | _described(outcome, trial)


def _described(outcome: Outcome, trial: Trial) -> dict[str, Any]:
    return {
        "config": outcome.search.space.line(trial.design),
        "iteration": trial.iterations,
        "risk": float("nan") if trial.reason else trial.risk,
        "cost": trial.cost,
        "judged_by": "" if trial.reason else judged_by(trial),
        "seeds": trial.seeds,
    }
