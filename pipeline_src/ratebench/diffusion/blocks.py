"""Linear maps on blocks of `nodes × width` vectors, each named by its first vector's index."""

import numpy as np

from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import fma, gather, inlined, load, splat, store

Weights = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A combination matrix: a `Network`'s starts and senders, and the weights beside those."""


@inlined
def weighted_sum(
    memory: np.ndarray, target: int, a: float, x: int, b: float, y: int, size: int
) -> None:
    """target ← a·x + b·y"""
    for j in range(size):
        store(memory, target + j, fma(a, load(memory, x + j), b * load(memory, y + j)))


@inlined
def combine(memory: np.ndarray, target: int, source: int, width: int, matrix: Weights) -> None:
    """target[k] ← Σₗ a_lk·source[l]. The blocks must differ."""
    combine_into(memory, target, width, source, width, matrix)


@inlined
def combine_into(
    memory: np.ndarray, target: int, stride: int, source: int, width: int, matrix: Weights
) -> None:
    """`combine`, two vectors at a time, for a target whose nodes lie `stride` apart."""
    starts, senders, weights = matrix
    for k in range(len(starts) - 1):
        first, last = starts[k], starts[k + 1]
        for m in range(0, width - 1, 2):
            left, right = splat(0.0), splat(0.0)
            for edge in range(first, last):
                sent = source + senders[np.uint64(edge)] * width + m
                weight = weights[np.uint64(edge)]
                left = fma(weight, load(memory, sent), left)
                right = fma(weight, load(memory, sent + 1), right)
            store(memory, target + k * stride + m, left)
            store(memory, target + k * stride + m + 1, right)
        if width % 2:
            total = splat(0.0)
            for edge in range(first, last):
                sent = source + (senders[np.uint64(edge)] + 1) * width - 1
                total = fma(weights[np.uint64(edge)], load(memory, sent), total)
            store(memory, target + k * stride + width - 1, total)


@inlined
def average(memory: np.ndarray, target: int, source: int, width: int, shares: np.ndarray) -> None:
    """target[k] ← Σₗ pₗ·source[l] for every k"""
    for m in range(width):
        total = splat(0.0)
        for node in range(len(shares)):
            total = fma(shares[node], load(memory, source + node * width + m), total)
        for node in range(len(shares)):
            store(memory, target + node * width + m, total)


@inlined
def transpose(blocks: np.ndarray, target: int, source: int, nodes: int, width: int) -> None:
    for m in range(width):
        for k in range(nodes):
            column = gather(blocks, (source + m * LANES * width) * LANES + k, width * LANES)
            store(blocks, target + k * width + m, column)
