"""Solve a large dual problem a few variables at a time.

A round takes rows that violate optimality, its working set, and improves their variables
by SMO. It then updates every gradient, g ← g − K[:, changed] Δβ. That product is most of the work,
and is split by rows over the workers. Workers hold only rows, so losing one loses no progress.

Most variables soon rest at a bound. The others are then solved as a problem of their own, in the
same way, and the resting ones' gradients are brought up to date once, at its end.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import dask.array as da
import numpy as np

from ratebench.kernels.arrays import Chunked, map_rows
from ratebench.kernels.chunks import even_lengths
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel, loaded
from ratebench.kernels.matrix import multiply_rows
from ratebench.svm import newton, smo
from ratebench.svm.dual import Dual
from ratebench.svm.sizes import PARALLEL_COST, WORKING_SET

MANY_ROWS = 30_000
"""Above so many rows the working set is doubled, which halves the rounds through the scheduler."""
DRAWN = 0.9
"""The most of a working set that is drawn at random among violators. The very worst ones lie
close together, so a few moves would settle them all."""
ROUND_GAIN = 0.2
"""A round ends when its own gap is this fraction of the whole problem's."""
STEPS_PER_ROW = 10
"""The most steps that a round takes for each row of its working set."""
MILD = 0.25
"""A variable rests if no pair with it violates optimality by this fraction of the gap."""
SHRINK_BELOW = 0.7
"""The share of variables not at rest below which they are solved on their own."""
SHRUNK_GAIN = 0.05
"""The fraction of the gap to which the variables not at rest are solved on their own."""
ROUNDING = 1e-14
"""A gradient is uncertain by this fraction of its largest term, at least."""
SUM_ROUNDING = 2e-16
"""A gradient is uncertain by this fraction of the sum of its terms' sizes, at least."""
SMO_FLOPS = 30
"""The time of a step of SMO for each variable, in flops of a matrix product."""
TILE = 1024


@dataclass(frozen=True)
class DualSolution:
    beta: np.ndarray
    intercept: float
    gap: float
    """The largest violation of optimality, with all that rounding may hide of it."""
    steps: int


def solve(
    rows: "KernelRows", signs: np.ndarray, costs: np.ndarray, tol: float, most: int
) -> DualSolution:
    """Solve the dual for labels ±1 and bounds 0 < Cᵢ ≤ ∞, both (n,), in at most `most` steps."""
    largest_entry = np.abs(rows.kernel.diagonal(rows.values)).max() or 1.0
    # Rounding has long stopped a fit that reaches this bound, which keeps β finite if C is not.
    dual = Dual.at_zero(signs, costs.clip(max=1 / (ROUNDING * largest_entry)))
    ascent = _Ascent(most, largest_entry)
    ascent.improve(rows, dual, tol)
    gap = dual.gap + ascent.rounding(dual)
    return DualSolution(dual.beta, dual.intercept, gap, most - ascent.steps_left)


@dataclass(frozen=True, eq=False)
class KernelRows:
    """Rows (n, d), which go to the workers once a product with them is worth it."""

    kernel: Kernel
    values: Any
    executor: Executor

    def __getitem__(self, some: np.ndarray) -> "KernelRows":
        return KernelRows(self.kernel, self.values[some], self.executor)

    def matrix(self) -> np.ndarray:
        return self.kernel(values := loaded(self.values), values)

    def centres(self, some: np.ndarray) -> Any:
        return loaded(self.kernel.as_centres(self.values)[some])

    def times(self, centres: Any, v: np.ndarray) -> np.ndarray:
        """K[rows, centres] v, for v (m,)."""
        executor, (n, features) = self.executor, self.values.shape
        small = n * len(v) * self.kernel.entry_cost(features) < PARALLEL_COST
        multiply = partial(
            multiply_rows, right=centres, v=v[:, None], kernel=self.kernel, tile_size=TILE
        )
        if not isinstance(self.values, da.Array) and (small or executor.is_serial):
            return multiply(self.values)[:, 0]
        product = map_rows(multiply, self._spread, name="multiply_rows", columns=1)
        return executor.collect(product)[:, 0]

    @cached_property
    def _spread(self) -> Chunked:
        if isinstance(self.values, da.Array):
            return self.executor.settle(self.values)
        lengths = even_lengths(len(self.values), self.executor.threads)
        return self.executor.settle(self.executor.spread(self.values, lengths))


