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
        patience, factorised = self._patience, False
        while True:
            ascent.most_steps = min(max(patience, ascent.steps), settings.most_steps)
            self._confirm()
            while ascent.steps < ascent.most_steps and dual.gap >= ascent.goal(dual, settings.tol):
                ascent.improve(self._rows, dual, settings.tol)
                self._confirm()
            gap = dual.gap + ascent.rounding(dual)
            if gap < settings.tol or ascent.steps == settings.most_steps:
                break
            if not factorised and (factorised := self._solve_by_factor(patience)):
                patience = ascent.steps + patience
            elif ascent.steps < ascent.most_steps:  # Rounding has stopped it.
                break
            else:
                patience *= 4
        return Solution(dual.beta, dual.intercept, gap, ascent.steps)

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

    def _solve_by_factor(self, steps: int) -> bool:
        """Whether K has a factor that takes no longer than so many steps. If so, it is used."""
        rows, dual, n = self._rows, self._dual, len(self._rows)
        affordable = low_rank.affordable_rank(n, SMO_FLOPS * steps * min(n, WORKING_SET))
        fitting = int(self._settings.cache_bytes / (3 * 8 * n))  # The method holds three copies.
        most_rank = max(min(affordable, fitting), SMALL_RANK)
        if (factor := low_rank.factorise(rows, self._costs.max(), most_rank)) is None:
            return False
        if (beta := low_rank.solve(factor, self._signs, dual)) is not None:
            new = replace(dual, beta=beta, gradient=self._signs - rows.times(rows, beta))
            # Twice the objective is βᵀ(y + g). It can fall if K is not positive definite.
            if beta @ (self._signs + new.gradient) > dual.beta @ (self._signs + dual.gradient):
                dual.beta[:], dual.gradient[:], self._doubt[:] = beta, new.gradient, 0
        return True
