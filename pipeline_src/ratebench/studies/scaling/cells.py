"""The comparisons that a scaling study times or predicts, and their keys in the store."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property

from ratebench.runtime.keys import code_key, digest
from ratebench.studies import costs
from ratebench.studies.scaling.cases import WORK_EXPONENT, Case, speedup_size
from ratebench.studies.scaling.paired import BASELINE, CLUSTER, THREADS
from ratebench.studies.scaling.spec import ScalingSpec
from ratebench.studies.solver_names import PEER, SVM

BENCH = "ratebench.studies.scaling.bench"
"""The module that times a cell."""


@dataclass(frozen=True)
class ScalingCell:
    """One problem, fitted in turn by each of its sides."""

    experiment: str
    """size, strong or weak; pair, a size on two cores; or model, a strong cell's prediction."""
    case: Case
    workers: int
    repeats: int
    judged: tuple[str, ...] = ()
    """The back ends for which rounds are added until the claim of speedup is decided."""
    budget: float = 0
    """The seconds after which no round is added."""

    @property
    def sides(self) -> tuple[str, ...]:
        if self.experiment == "model":
            return (CLUSTER,)
        if self.workers > 1:
            return BASELINE, THREADS, CLUSTER
        return (BASELINE, CLUSTER) if self.experiment == "strong" else (BASELINE,)

    def key_on(self, processor: str) -> str:
        return digest("scaling", asdict(self), processor, code_key(BENCH))


@dataclass(frozen=True)
class Batch:
    """The cells that one cluster times.

    A queue's processor is known only once its workers run, so the batch has a record that names it.
    """

    workers: int
    cells: tuple[ScalingCell, ...]

    @cached_property
    def key(self) -> str:
        return digest("scaling batch", self.keys_on(""))

    def keys_on(self, processor: str) -> list[str]:
        return [cell.key_on(processor) for cell in self.cells]


def counts(study: ScalingSpec) -> list[int]:
    return sorted({1, *study.workers})


def plan(study: ScalingSpec, seed: int, cores: int) -> list[Batch]:
    """The batches of a run on so many cores, the largest cluster first."""
    measured = [count for count in counts(study) if count <= cores]
    solvers = (PEER, *study.solvers)
    cells = [cell for solver in solvers for cell in _cells(study, solver, seed, measured[-1])]
    # Solvers are compared at equal rows, so those fits run close together in time.
    cells.sort(key=lambda cell: cell.case.n)
    return [
        Batch(count, tuple(cell for cell in cells if min(cell.workers, measured[-1]) == count))
        for count in reversed(measured)
    ]


def _cells(study: ScalingSpec, solver: str, seed: int, cores: int) -> Iterator[ScalingCell]:
    def case(n: int, series: list[int]) -> Case:
        centers = study.centers if solver == "nystrom" else None
        chunk_size = None if solver in (PEER, SVM) else study.chunk_size
        largest = max(series) if solver in ("cholesky", "cg") else None
        return Case(solver, n, study.dimension, study.alpha, centers, chunk_size, seed, largest)

    shared = [study.speedup_size] if isinstance(study.speedup_size, int) else []
    sizes = sorted({*study.sizes, *shared})
    base = 0 if solver == PEER else speedup_size(study, solver, max(cores, 2))
    series = [*sizes, base]
    yield from (ScalingCell("size", case(n, series), 1, study.repeats) for n in sizes)
    if solver == PEER:
        return
    yield from _strong(study, case(base, series), cores)
    if study.break_even and 2 in study.workers and cores > 1:
        for n in sizes:
            if n != base and costs.reaches_workers(solver, n, study.dimension, study.chunk_size):
                yield ScalingCell("pair", case(n, series), 2, study.repeats)
    if study.weak and cores > 1:
        first, power = speedup_size(study, solver, 1), 1 / WORK_EXPONENT[solver]
        grown = {count: round(first * count**power) for count in counts(study) if count <= cores}
        for count, n in grown.items():
            yield ScalingCell("weak", case(n, list(grown.values())), count, study.repeats)


def _strong(study: ScalingSpec, case: Case, cores: int) -> Iterator[ScalingCell]:
    """A comparison at each count within the cores, and a prediction at each beyond them."""
    for count in counts(study):
        if count > cores:
            yield ScalingCell("model", case, count, 1)
        elif count == cores > 1:
            judged = tuple(each for each in (THREADS, CLUSTER) if case.n >= case.least_rows(each))
            yield ScalingCell("strong", case, count, study.repeats, judged, study.budget_seconds)
        elif count > 1 or cores == 1:  # A lone worker serves only to anchor the predictions.
            yield ScalingCell("strong", case, count, study.repeats)
