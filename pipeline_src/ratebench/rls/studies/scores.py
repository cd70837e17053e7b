"""Scores on held-out rows, with their 95% intervals."""

from typing import Any

import numpy as np
from scipy import stats


def rmse(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """The interval is Student's for the mean squared error, under the square root."""
    squares = (actual - predicted) ** 2
    margin = (
        stats.t.ppf(0.975, len(squares) - 1) * stats.sem(squares) if len(squares) > 1 else np.nan
    )
    score, low, high = np.sqrt(np.maximum(squares.mean() + np.array([0, -margin, margin]), 0))
    return {"metric": "rmse", "score": score, "score_low": low, "score_high": high}


def accuracy(actual: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """The interval is Wilson's."""
    test = stats.binomtest(int((actual == predicted).sum()), len(actual))
    low, high = test.proportion_ci(method="wilson")
    return {"metric": "accuracy", "score": test.statistic, "score_low": low, "score_high": high}
