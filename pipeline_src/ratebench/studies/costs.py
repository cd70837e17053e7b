"""What a fit costs in time and memory, before there is any data."""

from ratebench.kernels.chunks import default_chunk_size
from ratebench.kernels.formulas import radial_entry_cost
from ratebench.rls.solvers import sizes
from ratebench.studies.solver_names import PEER, SVM
from ratebench.svm.sizes import CLUSTER_ROUND, PARALLEL_COST, WORKING_SET, svm_flops

WORKER_BYTES = 200 * 10**6

_FLOPS = 3.3e10
"""The flops per second of one thread on a slow core."""
_SECONDS_PER_FIT = 0.05
_SVM_CACHE_BYTES = 200 * 2**20
_SINGLE_PRECISION = 0.25
"""The cost of an entry of the kernel in single precision, over that in double."""


def usual_seconds(solver: str, rows: int, features: int, centers: int) -> float:
    """The seconds of a large, well-regularised fit with a Gaussian kernel on one thread."""
    if solver == "auto":
        return min(usual_seconds(each, rows, features, centers) for each in ("cholesky", "cg"))
    return _SECONDS_PER_FIT + seconds_of_flops(usual_flops(solver, rows, features, centers))


def usual_flops(solver: str, rows: int, features: int, centers: int) -> float:
    entry = radial_entry_cost("rbf", features)
    return {
        PEER: 0.6 * rows**3 + 2000 * rows**2,
        "cholesky": sizes.cholesky_flops(rows, entry, single=rows > sizes.DOUBLE_LIMIT),
        "cg": sizes.cg_flops(rows, entry),
        "nystrom": sizes.nystrom_flops(rows, entry, centers),
        SVM: svm_flops(rows, entry),
    }[solver]


def seconds_of_flops(flops: float) -> float:
    return flops / _FLOPS


def spectrum_seconds(rows: int) -> float:
    """The seconds of the eigendecomposition behind leave-one-out."""
    return seconds_of_flops(8 * rows**3)


def fit_bytes(solver: str, rows: int, features: int, centers: int) -> int:
    """A generous bound on the memory of a fit, for a job to ask for."""
    if solver == PEER:
        memory = 3 * 8 * rows**2  # KernelRidge holds three copies of the kernel matrix.
    elif solver == SVM:
        memory = 8 * (2 * min(2 * WORKING_SET, rows) ** 2 + 30 * rows)
        memory += min(_SVM_CACHE_BYTES, 8 * rows**2)
    elif solver == "nystrom":
        memory = sizes.nystrom_bytes(rows, centers, default_chunk_size(rows), workers=1)
    elif solver == "cholesky" or (solver == "auto" and rows <= sizes.DIRECT_LIMIT):
        memory = sizes.cholesky_bytes(rows, default_chunk_size(rows))
    else:  # cg can use more, and manage on less.
        memory = sizes.cg_bytes(rows, sizes.usual_rank(rows), targets=1)
    return memory + 4 * 8 * rows * features


def reaches_workers(solver: str, rows: int, features: int, chunk_size: int | None) -> bool:
    """Whether a fit is large enough to use workers. A smaller one runs in the calling process."""
    if solver == SVM:
        entry = _SINGLE_PRECISION * radial_entry_cost("rbf", features)
        return rows * WORKING_SET * entry > CLUSTER_ROUND * PARALLEL_COST
    return rows > (chunk_size or default_chunk_size(rows))
