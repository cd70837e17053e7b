"""What to deploy in each setting, how its rivals compare, and what other budgets would give."""

from typing import Any

import numpy as np
import pandas as pd

from ratebench.intervals import paired_ratio, percentile_interval, resampled_means
from ratebench.studies.diffusion.axes import SETTING
from ratebench.studies.diffusion.outcomes import Outcome

Interval = tuple[float, float, float]
"""An estimate, and the low and high end of its 95% interval."""
_ENDS = ("", "_low", "_high")
_NEGLIGIBLE = 1.03
"""Within this factor `auto` prefers the method that it lists first, which is the plainer."""
_UNKNOWN = (np.nan,) * 3
_SPENT = ("iteration", "rounds", "messages", "bits", "seconds")


class Finalist:
    """An outcome, measured by its study's goal on the reported seeds."""

    def __init__(self, outcome: Outcome, by_cost: bool) -> None:
        self.outcome, self.by_cost, rounds = outcome, by_cost, outcome.rounds
        self.risk = float(rounds["risk"][-1])
        self.cost, self._resampled = np.nan, np.empty(0)
        self.spent = {name: rounds[name][-1] for name in _SPENT}
        """What it spends in its whole run or, where the goal is a target, until it gets there."""
        if (goal := outcome.search.goal).is_cost:
            rows = outcome.setting.rows_of(rounds["iteration"])
            seeds = (outcome.test_scores if goal.metric else outcome.per_seed["risk"])[:, rows]
            curves = np.vstack([seeds.mean(axis=0), resampled_means(seeds)])
            costs = goal.costs(outcome.setting, rounds, curves) + (0 if outcome.is_ok else np.inf)
            self.cost, self._resampled = costs[0], costs[1:]
            self._run = self.spent[goal.least.replace("iterations", "iteration")]
            if self.cost < np.inf:
                (until,) = goal.reached(outcome.setting, curves[:1]).round()
                self.spent = {
                    name: np.interp(until, rounds["iteration"], rounds[name]) for name in _SPENT
                }
                self.spent["iteration"] = int(until)

    @property
    def order(self) -> tuple[bool, float, float]:
        return not self.outcome.is_ok, self.cost if self.by_cost else 0.0, self.risk

    @property
    def cost_interval(self) -> Interval:
        if not np.isfinite(self.cost):
            return _UNKNOWN
        return self.cost, *self._interval(self._least_costs, self._resampled)

    def over(self, other: "Finalist") -> Interval:
        """Its risk, or its cost, as a multiple of another's on the same seeds."""
        ours, theirs = self.outcome, other.outcome
        if not (ours.is_ok and theirs.is_ok):
            return _UNKNOWN
        if not self.by_cost:
            ratio = paired_ratio(
                ours.final_risks, theirs.final_risks, ours.setting.problem.risk_floor
            )
        elif self.cost == other.cost == 0 or (self is other and np.isfinite(self.cost)):
            ratio = 1.0, 1.0, 1.0
        elif np.isfinite(self.cost) and other.cost < np.inf:
            lows, highs = self._least_costs / other._resampled, self._resampled / other._least_costs
            ratio = np.divide(self.cost, other.cost), *self._interval(lows, highs)
        else:
            return _UNKNOWN
        return ratio if ours.has_intervals and theirs.has_intervals else (ratio[0], np.nan, np.nan)

    def ties(self, other: "Finalist") -> bool | None:
        """Whether the seeds fail to tell two apart; None if there is no interval to go by."""
        ratio, low, high = self.over(other)
        if np.isnan(ratio) or np.isinf(ratio) or ratio == 0:
            return False
        return None if np.isnan(low) else bool(low <= 1 + 1e-9 and high >= 1 - 1e-9)

    @property
    def _least_costs(self) -> np.ndarray:
        """A resample that misses the target needs at least what the whole run spends."""
        return np.minimum(self._resampled, self._run)

    def _interval(self, lows: np.ndarray, highs: np.ndarray) -> tuple[float, float]:
        if not self.outcome.has_intervals:
            return np.nan, np.nan
        return percentile_interval(lows, highs, len(self.outcome.final_risks))


