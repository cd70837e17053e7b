"""A user's combination matrix, checked against condition (5) and the graph."""

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.setting import Combination
from ratebench.diffusion.spec import WeightsFile
from ratebench.diffusion.weights.spectrum import perron_vector
from ratebench.errors import InputError

SUM_TOLERANCE = 1e-3
"""How far a column's sum may be from one, per neighbour: 0.333 stands for a third."""


def read_combination(file: WeightsFile, network: Network, symmetric: bool) -> Combination:
    from scipy.sparse.csgraph import connected_components

    from ratebench.data.matrices import read_matrix

    path, layout = file.path, file.model_dump(exclude={"path"})
    matrix = _in_node_order(*read_matrix(path, **layout), network)
    weights = matrix[network.senders, network.receivers]

    def refuse_any(entries: np.ndarray, problem: str) -> None:
        for row, column in np.argwhere(entries)[:1]:
            place = f"row {network.names[row]}, column {network.names[column]}"
            raise InputError(f"{path}: {place} holds {matrix[row, column]:g}, but {problem}")

    refuse_any(matrix < 0, "weights cannot be negative")
    refuse_any(matrix != network.matrix(weights).toarray(), "the graph has no such link")
    refuse_any(np.diag(np.diag(matrix) <= 0), "each node must give itself some weight")
    sums, slack = matrix.sum(axis=0), SUM_TOLERANCE * network.sizes
    for column in np.flatnonzero(np.abs(sums - 1) > slack)[:1]:
        transposed = (np.abs(matrix.sum(axis=1) - 1) <= slack).all()
        remedy = "its rows do, so transpose it" if transposed else "every column must"
        name = network.names[column]
        raise InputError(f"{path}: column {name} sums to {sums[column]:g}, not to one; {remedy}")
    if connected_components(matrix, connection="strong")[0] > 1:
        raise InputError(f"{path}: zero weights cut the network apart")
    if symmetric:
        refuse_any(np.abs(matrix - matrix.T) > 1e-12, "this method needs a symmetric matrix")
    # The diagonal takes up the rounding, which keeps a symmetric matrix symmetric.
    own = network.starts[:-1]
    weights[own] = np.maximum(weights[own] + 1 - sums, weights[own] / 2)
    weights = network.normalised(weights)
    return Combination(weights, perron_vector(network, weights))


def _in_node_order(matrix: np.ndarray, names: list | None, network: Network) -> np.ndarray:
    if len(matrix) != network.nodes:
        raise InputError(f"the matrix has {len(matrix)} rows and the graph {network.nodes} nodes")
    if names is None:
        return matrix
    position = {str(name): index for index, name in enumerate(names)}
    for name in network.names:
        if name not in position:
            raise InputError(f"the matrix names its rows, but none for the graph's node {name}")
    order = [position[name] for name in network.names]
    return matrix[np.ix_(order, order)]
