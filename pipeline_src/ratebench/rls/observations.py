"""The interval of a new observation, which estimators give and studies score."""

from numbers import Real
from typing import Any

import numpy as np
from scipy.special import ndtri

from ratebench.errors import InputError

LEVEL = 0.95


def check_level(level: Any) -> None:
    if not (isinstance(level, Real) and 0 < float(level) < 1):
        raise InputError(f"must lie between 0 and 1, such as 0.95, and is {level!r}", ("level",))


def interval(
    mean: np.ndarray, std: np.ndarray, noise_std: Any, level: float = LEVEL
) -> tuple[np.ndarray, np.ndarray]:
    """mean ± z √(std² + noise_std²), where a standard normal is within ±z with this chance."""
    margin = -ndtri((1 - level) / 2) * np.hypot(std, noise_std)
    return mean - margin, mean + margin
