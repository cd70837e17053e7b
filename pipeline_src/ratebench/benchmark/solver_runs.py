"""One timed fit in a process of its own, with its peak memory. A crash is a result."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Literal

import numpy as np
import psutil

from ratebench.runtime.stopwatch import time_runs

FEATURES, GAMMA, ALPHA, CENTRES = 8, 1 / 16, 0.01, 2000
TEST_ROWS = 1000
PEER_CACHE_MB = 2000
WARM_UP_ROWS = 4000
"""The rows of the first, untimed fit: enough that `auto` takes its path at the timed sizes."""
SVM_WARM_UP_ROWS = 100_000
"""The rows of the SVM's untimed fit: enough to reach the workers, which then load its code."""
SHORTEST_TIMING = 1.0
"""A quicker fit is repeated for so many seconds, and its median is taken."""
SAMPLE_SECONDS = 0.05

Predictor = Callable[[np.ndarray], np.ndarray]


def make_data(n: int, seed: int = 0, features: int = FEATURES) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal rows, and a smooth target with noise of deviation 0.1."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, features))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * random.standard_normal(n)


def _gamma(X: np.ndarray) -> float:
    return GAMMA * FEATURES / X.shape[1]


# Each method imports its own libraries, so that none is charged for another's memory.


def _ratebench(solver: str, X: np.ndarray, y: np.ndarray) -> Predictor:
    from ratebench.rls.estimators import KernelRLS

    rank = CENTRES if solver == "nystrom" else None
    model = KernelRLS(ALPHA, gamma=_gamma(X), fit_intercept=False, solver=solver, rank=rank)
    model.fit(X, y)
    if not model.converged_:
        raise RuntimeError(f"the residual is {model.residual_:.1e}")
    return model.predict


def _kernel_ridge(X: np.ndarray, y: np.ndarray) -> Predictor:
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(ALPHA, kernel="rbf", gamma=_gamma(X)).fit(X, y).predict


def _nystroem_ridge(X: np.ndarray, y: np.ndarray) -> Predictor:
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline

    features = Nystroem(gamma=GAMMA, n_components=min(CENTRES, len(X)), random_state=0)
    ridge = Ridge(ALPHA, fit_intercept=False, copy_X=False)
    return make_pipeline(features, ridge).fit(X, y).predict