def placed(rivals: list[Outcome]) -> list[Finalist]:
    """A setting's strategies, the recommended one first and then from the best down.

    Where the reported seeds cannot tell the leaders of `auto` apart, the search's own estimates
    decide. To take the lowest of those that tie would put luck into the figures.
    """
    finalists = [Finalist(each, each.search.goal.is_cost) for each in rivals]
    if not any(np.isfinite(each.cost) for each in finalists):  # None reaches a target.
        for each in finalists:
            each.by_cost = False
    ranked = sorted(finalists, key=lambda each: each.order)
    if not ranked[0].outcome.search.is_auto:
        return ranked
    close = [
        each
        for each in finalists
        if all(each.ties(better) is not False for better in ranked[: ranked.index(each)])
    ]
    least = min(map(_expected, close))
    first = next(each for each in close if _expected(each) <= _NEGLIGIBLE * least)
    return [first, *(each for each in ranked if each is not first)]


def _expected(finalist: Finalist) -> float:
    """A finalist's cost or risk, as it is known without the reported seeds."""
    outcome = finalist.outcome
    assert outcome.choice
    best = outcome.choice.best
    if finalist.by_cost:
        return best.cost
    # The theory also knows what tuned weights gain, which the search did not try.
    predicted = np.nan if best.seeds else outcome.rounds["theory_finite"][-1]
    return max(float(np.fmin(predicted, best.risk)), outcome.setting.problem.risk_floor)


def finalists_table(settings: list[list[Finalist]]) -> pd.DataFrame:
    rows = (
        _described(each)
        | {"place": place, "tied": each.ties(rivals[0]) if place > 1 else each.outcome.is_ok}
        | _with_ends("ratio", each.over(rivals[0]))
        for rivals in settings
        for place, each in enumerate(rivals, start=1)
    )
    return pd.DataFrame(rows).astype({"tied": "boolean"})


def recommendation_table(
    settings: list[list[Finalist]], yardsticks: list[Outcome], matrices: dict[Outcome, str]
) -> pd.DataFrame:
    plain = {tuple(each.labels[axis] for axis in SETTING): each for each in yardsticks}
    rows = []
    for best, *others in settings:
        row, labels = _described(best), best.outcome.labels
        tied = [each.outcome.labels["strategy"] for each in others if each.ties(best)]
        row |= {"tied_with": "; ".join(tied), "matrix": matrices.get(best.outcome, "")}
        found = plain.get(tuple(labels[axis] for axis in SETTING))
        atc = found and Finalist(found, best.by_cost)
        # ATC's step suits the goal, so where that is out of reach their last risks say nothing.
        is_fair = best.by_cost == best.outcome.search.goal.is_cost
        row |= {
            "atc_config": atc.outcome.config if atc else "",
            "atc_risk": atc.risk if atc else np.nan,
            "atc_cost": atc.cost_interval[0] if atc else np.nan,
            **_with_ends("gain", atc.over(best) if atc and is_fair else _UNKNOWN),
        }
        if not best.outcome.is_ok:  # No strategy has a result to recommend it.
            row |= {"strategy": "", "config": "", "matrix": ""}
        rows.append(row)
    return pd.DataFrame(rows)


def _described(finalist: Finalist) -> dict[str, Any]:
    outcome, rounds = finalist.outcome, finalist.outcome.rounds
    return {
        **outcome.labels,
        "config": outcome.config,
        "status": outcome.status,
        "goal": outcome.search.goal.least,
        **{name: rounds[name][-1] for name in ("risk", "risk_low", "risk_high")},
        **finalist.spent,
        "limit": outcome.limit,
        **_with_ends("cost", finalist.cost_interval),
    }


def _with_ends(name: str, values: Interval) -> dict[str, float]:
    return {f"{name}{end}": value for end, value in zip(_ENDS, values, strict=True)}
