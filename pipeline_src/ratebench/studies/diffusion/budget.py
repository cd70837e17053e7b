"""The key `budget`, and how far a strategy gets on one, as far as that is plain before a run."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ratebench.diffusion.engine.traffic import COUNTERS, traffic
from ratebench.diffusion.setting import Setting
from ratebench.diffusion.speeds import Speeds
from ratebench.errors import InputError
from ratebench.spec import MAX_ITERATIONS, Positive, Spec

Limits = dict[str, float]
"""The limits that a budget gives, by the name of their cost."""


class Budget(Spec):
    """What one run may spend. It ends with the last round that keeps within every limit."""

    bits: Positive | None = None
    """The bits that all nodes together may send."""
    messages: Positive | None = None
    rounds: int | None = Field(None, ge=1, le=MAX_ITERATIONS)
    seconds: Positive | None = None
    """The time on the slowest node's clock, by the study's `timing`."""

    @property
    def limits(self) -> Limits:
        return self.model_dump(exclude_none=True)

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not self.limits:
            raise InputError(f"give at least one of {', '.join(type(self).model_fields)}")
        return self


def no_round(cost: str, limit: float) -> InputError:
    return InputError(f"one round needs more than the {limit:g} {cost} of the `budget`; raise it")


def longest_run(setting: Setting, limits: Limits, speeds: Speeds | None) -> int:
    """A bound on the iterations within these limits, from what a round costs at the least.

    Raises an InputError if not even one round is within them.
    """
    strategy, length = setting.strategy, setting.strategy.local_steps
    if not limits or strategy.code is not None or setting.network.phases is not None:
        return setting.iterations
    end = strategy.program(length - 1, length)
    counts = traffic(setting, np.array([length]), end.codes, end.sizes)[0] * strategy.probability
    least = dict(zip(COUNTERS, counts.tolist(), strict=True)) | {"seconds": 0.0}
    if speeds and setting.is_reliable and not strategy.is_uneven:
        latencies = speeds.links[0] if strategy.method.uses_links else speeds.uplinks[0]
        wait = latencies.min() * (least["rounds"] if setting.network.nodes > 1 else 0)
        least["seconds"] = length * speeds.gradient.min() + np.nan_to_num(wait)
    iterations = setting.iterations
    for cost, limit in limits.items():
        if (rounds := limit / least[cost] + 1e-9 if least[cost] else np.inf) < 1:
            raise no_round(cost, limit)
        iterations = min(iterations, length * int(min(rounds, iterations)))
    return iterations
