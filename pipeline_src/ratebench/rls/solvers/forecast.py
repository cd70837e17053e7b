"""Forecast cg's cost from how fast the preconditioner's remainder falls, and plan its rank by that.

With a remainder of trace τ at rank r, the preconditioned matrix has a condition number of about
κ = 1 + SPREAD·τ/(λr), where λ is α plus the least eigenvalue of K. Each iteration divides the
residual by (√κ + 1)/(√κ − 1). The trace at higher ranks is taken to fall as a power of the rank.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ratebench.kernels.symmetric import READ_COST
from ratebench.rls.solvers.low_rank import EXPLAINED, History
from ratebench.rls.solvers.products import Price

SPREAD = 1.9
"""The remainder's largest eigenvalue over τ/r, as measured on Gaussian kernels."""
STEEPENING = 1.25
"""The power grows with the rank, so the last one measured is raised by this factor."""
STEEPEST = 4.0
"""The power that is hoped for until there are two rounds to measure it from."""
ROUND = 128, 1024
"""The narrowest and the widest round."""
ROUND_WAITS = 6
"""A round is wide enough when its work is so many times its wait."""
SINGLE_FLOP = 0.6
"""The cost of a flop of the factor in single precision."""
DIAGONAL = 0.5
"""If more of the trace remains, K is nearly diagonal, and converges faster than forecast."""


@dataclass(frozen=True)
class Forecast:
    """The plan for the preconditioner's rank, with all costs in double-precision flops."""

    n: int
    alpha: float
    roughness: float
    """The least eigenvalue of K, as a fraction of the remainder's mean diagonal entry."""
    gain: float
    """The factor by which the residual has to fall."""
    prices: Sequence[Price]
    round_cost: float
    """The cost of the wait for one graph, as of an iteration or of a round of the factor."""
    single: bool
    """Whether the factor is in single precision."""
    rank: int
    """The highest rank to plan for."""
    adapts: bool
    """Whether to stop below that rank when more columns would cost more than they save."""
    rival_cost: float

    def iteration_cost(self, rank: Any, price: Price) -> Any:
        """The cost at one rank, or at each of an array of ranks. F is read twice."""
        return self.round_cost + price.each + READ_COST * (2 - self.single) * self.n * rank

    def building_cost(self, rank: Any) -> Any:
        """n·rank² flops for the factor, and as many for its Gram matrix."""
        return (SINGLE_FLOP if self.single else 1) * 2 * self.n * rank**2

    def __call__(self, history: History) -> tuple[int, int]:
        """The next round: its candidates, and the most pivots among them."""
        rank, trace = history[-1]
        # Once the remainder's trace is below α, the condition number is below 2.
        if trace <= max(self.alpha, self._floor(history)) or self.loses(history):
            return 0, 0
        # Narrow rounds choose better pivots, but each has to be waited for.
        width = max(math.sqrt(ROUND_WAITS * self.round_cost / self.n), rank / 2)
        room = min(int(np.clip(min(width, max(self.n / 20, rank)), *ROUND)), self.rank - rank)
        if self.adapts and rank:
            wanted = self._best(history)[0] - rank
            room = min(room, wanted) if wanted > max(rank / 8, ROUND[0] / 4) else 0
        return room + math.ceil(room / 8), room

    def loses(self, history: History) -> bool:
        """Whether the rival would end sooner, even if it started now."""
        if len(history) < 2 or history[-1][1] > DIAGONAL * history[0][1]:
            return False
        return self._best(history)[1] > self.rival_cost

    def cheapest(self, history: History) -> Price:
        """The precision in which the iterations cost least, with the factor as it is."""
        rank, trace = history[-1]
        trace = max(trace, self._floor(history))
        return min(self.prices, key=lambda price: self._solving_cost(rank or 1, trace, price))

    def is_stopped(self, history: History) -> bool:
        """Whether the factor is as good as single precision can make it."""
        return history[-1][1] < self._floor(history)

    def needs_double(self, history: History) -> bool:
        """Whether single precision has stopped the factor, and one in double would repay itself."""
        if not self.is_stopped(history):
            return False
        rank, double = history[-1][0], replace(self, single=False)
        again = double.building_cost(1.25 * rank) + double._least_cost(rank, self.alpha)
        return bool(again < self._least_cost(rank, self._floor(history)))

    def _floor(self, history: History) -> float:
        """The trace that rounding hides."""
        return EXPLAINED[4] * history[0][1] * self.single

    def _best(self, history: History) -> tuple[int, float]:
        """The rank at which the rest of the fit costs least, and that cost."""
        (earlier_rank, earlier_trace), (rank, trace) = history[-2:]
        power = STEEPEST
        if earlier_rank and trace:
            power = STEEPENING * math.log(earlier_trace / trace) / math.log(rank / earlier_rank)
        ranks = np.arange(rank, max(self.rank, rank) + 1)
        building = self.building_cost(ranks) - self.building_cost(rank) / 2
        costs = building + self._least_cost(ranks, trace * (rank / ranks) ** power)
        last_least = len(costs) - 1 - int(np.argmin(costs[::-1]))
        return int(ranks[last_least]), float(costs[last_least])

    def _least_cost(self, rank: Any, trace: Any) -> Any:
        return np.min([self._solving_cost(rank, trace, price) for price in self.prices], axis=0)

    @np.errstate(divide="ignore", over="ignore", invalid="ignore")
    def _solving_cost(self, rank: Any, trace: Any, price: Price) -> Any:
        excess = np.divide(SPREAD * trace, (self.alpha + self.roughness * trace / self.n) * rank)
        rate = 2 * np.arcsinh(1 / np.sqrt(excess))  # ln((√κ + 1)/(√κ − 1))
        iterations = price.runs + math.log(2 * self.gain) / rate
        waits = 2 * price.runs * self.round_cost
        cost = price.once + waits + iterations * self.iteration_cost(rank, price)
        return np.nan_to_num(cost, nan=np.inf)