def _rbf(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The kernel in one array, with no temporary of its size."""
    matrix = 2 * GAMMA * left @ right.T
    matrix -= GAMMA * np.vecdot(left, left)[:, None]
    matrix -= GAMMA * np.vecdot(right, right)
    return np.exp(matrix, out=matrix)


def _lapack(X: np.ndarray, y: np.ndarray) -> Predictor:
    from scipy.linalg import cho_factor, cho_solve

    matrix = _rbf(X, X)
    matrix.flat[:: len(X) + 1] += ALPHA
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    coefficients = cho_solve(factor, y, check_finite=False)
    return lambda rows: _rbf(rows, X) @ coefficients


def _dask_solve(X: np.ndarray, y: np.ndarray) -> Predictor:
    import dask.array as da
    from threadpoolctl import threadpool_limits

    chunk = max(size for size in range(1, 2001) if len(X) % size == 0)  # It needs equal chunks.
    rows = da.from_array(X, chunks=(chunk, -1))
    matrix = da.blockwise(_rbf, "ij", rows, "ik", rows, "jk", concatenate=True, dtype=float)
    matrix += ALPHA * da.eye(len(X), chunks=chunk)
    with threadpool_limits(1):
        coefficients = da.linalg.solve(matrix, da.from_array(y, chunk), assume_a="pos").compute()
    return lambda rows: _rbf(rows, X) @ coefficients


def _independent_fits(X: np.ndarray, y: np.ndarray) -> Predictor:
    """Two whole fits, each as one task: their speedup is the most that these cores can give."""
    from distributed import Client

    client = Client.current()
    fits = [client.submit(_fit_anew, len(X), pure=False) for _ in range(2)]
    return client.gather(fits)[0]


def _fit_anew(n: int) -> Predictor:
    return _ratebench("auto", *make_data(n))


def _svm(module: str, name: str, X: np.ndarray, y: np.ndarray, **settings: int) -> Predictor:
    """Fit an SVM to the targets' signs. Each has C = 1 and γ = 1/(d·X.var()) by default."""
    return getattr(import_module(module), name)(**settings).fit(X, y > 0).decision_function


def _separable(X: np.ndarray, _: np.ndarray) -> Predictor:
    """Classes inside and outside a sphere, with no noise, need few support vectors."""
    from ratebench.svm.estimator import KernelSVC

    model = KernelSVC().fit(X, np.vecdot(X, X) > X.shape[1])
    print(f"  ({len(model.support_):,} support vectors among {len(X):,} rows)", flush=True)
    return model.decision_function


METHODS: dict[str, Callable[[np.ndarray, np.ndarray], Predictor]] = {
    **{solver: partial(_ratebench, solver) for solver in ("auto", "cholesky", "nystrom")},
    "KernelRidge": _kernel_ridge,
    "Nystroem+Ridge": _nystroem_ridge,
    "LAPACK": _lapack,
    "dask.linalg.solve": _dask_solve,
    "two fits": _independent_fits,
    "KernelSVC": partial(_svm, "ratebench", "KernelSVC"),
    "SVC": partial(_svm, "sklearn.svm", "SVC", cache_size=PEER_CACHE_MB),
    "intelex": partial(_svm, "sklearnex.svm", "SVC", cache_size=PEER_CACHE_MB, n_jobs=1),
    "KernelSVC, sphere": _separable,
}


@dataclass(frozen=True)
class Run:
    status: Literal["ok", "out of memory", "crashed", "failed"]
    reason: str = ""
    seconds: float = np.nan
    peak_bytes: float = np.nan
    """Resident memory, summed over the process and its workers."""
    predictions: np.ndarray = field(default_factory=lambda: np.full(TEST_ROWS, np.nan))


def run(
    method: str,
    n: int,
    workers: int,
    memory_cap: float,
    features: int = FEATURES,
    environment: Mapping[str, str] | None = None,
) -> Run:
    """Time a method on a cluster of `workers`, or on none. It is stopped at `memory_cap` bytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        result = Path(folder, "result.npz")
        command = [
            sys.executable,
            "-m",
            __name__,
            method,
            *map(str, (n, features, workers, result)),
        ]
        with subprocess.Popen(
            command, stderr=log, env={**os.environ, **(environment or {})}
        ) as process:
            peak = _watch(process, memory_cap)
        if peak > memory_cap:
            return Run("out of memory", f"stopped above {memory_cap / 1e9:.1f} GB")
        if process.returncode < 0:
            return Run("crashed", signal.Signals(-process.returncode).name)
        if process.returncode:
            log.seek(0)
            return Run("failed", "".join(log.readlines()[-1:]).strip())
        with np.load(result) as arrays:
            return Run("ok", "", float(arrays["seconds"]), peak, arrays["predictions"])


def _watch(process: subprocess.Popen, memory_cap: float) -> int:
    """The peak memory of a process and its children, which are killed if it passes the cap."""
    root, peak, samples = psutil.Process(process.pid), 0, 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if samples % 10 == 0:  # Listing children reads every process of the host.
                family = [root, *root.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            for member in family if peak > memory_cap else ():
                member.kill()
        samples += 1
        time.sleep(SAMPLE_SECONDS)
    return peak


def _time_here(method: str, n: int, features: int, workers: int, result: Path) -> None:
    fit, (X, y) = METHODS[method], make_data(n, 0, features)
    if workers:
        from ratebench.kernels.executor import ClusterExecutor, using
        from ratebench.kernels.single import load_loops
        from ratebench.runtime.clusters import open_workers
    with ExitStack() as stack:
        if workers:
            client = stack.enter_context(open_workers(workers))
            stack.enter_context(using(ClusterExecutor(client)))  # Even a small fit is sent.
            for address in client.nthreads():
                client.submit(load_loops, features, workers=[address], pure=False).result()
        rows = SVM_WARM_UP_ROWS if workers and method.startswith("KernelSVC") else WARM_UP_ROWS
        fit(X[:rows], y[:rows])
        seconds, predict = time_runs(partial(fit, X, y), at_least=SHORTEST_TIMING)
        predictions = predict(make_data(TEST_ROWS, 1, features)[0])
        np.savez(result, seconds=np.median(seconds), predictions=predictions)


if __name__ == "__main__":
    _time_here(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]), Path(sys.argv[5]))