class _Ascent:
    """The climb to the dual's maximum, with the steps and flops that its rounds share."""

    def __init__(self, steps_left: int, largest_entry: float) -> None:
        self.steps_left, self._largest_entry = steps_left, largest_entry
        self._rounding = ROUNDING
        self._credit = 0.0
        """The flops that Newton's method may take: about what SMO has spent in vain."""
        self._random = np.random.default_rng(0)  # Fixed, so that a fit is repeatable.

    def improve(self, rows: KernelRows, dual: Dual, tol: float) -> None:
        """Bring the gap of `dual` below tol, in place, if the steps and rounding allow."""
        previous = np.zeros(0, int)
        matrix = rows.matrix() if len(dual) <= WORKING_SET else None
        while self.steps_left and (gap := dual.gap) >= (goal := self._goal(dual, tol)):
            if matrix is not None:
                beta = self._smo(matrix, dual, goal, 100 * WORKING_SET)
                dual.gradient[:] -= matrix @ (beta - dual.beta)
                dual.beta[:] = beta
            elif len(previous) and (active := _active(dual)).mean() < SHRINK_BELOW:
                self._improve_some(rows, dual, active, max(goal, SHRUNK_GAIN * gap))
                previous = previous[:0]
            else:
                chosen = _working_set(dual, previous, self._random)
                enough = max(goal / 2, ROUND_GAIN * gap)
                most = STEPS_PER_ROW * len(chosen)
                beta = self._smo(rows[chosen].matrix(), dual[chosen], enough, most)
                moved = beta != dual.beta[chosen]
                changed, change = chosen[moved], (beta - dual.beta[chosen])[moved]
                dual.gradient[:] -= rows.times(rows.centres(changed), change)
                dual.beta[chosen], previous = beta, changed

    def _improve_some(self, rows: KernelRows, dual: Dual, active: np.ndarray, tol: float) -> None:
        some, others = np.flatnonzero(active), np.flatnonzero(~active)
        self.improve(rows[some], part := dual[some], tol)
        change = part.beta - dual.beta[some]
        centres = rows.centres(some[change != 0])
        dual.gradient[others] -= rows[others].times(centres, change[change != 0])
        dual.beta[some], dual.gradient[some] = part.beta, part.gradient

    def _smo(self, matrix: np.ndarray, dual: Dual, tol: float, most: int) -> np.ndarray:
        beta, steps = smo.solve(matrix, dual, tol, min(most, self.steps_left))
        self.steps_left -= steps
        if steps < most or not self.steps_left:
            return beta
        dual = replace(dual, beta=beta, gradient=dual.gradient - matrix @ (beta - dual.beta))
        self._credit += SMO_FLOPS * steps * len(dual)
        self._credit -= newton.improve(
            matrix, dual, lambda now: now.gap < self._goal(now, tol), self._credit
        )
        return dual.beta

    def rounding(self, dual: Dual) -> float:
        """The gradients' uncertainty. Being updated, they keep that of the largest β so far."""
        sizes = self._largest_entry * np.abs(dual.beta)
        self._rounding = max(self._rounding, ROUNDING * sizes.max(), SUM_ROUNDING * sizes.sum())
        return self._rounding

    def _goal(self, dual: Dual, tol: float) -> float:
        """The gap to reach: one that leaves room for rounding, but none that rounding hides."""
        return max(tol - (rounding := self.rounding(dual)), rounding)


def _active(dual: Dual) -> np.ndarray:
    """A mask of the variables that are not at rest. The worst pair is among them."""
    rising, falling = dual.rising, dual.falling
    top, bottom = rising.max(), falling.min()
    mild = MILD * (top - bottom)
    return (rising > bottom + mild) | (falling < top - mild)


def _working_set(dual: Dual, previous: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Free variables of the last round, which damp zigzags, and violators in each direction."""
    size = WORKING_SET * (2 if len(dual) > MANY_ROWS else 1)
    kept = previous[dual[previous].is_free][: size // 2]
    intercept, at_bound, chosen = dual.intercept, ~dual.is_free, [kept]
    half = (size - len(kept)) // 2
    for violation in (dual.rising - intercept, intercept - dual.falling):
        violation[kept] = -np.inf
        if len(wrong := np.flatnonzero((violation > 0) & at_bound)):
            violation[random.choice(wrong, int(DRAWN * half))] = np.inf
        chosen.append(np.argpartition(-violation, half)[:half])
    return np.unique(np.concatenate(chosen))
