"""Compiled kernels of the distance between rows: Gaussian, Laplacian and Matérn.

Distances here are sums over differences x − z, which lose no digits far from the origin. The
loops fill a patch of ROWS × STRIP entries at a time, which stays in the first-level cache.
"""

import numpy as np

from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.functions import exp, minimum
from ratebench.simd.lanes import (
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

GAUSSIAN, LAPLACIAN, MATERN_12, MATERN_32, MATERN_52 = range(5)

ROWS = 4
STRIP = 256
_VECTORS = STRIP // LANES
_CUTOFF = 230.0  # e⁻²³⁰ ≈ 1e-100 becomes zero, since subnormal products are slow


def fill(
    out: np.ndarray, left: np.ndarray, right: np.ndarray, kind: int, gamma: float, least: float
) -> None:
    """Write the kernel between left (a, d) and right (b, d) to out (a, b); zero below `least`."""
    scratch = aligned_zeros(left.shape[1], STRIP), aligned_zeros(ROWS, STRIP)
    _fill_tile(left, right, kind, gamma, least, out, *scratch)


def multiply(
    left: np.ndarray, right: np.ndarray, kind: int, gamma: float, v: np.ndarray, u: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tv and Tᵀu for the tile T between left (a, d) and right (b, d), which is never stored.

    v is (b, s) and u is (a, t); t may be zero.
    """
    direct, mirrored = np.zeros((len(left), v.shape[1])), np.empty((len(right), u.shape[1]))
    scratch = aligned_zeros(ROWS + left.shape[1] + v.shape[1] + u.shape[1], STRIP)
    _multiply_tile(left, right, kind, gamma, v, u, direct, mirrored, scratch)
    return direct, mirrored


@inlined
def apply_profile(values: np.ndarray, kind: int, gamma: float) -> None:
    """Turn whole vectors of distances, squared unless the kernel is Laplacian, into entries."""
    if kind <= LAPLACIAN:
        for j in range(values.size // LANES):
            x = load(values, j) * -gamma
            store(values, j, if_less(-_CUTOFF, x, exp(x), 0.0))
        return
    # Matérn: (1 + s + s²/3) e⁻ˢ for ν = 5/2, a term fewer for each lower ν; s² = 4νγ‖x − z‖².
    order = kind - MATERN_12
    scale, linear, quadratic = (4 * order + 2) * gamma, 1.0 * (order > 0), (order > 1) / 3
    for j in range(values.size // LANES):
        s = minimum(sqrt(load(values, j) * scale), _CUTOFF)
        entries = fma(s, fma(s, quadratic, linear), 1.0) * exp(0.0 - s)
        store(values, j, if_less(s, _CUTOFF, entries, 0.0))


@inlined
def _transpose(source: np.ndarray, start: int, strip: np.ndarray) -> int:
    """Copy up to STRIP rows of `source` into the columns of `strip`, and return their number."""
    width = min(STRIP, len(source) - start)
    for k in range(source.shape[1]):
        for j in range(width):
            strip[k, j] = source[start + j, k]
        for j in range(width, STRIP):
            strip[k, j] = 0.0
    return width


@inlined
def _fill_distances(
    patch: np.ndarray, left: np.ndarray, first: int, strip: np.ndarray, manhattan: bool
) -> None:
    """Write the distances from ROWS rows to a strip. Past its end, `left` repeats its last row."""
    for i in range(0, ROWS, 2):
        x, y = left[min(first + i, len(left) - 1)], left[min(first + i + 1, len(left) - 1)]
        for j in range(_VECTORS):
            from_x, from_y = splat(0.0), splat(0.0)
            if manhattan:
                for k in range(len(x)):
                    z = load(strip, k * _VECTORS + j)
                    from_x, from_y = from_x + absolute(z - x[k]), from_y + absolute(z - y[k])
            else:
                for k in range(len(x)):
                    z = load(strip, k * _VECTORS + j)
                    dx, dy = z - x[k], z - y[k]
                    from_x, from_y = fma(dx, dx, from_x), fma(dy, dy, from_y)
            store(patch, i * _VECTORS + j, from_x)
            store(patch, (i + 1) * _VECTORS + j, from_y)


@kernel
def _fill_tile(
    left: np.ndarray,
    right: np.ndarray,
    kind: int,
    gamma: float,
    least: float,
    out: np.ndarray,
    strip: np.ndarray,
    patch: np.ndarray,
) -> None:
    for start in range(0, len(right), STRIP):
        width = _transpose(right, start, strip)
        for first in range(0, len(left), ROWS):
            _fill_distances(patch, left, first, strip, kind == LAPLACIAN)
            apply_profile(patch, kind, gamma)
            for i in range(min(ROWS, len(left) - first)):
                source, target = patch[i], out[first + i, start:]
                for j in range(width):
                    target[j] = source[j] if source[j] >= least else 0.0


@kernel
def _multiply_tile(
    left: np.ndarray,
    right: np.ndarray,
    kind: int,
    gamma: float,
    v: np.ndarray,
    u: np.ndarray,
    direct: np.ndarray,
    mirrored: np.ndarray,
    scratch: np.ndarray,
) -> None:
    patch, strip = scratch[:ROWS], scratch[ROWS:]
    v_strip = strip[left.shape[1] :]
    mirrored_strip = v_strip[v.shape[1] :]
    for start in range(0, len(right), STRIP):
        width = _transpose(right, start, strip)
        _transpose(v, start, v_strip)
        for first in range(0, len(left), ROWS):
            _fill_distances(patch, left, first, strip, kind == LAPLACIAN)
            apply_profile(patch, kind, gamma)
            for i in range(min(ROWS, len(left) - first)):
                row = patch[i]
                for column in range(v.shape[1]):
                    direct[first + i, column] += _dot(row, v_strip[column])
                for column in range(u.shape[1]):
                    _add_multiple(mirrored_strip[column], u[first + i, column], row)
        for column in range(u.shape[1]):
            for j in range(width):
                mirrored[start + j, column] = mirrored_strip[column, j]
                mirrored_strip[column, j] = 0.0


@inlined
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    even, odd = splat(0.0), splat(0.0)
    for j in range(0, _VECTORS, 2):
        even, odd = fma(load(a, j), load(b, j), even), fma(load(a, j + 1), load(b, j + 1), odd)
    return total(even + odd)


@inlined
def _add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for j in range(_VECTORS):
        store(target, j, fma(factor, load(source, j), load(target, j)))
