"""The settings that a scaling study times or predicts, and their keys in the store."""

from dataclasses import asdict, dataclass

from ratebench.rls.studies.costs import PEER
from ratebench.rls.studies.scaling_spec import Study
from ratebench.rls.studies.timing import Case
from ratebench.runtime.keys import digest, source_digest

SOURCES = (
    "rls/*.py",
    "rls/solvers/*.py",
    "rls/studies/scaling.py",
    "rls/studies/speedup_model.py",
    "rls/studies/timing.py",
)

WORK_EXPONENT = {"cholesky": 3, "cg": 2, "nystrom": 1, PEER: 3}
"""For large n, a solver's work grows as n to this power."""


@dataclass(frozen=True)
class Cell:
    experiment: str
    """size, strong or weak; or model, the prediction for a strong cell."""
    case: Case
    workers: int
    repeats: int

    @property
    def key(self) -> str:
        return digest("scaling", asdict(self), source_digest(*SOURCES))


def overheads_key() -> str:
    return digest("scaling overheads", source_digest(*SOURCES))


def plan(study: Study, seed: int) -> list[Cell]:
    """Weak scaling starts from the one-worker cell of strong scaling, so it has none of its own."""

    def cell(experiment: str, solver: str, n: int, workers: int) -> Cell:
        centers = study.centers if solver == "nystrom" else None
        chunk_size = None if solver == PEER else study.chunk_size
        case = Case(solver, n, study.dimension, study.alpha, centers, chunk_size, seed)
        return Cell(experiment, case, workers, 1 if experiment == "model" else study.repeats)

    base = study.speedup_size or max(study.sizes)
    cells = [
        cell("size", solver, n, 1)
        for n in sorted({*study.sizes, base})
        for solver in (*study.solvers, PEER)
    ]
    for workers in sorted({1, *study.workers}):
        for solver in study.solvers:
            cells += [cell("strong", solver, base, workers), cell("model", solver, base, workers)]
            if workers > 1:
                n = round(base * workers ** (1 / WORK_EXPONENT[solver]))
                cells.append(cell("weak", solver, n, workers))
    return cells
