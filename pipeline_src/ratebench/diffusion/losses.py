"""The losses ℓ(z, y) of the margins z = Wh and a label y."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, softmax

Slope = Callable[[Any, Any], Any]
"""∂ℓ/∂z from z and y, each a vector of seeds."""


class Loss(ABC):
    title: str
    """The loss's name at the start of a sentence."""
    classifies: bool = False
    """Whether the labels are the classes 0, 1 and so on."""
    is_quadratic: bool = False
    """Whether the risk equals its second-order expansion, so that linear theory is exact."""

    @abstractmethod
    def derivatives(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """∂ℓ/∂z and ∂²ℓ/∂z²"""

    @abstractmethod
    def mean(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The mean loss of each estimate, from its margins (count × rows) and labels (rows)."""


class MarginLoss(Loss):
    """A loss of one margin z = hᵀw. If it classifies, it takes two classes."""

    @abstractmethod
    def slope(self) -> Slope:
        """∂ℓ/∂z for the engine to compile. It imports `simd` itself, so settings need no numba."""


class Logistic(MarginLoss):
    """ℓ = ln(1 + eᶻ) − y·z"""

    title, classifies = "Logistic regression", True

    def slope(self) -> Slope:
        from ratebench.simd.functions import sigmoid

        return lambda z, y: sigmoid(z) - y

    def derivatives(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (1 - y) * expit(z) - y * expit(-z), expit(z) * expit(-z)

    def mean(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        # ℓ = |z|/2 + ln(1 + e^−|z|) − (y − ½)·z
        size = np.abs(z)
        return (size / 2 + np.log1p(np.exp(-size))).mean(axis=1) - z @ (y - 0.5) / len(y)


class LeastSquares(MarginLoss):
    """ℓ = (z − y)²/2"""

    title, is_quadratic = "Least squares", True

    def slope(self) -> Slope:
        return lambda z, y: z - y

    def derivatives(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return z - y, np.ones_like(z)

    def mean(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        return ((z - y) ** 2).mean(axis=1) / 2


class Softmax(Loss):
    """ℓ = ln Σ exp(z_c) − z_y, with one margin for each class c."""

    title, classifies = "Softmax regression", True

    def derivatives(self, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The derivatives p − 1_y and diag(p) − ppᵀ of each row, for z of rows × classes."""
        p, eye = softmax(z, axis=1), np.eye(z.shape[1])
        return p - eye[y.astype(int)], p[:, :, None] * (eye - p[:, None])

    def mean(self, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The mean loss of each estimate, for z of rows × classes × LANES estimates."""
        from ratebench.diffusion.softmax import mean_losses

        return mean_losses(z, y)


LOSSES: dict[str, Loss] = {
    "logistic": Logistic(),
    "least_squares": LeastSquares(),
    "softmax": Softmax(),
}
"""Every loss, by its name in the config."""
