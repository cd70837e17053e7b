"""What the estimators that end in CV share: the choice of kernel, α, γ and length scales."""

import warnings
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from ratebench.data.units import fingerprints, first_rows
from ratebench.errors import InputError
from ratebench.kernels import progress
from ratebench.kernels.formulas import KINDS, RADIAL, has_gamma
from ratebench.kernels.functions import Kernel, KernelFunction
from ratebench.kernels.grids import kernels_to_try, search_gamma
from ratebench.kernels.inputs import check_choice, check_positive, is_word, read_numbers
from ratebench.kernels.median import median_gamma
from ratebench.kernels.sparse import as_matrix
from ratebench.rls import inputs, length_scales, selection, splitting, standard
from ratebench.rls.base import KernelModel
from ratebench.rls.candidates import Candidates, Contest, Rating, Scores, rating_of
from ratebench.rls.selection import Validation
from ratebench.rls.solvers.system import System
from ratebench.rls.splitting import Sample

FIELDS = [("gamma", float), ("alpha", float), ("error", float), ("kernel", "U16")]


class GridEndWarning(UserWarning):
    """The best α or γ is at an end of the grid that the user gave."""


@dataclass(frozen=True)
class Entrant:
    """One kernel in a search, with the problem as that kernel sees it."""

    model: "Searching"
    """An estimator of this kernel alone, with the scales and offsets of its rows."""
    rows: Any
    system: System
    tried: Candidates


class Searching(KernelModel):
    kernel: Any
    kernel_: str | KernelFunction
    nu_: float
    alphas: Any
    loo_limit: int
    cv: Any
    learn_limit: int
    alpha_per_target = False

    def _check_parameters(self) -> None:
        is_list = isinstance(self.kernel, list | tuple)
        if is_list and not (self.kernel and all(is_word(k, *KINDS, "poly") for k in self.kernel)):
            problem = f"a list must hold one or more of {', '.join(KINDS)}, not {self.kernel!r:.80}"
            raise InputError(problem, ("kernel",))
        for kind, _ in self._kernels():
            inputs.check_parameters(self, kind, None)
        for name, words in [("gamma", ("median", "search")), ("alphas", ("auto",))]:
            if isinstance(value := getattr(self, name), str):
                check_choice(name, value, words)
        for gamma in self._listed_gammas() or [self.gamma]:
            if not (gamma is None or isinstance(gamma, str)):
                check_positive("gamma", gamma)
        if isinstance(self.length_scale, str):
            check_choice("length_scale", self.length_scale, ("auto", "learn"))
            if self.length_scale == "learn" and any(k not in RADIAL for k, _ in self._kernels()):
                problem = f"can be learned only for the kernels {', '.join(RADIAL)}"
                raise InputError(problem, ("length_scale",))
        check_positive("loo_limit", self.loo_limit, Integral)
        check_positive("learn_limit", self.learn_limit, Integral)

    def _kernels(self) -> list[tuple[Any, float]]:
        searches = is_word(self.gamma, "search") and not is_word(self.length_scale, "learn")
        return kernels_to_try(self.kernel, self.nu, searches)

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel_, self.gamma_, self.degree, self.coef0, self.nu_)

    def _listed_gammas(self) -> list[float]:
        return read_numbers("gamma", self.gamma).tolist() if np.ndim(self.gamma) else []

    def _listed_alphas(self) -> list[float]:
        return [] if isinstance(self.alphas, str) else read_numbers("alphas", self.alphas).tolist()

    def _standardises(self) -> bool:
        """Whether to standardise. A user's γ, or α if linear, is meant for unscaled features."""
        if not is_word(self.length_scale, "auto"):
            return False
        if self.kernel == "linear":
            return is_word(self.alphas, "auto")
        return has_gamma(self.kernel) and is_word(self.gamma, "search")

    def _centres_rows(self) -> bool:
        depends_on_origin = self.kernel not in (*RADIAL, "linear")
        return super()._centres_rows() or (depends_on_origin and self._standardises())

    def _choose_lengths(self, system: System, groups: np.ndarray | None) -> np.ndarray | None:
        if is_word(self.length_scale, "learn"):
            progress.note("learning length scales")
            return length_scales.learn(system, groups, self.learn_limit, self._seed())
        if is_word(self.length_scale, "auto"):
            return standard.scales(system.rows, system.weights) if self._standardises() else None
        return super()._choose_lengths(system, groups)

    def _first_gamma(self, system: System) -> float:
        """The γ that the search starts from. Learned scales suit the γ they were learned under."""
        if self.kernel not in RADIAL or is_word(self.length_scale, "learn"):
            return self.gamma_
        used = np.flatnonzero(system.weights)
        distinct = used[first_rows(fingerprints(as_matrix(system.rows))[used])]
        return median_gamma(system.rows[distinct], self.kernel)

    def _try_gammas(self, tried: Candidates, system: System, rated: bool) -> None:
        if not (has_gamma(self.kernel) and is_word(self.gamma, "search")):
            gammas = self._listed_gammas() or [self.gamma_]
            for gamma in gammas if has_gamma(self.kernel) else gammas[:1]:
                tried.try_gamma(gamma)
            return
        start, shape, rough = self._first_gamma(system), system.rows.shape, tried.is_rough
        poor = tried.constant_error / 2 if self.kernel in RADIAL else np.inf
        rival = tried.least(tried.error)
        search_gamma(tried.try_gamma, start, shape, poor, rough, rival, tried.is_promising)
        if rated:
            search_gamma(tried.rate_gamma, start, shape, np.inf, rough, tried.least(rating_of))

    def _search(
        self, sample: Sample, targets: np.ndarray, weights: Any
    ) -> tuple[Entrant, Validation]:
        """Set the attributes of the choice, and return the winner, with its system at that γ."""
        self._check_parameters()
        self.__dict__.pop("dual_coef_", None)  # A refit that fails leaves no half-updated model.
        searches = [copy(self).set_params(kernel=kind, nu=nu) for kind, nu in self._kernels()]
        with progress.bar("search", self.verbose, unit="candidates"):
            entrants, validation = compare(searches, sample, targets, weights, None, {})
            progress.note("")
        winner = min(entrants, key=lambda entrant: entrant.tried.best_error)
        self.__dict__ = vars(winner.model) | {"kernel": self.kernel, "nu": self.nu}
        self.selection_, tried = validation.name, winner.tried
        self.candidates_ = np.array([row for each in entrants for row in each.tried.rows], FIELDS)
        self.gamma_ = tried.best_gamma
        self.alphas_, self.loo_mse_ = tried.at(self.gamma_)
        chosen = tried.best_alpha(self.gamma_)
        self.alpha_ = chosen if chosen.ndim else float(chosen)
        warn_if_singular(tried)
        _warn_at_end("alpha", self.alpha_, self._listed_alphas(), "alphas='auto'")
        if has_gamma(self.kernel_):
            _warn_at_end("gamma", self.gamma_, self._listed_gammas(), "gamma='search'")
        system = replace(winner.system, kernel=replace(winner.system.kernel, gamma=self.gamma_))
        return replace(winner, system=system), validation

    def _validation(self, system: System, sample: Sample) -> Validation:
        if np.count_nonzero(system.weights) < 2:
            raise InputError("choosing alpha needs 2 or more rows, and there is only 1 sample")
        units, alphas = splitting.find_units(system, sample.group_numbers), self._listed_alphas()
        with self._resources() as (options, executor):
            by_splits = partial(selection.by_splits, options, executor, not alphas)
        if self.cv is not None:
            splits = splitting.cross_validation(self.cv, sample, units, options.seed)
            return by_splits("cross-validation", splits)
        if np.count_nonzero(system.weights) <= self.loo_limit and self.solver != "nystrom":
            name = "leave-one-out" if sample.groups is None else "leave-one-group-out"
            return selection.leave_out(name, units, options, alphas)
        split = splitting.validation_split(units, sample.classes, options.seed)
        return by_splits("validation split", [split])


