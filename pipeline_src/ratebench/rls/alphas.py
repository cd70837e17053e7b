"""Which powers of ten a search tries for α at one γ, when the user lists none."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ratebench.kernels.grids import FIRST_HOPE, LEAST_GAIN, LEAST_ROUGH_GAIN, widen

FIRST_DECADES = -3, 1
"""The lowest and the highest power with which a whole grid starts."""
WALK_DECADES = -2, -1
"""The power at which the first walk starts, and the one toward which later starts rise with γ."""
MOST_DECADES = 10
"""The most powers by which α leaves the kernel's own scale."""
FLAT, CONTENDING = 1.01, 1.1
"""Losses within the first factor are level. A γ within the second of the best is still in play."""
CLEAR_LEAD = 0.9
"""A scout's loss below this share of a measured one is worth measuring."""

Losses = Callable[[list[int]], list[float]]
"""The loss at each of some powers of ten."""


@dataclass(frozen=True)
class Decades:
    scale: int
    """The power of ten of the kernel's mean diagonal entry, with the weights."""
    is_rough: bool

    @property
    def allowed(self) -> range:
        return range(self.scale - MOST_DECADES, self.scale + MOST_DECADES + 1)

    @property
    def _first(self) -> range:
        low, high = FIRST_DECADES
        return range(low + min(self.scale, 0), high + max(self.scale, 0) + 1)

    def sweep(self, losses: Losses, tried: list[int]) -> None:
        """Try a whole grid, or go on from the powers `tried`, and widen it while an end wins."""
        self._widen(losses, tried or list(self._first))

    def start(self, neighbour: int | None, is_wider: bool) -> tuple[int, float]:
        """Where a walk starts, and the factor by which it may hope to lower its first loss.

        `neighbour` is the best power at the nearest γ. A wider kernel is smoother, and needs a
        smaller α for the same detail. A rough kernel's α moves too little for that to show.
        """
        first, usual = (self.scale + decade for decade in WALK_DECADES)
        if neighbour is None:
            return first, FIRST_HOPE
        if self.is_rough:
            return neighbour, 1.0
        if is_wider:
            return max(neighbour - 1, self.allowed[0]), FIRST_HOPE
        # From a tiny α, a narrower kernel may need a far larger one, so one loss tells nothing.
        return neighbour + (neighbour < usual), FIRST_HOPE if neighbour + 1 >= usual else math.inf

    def walk(self, losses: Losses, steps: list[int], hope: float, rival: float) -> float:
        """Go downhill from the best of `steps` while that could beat the `rival` loss.

        Fine detail can hide behind a plateau, so a level stretch is followed as low as a whole
        grid starts. The least loss is returned.
        """
        asked = set(steps)

        def noted(new: list[int]) -> list[float]:
            asked.update(new)
            return losses(new)

        least = self._widen(noted, steps, rival, hope)
        while (
            not self.is_rough
            and least < CONTENDING * rival
            and min(asked) > self._first[0]
            and losses([min(asked)])[0] < FLAT * least
        ):
            least = self._widen(noted, [min(asked) - 1, *asked], rival, hope)
        return least

    def _widen(
        self, losses: Losses, steps: list[int], rival: float = math.inf, hope: float = FIRST_HOPE
    ) -> float:
        gain = LEAST_ROUGH_GAIN if self.is_rough else LEAST_GAIN
        return widen(losses, steps, self.allowed, rival, gain, hope)


def tip(scouted: Mapping[int, float], measured: float) -> int | None:
    """The largest power that is level with a scout's best, if that is well below `measured`."""
    least = min((loss for loss in scouted.values() if not math.isnan(loss)), default=math.inf)
    if not least < CLEAR_LEAD * measured:
        return None
    return max(step for step, loss in scouted.items() if loss <= FLAT * least)
