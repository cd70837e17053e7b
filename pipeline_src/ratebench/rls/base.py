"""What the RLS estimators share: their parameters, the fit and the fitted function."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_random_state

from ratebench.errors import InputError
from ratebench.kernels import progress
from ratebench.kernels.chunks import default_chunk_size
from ratebench.kernels.estimator import KernelEstimator, read_weights
from ratebench.kernels.executor import Executor, active_executor
from ratebench.kernels.expansion import Expansion
from ratebench.kernels.functions import KernelFunction
from ratebench.kernels.inputs import is_word, read_numbers
from ratebench.kernels.median import median_gamma
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import SparseRows, dense, wrap_sparse
from ratebench.magnitudes import magnitude
from ratebench.rls import inputs, standard
from ratebench.rls.solvers import auto
from ratebench.rls.solvers.system import Options, Solution, System


class KernelModel(KernelEstimator):
    gamma: Any
    alpha_: Any
    _gives_variance = False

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
        verbose: bool = False,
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
        self.verbose = verbose

    def _check_parameters(self) -> None:
        inputs.check_parameters(self, self.kernel, self.gamma)

    def _pose(
        self, X: Any, targets: np.ndarray, sample_weight: Any, groups: np.ndarray | None = None
    ) -> tuple[Any, System]:
        """The rows as given, and the problem on them. Rows of weight zero are still in it."""
        self._check_parameters()
        self.__dict__.pop("dual_coef_", None)  # A refit that fails leaves no half-updated model.
        rows = self._read_rows(X, reset=True, lazy=self.solver == "nystrom")
        weights, features = read_weights(sample_weight, rows, targets), self.n_features_in_
        centres = self._centres_rows() and not isinstance(rows, SparseRows)
        self.X_offset_ = standard.means(rows, weights) if centres else np.zeros(features)
        columns = targets.reshape(len(targets), -1)
        chunk_size = int(self.chunk_size or default_chunk_size(len(targets)))
        self.gamma_ = float(self.gamma) if isinstance(self.gamma, Real) else 1 / features
        intercept, kernel = bool(self.fit_intercept), self._kernel().on(rows)
        system = System(columns, weights, 0.0, intercept, kernel, rows, chunk_size)
        self.length_scale_ = self._choose_lengths(system, groups)
        scaled = self._scaled(rows)
        if is_word(self.gamma, "median") and self.kernel != PRECOMPUTED:
            used = scaled if weights.all() else scaled[weights > 0]
            self.gamma_ = median_gamma(used, self.kernel)
        return rows, replace(system, kernel=replace(kernel, gamma=self.gamma_), rows=scaled)

    def _centres_rows(self) -> bool:
        """Whether to centre the rows, which changes only rounding for a linear fit with b."""
        return self.kernel == "linear" and self.fit_intercept

    def _choose_lengths(self, system: System, groups: np.ndarray | None) -> np.ndarray | None:
        if self.length_scale is None:
            return None
        if is_word(self.length_scale, "auto", "learn"):
            raise InputError("only the estimators that end in CV choose it", ("length_scale",))
        lengths = read_numbers("length_scale", self.length_scale, self.n_features_in_, "features")
        if not lengths.all():
            raise InputError("must be positive, but holds 0", ("length_scale",))
        return lengths.copy()

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31))

    @contextmanager
    def _resources(self) -> Iterator[tuple[Options, Executor]]:
        seed = self._seed()
        with active_executor(on_cluster=self.chunk_size is not None) as executor:
            memory = inputs.read_memory(self.memory_limit) or executor.memory
            yield Options(self.solver, self.rank, self.tol, self.max_iter, memory, seed), executor

    def _solve(self, rows: Any, system: System, alpha: Any, shape: tuple[int, ...]) -> None:
        """Fit and set the fitted attributes. `shape` is that of one row's target."""
        alphas = read_numbers("alpha", alpha, system.targets.shape[1], "targets")
        if not system.weights.all():
            used = np.flatnonzero(system.weights)
            rows, system = rows[used], system.subset(used)
        # The solvers see targets of size about 1, whose squares are in range.
        sizes = magnitude(system.targets, axis=0)
        system, solutions = replace(system, targets=system.targets / sizes), list[Solution]()
        with self._resources() as (options, executor), progress.bar("fit", self.verbose):
            options = replace(options, keeps_posterior=self._gives_variance)
            for value in np.unique(alphas).tolist():
                part = replace(system, targets=system.targets[:, alphas == value])
                solutions.append(auto.Path(part, options, executor).solve(value))
                auto.warn_if_short(solutions[-1], value, self.tol)
                progress.note(f"{solutions[-1].solver}, residual {solutions[-1].residual:.1e}")
        self._adopt(rows, system, solutions, alphas, sizes.reshape(shape))

    def _adopt(
        self,
        rows: Any,
        system: System,
        solutions: Sequence[Solution],
        alphas: np.ndarray,
        sizes: np.ndarray,
    ) -> None:
        """Join the solutions, one for each α in order. The diagnostics are the worst solution's.

        The system's targets are the user's over `sizes`, which has the shape of one row's target.
        """
        order = np.argsort(np.argsort(alphas, kind="stable"))
        worst = max(solutions, key=lambda solution: solution.residual)
        self.solver_ = worst.solver
        self.residual_ = worst.residual
        self.converged_ = bool(worst.residual <= self.tol)
        self.n_iter_ = worst.iterations
        self.rank_ = worst.rank
        self.X_fit_ = self._kept(rows if worst.centres is None else rows[worst.centres])
        intercepts = np.concatenate([solution.intercept for solution in solutions])
        self.intercept_ = intercepts[order].reshape(sizes.shape) * sizes
        coefficients = np.hstack([solution.coefficients for solution in solutions])
        with np.errstate(over="ignore"):
            coefficients = coefficients[:, order].reshape(-1, *sizes.shape) * sizes
            if np.isinf(np.abs(coefficients).sum(axis=0)).any():
                raise InputError("is so large that the model overflows; use a larger unit", ("y",))
        self.dual_coef_ = coefficients

    def _evaluate(self, X: Any) -> Any:
        check_is_fitted(self)
        rows = self._read_rows(X, reset=False, lazy=True)
        centres = self._scaled(wrap_sparse(self.X_fit_))
        function = Expansion(
            self._kernel().on(centres),
            centres,
            self.dual_coef_.reshape(len(centres), -1),
            np.atleast_1d(self.intercept_),
            self.chunk_size or default_chunk_size(len(centres)),
        )
        values = function(self._scaled(rows))
        return values[:, 0] if self.dual_coef_.ndim == 1 else values

    def _scaled(self, rows: Any) -> Any:
        if self.X_offset_.any():
            rows = dense(rows) - self.X_offset_
        if self.length_scale_ is None:
            return rows
        return rows / np.broadcast_to(np.asarray(self.length_scale_, float), rows.shape[1])
