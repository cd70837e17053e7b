"""The held-out errors of one kernel's pairs of γ and α, gathered as a search asks for them."""

import logging
import math
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from ratebench.kernels import progress
from ratebench.kernels.grids import ROUGH
from ratebench.magnitudes import magnitude
from ratebench.rls import scout
from ratebench.rls.alphas import CONTENDING, Decades, tip
from ratebench.rls.selection import Validation
from ratebench.rls.solvers.system import System

UNRESOLVED = 1.5
"""Where a scout's error is so many times the true one, narrower kernels are beyond its centres."""

Rating = Callable[[Validation, np.ndarray], float]
"""A further loss of a pair, from the errors (scored rows, t). The grids also grow by it."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Score:
    squares: np.ndarray
    """The mean squared error of each target (t,), in units of that target's size."""
    rating: float


Scores = MutableMapping[tuple[str, float, float], Score]
"""The scores of candidates, by the name of their kernel, their γ and their α."""
Loss = Callable[[Score], float]


@dataclass(frozen=True)
class Contest:
    """What the candidates of all kernels share."""

    validation: Validation
    alphas: Sequence[float]
    """The user's grid of α. With none, the search makes its own."""
    per_target: bool
    rating: Rating | None
    known: Scores
    """Takes each new score. A candidate that it already holds is not measured again."""


