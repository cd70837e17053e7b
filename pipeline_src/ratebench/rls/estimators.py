"""Kernel regularized least squares as scikit-learn regressors."""

from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import validate_data

from ratebench.kernels.functions import loaded
from ratebench.kernels.inputs import check_flag
from ratebench.magnitudes import magnitude
from ratebench.rls import inputs, kept
from ratebench.rls.classifiers import KernelRLSClassifier
from ratebench.rls.gaussian_process import GaussianProcess
from ratebench.rls.search import Searching
from ratebench.rls.splitting import Sample

# Pickles of format 1 name this module as the classifier's: see `kernels.formats`.
__all__ = ["KernelRLS", "KernelRLSCV", "KernelRLSClassifier"]


class KernelRLS(MultiOutputMixin, RegressorMixin, GaussianProcess):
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to targets y, (n,) or (n, t). X may also be sparse or lazy."""
        targets = self._read_targets(y)
        self._solve(*self._pose(X, targets, sample_weight), self.alpha, targets.shape[1:])
        self.alpha_ = np.array(self.alpha, float)[()]
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², for targets of any size."""
        targets = inputs.as_numbers(loaded(y))
        predicted, sizes = loaded(self.predict(X)), magnitude(targets, axis=0)
        return r2_score(targets / sizes, predicted / sizes, sample_weight=loaded(sample_weight))

    def _read_targets(self, y: Any) -> np.ndarray:
        targets = validate_data(self, y=loaded(y), multi_output=True, y_numeric=True)
        return inputs.as_numbers(targets)


class KernelRLSCV(Searching, KernelRLS):
    """KernelRLS with its kernel, α and γ chosen by exact leave-one-out error.

    Parameters
    ----------
    alphas : the grid, or "auto" for powers of ten that go on while an end wins.
    kernel : also a list of names to choose from; or "auto", for "rbf" and, where γ is searched
        and length scales are not learned, "matern" with ν = ½ beside it.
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
    kernel_, nu_, alpha_, gamma_ : those with the least error, which are then fitted to all rows.
    alphas_, loo_mse_ : the grid at that γ, and its held-out mean squared errors. They are averaged
        over the targets, or (alphas, targets) with alpha_per_target.
    candidates_ : a structured array with the gamma, alpha, error and kernel of all that was tried.
    selection_ : how it was measured: "leave-one-out", "leave-one-group-out", "validation split"
        or "cross-validation".
    """

    def __init__(
        self,
        alphas: Any = "auto",
        kernel: Any = "auto",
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
        kept.forget(self)
        winner, _ = self._search(Sample(X, targets, groups), targets, sample_weight)
        self._solve(winner.rows, winner.system, self.alpha_, targets.shape[1:])
        return self
