"""Randomly pivoted Cholesky: W½KW½ ≈ FFᵀ, with the rows of F spread over the workers.

Chen, Epperly, Tropp and Webber (arXiv:2207.06503) draw each pivot with probability proportional
to the diagonal of the remainder. Here a round draws many candidates at once, and a small
pivoted Cholesky drops those that the others make redundant. Each round adds a panel of columns.
"""

from itertools import accumulate, pairwise

import numpy as np
from scipy.linalg.lapack import dpstrf

from ratebench.errors import InputError
from ratebench.rls import blas
from ratebench.rls.solvers.system import System
from ratebench.rls.tiles import KernelMatrix, even_slices
from ratebench.rls.workers import Handle, Workers

CANDIDATES = 512
REDUNDANT = 1e-3
"""A candidate is dropped when its pivot falls below this fraction of its round's first."""
EXPLAINED = 1e-12
"""A row is never drawn once its diagonal entry has fallen below this fraction of itself."""


class LowRank:
    def __init__(self, system: System, workers: Workers, seed: int) -> None:
        self._system, self._workers = system, workers
        self._random = np.random.default_rng(seed)
        self._matrix = workers.share(system.matrix)
        self._scale = np.sqrt(system.weights)
        self._parts = dict(enumerate(even_slices(system.n, workers.count)))
        self._panels: dict[int, list[Handle]] = {worker: [] for worker in self._parts}
        self._widths: list[int] = []
        self._diagonal = system.weights * system.kernel.diagonal(system.matrix.left)
        self._remainder = np.maximum(self._diagonal, 0)
        self.pivots = np.zeros(0, dtype=int)

    @property
    def rank(self) -> int:
        return len(self.pivots)

    def grow(self, rank: int, until_trace: float = 0.0) -> None:
        """Add columns up to `rank`, or until the remainder's trace falls to `until_trace`."""
        while self.rank < rank and (trace := self._remainder.sum()) > until_trace:
            room = rank - self.rank
            draws = min(CANDIDATES, 2 * room)
            drawn = self._random.choice(self._system.n, draws, p=self._remainder / trace)
            self._add_round(np.unique(drawn), room)

    def _add_round(self, candidates: np.ndarray, room: int) -> None:
        rows, scale = self._system.matrix.left[candidates], self._scale[candidates]
        known = self.rows(candidates)
        block = self._system.kernel(rows, rows) * np.outer(scale, scale) - known @ known.T
        if block.diagonal().max() <= 0:
            self._remainder[candidates] = 0
            return
        lower, order, useful, _ = dpstrf(block, lower=1, tol=REDUNDANT * block.diagonal().max())
        width = min(useful, room)
        chosen = order[:width] - 1
        step = candidates[chosen], known[chosen], np.tril(lower[:width, :width]), self._scale
        for worker, part in self._parts.items():
            panels = self._panels[worker]
            panels.append(
                self._workers.submit(worker, add_panel, self._matrix, list(panels), part, *step)
            )
        calls = {worker: (panels[-1],) for worker, panels in self._panels.items()}
        self._remainder -= np.concatenate(self._workers.exchange(squared_norms, calls))
        if self._remainder.min() < -1e-3 * np.abs(self._diagonal).max():
            raise not_positive_error()
        self._remainder[self._remainder <= EXPLAINED * np.abs(self._diagonal)] = 0
        self._remainder[candidates[chosen]] = 0
        self.pivots = np.concatenate([self.pivots, candidates[chosen]])
        self._widths.append(width)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        """F[positions], as (len(positions), rank)."""
        rows = np.empty((len(positions), self.rank))
        if self.rank:
            owned = [(p.start <= positions) & (positions < p.stop) for p in self._parts.values()]
            calls = {
                worker: (self._panels[worker], positions[owned[worker]] - part.start)
                for worker, part in self._parts.items()
            }
            for mask, found in zip(owned, self._workers.exchange(take_rows, calls), strict=True):
                rows[mask] = found
        return rows

    def gram(self) -> np.ndarray:
        """The lower triangle of FᵀF, as (rank, rank)."""
        gram = np.zeros((self.rank, self.rank))
        for last, rows in enumerate(_slices(self._widths)):
            calls = {worker: (panels[: last + 1],) for worker, panels in self._panels.items()}
            for part in self._workers.exchange(gram_rows, calls):
                gram[rows, : rows.stop] += part
        return gram

    def project(self, vectors: np.ndarray) -> np.ndarray:
        """Fᵀv, for v (n, t)."""
        calls = {k: (self._panels[k], vectors[part]) for k, part in self._parts.items()}
        return np.sum(self._workers.exchange(project_panels, calls), axis=0)

    def combine(self, weights: np.ndarray) -> np.ndarray:
        """Fu, for u (rank, t)."""
        calls = {worker: (panels, weights) for worker, panels in self._panels.items()}
        return np.concatenate(self._workers.exchange(combine_panels, calls))


def not_positive_error() -> InputError:
    return InputError(
        "is not positive semi-definite on these rows; change its parameters", ("kernel",)
    )


def add_panel(
    matrix: KernelMatrix,
    panels: list[np.ndarray],
    part: slice,
    pivots: np.ndarray,
    known: np.ndarray,
    lower: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    """(A[part, pivots] − F[part] F[pivots]ᵀ) L⁻ᵀ, where A = W½KW½ and `known` is F[pivots]."""
    panel = matrix.kernel(matrix.left[part], matrix.left[pivots])
    if (scale != 1).any():
        panel *= scale[part, None]
        panel *= scale[pivots]
    for earlier, columns in zip(panels, _columns(panels), strict=True):
        blas.subtract_product(panel, earlier, known[:, columns])
    blas.divide_by_transpose(panel, lower)
    return panel


def squared_norms(panel: np.ndarray) -> np.ndarray:
    return np.vecdot(panel, panel)


def take_rows(panels: list[np.ndarray], positions: np.ndarray) -> np.ndarray:
    return np.hstack([panel[positions] for panel in panels])


def gram_rows(panels: list[np.ndarray]) -> np.ndarray:
    return np.hstack([panels[-1].T @ panel for panel in panels])


def project_panels(panels: list[np.ndarray], vectors: np.ndarray) -> np.ndarray:
    return np.concatenate([panel.T @ vectors for panel in panels])


def combine_panels(panels: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    pairs = zip(panels, _columns(panels), strict=True)
    return np.sum([panel @ weights[columns] for panel, columns in pairs], axis=0)


def _columns(panels: list[np.ndarray]) -> list[slice]:
    """The columns of F that each panel holds."""
    return _slices([panel.shape[1] for panel in panels])


def _slices(widths: list[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