class Candidates:
    def __init__(self, system: System, contest: Contest, rivals: Iterable["Candidates"]) -> None:
        """Start with no pair tried. The `rivals` are those of the kernels before this one."""
        # Errors are compared in a unit near the targets' size, where their squares are in range.
        self._sizes = magnitude(system.targets[system.weights > 0], axis=0)
        self._system = replace(system, targets=system.targets / self._sizes)
        self._contest, self._rivals = contest, list(rivals)
        self.name = getattr(system.kernel.kind, "__name__", str(system.kernel.kind))
        scale = round(math.log10(system.trace / np.count_nonzero(system.weights) or 1))
        self.is_rough = (system.kernel.kind, system.kernel.nu) == ROUGH
        self._decades = Decades(scale, self.is_rough)
        self._walks = contest.validation.is_costly(system)
        self._unresolved = 0.0 if self.is_rough else math.inf
        """The γ from which a scout has nothing to tell."""
        self.scores: dict[float, dict[float, Score]] = {}
        """The score of each pair that was tried, by γ and then α."""
        self.best_errors = np.full(system.targets[contest.validation.scored].shape, np.nan)
        """The error on each scored row, for the best pair of γ and α that was measured."""

    def error(self, score: Score) -> float:
        """The mean over the targets of the squared errors, in the unit of the largest."""
        return float((score.squares * (self._sizes / self._sizes.max()) ** 2).mean())

    def root_error(self, score: Score) -> float:
        """The root of the mean squared error, in the targets' own unit."""
        return self._sizes.max() * math.sqrt(self.error(score))

    def least(self, loss: Loss) -> float:
        """The least loss so far, of this kernel and its rivals."""
        own = [loss(score) for tried in self.scores.values() for score in tried.values()]
        return _least([*own, *(rival.least(loss) for rival in self._rivals)])

    def try_gamma(self, gamma: float) -> float:
        """Score the values of α at this γ, and return the least error."""
        if gamma not in self.scores:
            self._score_alphas(gamma)
            rmse = _least(map(self.root_error, self.scores[gamma].values()))
            logger.debug("%s, γ = %.3g: held-out RMSE %.5g", self.name, gamma, rmse)
        return self._error_at(gamma)

    def rate_gamma(self, gamma: float) -> float:
        """The least rating at this γ."""
        self.try_gamma(gamma)
        return _least(map(rating_of, self.scores[gamma].values()))

    def is_promising(self, gamma: float) -> bool:
        """Whether a scout finds this γ well ahead of all that has been measured."""
        scouted = {step: self.error(score) for step, score in self._scout(gamma).items()}
        return tip(scouted, self.least(self.error)) is not None

    def _at(self, gamma: float) -> System:
        return replace(self._system, kernel=replace(self._system.kernel, gamma=gamma))

    def _scout(self, gamma: float) -> dict[int, Score]:
        """Approximate scores by the power of ten of α, where a walk may have need of them."""
        if not self._walks or self._contest.alphas or gamma >= self._unresolved:
            return {}
        with progress.step(f"{self.name}, γ = {gamma:.3g}", units=0):
            found = scout.mean_squares(
                self._at(gamma), self._contest.validation.scored, self._decades.allowed
            )
        return {step: Score(squares, math.nan) for step, squares in found.items()}

    def _score_alphas(self, gamma: float) -> None:
        contest, decades = self._contest, self._decades
        start, hope = self._start(gamma)
        tried = self.scores[gamma] = {}
        # A γ whose scores are all known needs no matrix.
        measure = cache(partial(contest.validation.errors_of, self._at(gamma)))

        def scores_at(alphas: Sequence[float]) -> list[Score]:
            new = [a for a in dict.fromkeys(alphas) if (self.name, gamma, a) not in contest.known]
            with progress.step(f"{self.name}, γ = {gamma:.3g}", units=0):
                measured = iter(measure()(new) if new else ())
            for alpha in new:
                with progress.step(f"{self.name}, γ = {gamma:.3g}, α = {alpha:g}"):
                    tried[alpha] = self._score(next(measured))
                    contest.known[self.name, gamma, alpha] = tried[alpha]
            tried.update((alpha, contest.known[self.name, gamma, alpha]) for alpha in alphas)
            return [tried[alpha] for alpha in alphas]

        def losses_at(loss: Loss, steps: list[int]) -> list[float]:
            return list(map(loss, scores_at([10.0**k for k in steps])))

        if contest.alphas:
            scores_at(contest.alphas)
            return
        scouted = self._scout(gamma)
        for loss in self._losses():
            losses, steps = partial(losses_at, loss), [round(math.log10(a)) for a in tried]
            if not self._walks:
                decades.sweep(losses, steps)
                continue
            rival = math.inf if contest.per_target else self.least(loss)
            least = decades.walk(losses, steps or [start], hope, rival)
            hints = {step: loss(score) for step, score in scouted.items()}
            if (step := tip(hints, _least([least, CONTENDING * rival]))) is not None:
                # An α too low to be measured gives NaN, and the walk then climbs from it.
                decades.walk(losses, [step], math.inf, rival)
        if _least(map(self.error, scouted.values())) > UNRESOLVED * self._error_at(gamma):
            self._unresolved = min(self._unresolved, gamma)

    def _losses(self) -> list[Loss]:
        """All that α is chosen by."""
        losses: list[Loss] = [self.error]
        if self._contest.per_target:
            losses = [partial(_square_of, target) for target in range(len(self._sizes))]
        return [*losses, rating_of] if self._contest.rating else losses

    def _start(self, gamma: float) -> tuple[int, float]:
        if not self.scores:
            return self._decades.start(None, False)
        nearest = min(self.scores, key=lambda other: abs(math.log(other / gamma)))
        best = round(math.log10(self.best_alpha(nearest).max() or 1))
        return self._decades.start(best, is_wider=gamma < nearest)

    def _score(self, errors: np.ndarray) -> Score:
        validation, rating = self._contest.validation, self._contest.rating
        weights = self._system.weights[validation.scored]
        score = Score(weights @ errors**2 / weights.sum(), math.nan)
        if self.error(score) < self.least(self.error):
            self.best_errors = errors * self._sizes
        if rating and not math.isnan(self.error(score)):
            return replace(score, rating=rating(validation, errors * self._sizes))
        return score

    @property
    def constant_error(self) -> float:
        """The error of a model which has learned nothing, as `try_gamma` measures it."""
        squares = np.average(self._system.centred_targets**2, 0, self._system.weights)
        return self.error(Score(squares, math.nan))

    def _grid(self, gamma: float) -> tuple[np.ndarray, np.ndarray]:
        """The values of α at this γ, and their squares (alphas, t), less our own that failed."""
        tried, known = self.scores[gamma], np.any if self._contest.per_target else np.all
        sound = [alpha for alpha in sorted(tried) if known(~np.isnan(tried[alpha].squares))]
        alphas = self._contest.alphas or sound or [max(tried)]
        return np.array(alphas), np.array([tried[alpha].squares for alpha in alphas])

    def _error_at(self, gamma: float) -> float:
        if self._contest.per_target:
            return _least([self.error(Score(np.fmin.reduce(self._grid(gamma)[1]), math.nan))])
        return _least(map(self.error, self.scores[gamma].values()))

    def best_alpha(self, gamma: float) -> np.ndarray:
        """The best α at this γ, or one for each target; the largest where no error is known."""
        alphas, errors = self._grid(gamma)
        if not self._contest.per_target:
            errors = np.array([self.error(self.scores[gamma][alpha]) for alpha in alphas])
        best = alphas[np.nan_to_num(errors, nan=np.inf).argmin(axis=0)]
        return np.where(np.isnan(errors).all(axis=0), alphas.max(), best)

    @np.errstate(over="ignore")
    def at(self, gamma: float) -> tuple[np.ndarray, np.ndarray]:
        """The grid of α, with the mean errors, or (alphas, t) if each target has its own α."""
        alphas, errors = self._grid(gamma)
        errors = errors * self._sizes * self._sizes
        return alphas, errors if self._contest.per_target else errors.mean(axis=1)

    @property
    def best_gamma(self) -> float:
        return min(sorted(self.scores), key=self._error_at)

    @property
    def best_error(self) -> float:
        return self._error_at(self.best_gamma)

    @property
    def rows(self) -> list[tuple[float, float, float, str]]:
        """The γ, α, mean error and kernel of every pair."""
        return [
            (gamma, alpha, errors.mean(), self.name)
            for gamma in sorted(self.scores)
            for alpha, errors in zip(*self.at(gamma), strict=True)
        ]


def rating_of(score: Score) -> float:
    return score.rating


def _square_of(target: int, score: Score) -> float:
    return score.squares[target]


def _least(losses: Iterable[float]) -> float:
    return float(np.fmin.reduce([*losses, math.inf]))
