"""The Perron vector and the spectral gap of a combination matrix."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from ratebench.diffusion.network import Network

MAX_GAP_NODES = 1_000


def perron_vector(network: Network, weights: np.ndarray) -> np.ndarray:
    """p with Ap = p and 1ᵀp = 1, from the other equations with the first entry fixed."""
    if network.nodes == 1:
        return np.ones(1)
    system = (sparse.eye_array(network.nodes) - network.matrix(weights)).tocsc()
    rest = spsolve(system[1:, 1:], -system[1:, [0]].toarray())
    influence = np.append(1.0, rest)
    return influence / influence.sum()


def spectral_gap(network: Network, weights: np.ndarray) -> float:
    """One less the second largest modulus of A's eigenvalues; NaN above MAX_GAP_NODES."""
    if network.nodes > MAX_GAP_NODES:
        return np.nan
    moduli = np.sort(np.abs(np.linalg.eigvals(network.matrix(weights).toarray())))
    return 1 - moduli[-2] if network.nodes > 1 else 1.0
