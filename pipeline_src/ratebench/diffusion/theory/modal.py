"""A shortcut for the covariance when the combination matrix is reversible, as every rule's is.

Then Aᵀ = VΣV⁻¹ with real Σ, and in the basis V a combination only scales entry (a, b) of the
covariance by σₐ or σ_b. Each pair of modes follows its own small recursion, whatever the number of
links. That recursion is linear in the noise, so it runs with unit noise and is scaled afterwards.
"""

import numpy as np

from ratebench.diffusion.program import AVERAGE, COMBINE, GRADIENT, SUM
from ratebench.diffusion.setting import Combination, Setting
from ratebench.diffusion.theory.recursion import sum_covariance
from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.lanes import kernel, load, store

_CHUNK = 32
"""Vectors of pairs that go through all iterations together, and so stay in the first cache."""


def symmetric_form(setting: Setting, combination: Combination) -> np.ndarray | None:
    """D^½·Aᵀ·D^−½ with D = diag(p), or None if the shortcut does not apply."""
    near, network = setting.linearisation, setting.network
    codes = set(setting.strategy.program(0, 1).codes)
    is_plain = codes <= {SUM, GRADIENT, COMBINE} or codes <= {SUM, GRADIENT, AVERAGE}
    if near.fourth_moments or network.changes or not (is_plain and setting.is_reliable):
        return None
    root = _root_influence(combination)
    if AVERAGE in codes:
        return np.outer(root, root)
    form = root[:, None] * setting.network.matrix(combination.weights).toarray().T / root
    return form if np.allclose(form, form.T, rtol=0, atol=1e-14) else None


class ModalCovariance:
    def __init__(
        self,
        form: np.ndarray,
        combination: Combination,
        registers: int,
        eigenvalues: np.ndarray,
        noise: np.ndarray,
    ) -> None:
        """`eigenvalues` are the Hessian's distinct ones, and `noise` is groups × nodes."""
        root, (spectrum, basis) = _root_influence(combination), np.linalg.eigh(form)
        spectrum[np.abs(spectrum - 1) < 1e-13] = 1.0  # its error would compound at every iteration
        self._eigenvalues, self._to_nodes = eigenvalues, basis / root[:, None]
        self._noise = (basis.T * (root**2 * noise)[:, None]) @ basis  # V⁻¹·R·V⁻ᵀ
        self._pairs = np.triu_indices(len(form))
        count = len(self._pairs[0])
        chunk = min(_CHUNK, -(-count // LANES)) * LANES
        chunks = -(-count // chunk)
        self._scales = aligned_zeros(2, chunks * chunk)
        self._scales[:, :count] = spectrum[np.array(self._pairs)]
        self._blocks = aligned_zeros(len(eigenvalues), chunks, registers, registers, chunk)

    def advance(self, operations: np.ndarray, coefficients: np.ndarray, live: np.ndarray) -> None:
        _advance(operations, coefficients, live, self._eigenvalues, self._scales, self._blocks)

    def of_estimates(self) -> np.ndarray:
        """The covariance of the nodes' estimates, groups × nodes × nodes."""
        rows, columns = self._pairs
        response = np.empty_like(self._noise)
        upper = self._blocks[:, :, 0, 0].reshape(len(response), -1)[:, : len(rows)]
        response[:, rows, columns] = response[:, columns, rows] = upper
        return self._to_nodes @ (response * self._noise) @ self._to_nodes.T


def _root_influence(combination: Combination) -> np.ndarray:
    influence = combination.influence
    return np.ones_like(combination.weights) if influence is None else np.sqrt(influence)


@kernel
def _advance(
    operations: np.ndarray,
    coefficients: np.ndarray,
    live: np.ndarray,
    eigenvalues: np.ndarray,
    scales: np.ndarray,
    blocks: np.ndarray,
) -> None:
    groups, chunks, registers = blocks.shape[:3]
    size = blocks.shape[4] // LANES
    row = registers * size
    for piece in range(groups * chunks):
        first, left = piece * registers * row, piece % chunks * size
        right, eigenvalue = left + chunks * size, eigenvalues[piece // chunks]
        for step in range(len(coefficients)):
            for index in range(len(operations)):
                code, t, s = operations[index, 0], operations[index, 1], operations[index, 2]
                a, b = coefficients[step, index, 0], coefficients[step, index, 1]
                tt, ss = first + t * (row + size), first + s * (row + size)
                operation, others = operations[index], live[index]
                if code == GRADIENT:
                    sum_covariance(blocks, first, size, size, operation, others, a * eigenvalue, b)
                    for j in range(size):
                        store(blocks, tt + j, load(blocks, tt + j) + a * a)
                elif code == SUM:
                    sum_covariance(blocks, first, size, size, operation, others, a, b)
                elif a == 0:  # a local step: the combination is skipped
                    sum_covariance(blocks, first, size, size, operation, others, 1.0, 0.0)
                else:
                    for j in range(size):
                        both = load(scales, left + j) * load(scales, right + j)
                        store(blocks, tt + j, both * load(blocks, ss + j))
                    for r in range(registers):
                        for j in range(size if others[r] else 0):
                            across, down = first + r * size + j, first + r * row + j
                            scaled = load(scales, left + j) * load(blocks, across + s * row)
                            store(blocks, across + t * row, scaled)
                            scaled = load(scales, right + j) * load(blocks, down + s * size)
                            store(blocks, down + t * size, scaled)
