"""Randomly pivoted Cholesky: W½KW½ ≈ FFᵀ, with F in blocks of rows.

Chen, Epperly, Tropp and Webber (arXiv:2207.06503) draw each pivot with probability proportional
to the diagonal of the remainder; here it may be to a power of that. A round draws many candidates
at once, and a small pivoted Cholesky drops those that the others make redundant. Each round adds a
panel of columns.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat

import numpy as np
from scipy.linalg.lapack import dpstrf

from ratebench.errors import InputError
from ratebench.kernels import blas, progress
from ratebench.kernels.arrays import Chunked, chunks_of, map_rows, row_lengths
from ratebench.kernels.chunks import even_lengths, slices
from ratebench.kernels.executor import Executor
from ratebench.kernels.functions import Kernel, flush
from ratebench.kernels.sparse import join_rows
from ratebench.kernels.tasks import Lazy, Sized
from ratebench.kernels.triangular import divide_by_transpose
from ratebench.rls.solvers.system import System

REDUNDANT = 1e-3
"""A candidate is dropped when its pivot falls below this fraction of its round's first."""
SHIFT = 2e-6
"""The shift of the diagonal, as a fraction of it, that outweighs rounding in single precision."""
EXPLAINED = {8: 1e-12, 4: 5 * SHIFT}
"""A row is never drawn once its diagonal entry has fallen below this fraction of itself.
The key is the number of bytes in an entry of F."""
BLOCK_MEMORY = 0.25
"""The most that one block of F should take, as a fraction of one thread's memory."""

History = tuple[tuple[int, float], ...]
"""The rank and the remainder's trace before each round."""
RoundPlan = Callable[[History], tuple[int, int]]
"""The candidates that the next round draws, and the most pivots that it takes. Zeros stop."""