def compare(
    searches: list[Searching],
    sample: Sample,
    targets: np.ndarray,
    weights: Any,
    rating: Rating | None,
    known: Scores,
) -> tuple[list[Entrant], Validation]:
    """Score the candidates of estimators of one kernel each, on the first one's held-out rows."""
    entrants, contest = list[Entrant](), None
    for search in searches:
        search.kernel_, search.nu_ = search.kernel, search.nu
        rows, system = search._pose(sample.X, targets, weights, sample.group_numbers)
        if contest is None:
            validation, alphas = search._validation(system, sample), search._listed_alphas()
            contest = Contest(validation, alphas, search.alpha_per_target, rating, known)
        tried = Candidates(system, contest, [each.tried for each in entrants])
        search._try_gammas(tried, system, rated=rating is not None)
        entrants.append(Entrant(search, rows, system, tried))
    return entrants, validation


def warn_if_singular(tried: Candidates) -> None:
    """Name the values of α that have no error at the best γ."""
    alphas, errors = tried.at(tried.best_gamma)
    if singular := alphas[np.isnan(errors).reshape(len(alphas), -1).all(axis=1)].tolist():
        message = f"The system is singular or indefinite at alphas {singular}; loo_mse_ is NaN."
        warnings.warn(message, LinAlgWarning, stacklevel=4)


def _warn_at_end(name: str, chosen: Any, grid: list[float], remedy: str) -> None:
    if len(set(grid)) < 2:
        return
    for end, value in (("smallest", min(grid)), ("largest", max(grid))):
        if value and np.any(chosen == value):
            message = (
                f"The best {name}, {value:g}, is the {end} of its grid, so a better one may lie "
                f"beyond. Widen the grid, or use {remedy}."
            )
            warnings.warn(message, GridEndWarning, stacklevel=4)
