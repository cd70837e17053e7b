"""The solvers on real worker processes."""

import os
import pickle
import signal

import dask
import dask.array as da
import numpy as np
import pytest
from dask.utils import format_bytes, key_split
from distributed import Client, LocalCluster, SchedulerPlugin, get_task_stream
from numpy.testing import assert_allclose, assert_array_equal
from ratebench import InputError, KernelRLS
from ratebench.kernels import expansion
from ratebench.kernels.executor import ClusterExecutor, Executor, active_executor, using
from ratebench.runtime.clusters import _DASK_SETTINGS
from sklearn.metrics.pairwise import rbf_kernel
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
    monkeypatch.setattr(expansion, "PARALLEL_COST", 0)
    with get_task_stream(client) as stream:
        assert_allclose(model.predict(at), expected, atol=1e-12)
    assert sum(key_split(task["key"]) == "multiply_rows" for task in stream.data) == 2


def test_a_fit_inside_a_task_stays_on_its_worker(client, sample, dense):
    X, y, at = sample(100)
    with get_task_stream(client) as stream:
        model = client.submit(KernelRLS(chunk_size=30).fit, X, y).result()
    assert len(stream.data) == 1
    assert_allclose(model.predict(at), dense(X, y, at, 1.0))


def test_an_error_on_a_worker_reaches_the_caller(client, sample):
    X, y, _ = sample(100)
    with pytest.raises(InputError, match="NaN or infinity"):
        KernelRLS(kernel="poly", solver="cholesky", degree=0.5, coef0=-9, chunk_size=50).fit(X, y)


def test_the_workers_memory_decides_what_fits(client):
    limits = [worker["memory_limit"] for worker in client.scheduler_info()["workers"].values()]
    assert ClusterExecutor(client).task_memory == min(limits)
    X = np.zeros((5_000_000, 1))
    with pytest.raises(InputError, match=f"{format_bytes(int(0.8 * sum(limits)))} is available"):
        KernelRLS(solver="cholesky").fit(X, X[:, 0])


def _blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


@pytest.mark.parametrize("solver", SOLVERS)
def test_tasks_have_one_blas_thread_whatever_the_worker_had(client, sample, solver):
    def kernel(left, right):
        from ratebench.kernels.blas import allowed_threads

        assert allowed_threads() == 1
        return np.exp(left @ right.T / 10)

    def set_threads(threads):
        import ratebench.kernels.blas  # noqa: F401

        threadpool_limits(threads)

    def set_everywhere(threads):
        for address in client.nthreads():
            client.submit(set_threads, threads, workers=[address], pure=False).result()

    set_everywhere(2)
    try:
        assert (
            KernelRLS(kernel=kernel, solver=solver, chunk_size=20).fit(*sample(60)[:2]).converged_
        )
    finally:
        set_everywhere(1)


@pytest.mark.parametrize("allowed", [1, 2])
def test_threads_in_process_keep_to_the_blas_limit_and_restore_it(allowed):
    with threadpool_limits(allowed):
        before = _blas_threads()
        with active_executor() as executor:
            assert executor.threads <= allowed
            assert _blas_threads() == {1}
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


@pytest.mark.parametrize(("solver", "fatal_call"), [("cholesky", 7), ("cg", 40), ("nystrom", 3)])
@pytest.mark.slow
def test_a_worker_killed_in_mid_solve_changes_nothing(client, sample, tmp_path, solver, fatal_call):
    X, y, _ = sample(300)
    kernel = _fatal_kernel(tmp_path / "killed", fatal_call)
    # The limit leaves cg room for few tiles, so it dies in an iteration, with some tiles kept.
    model = KernelRLS(0.1, kernel, solver=solver, chunk_size=50, rank=60, memory_limit=6e5)
    interrupted = model.fit(X, y).dual_coef_
    assert (tmp_path / "killed").exists()
    client.wait_for_workers(2, timeout=60)
    assert_array_equal(interrupted, model.fit(X, y).dual_coef_)


