"""What a fit costs in time and memory, before there is any data."""

from ratebench.kernels.chunks import default_chunk_size
from ratebench.kernels.functions import Kernel
from ratebench.rls.solvers.auto import bytes_needed
from ratebench.rls.solvers.cholesky import DOUBLE_LIMIT
from ratebench.studies.solver_names import PEER, SVM
from ratebench.svm.decomposition import PARALLEL_COST, WORKING_SET

WORKER_BYTES = 200 * 10**6

_FLOPS = 3.3e10
"""Of one thread on a slow core."""
_SECONDS_PER_FIT = 0.05
_MARGINS = {PEER: 2, "cholesky": 2.5, "cg": 6, "nystrom": 2, SVM: 6}
"""A user's table may need double precision, or many times the usual iterations."""


def usual_seconds(solver: str, rows: int, features: int, centers: int) -> float:
    """What a large, well-regularised fit with a Gaussian kernel takes on one thread."""
    if solver == "auto":
        return min(usual_seconds(each, rows, features, centers) for each in ("cholesky", "cg"))
    entry, centers = Kernel("rbf").entry_cost(features), min(centers, rows)
    flops = {
        PEER: 0.6 * rows**3 + 2000 * rows**2,
        "cholesky": rows**3 / (4.5 if rows > DOUBLE_LIMIT else 2.6) + 2 * entry * rows**2,
        "cg": (480 + 6 * entry) * rows**2,
        "nystrom": rows * centers * (2.4 * centers + entry + 40) + 10 * centers**3,
        SVM: 0.7 * entry * rows**2,
    }[solver]
    return _SECONDS_PER_FIT + flops / _FLOPS


def spectrum_seconds(rows: int) -> float:
    """Of the eigendecomposition behind leave-one-out."""
    return 8 * rows**3 / _FLOPS


def of_fit(solver: str, rows: int, features: int, centers: int) -> tuple[float, int]:
    """Generous CPU seconds and bytes, for a job to ask for."""
    seconds = min(
        _MARGINS[each] * usual_seconds(each, rows, features, centers)
        for each in (("cholesky", "cg") if solver == "auto" else [solver])
    )
    if solver == PEER:
        memory = 3 * 8 * rows**2  # KernelRidge holds three copies of the kernel matrix.
    elif solver == SVM:
        memory = 8 * (2 * min(2 * WORKING_SET, rows) ** 2 + 30 * rows)
    else:
        memory = bytes_needed(solver, rows, centers if solver == "nystrom" else None)
    return seconds, memory + 4 * 8 * rows * features


def reaches_workers(solver: str, rows: int, features: int, chunk_size: int | None) -> bool:
    """A smaller fit runs in the calling process, whatever the cluster."""
    if solver == SVM:
        return rows * WORKING_SET * Kernel("rbf").entry_cost(features) > PARALLEL_COST
    return rows > (chunk_size or default_chunk_size(rows))
