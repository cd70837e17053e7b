"""The arrays of the compiled recursion."""

from typing import NamedTuple

import numpy as np

SCRATCH_BLOCKS = 7
"""The number of `Moments.blocks`."""


class Moments(NamedTuple):
    """The recursion's state. Axes of modes, and of nodes in square blocks, fill whole vectors."""

    mean: np.ndarray
    """The registers' means, (registers + 1) × nodes × modes; the extra register is scratch."""
    covariance: np.ndarray
    """The covariances, groups × registers × registers × nodes × nodes, summed within each group."""
    mass: np.ndarray
    """2 × nodes × 1 vector: push-sum's weights, and scratch."""
    noise: np.ndarray
    """groups × nodes: scratch for this iteration's gradient variance."""
    factors: np.ndarray
    """nodes: scratch for a diagonal map."""
    blocks: np.ndarray
    """Square blocks of scratch, where anything but the gradient is random."""


class Mixing(NamedTuple):
    starts: np.ndarray
    senders: np.ndarray
    weights: np.ndarray
    """phases × entries: the mean of A."""
    influence: np.ndarray
    message_noise: np.ndarray
    """phases × nodes: the variance that one exchange adds to each coordinate."""
    laplacian: np.ndarray
    """phases × entries: A − I with every link up."""
    link_covariance: np.ndarray


class Curvature(NamedTuple):
    slopes: np.ndarray
    """nodes × modes: the diagonal of each node's Hessian."""
    optimum: np.ndarray
    node_hessians: np.ndarray
    """nodes × modes × modes, for the mean; empty where the Hessians are diagonal."""
    node_gradients: np.ndarray
    slopes_differ: bool
    group_starts: np.ndarray
    """Modes group_starts[g]:group_starts[g + 1] share their slopes."""
    noise: np.ndarray
    """groups × nodes: the gradient variance that does not depend on the state."""
    fourth_moments: np.ndarray
    """The arrays of `FourthMoments`, (truth, power, own) × nodes × modes, or empty."""
