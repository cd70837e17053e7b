"""What the three estimators share: their parameters, the fit and the fitted function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state

from ratebench.errors import InputError
from ratebench.rls import inputs
from ratebench.rls.cluster import active_workers
from ratebench.rls.kernels import Kernel, KernelFunction, median_gamma
from ratebench.rls.prediction import Expansion
from ratebench.rls.solvers import auto
from ratebench.rls.solvers.system import Options, Solution, System
from ratebench.rls.tiles import default_chunk_size
from ratebench.rls.workers import Workers


class KernelModel(BaseEstimator):
    def __init__(
        self,
        alpha: Any = 1.0,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str | None = None,
        fit_intercept: bool = True,
        solver: str = "auto",
        chunk_size: int | None = None,
        *,
        degree: float = 3,
        coef0: float = 1.0,
        nu: float = 1.5,
        length_scale: Any = None,
        rank: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
        memory_limit: float | str | None = None,
        random_state: Any = 0,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.chunk_size = chunk_size
        self.degree = degree
        self.coef0 = coef0
        self.nu = nu
        self.length_scale = length_scale
        self.rank = rank
        self.tol = tol
        self.max_iter = max_iter
        self.memory_limit = memory_limit
        self.random_state = random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    def _pose(self, X: Any, targets: np.ndarray, sample_weight: Any) -> tuple[Any, System]:
        """The rows as given, and the problem on them. Rows of weight zero are still in it."""
        inputs.check_parameters(self)
        self.__dict__.pop("dual_coef_", None)  # A refit that fails leaves no half-updated model.
        rows = inputs.read_rows(self, X, reset=True, lazy=self.solver == "nystrom")
        weights = inputs.read_weights(sample_weight, rows, targets)
        # With an intercept, the origin changes only the rounding of the linear kernel's fit.
        movable = self.kernel == "linear" and self.fit_intercept
        self.X_offset_ = np.asarray(rows.mean(axis=0)) if movable else np.zeros(rows.shape[1])
        scaled = self._scaled(rows)
        if isinstance(self.gamma, str):
            self.gamma_ = median_gamma(
                scaled if weights.all() else scaled[weights > 0], self.kernel
            )
        else:
            self.gamma_ = float(self.gamma or 1 / rows.shape[1])
        columns = targets.reshape(len(targets), -1)
        chunk_size = int(self.chunk_size or default_chunk_size(len(targets)))
        intercept = bool(self.fit_intercept)
        return rows, System(self._kernel(), scaled, columns, weights, 0.0, intercept, chunk_size)

    @contextmanager
    def _resources(self, system: System) -> Iterator[tuple[Options, Workers]]:
        seed = int(check_random_state(self.random_state).randint(2**31))
        with active_workers(tiles=-(-system.n // system.chunk_size)) as workers:
            memory = inputs.read_memory(self.memory_limit) or workers.memory
            yield Options(self.solver, self.rank, self.tol, self.max_iter, memory, seed), workers

    def _solve(self, rows: Any, system: System, alpha: Any, shape: tuple[int, ...]) -> None:
        """Fit and set the fitted attributes. `shape` is that of one row's target."""
        alphas = inputs.read_numbers("alpha", alpha, system.targets.shape[1], "targets")
        if not system.weights.all():
            used = np.flatnonzero(system.weights)
            rows, system = rows[used], system.subset(used)
        solutions: list[Solution] = []
        with self._resources(system) as (options, workers):
            for value in np.unique(alphas).tolist():
                part = replace(system, targets=system.targets[:, alphas == value])
                solutions += auto.solve_each(part, [value], options, workers)
                auto.warn_if_short(solutions[-1], value, self.tol)
        self._adopt(rows, solutions, np.argsort(np.argsort(alphas, kind="stable")), shape)

    def _adopt(
        self, rows: Any, solutions: Sequence[Solution], order: np.ndarray, shape: tuple[int, ...]
    ) -> None:
        """Join the solutions' columns in `order`. The diagnostics are the worst solution's."""
        worst = max(solutions, key=lambda solution: solution.residual)
        self.solver_ = worst.solver
        self.residual_ = worst.residual
        self.converged_ = bool(worst.residual <= self.tol)
        self.n_iter_ = worst.iterations
        self.rank_ = worst.rank
        self.X_fit_ = np.array(rows if worst.centres is None else np.asarray(rows[worst.centres]))
        intercepts = np.concatenate([solution.intercept for solution in solutions])
        self.intercept_ = intercepts[order].reshape(shape)[()]
        coefficients = np.hstack([solution.coefficients for solution in solutions])
        self.dual_coef_ = coefficients[:, order].reshape(-1, *shape)

    def _evaluate(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = inputs.read_rows(self, X, reset=False, lazy=True)
        m = len(self.X_fit_)
        function = Expansion(
            self._kernel(),
            self._scaled(self.X_fit_),
            self.dual_coef_.reshape(m, -1),
            np.atleast_1d(self.intercept_),
            self.chunk_size or default_chunk_size(m),
        )
        values = function(self._scaled(rows))
        return values[:, 0] if self.dual_coef_.ndim == 1 else values

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self.gamma_, self.degree, self.coef0, self.nu)

    def _scaled(self, rows: Any) -> Any:
        if self.X_offset_.any():
            rows = rows - self.X_offset_
        if self.length_scale is None:
            return rows
        lengths = inputs.read_numbers("length_scale", self.length_scale, rows.shape[1], "features")
        if not lengths.all():
            raise InputError("must be positive, but holds 0", ("length_scale",))
        return rows / lengths
