"""Held-out errors over a grid of α."""

from collections.abc import Iterable, Sequence

import numpy as np

from ratebench.errors import InputError
from ratebench.rls.prediction import Expansion
from ratebench.rls.solvers import auto
from ratebench.rls.solvers.system import Options, System
from ratebench.rls.workers import Workers

VALIDATION_FRACTION = 0.2

Split = tuple[np.ndarray, np.ndarray]
"""Positions of the rows to fit, and of the rows to score."""


def validation_split(weights: np.ndarray, seed: int) -> Split:
    """A random split of the rows that have any weight."""
    shuffled = np.random.default_rng(seed).permutation(np.flatnonzero(weights))
    held_out = max(round(VALIDATION_FRACTION * len(shuffled)), 1)
    return np.sort(shuffled[held_out:]), np.sort(shuffled[:held_out])


def split_errors(
    system: System,
    alphas: Sequence[float],
    splits: Iterable[Split],
    options: Options,
    workers: Workers,
) -> np.ndarray:
    """The weighted mean squared error at each α, pooled over the rows that the splits hold out."""
    squares, total = np.zeros(len(alphas)), 0.0
    for split in splits:
        fitted, scored = (system.subset(some[system.weights[some] > 0]) for some in split)
        if not (fitted.n and scored.n):
            raise InputError("each side of a split needs a row of positive weight", ("cv",))
        solutions = auto.solve_each(fitted, alphas, options, workers)
        for alpha, solution in zip(alphas, solutions, strict=True):
            auto.warn_if_short(solution, alpha, options.tol)
        # The solutions share their centres, so one pass over the kernel scores them all.
        centres = solutions[0].centres
        function = Expansion(
            system.kernel,
            np.asarray(fitted.rows if centres is None else fitted.rows[centres]),
            np.hstack([solution.coefficients for solution in solutions]),
            np.concatenate([solution.intercept for solution in solutions]),
            system.chunk_size,
        )
        predicted = np.asarray(function.on(workers, scored.rows)).reshape(scored.n, len(alphas), -1)
        squares += scored.weights @ ((predicted - scored.targets[:, None]) ** 2).mean(axis=2)
        total += scored.weights.sum()
    if not total:
        raise InputError("gives no split", ("cv",))
    return squares / total
