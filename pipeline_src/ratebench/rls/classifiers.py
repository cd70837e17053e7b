"""Kernel regularized least squares as scikit-learn classifiers."""

from typing import Any, Self

import dask.array as da
import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from ratebench.errors import InputError
from ratebench.kernels.estimator import labels_at, read_class_weights, read_weights
from ratebench.kernels.functions import KernelFunction
from ratebench.rls import calibration
from ratebench.rls.base import KernelModel
from ratebench.rls.search import Searching
from ratebench.rls.splitting import Sample


def class_codes(index: np.ndarray, count: int) -> np.ndarray:
    """Targets of ±1 for rows' classes (n,): (n, count), or with two classes (n,) for the second."""
    return np.where(np.equal.outer(index, 1 if count == 2 else np.arange(count)), 1.0, -1.0)


class KernelRLSClassifier(ClassifierMixin, KernelModel):
    """Regression on targets of ±1: one for two classes, else one for each class against the rest.

    It has the parameters and attributes of KernelRLS, and `classes_`, the sorted labels.
    `class_weight` is None, "balanced" or a dict by label, and multiplies the rows' weights.
    """

    class_weight: Any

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
        class_weight: Any = None,
        verbose: bool = False,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept as it came.
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit rows X (n, d) to labels y (n,) of any one type."""
        index, targets = self._read_codes(y)
        weights = read_weights(sample_weight, index, index) * self.class_weight_[index]
        self._solve(*self._pose(X, targets, weights), self.alpha, targets.shape[1:])
        return self

    def decision_function(self, X: Any) -> Any:
        """Scores (n, classes); with two classes (n,), positive for the second."""
        return self._evaluate(X)

    def predict(self, X: Any) -> Any:
        """The label with the highest score: a lazy dask array if X is lazy."""
        scores = self.decision_function(X)
        index = (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        return labels_at(self.classes_, index)

    def _read_codes(self, y: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class as a position, and its targets."""
        self.__dict__.pop("dual_coef_", None)  # The old model does not go with the new classes.
        self.classes_, index = self._read_labels(y)
        self.class_weight_ = read_class_weights(self.class_weight, self.classes_, index)
        return index, class_codes(index, len(self.classes_))


class KernelRLSClassifierCV(Searching, KernelRLSClassifier):
    """KernelRLSClassifier with the search of KernelRLSCV, and calibrated probabilities.

    The search minimises the squared error of the ±1 targets. The held-out scores f of its winner
    then fit p = softmax(calibration_slope_ · f + calibration_offsets_). These are probabilities
    under the sample weights alone; `predict` gives the class with the most class_weight × p.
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
        learn_limit: int = 2000,
        class_weight: Any = None,
        verbose: bool = False,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants each kept as it came.
        self.__dict__.update((name, value) for name, value in locals().items() if name != "self")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """As for KernelRLSClassifier. Copies of a row, and a group (n,), are held out whole."""
        index, targets = self._read_codes(y)
        if not self.class_weight_.all():
            raise InputError("must be positive, but holds 0", ("class_weight",))
        weights = read_weights(sample_weight, index, index)
        sample = Sample(X, self.classes_[index], groups, index)
        winner, validation = self._search(sample, targets, weights * self.class_weight_[index])
        system, tried = winner.system, winner.tried
        if np.isnan(tried.best_errors).any():
            raise InputError("the system is singular at all of them; use 'auto'", ("alphas",))
        scored = validation.scored
        scores = calibration.by_class(system.targets[scored] - tried.best_errors)
        found = calibration.fit(scores, index[scored], weights[scored])
        self.calibration_slope_, self.calibration_offsets_ = found
        self._solve(winner.rows, system, self.alpha_, targets.shape[1:])
        return self

    def decision_function(self, X: Any) -> Any:
        """ln(class_weight × p) up to a constant (n, classes); with two classes their difference."""
        logits = self._logits(X) + np.log(self.class_weight_)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict_proba(self, X: Any) -> Any:
        """The probability of each class (n, classes): a lazy dask array if X is lazy."""
        logits = self._logits(X)
        if isinstance(logits, da.Array):
            return logits.map_blocks(softmax, 1)
        return softmax(logits, 1)

    def _logits(self, X: Any) -> Any:
        scores = calibration.by_class(self._evaluate(X))
        return self.calibration_slope_ * scores + self.calibration_offsets_
