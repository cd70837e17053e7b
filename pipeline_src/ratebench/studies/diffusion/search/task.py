"""What is to be settled for one strategy in one setting, and the record of how it was."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.speeds import Speeds
from ratebench.diffusion.strategy import with_keys
from ratebench.diffusion.traits import OWN_RULE
from ratebench.diffusion.weights.changing import own_combination
from ratebench.diffusion.weights.rules import combination_by_rule
from ratebench.runtime.cells import Record
from ratebench.studies.diffusion import horizons, obstacles
from ratebench.studies.diffusion.axes import Labels
from ratebench.studies.diffusion.budget import Limits
from ratebench.studies.diffusion.search.goal import Goal
from ratebench.studies.diffusion.search.space import WEIGHTS, Design, Space


@dataclass(frozen=True, eq=False)
class Search:
    labels: Labels
    space: Space
    stand_in: Setting
    """The setting of the first design that can run, as long as its budget can be at the most."""
    given: Combination | None
    """The stand-in's matrix, if a file or a changing graph gives it."""
    length: horizons.Length
    limits: Limits
    speeds: Speeds | None
    goal: Goal
    seed: int
    seeds: int
    is_auto: bool

    @property
    def other_budgets(self) -> list[tuple[float, ...]]:
        """The multiples of the budget in the frontier, down and up. A wide model goes only down."""
        return [(1 / 4, 1 / 16), (4.0,)][: 1 if self.stand_in.problem.no_theory else None]

    @property
    def is_estimated(self) -> bool:
        """Whether the chosen design is judged anew, as the tables then use that estimate."""
        return bool(self.limits) or self.is_auto or self._aims_weights

    @property
    def chosen_keys(self) -> set[str]:
        """The keys that are chosen for the goal. Weights count where that moves their horizon."""
        return self.space.open_keys | ({WEIGHTS} if self._aims_weights else set())

    @property
    def _aims_weights(self) -> bool:
        return self.space.tunes_weights and self.goal.is_cost

    @property
    def is_needed(self) -> bool:
        """Whether anything is to be settled before the setting runs."""
        return self.space.is_open or self.is_estimated

    def setting(self, design: Design, until: int | None = None) -> Setting:
        """A design's setting, for the study's whole length or `until` an earlier iteration."""
        first = self.stand_in
        strategy = with_keys(first.strategy, self.space.spec(design)).on(first.network)
        strategy = strategy.under(first.faults).with_epochs_of(first.problem.epoch_steps)
        stride = first.stride
        if self.length.in_rounds and strategy.method.cooperates:
            stride = horizons.stride([strategy])
        length = replace(self.length, count=until) if until and self.limits else self.length
        rule = design.get(WEIGHTS, first.rule)
        rule = OWN_RULE if first.network.changes and rule == "metropolis" else rule
        reported = length.reported(strategy, stride)
        return replace(first, strategy=strategy, rule=rule, checkpoints=reported, stride=stride)

    def combination(self, setting: Setting) -> Combination:
        if setting.network.changes and setting.rule != self.stand_in.rule:
            return own_combination(setting.network, _as_written(setting.rule))
        return self.given or combination_by_rule(setting)

    def check(self, setting: Setting) -> None:
        """Raise an InputError if a design's setting cannot run."""
        strategy, network, until = setting.strategy, setting.network, setting.iterations
        rule, labels = _as_written(setting.rule), self.labels
        obstacles.check_topology(strategy, rule, network, labels["topology"], until)
        obstacles.check_faults(strategy, network, setting.faults, labels["links"], until)
        obstacles.check_schedule(strategy, setting.problem, until, self.length.in_rounds)
        obstacles.check_problem(strategy, rule, setting.problem, setting.variances, network.names)


def _as_written(rule: str) -> str:
    return "metropolis" if rule == OWN_RULE else rule


class Trial(NamedTuple):
    design: Design
    iterations: int = 0
    """Where its budget ends."""
    limit: str = ""
    """The limit that ends it there: `iterations`, or one of the budget's."""
    risk: float = np.inf
    cost: float = np.nan
    """What it takes to reach the target, if that is the goal; infinite if it does not."""
    seeds: int = 0
    """The held-out seeds that judged it; none if the theory did."""
    reason: str = ""
    """Why it cannot run, if it cannot."""


def judged_by(trial: Trial) -> str:
    return "held-out seeds" if trial.seeds else "theory"


class Choice(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="constants")

    best: Trial
    tried: list[Trial] = []
    at_ends: dict[str, str] = {}
    """`low` or `high`, for each key whose best value lies at that end of those that were tried."""
    reached: int = 0
    """The iteration at which the best reaches the target, if it has one and does."""
    frontier: dict[float, Trial] = {}
    """The best design within each of some multiples of the budget."""

    @classmethod
    def of(cls, record: Record) -> "Choice":
        return cls.model_validate_json(record["json"].tobytes())

    @property
    def record(self) -> Record:
        return {"json": np.frombuffer(self.model_dump_json().encode(), np.uint8)}
