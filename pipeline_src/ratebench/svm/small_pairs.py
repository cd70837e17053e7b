"""Solve many small pairs of classes in one compiled loop, from blocks of the kernel they share."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from ratebench.kernels.chunks import slices
from ratebench.simd.arrays import LANES, aligned_zeros
from ratebench.simd.lanes import inlined, kernel
from ratebench.svm import smo
from ratebench.svm.dual import ROUNDING, SUM_ROUNDING
from ratebench.svm.machine import LEAST_PATIENCE, Settings
from ratebench.svm.rows import KernelRows
from ratebench.svm.solutions import Solutions, pair_number

GROUP_ROWS = 512
"""Classes are gathered into groups of at most so many rows. A block is between two groups."""


def solve(
    rows: KernelRows, costs: np.ndarray, classes: np.ndarray, settings: Settings, found: Solutions
) -> Iterator[int]:
    """Try each pair of these classes, and yield the number solved by each block.

    A pair on which SMO is slow, or which rounding troubles, is left as it was.
    """
    starts, sizes = found.starts, np.diff(found.starts)
    groups = _groups(classes, sizes)
    members = [np.concatenate([np.arange(*starts[c : c + 2]) for c in group]) for group in groups]
    places = np.zeros(len(sizes), int)  # Where each class starts within its group.
    for group in groups:
        places[group] = sizes[group].cumsum() - sizes[group]
    width = -(-2 * sizes[classes].max() // LANES) * LANES
    scratch = aligned_zeros(width, width), aligned_zeros(7, width), aligned_zeros(2, LANES)
    within = np.empty((len(rows), sizes[classes].max()))  # Each row's entries in its own class.
    limits = settings.tol, min(settings.most_steps, LEAST_PATIENCE)
    answers = found.coefficients, found.intercepts, found.gaps, found.steps
    # The blocks on the diagonal come first, as they fill `within`.
    blocks = combinations_with_replacement(range(len(groups)), 2)
    for a, b in sorted(blocks, key=lambda block: block[0] != block[1]):
        if a == b:
            block = rows[members[a]].matrix()
            for c, own in zip(groups[a], slices(sizes[groups[a]]), strict=True):
                within[starts[c] : starts[c + 1], : sizes[c]] = block[own, own]
        else:
            block = rows[members[a]].columns(rows[members[b]])
        problem = block, within, groups[a], groups[b], starts, places, costs
        yield _solve_block(*problem, *limits, *scratch, *answers)


def _groups(classes: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    groups: list[list[int]] = []
    room = 0
    for c in classes:
        if sizes[c] > room:
            groups.append([])
            room = GROUP_ROWS
        groups[-1].append(c)
        room -= sizes[c]
    return list(map(np.array, groups))


@kernel
def _solve_block(
    block: np.ndarray,
    within: np.ndarray,
    firsts: np.ndarray,
    seconds: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    costs: np.ndarray,
    tol: float,
    most_steps: int,
    matrix: np.ndarray,
    table: np.ndarray,
    scratch: np.ndarray,
    coefficients: np.ndarray,
    intercepts: np.ndarray,
    gaps: np.ndarray,
    all_steps: np.ndarray,
) -> int:
    solved = 0
    for a in firsts:
        for b in seconds:
            if a >= b:
                continue
            split = starts[a + 1] - starts[a]
            q = split + starts[b + 1] - starts[b]
            for i in range(q):
                row, first = (starts[a] + i, 0) if i < split else (starts[b] + i - split, split)
                for j in range(split if i < split else q - split):
                    matrix[i, first + j] = within[row, j]
                for j in range(q - split if i < split else 0):
                    matrix[i, split + j] = block[places[a] + i, places[b] + j]
                    matrix[split + j, i] = matrix[i, split + j]
                sign = 1.0 if i < split else -1.0
                table[0, i], table[1, i], table[4, i] = 0.0, sign, matrix[i, i]
                table[2, i], table[3, i] = min(sign * costs[row], 0), max(sign * costs[row], 0)
            for i in range(q, min(q + LANES, table.shape[1])):  # The padding is never chosen.
                table[0, i] = table[1, i] = table[2, i] = table[3, i] = 0.0
            steps = smo.iterate(matrix, table, scratch, q, 0.99 * tol, most_steps)
            gap, intercept = _judge(matrix, table, split, q)
            if gap < tol:
                pair, solved = pair_number(a, b, len(starts) - 1), solved + 1
                intercepts[pair], gaps[pair], all_steps[pair] = intercept, gap, steps
                for i in range(split):
                    coefficients[b - 1, starts[a] + i] = table[0, i]
                for i in range(split, q):
                    coefficients[a, starts[b] + i - split] = table[0, i]
    return solved


@inlined
def _judge(matrix: np.ndarray, table: np.ndarray, split: int, q: int) -> tuple[float, float]:
    """The gap with its rounding, and the intercept, as `Dual` has them, from fresh gradients."""
    beta, gradient, lower, upper = table[0], table[1], table[2], table[3]
    for i in range(q):
        gradient[i] = 1.0 if i < split else -1.0
    entry = largest = total = 0.0
    for i in range(q):
        row, own = matrix[i], beta[i]
        entry, largest, total = max(entry, abs(row[i])), max(largest, abs(own)), total + abs(own)
        for j in range(q if own else 0):
            gradient[j] -= own * row[j]
    top, bottom, free, free_sum = -np.inf, np.inf, 0, 0.0
    for i in range(q):
        rises, falls = beta[i] < upper[i], beta[i] > lower[i]
        top = max(top, gradient[i]) if rises else top
        bottom = min(bottom, gradient[i]) if falls else bottom
        if rises and falls:
            free, free_sum = free + 1, free_sum + gradient[i]
    rounding = max(ROUNDING * max(entry * largest, 1), SUM_ROUNDING * entry * total)
    gap = max(top - bottom, 0) + rounding if total < np.inf else np.inf
    return gap, free_sum / free if free else (top + bottom) / 2
