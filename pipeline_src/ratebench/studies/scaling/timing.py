"""One timed fit of the scaling study, on threads or on a cluster."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from distributed import Client
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge

from ratebench.errors import InputError
from ratebench.kernels.executor import Executor, using
from ratebench.kernels.single import load_loops
from ratebench.rls.estimators import KernelRLS
from ratebench.rls.solvers.system import Options
from ratebench.runtime.cells import Record
from ratebench.runtime.stopwatch import time_runs
from ratebench.studies.scaling.cases import Case
from ratebench.studies.scaling.memory import release_freed_pages, with_peak_bytes
from ratebench.studies.scaling.recording import ClientStep, recording
from ratebench.studies.solver_names import PEER, SVM
from ratebench.svm.estimator import KernelSVC
from ratebench.svm.sizes import WORKING_SET

_LOADING_ROWS = 200


class _InSeries(KernelRLS):
    """Works in the precision of a fit of `precision_rows`, whatever its own size."""

    precision_rows: int | None = None

    @contextmanager
    def _resources(self) -> Iterator[tuple[Options, Executor]]:
        with super()._resources() as (options, executor):
            yield replace(options, precision_rows=self.precision_rows), executor


def estimator(case: Case) -> Any:
    gamma = 1 / (2 * case.dimension)
    if case.solver == PEER:
        return KernelRidge(case.alpha, kernel="rbf", gamma=gamma)
    if case.solver == SVM:
        return KernelSVC(gamma=gamma)
    model = _InSeries(
        case.alpha,
        gamma=gamma,
        fit_intercept=False,  # KernelRidge has none.
        solver=case.solver,
        chunk_size=case.chunk_size,
        rank=case.centers,
    )
    model.precision_rows = case.precision_rows
    return model


def time_on_threads(case: Case, threads: int) -> Record:
    """Time and weigh one fit in this process."""
    if case.solver == PEER and case.fit_bytes > Executor().memory:
        raise InputError(f"it needs {case.fit_bytes / 1e9:.1f} GB, more than is free")
    X, y, probe = case.data()
    load_code(case)
    with using(Executor(threads)):
        (record, model), peak = with_peak_bytes(partial(_time, case, X, y))
        predictions = {} if case.solver == SVM else {"predictions": model.predict(probe)}
    return record | predictions | {"peak_bytes": np.array([peak])}


def time_on_cluster(case: Case, client: Client, workers: int) -> tuple[Record, list[ClientStep]]:
    """Time one fit whose graphs are cut for so many workers, and record those graphs."""
    X, y, _ = case.data()
    client.run(release_freed_pages)
    with recording(client, workers) as recorder:
        record, _ = _time(case, X, y)
    return record, recorder.steps


def load_code(case: Case) -> None:
    """Run a small fit, so that loading and compiling code is not measured as part of the case."""
    n = WORKING_SET + 1 if case.solver == SVM else _LOADING_ROWS
    _load(replace(case, n=n, centers=32, chunk_size=n // 2, seed=0))


@cache
def _load(small: Case) -> None:
    with using(Executor()):
        _time(small, *small.data()[:2])
    if small.solver == "cg":
        load_loops(small.dimension)


def warm_up(case: Case, client: Client) -> None:
    """Load the code here, where it may have to be compiled, and then on every worker."""
    load_code(case)
    workers = [[address] for address in client.nthreads()]
    client.gather([client.submit(load_code, case, workers=one, pure=False) for one in workers])


def _time(case: Case, X: np.ndarray, y: np.ndarray) -> tuple[Record, Any]:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # It is recorded.
        seconds, model = time_runs(lambda: estimator(case).fit(X, y))
    problem = ""
    if case.solver == SVM:
        problem = "" if model.converged_ else f"it ended with a gap of {model.gap_:.1e}"
    elif case.solver != PEER and (model.solver_ != case.solver or not model.converged_):
        problem = f"it ended in {model.solver_} with a residual of {model.residual_:.1e}"
    record = {"seconds": np.array(seconds), "problem": np.array(problem)}
    if case.solver == "cholesky":  # Only a factor in single precision is refined.
        record["precision"] = np.array("single" if model.n_iter_ > 1 else "double")
    return record, model
