"""What a search tries: its kernels, and grids that go on for as long as their end wins."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

ROUGH = "matern", 0.5
"""The kind and ν of the kernel that `auto` tries beside the Gaussian."""
GAMMA_FACTOR = 4.0
GAMMA_STEPS = range(-4, 13)
NEAR_STEPS, FAR_STEPS = 2, 4
FEW_ROWS = 1000
LEAST_GAIN = 1e-4
"""The share of the error that a further step must save."""
LEAST_ROUGH_GAIN = 1e-2
"""The same for a rough kernel, whose error creeps down for many steps, by ever less."""
HOPED_STEPS = 2
"""Further steps are hoped to gain, in all, what so many more like the last would."""
FIRST_HOPE = 2.0
"""Before any step, they are hoped to divide the error by this."""


def widen(
    errors_at: Callable[[list[int]], Sequence[float]],
    first: Sequence[int],
    allowed: range,
    rival: float = math.inf,
    least_gain: float = LEAST_GAIN,
    first_hope: float = FIRST_HOPE,
) -> float:
    """Ask for the errors at the `first` steps, and then at the next beyond an end that wins.

    An end wins if it has the least error, beats its neighbour by the fraction `least_gain`, and
    falls fast enough to overtake the `rival` error. NaN means that a step is too low to be
    measured. The least error is returned.
    """
    errors = dict(zip(first, errors_at(list(first)), strict=True))
    while True:
        known = {step: error for step, error in errors.items() if not math.isnan(error)}
        best = min(known, key=known.__getitem__, default=max(errors))
        beyond = [step for step in (best + 1, best - 1) if step not in errors and step in allowed]
        if not beyond or (beyond[0] < best and not known):
            return errors[best]
        least, behind = errors[best], known.get(2 * best - beyond[0])
        if behind is None:
            ends = least / first_hope > rival
        else:
            ends = least >= (1 - least_gain) * behind
            ends = ends or least * (least / behind) ** HOPED_STEPS > rival
        if ends:
            return least
        (errors[beyond[0]],) = errors_at(beyond[:1])


def search_gamma(
    error_at: Callable[[float], float],
    start: float,
    shape: tuple[int, int],
    poor: float = math.inf,
    rough: bool = False,
    rival: float = math.inf,
    is_promising: Callable[[float], bool] = lambda _: False,
) -> None:
    """Ask for the errors around `start`, and go on while an end wins. The rows have this `shape`.

    A target with fine detail has a second, lower minimum at a larger γ, behind a rise in the
    error. So the search looks further that way, and further still if the rows are few or a γ
    there `is_promising`. If every error is above `poor`, it looks as far as the spacing of n rows
    in d dimensions, n^(−1/d).

    A `rough` kernel follows fine detail at any γ, so it needs none of that, and gives up when
    it cannot overtake the `rival` error of another kernel.
    """
    rows, features = shape
    at_step = cache(lambda step: error_at(start * GAMMA_FACTOR**step))

    def errors_at(steps: list[int]) -> list[float]:
        return list(map(at_step, steps))

    if rough:
        widen(errors_at, [0], GAMMA_STEPS, rival, LEAST_ROUGH_GAIN)
        return
    steps = [0, -1, *range(1, (FAR_STEPS if rows <= FEW_ROWS else NEAR_STEPS) + 1)]
    errors_at(steps)
    further = range(steps[-1] + 1, FAR_STEPS + 1)
    steps += [step for step in further if is_promising(start * GAMMA_FACTOR**step)]
    finest = int(math.log(rows, GAMMA_FACTOR) * 2 / features)
    if widen(errors_at, steps, GAMMA_STEPS) > poor and finest > steps[-1]:
        widen(errors_at, range(-1, min(finest, GAMMA_STEPS[-1]) + 1), GAMMA_STEPS)


def kernels_to_try(kind: Any, nu: float, searches_gamma: bool) -> list[tuple[Any, float]]:
    """The kind and ν of each kernel. A γ that is given, or learned scales, are for one kernel."""
    if isinstance(kind, str) and kind == "auto":
        return [("rbf", nu), ROUGH] if searches_gamma else [("rbf", nu)]
    kinds = dict.fromkeys(kind) if isinstance(kind, list | tuple) else [kind]
    return [(each, nu) for each in kinds]
