"""A search on the whole finite-time theory, for what the adjoint's recursion leaves out."""

from dataclasses import replace

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory import finite

SMALLEST_WEIGHT = 1e-3
"""The least weight, which keeps the diagonal positive and the network connected, as (5) asks."""
BUDGET_SECONDS = 10.0
"""The search's time, by the theory's model of its cost, so no result depends on the machine."""
_LEAST_GRADIENTS, _MOST_GRADIENTS = 8, 40


def is_needed(setting: Setting) -> bool:
    near = setting.linearisation
    is_uneven = near.fourth_moments is not None and near.node_gradients is not None
    return bool(
        not setting.is_reliable or setting.problem.drift or setting.strategy.momentum or is_uneven
    )


def final_risk(setting: Setting, weights: np.ndarray) -> float:
    even = np.full(setting.network.nodes, 1 / setting.network.nodes)  # the risk does not use it
    risk = finite.finite_time(setting, Combination(weights, even)).risk[-1]
    return risk if 0 < risk < np.inf else np.inf


def refine(setting: Setting, weights: np.ndarray) -> np.ndarray:
    """L-BFGS-B with differences for a gradient, over as many factors as the budget allows."""
    from scipy.optimize import minimize

    network, budget = setting.network, int(BUDGET_SECONDS / finite.seconds(setting))
    setting = replace(setting, checkpoints=setting.round_ends[-1:])
    affordable = (g for g in _groupings(network) if (g.max() + 2) * _LEAST_GRADIENTS <= budget)
    if (groups := next(affordable, None)) is None:
        return weights

    def scaled(factors: np.ndarray) -> np.ndarray:
        free = network.normalised(weights * np.exp(factors)[groups])
        return network.normalised(free + SMALLEST_WEIGHT)

    count = groups.max() + 1
    found = minimize(
        lambda factors: np.log(min(final_risk(setting, scaled(factors)), 1e300)),
        np.zeros(count),
        method="L-BFGS-B",
        bounds=[(-7, 7)] * count,
        options={"maxfun": min(budget, _MOST_GRADIENTS * (count + 1)), "eps": 1e-5, "ftol": 1e-5},
    )
    return scaled(found.x)


def _groupings(network: Network) -> list[np.ndarray]:
    """Ways to give the entries factors, finest first: by entry, by sender, or by being diagonal."""
    is_own = network.senders == network.receivers
    return [np.arange(len(is_own)), 2 * network.senders + is_own, is_own.astype(int)]
