"""Kernel regularized least squares as scikit-learn estimators."""

import warnings
from numbers import Integral
from typing import Any, Self

import dask.array as da
import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ratebench.errors import InputError
from ratebench.rls import inputs, selection
from ratebench.rls.base import KernelModel
from ratebench.rls.kernels import KernelFunction
from ratebench.rls.solvers import spectral
from ratebench.rls.solvers.system import System


class KernelRLS(MultiOutputMixin, RegressorMixin, KernelModel):
    """Kernel ridge regression: minimise Σᵢ wᵢ (yᵢ − f(xᵢ) − b)² + α‖f‖².

    It runs on the active `distributed.Client` if there is one, and in this process otherwise.

    Parameters
    ----------
    alpha : α ≥ 0, or one for each target.
    kernel : "linear", "polynomial", "rbf", "laplacian", "matern", or a function from two blocks
        of rows, (a, d) and (b, d), to their (a, b) kernel matrix.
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

    Attributes
    ----------
    X_fit_, dual_coef_, intercept_ : the function Σⱼ dual_coef_[j] k(x, X_fit_[j]) + intercept_.
    X_offset_ : taken from both arguments of k; zero except for the linear kernel with an intercept.
    gamma_ : the γ that was used.
    solver_ : the solver that gave the answer; "least_squares" if the system was singular.
    residual_, converged_ : the relative residual, and whether it is within `tol`.
    n_iter_, rank_ : the iterations or refinements, and the rank reached (0 for cholesky).
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to targets y, (n,) or (n, t). Inputs may be NumPy, pandas or dask."""
        targets = self._read_targets(y)
        rows, system = self._pose(X, targets, sample_weight)
        self._solve(rows, system, self._choose_alpha(system), targets.shape[1:])
        return self

    def predict(self, X: Any) -> Any:
        """The fitted function at rows X: a lazy dask array if X is lazy."""
        return self._evaluate(X)

    def _read_targets(self, y: Any) -> np.ndarray:
        targets = validate_data(self, y=inputs.computed(y), multi_output=True, y_numeric=True)
        return inputs.as_numbers(targets)

    def _choose_alpha(self, system: System) -> Any:
        return self.alpha


class KernelRLSCV(KernelRLS):
    """KernelRLS with α chosen from a grid by exact leave-one-out error.

    Parameters
    ----------
    alphas : the grid.
    loo_limit : above this many rows, and with nystrom, a random fifth of the rows is held out
        instead, with a warning. Leave-one-out takes 24n² bytes, in this process.
    cv : a number of folds or a scikit-learn splitter, to use instead of either.

    The other parameters are those of KernelRLS.

    Attributes
    ----------
    alpha_ : the α with the least error, at which the model is then fitted to all rows.
    loo_mse_ : the held-out mean squared error at each α, averaged over the targets.
    selection_ : how it was measured: "leave-one-out", "validation split" or "cross-validation".
    """

    def __init__(
        self,
        alphas: Any = (1e-3, 1e-2, 0.1, 1.0, 10.0),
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
        loo_limit: int = 5000,
        cv: Any = None,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept as it came.
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def _choose_alpha(self, system: System) -> float:
        alphas = inputs.read_numbers("alphas", self.alphas).tolist()
        inputs.check_positive("loo_limit", self.loo_limit, Integral)
        used = np.flatnonzero(system.weights)
        if len(used) < 2:
            raise InputError("choosing alpha needs 2 or more rows, and there is only 1 sample")
        if self.cv is None and len(used) <= self.loo_limit and self.solver != "nystrom":
            self.loo_mse_ = self._leave_one_out(system.subset(used), alphas)
        else:
            self.loo_mse_ = self._hold_out(system, alphas)
        known = np.isfinite(self.loo_mse_).any()
        self.alpha_ = alphas[np.nanargmin(self.loo_mse_)] if known else max(alphas)
        return self.alpha_

    def _leave_one_out(self, system: System, alphas: list[float]) -> np.ndarray:
        self.selection_ = "leave-one-out"
        with self._resources(system) as (options, _):
            purpose = f"leave-one-out on {system.n:,} rows"
            options.require(spectral.bytes_needed(system.n), purpose, "lower loo_limit")
        spectrum = spectral.Spectrum(system)
        errors = np.array([spectrum.leave_one_out(alpha) for alpha in alphas])
        if singular := np.compress(np.isnan(errors), alphas).tolist():
            message = f"The system is singular to rounding at alphas {singular}; loo_mse_ is NaN."
            warnings.warn(message, LinAlgWarning, stacklevel=4)
        return errors

    def _hold_out(self, system: System, alphas: list[float]) -> np.ndarray:
        with self._resources(system) as (options, workers):
            if self.cv is None:
                self.selection_ = "validation split"
                splits = [selection.validation_split(system.weights, options.seed)]
                message = (
                    f"Leave-one-out needs an exact solver and at most {self.loo_limit:,} rows "
                    f"(loo_limit), so loo_mse_ holds the error on a validation split of "
                    f"{len(splits[0][1]):,} rows."
                )
                warnings.warn(message, UserWarning, stacklevel=4)
            else:
                self.selection_ = "cross-validation"
                splits = check_cv(self.cv).split(system.targets)
            return selection.split_errors(system, alphas, splits, options, workers)


class KernelRLSClassifier(ClassifierMixin, KernelModel):
    """Regression on targets of ±1: one for two classes, else one for each class against the rest.

    It has the parameters and attributes of KernelRLS, and `classes_`, the sorted labels.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to labels y (n,) of any one type."""
        labels = validate_data(self, y=inputs.computed(y))
        if labels.dtype == object and all(isinstance(label, Integral) for label in labels):
            labels = np.array(labels.tolist())
        check_classification_targets(labels)
        classes, index = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            found = f"one class, {classes[0]}" if len(classes) else "none"
            raise InputError(f"needs 2 or more classes, and holds {found}", ("y",))
        coded = 1 if len(classes) == 2 else np.arange(len(classes))
        targets = np.where(np.equal.outer(index, coded), 1.0, -1.0)
        self._solve(*self._pose(X, targets, sample_weight), self.alpha, targets.shape[1:])
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores (n, classes); with two classes (n,), positive for the second."""
        return self._evaluate(X)

    def predict(self, X: Any) -> Any:
        """The label with the highest score: a lazy dask array if X is lazy."""
        scores = self._evaluate(X)
        index = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        if isinstance(index, da.Array):
            return index.map_blocks(self.classes_.take, meta=self.classes_[:0])
        return self.classes_[index]
