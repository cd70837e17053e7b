"""Errors on rows that a fit has not seen: by leaving each out, or from splits.

A search that makes its own grid of α is `cautious`. It gets NaN, and no warning, at an α so small
that rounding could keep the final fit from converging.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ratebench.kernels.blas import one_thread
from ratebench.kernels.executor import Executor
from ratebench.kernels.expansion import Expansion
from ratebench.rls.solvers import auto, spectral
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System
from ratebench.rls.splitting import Fold

ROUNDING = EPSILON / 2
"""The exact solvers leave residuals of up to about a quarter of ε·Tr(WK)·‖c‖."""
USUAL_TOL = 1e-8
"""The least tolerance by which an α is judged unsafe. A lower `tol` asks for no larger α."""

Errors = Callable[[Sequence[float]], Iterable[np.ndarray]]
"""For each α, the targets less their predictions, as (scored rows, t)."""


@dataclass(frozen=True)
class Validation:
    name: str
    scored: np.ndarray
    """Positions of the rows that are scored. A row may come several times."""
    errors_of: Callable[[System], Errors]
    left_out: np.ndarray | None = None
    """The unit of each scored row, if units are left out in turn."""


def leave_out(name: str, units: np.ndarray, options: Options, cautious: bool) -> Validation:
    """Leave out each unit in turn."""
    used = np.flatnonzero(units >= 0)
    purpose = f"leave-one-out on {len(used):,} rows"
    options.require(spectral.bytes_needed(len(used)), purpose, "lower loo_limit")
    blocks = spectral.blocks_of(units[used])

    def errors_of(system: System) -> Errors:
        spectrum = spectral.Spectrum(system := system.subset(used))

        def errors(alpha: float) -> np.ndarray:
            unsafe = cautious and _rounds_off(system, spectrum.coefficients(alpha), options)
            return np.where(unsafe, np.nan, spectrum.leave_out(alpha, blocks))

        return lambda alphas: map(errors, alphas)

    return Validation(name, used, errors_of, units[used])


def by_splits(
    name: str, splits: list[Fold], options: Options, executor: Executor, cautious: bool
) -> Validation:
    def errors(system: System, alphas: Sequence[float]) -> np.ndarray:
        with one_thread():
            parts = [_split_errors(system, alphas, s, options, executor, cautious) for s in splits]
        return np.hstack(parts)

    scored = np.concatenate([held_out for _, held_out in splits])
    return Validation(name, scored, lambda system: partial(errors, system))


def _split_errors(
    system: System,
    alphas: Sequence[float],
    split: Fold,
    options: Options,
    executor: Executor,
    cautious: bool,
) -> np.ndarray:
    """The errors on one split's held-out rows, as (alphas, scored rows, t)."""
    fitted, scored = map(system.subset, split)
    solutions = auto.solve_each(fitted, alphas, options, executor)
    # The solutions share their centres, so one pass over the kernel scores them all.
    function = Expansion(
        system.kernel,
        fitted.centres(solutions[0].centres),
        np.hstack([solution.coefficients for solution in solutions]),
        np.concatenate([solution.intercept for solution in solutions]),
        system.chunk_size,
    )
    predicted = function.on(executor, scored.rows).reshape(scored.n, len(alphas), -1)
    errors = scored.targets - predicted.transpose(1, 0, 2)
    for position, (alpha, solution) in enumerate(zip(alphas, solutions, strict=True)):
        if not cautious:
            auto.warn_if_short(solution, alpha, options.tol)
        else:
            errors[position][:, _unsafe(system, fitted, alpha, solution, options)] = np.nan
    return errors


def _unsafe(
    whole: System, fitted: System, alpha: float, found: Solution, options: Options
) -> np.ndarray:
    """Whether α is too small for each target (t,), judged from a fit to part of the system."""
    if found.solver == "nystrom":  # It takes α for zero below m·ε·Tr(WK).
        return np.full(len(found.intercept), alpha <= 2 * found.rank * EPSILON * whole.trace)
    growth = whole.n / fitted.n
    return bool(found.singular) | _rounds_off(fitted, growth * found.coefficients, options)


def _rounds_off(system: System, coefficients: np.ndarray, options: Options) -> np.ndarray:
    """For each target, whether rounding in Kc could leave a residual above `tol`."""
    rounding = ROUNDING * system.trace * coefficients / system.weights[:, None]
    return ~(system.relative(rounding) <= max(options.tol, USUAL_TOL))
