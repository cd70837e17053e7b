"""How good a design is: by the theory where that is exact, and else on held-out seeds."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ratebench.diffusion.engine.spending import Spending
from ratebench.diffusion.held_out import blocks_in_each, held_out_metrics
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory import finite
from ratebench.diffusion.theory.prediction import numerical_obstacle
from ratebench.errors import InputError
from ratebench.runtime.keys import content_digest
from ratebench.studies.diffusion.budget import no_round
from ratebench.studies.diffusion.search.space import MU, Design
from ratebench.studies.diffusion.search.task import Search, Trial

_SAFE_ERRORS = 2.5
"""The standard errors by which the reported seeds' last risk must be expected under the target."""


class Score(NamedTuple):
    """Scores compare as tuples, and the least is best."""

    misses: bool
    """Whether the design cannot run, or cannot be relied on to reach the target."""
    value: float
    """The risk or the cost; of a design that misses, its error as a multiple of the target's."""
    ties: tuple[float, ...] = ()

    def is_within(self, factor: float, best: "Score") -> bool:
        return self.value <= factor * (best.value if self.misses == best.misses else 1)


@dataclass(eq=False)
class _Run:
    """A design up to the end of its budget. Designs that run alike share one."""

    setting: Setting
    combination: Combination
    spent: dict[str, np.ndarray]
    predicted: tuple[np.ndarray, float] | None = None
    """The exact risks, and the standard deviation of one seed's last."""
    blocks: dict[int, np.ndarray] = field(default_factory=dict)
    """Each held-out block's risks and test scores, 2 × checkpoints × seeds."""


