"""The covariances that random nodes and links add, for vectors x and y with R = E xyᵀ.

L is Aᵀ − I with every link up. The links of node j alone would change x by
Φx[k, j] = L[k, j]·(xⱼ − xₖ) + [k = j]·(Lx)ⱼ, which is what that node's absence takes away.
"""

import numpy as np

from ratebench.diffusion.blocks import combine, transpose, weighted_sum
from ratebench.diffusion.theory.moments import SCRATCH_BLOCKS, Mixing, Moments
from ratebench.diffusion.theory.rewriting import LINKS_WITH_LINKS, NODES_WITH_NODES
from ratebench.simd.arrays import LANES
from ratebench.simd.lanes import fma, inlined, load, splat, store

_R, _RT, _LR, _LRT, _LT, _OUT, _MEANS = range(SCRATCH_BLOCKS)
"""R, Rᵀ, L·R, L·Rᵀ, Lᵀ, the result, and a row for the means of y."""


@inlined
def _second_moment(moments: Moments, g: int, x: int, y: int, modes: range, links: int) -> None:
    """Fill the scratch blocks with R = E xyᵀ and its products with L.

    L ignores what all nodes share. On its sides that is taken out first, to keep digits.
    """
    mean, blocks, nodes = moments.mean, moments.blocks, moments.mean.shape[1]
    width, registers = blocks.shape[2] // LANES, len(mean) - 1
    block = blocks.shape[1] * width
    first = ((g * registers + x) * registers + y) * block
    for j in range(nodes * width):
        store(blocks, _R * block + j, load(moments.covariance, first + j))
    for m in modes:
        for k in range(nodes):
            blocks[_MEANS, 0, k] = mean[y, k, m] - (mean[y, 0, m] if links > 0 else 0.0)
        for k in range(nodes):
            own = mean[x, k, m] - (mean[x, 0, m] if links > 1 else 0.0)
            for j in range(width):
                at = _R * block + k * width + j
                store(blocks, at, fma(own, load(blocks, _MEANS * block + j), load(blocks, at)))


@inlined
def _pairs_of_links(blocks: np.ndarray, mixing: Mixing, laplacian: np.ndarray) -> None:
    """out += c₀·L R Lᵀ + c₁·Σⱼ E Φx[k, j]·Φy[m, j]"""
    starts, senders, nodes = mixing.starts, mixing.senders, len(mixing.influence)
    width, (any_two, meeting) = blocks.shape[2] // LANES, mixing.link_covariance[:2]
    block = blocks.shape[1] * width
    transpose(blocks, _RT * block, _R * block, nodes, width)
    combine(blocks, _LR * block, _R * block, width, (starts, senders, laplacian))
    combine(blocks, _LRT * block, _RT * block, width, (starts, senders, laplacian))
    transpose(blocks, _RT * block, _LRT * block, nodes, width)  # R·Lᵀ
    for k in range(nodes):
        for m in range(width):
            # Σⱼ L[k, j]·L[m, j]·(Rⱼⱼ − Rₖⱼ − Rⱼₘ + Rₖₘ), and Σⱼ L[k, j]·(R Lᵀ)[j, m]
            through, both = splat(0.0), splat(0.0)
            own = load(blocks, _R * block + k * width + m)
            for entry in range(starts[k], starts[k + 1]):
                j, at = senders[entry], senders[entry] * width + m
                apart = own - load(blocks, _R * block + at) + (blocks[_R, j, j] - blocks[_R, k, j])
                through = fma(laplacian[entry] * apart, load(blocks, _LT * block + at), through)
                both = fma(laplacian[entry], load(blocks, _RT * block + at), both)
            store(blocks, _OUT * block + k * width + m, fma(meeting, through, any_two * both))
    for k in range(nodes):
        for entry in range(starts[k], starts[k + 1]):
            j, weight = senders[entry], meeting * laplacian[entry]
            blocks[_OUT, j, k] += weight * (blocks[_LR, j, j] - blocks[_LR, j, k])
            blocks[_OUT, k, j] += weight * (blocks[_LRT, j, j] - blocks[_LRT, j, k])
            blocks[_OUT, k, k] += weight * blocks[_LR, k, j]


@inlined
def _single_links(blocks: np.ndarray, mixing: Mixing, laplacian: np.ndarray) -> None:
    """The terms c₂ and c₃, each in E (xⱼ − xₖ)(yⱼ − yₖ) across one link."""
    pair, direction = mixing.link_covariance[2:]
    for k in range(len(mixing.influence)):
        for entry in range(mixing.starts[k] + 1, mixing.starts[k + 1]):
            j, weight = mixing.senders[entry], laplacian[entry]
            across = blocks[_R, j, j] - blocks[_R, j, k] - blocks[_R, k, j] + blocks[_R, k, k]
            blocks[_OUT, k, k] += (pair + direction) * weight * weight * across
            blocks[_OUT, k, j] -= pair * weight * blocks[_LT, k, j] * across


@inlined
def _lay_out(blocks: np.ndarray, mixing: Mixing, laplacian: np.ndarray) -> None:
    """Lᵀ as a dense block. Every phase has the same entries, so the rest stays zero."""
    for k in range(len(mixing.influence)):
        for entry in range(mixing.starts[k], mixing.starts[k + 1]):
            blocks[_LT, mixing.senders[entry], k] = laplacian[entry]


@inlined
def add_fluctuation(
    moments: Moments,
    operation: np.ndarray,
    a: float,
    b: float,
    mixing: Mixing,
    phase: int,
    group_starts: np.ndarray,
) -> None:
    code, target, x, y, partner = operation
    blocks, covariance, laplacian = moments.blocks, moments.covariance, mixing.laplacian[phase]
    nodes, registers = len(mixing.influence), covariance.shape[1]
    width = blocks.shape[2] // LANES
    block, size = blocks.shape[1] * width, nodes * width
    links = 2 if code == LINKS_WITH_LINKS else 0 if code == NODES_WITH_NODES else 1
    if links == 2:
        _lay_out(blocks, mixing, laplacian)
    for g in range(len(covariance)):
        _second_moment(moments, g, x, y, range(group_starts[g], group_starts[g + 1]), links)
        weighted_sum(blocks, _OUT * block, b, _R * block, 0.0, _R * block, size)
        if links == 0:
            for k in range(nodes):
                blocks[_OUT, k, k] += a * blocks[_R, k, k]
        elif links == 1:  # a·E xⱼ·Φy[k, j]
            for k in range(nodes):
                for entry in range(mixing.starts[k], mixing.starts[k + 1]):
                    j, weight = mixing.senders[entry], a * laplacian[entry]
                    blocks[_OUT, j, k] += weight * (blocks[_R, j, j] - blocks[_R, j, k])
                    blocks[_OUT, k, k] += weight * blocks[_R, k, j]
        else:
            if mixing.link_covariance[0] != 0 or mixing.link_covariance[1] != 0:
                _pairs_of_links(blocks, mixing, laplacian)
            _single_links(blocks, mixing, laplacian)
        for side in range(1 if target == partner else 2):
            row, column = (partner, target) if side else (target, partner)
            if side:
                transpose(blocks, _RT * block, _OUT * block, nodes, width)
            at, added = ((g * registers + row) * registers + column) * block, _RT if side else _OUT
            for j in range(size):
                total = load(covariance, at + j) + load(blocks, added * block + j)
                store(covariance, at + j, total)
