"""Generous guesses at what a fit costs, from which jobs ask for time and memory."""

from ratebench.rls.solvers.auto import bytes_needed

PEER = "scikit-learn"
WORKER_BYTES = 200 * 10**6

_FLOPS = 2e10
_ENTRY_FLOPS = 60
_CG_ITERATIONS = 100
_SECONDS_PER_FIT = 0.05


def of_fit(solver: str, rows: int, features: int, centers: int) -> tuple[float, int]:
    """CPU seconds and bytes."""
    entry = _ENTRY_FLOPS + 2 * features
    direct = rows**3 / 3 + entry * rows**2
    iterative = _CG_ITERATIONS * entry * rows**2 / 2
    centers = min(centers, rows)
    flops = {
        PEER: 2 * direct,
        "cholesky": direct,
        "cg": iterative,
        "auto": min(direct, iterative),
        "nystrom": rows * centers * (2 * centers + entry) + 10 * centers**3,
    }[solver]
    if solver == PEER:
        memory = 3 * 8 * rows**2  # KernelRidge holds three copies of the kernel matrix.
    else:
        memory = bytes_needed(solver, rows, centers if solver == "nystrom" else None)
    return _SECONDS_PER_FIT + flops / _FLOPS, memory + 4 * 8 * rows * features
