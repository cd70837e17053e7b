"""The held-out errors of pairs of γ and α, gathered as a search asks for them."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ratebench.kernels.grids import widen
from ratebench.magnitudes import magnitude
from ratebench.rls.selection import Validation
from ratebench.rls.solvers.system import System

FIRST_DECADES = -3, 1
"""The lowest and the highest power of ten with which the automatic grid of α starts."""
MOST_DECADES = 10
"""The most powers of ten by which the automatic grid of α leaves the kernel's own scale."""
FIELDS = [("gamma", float), ("alpha", float), ("error", float)]

Rating = Callable[[Validation, np.ndarray], float]
"""A further loss of a pair, from the errors (scored rows, t). The grids also grow by it."""

logger = logging.getLogger(__name__)


class Candidates:
    def __init__(
        self,
        system: System,
        validation: Validation,
        alphas: Sequence[float] | None,
        per_target: bool,
        rating: Rating | None,
    ) -> None:
        """Start with no pair tried. `alphas` is the grid of α, or None for the automatic one."""
        # Errors are compared in a unit near the targets' size, where their squares are in range.
        self._sizes = magnitude(system.targets[system.weights > 0], axis=0)
        self._system = replace(system, targets=system.targets / self._sizes)
        self._validation, self._rating = validation, rating
        self._alphas, self._per_target = alphas, per_target
        self.ratings: dict[tuple[float, float], float] = {}
        """The rating of each pair (γ, α) that was tried."""
        self._by_gamma: dict[float, tuple[np.ndarray, np.ndarray]] = {}
        self._least = math.inf
        self.best_errors = np.full(system.targets[validation.scored].shape, np.nan)
        """The error on each scored row, for the best pair of γ and α so far."""

    def try_gamma(self, gamma: float) -> float:
        """Score every α at this γ, and return the least error."""
        if gamma in self._by_gamma:
            return self._error(gamma)
        system = replace(self._system, kernel=replace(self._system.kernel, gamma=gamma))
        errors_at = self._validation.errors_of(system)
        weights = system.weights[self._validation.scored]
        tried: dict[float, np.ndarray] = {}

        def measure(alphas: Sequence[float]) -> np.ndarray:
            """Mean squared errors (alphas, t)."""
            new = [alpha for alpha in dict.fromkeys(alphas) if alpha not in tried]
            for alpha, errors in zip(new, errors_at(new) if new else (), strict=True):
                tried[alpha] = weights @ errors**2 / weights.sum()
                if (error := float(self._pooled(tried[alpha]))) < self._least:
                    self._least, self.best_errors = error, errors * self._sizes
                if self._rating and not np.isnan(error):
                    rated = self._rating(self._validation, errors * self._sizes)
                    self.ratings[gamma, alpha] = rated
            return np.array([tried[alpha] for alpha in alphas])

        def rating_at(steps: list[int]) -> list[float]:
            measure(alphas := [10.0**k for k in steps])
            return [self.ratings.get((gamma, alpha), math.nan) for alpha in alphas]

        if self._alphas is None:
            scale = round(math.log10(system.trace / np.count_nonzero(system.weights) or 1))
            first = range(FIRST_DECADES[0] + min(scale, 0), FIRST_DECADES[1] + max(scale, 0) + 1)
            allowed = range(scale - MOST_DECADES, scale + MOST_DECADES + 1)
            for some in range(system.targets.shape[1]) if self._per_target else [None]:

                def error_at(steps: list[int], some: int | None = some) -> list[float]:
                    errors = measure([10.0**k for k in steps])
                    return list(self._pooled(errors) if some is None else errors[:, some])

                widen(error_at, first, allowed)
            if self._rating:
                widen(rating_at, [round(math.log10(alpha)) for alpha in tried], allowed)
        known = np.any if self._per_target else np.all
        alphas = self._alphas or [a for a in sorted(tried) if known(~np.isnan(tried[a]))]
        alphas = alphas or [max(tried)]
        self._by_gamma[gamma] = np.array(alphas), measure(alphas)
        rmse = self._sizes.max() * math.sqrt(self._error(gamma))
        logger.debug("γ = %.3g: held-out RMSE %.5g", gamma, rmse)
        return self._error(gamma)

    def rate_gamma(self, gamma: float) -> float:
        """The least rating at this γ."""
        self.try_gamma(gamma)
        own = [rating for (at, _), rating in self.ratings.items() if at == gamma]
        return float(np.fmin.reduce([*own, math.inf]))

    def _pooled(self, errors: np.ndarray) -> np.ndarray:
        """The mean over the targets of squared errors (…, t), in the unit of the largest."""
        return (errors * (self._sizes / self._sizes.max()) ** 2).mean(axis=-1)

    @property
    def constant_error(self) -> float:
        """The error of a model which has learned nothing, as `try_gamma` measures it."""
        squares = np.average(self._system.centred_targets**2, 0, self._system.weights)
        return float(self._pooled(squares))

    def _error(self, gamma: float) -> float:
        errors = self._by_gamma[gamma][1]
        errors = np.fmin.reduce(errors) if self._per_target else errors
        return float(np.fmin.reduce(np.append(self._pooled(errors), np.inf)))

    def best_alpha(self, gamma: float) -> np.ndarray:
        """The best α at this γ, or one for each target; the largest where no error is known."""
        alphas, errors = self._by_gamma[gamma]
        errors = errors if self._per_target else self._pooled(errors)
        best = alphas[np.nan_to_num(errors, nan=np.inf).argmin(axis=0)]
        return np.where(np.isnan(errors).all(axis=0), alphas.max(), best)

    @np.errstate(over="ignore")
    def at(self, gamma: float) -> tuple[np.ndarray, np.ndarray]:
        """The grid of α, with the mean errors, or (alphas, t) if each target has its own α."""
        alphas, errors = self._by_gamma[gamma]
        errors = errors * self._sizes * self._sizes
        return alphas, errors if self._per_target else errors.mean(axis=1)

    @property
    def best_gamma(self) -> float:
        return min(sorted(self._by_gamma), key=self._error)

    @property
    def table(self) -> np.ndarray:
        """A structured array with the mean error of every pair."""
        rows = [
            (gamma, alpha, errors.mean())
            for gamma in sorted(self._by_gamma)
            for alpha, errors in zip(*self.at(gamma), strict=True)
        ]
        return np.array(rows, FIELDS)
