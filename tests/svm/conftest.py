import pytest
from ratebench.svm import decomposition, pairs


def _shrink_sizes(patch, working_set):
    for module in (decomposition, pairs):
        patch.setattr(module, "WORKING_SET", working_set)
    patch.setattr(pairs, "SMALL_CLASS", working_set // 2)


@pytest.fixture(scope="session")
def shrink_sizes():
    return _shrink_sizes


@pytest.fixture
def small_rounds(monkeypatch):
    """So that a few hundred rows need single precision, rounds, shrinking and workers."""
    _shrink_sizes(monkeypatch, 48)
    monkeypatch.setattr("ratebench.svm.rows.PARALLEL_COST", 1e6)
    monkeypatch.setattr("ratebench.svm.rows.CLUSTER_ROUND", 1)
