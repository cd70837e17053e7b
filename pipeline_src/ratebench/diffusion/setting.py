"""One point of a study's grid, with everything resolved but the seed."""

from dataclasses import dataclass

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.spec import Links
from ratebench.diffusion.strategy import Strategy

CHECKPOINTS_PER_DECADE = 10
ALL_NODE_CURVES_UP_TO = 32


@dataclass(frozen=True, eq=False)
class Combination:
    weights: np.ndarray
    """a_lk, beside the network's `senders`."""
    influence: np.ndarray | None
    """p, each node's share in what the network learns; None if nodes do not cooperate."""


@dataclass(frozen=True, eq=False)
class Setting:
    name: str
    problem: Problem
    strategy: Strategy
    network: Network
    """Has no links for the strategies that use none."""
    rule: str
    """The name of the weight rule."""
    variances: np.ndarray
    faults: Links
    iterations: int

    @property
    def pushes(self) -> bool:
        """Whether senders split what they hold, so that rows of A sum to one."""
        return self.rule == "push_sum"

    @property
    def is_reliable(self) -> bool:
        return self.faults == Links()


def checkpoints(iterations: int) -> np.ndarray:
    """Log-spaced iterations, with every power of ten and the last."""
    powers = np.arange(len(str(iterations)) * CHECKPOINTS_PER_DECADE) / CHECKPOINTS_PER_DECADE
    spaced = np.rint(10.0**powers).astype(int)
    return np.union1d(spaced[spaced < iterations], [iterations])


def node_checkpoints(nodes: int) -> slice:
    """The checkpoints at which each node's own risk is kept."""
    return slice(None) if nodes <= ALL_NODE_CURVES_UP_TO else slice(-1, None)
