"""Kernel regularized least squares as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from ratebench.rls.kernels import median_gamma


class _Dense(BaseEstimator):
    def __init__(
        self,
        alpha: Any = 1.0,
        kernel: Any = "rbf",
        gamma: Any = None,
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
        memory_limit: Any = None,
        random_state: Any = 0,
    ) -> None:
        vars(self).update({k: v for k, v in locals().items() if k != "self"})

    def _gram(self, X: np.ndarray) -> np.ndarray:
        scale = 1.0 if self.length_scale is None else np.asarray(self.length_scale)
        A, B = X / scale, self.X_fit_ / scale
        if self.kernel == "linear":
            return A @ B.T
        if self.kernel in ("poly", "polynomial"):
            return (self.gamma_ * A @ B.T + self.coef0) ** self.degree
        if self.kernel == "laplacian":
            return np.exp(-self.gamma_ * cdist(A, B, "cityblock"))
        if self.kernel == "matern":
            s = np.sqrt(4 * self.nu * self.gamma_) * cdist(A, B)
            return (1 + (self.nu > 1) * s + (self.nu > 2) * s * s / 3) * np.exp(-s)
        return np.exp(-self.gamma_ * cdist(A, B, "sqeuclidean"))

    def _fit(self, X: Any, y: Any, alpha: float, weights: Any) -> np.ndarray:
        self.X_fit_, y = np.asarray(X, float), np.asarray(y, float)
        n, self.n_features_in_ = self.X_fit_.shape
        self.gamma_ = self.gamma or 1 / self.n_features_in_
        if self.gamma == "median":
            self.gamma_ = median_gamma(self.X_fit_, self.kernel)
        system = self._gram(self.X_fit_) + alpha * np.diag(
            np.ones(n) / (1 if weights is None else weights)
        )
        inverse = np.linalg.inv(system)
        self.intercept_ = np.zeros(y.shape[1:])
        if self.fit_intercept:
            ones = inverse.sum(axis=0)
            self.intercept_ = ones @ y / ones.sum()
            inverse -= np.outer(ones, ones) / ones.sum()
        self.dual_coef_ = inverse @ y
        error = system @ self.dual_coef_ + self.intercept_ - y
        self.residual_ = float(np.linalg.norm(error) / np.linalg.norm(y))
        self.solver_, self.n_iter_, self.rank_ = "cholesky", 1, 0
        self.converged_ = self.residual_ <= self.tol
        return self.dual_coef_.T / inverse.diagonal()

    def _evaluate(self, X: Any) -> np.ndarray:
        return self._gram(np.asarray(X, float)) @ self.dual_coef_ + self.intercept_


class KernelRLS(RegressorMixin, _Dense):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, y, self.alpha, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self._evaluate(X)


class KernelRLSCV(KernelRLS):
    def __init__(
        self,
        alphas: Any = (1e-3, 1e-2, 0.1, 1.0, 10.0),
        kernel: Any = "rbf",
        gamma: Any = None,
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
        memory_limit: Any = None,
        random_state: Any = 0,
        loo_limit: int = 5000,
    ) -> None:
        vars(self).update({k: v for k, v in locals().items() if k != "self"})

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        errors = [self._fit(X, y, alpha, sample_weight) for alpha in self.alphas]
        self.loo_mse_ = np.array([np.mean(error**2) for error in errors])
        self.alpha_, self.selection_ = self.alphas[self.loo_mse_.argmin()], "leave-one-out"
        self._fit(X, y, self.alpha_, sample_weight)
        return self


class KernelRLSClassifier(ClassifierMixin, _Dense):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_, index = np.unique(y, return_inverse=True)
        codes = 2 * np.eye(len(self.classes_))[index] - 1
        self._fit(X, codes[:, 1] if len(self.classes_) == 2 else codes, self.alpha, sample_weight)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._evaluate(X)

    def predict(self, X: Any) -> np.ndarray:
        scores = self._evaluate(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]
