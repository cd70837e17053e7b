"""The compiled recursion for the mean and covariance of a linear method's registers.

Gradients are linearised about the optimum: g = H(w − w°) + noise. In the Hessian's eigenbasis the
covariance splits into one recursion per distinct eigenvalue. Each operation x ← Tx of the program
maps the mean to T·mean and the covariance P to T·P·Tᵀ.
"""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.program import AVERAGE, COMBINE, GRADIENT, SUM
from ratebench.diffusion.simd.blocks import average, combine, weighted_sum
from ratebench.diffusion.simd.lanes import LANES, fma, gather, inlined, kernel, load, splat, store


class Moments(NamedTuple):
    """The last axis of the first two is padded to whole vectors."""

    mean: np.ndarray
    """(registers + 1) × nodes × modes; the extra register is scratch."""
    covariance: np.ndarray
    """groups × registers × registers × padded nodes × nodes, summed over a group's modes."""
    mass: np.ndarray
    """2 × nodes × 1 vector: push-sum's weights, and scratch."""
    noise: np.ndarray
    """groups × nodes: scratch for this iteration's gradient variance."""


class Mixing(NamedTuple):
    starts: np.ndarray
    senders: np.ndarray
    weights: np.ndarray
    influence: np.ndarray


class Curvature(NamedTuple):
    eigenvalues: np.ndarray
    optimum: np.ndarray
    node_hessians: np.ndarray
    """nodes × modes × modes, or empty where all nodes share the diagonal one."""
    node_gradients: np.ndarray
    group_starts: np.ndarray
    """Modes group_starts[g]:group_starts[g + 1] share an eigenvalue."""
    noise: np.ndarray
    """groups × nodes: the gradient variance that does not depend on the state."""
    fourth_moments: np.ndarray
    """(truth, power, own) × modes, or empty."""


@inlined
def _mix(
    memory: np.ndarray,
    target: int,
    source: int,
    width: int,
    code: int,
    a: float,
    mixing: Mixing,
    mass: np.ndarray,
) -> None:
    nodes = len(mixing.influence)
    if code == AVERAGE:
        average(memory, target, source, width, mixing.influence)
    elif code == COMBINE and a != 0:
        combine(memory, target, source, width, mixing.starts, mixing.senders, mixing.weights)
    else:
        for k in range(nodes):
            scale = splat(1.0) if code == COMBINE else 1.0 / load(mass, k)
            for m in range(k * width, (k + 1) * width):
                store(memory, target + m, scale * load(memory, source + m))


@inlined
def _mean_gradient(mean: np.ndarray, source: int, curvature: Curvature) -> None:
    """scratch ← Hₖ(mean − w°) + ∇Jₖ(w°)"""
    scratch, nodes, width = len(mean) - 1, mean.shape[1], mean.shape[2] // LANES
    modes = curvature.group_starts[-1]
    for k in range(nodes):
        for m in range(width):
            if len(curvature.node_hessians):
                total = load(curvature.node_gradients, k * width + m)
                for j in range(modes):
                    row = load(curvature.node_hessians, (k * modes + j) * width + m)
                    total = fma(mean[source, k, j] - curvature.optimum[j], row, total)
            else:
                error = load(mean, (source * nodes + k) * width + m) - load(curvature.optimum, m)
                total = load(curvature.eigenvalues, m) * error
            store(mean, (scratch * nodes + k) * width + m, total)


@inlined
def _state_dependent_noise(moments: Moments, source: int, curvature: Curvature) -> None:
    """own·Sₘₘ + power·Σⱼ powerⱼ·Sⱼⱼ, where S is the second moment of w − truth."""
    fourth, starts = curvature.fourth_moments, curvature.group_starts
    groups, nodes = moments.noise.shape
    for k in range(nodes):
        shared = 0.0
        for g in range(groups):
            squared = moments.covariance[g, source, source, k, k]
            for m in range(starts[g], starts[g + 1]):
                squared += (moments.mean[source, k, m] - fourth[0, m]) ** 2
            shared += fourth[1, starts[g]] * squared
            moments.noise[g, k] = curvature.noise[g, k] + fourth[2, starts[g]] * squared
        for g in range(groups):
            moments.noise[g, k] += (starts[g + 1] - starts[g]) * fourth[1, starts[g]] * shared


