"""The kernel SVM as a scikit-learn classifier."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from dask import is_dask_collection
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, check_random_state

from ratebench.errors import InputError
from ratebench.kernels import progress
from ratebench.kernels.chunks import chunk_slices
from ratebench.kernels.estimator import (
    KernelEstimator,
    labels_at,
    read_class_weights,
    read_weights,
)
from ratebench.kernels.executor import active_executor
from ratebench.kernels.functions import KernelFunction
from ratebench.kernels.inputs import check_choice, check_flag, check_kernel, check_positive
from ratebench.kernels.median import median_gamma
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import SparseRows, wrap_sparse
from ratebench.svm import pairs, voting
from ratebench.svm.attributes import SvcAttributes, as_dense, like_svc
from ratebench.svm.machine import Settings
from ratebench.svm.rows import KernelRows
from ratebench.svm.sizes import svm_flops
from ratebench.svm.solutions import Solutions

MOST_STEPS = 30_000_000, 1000
"""The limit on a pair's steps if max_iter is -1: the first number, or the second for each row."""
HARD_MARGIN_STEPS = 3_000_000, 100
"""The same limit with C = ∞, where there may be no solution to reach."""


class KernelSVC(SvcAttributes, ClassifierMixin, KernelEstimator):
    """The support vector classifier: minimise ‖f‖²/2 + Σᵢ Cᵢ max(0, 1 − yᵢ(f(xᵢ) + b)).

    It solves the problem of scikit-learn's SVC, with one machine for each pair of classes. It runs
    on the active `distributed.Client` if there is one, and in this process otherwise.

    Parameters
    ----------
    C : the cost of a margin violation. Cᵢ is C times the row's class weight and sample weight.
        With `np.inf` no violation is allowed, so the classes must be separable.
    kernel : those of KernelRLS.
    gamma : γ; "scale" for 1/(d·X.var()), "auto" for 1/d, or "median" as in KernelRLS.
    class_weight : None, "balanced", or a dict from label to weight.
    tol : the violation of optimality, or gap, at which the fit stops.
    degree, coef0, nu : as in KernelRLS, but coef0 is 0 by default, as in SVC.
    max_iter : the most steps for each pair of classes, or -1 for a limit that few fits come near.
    decision_function_shape, break_ties : as in SVC.
    cache_size : the megabytes in which columns of the kernel, or a factor of it, may be kept.
    shrinking : whether to set aside, for a while, the rows whose coefficients rest at a bound.
    verbose : whether to show a progress bar on standard error.
    random_state : it has no effect, as in an SVC without probabilities: every fit is repeatable.
    probability : only False. For probabilities, use scikit-learn's CalibratedClassifierCV.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_,
    fit_status_, shape_fit_, probA_, probB_ :
        as in SVC. With a precomputed kernel, support_vectors_ holds the rows' numbers.
    gamma_ : the γ that was used.
    gap_, converged_ : the largest gap of any pair of classes, and whether it is below `tol`.
    n_iter_ : the steps for each pair.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str | KernelFunction = "rbf",
        gamma: float | str = "scale",
        class_weight: Any = None,
        tol: float = 1e-3,
        *,
        degree: float = 3,
        coef0: float = 0.0,
        nu: float = 1.5,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        cache_size: float = 200,
        shrinking: bool = True,
        verbose: bool | int = False,
        random_state: Any = None,
        probability: bool = False,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept as it came.
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to labels y (n,). Inputs may be NumPy, pandas, sparse or dask."""
        self._check_parameters()
        self.__dict__.pop("dual_coef_", None)  # A refit that fails leaves no half-updated model.
        self.classes_, index = self._read_labels(y)
        rows = self._read_rows(X, reset=True, lazy=False)
        self.class_weight_ = read_class_weights(self.class_weight, self.classes_, index)
        weights = self.class_weight_[index] * read_weights(sample_weight, rows, index)
        costs = np.where(weights > 0, self.C, 0) * weights
        if len(np.unique(index[costs > 0])) < 2:
            raise InputError("must leave 2 or more classes a positive weight", ("sample_weight",))
        self.gamma_ = self._gamma(rows)
        order = np.flatnonzero(costs > 0)[np.argsort(index[costs > 0], kind="stable")]
        sizes = np.bincount(index[order], minlength=len(self.classes_))
        bar = progress.bar("KernelSVC", self.verbose, math.comb(len(sizes), 2), "pairs of classes")
        kernel = self._kernel().on(rows)
        flops = svm_flops(len(order), kernel.entry_cost(rows.shape[1]))
        with bar, active_executor(on_cluster=is_dask_collection(rows)) as executor:
            by_class = KernelRows(kernel, rows, order, executor.for_work(flops))
            found = pairs.solve(by_class, sizes, costs[order], self._settings(len(rows)))
        self._adopt(rows, order, found)
        if not self.converged_:
            warnings.warn(self._why_unconverged(len(rows)), ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores (n, classes) or (n, pairs); with two classes (n,), positive for the second."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self._vote(X, voting.SCORES)[:, 0]
        by_pair = self.decision_function_shape == "ovo"
        return self._vote(X, voting.SCORES if by_pair else voting.RANKING)

    def predict(self, X: Any) -> Any:
        """The label with the most votes: a lazy dask array if X is lazy."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            winners = self._vote(X, voting.SCORES) >= 0
        else:
            winners = self._vote(X, voting.BEST_RANKED if self.break_ties else voting.MOST_VOTES)
        return labels_at(self.classes_, winners[:, 0].astype(int))

    def _check_parameters(self) -> None:
        kernel = self.kernel, self.gamma, self.degree, self.coef0, self.nu
        check_kernel(*kernel, more_kinds=(PRECOMPUTED,), more_gammas=("scale", "auto"))
        if not (isinstance(self.C, Real) and np.inf == self.C):
            check_positive("C", self.C)
        check_positive("tol", self.tol)
        if self.max_iter != -1:
            check_positive("max_iter", self.max_iter, Integral)
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        check_positive("cache_size", self.cache_size)
        for name in ("shrinking", "verbose"):  # SVC takes whole numbers for these too.
            if not isinstance(value := getattr(self, name), Integral):
                check_flag(name, value)
        try:
            check_random_state(self.random_state)
        except ValueError as error:
            raise InputError(f"{error}; give a whole number or None", ("random_state",)) from None
        if self.probability not in (False, "deprecated"):  # The second is SVC's default.
            remedy = "sklearn.calibration.CalibratedClassifierCV(KernelSVC(), ensemble=False)"
            raise InputError(f"must be False; for probabilities, fit {remedy}", ("probability",))

    def _settings(self, rows: int) -> Settings:
        least, per_row = HARD_MARGIN_STEPS if np.inf == self.C else MOST_STEPS
        most = max(least, per_row * rows) if self.max_iter == -1 else int(self.max_iter)
        return Settings(float(self.tol), most, 2**20 * self.cache_size, bool(self.shrinking))

    def _why_unconverged(self, rows: int) -> str:
        cause, remedy = "where rounding set in", "Raise tol, lower C, or standardise the features"
        if self.n_iter_.max() == self.max_iter:
            cause = f"after max_iter={self.max_iter} steps"
            remedy = "Raise max_iter, lower C, or standardise the features"
        elif np.inf == self.C:
            cause, remedy = "with no margin between the classes in sight", "Give a finite C"
        elif self.n_iter_.max() == (most := self._settings(rows).most_steps):
            cause = f"after {most:,} steps"
            remedy = "Lower C, standardise the features, or give a larger max_iter"
        return (
            f"KernelSVC stopped early, {cause}: the remaining gap is {self.gap_:.3g}, above "
            f"tol={self.tol:g}. {remedy}."
        )

    def _gamma(self, rows: Any) -> float:
        if self.kernel == PRECOMPUTED or self.gamma in (None, "auto"):
            return 1 / self.n_features_in_
        if self.gamma == "median":
            return median_gamma(rows, self.kernel)
        if self.gamma != "scale":
            return float(self.gamma)
        if isinstance(rows, SparseRows):
            variance = rows.matrix.power(2).mean() - rows.matrix.mean() ** 2
        else:
            mean = rows.mean()  # This is rows.var(), with no copy of all the rows.
            deviations = (rows[some] - mean for some in chunk_slices(len(rows), 256))
            variance = sum(np.vdot(block, block) for block in deviations) / rows.size
        return float(1 / (self.n_features_in_ * variance)) if variance > 0 else 1.0

    def _adopt(self, rows: Any, order: np.ndarray, found: Solutions) -> None:
        """Keep the support vectors among the rows, which were solved in this order."""
        supports = found.coefficients.any(axis=0)
        self.n_support_ = np.diff(np.append(0, supports.cumsum())[found.starts]).astype(np.int32)
        self.support_ = order[supports].astype(np.int32)
        self.n_samples_fit_, self.n_iter_ = len(rows), found.steps
        self.gap_ = float(found.gaps.max())
        self.converged_ = bool(self.gap_ < self.tol)
        sign = -1.0 if len(self.classes_) == 2 else 1.0  # Two classes score the second.
        self.intercept_ = sign * found.intercepts
        # Fortran's order keeps each vector's coefficients together, as predictions read them.
        coefficients = np.asfortranarray(found.coefficients[:, supports])
        coefficients *= sign
        form = like_svc if isinstance(rows, SparseRows) else np.asarray
        self.support_vectors_ = form(self._kept(rows[self.support_]))
        self.dual_coef_ = form(coefficients)

    def _vote(self, X: Any, answer: int) -> Any:
        rows, centres = (
            self._read_rows(X, reset=False, lazy=True),
            wrap_sparse(self.support_vectors_),
        )
        ballot = voting.Ballot(self._kernel().on(centres), self.n_support_, self.intercept_, answer)
        return ballot(rows, centres, as_dense(self.dual_coef_).T)