@pytest.mark.parametrize("solver", SOLVERS)
def test_lazy_rows_are_never_fused_so_that_each_key_has_one_definition(sample, solver):
    X, y, _ = sample(300)
    rows = 2 * da.from_array(X, chunks=100)
    with dask.config.set(array_optimize=lambda *_, **__: pytest.fail("a graph was optimised")):
        KernelRLS(solver=solver, chunk_size=100).fit(rows, y).score(rows, y)


class Restrictions(SchedulerPlugin):
    """Logs the kinds of annotation that graphs bring, such as a choice of workers."""

    name = "restrictions"

    def update_graph(self, scheduler, *, annotations, **_):
        scheduler.log_event(self.name, list(annotations))


@pytest.mark.parametrize("solver", SOLVERS)
def test_dask_alone_places_the_work(client, sample, monkeypatch, solver):
    client.register_plugin(Restrictions())
    earlier = len(client.get_events(Restrictions.name))
    for method in ("run", "submit", "scatter"):
        monkeypatch.setattr(Client, method, lambda *_, m=method, **__: pytest.fail(f"used {m}"))
    KernelRLS(solver=solver, chunk_size=100).fit(*sample(300)[:2])
    client.unregister_scheduler_plugin(Restrictions.name)
    graphs = client.get_events(Restrictions.name)[earlier:]
    assert graphs
    assert {kind for _, kinds in graphs for kind in kinds} <= {"span"}


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_client_receives_the_answer_and_little_else(client, sample, monkeypatch, solver):
    def counted(self, futures, **options):
        results = gather(self, futures, **options)
        received[-1] += len(pickle.dumps(results))
        return results

    received, gather = [], Client.gather
    monkeypatch.setattr(Client, "gather", counted)
    X, y, _ = sample(2000)
    for workers in (2, 20):
        received.append(0)
        executor = ClusterExecutor(client)
        executor.threads = workers
        with using(executor):
            KernelRLS(
                0.1, solver=solver, chunk_size=100 if solver != "cholesky" else 400, rank=200
            ).fit(X, y)
    assert received[1] <= 1.01 * received[0]
    factors = 8 * 201**2 * (solver == "nystrom")  # Its variance is part of the answer.
    assert received[1] < 1.5 * y.nbytes + factors


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("solver", SOLVERS)
def test_rows_larger_than_a_graph_may_be_raise_no_warning(client, sample, monkeypatch, solver):
    monkeypatch.setattr(expansion, "PARALLEL_COST", 0)
    X, y, _ = sample(600, features=100)
    model = KernelRLS(solver=solver, chunk_size=300, rank=200)
    with using(Executor()):
        expected = model.fit(X, y).predict(X)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": X.nbytes // 5}):
        assert_allclose(model.fit(X, y).predict(X), expected, atol=1e-7)


@pytest.mark.slow
def test_a_factor_larger_than_one_workers_memory(sample):
    """The factor takes 813 MB, and each worker's imports a third of its limit.

    Dask spills at 70% of the limit and restarts a worker at 95%. The small tiles let a row of
    them and its copy fit between the two.
    """
    n, chunk_size, limit = 14_000, 512, 8 * 10**8
    X, y, _ = sample(n)
    assert 4 * n * (n + chunk_size) > limit
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set(_DASK_SETTINGS),
        LocalCluster(n_workers=3, threads_per_worker=1, memory_limit=limit, **place) as cluster,
        Client(cluster) as client,
    ):
        workers = set(client.nthreads())
        model = KernelRLS(1e-3, solver="cholesky", chunk_size=chunk_size).fit(X, y)
        assert set(client.nthreads()) == workers
    assert model.n_iter_ == 1  # So the factor was in double precision.
    fitted = rbf_kernel(X[::100], X) @ model.dual_coef_ + model.intercept_
    assert_allclose(fitted + 1e-3 * model.dual_coef_[::100], y[::100], atol=1e-7)
