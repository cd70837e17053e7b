"""How every timing that ratebench reports is taken."""

import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Timing(NamedTuple, Generic[T]):
    seconds: list[float]
    """The duration of each run."""
    result: T
    """What the last run returned."""


def time_runs(
    action: Callable[[], T],
    at_least: float = 0.0,
    clock: Callable[[], float] = time.perf_counter,
) -> Timing[T]:
    """Run once, and again until `at_least` seconds are spent."""
    seconds: list[float] = []
    while True:
        start = clock()
        result = action()
        seconds.append(clock() - start)
        if sum(seconds) >= at_least:
            return Timing(seconds, result)
        del result  # or the next run would need memory for both


def seconds_of(action: Callable[[], object]) -> float:
    return time_runs(action).seconds[0]


def cpu_seconds_of(action: Callable[[], object]) -> float:
    return time_runs(action, clock=time.process_time).seconds[0]
