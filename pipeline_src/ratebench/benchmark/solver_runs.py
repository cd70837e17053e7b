"""One timed fit in a process of its own, with its peak memory. A crash is a result."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import psutil

FEATURES, GAMMA, ALPHA, CENTRES = 8, 1 / 16, 0.01, 2000
TEST_ROWS = 1000
WARM_UP_ROWS = 4000
"""Enough that `auto` takes the path that it takes at the timed sizes."""
SHORTEST_TIMING = 1.0
"""Seconds. A quicker fit is repeated for this long, and its median is taken."""
SAMPLE_SECONDS = 0.05

Predictor = Callable[[np.ndarray], np.ndarray]


def make_data(n: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Standard normal rows, and a smooth target with noise of deviation 0.1."""
    random = np.random.default_rng(seed)
    X = random.standard_normal((n, FEATURES))
    return X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + 0.1 * random.standard_normal(n)


# Each method imports its own libraries, so that none is charged for another's memory.


def _ratebench(solver: str, X: np.ndarray, y: np.ndarray) -> Predictor:
    from ratebench.rls.estimators import KernelRLS

    rank = CENTRES if solver == "nystrom" else None
    model = KernelRLS(ALPHA, gamma=GAMMA, fit_intercept=False, solver=solver, rank=rank).fit(X, y)
    if not model.converged_:
        raise RuntimeError(f"the residual is {model.residual_:.1e}")
    return model.predict


def _kernel_ridge(X: np.ndarray, y: np.ndarray) -> Predictor:
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(ALPHA, kernel="rbf", gamma=GAMMA).fit(X, y).predict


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


def _independent_products(X: np.ndarray, y: np.ndarray) -> Predictor:
    """No fit: equal, independent tasks, whose speedup is the most that these cores can give."""
    from distributed import Client

    client = Client.current()
    client.gather(client.map(_square, [len(X) // 8] * 8, pure=False))
    return lambda rows: np.zeros(len(rows))


def _square(size: int) -> float:
    matrix = np.ones((size, size))
    return (matrix @ matrix)[0, 0]


METHODS: dict[str, Callable[[np.ndarray, np.ndarray], Predictor]] = {
    **{solver: partial(_ratebench, solver) for solver in ("auto", "cholesky", "nystrom")},
    "KernelRidge": _kernel_ridge,
    "Nystroem+Ridge": _nystroem_ridge,
    "LAPACK": _lapack,
    "dask.linalg.solve": _dask_solve,
    "independent tasks": _independent_products,
}


@dataclass(frozen=True)
class Run:
    status: str
    seconds: float = np.nan
    peak_bytes: float = np.nan
    """Resident memory, summed over the process and its workers."""
    predictions: np.ndarray = field(default_factory=lambda: np.full(TEST_ROWS, np.nan))


def run(method: str, n: int, workers: int, memory_cap: float) -> Run:
    """Time a method on a cluster of `workers`, or on none. It is stopped at `memory_cap` bytes."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        result = Path(folder, "result.npz")
        command = [sys.executable, "-m", __name__, method, str(n), str(workers), str(result)]
        with subprocess.Popen(command, stderr=log) as process:
            peak = _watch(process, memory_cap)
        if peak > memory_cap:
            return Run(f"out of memory: stopped above {memory_cap / 1e9:.1f} GB")
        if process.returncode < 0:
            return Run(f"crashed: {signal.Signals(-process.returncode).name}")
        if process.returncode:
            log.seek(0)
            return Run(f"failed: {''.join(log.readlines()[-1:]).strip()}")
        with np.load(result) as arrays:
            return Run("ok", float(arrays["seconds"]), peak, arrays["predictions"])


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


def _time_here(method: str, n: int, workers: int, result: Path) -> None:
    fit, (X, y) = METHODS[method], make_data(n)
    if workers:
        from ratebench.runtime.clusters import open_workers
    with open_workers(workers) if workers else nullcontext():
        fit(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
        seconds: list[float] = []
        while sum(seconds) < SHORTEST_TIMING:
            start = time.perf_counter()
            predict = fit(X, y)
            seconds.append(time.perf_counter() - start)
        np.savez(
            result, seconds=np.median(seconds), predictions=predict(make_data(TEST_ROWS, 1)[0])
        )


if __name__ == "__main__":
    _time_here(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
