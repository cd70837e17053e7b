"""What a study compares its strategies by: their final risk, or the cost of reaching a target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.setting import Setting
from ratebench.studies.diffusion.crossings import falls_for_good, first_lead

if TYPE_CHECKING:
    from ratebench.studies.diffusion.spec import DiffusionSpec

RISK = "risk"


@dataclass(frozen=True)
class Goal:
    least: str = RISK
    """What should be least: the risk at the end, or a cost such as `bits`."""
    target: float = 0.0
    metric: str = ""
    """The test score that the target is for; empty if it is for the risk."""

    @classmethod
    def of(cls, study: DiffusionSpec, problem: Problem) -> Goal:
        if study.compared_by == RISK:
            return cls()
        if study.target_score and problem.metric:
            return cls(study.compared_by, study.target_score, problem.metric)
        is_ahead = study.target_risk and study.target_risk < problem.starting_risk
        return cls(study.compared_by, study.target_risk or 0.0) if is_ahead else cls()

    @property
    def is_cost(self) -> bool:
        return self.least != RISK

    def shortfall(self, curve: np.ndarray) -> float:
        """The error as a multiple of the target's: the last risk, or the best test score."""
        if not self.metric:
            return float(curve[-1] / self.target)
        errors = 1 + (self.target - curve) if self.metric == "accuracy" else curve / self.target
        return float(np.fmin.reduce(errors, initial=np.inf))

    def reached(self, setting: Setting, curves: np.ndarray) -> np.ndarray:
        """The iteration at which each row reaches the target, or else NaN.

        The columns of `curves` are the iterations in `setting.compared`.
        """
        iterations, length = setting.compared, setting.strategy.local_steps
        if not self.metric:
            return falls_for_good(iterations, curves, self.target, length)
        leads = (curves - self.target) * (1 if self.metric == "accuracy" else -1)
        return length * first_lead(iterations / length, leads)

    def costs(
        self, setting: Setting, spent: Mapping[str, np.ndarray], curves: np.ndarray
    ) -> np.ndarray:
        """What each row has `spent` when it reaches the target; infinite if it does not."""
        reached, iterations = self.reached(setting, curves), setting.compared
        so_far = iterations if self.least == "iterations" else spent[self.least]
        return np.where(np.isnan(reached), np.inf, np.interp(reached, iterations, so_far))
