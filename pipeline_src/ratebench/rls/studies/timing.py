"""One timed setting of the scaling study: its data, its fit, its seconds and its memory."""

import re
import time
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from ratebench.errors import InputError
from ratebench.rls.estimators import KernelRLS
from ratebench.rls.studies import costs
from ratebench.rls.studies.costs import PEER
from ratebench.rls.trace import Step, tracing
from ratebench.rls.workers import Workers
from ratebench.runtime.cells import Record

PROBE_ROWS = 256
_LOADING_ROWS = 64


@dataclass(frozen=True)
class Case:
    """All that decides what is computed."""

    solver: str
    n: int
    dimension: int
    alpha: float
    centers: int | None
    chunk_size: int | None
    seed: int

    def data(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """X (n, d) standard normal, y = sin(Σx/√d) + noise, and further rows to predict at."""
        rng = np.random.default_rng(self.seed)
        probe, X = np.split(
            rng.standard_normal((PROBE_ROWS + self.n, self.dimension)), [PROBE_ROWS]
        )
        signal = np.sin(X.sum(axis=1) / np.sqrt(self.dimension))
        return X, signal + 0.1 * rng.standard_normal(self.n), probe

    def estimator(self) -> Any:
        shared = {"alpha": self.alpha, "kernel": "rbf", "gamma": 1 / (2 * self.dimension)}
        if self.solver == PEER:
            return KernelRidge(**shared)
        return KernelRLS(
            fit_intercept=False,  # KernelRidge has none.
            solver=self.solver,
            chunk_size=self.chunk_size,
            rank=self.centers,
            **shared,  # type: ignore[arg-type]
        )


def time_alone(case: Case, repeats: int) -> Record:
    """Time the fit in this process. The warm-up, which is not timed, measures the memory."""
    needed = costs.of_fit(case.solver, case.n, case.dimension, case.centers or 0)[1]
    if case.solver == PEER and needed > Workers().memory:
        raise InputError(f"it needs {needed / 1e9:.1f} GB, more than is free")
    X, y, probe = case.data()
    # A first fit loads and compiles code, which is no part of what a fit of this size needs.
    case.estimator().fit(X[:_LOADING_ROWS], y[:_LOADING_ROWS])
    peak = _peak_bytes(case.estimator(), X, y)
    seconds, model = _repeat(case, X, y, repeats)
    return seconds | {"peak_bytes": np.array(peak), "predictions": model.predict(probe)}


def time_on_cluster(case: Case, repeats: int, warm_up: bool) -> Record:
    X, y, _ = case.data()
    if warm_up:
        case.estimator().fit(X, y)
    return _repeat(case, X, y, repeats)[0]


def trace_fit(case: Case, workers: int) -> list[Step]:
    """The tasks that so many workers would get, each timed here on its own."""
    X, y, _ = case.data()
    case.estimator().fit(X[:_LOADING_ROWS], y[:_LOADING_ROWS])
    with tracing(workers) as trace:
        case.estimator().fit(X, y)
    return trace.steps


def _repeat(case: Case, X: np.ndarray, y: np.ndarray, repeats: int) -> tuple[Record, Any]:
    seconds = np.empty(repeats)
    for repeat in range(repeats):
        model = case.estimator()
        start = time.perf_counter()
        model.fit(X, y)
        seconds[repeat] = time.perf_counter() - start
    problem = ""
    if case.solver != PEER and (model.solver_ != case.solver or not model.converged_):
        problem = f"it ended in {model.solver_} with a residual of {model.residual_:.1e}"
    return {"seconds": seconds, "problem": np.array(problem)}, model


def _peak_bytes(estimator: Any, X: np.ndarray, y: np.ndarray) -> int:
    """The most memory that the fit adds.

    Python's tracer misses what LAPACK allocates, and the resident size misses freed pages that
    are used again, so the larger of the two counts. Only Linux can reset the resident peak.
    """
    before = None
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")
        before = _resident_peak()
    tracemalloc.start()
    try:
        estimator.fit(X, y)
        traced = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    return traced if before is None else max(traced, _resident_peak() - before)


def _resident_peak() -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
