"""Kernel regularized least squares as scikit-learn regressors."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, validate_data

from ratebench.data.units import fingerprints
from ratebench.errors import InputError
from ratebench.kernels.chunks import default_chunk_size
from ratebench.kernels.functions import KernelFunction, loaded
from ratebench.kernels.inputs import check_flag, check_positive
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import as_matrix, wrap_sparse
from ratebench.magnitudes import magnitude
from ratebench.rls import inputs, variance
from ratebench.rls.base import KernelModel
from ratebench.rls.classifiers import KernelRLSClassifier
from ratebench.rls.search import Searching
from ratebench.rls.solvers.system import Solution, System
from ratebench.rls.splitting import Sample

# Pickles of format 1 name this module as the classifier's: see `kernels.formats`.
__all__ = ["KernelRLS", "KernelRLSCV", "KernelRLSClassifier"]


class KernelRLS(MultiOutputMixin, RegressorMixin, KernelModel):
    """Kernel ridge regression: minimise Σᵢ wᵢ (yᵢ − f(xᵢ) − b)² + α‖f‖².

    It runs on the active `distributed.Client` if there is one, and in this process otherwise.

    Parameters
    ----------
    alpha : α ≥ 0, or one for each target.
    kernel : "linear", "polynomial", "sigmoid", "rbf", "laplacian", "matern", "precomputed", or a
        function from two blocks of rows, (a, d) and (b, d), to their (a, b) kernel matrix.
    gamma : γ; None for 1/d, or "median" to make the median distance the length scale.
    fit_intercept : whether to fit b, which is not penalised.
    solver : "cholesky" and "cg" are exact, and "auto" chooses between them. "nystrom" is not.
    chunk_size : the rows and columns of a tile; None chooses from n.
    degree, coef0 : of the polynomial kernel, (γ xᵀz + coef0)^degree.
    nu : the smoothness of the Matérn kernel: 0.5, 1.5 or 2.5.
    length_scale : what each feature is divided by before the kernel sees it.
    rank : the centres of nystrom (None: 2,000), or the rank of cg's preconditioner (None: adapts).
    tol : the relative residual at which cg stops, and above which any solver warns.
    max_iter : the most iterations of cg.
    memory_limit : bytes, or text such as "4GB", over all workers; None for 80% of what they have.
    random_state : seeds the choice of pivots and centres.
    verbose : whether to show a progress bar on standard error.

    Attributes
    ----------
    X_fit_, dual_coef_, intercept_ : the function Σⱼ dual_coef_[j] k(x, X_fit_[j]) + intercept_.
    X_offset_ : taken from both arguments of k; zero except for the linear kernel with an intercept.
    alpha_, gamma_, length_scale_ : those that were used.
    signal_std_, noise_std_ : s and s√α of the Gaussian process whose mean this is.
    signal_variance_, noise_variance_ : their squares.
    solver_ : the solver that gave the answer; "least_squares" if the system was singular.
    residual_, converged_ : the relative residual, and whether it is within `tol`.
    n_iter_, rank_ : the iterations or refinements, and the rank reached (0 for cholesky).
    """

    _gives_variance = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to targets y, (n,) or (n, t). X may also be sparse or lazy."""
        targets = self._read_targets(y)
        self._solve(*self._pose(X, targets, sample_weight), self.alpha, targets.shape[1:])
        self.alpha_ = np.array(self.alpha, float)[()]
        return self

    def predict(self, X: Any, return_std: bool = False, *, std_rank: int | None = None) -> Any:
        """The fitted function at rows X: a lazy dask array if X is lazy.

        With `return_std`, that and its standard deviation, without the noise, as NumPy arrays.
        For an exact solver the deviation is exact too, and may cost a factorisation at each call;
        `std_rank` approximates it from so many centres instead.
        """
        if not return_std:
            return self._evaluate(X)
        check_is_fitted(self)
        if self.kernel == PRECOMPUTED:
            problem = "needs k(x, x) of the new rows, which a precomputed kernel does not give"
            raise InputError(problem, ("return_std",))
        if not hasattr(self, "signal_std_"):
            problem = "this model was stored without what its deviation needs; fit it again"
            raise InputError(problem, ("return_std",))
        if std_rank is not None:
            check_positive("std_rank", std_rank, Integral)
        mean = self._evaluate(X := loaded(X))
        rows = self._scaled(self._read_rows(X, reset=False, lazy=False))
        alphas, of_target = np.unique(self.alpha_, return_inverse=True)
        variances = [self._variance(rows, *each, std_rank) for each in enumerate(alphas.tolist())]
        relative = np.sqrt(np.column_stack(variances)[:, of_target.ravel()])
        return mean, variance.times(self.signal_std_, relative).reshape(mean.shape)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², for targets of any size."""
        targets = inputs.as_numbers(loaded(y))
        predicted, sizes = loaded(self.predict(X)), magnitude(targets, axis=0)
        return r2_score(targets / sizes, predicted / sizes, sample_weight=loaded(sample_weight))

    @property
    def signal_variance_(self) -> Any:
        return np.square(self.signal_std_)

    @property
    def noise_variance_(self) -> Any:
        return np.square(self.noise_std_)

    def _read_targets(self, y: Any) -> np.ndarray:
        targets = validate_data(self, y=loaded(y), multi_output=True, y_numeric=True)
        return inputs.as_numbers(targets)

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

    def _variance(self, rows: Any, position: int, alpha: float, rank: int | None) -> np.ndarray:
        """The variance at each row. `posterior_` has nystrom's factors by α, or else weights."""
        centres, intercept = self._scaled(wrap_sparse(self.X_fit_)), bool(self.fit_intercept)
        kernel, n = self._kernel().on(centres), len(centres)
        if self.solver_ == "nystrom":
            return variance.low_rank(kernel, centres, self.posterior_[position], rows, intercept)
        chunk_size = int(self.chunk_size or default_chunk_size(n))
        system = System(
            np.zeros((n, 1)), self.posterior_, alpha, intercept, kernel, centres, chunk_size
        )
        with self._resources() as (options, executor):
            if rank is not None:
                return variance.approximate(system, rows, replace(options, rank=rank), executor)
            iterations = self.n_iter_ if self.solver_ == "cg" else 0
            return variance.exact(system, rows, iterations, options, executor)


