"""The kernel SVM as a scikit-learn classifier."""

import sys
import warnings
from itertools import combinations
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from ratebench.errors import InputError
from ratebench.kernels.chunks import default_chunk_size, slices
from ratebench.kernels.estimator import (
    KernelEstimator,
    labels_at,
    read_class_weights,
    read_weights,
)
from ratebench.kernels.executor import active_executor
from ratebench.kernels.expansion import Expansion
from ratebench.kernels.functions import KernelFunction
from ratebench.kernels.inputs import check_choice, check_flag, check_kernel, check_positive
from ratebench.kernels.median import median_gamma
from ratebench.kernels.precomputed import PRECOMPUTED
from ratebench.kernels.sparse import SparseRows, wrap_sparse
from ratebench.svm import decomposition, voting
from ratebench.svm.decomposition import DualSolution

HARD_MARGIN_STEPS = 3_000_000
"""The least limit on the steps with C = ∞, where there may be no solution to reach."""


class KernelSVC(ClassifierMixin, KernelEstimator):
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
    max_iter : the most steps for each pair of classes, or -1 for no limit while C is finite.
    decision_function_shape, break_ties : as in SVC.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_ :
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
        members = [np.flatnonzero((index == k) & (costs > 0)) for k in range(len(self.classes_))]
        self._adopt(rows, members, self._solve_pairs(rows, members, costs))
        if not self.converged_:
            warnings.warn(self._why_unconverged(), ConvergenceWarning, stacklevel=2)
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores (n, classes) or (n, pairs); with two classes (n,), positive for the second."""
        scores = self._pair_scores(X)
        if len(self.classes_) == 2:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return scores
        return voting.ranking(scores, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The label with the most votes: a lazy dask array if X is lazy."""
        scores, count = self._pair_scores(X), len(self.classes_)
        if count == 2:
            return labels_at(self.classes_, (scores[:, 0] >= 0).astype(int))
        tally = voting.ranking if self.break_ties else voting.votes
        return labels_at(self.classes_, tally(scores, count).argmax(axis=1))

    @property
    def coef_(self) -> np.ndarray:
        """The weight vector of each pair (pairs, d), for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ exists only for the linear kernel")
        check_is_fitted(self)
        owned = slices(self.n_support_.tolist())
        terms = [self.support_vectors_[own].T @ self.dual_coef_[:, own].T for own in owned]
        return voting.add_by_pair(terms).T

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

    def _why_unconverged(self) -> str:
        cause, remedy = "where rounding set in", "Raise tol, lower C, or standardise the features"
        if self.n_iter_.max() == self.max_iter:
            cause = f"after max_iter={self.max_iter} steps"
            remedy = "Raise max_iter, lower C, or standardise the features"
        elif np.inf == self.C:
            cause, remedy = "with no margin between the classes in sight", "Give a finite C"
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
            variance = rows.var()
        return float(1 / (self.n_features_in_ * variance)) if variance > 0 else 1.0

    def _solve_pairs(
        self, rows: Any, members: list[np.ndarray], costs: np.ndarray
    ) -> list[DualSolution]:
        """Solve each pair of classes, with the first as +1. `members` lists each class's rows."""
        endless = max(HARD_MARGIN_STEPS, 100 * len(rows)) if np.inf == self.C else sys.maxsize
        most, solutions = endless if self.max_iter == -1 else int(self.max_iter), []
        with active_executor() as executor:
            everything = decomposition.KernelRows(self._kernel().on(rows), rows, executor)
            for first, second in combinations(members, 2):
                both = np.concatenate([first, second])
                signs = np.repeat([1.0, -1.0], [len(first), len(second)])
                if len(first) and len(second):
                    solved = decomposition.solve(
                        everything[both], signs, costs[both], self.tol, most
                    )
                else:  # A class with no weight loses every vote.
                    solved = DualSolution(0 * signs, np.sign(len(first) - len(second)), 0.0, 0)
                solutions.append(solved)
        return solutions

    def _adopt(self, rows: Any, members: list[np.ndarray], solutions: list[DualSolution]) -> None:
        """Lay the coefficients out as SVC does: by class, with a row for each other class."""
        count = len(members)
        blocks = [np.zeros((count - 1, len(own))) for own in members]
        for (i, j), solution in zip(combinations(range(count), 2), solutions, strict=True):
            blocks[i][j - 1], blocks[j][i] = np.split(solution.beta, [len(members[i])])
        self.n_support_ = np.array([block.any(axis=0).sum() for block in blocks], np.int32)
        coefficients = np.hstack(blocks)
        supports = coefficients.any(axis=0)
        self.support_ = np.concatenate(members)[supports].astype(np.int32)
        self.support_vectors_ = self._kept(rows[self.support_])
        self.n_iter_ = np.array([solution.steps for solution in solutions])
        self.gap_ = max(solution.gap for solution in solutions)
        self.converged_ = bool(self.gap_ < self.tol)
        sign = -1.0 if count == 2 else 1.0  # Two classes score the second.
        self.intercept_ = sign * np.array([solution.intercept for solution in solutions])
        self.dual_coef_ = sign * coefficients[:, supports]

    def _pair_scores(self, X: Any) -> Any:
        """The score of each row for each pair of classes, (n, pairs)."""
        check_is_fitted(self)
        rows = self._read_rows(X, reset=False, lazy=True)
        centres, zero = wrap_sparse(self.support_vectors_), np.zeros(len(self.dual_coef_))
        kernel, size = self._kernel().on(centres), default_chunk_size(len(centres))
        terms = [
            Expansion(kernel, centres[own], self.dual_coef_[:, own].T, zero, size)(rows)
            for own in slices(self.n_support_.tolist())
        ]
        return voting.add_by_pair(terms) + self.intercept_
