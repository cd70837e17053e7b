"""The samples that a block of seeds sees, made from uniform numbers.

Each seed's streams are read in order of iteration, then node, so a sample does not depend on how
many iterations are drawn at a time or on which cells share them.
"""

from typing import NamedTuple

import numpy as np

from ratebench.diffusion.engine.choices import code_of
from ratebench.diffusion.problems.base import Problem
from ratebench.diffusion.problems.synthetic import SyntheticProblem
from ratebench.diffusion.problems.tabular import TabularProblem
from ratebench.diffusion.streams import Purpose, block_streams
from ratebench.simd.arrays import LANES, aligned_zeros, writable
from ratebench.simd.functions import normal_pair, sigmoid
from ratebench.simd.lanes import fma, if_less, kernel, load, splat, store
from ratebench.simd.random import uniform

CACHE_BYTES = 600_000
"""Samples are drawn in blocks of about this size, so that every cell reads them from the cache."""
_STATES_PER_BLOCK, _LONGEST = 8, 100_000  # in vectors


class Samples(NamedTuple):
    features: np.ndarray
    """The rows' features, steps × rows × features × seeds; with full gradients, only one step."""
    labels: np.ndarray
    """The rows' labels, steps × rows × seeds."""
    noise: np.ndarray
    """steps × (nodes, or synthetic rows) × dimension × seeds of standard normals. A node takes
    those of its first row or, if `noisy_labels`, the first of each row."""
    residuals: np.ndarray
    """Scratch for the loss's slopes, rows × margins × seeds."""
    shifts: np.ndarray
    """steps × dimension × seeds: how far the truth has drifted; empty if it stays."""
    row_starts: np.ndarray
    """Node k holds rows row_starts[k]:row_starts[k + 1]."""
    regularization: float
    loss: int
    """The code of the loss."""
    noisy_labels: bool
    """Whether synthetic labels are margins plus noise; if not, they are classes."""


