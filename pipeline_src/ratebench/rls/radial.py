"""Compiled kernels of the distance between rows: Gaussian, Laplacian and Matérn.

Distances are sums over differences x − z. The usual ‖x‖² − 2xᵀz + ‖z‖² loses every digit
on data far from the origin. The loops fill a patch of ROWS × STRIP entries at a time: it stays
in the first-level cache, and its constant shape lets LLVM vectorise every loop.
"""

import math

import numpy as np
from numba import njit, types

GAUSSIAN, LAPLACIAN, MATERN_12, MATERN_32, MATERN_52 = range(5)

ROWS = 4
STRIP = 256
_GROUP = 4  # features per pass over a patch

_CUTOFF = 230.0  # e⁻²³⁰ ≈ 1e-100 becomes zero, since subnormal products are slow
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the lowest bits
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13))

_Input = types.Array(types.float64, 2, "C", readonly=True)
_Output = types.float64[:, ::1]
_inner = njit(fastmath={"contract"}, error_model="numpy", forceinline=True)


@_inner
def _decay(s: float) -> float:
    """e⁻ˢ for s ≥ 0, as 2ᵏeʳ with |r| ≤ ln(2)/2. A call to libm would not vectorise."""
    rounded = _ROUNDER - s * (1 / math.log(2))
    k = rounded - _ROUNDER
    r = (-s - k * _LN2_HIGH) - k * _LN2_LOW
    # Estrin's scheme: shorter chains of dependent operations than Horner's.
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = (c[0] + c[1] * r) + (c[2] + c[3] * r) * r2
    middle = (c[4] + c[5] * r) + (c[6] + c[7] * r) * r2
    high = (c[8] + c[9] * r) + (c[10] + c[11] * r) * r2 + c[12] * r4
    series = low + (middle + high * r4) * r4
    power = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return float(series * power) if s < _CUTOFF else 0.0


