"""Each node's noise variance."""

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.spec import Noise, NoisyNodes
from ratebench.diffusion.streams import Purpose, generator
from ratebench.errors import InputError, suggest


def node_variances(noise: Noise, network: Network, topology: str, seed: int) -> np.ndarray:
    size = f"topology '{topology}' has {network.nodes} nodes"
    if isinstance(noise.variances, list) and len(noise.variances) != network.nodes:
        remedy = "give one number, or one per node"
        raise InputError(f"has {len(noise.variances)} values but {size}; {remedy}", ("variances",))
    variances = np.ones(network.nodes) * noise.variances
    if noise.noisy is not None:
        if (noise.noisy.count or 0) > network.nodes:
            raise InputError(f"is {noise.noisy.count} but {size}", ("noisy", "count"))
        variances[_noisy_nodes(noise.noisy, network, topology, seed)] = noise.noisy.variance
    return variances


def _noisy_nodes(noisy: NoisyNodes, network: Network, topology: str, seed: int) -> list[int]:
    if noisy.nodes is None:
        count = noisy.count or 0
        if noisy.fraction:
            count = max(1, int(noisy.fraction * network.nodes + 0.5))
        return generator(seed, Purpose.NOISY_NODES).permutation(network.nodes)[:count].tolist()
    for name in noisy.nodes:
        if name not in network.names:
            examples = f"its nodes have names such as {', '.join(network.names[:50])}"
            nearest = suggest(name, network.names)
            remedy = nearest if nearest.endswith("?") else examples
            problem = f"topology '{topology}' has no node '{name}'; {remedy}"
            raise InputError(problem, ("noisy", "nodes"))
    return [network.names.index(name) for name in noisy.nodes]
