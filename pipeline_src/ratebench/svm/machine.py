"""Solve the dual problem of one pair of classes, by the quickest means that reaches `tol`.

Single precision does most of the work if it can, and the gap that ends the fit is always from
double precision. If SMO is slow, the kernel matrix is tried for a low rank.
"""

from dataclasses import dataclass, replace

import numpy as np

from ratebench.svm import low_rank
from ratebench.svm.columns import PairColumns
from ratebench.svm.decomposition import SMO_FLOPS, Ascent
from ratebench.svm.dual import ROUNDING, Dual
from ratebench.svm.rows import KernelRows
from ratebench.svm.sizes import WORKING_SET

PATIENCE = 10
"""The steps for each row beyond which SMO counts as slow. An easy problem takes one to three."""
LEAST_PATIENCE = 20_000
ROUGH_PATIENCE = 4
"""Single precision may take so many times those steps."""
LEGIBLE = 0.5
"""A bound on the scores' rounding below which it hardly changes a prediction."""
SMALL_RANK = 64
"""A factor of this rank is always allowed, whatever the cache and the steps so far."""


@dataclass(frozen=True)
class Settings:
    tol: float
    most_steps: int
    cache_bytes: float
    shrinking: bool


@dataclass(frozen=True)
class Solution:
    beta: np.ndarray
    intercept: float
    gap: float
    """The largest violation of optimality, with all that rounding may hide of it."""
    steps: int


class Machine:
    """The problem for labels ±1 and bounds 0 < Cᵢ ≤ ∞, both (n,), and its solution so far."""

    def __init__(
        self, rows: KernelRows, signs: np.ndarray, costs: np.ndarray, settings: Settings
    ) -> None:
        self._rows, self._signs, self._settings = rows, signs, settings
        self._largest_entry = np.abs(rows.diagonal()).max() or 1.0
        # Rounding has long stopped a fit that reaches this bound, which keeps β finite if C is not.
        self._costs = costs.clip(max=1 / (ROUNDING * self._largest_entry))
        self._dual = Dual.at_zero(signs, self._costs)
        self._ascent = Ascent(self._largest_entry, settings.shrinking)
        self._patience = max(PATIENCE * len(rows), LEAST_PATIENCE)
        self._doubt = np.zeros(len(rows))
        """The most by which single precision may have spoilt each gradient."""

    def start(self, rows: KernelRows, columns: PairColumns | None) -> None:
        """Come near the solution with kept columns, or with these rows in single precision."""
        ascent, settings = self._ascent, self._settings
        if rows.error:
            ascent = Ascent(self._largest_entry, settings.shrinking, rows.error)
        ascent.most_steps = min(ROUGH_PATIENCE * self._patience, settings.most_steps)
        if columns:
            ascent.improve_cached(columns, self._dual, settings.tol)
        if rows.error:
            ascent.improve(rows, self._dual, settings.tol)
        self._ascent.steps = ascent.steps
        self._doubt[:] = rows.worst_error * ascent.travelled

    def solve(self) -> Solution:
        """Finish in double precision."""
        ascent, dual, settings = self._ascent, self._dual, self._settings
        patience, factor = self._patience, None
        while True:
            ascent.most_steps = min(max(patience, ascent.steps), settings.most_steps)
            self._confirm()
            while ascent.steps < ascent.most_steps and dual.gap >= ascent.goal(dual, settings.tol):
                ascent.improve(self._rows, dual, settings.tol)
                self._confirm()
            if (
                dual.gap + ascent.rounding(dual) < settings.tol
                or ascent.steps == settings.most_steps
            ):
                break
            if factor is None and (factor := self._factorise(patience)) is not None:
                self._jump(factor)
                patience += ascent.steps
                # Here SMO would only chase rounding, and could not reach tol.
                if max(dual.gap / 4, settings.tol) < ascent.rounding(dual):
                    break
            elif ascent.steps < ascent.most_steps:  # Rounding has stopped it.
                break
            else:
                patience *= 4
        rounding = ascent.rounding(dual)
        found = Solution(dual.beta, dual.intercept, dual.gap + rounding, ascent.steps)
        if factor is None or rounding < max(2 * LEGIBLE, settings.tol):
            return found
        return self._less_noisy(factor, found, rounding)

    def _confirm(self) -> None:
        """Compute in double precision each doubtful gradient that could set the gap or b."""
        dual, doubt = self._dual, self._doubt
        if not doubt.any():
            return
        rising, falling = dual.rising, dual.falling
        may_be_top = rising + doubt >= (rising - doubt).max()
        may_be_bottom = falling - doubt <= (falling + doubt).min()
        some = np.flatnonzero((may_be_top | may_be_bottom | dual.is_free) & (doubt > 0))
        dual.gradient[some] = self._signs[some] - self._rows[some].times(self._rows, dual.beta)
        doubt[some] = 0

    def _factorise(self, steps: int) -> np.ndarray | None:
        """A factor of K, if it has one that fits and takes no longer than so many steps."""
        n = len(self._rows)
        affordable = low_rank.affordable_rank(n, SMO_FLOPS * steps * min(n, WORKING_SET))
        fitting = int(self._settings.cache_bytes / (3 * 8 * n))  # The method holds three copies.
        most_rank = max(min(affordable, fitting), SMALL_RANK)
        return low_rank.factorise(self._rows, self._costs.max(), most_rank)

    def _by_factor(self, factor: np.ndarray, costs: np.ndarray) -> Dual:
        """The solution for these costs, with gradients from K itself."""
        dual = Dual.at_zero(self._signs, costs)
        dual.beta[:] = low_rank.solve(factor, self._signs, dual)
        dual.gradient[:] -= self._rows.times(self._rows, dual.beta)
        return dual

    def _jump(self, factor: np.ndarray) -> None:
        """Go to the factor's solution, unless it is worse, as it can be if K is indefinite."""
        old, new = self._dual, self._by_factor(factor, self._costs)
        # Twice the dual objective is βᵀ(y + g).
        if new.beta @ (self._signs + new.gradient) > old.beta @ (self._signs + old.gradient):
            old.beta[:], old.gradient[:], self._doubt[:] = new.beta, new.gradient, 0

    def _less_noisy(self, factor: np.ndarray, found: Solution, rounding: float) -> Solution:
        """The solution for a C at which rounding leaves the scores legible, if it is better."""
        calm = self._by_factor(factor, self._costs * LEGIBLE / rounding)
        if self._primal(calm) >= self._primal(self._dual):
            return found
        gap = replace(calm, lower=self._dual.lower, upper=self._dual.upper).gap + rounding
        return Solution(calm.beta, calm.intercept, gap, found.steps)

    def _primal(self, dual: Dual) -> float:
        """βᵀKβ/2 + Σ Cᵢ max(0, 1 − yᵢ(Kβ + b)ᵢ), where Kβ = y − g."""
        hinges = (self._signs * (dual.gradient - dual.intercept)).clip(min=0)
        return float(dual.beta @ (self._signs - dual.gradient) / 2 + self._costs @ hinges)
