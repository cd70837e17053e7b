"""The dual problem of a two-class SVM, and how far a point is from solving it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

ROUNDING = 1e-14
"""A gradient is uncertain by this fraction of its largest term, at least."""
SUM_ROUNDING = 2e-16
"""A gradient is uncertain by this fraction of the sum of its terms' sizes, at least."""


@dataclass(frozen=True, eq=False)
class Dual:
    """Maximise yᵀβ − βᵀKβ/2 with Σβ = 0 and 0 ≤ yᵢβᵢ ≤ Cᵢ, for labels yᵢ = ±1. All are (n,).

    At the optimum, no β that may still rise has a larger gradient than one that may still fall.
    """

    beta: np.ndarray
    gradient: np.ndarray
    """The gradient of the objective, g = y − Kβ."""
    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def at_zero(cls, signs: np.ndarray, costs: np.ndarray) -> Self:
        bounds = signs * costs
        return cls(np.zeros(len(signs)), signs.copy(), bounds.clip(max=0), bounds.clip(min=0))

    def __len__(self) -> int:
        return len(self.beta)

    def __getitem__(self, some: np.ndarray) -> "Dual":
        """A copy of the problem in some variables, with the others held where they are."""
        return Dual(self.beta[some], self.gradient[some], self.lower[some], self.upper[some])

    @property
    def rising(self) -> np.ndarray:
        """The gradient where β may rise, and −∞ elsewhere."""
        return np.where(self.beta < self.upper, self.gradient, -np.inf)

    @property
    def falling(self) -> np.ndarray:
        """The gradient where β may fall, and ∞ elsewhere."""
        return np.where(self.beta > self.lower, self.gradient, np.inf)

    @property
    def is_free(self) -> np.ndarray:
        return (self.lower < self.beta) & (self.beta < self.upper)

    @property
    def gap(self) -> float:
        """The largest violation of optimality."""
        return max(float(self.rising.max() - self.falling.min()), 0.0)

    @property
    def intercept(self) -> float:
        """b equals the gradient of every free variable. With none, it is mid-way in its range."""
        if (free := self.is_free).any():
            return float(self.gradient[free].mean())
        ends = np.array([self.rising.max(), self.falling.min()])
        return float(ends[np.isfinite(ends)].mean())
