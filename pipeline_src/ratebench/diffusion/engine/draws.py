"""The samples that a block of seeds sees, made from NumPy's uniform numbers.

Each seed's streams are read in order of iteration, then node, so a sample does not depend on how
many iterations are drawn at a time or on which cells share them.
"""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.problems.synthetic import SyntheticProblem
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.simd.functions import normal_pair, sigmoid
from ratebench.diffusion.simd.lanes import (
    LANES,
    aligned_zeros,
    fma,
    gather,
    if_less,
    kernel,
    splat,
    store,
    writable,
)
from ratebench.diffusion.streams import Purpose, generator

CACHE_BYTES = 600_000
"""Samples are drawn in blocks of about this size, so that every cell reads them from the cache."""


class Samples(NamedTuple):
    features: np.ndarray
    """steps × rows × dimension × seeds; one step stands for all with full gradients."""
    labels: np.ndarray
    """steps × rows × seeds"""
    noise: np.ndarray
    """steps × nodes × dimension × seeds of standard normals; only the first if `noisy_labels`."""
    residuals: np.ndarray
    """rows × seeds of scratch"""
    row_starts: np.ndarray
    """Node k holds rows row_starts[k]:row_starts[k + 1]."""
    shares: np.ndarray
    """The factor on each node's risk."""
    regularization: float
    logistic: bool
    noisy_labels: bool


class Uniforms:
    """One stream for each seed of a block."""

    def __init__(self, seed: int, purpose: Purpose, block: int, capacity: int) -> None:
        self._generators = [generator(seed, purpose, block * LANES + lane) for lane in range(LANES)]
        # An odd number of cache lines per row keeps the rows from evicting each other.
        self._numbers = np.empty((LANES, (capacity + 7) // 16 * 16 + 8))

    def draw(self, count: int) -> np.ndarray:
        """seeds × at least `count`: the next numbers, at the start of each row."""
        for random, row in zip(self._generators, self._numbers, strict=True):
            random.random(out=row[:count])
        return self._numbers


class Sampler:
    def __init__(self, problem: Problem, seed: int, block: int, noisy: bool) -> None:
        """`noisy` says whether any cell adds noise to its gradients."""
        nodes, dimension = problem.nodes, problem.dimension
        tabular = isinstance(problem, TabularProblem)
        batch, row_starts = problem.batch, writable(problem.row_starts)
        row_starts = np.arange(nodes + 1) * batch if batch else row_starts
        rows = int(row_starts[-1])
        self.steps = int(np.clip(CACHE_BYTES // (8 * LANES * (rows + nodes) * dimension), 2, 256))
        held = self.steps if batch else 1
        self.samples = Samples(
            features=aligned_zeros(held, rows, dimension, LANES),
            labels=aligned_zeros(held, rows, LANES),
            noise=aligned_zeros(self.steps if noisy or not tabular else 0, nodes, dimension, LANES),
            residuals=aligned_zeros(rows, LANES),
            row_starts=row_starts,
            shares=writable(problem.shares),
            regularization=float(problem.regularization),
            logistic=problem.logistic,
            noisy_labels=not (tabular or problem.logistic),
        )
        self._problem = problem
        self._per_step = rows if tabular else nodes * (2 * dimension + 1)
        self._uniforms = Uniforms(seed, Purpose.SAMPLES, block, held * self._per_step)
        if isinstance(problem, TabularProblem):
            capacity = 2 * self.samples.noise.size // LANES
            self._noise = Uniforms(seed, Purpose.GRADIENT_NOISE, block, capacity)
            if not batch:
                self.samples.features[0] = problem.features[..., None]
                self.samples.labels[0] = problem.labels[:, None]

    def draw(self, steps: int) -> Samples:
        """The next `steps` iterations' samples; at most `self.steps`."""
        problem, samples = self._problem, self.samples
        if isinstance(problem, SyntheticProblem):
            uniforms = self._uniforms.draw(steps * self._per_step)
            law = writable(problem.scales), writable(problem.truth)
            _fill_synthetic(samples, steps, uniforms, problem.offset, *law)
        elif isinstance(problem, TabularProblem):
            if problem.batch:
                uniforms = self._uniforms.draw(steps * self._per_step)
                table = problem.features, problem.labels, problem.row_starts
                _fill_rows(samples, steps, uniforms, *map(writable, table))
            if len(samples.noise):
                count = steps * problem.nodes * problem.dimension
                _fill_normals(samples.noise, count, self._noise.draw(2 * count))
        return samples


@kernel
def _fill_synthetic(
    samples: Samples,
    steps: int,
    uniforms: np.ndarray,
    offset: float,
    scales: np.ndarray,
    truth: np.ndarray,
) -> None:
    """A sample takes 2·dimension + 1 numbers. The first picks the mixture's side and the label;
    each later pair gives one coordinate of the features and of the noise."""
    stride, dimension = uniforms.shape[1], len(truth)
    for sample in range(steps * len(samples.shares)):
        at = sample * (2 * dimension + 1)
        first = gather(uniforms, at, stride)
        centre, margin = if_less(first, 0.5, offset, -offset), splat(0.0)
        for m in range(dimension):
            u, v = (
                gather(uniforms, at + 2 * m + 1, stride),
                gather(uniforms, at + 2 * m + 2, stride),
            )
            normal, noise = normal_pair(u, v)
            feature = fma(scales[m], normal, centre)
            margin = fma(truth[m], feature, margin)
            store(samples.features, sample * dimension + m, feature)
            store(samples.noise, sample * dimension + m, noise)
        if samples.logistic:
            rest = 2.0 * if_less(first, 0.5, first, first - 0.5)
            margin = if_less(rest, sigmoid(margin), 1.0, 0.0)
        store(samples.labels, sample, margin)


@kernel
def _fill_rows(
    samples: Samples,
    steps: int,
    uniforms: np.ndarray,
    features: np.ndarray,
    labels: np.ndarray,
    held: np.ndarray,
) -> None:
    """Each number picks one of its node's rows."""
    rows = samples.row_starts[-1]
    for step in range(steps):
        for k in range(len(samples.shares)):
            for slot in range(samples.row_starts[k], samples.row_starts[k + 1]):
                for lane in range(LANES):
                    row = held[k] + int(
                        uniforms[lane, step * rows + slot] * (held[k + 1] - held[k])
                    )
                    samples.labels[step, slot, lane] = labels[row]
                    for m in range(features.shape[1]):
                        samples.features[step, slot, m, lane] = features[row, m]


@kernel
def _fill_normals(normals: np.ndarray, count: int, uniforms: np.ndarray) -> None:
    stride = uniforms.shape[1]
    for j in range(count):
        pair = normal_pair(gather(uniforms, 2 * j, stride), gather(uniforms, 2 * j + 1, stride))
        store(normals, j, pair[0])
