"""Weights that minimise the finite-time prediction at the horizon.

With T = Aᵀ, the error of ATC, CTA or consensus along one mode obeys eᵢ = Bᵢeᵢ₋₁ + Cᵢvᵢ, where
Bᵢ = αᵢI + βᵢT and Cᵢ = γᵢI + δᵢT. The objective is Σ λ·Tr P at the horizon. Its gradient comes
from the adjoint Λᵢ₋₁ = BᵢᵀΛᵢBᵢ: it is 2·Σᵢ Λᵢ(βᵢBᵢPᵢ₋₁ + δᵢCᵢR).
"""

from dataclasses import replace
from types import SimpleNamespace

import numba
import numpy as np
from scipy.optimize import minimize

from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.simd.lanes import writable
from ratebench.diffusion.theory.finite import finite_time, mode_groups
from ratebench.diffusion.weights.rules import combination_by_rule
from ratebench.diffusion.weights.spectrum import perron_vector

MAX_NODES = 200
MAX_HISTORY = 100_000_000
"""The limit on nodes² × iterations, which bounds what the adjoint keeps."""
SMALLEST_WEIGHT = 1e-3
"""Keeps the diagonal positive and the network connected, as (5) asks, even after rounding."""
MAX_EVALUATIONS = 400
_FORGOTTEN = 1e-9


def tune(setting: Setting) -> Combination:
    """Start from Hastings, and keep it unless the full prediction is lower for the result."""
    network, start, objective = setting.network, combination_by_rule(setting), Objective(setting)

    def log_risk(free: np.ndarray) -> tuple[float, np.ndarray]:
        # Any positive numbers, scaled so that each column sums to one.
        sums = network.column_sums(free)[network.receivers]
        risk, gradient = objective(free / sums)
        if not 0 < risk < np.inf:
            return np.inf, np.zeros_like(free)
        along = network.column_sums(gradient * free / sums)[network.receivers]
        return np.log(risk), (gradient - along) / (sums * risk)

    free = minimize(
        log_risk,
        start.weights,
        jac=True,
        method="L-BFGS-B",
        bounds=[(SMALLEST_WEIGHT, 1.0)] * len(start.weights),
        options={"maxfun": MAX_EVALUATIONS, "maxcor": 30, "ftol": 1e-7},
    ).x
    weights = free / network.column_sums(free)[network.receivers]
    tuned = Combination(weights, perron_vector(network, weights))
    improved = finite_time(setting, tuned).risk[-1] < finite_time(setting, start).risk[-1]
    return tuned if improved else start


class Objective:
    """The linearised risk at the horizon, and its gradient, for weights beside `senders`."""

    def __init__(self, setting: Setting) -> None:
        near = setting.problem.linearisation
        noise, self._network, self._modes = near.noise(setting.variances), setting.network, []
        for group in mode_groups(near.eigenvalues):
            eigenvalue, variances = near.eigenvalues[group.start], noise[:, group].sum(axis=1)
            terms, initial = _terms(setting, eigenvalue), (near.optimum[group] ** 2).sum()
            skipped = _forgotten_steps(terms, initial, variances.mean())
            scale = eigenvalue / (2 * setting.network.nodes)
            self._modes.append((scale, terms[skipped:], 0.0 if skipped else initial, variances))

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        entries = writable(self._network.receivers), writable(self._network.senders), weights
        risk, gradient = 0.0, np.zeros_like(weights)
        for scale, terms, initial, variances in self._modes:
            trace, slope = _trace_and_gradient(*entries, terms, initial, variances)
            risk, gradient = risk + scale * trace, gradient + scale * slope
        return risk, gradient


def _terms(setting: Setting, eigenvalue: float) -> np.ndarray:
    """iterations × (α, β, γ, δ), read off the method's own step with T = 0 and T = 1."""
    iterations = np.arange(1, setting.iterations + 1)
    strategy = replace(setting.strategy, average_from=None)

    def respond(error: float, noise: float, mixing: float) -> np.ndarray:
        net = SimpleNamespace(
            iteration=iterations,
            mu=strategy.step_sizes(iterations),
            gradient=lambda at: eigenvalue * at + noise,
            combine=lambda value, when: np.where(when, mixing, 1.0) * value,
        )
        return strategy.step(net, error)[0]

    alpha, gamma = respond(1, 0, 0), respond(0, 1, 0)
    return np.column_stack([alpha, respond(1, 0, 1) - alpha, gamma, respond(0, 1, 1) - gamma])


def _forgotten_steps(terms: np.ndarray, initial: float, variance: float) -> int:
    """How many early iterations leave no trace at the horizon, even on a node alone."""
    with np.errstate(divide="ignore", invalid="ignore"):
        decay = np.log((terms[:, 0] + terms[:, 1]) ** 2 + 1e-300)
        remaining = np.append(np.cumsum(decay[::-1])[::-1], 0.0)
        injected = np.log(np.append(initial, variance * (terms[:, 2] + terms[:, 3]) ** 2))
        so_far = np.logaddexp.accumulate(injected + remaining)
    return max(int(np.searchsorted(so_far, so_far[-1] + np.log(_FORGOTTEN))) - 1, 0)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _add_product(
    out: np.ndarray, rows: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray
) -> np.ndarray:
    """out += sparse @ dense"""
    for entry in range(len(values)):
        target, source, value = out[rows[entry]], dense[columns[entry]], values[entry]
        for j in range(len(source)):
            target[j] += value * source[j]
    return out


@numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _trace_and_gradient(
    rows: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    terms: np.ndarray,
    initial: float,
    variances: np.ndarray,
) -> tuple[float, np.ndarray]:
    nodes = len(variances)
    own = np.diag(variances)
    mixed = _add_product(np.zeros_like(own), rows, columns, weights, own).T.copy()  # R·Tᵀ
    moment, history = np.full((nodes, nodes), initial), np.empty((len(terms), nodes, nodes))
    for i in range(len(terms)):
        alpha, beta, gamma, delta = terms[i]
        carried = _add_product(alpha * moment, rows, columns, beta * weights, moment).T.copy()
        injected = gamma * own + delta * mixed
        history[i] = beta * carried + delta * injected
        moment = _add_product(
            alpha * carried + gamma * injected, rows, columns, weights, history[i]
        )
    adjoint, gradient = np.eye(nodes), np.zeros_like(weights)
    for i in range(len(terms) - 1, -1, -1):
        for entry in range(len(weights)):
            left, right, total = adjoint[rows[entry]], history[i, columns[entry]], 0.0
            for j in range(nodes):
                total += left[j] * right[j]
            gradient[entry] += 2 * total
        alpha, scaled = terms[i, 0], terms[i, 1] * weights
        half = _add_product(alpha * adjoint, columns, rows, scaled, adjoint).T.copy()
        adjoint = _add_product(alpha * half, columns, rows, scaled, half)
    return np.trace(moment), gradient
