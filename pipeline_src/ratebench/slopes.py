"""Slopes of learning curves on log–log axes."""

import numpy as np


def fit_window(iterations: np.ndarray) -> np.ndarray:
    """Which checkpoints a rate is fitted to: the last decade."""
    return iterations * 10 >= iterations[-1]


def slope_weights(iterations: np.ndarray) -> np.ndarray:
    """c such that Σ cⱼ·ln(valueⱼ) is the least-squares slope against ln(iteration)."""
    centred = np.log(iterations) - np.log(iterations).mean()
    return centred / (centred @ centred) if len(iterations) > 1 else np.full_like(centred, np.nan)


@np.errstate(divide="ignore", invalid="ignore")
def slope(iterations: np.ndarray, values: np.ndarray) -> float:
    return float(slope_weights(iterations) @ np.log(values))
