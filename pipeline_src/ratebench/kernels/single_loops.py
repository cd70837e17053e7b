"""The compiled loops of `SingleKernel`: those of `radial` and `wide`, on twice as many lanes.

The rows are scaled, so no loop needs γ. A sum stays in single precision for a few hundred terms.
"""

import math

import numpy as np

from ratebench.kernels.radial import GAUSSIAN, LAPLACIAN, MATERN_12
from ratebench.kernels.wide import MAGNIFICATION
from ratebench.simd.arrays import aligned_zeros, writable
from ratebench.simd.functions import half_to_the
from ratebench.simd.lanes import (
    SINGLES,
    absolute,
    fma,
    if_less,
    inlined,
    kernel,
    load,
    splat,
    sqrt,
    store,
    total,
)

ROWS = 4
STRIP = 512
RUN = 64
"""The rows whose terms of Tᵀu are summed in single precision."""
_CUTOFF = 50.0  # 2⁻⁵⁰ ≈ 1e-15 becomes zero, since subnormal products are slow
_LEAST = 2.0**-_CUTOFF
_COINCIDENT = 1e-4
"""Below this fraction of the norms a distance is always summed, so that k(x, x) is exactly 1."""
_LN2 = math.log(2)
_ZERO = np.float32(0)


def tile(left: np.ndarray, right: np.ndarray, kind: int) -> np.ndarray:
    """The (a, b) kernel between the rows of left (a, d) and right (b, d)."""
    out = np.empty((len(left), len(right)), np.float32)
    _sweep(left, right, kind, np.empty((len(right), 0)), np.empty((len(left), 0)), out)
    return out


