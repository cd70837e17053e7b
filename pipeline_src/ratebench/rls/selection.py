"""Errors on rows that a fit has not seen: by leaving each out, or from splits.

A search that makes its own grid of α is `cautious`. It gets NaN, and no warning, at an α so small
that rounding could keep the final fit from converging.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ratebench.kernels.blas import one_thread
from ratebench.kernels.executor import Executor
from ratebench.kernels.expansion import Expansion
from ratebench.kernels.grids import FEW_ROWS
from ratebench.rls.solvers import auto, inverse, spectral
from ratebench.rls.solvers.system import EPSILON, Options, Solution, System
from ratebench.rls.splitting import Fold

ROUNDING = EPSILON / 2
"""The exact solvers leave residuals of up to about a quarter of ε·Tr(WK)·‖c‖."""
USUAL_TOL = 1e-8
"""The least tolerance by which an α is judged unsafe. A lower `tol` asks for no larger α."""
WALK_TOL = 5e-5
"""The residual to which a walk solves its candidates, if that is small beside their errors."""
RESIDUAL_SHARE = 1e-3
"""A residual below this share of the held-out errors leaves their mean square four digits."""
MOST_IN_BLOCKS = 0.02
"""Leaving out several rows at once magnifies rounding. Single precision bears this share."""
MOST_FACTORS = 8
"""For more values of α than this, one eigendecomposition is quicker than a factor for each."""

Errors = Callable[[Sequence[float]], Iterable[np.ndarray]]
"""For each α, the targets less their predictions, as (scored rows, t)."""


@dataclass(frozen=True)
class Validation:
    name: str
    scored: np.ndarray
    """Positions of the rows that are scored. A row may come several times."""
    errors_of: Callable[[System], Errors]
    is_costly: Callable[[System], bool]
    """Whether each α takes so long that a search should ask for as few as it can."""
    left_out: np.ndarray | None = None
    """The unit of each scored row, if units are left out in turn."""


def leave_out(
    name: str, units: np.ndarray, options: Options, alphas: Sequence[float]
) -> Validation:
    """Leave out each unit in turn. `alphas` is the user's grid, if there is one."""
    used = np.flatnonzero(units >= 0)
    purpose = f"leave-one-out on {len(used):,} rows"
    options.require(spectral.bytes_needed(len(used)), purpose, "lower loo_limit")
    blocks = spectral.blocks_of(units[used])
    single = not alphas and sum(rows.size for rows in blocks) < MOST_IN_BLOCKS * len(used)

    def errors_of(system: System) -> Errors:
        system = system.subset(used)
        by_factors = _is_large(system) and len(alphas) <= MOST_FACTORS
        factors = cache(partial(inverse.Inverse, system, blocks))
        spectrum = cache(partial(spectral.Spectrum, system))

        def errors(alpha: float) -> np.ndarray:
            if by_factors and alpha > spectral.THREE_DIGITS * EPSILON * system.trace:
                solved, found = factors().leave_out(alpha, single)
            else:
                factors.cache_clear()
                solved, found = spectrum().coefficients(alpha), spectrum().leave_out(alpha, blocks)
            unsafe = not alphas and _rounds_off(system, solved, options)
            return np.where(unsafe, np.nan, found)

        return partial(map, errors)

    return Validation(name, used, errors_of, _is_large, units[used])


def _is_large(system: System) -> bool:
    """Whether there are many rows, and a kernel of distance, for which the walks are made."""
    return system.kernel.is_radial and int(np.count_nonzero(system.weights)) > FEW_ROWS


def by_splits(
    options: Options, executor: Executor, cautious: bool, name: str, splits: list[Fold]
) -> Validation:
    def errors_of(system: System) -> Errors:
        on_split = partial(_split_errors, system, options, executor, cautious)
        if len(splits) == 1:
            return partial(map, on_split(*splits))
        # One split is taken at a time, since each may fill the memory with what its fits share.
        return lambda alphas: np.hstack([list(map(on_split(each), alphas)) for each in splits])

    def is_costly(system: System) -> bool:
        return _is_large(system) and options.solver != "nystrom"

    return Validation(name, np.concatenate([rows for _, rows in splits]), errors_of, is_costly)


def _split_errors(
    system: System, options: Options, executor: Executor, cautious: bool, split: Fold
) -> Callable[[float], np.ndarray]:
    """From α to the errors on one split's held-out rows, as (scored rows, t)."""
    fitted, scored = map(system.subset, split)
    tolerances = [options.tol]
    if cautious and _is_large(system) and options.tol < WALK_TOL:
        tolerances.insert(0, WALK_TOL)
    paths = [auto.Path(fitted, replace(options, tol=tol), executor) for tol in tolerances]

    def fit(alpha: float) -> tuple[Solution, np.ndarray]:
        with one_thread():
            found = paths[0].solve(alpha)
            function = Expansion(
                system.kernel,
                fitted.centres(found.centres),
                found.coefficients,
                found.intercept,
                system.chunk_size,
            )
            return found, scored.targets - function.on(executor, scored.rows)

    def errors(alpha: float) -> np.ndarray:
        found, missed = fit(alpha)
        if not cautious:
            auto.warn_if_short(found, alpha, options.tol)
            return missed
        least = max(options.tol, RESIDUAL_SHARE * scored.relative(missed).min())
        if paths[1:] and found.solver == "cg" and found.residual > least:
            del paths[0]  # The errors are so small that the residual would show in them.
            found, missed = fit(alpha)
        return np.where(_unsafe(system, fitted, alpha, found, options), np.nan, missed)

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
