"""Fixtures for every area."""

import gc
from pathlib import Path

import pytest
from distributed import Client
from hypothesis import HealthCheck, settings
from ratebench.kernels import cluster_use
from ratebench.runtime.clusters import open_workers

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_runtest_logfinish(nodeid):
    """Collect the clients that failed to connect. Dask deadlocks if that happens to one while a
    later test starts a cluster."""
    if nodeid.startswith(("tests/runtime/test_clusters.py", "tests/runtime/test_queues.py")):
        gc.collect()


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def _shared_cluster():
    with open_workers(2) as first_client:
        cluster = first_client.cluster
        first_client.close()
        yield cluster


@pytest.fixture
def client(_shared_cluster, monkeypatch):
    """Two real workers, started once and active only on request. No fit is too small for them."""
    monkeypatch.setattr(cluster_use, "LEAST_FLOPS", 0)
    with Client(_shared_cluster, direct_to_workers=True) as client:
        yield client
