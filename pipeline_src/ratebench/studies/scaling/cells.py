"""The settings that a scaling study times or predicts, and their keys in the store."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from ratebench.runtime.keys import code_key, digest
from ratebench.studies import costs
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.solver_names import PEER, SVM

BENCH = "ratebench.studies.scaling.bench"
"""The module that times a cell."""

WORK_EXPONENT = {"cholesky": 3, "cg": 2, "nystrom": 1, PEER: 3, SVM: 2}
"""For large n, a solver's work grows as n to this power."""

PROBE_ROWS = 256
_MOST_CORES = 16
_MOST_BYTES = 8e9
_MOST_TILES_A_SIDE = 24
_TIME_SHARE = {"nystrom": 1 / 5, SVM: 1 / 2}
"""The share of `speedup_seconds` for solvers that wait less on the scheduler than exact RLS."""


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

    @property
    def fit_bytes(self) -> int:
        return costs.fit_bytes(self.solver, self.n, self.dimension, self.centers or 0)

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


@dataclass(frozen=True)
class ScalingCell:
    experiment: str
    """size, strong or weak; pair, a size on two workers; or model, a strong cell's prediction."""
    case: Case
    workers: int
    repeats: int

    @property
    def cores(self) -> int:
        """The number of cores that timing this cell needs."""
        return 1 if self.experiment == "model" else self.workers

    @property
    def key(self) -> str:
        return digest("scaling", asdict(self), code_key(BENCH))


def overheads_key() -> str:
    return digest("scaling overheads", code_key(BENCH))


def speedup_size(study: ScalingSpec, solver: str, cores: int) -> int:
    """The user's size, or the largest round one whose usual time is within the cores' budget.

    It comes from flop counts and not from a clock, so that the same cores give the same cells.
    """
    if study.speedup_size:
        return study.speedup_size
    budget = study.speedup_seconds * min(max(cores, 2), _MOST_CORES) * _TIME_SHARE.get(solver, 1)
    most_rows = _MOST_TILES_A_SIDE * study.chunk_size if study.chunk_size else math.inf
    problem = study.dimension, study.centers
    affordable = [
        n
        for n in (digits * 10**power for power in range(2, 7) for digits in range(10, 100))
        if n <= most_rows
        and costs.usual_seconds(solver, n, *problem) <= budget
        and costs.fit_bytes(solver, n, *problem) <= _MOST_BYTES
    ]
    return max(*study.sizes, *affordable, 0)


def counts(study: ScalingSpec) -> list[int]:
    return sorted({1, *study.workers})


def usable_cores(study: ScalingSpec, cores: int) -> int:
    """The most workers that the study measures on so many cores."""
    return max(count for count in counts(study) if count <= cores)


def plan(study: ScalingSpec, seed: int, cores: int) -> list[ScalingCell]:
    """The cells of a run on so many cores. A count beyond them has a model cell alone.

    Weak scaling starts from the one-worker cell of strong scaling, so it has none of its own.
    """

    def cell(experiment: str, solver: str, n: int, workers: int) -> ScalingCell:
        centers = study.centers if solver == "nystrom" else None
        chunk_size = None if solver in (PEER, SVM) else study.chunk_size
        case = Case(solver, n, study.dimension, study.alpha, centers, chunk_size, seed)
        return ScalingCell(experiment, case, workers, 1 if experiment == "model" else study.repeats)

    cores = usable_cores(study, cores)
    sizes = {*study.sizes, *filter(None, [study.speedup_size])}
    cells = [cell("size", PEER, n, 1) for n in sorted(sizes)]
    for solver in study.solvers:
        base = speedup_size(study, solver, cores)
        cells += [cell("size", solver, n, 1) for n in sorted({*sizes, base})]
        if 2 in study.workers and cores > 1:
            cells += [
                cell("pair", solver, n, 2)
                for n in sorted(sizes - {base})
                if costs.reaches_workers(solver, n, study.dimension, study.chunk_size)
            ]
        for workers in counts(study):
            cells.append(cell("strong" if workers <= cores else "model", solver, base, workers))
            if 1 < workers <= cores:
                n = round(base * workers ** (1 / WORK_EXPONENT[solver]))
                cells.append(cell("weak", solver, n, workers))
    return cells
