"""What the estimators that end in CV share: the choice of α, γ and length scales."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from ratebench.data.units import fingerprints, first_rows
from ratebench.errors import InputError
from ratebench.kernels.executor import Executor
from ratebench.kernels.formulas import RADIAL, parameters_of
from ratebench.kernels.grids import search_gamma
from ratebench.kernels.inputs import check_choice, check_positive, is_word, read_numbers
from ratebench.kernels.median import median_gamma
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import as_matrix
from ratebench.rls import inputs, length_scales, selection, splitting, standard
from ratebench.rls.base import KernelModel
from ratebench.rls.candidates import Candidates, Rating
from ratebench.rls.selection import Validation
from ratebench.rls.solvers.system import Options, System
from ratebench.rls.splitting import Sample


class GridEndWarning(UserWarning):
    """The best α or γ is at an end of the grid that the user gave."""


class Searching(KernelModel):
    alphas: Any
    loo_limit: int
    cv: Any
    learn_limit: int
    alpha_per_target = False

    def _check_parameters(self) -> None:
        inputs.check_parameters(self, None)
        for name, words in [("gamma", ("median", "search")), ("alphas", ("auto",))]:
            if isinstance(value := getattr(self, name), str):
                check_choice(name, value, words)
        for gamma in self._listed_gammas() if np.ndim(self.gamma) else [self.gamma]:
            if not (gamma is None or isinstance(gamma, str)):
                check_positive("gamma", gamma)
        if isinstance(self.length_scale, str):
            check_choice("length_scale", self.length_scale, ("auto", "learn"))
            if self.length_scale == "learn" and self.kernel not in RADIAL:
                problem = f"can be learned only for the kernels {', '.join(RADIAL)}"
                raise InputError(problem, ("length_scale",))
        check_positive("loo_limit", self.loo_limit, Integral)
        check_positive("learn_limit", self.learn_limit, Integral)

    def _listed_gammas(self) -> list[float]:
        return read_numbers("gamma", self.gamma).tolist()

    def _standardises(self) -> bool:
        """Whether to standardise. A user's γ, or α if linear, is meant for unscaled features."""
        if not is_word(self.length_scale, "auto"):
            return False
        if self.kernel == "linear":
            return is_word(self.alphas, "auto")
        return _has_gamma(self.kernel) and is_word(self.gamma, "search")

    def _centres_rows(self) -> bool:
        depends_on_origin = self.kernel not in (*RADIAL, "linear")
        return super()._centres_rows() or (depends_on_origin and self._standardises())

    def _choose_lengths(self, system: System, groups: np.ndarray | None) -> np.ndarray | None:
        if is_word(self.length_scale, "learn"):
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

    def _search(
        self, system: System, sample: Sample, rating: Rating | None = None
    ) -> tuple[System, Validation, Candidates]:
        """Set the attributes of the choice, and return the system at the chosen γ."""
        alphas = None if isinstance(self.alphas, str) else read_numbers("alphas", self.alphas)
        if np.count_nonzero(system.weights) < 2:
            raise InputError("choosing alpha needs 2 or more rows, and there is only 1 sample")
        grid = None if alphas is None else alphas.tolist()
        with self._resources() as (options, executor):
            validation = self._validation(system, sample, options, executor)
        tried = Candidates(system, validation, grid, self.alpha_per_target, rating)
        gammas = self._listed_gammas() if np.ndim(self.gamma) else [self.gamma_]
        if not _has_gamma(self.kernel):
            tried.try_gamma((gammas := gammas[:1])[0])
        elif is_word(self.gamma, "search"):
            start, shape = self._first_gamma(system), system.rows.shape
            poor = tried.constant_error / 2 if self.kernel in RADIAL else np.inf
            search_gamma(tried.try_gamma, start, shape, poor)
            if rating:
                search_gamma(tried.rate_gamma, start, shape)
        else:
            for gamma in dict.fromkeys(gammas):
                tried.try_gamma(gamma)

        self.selection_, self.candidates_ = validation.name, tried.table
        self.gamma_ = tried.best_gamma
        self.alphas_, self.loo_mse_ = tried.at(self.gamma_)
        chosen = tried.best_alpha(self.gamma_)
        self.alpha_ = chosen if chosen.ndim else float(chosen)
        unknown = np.isnan(self.loo_mse_).reshape(len(self.alphas_), -1).all(axis=1)
        if singular := self.alphas_[unknown].tolist():
            message = f"The system is singular or indefinite at alphas {singular}; loo_mse_ is NaN."
            warnings.warn(message, LinAlgWarning, stacklevel=3)
        _warn_at_end("alpha", self.alpha_, grid or [], "alphas='auto'")
        _warn_at_end("gamma", self.gamma_, gammas, "gamma='search'")
        return replace(system, kernel=replace(system.kernel, gamma=self.gamma_)), validation, tried

    def _validation(
        self, system: System, sample: Sample, options: Options, executor: Executor
    ) -> Validation:
        units = splitting.find_units(system, sample.group_numbers)
        cautious = isinstance(self.alphas, str)
        if self.cv is not None:
            splits = splitting.cross_validation(self.cv, sample, units, options.seed)
            return selection.by_splits("cross-validation", splits, options, executor, cautious)
        if np.count_nonzero(system.weights) <= self.loo_limit and self.solver != "nystrom":
            name = "leave-one-out" if sample.groups is None else "leave-one-group-out"
            return selection.leave_out(name, units, options, cautious)
        split = splitting.validation_split(units, sample.classes, options.seed)
        return selection.by_splits("validation split", [split], options, executor, cautious)


def _has_gamma(kernel: Any) -> bool:
    return not callable(kernel) and kernel != PRECOMPUTED and "gamma" in parameters_of(kernel)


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
