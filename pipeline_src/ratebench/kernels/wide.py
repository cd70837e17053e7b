"""Euclidean kernels of rows with many features, from one matrix product.

‖x − z‖² = ‖x‖² + ‖z‖² − 2xᵀz has an error of about ε(‖x‖² + ‖z‖²). So the rows are centred first,
and a distance that is still small beside those norms is summed again from its differences.
"""

import numpy as np

from ratebench.kernels.radial import GAUSSIAN, apply_profile
from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import fma, inlined, kernel, load, splat, total

MAGNIFICATION = 16.0
"""The most by which cancellation may magnify the rounding of a distance, or of an exponent."""
_COINCIDENT = 1e-9
"""Below this fraction of the norms a distance is always summed, so that k(x, x) is exactly 1."""


def tile(left: np.ndarray, right: np.ndarray, kind: int, gamma: float) -> np.ndarray:
    """The (a, b) kernel between the rows of left (a, d) and right (b, d)."""
    size = len(left) * len(right)
    memory = np.empty(size + -size % LANES)
    memory[size:] = 0
    out = memory[:size].reshape(len(left), len(right))
    with np.errstate(over="ignore", invalid="ignore"):
        centre = right[:: len(right) // 32 + 1].mean(axis=0)
        z = right - centre
        x = z if left is right else left - centre  # NumPy then uses the product's symmetry.
        np.matmul(x, z.T, out=out)
        norms = np.vecdot(x, x), np.vecdot(z, z)
    _finish(memory, out, *norms, left, right, kind, gamma)
    return out


@kernel
def _finish(
    memory: np.ndarray,
    out: np.ndarray,
    left_norms: np.ndarray,
    right_norms: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    kind: int,
    gamma: float,
) -> None:
    """Turn the inner products in `out`, which is a view of `memory`, into entries."""
    # A Gaussian entry feels only the absolute error of its exponent.
    harmless = MAGNIFICATION / gamma if kind == GAUSSIAN else 0.0
    for i in range(len(left)):
        row, own, spoilt = out[i], left_norms[i], 0
        for j in range(len(row)):
            norms = own + right_norms[j]
            distance = norms - 2 * row[j]
            sound = distance > norms * (_COINCIDENT if norms < harmless else 1 / MAGNIFICATION)
            row[j] = distance if sound else -1.0
            spoilt += not sound
        for j in range(len(row) if spoilt else 0):
            if row[j] < 0:
                row[j] = _summed(left[i], right[j])
    apply_profile(memory, kind, gamma)


@inlined
def _summed(x: np.ndarray, z: np.ndarray) -> float:
    """‖x − z‖²"""
    sums = splat(0.0)
    for k in range(len(x) // LANES):
        difference = load(x, k) - load(z, k)
        sums = fma(difference, difference, sums)
    distance = total(sums)
    for k in range(len(x) - len(x) % LANES, len(x)):
        distance += (x[k] - z[k]) ** 2
    return distance