class KernelRLSCV(Searching, KernelRLS):
    """KernelRLS with α and γ chosen by exact leave-one-out error.

    Parameters
    ----------
    alphas : the grid, or "auto" for powers of ten that go on while an end wins.
    gamma : also a list to choose from, or "search" for factors of four from the median's γ.
    length_scale : also "learn", for one scale per feature by marginal likelihood; or "auto", for
        each feature's standard deviation, unless you give γ (with the linear kernel, alphas).
    loo_limit : above this many rows, and with nystrom, a random fifth of the rows is held out
        instead. Leave-one-out takes 24n² bytes, in this process.
    cv : a number of folds, a scikit-learn splitter or a list of splits, to use instead of either.
    alpha_per_target : whether each target gets its own α.
    learn_limit : the most rows from which length scales are learned.

    The other parameters are those of KernelRLS.

    Attributes
    ----------
    alpha_, gamma_ : those with the least error, at which the model is then fitted to all rows.
    alphas_, loo_mse_ : the grid at that γ, and its held-out mean squared errors. They are averaged
        over the targets, or (alphas, targets) with alpha_per_target.
    candidates_ : a structured array with the gamma, alpha and error of every pair that was tried.
    selection_ : how it was measured: "leave-one-out", "leave-one-group-out", "validation split"
        or "cross-validation".
    """

    def __init__(
        self,
        alphas: Any = "auto",
        kernel: str | KernelFunction = "rbf",
        gamma: Any = "search",
        fit_intercept: bool = True,
        solver: str = "auto",
        chunk_size: int | None = None,
        *,
        degree: float = 3,
        coef0: float = 1.0,
        nu: float = 1.5,
        length_scale: Any = "auto",
        rank: int | None = None,
        tol: float = 1e-8,
        max_iter: int = 1000,
        memory_limit: float | str | None = None,
        random_state: Any = 0,
        loo_limit: int = 5000,
        cv: Any = None,
        alpha_per_target: bool = False,
        learn_limit: int = 2000,
        verbose: bool = False,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept as it came.
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """As for KernelRLS. Copies of a row, and a group (n,), are held out whole."""
        check_flag("alpha_per_target", self.alpha_per_target)
        targets = self._read_targets(y)
        sample = Sample(X, targets, groups)
        rows, system = self._pose(X, targets, sample_weight, sample.group_numbers)
        system, *_ = self._search(system, sample)
        self._solve(rows, system, self.alpha_, targets.shape[1:])
        return self
