"""Improve a large dual problem a few variables at a time.

A round takes rows that violate optimality, its working set, and improves their variables
by SMO. It then updates every gradient, g ← g − K[:, changed] Δβ. That product is most of the work,
and is split by rows over the workers. Workers hold only rows, so losing one loses no progress.

Most variables soon rest at a bound. The others are then solved as a problem of their own, in the
same way, and the resting ones' gradients are brought up to date once, at its end.
"""

from dataclasses import replace

import numpy as np

from ratebench.kernels import progress
from ratebench.svm import newton, smo
from ratebench.svm.columns import PairColumns
from ratebench.svm.dual import ROUNDING, SUM_ROUNDING, Dual
from ratebench.svm.rows import KernelRows
from ratebench.svm.sizes import WORKING_SET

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
NOISE = 2
"""A gap from rough entries is uncertain by so many times an entry's typical error times ‖β‖."""
SMO_FLOPS = 30
"""The time of a step of SMO for each variable, in flops of a matrix product."""


class Ascent:
    """The climb to the dual's maximum, with the steps and flops that its rounds share."""

    def __init__(self, largest_entry: float, shrinking: bool, entry_error: float = 0.0) -> None:
        self.steps, self.most_steps = 0, 0
        """The steps of SMO so far, and the number at which the climb pauses."""
        self.travelled = 0.0
        """Σ|Δβ| over all rounds. Times the error of an entry, it bounds that of a gradient."""
        self._largest_entry, self._entry_error = largest_entry, entry_error
        self._shrinking, self._rounding = shrinking, ROUNDING
        self._credit = 0.0
        """The flops that Newton's method may take: about what SMO has spent in vain."""
        self._random = np.random.default_rng(0)  # Fixed, so that a fit is repeatable.

    def improve(self, rows: KernelRows, dual: Dual, tol: float) -> None:
        """Bring the gap of `dual` below tol, in place, if the steps and rounding allow."""
        previous, matrix = np.zeros(0, int), None
        while self._goes_on(dual, tol):
            if len(dual) <= WORKING_SET:
                matrix = rows.matrix() if matrix is None else matrix
                beta = self._smo(matrix, dual, self.goal(dual, tol), 100 * WORKING_SET)
                dual.gradient[:] -= matrix[:, : len(dual)] @ (beta - dual.beta)
                dual.beta[:] = beta
            elif (
                self._shrinking
                and len(previous)
                and (active := _active(dual)).mean() < SHRINK_BELOW
            ):
                enough = max(self.goal(dual, tol), SHRUNK_GAIN * dual.gap)
                self.improve_some(rows, dual, active, enough)
                previous = previous[:0]
            else:
                chosen = _working_set(dual, previous, self._random)
                change = self._round(rows[chosen].matrix(), dual, chosen, tol)
                dual.gradient[:] -= rows.times(rows[chosen], change)
                previous = chosen[change != 0]

    def improve_some(self, rows: KernelRows, dual: Dual, active: np.ndarray, tol: float) -> None:
        """Improve the variables of a mask, and only then update the others' gradients."""
        some, others = np.flatnonzero(active), np.flatnonzero(~active)
        self.improve(rows[some], part := dual[some], tol)
        dual.gradient[others] -= rows[others].times(rows[some], part.beta - dual.beta[some])
        dual.beta[some], dual.gradient[some] = part.beta, part.gradient

    def improve_cached(self, columns: PairColumns, dual: Dual, tol: float) -> None:
        """Improve only variables whose columns are kept, and add columns while there is room."""
        previous = np.zeros(0, int)
        while self._goes_on(dual, tol) and columns.add_violators(dual):
            slots = np.arange(len(kept := columns.kept))
            if len(kept) > WORKING_SET:
                slots = _working_set(dual[kept], previous, self._random)
            change = self._round(columns.matrix(slots), dual, kept[slots], tol)
            dual.gradient[:] -= columns.times(slots, change)
            previous = slots[change != 0]

    def rounding(self, dual: Dual) -> float:
        """The gradients' uncertainty. Being updated, they keep that of the largest β so far."""
        sizes = self._largest_entry * np.abs(dual.beta)
        noise = NOISE * self._entry_error * float(np.linalg.norm(dual.beta))
        exact = max(ROUNDING * sizes.max(), SUM_ROUNDING * sizes.sum())
        self._rounding = max(self._rounding, exact, noise)
        return self._rounding

    def goal(self, dual: Dual, tol: float) -> float:
        """The gap to reach: one that leaves room for rounding, but none that rounding hides."""
        return max(tol - (rounding := self.rounding(dual)), rounding)

    def _goes_on(self, dual: Dual, tol: float) -> bool:
        progress.note(f"gap {(gap := dual.gap):.2g} among {len(dual):,} rows")
        return self.steps < self.most_steps and gap >= self.goal(dual, tol)

    def _round(self, matrix: np.ndarray, dual: Dual, chosen: np.ndarray, tol: float) -> np.ndarray:
        """Improve the chosen β, whose kernel is `matrix`, and return their change."""
        enough = max(self.goal(dual, tol) / 2, ROUND_GAIN * dual.gap)
        part = dual[chosen]
        dual.beta[chosen] = self._smo(matrix, part, enough, STEPS_PER_ROW * len(chosen))
        return dual.beta[chosen] - part.beta

    def _smo(self, matrix: np.ndarray, dual: Dual, tol: float, most: int) -> np.ndarray:
        beta, steps = smo.solve(matrix, dual, tol, min(most, self.most_steps - self.steps))
        self.steps += max(steps, 1)  # So even rounds that change nothing come to an end.
        if steps == most and self.steps < self.most_steps:
            matrix = matrix[:, : len(dual)]
            moved = replace(dual, beta=beta, gradient=dual.gradient - matrix @ (beta - dual.beta))
            self._credit += SMO_FLOPS * steps * len(dual)
            self._credit -= newton.improve(
                matrix, moved, lambda now: now.gap < self.goal(now, tol), self._credit
            )
        self.travelled += np.abs(beta - dual.beta).sum()
        return beta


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
