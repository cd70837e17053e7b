"""Values that a config gives node by node, such as the variances of the noise."""

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.spec import Noise, SomeNodes
from ratebench.diffusion.streams import Purpose, generator
from ratebench.errors import InputError, suggest, under_key


def node_variances(noise: Noise, network: Network, topology: str, seed: int) -> np.ndarray:
    with under_key("variances"):
        variances = per_node(noise.variances, network, topology)
    if noise.noisy is not None:
        with under_key("noisy"):
            noisy = chosen_nodes(noise.noisy, network, topology, seed, Purpose.NOISY_NODES)
        variances[noisy] = noise.noisy.variance
    return variances


def per_node(given: float | list[float], network: Network, topology: str) -> np.ndarray:
    if isinstance(given, list) and len(given) != network.nodes:
        size = f"topology '{topology}' has {network.nodes} nodes"
        raise InputError(f"has {len(given)} values but {size}; give one number, or one per node")
    return np.ones(network.nodes) * given


def chosen_nodes(
    some: SomeNodes, network: Network, topology: str, seed: int, purpose: Purpose
) -> list[int]:
    if some.nodes is not None:
        with under_key("nodes"):
            return [node_index(name, network, topology) for name in some.nodes]
    if (count := some.count or 0) > network.nodes:
        size = f"topology '{topology}' has {network.nodes} nodes"
        raise InputError(f"is {count} but {size}", ("count",))
    if some.fraction:
        count = max(1, int(some.fraction * network.nodes + 0.5))
    return generator(seed, purpose).permutation(network.nodes)[:count].tolist()


def node_index(name: str, network: Network, topology: str) -> int:
    if name not in network.positions_by_name:
        examples = f"its nodes have names such as {', '.join(network.names[:50])}"
        nearest = suggest(name, network.names)
        remedy = nearest if nearest.endswith("?") else examples
        raise InputError(f"topology '{topology}' has no node '{name}'; {remedy}")
    return network.positions_by_name[name]
