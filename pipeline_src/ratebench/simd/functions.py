"""Functions of vectors, right to a few units of the last place, with no library call."""

import math

from ratebench.simd.lanes import (
    Lanes,
    add_to_exponent,
    exponent,
    fma,
    if_less,
    inlined,
    polynomial,
    power_of_two,
    sqrt,
)

_EXP = tuple(1 / math.factorial(j) for j in range(13))
_ATANH = tuple(2 / (2 * j + 1) for j in range(10))
_SIN = tuple((-1) ** j / math.factorial(2 * j + 1) for j in range(11))
_COS = tuple((-1) ** j / math.factorial(2 * j) for j in range(11))
_LN2 = math.log(2)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # k·high is exact
_ROUNDER = 1.5 * 2.0**52  # adding it drops the fraction
_SINGLE_ROUNDER = 1.5 * 2.0**23
# The quintic through (0, 1) that is nearest to 2⁻ʳ for |r| ≤ ½, in relative error.
_HALF_POWER = (1.0, -0.693146978, 0.240222421, -0.0555073377, 0.00967151302, -0.00132647167)


@inlined
def minimum(a: Lanes, b: Lanes) -> Lanes:
    return if_less(a, b, a, b)


@inlined
def exp(x: Lanes) -> Lanes:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ln(2)/2, for x within ±700."""
    k = fma(x, 1 / _LN2, _ROUNDER) - _ROUNDER
    r = fma(k, -_LN2_LOW, fma(k, -_LN2_HIGH, x))
    return polynomial(r, _EXP) * power_of_two(k)


@inlined
def half_to_the(x: Lanes) -> Lanes:
    """2⁻ˣ = 2ᵏ·2⁻ʳ with |r| ≤ ½, in single precision and for x within ±120."""
    shifted = _SINGLE_ROUNDER - x
    r = x + (shifted - _SINGLE_ROUNDER)
    return add_to_exponent(polynomial(r, _HALF_POWER), shifted)


@inlined
def sigmoid(z: Lanes) -> Lanes:
    """1 / (1 + e⁻ᶻ)"""
    x = minimum(0.0 - z, 700.0)
    return 1.0 / (exp(if_less(-700.0, x, x, -700.0)) + 1.0)


@inlined
def log(x: Lanes) -> Lanes:
    """ln(2ᵏ·m) = k·ln 2 + 2·atanh((m − 1)/(m + 1)), with m within √2 of one."""
    k = exponent(x * math.sqrt(2))
    m = x * power_of_two(0.0 - k)
    s = (m - 1.0) / (m + 1.0)
    return fma(k, _LN2, s * polynomial(s * s, _ATANH))


@inlined
def normal_pair(u: Lanes, v: Lanes) -> tuple[Lanes, Lanes]:
    """Box–Muller: √(−2·ln(1 − u))·(cos θ, sin θ) with θ = 2π(v − ½), for u and v in [0, 1)."""
    radius = sqrt(log(1.0 - u) * -2.0)
    half = (v - 0.5) * math.pi
    sin, cos = half * polynomial(half * half, _SIN), polynomial(half * half, _COS)
    return radius * (cos - sin) * (cos + sin), radius * 2.0 * sin * cos
