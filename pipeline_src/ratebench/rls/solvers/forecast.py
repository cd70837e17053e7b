"""Forecast cg's cost from how fast the preconditioner's remainder falls, and plan its rank by that.

With a remainder of trace τ at rank r, the preconditioned matrix has a condition number of about
κ = 1 + SPREAD·τ/(αr), and each iteration divides the residual by (√κ + 1)/(√κ − 1).
The trace at higher ranks is taken to fall as a power of the rank.
"""

import math
from dataclasses import dataclass

import numpy as np

from ratebench.kernels.symmetric import READ_COST
from ratebench.rls.solvers.low_rank import History

SPREAD = 2.3
"""The remainder's largest eigenvalue over τ/r, as measured on Gaussian kernels."""
STEEPENING = 1.25
"""The power grows with the rank, so the last one measured is raised by this factor."""
STEEPEST = 4.0
"""The power that is hoped for until there are two rounds to measure it from."""
ROUND = 128, 1024
"""The narrowest and the widest round. Each waits on the scheduler, so they are few and wide."""
ITERATION_COST = 8e8
"""The flops that could be done while one iteration's graph is made and run."""
DIAGONAL = 0.5
"""If more of the trace remains, K is nearly diagonal, and converges faster than forecast."""


@dataclass(frozen=True)
class Forecast:
    """The plan for the preconditioner's rank, with all costs in double-precision flops."""

    n: int
    alpha: float
    tol: float
    product_cost: float
    flop_cost: float
    """The cost of one flop in the preconditioner's precision."""
    rank: int
    """The highest rank to plan for."""
    adapts: bool
    """Whether to stop below that rank when more columns would cost more than they save."""
    rival_cost: float

    def iteration_cost(self, rank: np.ndarray | int) -> np.ndarray | float:
        return ITERATION_COST + self.product_cost + READ_COST * self.n * rank

    def building_cost(self, rank: np.ndarray | int) -> np.ndarray | float:
        """n·rank² flops for the factor, and as many for its Gram matrix."""
        return self.flop_cost * 2 * self.n * rank**2

    def __call__(self, history: History) -> tuple[int, int]:
        """The next round: its candidates, and the most pivots among them."""
        rank, trace = history[-1]
        # Once the remainder's trace is below α, the condition number is below 2.
        if trace <= self.alpha or self.loses(history):
            return 0, 0
        room = min(int(np.clip(max(self.n // 20, rank), *ROUND)), self.rank - rank)
        if self.adapts and rank:
            wanted = self._best(history)[0] - rank
            room = min(room, wanted) if wanted > max(rank / 8, ROUND[0] / 4) else 0
        return room + math.ceil(room / 8), room

    def loses(self, history: History) -> bool:
        """Whether the rival would end sooner, even if it started now."""
        if len(history) < 2 or history[-1][1] > DIAGONAL * history[0][1]:
            return False
        return self._best(history)[1] > self.rival_cost

    def _best(self, history: History) -> tuple[int, float]:
        """The rank at which the rest of the fit costs least, and that cost."""
        (earlier_rank, earlier_trace), (rank, trace) = history[-2:]
        power = STEEPEST
        if earlier_rank and trace:
            power = STEEPENING * math.log(earlier_trace / trace) / math.log(rank / earlier_rank)
        ranks = np.arange(rank, max(self.rank, rank) + 1)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            excess = SPREAD * trace * (rank / ranks) ** power / (self.alpha * ranks)
            gains = 2 * np.arcsinh(1 / np.sqrt(excess))  # ln((√κ + 1)/(√κ − 1))
            iterations = 1 + math.log(2 / self.tol) / gains
        building = self.building_cost(ranks) - self.building_cost(rank) / 2
        costs = np.nan_to_num(building + iterations * self.iteration_cost(ranks), nan=np.inf)
        last_least = len(costs) - 1 - int(np.argmin(costs[::-1]))
        return int(ranks[last_least]), float(costs[last_least])