def block_lengths(system: System, executor: Executor, share_of_memory: float) -> list[int]:
    """A block for each thread, or several if F may fill much of the memory, but none tiny."""
    blocks = executor.threads * int(np.ceil(min(share_of_memory, 1) / BLOCK_MEMORY))
    return even_lengths(system.n, min(blocks, -(-system.n // system.chunk_size)))


@dataclass(frozen=True, eq=False)
class FactorBlock(Sized):
    """Some consecutive rows of F."""

    where: slice
    rows: np.ndarray
    """The rows of X that belong to this block."""
    scale: np.ndarray
    """The square roots of those rows' weights, W½."""
    diagonal: np.ndarray
    remainder: np.ndarray
    """The diagonal of W½KW½ − FFᵀ."""
    precision: np.dtype
    panels: tuple[np.ndarray, ...] = ()

    @property
    def columns(self) -> list[slice]:
        """The columns of F that each panel holds."""
        return slices([panel.shape[1] for panel in self.panels])


@dataclass(frozen=True, eq=False)
class CandidateDraw(Sized):
    candidates: np.ndarray
    """The positions of the drawn rows, in order; none if the factor is not to grow."""
    random: np.random.Generator
    history: History = ()
    room: int = 0


@dataclass(frozen=True, eq=False)
class CandidateRows(Sized):
    """The candidates' rows of X and of F, and their part of W½."""

    rows: np.ndarray
    known: np.ndarray
    scale: np.ndarray


@dataclass(frozen=True, eq=False)
class PivotRound(Sized):
    """The pivots of one round, as positions among its candidates, and what their panel needs."""

    candidates: np.ndarray
    chosen: np.ndarray
    rows: np.ndarray
    known: np.ndarray
    lower: np.ndarray
    scale: np.ndarray


class LowRank:
    def __init__(
        self,
        system: System,
        rows: Chunked,
        executor: Executor,
        seed: int,
        precision: type,
        greed: int = 1,
    ) -> None:
        """Start F with no columns. Each chunk of `rows`, the system's rows, becomes a block.

        Candidates are drawn in proportion to the remainder's diagonal to the power `greed`.
        """
        self._kernel, self._rows, self._executor = system.kernel, rows, executor
        self.precision, self._greed = precision, greed
        self.pivots = np.zeros(0, dtype=int)
        self.history: History = ()
        self._draw: Lazy[CandidateDraw] = CandidateDraw(self.pivots, np.random.default_rng(seed))
        self._largest = float(np.abs(system.weights * system.diagonal).max())
        weighted = (system.weights != 1).any()
        empty = executor.delayed(partial(empty_block, self._kernel, np.dtype(precision)))
        self.blocks = [
            empty(chunk, some, system.weights[some] if weighted else 1.0)
            for chunk, some in zip(chunks_of(rows), slices(row_lengths(rows)), strict=True)
        ]

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def grow(self, rank: int, plan: RoundPlan) -> None:
        """Add columns up to `rank`, unless the plan stops earlier or nothing remains."""
        delayed = self._executor.delayed
        extend = delayed(partial(add_panel, self._kernel, self._largest))
        while self.rank < rank:
            remainders = [block.remainder for block in self.blocks]
            draw = delayed(partial(draw_candidates, plan, self._greed))(
                self._draw, self.rank, *remainders
            )
            picked = delayed(partial(pick_pivots, self._kernel))(draw, *self._samples(draw))
            # Dask runs a task beside its largest input. Until F has a panel that would be the
            # round, and all tasks would crowd on one worker; so the first columns come as chunks.
            columns = repeat(None) if self.rank else self._columns(picked)
            blocks = list(map(extend, self.blocks, repeat(picked), columns))
            outcome = delayed(outcome_of)(draw, picked)
            self.blocks, self._draw, outcome = self._executor.persist(blocks, draw, outcome)
            # The pivots are known before their panel is, so the next round is sent in time.
            ((pivots, self.history),) = self._executor.fetch(outcome)
            if pivots is None:
                return
            self.pivots = np.concatenate([self.pivots, pivots])
            progress.note(f"low-rank factor, rank {self.rank:,}")

    def pivot_rows(self) -> Lazy[np.ndarray]:
        """F[pivots], which is the Cholesky factor of the pivots' kernel matrix."""
        order = np.argsort(self.pivots)
        draw = CandidateDraw(self.pivots[order], np.random.default_rng(0))
        return self._executor.delayed(reorder_known)(np.argsort(order), *self._samples(draw))

    def _columns(self, picked: Lazy[PivotRound]) -> list[Lazy[np.ndarray]]:
        """The chunks of K[:, pivots]."""
        pivots = picked.rows
        tile = partial(self._kernel, precision=self.precision)
        return chunks_of(
            map_rows(tile, self._rows, pivots, name="kernel", columns=np.nan, dtype=self.precision)
        )

    def _samples(self, draw: Lazy[CandidateDraw]) -> list[Lazy[CandidateRows]]:
        return [self._executor.delayed(take_sample)(block, draw) for block in self.blocks]


def not_positive_error() -> InputError:
    return InputError(
        "is not positive semi-definite on these rows; change its parameters", ("kernel",)
    )


def empty_block(
    kernel: Kernel, precision: np.dtype, rows: np.ndarray, where: slice, weights: np.ndarray | float
) -> FactorBlock:
    diagonal, scale = weights * kernel.diagonal(rows), np.sqrt(weights * np.ones(len(rows)))
    return FactorBlock(where, rows, scale, diagonal, diagonal.clip(0), precision)


def draw_candidates(
    plan: RoundPlan, greed: int, previous: CandidateDraw, rank: int, *remainders: np.ndarray
) -> CandidateDraw:
    remainder = np.concatenate(remainders)
    trace = float(remainder.sum())
    history = (*(entry for entry in previous.history if entry[0] < rank), (rank, trace))
    count, room = plan(history) if trace > 0 else (0, 0)
    if not count:
        return CandidateDraw(np.zeros(0, dtype=int), previous.random, history)
    random = deepcopy(previous.random)  # A task may run twice, so it changes no input.
    odds = (remainder / trace) ** greed
    drawn = random.choice(len(remainder), count, p=odds / odds.sum())
    return CandidateDraw(np.unique(drawn), random, history, room)


def _own(block: FactorBlock, positions: np.ndarray) -> np.ndarray:
    """The row positions that lie in the block, counted from the block's first row."""
    start, stop = block.where.start, block.where.stop
    return positions[(start <= positions) & (positions < stop)] - start


def take_sample(block: FactorBlock, draw: CandidateDraw) -> CandidateRows:
    own = _own(block, draw.candidates)
    nothing = np.empty((len(own), 0), block.precision)
    known = np.hstack([nothing, *(panel[own] for panel in block.panels)])
    return CandidateRows(block.rows[own], known, block.scale[own])


def known_of(samples: Sequence[CandidateRows]) -> np.ndarray:
    return np.concatenate([sample.known for sample in samples])


def reorder_known(order: np.ndarray, *samples: CandidateRows) -> np.ndarray:
    return np.tril(known_of(samples)[order])


def pick_pivots(kernel: Kernel, draw: CandidateDraw, *samples: CandidateRows) -> PivotRound:
    rows, known = join_rows([sample.rows for sample in samples]), known_of(samples)
    scale = np.concatenate([sample.scale for sample in samples])
    lower, order, width = np.zeros((0, 0)), np.zeros(0, dtype=int), 0
    if len(rows):
        remainder = kernel(rows, rows)
        remainder *= scale
        remainder *= scale[:, None]
        # In single precision, a shift keeps rounding from making FFᵀ overshoot the matrix.
        noise = SHIFT * remainder.diagonal() * (known.itemsize == 4)
        remainder -= known @ known.T
        if (first := remainder.diagonal().max()) > 0:
            remainder[np.diag_indices_from(remainder)] += noise
            least = max(REDUNDANT * first, EXPLAINED[4] / SHIFT * noise.min())
            lower, order, width, _ = dpstrf(remainder.T, lower=1, tol=least, overwrite_a=True)
    width = min(width, draw.room)
    chosen, lower = order[:width] - 1, np.tril(lower[:width, :width]).astype(known.dtype, order="C")
    return PivotRound(
        draw.candidates, chosen, rows[chosen], known[chosen], flush(lower), scale[chosen]
    )


def outcome_of(draw: CandidateDraw, picked: PivotRound) -> tuple[np.ndarray | None, History]:
    """The positions of the new pivots, or None if the factor is not to grow; and the history."""
    return picked.candidates[picked.chosen] if len(draw.candidates) else None, draw.history


def add_panel(
    kernel: Kernel,
    largest: float,
    block: FactorBlock,
    picked: PivotRound,
    columns: np.ndarray | None,
) -> FactorBlock:
    """Add (A[:, pivots] − F F[pivots]ᵀ) L⁻ᵀ for A = W½KW½. `columns` are K[:, pivots]."""
    remainder = block.remainder.copy()
    if not len(picked.chosen):
        remainder[_own(block, picked.candidates)] = 0
        return replace(block, remainder=remainder)
    panel = kernel(block.rows, picked.rows, block.precision) if columns is None else columns.copy()
    if (block.scale != 1).any() or (picked.scale != 1).any():
        panel *= block.scale[:, None]
        panel *= picked.scale
    for earlier, some in zip(block.panels, block.columns, strict=True):
        blas.subtract_product(panel, earlier, picked.known[:, some])
    divide_by_transpose(panel, picked.lower)
    remainder -= np.vecdot(flush(panel), panel)
    if panel.itemsize == 8 and remainder.min() < -1e-3 * largest:
        raise not_positive_error()
    remainder[remainder <= EXPLAINED[panel.itemsize] * np.abs(block.diagonal)] = 0
    remainder[_own(block, picked.candidates[picked.chosen])] = 0
    return replace(block, remainder=remainder, panels=(*block.panels, panel))
