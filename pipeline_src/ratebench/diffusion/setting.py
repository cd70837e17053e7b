"""One point of a study's grid, with everything resolved but the seed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.problems.base import Linearisation, Problem
from ratebench.diffusion.spec import Links
from ratebench.diffusion.strategy import Strategy

CHECKPOINTS_PER_DECADE = 10
ALL_NODE_CURVES_UP_TO = 32
FORGETTING = 32
"""Adaptive weights track ‖g‖² with gain 32/(i + 31). Iteration j then counts (j/i)³¹ times as much
as iteration i, which forgets an early overshoot, and the estimate still converges."""
PUSH_RULE = "push_sum"
"""The weights by which a sender splits what it holds evenly."""
LAPLACIAN_RULE = "laplacian"
"""One weight for all links: A = I − L / max |Nₖ|, with L the graph's Laplacian."""


@dataclass(frozen=True, eq=False)
class Combination:
    weights: np.ndarray
    """The weights a_lk, beside the network's `senders`."""
    influence: np.ndarray | None
    """p, each node's share in what the network learns; None if nodes do not cooperate."""
    phases: np.ndarray | None = None
    """phases × entries, on a graph that changes; `weights` is then the mean over time. For random
    matchings its one row has the weight that each link gets while it is drawn."""

    @property
    def by_phase(self) -> np.ndarray:
        return self.weights[None] if self.phases is None else self.phases


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    problem: Problem
    strategy: Strategy
    network: Network
    """The links that the strategy uses, which are none if nodes work alone or have a centre."""
    rule: str
    """The name of the weight rule."""
    variances: np.ndarray
    faults: Links
    checkpoints: np.ndarray
    """The iterations that the tables report, in ascending order."""
    stride: float = 1.0
    """The iterations in one unit of the study's length: one, or in a study of rounds a round's."""
    is_wide: bool = False
    """Whether the wide engine runs the setting, one seed at a time."""

    @property
    def iterations(self) -> int:
        return int(self.checkpoints[-1])

    @property
    def usual(self) -> np.ndarray:
        """The log-spaced checkpoints, on which fits and judgements rest."""
        return np.rint(checkpoints(round(self.iterations / self.stride)) * self.stride).astype(int)

    @cached_property
    def round_ends(self) -> np.ndarray:
        """For each checkpoint, the end of the last round up to it; itself if none has ended."""
        ends = self.strategy.round_ends(self.checkpoints)
        return np.where(ends > 0, ends, self.checkpoints)

    @cached_property
    def compared(self) -> np.ndarray:
        """The ends of rounds, at which methods are compared; with none, the checkpoints."""
        ends = self.strategy.round_ends(self.checkpoints)
        return np.unique(ends[ends > 0]) if ends.any() else self.checkpoints

    @cached_property
    def measured(self) -> np.ndarray:
        """The iterations at which the simulation and the theory are recorded."""
        return np.union1d(self.checkpoints, self.round_ends)

    def rows_of(self, iterations: np.ndarray) -> np.ndarray:
        """The places of these iterations in `measured`."""
        return np.searchsorted(self.measured, iterations)

    @property
    def shares(self) -> np.ndarray:
        """The factor on each node's gradient."""
        is_scaled = self.strategy.method.scales_gradients
        return self.problem.shares if is_scaled else np.ones(self.problem.nodes)

    @property
    def linearisation(self) -> Linearisation:
        """The linearisation of the nodes' risks, each times its factor in `shares`."""
        problem, is_scaled = self.problem, self.strategy.method.scales_gradients
        return problem.linearisation if is_scaled else problem.unshared_linearisation

    @property
    def clients(self) -> int:
        return self.strategy.clients or self.network.nodes

    @property
    def late_clients(self) -> int:
        """The number of stragglers in each round."""
        return self.clients - round(self.clients * (1 - self.strategy.stragglers))

    @property
    def dropped_clients(self) -> int:
        return 0 if self.strategy.method.keeps_partial_work else self.late_clients

    @property
    def absence(self) -> float:
        """The probability that a server's client misses a round, asleep or with its link down."""
        return 1 - self.faults.presence if self.strategy.method.has_rounds else 0.0

    @property
    def link_faults(self) -> Links:
        """The faults that are drawn at each iteration. Those of a server are its `absence`."""
        return Links() if self.strategy.method.has_rounds else self.faults

    @property
    def has_changing_weights(self) -> bool:
        """Whether each iteration draws or adapts its weights."""
        return self.rule == "adaptive" or self.network.matched or not self.link_faults.are_reliable

    @property
    def pushes(self) -> bool:
        """Whether senders split what they hold, so that rows of A sum to one."""
        return self.rule == PUSH_RULE

    @property
    def draws_unequal_clients(self) -> bool:
        """Whether a client's weight in a round depends, by over 5%, on who is drawn with it."""
        is_partial = self.clients - self.dropped_clients < self.network.nodes or self.absence > 0
        return is_partial and bool(np.ptp(self.problem.shares) > 0.05)

    @property
    def is_reliable(self) -> bool:
        return self.faults.are_reliable


def checkpoints(iterations: int) -> np.ndarray:
    """Log-spaced iterations, with every power of ten and the last."""
    powers = np.arange(len(str(iterations)) * CHECKPOINTS_PER_DECADE) / CHECKPOINTS_PER_DECADE
    spaced = np.rint(10.0**powers).astype(int)
    return np.union1d(spaced[spaced < iterations], [iterations])


def node_checkpoints(nodes: int) -> slice:
    """The checkpoints at which each node's own risk is kept."""
    return slice(None) if nodes <= ALL_NODE_CURVES_UP_TO else slice(-1, None)
