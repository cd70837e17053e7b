"""One timed setting of the scaling study: its data, its fit, its seconds and its memory."""

import warnings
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
from ratebench.rls.solvers import cg
from ratebench.rls.solvers.sizes import DOUBLE_LIMIT
from ratebench.runtime.cells import Record
from ratebench.runtime.stopwatch import time_runs
from ratebench.studies.scaling.cells import Case
from ratebench.studies.scaling.memory import peak_bytes
from ratebench.studies.scaling.recording import ClientStep, recording
from ratebench.studies.solver_names import PEER, SVM
from ratebench.svm.estimator import KernelSVC
from ratebench.svm.sizes import WORKING_SET

_LOADING_ROWS = {False: 200, True: cg.DOUBLE_PRECONDITIONER_LIMIT + 1}
"""The rows of a fit that runs every compiled loop, by whether it uses single precision."""


def estimator(case: Case) -> Any:
    gamma = 1 / (2 * case.dimension)
    if case.solver == PEER:
        return KernelRidge(case.alpha, kernel="rbf", gamma=gamma)
    if case.solver == SVM:
        return KernelSVC(gamma=gamma)
    return KernelRLS(
        case.alpha,
        gamma=gamma,
        fit_intercept=False,  # KernelRidge has none.
        solver=case.solver,
        chunk_size=case.chunk_size,
        rank=case.centers,
    )


def weigh_alone(case: Case) -> Record:
    """The memory of a fit in this process. Tracing slows the fit, so it is not timed."""
    if case.solver == PEER and case.fit_bytes > Executor().memory:
        raise InputError(f"it needs {case.fit_bytes / 1e9:.1f} GB, more than is free")
    X, y, _ = case.data()
    load_code(case)
    return {"peak_bytes": np.array(peak_bytes(partial(estimator(case).fit, X, y)))}


def time_alone(case: Case) -> Record:
    """Time one fit in this process."""
    X, y, probe = case.data()
    load_code(case)
    record, model = _time(case, X, y)
    return record | ({} if case.solver == SVM else {"predictions": model.predict(probe)})


@cache
def _load(solver: str, dimension: int, single: bool) -> None:
    n = WORKING_SET + 1 if solver == SVM else _LOADING_ROWS[single]
    case = Case(solver, n, dimension, 1.0, 32, None if solver == PEER else n // 2, 0)
    with using(Executor()):
        estimator(case).fit(*case.data()[:2])
    if solver == "cg":
        load_loops(dimension)


def load_code(case: Case) -> None:
    """Run a small fit, so that loading and compiling code is not measured as part of the case."""
    _load(
        case.solver, case.dimension, case.solver == "cg" and case.n > cg.DOUBLE_PRECONDITIONER_LIMIT
    )
    if case.solver == "cholesky" and case.n > DOUBLE_LIMIT:
        _load("cg", case.dimension, True)  # It has the same single-precision loops.


def warm_up(case: Case, client: Client) -> None:
    """Load the code on every worker, and here."""
    workers = [[address] for address in client.nthreads()]
    client.gather([client.submit(load_code, case, workers=one, pure=False) for one in workers])
    load_code(case)


def time_on_cluster(case: Case, client: Client, workers: int) -> tuple[Record, list[ClientStep]]:
    """Time one fit whose graphs are cut for so many workers, and record those graphs."""
    X, y, _ = case.data()
    with recording(client, workers) as recorder:
        record, _ = _time(case, X, y)
    return record, recorder.steps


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