@inlined
def sum_covariance(
    blocks: np.ndarray,
    first: int,
    block: int,
    size: int,
    operation: np.ndarray,
    live: np.ndarray,
    a: float,
    b: float,
) -> None:
    """The covariances of t = a·s + b·o. Block (r, c) starts at first + (r·registers + c)·block."""
    t, s, o = operation[1], operation[2], operation[3]
    row = len(live) * block
    tt, ss = first + t * (row + block), first + s * (row + block)
    if s == o:
        for j in range(size):
            store(blocks, tt + j, (a + b) * (a + b) * load(blocks, ss + j))
    else:
        oo, so, os = (
            first + o * (row + block),
            first + s * row + o * block,
            first + o * row + s * block,
        )
        for j in range(size):
            cross = a * b * (load(blocks, so + j) + load(blocks, os + j))
            own = fma(a * a, load(blocks, ss + j), fma(b * b, load(blocks, oo + j), cross))
            store(blocks, tt + j, own)
    for r in range(len(live)):
        if live[r]:
            at = first + r * block
            weighted_sum(blocks, at + t * row, a, at + s * row, b, at + o * row, size)
            at = first + r * row
            weighted_sum(blocks, at + t * block, a, at + s * block, b, at + o * block, size)


@inlined
def _transpose(blocks: np.ndarray, target: int, source: int, nodes: int, width: int) -> None:
    for m in range(width):
        for k in range(nodes):
            column = gather(blocks, (source + m * LANES * width) * LANES + k, width * LANES)
            store(blocks, target + k * width + m, column)


@kernel
def advance(
    operations: np.ndarray,
    coefficients: np.ndarray,
    live: np.ndarray,
    moments: Moments,
    mixing: Mixing,
    curvature: Curvature,
) -> None:
    """Take the moments through one iteration per row of `coefficients`."""
    mean, covariance, mass = moments.mean, moments.covariance, moments.mass
    nodes, registers = mean.shape[1], len(mean) - 1
    mean_width, width = mean.shape[2] // LANES, covariance.shape[4] // LANES
    span, block = nodes * mean_width, covariance.shape[3] * width
    row = registers * block
    noise = moments.noise if len(curvature.fourth_moments) else curvature.noise
    for step in range(len(coefficients)):
        for index in range(len(operations)):
            code, t, s = operations[index, 0], operations[index, 1], operations[index, 2]
            a, b = coefficients[step, index, 0], coefficients[step, index, 1]
            if code in (SUM, GRADIENT):
                if code == GRADIENT:
                    if len(curvature.fourth_moments):
                        _state_dependent_noise(moments, s, curvature)
                    _mean_gradient(mean, s, curvature)
                first = (registers if code == GRADIENT else s) * span
                weighted_sum(mean, t * span, a, first, b, operations[index, 3] * span, span)
                for g in range(len(covariance)):
                    slope = curvature.eigenvalues[curvature.group_starts[g]] if code else 1.0
                    at, size = g * registers * row, nodes * width
                    operation = operations[index]
                    sum_covariance(
                        covariance, at, block, size, operation, live[index], a * slope, b
                    )
                    for k in range(nodes if code == GRADIENT else 0):
                        covariance[g, t, t, k, k] += a * a * noise[g, k]
                continue
            if code != COMBINE and code != AVERAGE:
                combine(mass, nodes, 0, 1, mixing.starts, mixing.senders, mixing.weights)
                weighted_sum(mass, 0, 1.0, nodes, 0.0, nodes, nodes)
            _mix(mean, t * span, s * span, mean_width, code, a, mixing, mass)
            for g in range(len(covariance)):
                # P[t, r] = T·P[s, r] and P[r, t] is its transpose; then P[t, t] = T·P[s, t].
                for r in range(registers + 1):
                    column = t if r == registers else r
                    if r in (registers, s) or live[index, r]:
                        at = g * registers * row + column * block
                        _mix(covariance, at + t * row, at + s * row, width, code, a, mixing, mass)
                        if r < registers:
                            mirror = g * registers * row + r * row + t * block
                            _transpose(covariance, mirror, at + t * row, nodes, width)
