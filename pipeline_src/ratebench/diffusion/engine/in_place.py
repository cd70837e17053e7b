"""Adapt and combine within one register, where two would not fit in the processor's cache."""

import numpy as np

from ratebench.diffusion.blocks import Weights, combine_into
from ratebench.diffusion.program import COMBINE, GRADIENT, Program
from ratebench.simd.lanes import inlined, load, store

STRIP = 16
"""The number of every node's coordinates that are combined at a time."""
LEAST_VECTORS = 3000
LEAST_WIDTH = 8 * STRIP
"""The least state that gains enough from this form to be worth compiling it for."""


def pays(nodes: int, width: int) -> bool:
    return nodes * width >= LEAST_VECTORS and width >= LEAST_WIDTH


def rewritten(program: Program) -> np.ndarray:
    """The operations, with ψ ← adapt(w), w ← Aᵀψ turned into w ← adapt(w), w ← Aᵀw.

    The register of ψ becomes the combination's partner, in which it keeps its copies.
    """
    operations = program.operations.copy()
    for at in range(1, len(operations)):
        (before, adapted, *_), (code, target, source, *_) = operations[at - 1 : at + 1]
        is_pair = (before, code, adapted) == (GRADIENT, COMBINE, source)
        if is_pair and not program.live[at, source]:
            operations[at - 1, 1] = target
            operations[at, 1:] = target, target, target, source
    return operations


@inlined
def combine_in_place(
    memory: np.ndarray, block: int, spare: int, width: int, matrix: Weights
) -> None:
    """block[k] ← Σₗ a_lk·block[l], with the sums of `combine` in the same order."""
    nodes = len(matrix[0]) - 1
    for first in range(0, width, STRIP):
        count = min(STRIP, width - first)
        for k in range(nodes):
            for m in range(count):
                store(memory, spare + k * count + m, load(memory, block + k * width + first + m))
        combine_into(memory, block + first, width, spare, count, matrix)