class Sampler:
    def __init__(
        self, problem: Problem, seed: int, block: int, noisy: bool, fresh: bool = False
    ) -> None:
        """Draw for one block of seeds. `noisy` says whether any cell adds noise to its gradients.

        A `fresh` sampler draws single steps from streams of its own. Its caller sets the shifts.
        """
        nodes, dimension, width = problem.nodes, problem.dimension, problem.width
        tabular = isinstance(problem, TabularProblem)
        batch, row_starts = problem.batch, writable(problem.row_starts)
        row_starts = np.arange(nodes + 1) * batch if batch else row_starts
        rows = int(row_starts[-1])
        noise_rows = nodes if tabular else rows
        has_noise = noisy or not tabular
        step_size = rows * width * bool(batch) + noise_rows * dimension * has_noise
        # A state that is large comes from memory for each block, so its blocks are longer.
        room = max(CACHE_BYTES // (8 * LANES), min(_STATES_PER_BLOCK * nodes * dimension, _LONGEST))
        self.steps = 1 if fresh else int(np.clip(room // max(step_size, 1), 2, 256))
        held, noises = self.steps if batch else 1, self.steps * has_noise
        self.samples = Samples(
            features=aligned_zeros(held, rows, width, LANES),
            labels=aligned_zeros(held, rows, LANES),
            noise=aligned_zeros(noises, noise_rows, dimension, LANES),
            residuals=aligned_zeros(rows, dimension // width, LANES),
            shifts=aligned_zeros(self.steps if problem.drift else 0, dimension, LANES),
            row_starts=row_starts,
            regularization=float(problem.regularization),
            loss=code_of(problem.loss),
            noisy_labels=not (tabular or problem.loss.classifies),
        )
        self._problem, self._drifts = problem, bool(problem.drift) and not fresh
        purpose = Purpose.FRESH_SAMPLES if fresh else Purpose.SAMPLES
        self._stream = block_streams(seed, purpose, block)
        self._shift = np.zeros((dimension, LANES))
        if self._drifts:
            self._moves = block_streams(seed, Purpose.DRIFT, block)
        if isinstance(problem, TabularProblem):
            purpose = Purpose.FRESH_NOISE if fresh else Purpose.GRADIENT_NOISE
            self._noise = block_streams(seed, purpose, block)
            if not batch:
                self.samples.features[0] = problem.features[..., None]
                self.samples.labels[0] = problem.labels[:, None]

    @property
    def shift(self) -> np.ndarray | None:
        """dimension × seeds: how far the truths have moved in the steps drawn, if they drift."""
        return self._shift if self._drifts else None

    def draw(self, steps: int) -> Samples:
        """The next `steps` iterations' samples; at most `self.steps`."""
        problem, samples = self._problem, self.samples
        if isinstance(problem, SyntheticProblem):
            if self._drifts:
                self._drift(steps)
            law = writable(problem.scales), writable(problem.truths)
            _fill_synthetic(samples, steps, self._stream, problem.offset, *law)
        elif isinstance(problem, TabularProblem):
            if problem.batch:
                table = problem.features, problem.labels, problem.row_starts
                _fill_rows(samples, steps, self._stream, *map(writable, table))
            if len(samples.noise):
                count = steps * problem.nodes * problem.dimension
                _fill_normals(samples.noise, count, self._noise)
        return samples

    def _drift(self, steps: int) -> None:
        shifts, count = self.samples.shifts, steps * self._problem.dimension
        _fill_normals(shifts, count, self._moves)
        shifts[:steps] *= np.sqrt(self._problem.drift)
        shifts[0] += self._shift
        self._shift = np.cumsum(shifts[:steps], axis=0, out=shifts[:steps])[-1].copy()


@kernel
def _fill_synthetic(
    samples: Samples,
    steps: int,
    stream: np.ndarray,
    offset: float,
    scales: np.ndarray,
    truths: np.ndarray,
) -> None:
    """A sample takes 2·dimension + 1 numbers. The first picks the mixture's side and the label;
    each later pair gives one coordinate of the features and of the noise."""
    dimension = truths.shape[1]
    rows, batch = samples.row_starts[-1], samples.row_starts[1]
    is_uneven, drifts = max(len(scales), len(truths)) > 1, len(samples.shifts) > 0
    for sample in range(steps * rows):
        node = sample % rows // batch if is_uneven else 0
        scale, truth = scales[min(node, len(scales) - 1)], truths[min(node, len(truths) - 1)]
        first = uniform(stream)
        centre, margin = if_less(first, 0.5, offset, -offset), splat(0.0)
        for m in range(dimension):
            normal, noise = normal_pair(uniform(stream), uniform(stream))
            feature = fma(scale[m], normal, centre)
            margin = fma(truth[m], feature, margin)
            store(samples.features, sample * dimension + m, feature)
            store(samples.noise, sample * dimension + m, noise)
        if drifts:
            for m in range(dimension):
                shift = load(samples.shifts, sample // rows * dimension + m)
                margin = fma(shift, load(samples.features, sample * dimension + m), margin)
        if not samples.noisy_labels:
            rest = 2.0 * if_less(first, 0.5, first, first - 0.5)
            margin = if_less(rest, sigmoid(margin), 1.0, 0.0)
        store(samples.labels, sample, margin)


@kernel
def _fill_rows(
    samples: Samples,
    steps: int,
    stream: np.ndarray,
    features: np.ndarray,
    labels: np.ndarray,
    held: np.ndarray,
) -> None:
    """Fill the samples with a table's rows. Each uniform number picks one of its node's rows."""
    rows = samples.row_starts[-1]
    for step in range(steps):
        for k in range(len(held) - 1):
            for slot in range(samples.row_starts[k], samples.row_starts[k + 1]):
                store(samples.labels, step * rows + slot, uniform(stream) * (held[k + 1] - held[k]))
                for lane in range(LANES):
                    row = held[k] + int(samples.labels[step, slot, lane])
                    samples.labels[step, slot, lane] = labels[row]
                    for m in range(features.shape[1]):
                        samples.features[step, slot, m, lane] = features[row, m]


@kernel
def _fill_normals(normals: np.ndarray, count: int, stream: np.ndarray) -> None:
    for j in range(count):
        store(normals, j, normal_pair(uniform(stream), uniform(stream))[0])
