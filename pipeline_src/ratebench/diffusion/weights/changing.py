"""The weights that a changing graph brings."""

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.setting import PUSH_RULE, Combination

_SETTLED, _MOST_PERIODS = 1e-14, 10_000


def own_combination(network: Network, rule: str) -> Combination:
    """The rule, applied to each graph in turn: `metropolis`, `uniform` or PUSH_RULE."""
    even, own = np.full(network.nodes, 1 / network.nodes), network.starts[:-1]
    if network.phases is None:
        drawn = np.full(len(network.senders), 0.5)
        mean = drawn * network.match_chances[0]
        mean[own] += 1 - network.column_sums(mean)
        return Combination(mean, even, drawn[None])
    phases = np.array([_weights(network, present, rule) for present in network.phases])
    is_even = rule == PUSH_RULE or keeps_the_mean(network, phases)
    influence = even if is_even else _influence(network, phases)
    return Combination(phases.mean(axis=0), influence, phases)


def keeps_the_mean(network: Network, phases: np.ndarray) -> bool:
    """Whether the rows of each phase's matrix sum to one, as its columns do."""
    return network.matched or all(
        np.allclose(np.bincount(network.senders, weights), 1, rtol=0, atol=1e-12)
        for weights in phases
    )


def is_symmetric(network: Network, phases: np.ndarray) -> bool:
    """Whether each phase gives the two directions of every link the same weight."""
    matrices = (network.matrix(weights.astype(float)) for weights in phases)
    return all(abs(matrix - matrix.T).max() <= 1e-9 for matrix in matrices)


def metropolis_is_defined(network: Network) -> bool:
    """Whether each phase is two-way, or gets the uniform weights from the Metropolis rule."""
    return all(
        is_symmetric(network, present[None])
        or np.allclose(
            _weights(network, present, "metropolis"), _weights(network, present, "uniform")
        )
        for present in (() if network.phases is None else network.phases)
    )


def _weights(network: Network, present: np.ndarray, rule: str) -> np.ndarray:
    senders, receivers = network.senders, network.receivers
    if rule == PUSH_RULE:
        return present / np.bincount(senders, present)[senders]
    sizes = np.bincount(receivers, present)
    if rule == "uniform":
        return present / sizes[receivers]
    weights = present / np.maximum(sizes[senders], sizes[receivers])
    weights[network.starts[:-1]] += 1 - network.column_sums(weights)
    return weights


def _influence(network: Network, phases: np.ndarray) -> np.ndarray:
    """The mean over a period of pᵢ = Aᵢpᵢ₊₁, each node's share in what is learnt at iteration i."""
    matrices = [network.matrix(weights) for weights in phases[::-1]]
    shares = [np.full(network.nodes, 1 / network.nodes)]
    for _ in range(_MOST_PERIODS):
        shares = shares[-1:]
        for matrix in matrices:
            shares.append(matrix @ shares[-1])
        if np.abs(shares[-1] - shares[0]).max() < _SETTLED:
            break
    return np.mean(shares[1:], axis=0)
