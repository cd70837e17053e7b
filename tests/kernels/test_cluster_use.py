"""Which jobs go to an active cluster, and which stay in the calling process."""

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.utils import key_split
from distributed import get_task_stream
from ratebench import KernelRLS, KernelRLSCV, KernelSVC
from ratebench.kernels import cluster_use, expansion
from ratebench.kernels.cluster_use import LEAST_FLOPS
from ratebench.kernels.executor import ClusterExecutor, Executor, active_executor, using
from ratebench.rls.solvers.sizes import cg_flops
from ratebench.svm import rows, voting
from scipy.linalg import LinAlgWarning

X = np.random.default_rng(0).standard_normal((700, 3))
Y = np.sin(X.sum(axis=1))
JOBS = {
    "cholesky": lambda: KernelRLS(0.1, solver="cholesky").fit(X, Y).predict(X),
    "cg": lambda: KernelRLS(0.1, solver="cg").fit(X, Y).predict(X),
    "nystrom": lambda: KernelRLS(0.1, solver="nystrom", rank=50).fit(X, Y).predict(X),
    "search": lambda: KernelRLSCV(0.1, kernel="rbf", gamma=0.3, loo_limit=1).fit(X, Y).predict(X),
    "deviation": lambda: KernelRLS(0.1).fit(X, Y).predict(X, return_std=True)[1],
    "svm": lambda: KernelSVC(tol=1e-8).fit(X, Y > 0).decision_function(X),
}


@pytest.fixture
def sent(client, monkeypatch):
    """From a job to its result and the names of the cluster's tasks, under the usual limit."""
    monkeypatch.setattr(cluster_use, "LEAST_FLOPS", LEAST_FLOPS)
    for module in (expansion, rows, voting):  # Or no graph would be made at all.
        monkeypatch.setattr(module, "PARALLEL_COST", 0)

    def run(job):
        with get_task_stream(client) as stream:
            result = job()
        return result, {key_split(task["key"]) for task in stream.data}

    return run


@pytest.mark.parametrize("name", JOBS)
def test_a_small_job_stays_here_and_has_the_clusters_answer(sent, client, name):
    here, tasks = sent(JOBS[name])
    assert not tasks
    with using(ClusterExecutor(client)):
        there, tasks = sent(JOBS[name])
    assert tasks
    assert here == pytest.approx(there, abs=1e-5)


@pytest.mark.parametrize(("factor", "is_sent"), [(1.01, False), (0.99, True)])
def test_the_work_of_a_fit_decides(sent, monkeypatch, factor, is_sent):
    monkeypatch.setattr(cluster_use, "LEAST_FLOPS", factor * cg_flops(700, 64))
    assert bool(sent(lambda: KernelRLS(0.1, solver="cg").fit(X, Y))[1]) == is_sent


def test_a_factorisation_that_takes_over_from_cg_is_placed_by_its_own_work(sent, monkeypatch):
    monkeypatch.setattr(cluster_use, "LEAST_FLOPS", 1.2 * cg_flops(1400, 64))
    twice = np.vstack([X, X])
    with pytest.warns(LinAlgWarning):
        _, tasks = sent(lambda: KernelRLS(0, solver="cg", max_iter=2).fit(twice, np.append(Y, -Y)))
    assert "factor_tile" in tasks
    assert "advance" not in tasks


def test_given_tiles_lazy_rows_and_a_lack_of_memory_send_a_small_fit(sent, monkeypatch):
    assert sent(lambda: KernelRLS(chunk_size=512).fit(X, Y))[1]
    lazy = da.from_array(X, chunks=(350, -1))
    assert "sum_features" in sent(lambda: KernelRLS(solver="nystrom", rank=50).fit(lazy, Y))[1]
    monkeypatch.setattr(Executor, "memory", 1e6)
    assert sent(lambda: KernelRLS().fit(X, Y))[1]


def test_dasks_own_setting_gives_the_threads_of_a_small_fit(sent):
    names = []
    record = Callback(pretask=lambda key, *_: names.append(key_split(key)))
    with dask.config.set(num_workers=2), record:
        sent(JOBS["nystrom"])
    assert names.count("sum_features") == 2
    with dask.config.set(num_workers=5), active_executor() as executor:
        assert executor.for_work(0).threads == 5
