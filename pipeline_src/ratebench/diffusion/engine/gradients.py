"""The nodes' stochastic gradients, each fused with the sum that reads it."""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.engine.choices import loss_slope
from ratebench.diffusion.engine.draws import Samples
from ratebench.diffusion.engine.links import AWAKE, POWER, LinkState
from ratebench.simd.functions import exp, minimum
from ratebench.simd.lanes import Lanes, absolute, fma, if_less, inlined, load, splat, store


class GradientOp(NamedTuple):
    """target ← a·g(source) + b·other at the nodes first:last, on one step of the samples."""

    target: int
    source: int
    other: int
    a: float
    b: float
    first: int
    last: int
    step: int
    gain: float
    """The gain with which adaptive weights track ‖g‖²."""


@inlined
def _track_power(net: LinkState, node: int, gain: Lanes, power: Lanes) -> None:
    at = POWER * len(net.influence) + node
    old = load(net.nodes, at)
    store(net.nodes, at, fma(gain, minimum(power, 1e300) - old, old) + 1e-300)


@inlined
def gradient(
    memory: np.ndarray, op: GradientOp, samples: Samples, net: LinkState, width: int, plain: bool
) -> None:
    """Run the operation, with g = share·(mean of residual·h + ρ·source) + noise.

    `plain` is a constant at each call: one row per node, nobody asleep and fixed weights.
    """
    target, source, other, a, b, first, last, step, gain = op
    nodes, deviations = len(net.deviations), net.deviations
    first_row = step * len(samples.residuals) if len(samples.labels) > 1 else 0
    # All residuals first: their long dependency chains then overlap in the processor.
    for k in range(first, last):
        start, stop = (k, k + 1) if plain else (samples.row_starts[k], samples.row_starts[k + 1])
        for row in range(start, stop):
            at, w = (first_row + row) * width, source + k * width
            margin = load(samples.features, at) * load(memory, w)
            for m in range(1, width):
                margin = fma(load(samples.features, at + m), load(memory, w + m), margin)
            if samples.noisy_labels:
                margin = fma(-deviations[k], load(samples.noise, at), margin)
            label = load(samples.labels, first_row + row)
            store(samples.residuals, row, loss_slope(samples.loss, (margin, label)))
    noisy = len(samples.noise) > 0 and not samples.noisy_labels
    noises = width if plain else samples.noise.shape[1] // nodes * width
    for k in range(first, last):
        start, stop = (k, k + 1) if plain else (samples.row_starts[k], samples.row_starts[k + 1])
        awake = splat(1.0) if plain else load(net.nodes, AWAKE * nodes + k)
        ridge, per_row = net.shares[k] * samples.regularization, net.shares[k] / (stop - start)
        power = splat(0.0)
        for m in range(width):
            j = k * width + m
            g = ridge * load(memory, source + j)
            for row in range(start, stop):
                feature = load(samples.features, (first_row + row) * width + m)
                g = fma(load(samples.residuals, row) * per_row, feature, g)
            if noisy:
                g = fma(deviations[k], load(samples.noise, (step * nodes + k) * noises + m), g)
            power = fma(g, g, power)
            store(memory, target + j, fma(a * awake, g, b * load(memory, other + j)))
        if not plain and net.adaptive:
            _track_power(net, k, gain * awake, power)


@inlined
def _softmax_residuals(
    memory: np.ndarray, weights: int, samples: Samples, row: int, sample: int, scale: float
) -> None:
    """residuals[row] ← scale·(softmax(Wh) − 1_y), for the W that starts at `weights`."""
    classes, width = samples.residuals.shape[1], samples.features.shape[2]
    first, largest = row * classes, splat(-np.inf)
    for c in range(0, classes, 2):  # two classes at a time share each load of a feature
        d = min(c + 1, classes - 1)
        left, right = splat(0.0), splat(0.0)
        for m in range(width):
            feature = load(samples.features, sample * width + m)
            left = fma(feature, load(memory, weights + c * width + m), left)
            right = fma(feature, load(memory, weights + d * width + m), right)
        store(samples.residuals, first + c, left)
        store(samples.residuals, first + d, right)
        larger = if_less(left, right, right, left)
        largest = if_less(largest, larger, larger, largest)
    total = splat(0.0)
    for c in range(first, first + classes):
        odds = exp(0.0 - minimum(largest - load(samples.residuals, c), 600.0))
        store(samples.residuals, c, odds)
        total = total + odds
    label, share = load(samples.labels, sample), scale / total
    for c in range(classes):
        own = if_less(absolute(label - c), 0.5, scale, 0.0)
        store(samples.residuals, first + c, load(samples.residuals, first + c) * share - own)


@inlined
def softmax_gradient(memory: np.ndarray, op: GradientOp, samples: Samples, net: LinkState) -> None:
    """`gradient` for softmax: a node holds classes × features, and a row a residual per class."""
    target, source, other, a, b, first, last, step, gain = op
    nodes, deviations = len(net.deviations), net.deviations
    classes, width = samples.residuals.shape[1], samples.features.shape[2]
    first_row = step * len(samples.residuals) if len(samples.labels) > 1 else 0
    size, noisy = classes * width, len(samples.noise) > 0
    for k in range(first, last):
        start, stop = samples.row_starts[k], samples.row_starts[k + 1]
        ridge, per_row = net.shares[k] * samples.regularization, net.shares[k] / (stop - start)
        for row in range(start, stop):
            _softmax_residuals(memory, source + k * size, samples, row, first_row + row, per_row)
        awake, power = load(net.nodes, AWAKE * nodes + k), splat(0.0)
        is_plain = stop - start == 1 and not noisy and not net.adaptive
        for c in range(classes):
            if is_plain:
                at, sample = k * size + c * width, (first_row + start) * width
                pull = load(samples.residuals, start * classes + c) * a * awake
                for m in range(width):
                    kept = b * load(memory, other + at + m)
                    kept = fma(a * ridge * awake, load(memory, source + at + m), kept)
                    feature = load(samples.features, sample + m)
                    store(memory, target + at + m, fma(pull, feature, kept))
                continue
            for m in range(width):
                j = k * size + c * width + m
                g = ridge * load(memory, source + j)
                for row in range(start, stop):
                    feature = load(samples.features, (first_row + row) * width + m)
                    g = fma(load(samples.residuals, row * classes + c), feature, g)
                if noisy:
                    g = fma(deviations[k], load(samples.noise, step * nodes * size + j), g)
                if net.adaptive:
                    power = fma(g, g, power)
                store(memory, target + j, fma(a * awake, g, b * load(memory, other + j)))
        if net.adaptive:
            _track_power(net, k, gain * awake, power)
