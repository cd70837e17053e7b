"""One setting of each experiment as a careful researcher writes it, vectorised over seeds.

They evaluate no risk and no theory. Estimates are seeds × nodes × dimension.
"""

import numpy as np

from ratebench.benchmark.engine_peers import ring
from ratebench.diffusion.problems.tabular import TabularProblem

MU, REGULARIZATION = 0.01, 0.01


def _least_squares_gradient(
    random: np.random.Generator, w: np.ndarray, truths: np.ndarray
) -> np.ndarray:
    h = random.standard_normal(w.shape)
    residual = np.einsum("snm,snm->sn", h, w - truths) - random.standard_normal(w.shape[:2])
    return residual[..., None] * h


def choco(nodes: int, dimension: int, k: int, seeds: int, iterations: int) -> np.ndarray:
    random, laplacian = np.random.default_rng(0), ring(nodes) - np.eye(nodes)
    truths, (w, public) = np.ones(dimension) / dimension, np.zeros((2, seeds, nodes, dimension))
    for _ in range(iterations):
        w -= MU * _least_squares_gradient(random, w, truths)
        change = w - public
        size = np.abs(change)
        public += change * (size >= np.partition(size, -k, axis=2)[..., -k, None])
        w += 0.2 * laplacian @ public
    return w


def scaffold(
    nodes: int, dimension: int, clients: int, local_steps: int, seeds: int, iterations: int
) -> np.ndarray:
    """SCAFFOLD, in which only the clients of a round take steps."""
    random, rows = np.random.default_rng(0), np.arange(seeds)[:, None]
    truths, x = random.standard_normal((nodes, dimension)), np.zeros((seeds, 1, dimension))
    controls = np.zeros((seeds, nodes, dimension))
    for _ in range(iterations // local_steps):
        drawn = random.random((seeds, nodes)).argsort(axis=1)[:, :clients]
        correction = controls.mean(axis=1, keepdims=True) - controls[rows, drawn]
        y, theirs = x.repeat(clients, axis=1), truths[drawn]
        for _ in range(local_steps):
            y -= MU * (_least_squares_gradient(random, y, theirs) + correction)
        controls[rows, drawn] = (x - y) / (local_steps * MU) - correction
        x = y.mean(axis=1, keepdims=True)
    return x


def softmax(problem: TabularProblem, seeds: int, iterations: int) -> np.ndarray:
    """Softmax regression by ATC on a ring."""
    assert problem.batch
    random, weights, starts = np.random.default_rng(0), ring(problem.nodes), problem.row_starts
    classes = np.eye(problem.dimension // problem.width)[problem.labels.astype(int)]
    w = np.zeros((seeds, problem.nodes, problem.width, classes.shape[1]))
    for _ in range(iterations):
        size = seeds, problem.nodes, problem.batch
        rows = random.integers(starts[:-1, None], starts[1:, None], size)
        h = problem.features[rows]
        margins = h @ w
        odds = np.exp(margins - margins.max(axis=3, keepdims=True))
        residuals = odds / odds.sum(axis=3, keepdims=True) - classes[rows]
        w *= 1 - MU * REGULARIZATION
        w -= h.swapaxes(2, 3) @ (MU / problem.batch * residuals)
        w = (weights @ w.reshape(seeds, problem.nodes, -1)).reshape(w.shape)
    return w
