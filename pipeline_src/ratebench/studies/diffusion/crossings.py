"""Where curves that are known at checkpoints reach a level."""

import numpy as np


@np.errstate(all="ignore")
def falls_for_good(
    iterations: np.ndarray, curves: np.ndarray, level: float, round_length: int
) -> np.ndarray:
    """For each row, the end of the round in which it falls below `level` for good, or else NaN.

    Between checkpoints the curves are straight on log–log axes.
    """
    below = np.isfinite(curves) & (curves <= level)
    lasting = np.logical_and.accumulate(below[:, ::-1], axis=1).sum(axis=1)
    after = len(iterations) - np.maximum(lasting, 1)
    before, rows = np.maximum(after - 1, 0), np.arange(len(curves))
    high, low = np.log(curves[rows, before]), np.log(curves[rows, after])
    start, end = np.log(iterations[before]), np.log(iterations[after])
    between = np.exp((start - end) / (high - low) * (np.log(level) - low) + end)
    rounded = np.ceil(between / round_length) * round_length
    rounded = np.where(np.isfinite(high - low), rounded, np.nan)
    return np.where(lasting > 0, np.fmin(iterations[after], rounded), np.nan)


@np.errstate(all="ignore")
def first_lead(rounds: np.ndarray, leads: np.ndarray) -> np.ndarray:
    """For each row, the first round with a lead of zero or more, or else NaN.

    Between checkpoints the leads are straight lines.
    """
    after, rows = (leads >= 0).argmax(axis=1), np.arange(len(leads))
    before = np.maximum(after - 1, 0)
    behind, ahead = leads[rows, before], leads[rows, after]
    between = rounds[before] + (rounds[after] - rounds[before]) * behind / (behind - ahead)
    return np.where(ahead >= 0, np.fmin(np.floor(between) + 1, rounds[after]), np.nan)
