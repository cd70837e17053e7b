"""How long each strategy of a study runs, and at which iterations it is reported."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ratebench.diffusion.program import AVERAGE, COMBINE, TRACED_STEPS
from ratebench.diffusion.rehearsal import rehearse
from ratebench.diffusion.setting import checkpoints
from ratebench.diffusion.strategy import Strategy

if TYPE_CHECKING:
    from ratebench.studies.diffusion.spec import DiffusionSpec

EVEN_CHECKPOINTS = 200
"""The most checkpoints at even distances, which a linear axis and a target score need."""


def round_length(strategy: Strategy) -> float:
    """The mean iterations from one communication to the next; NaN if they follow no period."""
    if strategy.code is None:
        return strategy.local_steps / strategy.probability
    if strategy.is_linear:
        program = strategy.program(0, TRACED_STEPS)
        talks = program.active[:, np.isin(program.codes, (COMBINE, AVERAGE))].any(axis=1)
        at = 1 + np.flatnonzero(talks)
    else:
        rehearsal = rehearse(strategy, TRACED_STEPS)
        at = np.union1d(rehearsal.combined_at, rehearsal.averaged_at)[
            : TRACED_STEPS * rehearsal.is_regular
        ]
    gaps = np.diff(at, prepend=0)
    return float(at[0]) if len(at) > 1 and (gaps == at[0]).all() else np.nan


def stride(strategies: Iterable[Strategy]) -> float:
    """The iterations in the longest round of these strategies."""
    return float(np.fmax.reduce([1.0, *map(round_length, strategies)]))


@dataclass(frozen=True)
class Length:
    """A study's length, and what it asks to see on the way."""

    count: int
    in_rounds: bool
    asked: tuple[int, ...]
    """The checkpoints that the study adds to the usual ones."""
    is_even: bool
    """Whether it also needs checkpoints at even distances."""

    @classmethod
    def of(cls, study: DiffusionSpec) -> Length:
        is_even = bool(study.rounds or study.target_score or study.plot.x_scale == "linear")
        return cls(
            study.rounds or study.iterations, bool(study.rounds), (*study.checkpoints,), is_even
        )

    def reported(self, strategy: Strategy, stride: float) -> np.ndarray:
        """The iterations that the tables report. In a study of rounds, one has `stride` of them."""
        asked = np.array(self.asked, int)
        points = np.union1d(checkpoints(self.count), asked[asked <= self.count])
        if self.is_even:
            unit = 1 if self.in_rounds else strategy.local_steps
            gap = unit * max(-(-(self.count // unit) // EVEN_CHECKPOINTS), 1)
            points = np.union1d(points, np.arange(gap, self.count, gap))
        return np.rint(points * stride).astype(int)
