"""A regression as the mean of a Gaussian process, which gives it deviations and intervals."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ratebench.data.units import fingerprints
from ratebench.errors import InputError
from ratebench.kernels.chunks import default_chunk_size
from ratebench.kernels.estimator import read_weights
from ratebench.kernels.functions import loaded
from ratebench.kernels.inputs import check_positive
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import as_matrix, wrap_sparse
from ratebench.rls import kept, observations, variance
from ratebench.rls.approximate_variance import low_rank
from ratebench.rls.base import KernelModel
from ratebench.rls.solvers.system import Solution, System


class GaussianProcess(KernelModel):
    """The process has the covariance s²k, and a row of weight w has noise of variance s²α/w."""

    _gives_variance = True

    def predict(self, X: Any, return_std: bool = False, *, std_rank: int | None = None) -> Any:
        """The fitted function at rows X: a lazy dask array if X is lazy.

        With `return_std`, that and its standard deviation, without the noise, as NumPy arrays.
        For an exact solver the deviation is exact too. It needs a factorisation, which is kept for
        later calls if `memory_limit` allows. `std_rank` approximates it from so many centres.
        """
        if not return_std:
            return self._evaluate(X)
        check_is_fitted(self)
        if self.kernel == PRECOMPUTED:
            problem = "needs k(x, x) of the new rows, which a precomputed kernel does not give"
            raise InputError(f"the deviation {problem}", ("kernel",))
        if not hasattr(self, "signal_std_"):
            raise InputError("this model was stored without what its deviation needs; fit it again")
        if std_rank is not None:
            check_positive("std_rank", std_rank, Integral)
        mean = self._evaluate(X := loaded(X))
        rows = self._scaled(self._read_rows(X, reset=False, lazy=False))
        alphas, of_target = np.unique(self.alpha_, return_inverse=True)
        variances = self._variances(rows, alphas.tolist(), std_rank)
        relative = np.sqrt(np.column_stack(variances)[:, of_target.ravel()])
        return mean, variance.times(self.signal_std_, relative).reshape(mean.shape)

    def predict_interval(
        self,
        X: Any,
        level: float = observations.LEVEL,
        *,
        sample_weight: Any = None,
        std_rank: int | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends between which a new observation falls with probability `level`.

        Each has the shape of `predict(X)`. They allow for the function's deviation, as `return_std`
        gives it, and for the noise of a row of weight 1, or else of its `sample_weight`.
        """
        observations.check_level(level)
        mean, std = self.predict(X, return_std=True, std_rank=std_rank)
        with np.errstate(divide="ignore"):
            scales = read_weights(sample_weight, mean, mean) ** -0.5
        noise = np.multiply.outer(scales, self.noise_std_)
        return observations.interval(mean, std, noise, level)

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and free what `return_std` has kept."""
        kept.forget(self)
        return super().set_params(**params)

    @property
    def signal_variance_(self) -> Any:
        return np.square(self.signal_std_)

    @property
    def noise_variance_(self) -> Any:
        return np.square(self.noise_std_)

    def _pose(self, *problem: Any, **options: Any) -> tuple[Any, System]:
        kept.forget(self)  # It would be stale, and the fit may need its memory.
        return super()._pose(*problem, **options)

    def _adopt(
        self,
        rows: Any,
        system: System,
        solutions: Sequence[Solution],
        alphas: np.ndarray,
        sizes: np.ndarray,
    ) -> None:
        super()._adopt(rows, system, solutions, alphas, sizes)
        energies = np.zeros(len(alphas))
        if self.solver_ == "nystrom":
            for alpha, solution in zip(np.unique(alphas), solutions, strict=True):
                energies[alphas == alpha] = solution.energy
            self.posterior_ = np.array([solution.posterior for solution in solutions])
        else:
            coefficients = (self.dual_coef_ / sizes).reshape(system.n, -1)
            energies = np.vecdot(system.centred_targets.T, coefficients.T).clip(0)
            self.posterior_ = system.weights.copy()
        # The likeliest s² is yᵀ(K + αW⁻¹)⁻¹y over the rows, less one for an intercept.
        signal = np.sqrt(energies / max(system.n - system.has_intercept, 1))
        if not signal.all() and len(set(fingerprints(as_matrix(system.rows)))) == 1:
            signal[signal == 0] = np.inf  # One point says nothing of how far the target varies.
        self.signal_std_ = signal.reshape(sizes.shape) * sizes
        self.noise_std_ = variance.times(signal, np.sqrt(alphas)).reshape(sizes.shape) * sizes

    def _variances(self, rows: Any, alphas: list[float], rank: int | None) -> list[np.ndarray]:
        """The variance at each row, by α. `posterior_` has nystrom's factors, or else weights."""
        centres, intercept = self._scaled(wrap_sparse(self.X_fit_)), bool(self.fit_intercept)
        kernel, n = self._kernel().on(centres), len(centres)
        if self.solver_ == "nystrom":
            return [low_rank(kernel, centres, each, rows, intercept) for each in self.posterior_]
        chunk_size = int(self.chunk_size or default_chunk_size(n))
        systems = [
            System(np.zeros((n, 1)), self.posterior_, alpha, intercept, kernel, centres, chunk_size)
            for alpha in alphas
        ]
        setting = kernel, intercept, chunk_size, self.memory_limit, self.random_state
        with self._resources() as (options, executor), kept.of(self, setting) as factors:
            if rank is not None:
                return factors.approximate(systems, rows, rank, options, executor)
            iterations = self.n_iter_ if self.solver_ == "cg" else 0
            return factors.exact(systems, rows, iterations, options, executor)