@_inner
def _aligned(size: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + 8)
    skip = -(np.int64(spare.ctypes.data) // 8) % 8
    return spare[skip : skip + size]


@_inner
def _transpose(source: np.ndarray, start: int, strip: np.ndarray) -> None:
    """Copy up to STRIP rows of `source` into the columns of `strip`, padding with zeros."""
    strip[:] = 0.0
    for j in range(min(STRIP, len(source) - start)):
        for k in range(source.shape[1]):
            strip[k * STRIP + j] = source[start + j, k]


@_inner
def _padded(left: np.ndarray) -> np.ndarray:
    """`left` with zeros added up to whole patches and whole groups of features."""
    rows, features = left.shape
    padded = np.zeros((-(-rows // ROWS) * ROWS, -(-features // _GROUP) * _GROUP))
    for i in range(rows):
        for k in range(features):
            padded[i, k] = left[i, k]
    return padded


@_inner
def _add_distances(patch: np.ndarray, x: np.ndarray, z: np.ndarray, manhattan: bool) -> None:
    """Add one group of features to the distances between two rows x and a strip z."""
    a0, a1, a2, a3 = x[0, 0], x[0, 1], x[0, 2], x[0, 3]
    b0, b1, b2, b3 = x[1, 0], x[1, 1], x[1, 2], x[1, 3]
    if manhattan:
        for j in range(STRIP):
            z0, z1, z2, z3 = z[j], z[STRIP + j], z[2 * STRIP + j], z[3 * STRIP + j]
            patch[j] += abs(a0 - z0) + abs(a1 - z1) + abs(a2 - z2) + abs(a3 - z3)
            patch[STRIP + j] += abs(b0 - z0) + abs(b1 - z1) + abs(b2 - z2) + abs(b3 - z3)
    else:
        for j in range(STRIP):
            z0, z1, z2, z3 = z[j], z[STRIP + j], z[2 * STRIP + j], z[3 * STRIP + j]
            a, b = patch[j], patch[STRIP + j]
            patch[j] = a + (a0 - z0) ** 2 + (a1 - z1) ** 2 + (a2 - z2) ** 2 + (a3 - z3) ** 2
            patch[STRIP + j] = b + (b0 - z0) ** 2 + (b1 - z1) ** 2 + (b2 - z2) ** 2 + (b3 - z3) ** 2


@njit(fastmath={"contract"}, error_model="numpy")
def _fill(patch: np.ndarray, rows: np.ndarray, strip: np.ndarray, kind: int, gamma: float) -> None:
    """The kernel between ROWS rows and a strip."""
    for j in range(ROWS * STRIP):
        patch[j] = 0.0
    for k in range(0, rows.shape[1], _GROUP):
        for i in range(0, ROWS, 2):
            _add_distances(patch[i * STRIP :], rows[i:, k:], strip[k * STRIP :], kind == LAPLACIAN)
    if kind in (GAUSSIAN, LAPLACIAN):
        for j in range(ROWS * STRIP):
            patch[j] = _decay(gamma * patch[j])
        return
    # Matérn: (1 + s + s²/3) e⁻ˢ for ν = 5/2, a term fewer for each lower ν; s² = 4νγ‖x − z‖².
    order = kind - MATERN_12
    scale, linear, quadratic = (4 * order + 2) * gamma, 1.0 * (order > 0), (order > 1) / 3
    for j in range(ROWS * STRIP):
        s = min(math.sqrt(scale * patch[j]), _CUTOFF)
        patch[j] = (1 + s * (linear + s * quadratic)) * _decay(s)


@njit(fastmath={"contract", "reassoc"}, forceinline=True)
def _multiply(patch: np.ndarray, v: np.ndarray, out: np.ndarray) -> None:
    """out += patch v"""
    s0 = s1 = s2 = s3 = 0.0
    for j in range(STRIP):
        s0 += patch[j] * v[j]
        s1 += patch[STRIP + j] * v[j]
        s2 += patch[2 * STRIP + j] * v[j]
        s3 += patch[3 * STRIP + j] * v[j]
    out[0], out[1], out[2], out[3] = out[0] + s0, out[1] + s1, out[2] + s2, out[3] + s3


@_inner
def _multiply_transposed(patch: np.ndarray, u: np.ndarray, out: np.ndarray) -> None:
    """out += patchᵀ u"""
    u0, u1, u2, u3 = u[0], u[1], u[2], u[3]
    for j in range(STRIP):
        upper = out[j] + u0 * patch[j] + u1 * patch[STRIP + j]
        out[j] = upper + u2 * patch[2 * STRIP + j] + u3 * patch[3 * STRIP + j]


@njit(types.void(_Input, _Input, types.int64, types.float64, _Output), nogil=True, cache=True)
def fill_tile(
    left: np.ndarray, right: np.ndarray, kind: int, gamma: float, out: np.ndarray
) -> None:
    """Write the kernel between the rows of left (a, d) and right (b, d) to out (a, b)."""
    rows = _padded(left)
    strip, patch = _aligned(rows.shape[1] * STRIP), _aligned(ROWS * STRIP)
    for start in range(0, len(right), STRIP):
        _transpose(right, start, strip)
        for first in range(0, len(left), ROWS):
            _fill(patch, rows[first:], strip, kind, gamma)
            for i in range(min(ROWS, len(left) - first)):
                source, target = patch[i * STRIP :], out[first + i, start : start + STRIP]
                for j in range(len(target)):
                    target[j] = source[j]


@njit((_Input, _Input, types.int64, types.float64, _Input, _Input), nogil=True, cache=True)
def multiply_tile(
    left: np.ndarray, right: np.ndarray, kind: int, gamma: float, v: np.ndarray, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tv and Tᵀu for the tile T between left (a, d) and right (b, d), which is never stored.

    v is (b, s) and u is (a, t); t may be zero.
    """
    rows = _padded(left)
    strip, patch = _aligned(rows.shape[1] * STRIP), _aligned(ROWS * STRIP)
    v_strip, u_rows = _aligned(v.shape[1] * STRIP), _padded(u.T.copy())
    width = -(-len(right) // STRIP) * STRIP
    forward = np.zeros((v.shape[1], len(rows)))
    backward = _aligned(u.shape[1] * width).reshape(u.shape[1], width)
    for start in range(0, len(right), STRIP):
        _transpose(right, start, strip)
        _transpose(v, start, v_strip)
        for first in range(0, len(left), ROWS):
            _fill(patch, rows[first:], strip, kind, gamma)
            for column in range(v.shape[1]):
                _multiply(patch, v_strip[column * STRIP :], forward[column, first:])
            for column in range(u.shape[1]):
                _multiply_transposed(patch, u_rows[column, first:], backward[column, start:])
    return forward[:, : len(left)].T, backward[:, : len(right)].T
