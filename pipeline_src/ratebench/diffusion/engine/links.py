"""Combination over links whose weights change: links that fail, and weights that adapt."""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.simd.functions import minimum, normal_pair
from ratebench.diffusion.simd.lanes import (
    floor,
    fma,
    gather,
    if_less,
    inlined,
    load,
    splat,
    sqrt,
    store,
)


class Links(NamedTuple):
    """A cell's network. Arrays of entries stand beside `senders`, as in `Network`."""

    starts: np.ndarray
    senders: np.ndarray
    weights: np.ndarray
    influence: np.ndarray
    link_of: np.ndarray
    """Each entry's link: both directions of an undirected link fail together."""
    current: np.ndarray
    """entries × seeds: this iteration's weights; empty if they never change."""
    nodes: np.ndarray
    """(AWAKE, POWER, MASS, scratch) × nodes × seeds"""
    rounded: np.ndarray
    """1 × nodes × dimension × seeds of scratch for quantised messages"""
    links: int
    loss: float
    sleep: float
    noise: float
    quantization: float
    adaptive: bool
    sender_keeps: bool
    """Push-sum: an unsent share stays with the sender, so rows of A sum to one, not columns."""


AWAKE, POWER, MASS, _SCRATCH = range(4)


@inlined
def refresh_weights(net: Links, uniforms: np.ndarray, cursor: int) -> int:
    """Draw who sleeps, then which links are down, and move the lost weight to the diagonal."""
    nodes, stride = len(net.influence), uniforms.shape[1]
    for k in range(nodes):
        store(net.current, net.starts[k], splat(1.0))
        if net.sleep:
            awake = if_less(gather(uniforms, cursor + k, stride), net.sleep, 0.0, 1.0)
            store(net.nodes, AWAKE * nodes + k, awake)
    cursor += nodes if net.sleep else 0
    for k in range(nodes):
        size = net.starts[k + 1] - net.starts[k]
        for entry in range(net.starts[k] + 1, net.starts[k + 1]):
            sender, weight = net.senders[entry], splat(net.weights[entry])
            if net.adaptive:  # (28) with p ∝ 1/power: min(powerₖ / (powerₗ·|Nₗ|), 1/|Nₖ|)
                theirs = load(net.nodes, POWER * nodes + sender)
                theirs = theirs * (net.starts[sender + 1] - net.starts[sender])
                weight = minimum(load(net.nodes, POWER * nodes + k) / theirs, 1 / size)
            if net.sleep:
                weight = weight * load(net.nodes, AWAKE * nodes + k)
                weight = weight * load(net.nodes, AWAKE * nodes + sender)
            if net.loss:
                draw = gather(uniforms, cursor + net.link_of[entry], stride)
                weight = if_less(draw, net.loss, 0.0, weight)
            store(net.current, entry, weight)
            keeper = net.starts[sender if net.sender_keeps else k]
            store(net.current, keeper, load(net.current, keeper) - weight)
    return cursor + (net.links if net.loss else 0)


@inlined
def exchange(
    memory: np.ndarray,
    target: int,
    source: int,
    width: int,
    net: Links,
    uniforms: np.ndarray,
    cursor: int,
) -> int:
    """Combine with this iteration's weights. A node's own value is neither rounded nor noisy."""
    nodes, stride = len(net.influence), uniforms.shape[1]
    messages, first = memory, source
    if net.quantization:
        for j in range(nodes * width):
            dithered = load(memory, source + j) / net.quantization
            dithered = dithered + gather(uniforms, cursor + j, stride)
            store(net.rounded, j, floor(dithered) * net.quantization)
        messages, first = net.rounded, 0
        cursor += nodes * width
    for k in range(nodes):
        # Independent noise on each message sums to one draw of variance noise·Σₗ a_lk².
        squares = splat(0.0)
        for entry in range(net.starts[k] + 1, net.starts[k + 1] if net.noise else 0):
            squares = fma(load(net.current, entry), load(net.current, entry), squares)
        for m in range(width):
            total = load(net.current, net.starts[k]) * load(memory, source + k * width + m)
            for entry in range(net.starts[k] + 1, net.starts[k + 1]):
                message = load(messages, first + net.senders[entry] * width + m)
                total = fma(load(net.current, entry), message, total)
            if net.noise:
                u, v = gather(uniforms, cursor, stride), gather(uniforms, cursor + 1, stride)
                total = fma(sqrt(squares * net.noise), normal_pair(u, v)[0], total)
                cursor += 2
            store(memory, target + k * width + m, total)
    return cursor


@inlined
def debias(memory: np.ndarray, target: int, source: int, width: int, net: Links) -> None:
    """mass ← Aᵀ·mass, which is sent exactly; target ← source / mass"""
    nodes = len(net.influence)
    for k in range(nodes):
        mass = splat(0.0)
        for entry in range(net.starts[k], net.starts[k + 1]):
            weight = load(net.current, entry) if len(net.current) else splat(net.weights[entry])
            mass = fma(weight, load(net.nodes, MASS * nodes + net.senders[entry]), mass)
        store(net.nodes, _SCRATCH * nodes + k, mass)
    for k in range(nodes):
        mass = load(net.nodes, _SCRATCH * nodes + k)
        store(net.nodes, MASS * nodes + k, mass)
        for j in range(k * width, (k + 1) * width):
            store(memory, target + j, load(memory, source + j) / mass)
