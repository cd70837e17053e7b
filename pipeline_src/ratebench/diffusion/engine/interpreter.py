"""The hot loop: run a program's operations on the registers of one cell."""

import numpy as np

from ratebench.diffusion.engine.draws import Samples
from ratebench.diffusion.engine.links import AWAKE, POWER, Links, debias, exchange, refresh_weights
from ratebench.diffusion.program import AVERAGE, COMBINE, DEBIAS, GRADIENT, SUM
from ratebench.diffusion.simd.blocks import average, combine, weighted_sum
from ratebench.diffusion.simd.functions import minimum, sigmoid
from ratebench.diffusion.simd.lanes import fma, inlined, kernel, load, splat, store

REFRESH = -1
"""The operation that opens each iteration of a cell whose weights change."""

FORGETTING = 32
"""Adaptive weights track ‖g‖² with gain 32/(i + 31). Iteration j then counts (j/i)³¹ times as much
as iteration i, which forgets an early overshoot, and the estimate still converges."""


@inlined
def _gradient(
    memory: np.ndarray,
    blocks: tuple[int, int, int],
    a: float,
    b: float,
    samples: Samples,
    step: int,
    deviations: np.ndarray,
    net: Links,
    gain: float,
    width: int,
    plain: bool,
) -> None:
    """target ← a·g + b·other, with g = share·(mean of residual·h + ρ·source) + noise.

    `plain` is a constant at each call: one row per node, nobody asleep and fixed weights.
    """
    (target, source, other), nodes = blocks, len(deviations)
    first_row = step * len(samples.residuals) if len(samples.labels) > 1 else 0
    # All residuals first: their long dependency chains then overlap in the processor.
    for k in range(nodes):
        start, stop = (k, k + 1) if plain else (samples.row_starts[k], samples.row_starts[k + 1])
        for row in range(start, stop):
            at = (first_row + row) * width
            margin = load(samples.features, at) * load(memory, source + k * width)
            for m in range(1, width):
                margin = fma(
                    load(samples.features, at + m), load(memory, source + k * width + m), margin
                )
            if samples.logistic:
                margin = sigmoid(margin)
            elif samples.noisy_labels:
                margin = fma(-deviations[k], load(samples.noise, at), margin)
            store(samples.residuals, row, margin - load(samples.labels, first_row + row))
    noisy = len(samples.noise) > 0 and not samples.noisy_labels
    for k in range(nodes):
        start, stop = (k, k + 1) if plain else (samples.row_starts[k], samples.row_starts[k + 1])
        awake = splat(1.0) if plain else load(net.nodes, AWAKE * nodes + k)
        ridge, per_row = (
            samples.shares[k] * samples.regularization,
            samples.shares[k] / (stop - start),
        )
        power = splat(0.0)
        for m in range(width):
            j = k * width + m
            g = ridge * load(memory, source + j)
            for row in range(start, stop):
                feature = load(samples.features, (first_row + row) * width + m)
                g = fma(load(samples.residuals, row) * per_row, feature, g)
            if noisy:
                g = fma(deviations[k], load(samples.noise, step * nodes * width + j), g)
            power = fma(g, g, power)
            store(memory, target + j, fma(a * awake, g, b * load(memory, other + j)))
        if not plain and net.adaptive:
            old = load(net.nodes, POWER * nodes + k)
            new = fma(gain * awake, minimum(power, 1e300) - old, old)
            store(net.nodes, POWER * nodes + k, new + 1e-300)


@kernel
def advance(
    registers: np.ndarray,
    operations: np.ndarray,
    coefficients: np.ndarray,
    samples: Samples,
    first_step: int,
    first_iteration: int,
    deviations: np.ndarray,
    net: Links,
    uniforms: np.ndarray,
) -> None:
    """Run one iteration per row of `coefficients` on registers × nodes × dimension × seeds."""
    nodes, width = registers.shape[1], registers.shape[2]
    size, cursor, changing = nodes * width, 0, len(net.current) > 0
    plain = not changing and len(samples.residuals) == nodes
    for offset in range(len(coefficients)):
        step, gain = first_step + offset, FORGETTING / (first_iteration + offset + FORGETTING - 1)
        for index in range(len(operations)):
            code = operations[index, 0]
            target, source = operations[index, 1] * size, operations[index, 2] * size
            other = operations[index, 3] * size
            a, b = coefficients[offset, index, 0], coefficients[offset, index, 1]
            if code == GRADIENT:
                blocks = (target, source, other)
                if plain:
                    _gradient(
                        registers, blocks, a, b, samples, step, deviations, net, gain, width, True
                    )
                else:
                    _gradient(
                        registers, blocks, a, b, samples, step, deviations, net, gain, width, False
                    )
            elif code == SUM:
                weighted_sum(registers, target, a, source, b, other, size)
            elif code == COMBINE and a == 0:
                weighted_sum(registers, target, 1.0, source, 0.0, source, size)
            elif code == COMBINE and changing:
                cursor = exchange(registers, target, source, width, net, uniforms, cursor)
            elif code == COMBINE:
                combine(registers, target, source, width, net.starts, net.senders, net.weights)
            elif code == AVERAGE:
                average(registers, target, source, width, net.influence)
            elif code == DEBIAS:
                debias(registers, target, source, width, net)
            else:
                cursor = refresh_weights(net, uniforms, cursor)
