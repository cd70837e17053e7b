"""The linearised risk at the horizon as a function of the weights, with its gradient.

With T = Aᵀ, the error of ATC, CTA or consensus along one mode obeys eᵢ = Bᵢeᵢ₋₁ + Cᵢ(b + vᵢ), where
Bᵢ = αᵢI + βᵢT and Cᵢ = γᵢI + δᵢT. Here v is noise of covariance R, and b holds the nodes' mean
gradients at the optimum. With m and P the mean and covariance of e, the objective is
Σ λ·(‖m‖² + Tr P) at the horizon. The gradient of Tr P comes from the adjoint Λᵢ₋₁ = BᵢᵀΛᵢBᵢ: it is
2·Σᵢ Λᵢ(βᵢBᵢPᵢ₋₁ + δᵢCᵢR). Links that fail and nodes that sleep enter by their means.
"""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from ratebench.diffusion.setting import Setting
from ratebench.diffusion.theory.chance import chances
from ratebench.diffusion.theory.finite import mode_groups
from ratebench.simd.arrays import writable
from ratebench.simd.lanes import reordering

_FORGOTTEN = 1e-9


class Objective:
    """Takes weights beside `senders`, and gives the risk and its gradient."""

    def __init__(self, setting: Setting) -> None:
        near, self._network, self._modes = setting.linearisation, setting.network, []
        noise = near.noise(setting.variances)
        pulls = np.zeros_like(noise) if near.node_gradients is None else near.node_gradients
        # The terms carry the root of the chance of being awake, and a mean needs all of it.
        pulls = np.sqrt(chances(setting).node) * pulls
        for group in mode_groups(near):
            eigenvalue, variances = near.eigenvalues[group.start], noise[:, group].sum(axis=1)
            terms, initial = _terms(setting, eigenvalue), (near.optimum[group] ** 2).sum()
            power = variances.mean() + (pulls[:, group] ** 2).sum(axis=1).mean()
            skipped = _forgotten_steps(terms, initial, power)
            # A rotation of the group's modes changes no norm, and leaves at most nodes + 1 of them.
            drive = np.column_stack([-near.optimum[group] * (not skipped), pulls[:, group].T])
            drive = np.linalg.qr(drive).R.T
            drive = drive[:, : 1 if near.node_gradients is None else None]
            scale = eigenvalue / (2 * setting.network.nodes)
            self._modes.append((scale, terms[skipped:], variances, np.ascontiguousarray(drive)))

    def __call__(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        entries = writable(self._network.receivers), writable(self._network.senders), weights
        risk, gradient = 0.0, np.zeros_like(weights)
        for scale, terms, variances, drive in self._modes:
            trace, slope = _trace_and_gradient(entries, terms, variances)
            square, pull = _bias_and_gradient(entries, terms, drive[0], drive[1:])
            risk, gradient = risk + scale * (trace + square), gradient + scale * (slope + pull)
        return risk, gradient


def _terms(setting: Setting, eigenvalue: float) -> np.ndarray:
    """iterations × (α, β, γ, δ), read off the method's own step with T = 0 and T = 1."""
    iterations = np.arange(1, setting.iterations + 1)
    strategy, chance = replace(setting.strategy, average_from=None, momentum=0.0), chances(setting)
    strategy = strategy.with_mu(strategy.schedule.mu / (1 - setting.strategy.momentum))

    def respond(error: float, noise: float, mixing: float) -> np.ndarray:
        net = SimpleNamespace(
            iteration=iterations,
            mu=strategy.step_sizes(iterations),
            gradient=lambda at: chance.node * eigenvalue * at + np.sqrt(chance.node) * noise,
            combine=lambda value, when=True: (1 + when * chance.link * (mixing - 1)) * value,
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


Sparse = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A sparse matrix, as the rows, columns and values of its entries."""


def _trace_and_gradient(
    mixing: Sparse, terms: np.ndarray, variances: np.ndarray
) -> tuple[float, np.ndarray]:
    (rows, columns, weights), nodes = mixing, len(variances)
    mixed = np.zeros((nodes, nodes))
    mixed[columns, rows] = weights * variances[columns]  # R·Tᵀ
    moment, history = np.zeros((nodes, nodes)), np.empty((len(terms), nodes, nodes))
    scratch, gradient = np.empty((nodes, nodes)), np.zeros_like(weights)
    _forwards(mixing, terms, np.diag(variances), mixed, moment, history, scratch)
    _backwards((columns, rows, weights), terms, history, np.eye(nodes), scratch, gradient)
    return np.trace(moment), gradient


def _bias_and_gradient(
    mixing: Sparse, terms: np.ndarray, start: np.ndarray, pulls: np.ndarray
) -> tuple[float, np.ndarray]:
    """‖m‖² at the horizon, for m of nodes × modes that is `start` at every node at first."""
    (rows, columns, weights), mean = mixing, np.tile(start, (len(pulls), 1))
    sent, gradient = np.empty((len(terms), *mean.shape)), np.zeros_like(weights)
    _mean_forwards(mixing, terms, pulls, mean, sent)
    square = (mean**2).sum()
    _mean_backwards((columns, rows, weights), terms, sent, mean, np.empty_like(mean), gradient)
    return square, gradient


# Plain loops, because numba takes several times as long to compile expressions of arrays.


@reordering
def _apply(
    out: np.ndarray, a: float, x: np.ndarray, b: float, sparse: Sparse, y: np.ndarray
) -> None:
    """out ← a·x + b·sparse·y"""
    rows, columns, values = sparse
    for k in range(len(out)):
        for j in range(out.shape[1]):
            out[k, j] = a * x[k, j]
    for entry in range(len(values)):
        target, source, value = out[rows[entry]], y[columns[entry]], b * values[entry]
        for j in range(len(source)):
            target[j] += value * source[j]


@reordering
def _add_at_links(gradient: np.ndarray, transposed: Sparse, x: np.ndarray, y: np.ndarray) -> None:
    """gradient += 2·x·yᵀ, at the entries of T"""
    columns, rows, _ = transposed
    for entry in range(len(gradient)):
        left, right, total = x[rows[entry]], y[columns[entry]], 0.0
        for j in range(len(left)):
            total += left[j] * right[j]
        gradient[entry] += 2 * total


@reordering
def _forwards(
    mixing: Sparse,
    terms: np.ndarray,
    own: np.ndarray,
    mixed: np.ndarray,
    moment: np.ndarray,
    history: np.ndarray,
    half: np.ndarray,
) -> None:
    """P ← B·P·Bᵀ + C·R·Cᵀ, and history[i] ← β·P·Bᵀ + δ·R·Cᵀ, for the P before the step."""
    for i in range(len(terms)):
        alpha, beta, gamma, delta = terms[i, 0], terms[i, 1], terms[i, 2], terms[i, 3]
        _apply(half, alpha, moment, beta, mixing, moment)
        for k in range(len(own)):
            for j in range(len(own)):
                injected = gamma * own[k, j] + delta * mixed[k, j]
                history[i, k, j] = beta * half[j, k] + delta * injected
                moment[k, j] = alpha * half[j, k] + gamma * injected
        _apply(moment, 1.0, moment, 1.0, mixing, history[i])


@reordering
def _backwards(
    transposed: Sparse,
    terms: np.ndarray,
    history: np.ndarray,
    adjoint: np.ndarray,
    half: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """gradient += 2·Λ·history[i]ᵀ at the links, and then Λ ← Bᵀ·Λ·B."""
    for i in range(len(terms) - 1, -1, -1):
        _add_at_links(gradient, transposed, adjoint, history[i])
        _apply(half, terms[i, 0], adjoint, terms[i, 1], transposed, adjoint)
        for k in range(len(half)):
            for j in range(k):
                half[k, j], half[j, k] = half[j, k], half[k, j]
        _apply(adjoint, terms[i, 0], half, terms[i, 1], transposed, half)


@reordering
def _mean_forwards(
    mixing: Sparse, terms: np.ndarray, pulls: np.ndarray, mean: np.ndarray, sent: np.ndarray
) -> None:
    """sent[i] ← β·m + δ·b, and then m ← α·m + γ·b + T·sent[i]."""
    for i in range(len(terms)):
        for k in range(len(mean)):
            for j in range(mean.shape[1]):
                sent[i, k, j] = terms[i, 1] * mean[k, j] + terms[i, 3] * pulls[k, j]
                mean[k, j] = terms[i, 0] * mean[k, j] + terms[i, 2] * pulls[k, j]
        _apply(mean, 1.0, mean, 1.0, mixing, sent[i])


@reordering
def _mean_backwards(
    transposed: Sparse,
    terms: np.ndarray,
    sent: np.ndarray,
    adjoint: np.ndarray,
    spare: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """From the final m as the adjoint a: gradient += 2·a·sent[i]ᵀ at the links, and a ← Bᵀ·a."""
    for i in range(len(terms) - 1, -1, -1):
        _add_at_links(gradient, transposed, adjoint, sent[i])
        _apply(spare, terms[i, 0], adjoint, terms[i, 1], transposed, adjoint)
        adjoint, spare = spare, adjoint
