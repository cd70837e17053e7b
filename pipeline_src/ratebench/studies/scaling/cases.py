"""The problems that a scaling study times, and the sizes that it chooses for them."""

import math
from dataclasses import dataclass

import numpy as np

from ratebench.kernels.cluster_use import LEAST_FLOPS
from ratebench.studies import costs
from ratebench.studies.scaling.paired import THREADS
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.solver_names import PEER, SVM

WORK_EXPONENT = {"cholesky": 3, "cg": 2, "nystrom": 1, PEER: 3, SVM: 2}
"""For large n, a solver's work grows as n to this power."""

PROBE_ROWS = 256
_ROUND_SIZES = [digits * 10**power for power in range(2, 7) for digits in range(10, 100)]
_MOST_CORES = 16
_MOST_BYTES = 8e9
_MOST_TILES_A_SIDE = 24
_TIME_SHARE = {"nystrom": 1 / 5, SVM: 1 / 2}
"""The share of `speedup_seconds` for solvers that wait less on the scheduler than exact RLS."""
_LEAST_FLOPS_ON_THREADS = 2e10
_LEAST_FLOPS_ON_A_CLUSTER = {"cholesky": LEAST_FLOPS, "cg": LEAST_FLOPS, "nystrom": 5e10}
"""`nystrom` needs less, as it goes over the rows once, and sends no tiles between workers."""


@dataclass(frozen=True)
class Case:
    """The problem and the solver of one timed fit."""

    solver: str
    n: int
    dimension: int
    alpha: float
    centers: int | None
    chunk_size: int | None
    seed: int
    precision_rows: int | None = None
    """The largest size of the case's series, whose precision all of the series has."""

    @property
    def fit_bytes(self) -> int:
        return costs.fit_bytes(self.solver, self.n, self.dimension, self.centers or 0)

    @property
    def usual_seconds(self) -> float:
        return costs.usual_seconds(self.solver, self.n, self.dimension, self.centers or 0)

    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X (n, d) standard normal, y = sin(Σx/√d) + noise, and further rows to predict at.

        The SVM gets the two halves of y as its classes.
        """
        rng = np.random.default_rng(self.seed)
        probe, X = np.split(
            rng.standard_normal((PROBE_ROWS + self.n, self.dimension)), [PROBE_ROWS]
        )
        signal = np.sin(X.sum(axis=1) / np.sqrt(self.dimension))
        y = signal + 0.1 * rng.standard_normal(self.n)
        return X, y > np.median(y) if self.solver == SVM else y, probe

    def least_rows(self, backend: str) -> float:
        """The size from which the work outweighs its scheduling, so that speedup can be claimed.

        It is NaN for a solver of which the claim does not speak.
        """
        if self.solver not in _LEAST_FLOPS_ON_A_CLUSTER:
            return math.nan
        least = _LEAST_FLOPS_ON_A_CLUSTER[self.solver]
        least = _LEAST_FLOPS_ON_THREADS if backend == THREADS else least
        large = (
            n
            for n in _ROUND_SIZES
            if costs.usual_flops(self.solver, n, self.dimension, self.centers or 0) >= least
            and n > (self.chunk_size or 0)
        )
        return next(large, _ROUND_SIZES[-1])


def speedup_size(study: ScalingSpec, solver: str, cores: int) -> int:
    """The user's size, or the largest round one whose usual time is within the cores' budget.

    It comes from flop counts and not from a clock, so that the same cores give the same cells.
    """
    if given := study.given_sizes.get(solver):
        return given
    budget = study.speedup_seconds * min(cores, _MOST_CORES) * _TIME_SHARE.get(solver, 1)
    most_rows = _MOST_TILES_A_SIDE * study.chunk_size if study.chunk_size else math.inf
    problem = study.dimension, study.centers
    affordable = [
        n
        for n in _ROUND_SIZES
        if n <= most_rows
        and costs.usual_seconds(solver, n, *problem) <= budget
        and costs.fit_bytes(solver, n, *problem) <= _MOST_BYTES
    ]
    return max(*study.sizes, *affordable, 0)
