"""The solvers on real worker processes."""

import os
import pickle
import signal

import dask.array as da
import numpy as np
import pytest
from dask.utils import format_bytes
from distributed import get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLS
from ratebench.rls import prediction
from ratebench.rls.cluster import active_workers
from threadpoolctl import threadpool_info, threadpool_limits

SOLVERS = ["cholesky", "cg", "nystrom"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_both_workers_take_part_and_the_model_holds_nothing_of_them(client, sample, dense, solver):
    X, y, at = sample(303)
    with get_task_stream(client) as stream:
        model = KernelRLS(0.01, solver=solver, chunk_size=100).fit(X, y)
    assert {task["worker"] for task in stream.data} == set(client.nthreads())
    assert b"distributed" not in pickle.dumps(model)
    assert_allclose(model.predict(at), dense(X, y, at, 0.01), atol=1e-6)


def test_prediction_runs_on_the_cluster(client, sample, monkeypatch):
    X, y, at = sample(100)
    model = KernelRLS(solver="nystrom", rank=20).fit(da.from_array(X, chunks=30), y)
    expected = model.predict(at)
    monkeypatch.setattr(prediction, "PARALLEL_COST", 0)
    with get_task_stream(client) as stream:
        assert_allclose(model.predict(at), expected, atol=1e-12)
    assert sum(task["key"].startswith("evaluate") for task in stream.data) == 2


def test_a_fit_inside_a_task_stays_on_its_worker(client, sample, dense):
    X, y, at = sample(100)
    with get_task_stream(client) as stream:
        model = client.submit(KernelRLS(chunk_size=30).fit, X, y).result()
    assert len(stream.data) == 1
    assert_allclose(model.predict(at), dense(X, y, at, 1.0))


def test_an_error_on_a_worker_reaches_the_caller(client, sample):
    X, y, _ = sample(100)
    with pytest.raises(InputError, match="NaN or infinity"):
        KernelRLS(kernel="poly", solver="cholesky", degree=0.5, coef0=-9).fit(X, y)


def test_the_workers_memory_decides_what_fits(client):
    limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
    X = np.zeros((5_000_000, 1))
    with pytest.raises(InputError, match=f"{format_bytes(int(0.8 * sum(limits)))} is available"):
        KernelRLS(solver="cholesky").fit(X, X[:, 0])


def _blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("solver", SOLVERS)
def test_tasks_have_one_blas_thread_whatever_the_worker_had(client, sample, solver):
    def kernel(left, right):
        from ratebench.rls.blas import allowed_threads

        assert allowed_threads() == 1
        return np.exp(left @ right.T / 10)

    def set_threads(threads):
        import ratebench.rls.blas  # noqa: F401

        threadpool_limits(threads)

    def set_everywhere(threads):
        for address in client.nthreads():
            client.submit(set_threads, threads, workers=[address], pure=False).result()

    set_everywhere(2)
    try:
        assert KernelRLS(kernel=kernel, solver=solver).fit(*sample(60)[:2]).converged_
    finally:
        set_everywhere(1)


@pytest.mark.parametrize("allowed", [1, 2])
def test_threads_in_process_keep_to_the_blas_limit_and_restore_it(allowed):
    with threadpool_limits(allowed):
        before = _blas_threads()
        with active_workers(tiles=100) as workers:
            assert workers.count <= allowed
            assert workers.gather([workers.submit(0, _blas_threads)]) == [{1}]
        assert _blas_threads() == before


def _fatal_kernel(marker, fatal_call):
    """A kernel that kills the first worker to call it so many times."""
    caller = os.getpid()

    def kernel(left, right):
        if os.getpid() != caller and not marker.exists():
            tally = marker.with_suffix(f".{os.getpid()}")
            with tally.open("a") as file:
                file.write(".")
            if tally.stat().st_size == fatal_call:
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return np.exp(-((left[:, None] - right) ** 2).sum(axis=2) / 3)

    return kernel


@pytest.mark.parametrize(("solver", "fatal_call"), [("cholesky", 7), ("cg", 25), ("nystrom", 3)])
def test_a_worker_killed_in_mid_solve_changes_nothing(client, sample, tmp_path, solver, fatal_call):
    X, y, _ = sample(300)
    kernel = _fatal_kernel(tmp_path / "killed", fatal_call)
    # The limit leaves cg room for few tiles, so it dies in an iteration, with some tiles kept.
    model = KernelRLS(0.1, kernel, solver=solver, chunk_size=50, rank=60, memory_limit=6e5)
    interrupted = model.fit(X, y).dual_coef_
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2, timeout=60)
    assert_array_equal(interrupted, model.fit(X, y).dual_coef_)