def multiply(
    left: np.ndarray, right: np.ndarray, kind: int, v: np.ndarray, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tv and Tᵀu for that tile T, which is never stored. v is (b, s) and u is (a, t)."""
    return _sweep(left, right, kind, v, u, np.empty((0, 0), np.float32))


def tile_by_product(left: np.ndarray, right: np.ndarray, kind: int) -> np.ndarray:
    """The same tile, from ‖x − z‖² = ‖x‖² + ‖z‖² − 2xᵀz."""
    size = len(left) * len(right)
    memory = np.empty(size + -size % SINGLES, np.float32)
    memory[size:] = 0
    out = memory[:size].reshape(len(left), len(right))
    np.matmul(left, right.T, out=out)
    _finish(memory, out, np.vecdot(left, left), np.vecdot(right, right), left, right, kind)
    return out


def _sweep(
    left: np.ndarray, right: np.ndarray, kind: int, v: np.ndarray, u: np.ndarray, out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    direct, mirrored = np.zeros((len(left), v.shape[1])), np.zeros((u.shape[1], len(right)))
    (v, v_scale), (u, u_scale) = _in_range(v), _in_range(u)
    scratch = aligned_zeros(ROWS + left.shape[1] + len(v) + len(u), STRIP, dtype=np.float32)
    _sweep_strips(left, right, kind, v, u, out, direct, mirrored, scratch)
    return direct * v_scale, mirrored.T * u_scale


def _in_range(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column over its largest size, as a row with ROWS zeros after it; and those sizes."""
    columns = writable(vectors.T)
    scale = np.abs(columns).max(axis=1, initial=np.finfo(float).tiny)
    scaled = np.zeros((len(columns), len(vectors) + ROWS), np.float32)
    np.divide(columns, scale[:, None], out=scaled[:, :-ROWS])
    scaled[np.abs(scaled) < _LEAST] = 0
    return scaled, scale


@kernel
def _sweep_strips(
    left: np.ndarray,
    right: np.ndarray,
    kind: int,
    v: np.ndarray,
    u: np.ndarray,
    out: np.ndarray,
    direct: np.ndarray,
    mirrored: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Compute T patch by patch. Add Tv and Tᵀu, and write T to `out` unless that is empty."""
    patch, strip = scratch[:ROWS], scratch[ROWS:]
    v_strip = strip[left.shape[1] :]
    sums = v_strip[len(v) :]
    for start in range(0, len(right), STRIP):
        width = min(STRIP, len(right) - start)
        vectors = -(-width // SINGLES)
        for j in range(vectors * SINGLES):
            for k in range(left.shape[1]):
                strip[k, j] = right[start + min(j, width - 1), k]
            for column in range(len(v)):
                v_strip[column, j] = v[column, start + min(j, width)]
        for first in range(0, len(left), ROWS):
            count = min(ROWS, len(left) - first)
            _fill_distances(patch, left, first, strip, vectors, kind == LAPLACIAN)
            _apply_profile(patch, ROWS * vectors, kind)
            for i in range(count if len(out) else 0):
                _copy_row(patch, i, out[first + i, start:], width)
            for column in range(len(v)):
                dots = _dots(patch, v_strip[column], vectors)
                for i in range(count):
                    direct[first + i, column] += dots[i]
            for column in range(len(u)):
                _add_rows(sums[column], u[column, first:], patch, vectors)
                if (first + ROWS) % RUN == 0 or first + ROWS >= len(left):
                    source, target = sums[column], mirrored[column, start:]
                    for j in range(width):
                        target[j] += source[j]
                        source[j] = 0


@inlined
def _fill_distances(
    patch: np.ndarray, left: np.ndarray, first: int, strip: np.ndarray, vectors: int, l1: bool
) -> None:
    """Write the distances from ROWS rows to a strip. Vector j of row i is at ROWS·j + i."""
    last = len(left) - 1
    x0, x1 = left[first], left[min(first + 1, last)]
    x2, x3 = left[min(first + 2, last)], left[min(first + 3, last)]
    for j in range(vectors):
        s0 = s1 = s2 = s3 = splat(_ZERO)
        if l1:
            for k in range(len(x0)):
                z = load(strip, k * (STRIP // SINGLES) + j)
                s0, s1 = s0 + absolute(z - x0[k]), s1 + absolute(z - x1[k])
                s2, s3 = s2 + absolute(z - x2[k]), s3 + absolute(z - x3[k])
        else:
            for k in range(len(x0)):
                z = load(strip, k * (STRIP // SINGLES) + j)
                d0, d1, d2, d3 = z - x0[k], z - x1[k], z - x2[k], z - x3[k]
                s0, s1, s2, s3 = fma(d0, d0, s0), fma(d1, d1, s1), fma(d2, d2, s2), fma(d3, d3, s3)
        store(patch, ROWS * j, s0)
        store(patch, ROWS * j + 1, s1)
        store(patch, ROWS * j + 2, s2)
        store(patch, ROWS * j + 3, s3)


@inlined
def _apply_profile(values: np.ndarray, vectors: int, kind: int) -> None:
    """Turn distances, squared unless the kernel is Laplacian, into entries."""
    if kind <= LAPLACIAN:
        for j in range(vectors):
            s = load(values, j)
            store(values, j, if_less(s, _CUTOFF, half_to_the(s), 0.0))
        return
    # Matérn: (1 + t + t²/3) e⁻ᵗ for ν = 5/2, a term fewer for each lower ν; t = s·ln 2.
    linear, quadratic = _LN2 * (kind > MATERN_12), _LN2**2 / 3 * (kind > MATERN_12 + 1)
    for j in range(vectors):
        s = sqrt(load(values, j))
        entries = fma(s, fma(s, quadratic, linear), 1.0) * half_to_the(s)
        store(values, j, if_less(s, _CUTOFF, entries, 0.0))


@inlined
def _copy_row(patch: np.ndarray, i: int, target: np.ndarray, width: int) -> None:
    whole = width // SINGLES
    for j in range(whole):
        store(target, j, load(patch, ROWS * j + i))
    for j in range(width - whole * SINGLES):
        target[whole * SINGLES + j] = patch.flat[(ROWS * whole + i) * SINGLES + j]


@inlined
def _dots(patch: np.ndarray, v: np.ndarray, vectors: int) -> tuple[float, ...]:
    """The product of each row of the patch with v."""
    s0 = s1 = s2 = s3 = splat(_ZERO)
    for j in range(vectors):
        own, at = load(v, j), ROWS * j
        s0, s1 = fma(load(patch, at), own, s0), fma(load(patch, at + 1), own, s1)
        s2, s3 = fma(load(patch, at + 2), own, s2), fma(load(patch, at + 3), own, s3)
    return total(s0), total(s1), total(s2), total(s3)


@inlined
def _add_rows(sums: np.ndarray, u: np.ndarray, patch: np.ndarray, vectors: int) -> None:
    """sums += Σᵢ uᵢ · (row i of the patch)"""
    u0, u1, u2, u3 = u[0], u[1], u[2], u[3]
    for j in range(vectors):
        terms = fma(u1, load(patch, ROWS * j + 1), u0 * load(patch, ROWS * j))
        terms = fma(u3, load(patch, ROWS * j + 3), fma(u2, load(patch, ROWS * j + 2), terms))
        store(sums, j, load(sums, j) + terms)


@kernel
def _finish(
    memory: np.ndarray,
    out: np.ndarray,
    left_norms: np.ndarray,
    right_norms: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    kind: int,
) -> None:
    """Turn the inner products in `out`, which is a view of `memory`, into entries."""
    # A Gaussian entry feels only the absolute error of its exponent.
    harmless = np.float32(MAGNIFICATION if kind == GAUSSIAN else 0.0)
    coincident, cancelled = np.float32(_COINCIDENT), np.float32(1 / MAGNIFICATION)
    for i in range(len(left)):
        row, own, spoilt = out[i], left_norms[i], 0
        for j in range(len(row)):
            norms = own + right_norms[j]
            distance = norms - (row[j] + row[j])
            sound = distance > norms * (coincident if norms < harmless else cancelled)
            row[j] = distance if sound else np.float32(-1)
            spoilt |= not sound
        for j in range(len(row) if spoilt else 0):
            if row[j] < 0:
                row[j] = _summed(left[i], right[j])
    _apply_profile(memory, len(memory) // SINGLES, kind)


@inlined
def _summed(x: np.ndarray, z: np.ndarray) -> float:
    """‖x − z‖²"""
    sums = splat(_ZERO)
    for k in range(len(x) // SINGLES):
        difference = load(x, k) - load(z, k)
        sums = fma(difference, difference, sums)
    distance = total(sums)
    for k in range(len(x) - len(x) % SINGLES, len(x)):
        distance += (x[k] - z[k]) ** 2
    return distance
