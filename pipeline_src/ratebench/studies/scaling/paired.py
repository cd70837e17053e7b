"""A speedup from fits that took turns, and when there have been turns enough.

In a *round*, the baseline and each back end fit the same rows once. A machine's speed drifts, so
a speedup is the geometric mean of the rounds' ratios, with Student's interval on their logarithms.
A back end that leaves the rounds early is paired with the baseline's first fits.
"""

import math

import numpy as np
from scipy.special import stdtrit

BASELINE, THREADS, CLUSTER = "baseline", "threads", "cluster"
"""The sides of a round: one thread, and the two back ends."""

LEAST_SPEEDUP = 1.2
"""The speedup from which the claim counts as confirmed."""
FIRST_LOOK, MOST_ROUNDS = 4, 30
LEVEL_OF_A_LOOK = 0.993
"""Stopping once an interval decides gives it many chances to miss. At this level, 95% of runs
have no miss in any round from FIRST_LOOK to MOST_ROUNDS."""


def typical(seconds: np.ndarray) -> float:
    """The geometric mean, so that the ratio of two typical times is the typical ratio."""
    return float(np.exp(np.log(seconds).mean()))


def speedup(
    baseline: np.ndarray, seconds: np.ndarray, sequential: bool
) -> tuple[float, float, float]:
    """The speedup with its 95% interval. `sequential` says that the rounds could stop on it."""
    rounds = len(seconds)
    logs = np.log(baseline[:rounds] / seconds)
    quantile = stdtrit(rounds - 1, (1 + (LEVEL_OF_A_LOOK if sequential else 0.95)) / 2)
    margin = quantile * logs.std(ddof=1) / math.sqrt(rounds) if rounds > 1 else math.nan
    estimate, low, high = np.exp(logs.mean() + np.array([0, -margin, margin])).tolist()
    return estimate, low, high


def needs_another_round(baseline: np.ndarray, seconds: np.ndarray) -> bool:
    _, low, high = speedup(baseline, seconds, sequential=True)
    rounds = len(seconds)
    return rounds < FIRST_LOOK or (rounds < MOST_ROUNDS and low < LEAST_SPEEDUP <= high)
