"""Combination weights from a rule."""

import numpy as np

from ratebench.diffusion.network import Network
from ratebench.diffusion.problems.base import Linearisation, Problem
from ratebench.diffusion.setting import LAPLACIAN_RULE, Combination, Setting
from ratebench.diffusion.theory.asymptotic import optimal_influence, response
from ratebench.diffusion.weights.spectrum import perron_vector

NEED_NOISE_LEVELS = ("optimal", "hastings", "hastings_approximate", "adaptive", "tuned")
MAX_TUNED_NODES = 200
MAX_TUNED_HISTORY = 100_000_000
"""The limit on nodes² × iterations, which bounds what tuning keeps in memory."""
STARTING_RULES = ("hastings", "metropolis")
"""The rules that `tuned` weights start from, and must beat."""


def combination_by_rule(setting: Setting) -> Combination:
    """The weights of the setting's rule: for `adaptive` its limit, and for `tuned` Hastings's."""
    network = setting.network
    even = np.full(network.nodes, 1 / network.nodes)
    influence = _noise_aware_influence(setting) if setting.rule in NEED_NOISE_LEVELS else even
    if (method := setting.strategy.method).has_rounds:  # a server weights clients by their rows
        influence = setting.problem.shares / network.nodes
    if not method.uses_links:
        return Combination(np.ones(network.nodes), influence if method.cooperates else None)
    if setting.pushes:
        return Combination(1 / np.bincount(network.senders)[network.senders], even)
    if setting.rule == LAPLACIAN_RULE:
        weights = np.full(len(network.senders), 1 / network.sizes.max())
        weights[network.starts[:-1]] += 1 - network.column_sums(weights)
        return Combination(weights, even)
    if setting.rule == "uniform":
        weights = 1 / network.sizes[network.receivers]
        if network.directed:
            return Combination(weights, perron_vector(network, weights))
        return Combination(weights, network.sizes / network.sizes.sum())
    return Combination(hastings(network, influence), influence)


def hastings(network: Network, influence: np.ndarray) -> np.ndarray:
    """Equation (28): a_lk = min(pₗ/|Nₗ|, pₖ/|Nₖ|) / pₖ. A uniform p gives the Metropolis rule."""
    share = influence / network.sizes
    weights = np.minimum(share[network.senders], share[network.receivers])
    weights /= influence[network.receivers]
    own = network.starts[:-1]
    weights[own] = 0
    weights[own] = 1 - network.column_sums(weights)
    return weights


def silent_nodes(rule: str, problem: Problem, variances: np.ndarray) -> np.ndarray:
    """The nodes whose noise the rule would find to be zero, unless that of all is."""
    if variances.all():
        return np.empty(0, int)
    levels = _powers(rule, problem.linearisation, variances)
    return np.flatnonzero((levels == 0) & levels.any())


def _powers(rule: str, near: Linearisation, variances: np.ndarray) -> np.ndarray:
    """Each node's noise power Tr Rₖ. Adaptive weights measure the gradient's mean too."""
    levels = near.noise(variances).sum(axis=1)
    if rule == "adaptive" and near.node_gradients is not None:
        return levels + (near.node_gradients**2).sum(axis=1)
    return levels


def _noise_aware_influence(setting: Setting) -> np.ndarray:
    """Equation (24), with L from (25), or from each node's own asymptotic risk, which is (23)."""
    near, strategy = setting.linearisation, setting.strategy
    levels = _powers(setting.rule, near, setting.variances)
    if setting.rule not in ("adaptive", "hastings_approximate"):
        horizon = np.array([max(setting.iterations, 2)])
        per_mode = response(strategy.schedule, near.eigenvalues, horizon, strategy.average_from)[0]
        levels = near.noise(setting.variances) @ per_mode if np.isfinite(per_mode).all() else levels
    return optimal_influence(levels) if levels.all() else np.full(len(levels), 1 / len(levels))
