"""The kernels by name. Those of distance are compiled; any other is one NumPy function here."""

from collections.abc import Callable
from functools import cache
from inspect import signature

import numpy as np

Formula = Callable[..., np.ndarray]
"""A function from rows (a, d) and (b, d), and some of gamma, degree and coef0, to a new tile."""

RADIAL = {"rbf": ("gamma",), "laplacian": ("gamma",), "matern": ("gamma", "nu")}
"""The kernels of distance, each with the names of its parameters."""
WIDE = 64
"""From so many features, Euclidean distances are quicker by a matrix product."""
FORMULAS: dict[str, Formula] = {}


def formula(function: Formula) -> Formula:
    FORMULAS[function.__name__] = function
    return function


@cache
def parameters_of(kind: str) -> tuple[str, ...]:
    return RADIAL.get(kind) or tuple(signature(FORMULAS[kind]).parameters)[2:]


def has_gamma(kind: object) -> bool:
    return isinstance(kind, str) and kind in (*RADIAL, *FORMULAS) and "gamma" in parameters_of(kind)


def is_wide(kind: object, features: int) -> bool:
    """Whether the kernel's distances come from a matrix product."""
    return features >= WIDE and kind in ("rbf", "matern")


def radial_entry_cost(kind: object, features: int) -> int:
    """The time to compute one entry of a kernel of distance, in flops of a matrix product."""
    distance = 80 + 2 * features if is_wide(kind, features) else 3 * features
    return distance + (95 if kind == "matern" else 55)


@formula
def polynomial(
    left: np.ndarray, right: np.ndarray, gamma: float, degree: float, coef0: float
) -> np.ndarray:
    """(γ xᵀz + coef0)^degree"""
    tile = left @ right.T
    tile *= gamma
    tile += coef0
    return _power(tile, degree)


@formula
def linear(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """xᵀz"""
    return left @ right.T


@formula
def sigmoid(left: np.ndarray, right: np.ndarray, gamma: float, coef0: float) -> np.ndarray:
    """tanh(γ xᵀz + coef0), which is not positive definite."""
    return np.tanh(gamma * (left @ right.T) + coef0)


def _power(base: np.ndarray, degree: float) -> np.ndarray:
    """base ** degree. For small whole degrees, products are many times faster than pow."""
    if degree not in range(2, 9):
        return base**degree
    power = base * base
    for _ in range(int(degree) - 2):
        power *= base
    return power


KINDS = (*RADIAL, *FORMULAS)
FORMULAS["poly"] = polynomial  # scikit-learn's other name for it
