"""The compiled recursion for the mean and covariance of a linear method's registers.

Gradients are linearised about the optimum: g = H(w − w°) + noise. In the Hessian's eigenbasis the
covariance splits into one recursion per distinct eigenvalue. Each operation x ← Tx of the program
maps the mean to T·mean and the covariance P to T·P·Tᵀ.
"""

import numpy as np

from ratebench.diffusion.blocks import average, combine, transpose, weighted_sum
from ratebench.diffusion.program import AVERAGE, COMBINE, DEBIAS, DIVIDE, GRADIENT, SUM
from ratebench.diffusion.theory.fluctuations import add_fluctuation
from ratebench.diffusion.theory.moments import Curvature, Mixing, Moments
from ratebench.diffusion.theory.rewriting import COUNTER_GRADIENT, DRIFT
from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import fma, inlined, kernel_pair, load, store


@inlined
def _mix(
    memory: np.ndarray,
    target: int,
    source: int,
    width: int,
    code: int,
    mixing: Mixing,
    phase: int,
    factors: np.ndarray,
) -> None:
    """Average or combine a block. Any other code multiplies each node by its factor."""
    if code == AVERAGE:
        average(memory, target, source, width, mixing.influence)
    elif code == COMBINE:
        matrix = mixing.starts, mixing.senders, mixing.weights[phase]
        combine(memory, target, source, width, matrix)
    else:
        for k in range(len(factors)):
            for m in range(k * width, (k + 1) * width):
                store(memory, target + m, factors[k] * load(memory, source + m))


@inlined
def _mix_covariance(
    moments: Moments,
    g: int,
    t: int,
    s: int,
    live: np.ndarray,
    code: int,
    mixing: Mixing,
    phase: int,
) -> None:
    """P[t, r] = T·P[s, r] and P[r, t] is its transpose; then P[t, t] = T·P[s, t]."""
    covariance, factors, registers = moments.covariance, moments.factors, len(live)
    width = covariance.shape[4] // LANES
    block = covariance.shape[3] * width
    row, nodes = registers * block, len(factors)
    first = g * registers * row
    if registers > 2:
        # Rounding leaves P[s, s] a little asymmetric. A method that takes differences of its state
        # would amplify that, since the steps below treat the block and its transpose as one.
        own, spare = first + s * (row + block), first + t * (row + block)
        transpose(covariance, spare, own, nodes, width)
        weighted_sum(covariance, own, 0.5, own, 0.5, spare, nodes * width)
    for r in range(registers + 1):
        if r in (registers, s) or live[r]:
            at = first + (t if r == registers else r) * block
            _mix(covariance, at + t * row, at + s * row, width, code, mixing, phase, factors)
            if r < registers:
                transpose(covariance, first + r * row + t * block, at + t * row, nodes, width)


@inlined
def _mean_gradient(mean: np.ndarray, source: int, curvature: Curvature) -> None:
    """scratch ← Hₖ(mean − w°) + ∇Jₖ(w°)"""
    scratch, nodes, width = len(mean) - 1, mean.shape[1], mean.shape[2] // LANES
    modes = curvature.group_starts[-1]
    for k in range(nodes):
        for m in range(width):
            total = load(curvature.node_gradients, k * width + m)
            if len(curvature.node_hessians):
                for j in range(modes):
                    row = load(curvature.node_hessians, (k * modes + j) * width + m)
                    total = fma(mean[source, k, j] - curvature.optimum[j], row, total)
            else:
                error = load(mean, (source * nodes + k) * width + m) - load(curvature.optimum, m)
                total = fma(load(curvature.slopes, k * width + m), error, total)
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
                squared += (moments.mean[source, k, m] - fourth[0, k, m]) ** 2
            shared += fourth[1, k, starts[g]] * squared
            moments.noise[g, k] = curvature.noise[g, k] + fourth[2, k, starts[g]] * squared
        for g in range(groups):
            moments.noise[g, k] += (starts[g + 1] - starts[g]) * fourth[1, k, starts[g]] * shared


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
        oo = first + o * (row + block)
        so, os = first + s * row + o * block, first + o * row + s * block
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


def _advance(
    operations: np.ndarray,
    coefficients: np.ndarray,
    live: np.ndarray,
    done: int,
    moments: Moments,
    mixing: Mixing,
    curvature: Curvature,
    fluctuates: bool | None,
) -> None:
    """Take the moments through the iterations after `done`, one per row of `coefficients`."""
    mean, covariance = moments.mean, moments.covariance
    mass, factors = moments.mass, moments.factors
    nodes, registers, starts = mean.shape[1], len(mean) - 1, curvature.group_starts
    mean_width, width = mean.shape[2] // LANES, covariance.shape[4] // LANES
    span, block = nodes * mean_width, covariance.shape[3] * width
    noise = moments.noise if len(curvature.fourth_moments) else curvature.noise
    for step in range(len(coefficients)):
        phase = (done + step) % len(mixing.weights)
        for index in range(len(operations)):
            if coefficients[step, index, 2] == 0:
                continue
            operation = operations[index]
            code, t, s = operation[0], operation[1], operation[2]
            a, b = coefficients[step, index, 0], coefficients[step, index, 1]
            if code == DRIFT:
                for g in range(len(covariance)):
                    for k in range(nodes):
                        for j in range(nodes):
                            covariance[g, t, t, k, j] += a * (starts[g + 1] - starts[g])
                continue
            if fluctuates is not None and code < DRIFT:
                add_fluctuation(moments, operation, a, b, mixing, phase, starts)
                continue
            if code == COMBINE and a == 0:  # a local step: the combination is skipped
                code, a = SUM, 1.0
            is_gradient = code in (GRADIENT, COUNTER_GRADIENT)
            if is_gradient:
                if len(curvature.fourth_moments):
                    _state_dependent_noise(moments, s, curvature)
                _mean_gradient(mean, s, curvature)
            elif code == DEBIAS:
                zero, one = np.intp(0), np.intp(1)  # literals would compile the helpers again
                matrix = mixing.starts, mixing.senders, mixing.weights[phase]
                combine(mass, nodes, zero, one, matrix)
                weighted_sum(mass, zero, 1.0, nodes, 0.0, nodes, nodes)
                for k in range(nodes):
                    factors[k] = 1 / mass[0, k, 0]
            elif code == DIVIDE:
                for k in range(nodes):
                    factors[k] = 1 / (a + b * (mixing.starts[k + 1] - mixing.starts[k] - 1))
            if is_gradient or code == SUM:
                first = (registers if is_gradient else s) * span
                weighted_sum(mean, t * span, a, first, b, operation[3] * span, span)
            else:
                _mix(mean, t * span, s * span, mean_width, code, mixing, phase, factors)
            for g in range(len(covariance)):
                if code == SUM or (is_gradient and not curvature.slopes_differ):
                    at, size = g * registers * registers * block, nodes * width
                    gain = a * curvature.slopes[0, starts[g]] if is_gradient else a
                    sum_covariance(covariance, at, block, size, operation, live[index], gain, b)
                else:
                    for k in range(nodes if is_gradient else 0):
                        factors[k] = curvature.slopes[k, starts[g]]
                    _mix_covariance(moments, g, t, s, live[index], code, mixing, phase)
                if is_gradient:
                    signed = a if code == GRADIENT else -a
                    for k in range(nodes):
                        covariance[g, t, t, k, k] += signed * a * noise[g, k]
                elif code == COMBINE:
                    for k in range(nodes):
                        modes = starts[g + 1] - starts[g]
                        covariance[g, t, t, k, k] += modes * mixing.message_noise[phase, k]


advance_basic, advance = kernel_pair(_advance)