class Judge:
    def __init__(self, search: Search) -> None:
        self.search, self._each = search, blocks_in_each(search.stand_in)
        self.trials: dict[float, dict[str, Trial]] = defaultdict(dict)
        """The last judgement of each design, for each multiple of the budget."""
        self._posed: dict[tuple[str, float], _Run | InputError] = {}
        self._runs: dict[tuple[str, str, int], _Run] = {}
        self._ends: dict[tuple[str, float], tuple[int, str, dict[str, np.ndarray]]] = {}

    def scores(self, designs: Sequence[Design], blocks: range, multiple: float) -> list[Score]:
        """Judge designs within a `multiple` of the budget, on these held-out blocks if need be."""
        runs = [self._run(design, multiple) for design in designs]
        self._simulate([run for run in runs if isinstance(run, _Run) and not run.predicted], blocks)
        scores = []
        for design, run in zip(designs, runs, strict=True):
            if isinstance(run, InputError):
                trial, score = Trial(design, reason=str(run)), Score(True, np.inf, (np.inf,))
            else:
                trial, score = self._judged(self.trial(design, multiple), run, blocks)
            self.trials[multiple][_name(design)] = trial
            scores.append(score)
        return scores

    def trial(self, design: Design, multiple: float) -> Trial:
        """The last judgement of a design or, with none, where it ends or why it cannot run."""
        if judged := self.trials[multiple].get(_name(design)):
            return judged
        try:
            return Trial(design, *self._end(design, multiple)[:2])
        except InputError as error:
            return Trial(design, reason=str(error))

    def setting(self, design: Design, multiple: float) -> Setting | None:
        """A design's setting up to the end of its budget; None if it cannot run."""
        trial = self.trial(design, multiple)
        return None if trial.reason else self.search.setting(design, trial.iterations)

    def reached(self, design: Design, blocks: range) -> int:
        """The iteration at which a judged design reaches the target; zero if it does not."""
        run = self._run(design, 1.0)
        assert isinstance(run, _Run)
        found = self.search.goal.reached(run.setting, self._curves(run, blocks)[1][None])
        return int(np.nan_to_num(found.item()))

    def _run(self, design: Design, multiple: float) -> _Run | InputError:
        if (key := (_name(design), multiple)) not in self._posed:
            try:
                self._posed[key] = self._pose(design, multiple)
            except InputError as error:
                self._posed[key] = error
        return self._posed[key]

    def _pose(self, design: Design, multiple: float) -> _Run:
        search, (until, _, spent) = self.search, self._end(design, multiple)
        setting = search.setting(design, until)
        combination = search.combination(setting)
        key = setting.strategy.key, content_digest(combination.weights.round(12).tobytes()), until
        if key not in self._runs:
            if not search.goal.is_cost:
                # Only the last risk counts, and a few earlier ones in a tie.
                halvings = np.unique(np.maximum(until >> np.arange(6), 1))
                setting = replace(setting, checkpoints=halvings)
            self._runs[key] = run = _Run(setting, combination, spent)
            if not search.goal.metric and finite.is_exact(setting):
                run.predicted = _predicted(setting, combination)
        return self._runs[key]

    def _end(self, design: Design, multiple: float) -> tuple[int, str, dict[str, np.ndarray]]:
        """The last iteration, the limit that makes it so, and the costs that the goal needs."""
        search = self.search
        # What a built-in method sends does not depend on its step.
        shape = design | {MU: None} if search.stand_in.strategy.code is None else design
        if (key := (_name(shape), multiple)) in self._ends:
            return self._ends[key]
        search.check(setting := search.setting(design))
        limits = {cost: multiple * limit for cost, limit in search.limits.items()}
        speeds = search.speeds if "seconds" in (*limits, search.goal.least) else None
        spending = Spending(setting, search.combination(setting), speeds, search.seed, search.seeds)
        until, limit = setting.iterations, "iterations"
        if limits:
            until, last_round, limit = spending.last_within(limits)
            # Nodes that never send have no rounds, and only time can end their run.
            needs_round = limit != "seconds" or setting.strategy.local_steps > 1 or not until
            if limit in limits and needs_round and not last_round:
                raise no_round(limit, limits[limit])
            search.check(search.setting(design, until := last_round or until))
        spent = spending.at(setting.compared) if search.goal.is_cost else {}
        return self._ends.setdefault(key, (until, limit, spent))

    def _simulate(self, runs: list[_Run], blocks: range) -> None:
        for block in blocks:
            lacking = [run for run in dict.fromkeys(runs) if block not in run.blocks]
            trials = [(run.setting, run.combination) for run in lacking]
            own = range(block * self._each, (block + 1) * self._each)
            found = held_out_metrics(trials, self.search.seed, own)
            for run, metrics in zip(lacking, found, strict=True):
                run.blocks[block] = metrics

    def _curves(self, run: _Run, blocks: range) -> tuple[np.ndarray, np.ndarray, float, int]:
        """The mean risks, the means that the target is for, one seed's spread, and the seeds."""
        if run.predicted:
            return run.predicted[0], *run.predicted, 0
        risks, scores = np.concatenate([run.blocks[block] for block in blocks], axis=-1)
        aimed = scores if self.search.goal.metric else risks
        return risks.mean(axis=1), aimed.mean(axis=1), float(risks[-1].std()), risks.shape[1]

    def _judged(self, trial: Trial, run: _Run, blocks: range) -> tuple[Trial, Score]:
        goal, setting = self.search.goal, run.setting
        risks, aimed, spread, seeds = self._curves(run, blocks)
        # Risks under the floor tie. The lower risk at half the run then wins, and so on.
        risks = np.where(np.isnan(risks), np.inf, risks.clip(setting.problem.risk_floor))
        ties = (*risks[::-1].tolist(), trial.design.get("gamma", 0.0), setting.strategy.schedule.mu)
        trial = trial._replace(risk=float(risks[-1]), seeds=seeds)
        if not goal.is_cost:
            return trial, Score(False, trial.risk, ties)
        cost = goal.costs(setting, run.spent, aimed[None]).item()
        # The cheapest step settles just under the target, where other seeds might end above it.
        margin = 0.0 if goal.metric else _SAFE_ERRORS * spread / np.sqrt(self.search.seeds)
        shortfall = float(np.fmin(goal.shortfall(aimed + margin), np.inf))
        ties = float(np.fmin(goal.reached(setting, aimed[None]).item(), np.inf)), *ties
        score = Score(False, cost, ties) if shortfall <= 1 else Score(True, shortfall, ties)
        return trial._replace(cost=cost), score


def _name(design: Design) -> str:
    return json.dumps(design, sort_keys=True)


def _predicted(setting: Setting, combination: Combination) -> tuple[np.ndarray, float]:
    """The risks at the ends of rounds, infinite if they cannot be trusted, and the last's spread.

    A Gaussian error in M equal modes gives a risk r, of which b is not noise, the variance
    2(r² − b²)/M. Unequal modes count as (Σ noise)²/Σ noise² equal ones.
    """
    curves = finite.finite_time(setting, combination)
    risk = curves.risk[setting.rows_of(setting.compared)]
    if numerical_obstacle(setting, curves):
        return np.full_like(risk, np.inf), 0.0
    noise = setting.linearisation.noise(setting.variances).sum(axis=0)
    modes = noise.sum() ** 2 / (noise @ noise) if noise.any() else len(noise)
    bias = curves.mean_risk[setting.rows_of(setting.compared)][-1]
    return risk, float(np.sqrt(2 * max(risk[-1] ** 2 - bias**2, 0) / modes))
