"""The engine's peers: logistic regression on a ring, with no risk evaluation and no theory."""

import numpy as np
from scipy.special import expit

REGULARIZATION = 5
STEP = {"mu": 10, "offset": 100}


def ring(nodes: int) -> np.ndarray:
    eye = np.eye(nodes)
    return (eye + np.roll(eye, 1, 0) + np.roll(eye, -1, 0)) / 3


def numpy_loop(nodes: int, dimension: int, seeds: int, iterations: int) -> np.ndarray:
    """One ATC cell as a careful researcher writes it, vectorised over seeds."""
    random, weights = np.random.default_rng(0), ring(nodes)
    truth, w = np.ones(dimension) / dimension, np.zeros((nodes, dimension, seeds))
    for i in range(1, iterations + 1):
        h = random.standard_normal(w.shape)
        h += np.where(random.random((nodes, 1, seeds)) < 0.5, 2.0, -2.0)
        y = random.random((nodes, seeds)) < expit(truth @ h)
        residual = expit(np.einsum("nms,nms->ns", h, w)) - y
        gradient = residual[:, None] * h + REGULARIZATION * w + random.standard_normal(w.shape)
        adapted = w - STEP["mu"] / (i + STEP["offset"]) * gradient
        w = (weights.T @ adapted.reshape(nodes, -1)).reshape(w.shape)
    return w


def tvopt_loop(nodes: int, dimension: int, iterations: int) -> np.ndarray:
    """One seed of tvopt's decentralized gradient method, fed the same kind of samples."""
    from tvopt import costs, distributed_solvers, networks, sets

    random, truth = np.random.default_rng(0), np.ones(dimension) / dimension

    class Streaming(costs.Cost):
        def __init__(self) -> None:
            super().__init__(sets.R(dimension))
            self.smooth = 1

        def gradient(self, w: np.ndarray) -> np.ndarray:
            h = random.standard_normal(dimension) + (2.0 if random.random() < 0.5 else -2.0)
            residual = expit(h @ w) - (random.random() < expit(h @ truth))
            return residual * h + REGULARIZATION * w + random.standard_normal(dimension)

    problem = {
        "f": costs.SeparableCost([Streaming() for _ in range(nodes)]),
        "network": networks.Network(networks.circle_graph(nodes)),
    }
    return distributed_solvers.dpgm(problem, step=0.01, num_iter=iterations)
