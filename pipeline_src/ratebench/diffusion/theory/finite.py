"""The finite-time theory: the learning curve of the linearised recursion, network included."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ratebench.diffusion.problems.base import Linearisation
from ratebench.diffusion.program import TRACED_STEPS
from ratebench.diffusion.setting import Combination, Setting, checkpoints
from ratebench.diffusion.simd.lanes import LANES, aligned_zeros, writable
from ratebench.diffusion.theory import recursion
from ratebench.diffusion.theory.modal import ModalCovariance, symmetric_form

MAX_NODES = 500
MAX_WORK = 1e11
"""The limit on `work`: about half a minute."""
MAX_COVARIANCE_ENTRIES = 250_000_000


@dataclass(frozen=True)
class Curves:
    """One value per checkpoint."""

    node_risk: np.ndarray
    """checkpoints × nodes"""
    msd: np.ndarray
    mean_risk: np.ndarray
    """The part of the risk that is not noise: what is left of the start, and any bias."""
    centroid_risk: np.ndarray
    """The risk of Σ pₖwₖ, which a network that mixed at once would have."""

    @property
    def risk(self) -> np.ndarray:
        return self.node_risk.mean(axis=1)


def mode_groups(eigenvalues: np.ndarray) -> list[slice]:
    """Runs of equal eigenvalues, given in ascending order."""
    jumps = np.flatnonzero(np.diff(eigenvalues) > 1e-10 * eigenvalues[1:]) + 1
    return [slice(*ends) for ends in pairwise([0, *jumps.tolist(), len(eigenvalues)])]


def work(setting: Setting) -> float:
    """iterations × distinct eigenvalues × state variables² × nodes × (nodes + directed links)"""
    near, network = setting.problem.linearisation, setting.network
    blocks = len(mode_groups(near.eigenvalues)) * setting.strategy.variables**2
    hessians = 0 if near.node_hessians is None else near.node_hessians.size
    return float(setting.iterations) * (blocks * network.nodes * len(network.senders) + hessians)


def obstacle(setting: Setting) -> str:
    """Why there is no finite-time prediction for this setting, if there is none."""
    near, nodes = setting.problem.linearisation, setting.network.nodes
    if not setting.strategy.is_linear:
        return "the method is not in the linear form"
    if not setting.is_reliable:
        return "it assumes reliable links"
    if nodes > MAX_NODES:
        return f"it is computed for up to {MAX_NODES} nodes"
    entries = len(mode_groups(near.eigenvalues)) * (setting.strategy.variables * nodes) ** 2
    if work(setting) > MAX_WORK or entries > MAX_COVARIANCE_ENTRIES:
        return "so many nodes, links, distinct eigenvalues and iterations pass its work limit"
    if near.node_gradients is not None and near.node_hessians is None:
        return "the nodes' Hessians are too large to keep"
    return ""


@np.errstate(over="ignore", invalid="ignore")
def finite_time(setting: Setting, combination: Combination) -> Curves:
    near, network = setting.problem.linearisation, setting.network
    nodes, groups = network.nodes, mode_groups(near.eigenvalues)
    registers = setting.strategy.program(0, 1).registers
    curvature, modal = _curvature(near, setting.variances, groups), None
    if (form := symmetric_form(setting, combination)) is not None:
        distinct = near.eigenvalues[curvature.group_starts[:-1]]
        modal = ModalCovariance(form, combination, registers, distinct, curvature.noise)
    blocks = (0 if modal else len(groups), registers, registers)
    moments = recursion.Moments(
        mean=aligned_zeros(registers + 1, nodes, _whole_vectors(len(near.eigenvalues))),
        covariance=aligned_zeros(*blocks, _whole_vectors(nodes), _whole_vectors(nodes)),
        mass=np.ones((2, nodes, LANES)),
        noise=np.zeros((len(groups), nodes)),
    )
    influence = np.zeros(nodes) if combination.influence is None else combination.influence
    mixing = recursion.Mixing(
        *map(writable, (network.starts, network.senders, combination.weights, influence))
    )
    rows = []
    for done, checkpoint in pairwise([0, *checkpoints(setting.iterations).tolist()]):
        for start in range(done, checkpoint, TRACED_STEPS):
            program = setting.strategy.program(start, min(start + TRACED_STEPS, checkpoint))
            tables = program.operations, program.coefficients, program.live
            recursion.advance(*tables, moments, mixing, curvature)
            if modal:
                modal.advance(program)
        errors = moments.mean[0, :, : len(near.optimum)] - near.optimum
        covariance = modal.of_estimates() if modal else moments.covariance[:, 0, 0, :nodes, :nodes]
        rows.append(_measure(errors, covariance, near.eigenvalues, groups, combination.influence))
    return Curves(*map(np.array, zip(*rows, strict=True)))


def _measure(
    errors: np.ndarray,
    covariance: np.ndarray,
    eigenvalues: np.ndarray,
    groups: list[slice],
    influence: np.ndarray | None,
) -> tuple[np.ndarray, float, float, float]:
    """Node k's risk is Σ λ·(Pₖₖ + mean error²)/2."""
    distinct = eigenvalues[[group.start for group in groups]]
    variances = np.einsum("gkk->kg", covariance)
    mean_risk = errors**2 @ eigenvalues / 2
    node_risk = mean_risk + variances @ distinct / 2
    msd = ((errors**2).sum() + variances.sum()) / len(errors)
    centroid = node_risk.mean()
    if influence is not None:
        spread = covariance @ influence @ influence
        centroid = ((influence @ errors) ** 2 @ eigenvalues + spread @ distinct) / 2
    return node_risk, msd, mean_risk.mean(), centroid


def _curvature(
    near: Linearisation, variances: np.ndarray, groups: list[slice]
) -> recursion.Curvature:
    fourth, starts = near.fourth_moments, np.array([group.start for group in groups])
    noise = near.noise(variances) if fourth is None else variances[:, None] * near.added_noise
    return recursion.Curvature(
        eigenvalues=_padded(near.eigenvalues, 1),
        optimum=_padded(near.optimum, 1),
        node_hessians=_padded(near.node_hessians, 3),
        node_gradients=_padded(near.node_gradients, 2),
        group_starts=np.append(starts, len(near.eigenvalues)),
        noise=np.add.reduceat(noise, starts, axis=1).T.copy(),
        fourth_moments=_padded(
            np.array([fourth.truth, fourth.power, fourth.own]) if fourth else None, 2
        ),
    )


def _whole_vectors(count: int) -> int:
    return -(-count // LANES) * LANES


def _padded(array: np.ndarray | None, dimensions: int) -> np.ndarray:
    if array is None:
        return np.zeros((0,) * dimensions)
    padded = aligned_zeros(*array.shape[:-1], _whole_vectors(array.shape[-1]))
    padded[..., : array.shape[-1]] = array
    return padded
