"""The ranges of our own, through which a search moves a key.

A move of n multiplies or divides by 2^(n/8). No range has an end but that of the key itself.
"""

import math
from typing import Any

import numpy as np

from ratebench.diffusion.setting import Setting
from ratebench.studies.diffusion.search.space import LOCAL_STEPS, MU, WEIGHTS

_RULES = ("metropolis", "uniform", "hastings")


def on_the_ladder(value: float) -> float:
    """The nearest power of 2^(1/8), to three digits, so that searches meet their earlier trials."""
    return float(f"{2 ** (round(8 * math.log2(min(max(value, 1e-99), 1e99))) / 8):.3g}")


def neighbours(key: str, value: Any, move: int, setting: Setting) -> list[Any]:
    """The values that lie one move away."""
    if key == WEIGHTS:
        rules = _RULES if setting.strategy.method.mixes else _RULES[:2]
        return [rule for rule in rules if rule != value and move in (16, 4)]
    if move < 4 and key not in (MU, LOCAL_STEPS):  # The risk hardly feels so small a move.
        return []
    moved = [value / 2 ** (move / 8), value * 2 ** (move / 8)]
    if key == "compression.levels":  # As many levels as their bits can tell apart.
        found: list[Any] = [2 ** max(round(each), 1).bit_length() - 1 for each in moved]
    elif isinstance(value, int):
        most = setting.problem.dimension if key == "compression.k" else math.inf
        found = [
            min(max(math.floor(moved[0] + 0.3), 1), most),
            min(math.ceil(moved[1] - 0.3), most),
        ]
    else:
        found = [min(on_the_ladder(each), 1.0 if key == "gamma" else math.inf) for each in moved]
    return [each for each in dict.fromkeys(found) if each != value]


def first_value(key: str, start: Any, setting: Setting) -> Any:
    return max(setting.problem.dimension // 6, 1) if key == "compression.k" else start


def travel(setting: Setting) -> float:
    """The sum of a run's steps, for μ = 1."""
    points = np.unique(np.geomspace(1, setting.iterations, 200).round())
    return float(setting.strategy.with_mu(1.0).step_sizes(points) @ np.diff(points, prepend=0))


def wide_range(setting: Setting) -> list[float]:
    """Steps from one that goes a tenth of the way in the whole run, to one unstable late in it."""
    steepest, unit = setting.linearisation.eigenvalues[-1], setting.strategy.with_mu(1.0)
    lowest = 0.1 * (1 - unit.momentum) / (steepest * travel(setting))
    highest = on_the_ladder(4 / (steepest * unit.step_sizes(max(1, setting.iterations // 10))))
    count = int(np.ceil(np.log(highest / lowest) / np.log(4))) + 1
    return [on_the_ladder(highest / 4**power) for power in range(count)]
